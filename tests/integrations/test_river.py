import pickle

import numpy as np
import pytest
from river import base, checks, datasets, dummy, naive_bayes

import hedgerow as hr
from hedgerow.integrations.river import ExpertClassifier, ExpertRegressor


@pytest.mark.parametrize("kind", [ExpertRegressor, ExpertClassifier])
def test_river_checks(kind):
    model = kind(**next(kind._unit_test_params()))
    assert not model._unit_test_skips()
    checks.check_estimator(model)


def test_the_regressor_is_combine_over_its_models():
    models = next(ExpertRegressor._unit_test_params())["models"]
    ensemble = ExpertRegressor([model.clone() for model in models], rule="auto")
    advice, outcomes, forecasts = [], [], []
    for x, y in datasets.TrumpApproval().take(60):
        advice.append([model.predict_one(x) for model in models])
        ensemble.predict_one({name: 1e3 * value for name, value in x.items()})
        forecasts.append(ensemble.predict_one(x))
        outcomes.append(y)
        for model in (*models, ensemble):
            model.learn_one(x, y)
        if len(outcomes) == 30:
            ensemble = pickle.loads(pickle.dumps(ensemble))
    assert forecasts == hr.combine(advice, outcomes, "auto").predictions.tolist()


def test_the_classifier_is_combine_under_brier_loss():
    models = [naive_bayes.GaussianNB(), dummy.PriorClassifier()]
    ensemble = ExpertClassifier([model.clone() for model in models])
    advice, outcomes, forecasts = [], [], []
    for x, y in datasets.Phishing().take(80):
        answers = [model.predict_proba_one(x) for model in models]
        advice.append([each.get(True, 0.0) if each else np.nan for each in answers])
        blend = ensemble.predict_proba_one(x)
        forecasts.append(blend.get(True, 0.0) if blend else np.nan)
        outcomes.append(y)
        for model in (*models, ensemble):
            model.learn_one(x, y)
    expected = hr.combine(advice, outcomes, "mlpoly", "brier").predictions
    np.testing.assert_allclose(forecasts, expected, atol=1e-9)


class Says(base.Classifier):
    def __init__(self, label):
        self.label = label

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return self.label


def test_models_that_give_only_labels():
    ensemble = ExpertClassifier([Says("a"), Says("a"), Says("b"), Says(None)])
    assert ensemble.predict_proba_one({}) == pytest.approx({"a": 2 / 3, "b": 1 / 3})
    ensemble.learn_one({}, "b")
    assert ensemble.predict_one({}) == "b"


class Leans(base.Regressor):
    def __init__(self, by):
        self.by = by

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x["y"] + self.by * x["noise"]


# By round: an edit of the list, given the ensemble and all the models.
EDITS = {
    5: lambda ensemble, models: ensemble.append(models[2]),
    10: lambda ensemble, models: ensemble.reverse(),
    15: lambda ensemble, models: ensemble.models.insert(0, models[3]),
    20: lambda ensemble, models: ensemble.remove(models[0]),
    25: lambda ensemble, models: ensemble.__setitem__(0, models[4]),
}


@pytest.mark.parametrize("prior", [None, [1, 3]])
def test_an_edited_ensemble_is_combine_with_sleepers(prior):
    models = [Leans(by) for by in (1, -2, 0.5, -0.3, 3)]
    ensemble = ExpertRegressor(models[:2], rule="mlpoly", prior=prior)
    advice, forecasts, (outcomes, noise) = [], [], np.random.default_rng(0).random((2, 30))
    for t, y in enumerate(outcomes):
        if t in EDITS:
            EDITS[t](ensemble, models)
            assert len(ensemble.clone()) == len(ensemble)
        x = {"y": y + np.sin(t) / 4, "noise": noise[t]}
        advice.append([model.predict_one(x) if model in ensemble else np.nan for model in models])
        forecasts.append(ensemble.predict_one(x))
        ensemble.learn_one(x, y)
    expected = hr.combine(advice, outcomes, "mlpoly", prior=prior and [1, 3, 2, 2, 2])
    np.testing.assert_allclose(forecasts, expected.predictions, rtol=1e-9)


def test_an_edited_classifier_keeps_its_trust_in_each_model():
    ensemble = ExpertClassifier([Says("a"), Says("b")])
    ensemble.learn_one({}, "b")
    ensemble.insert(0, Says("c"))
    ensemble = pickle.loads(pickle.dumps(ensemble))
    assert ensemble.predict_proba_one({}) == {"a": 0, "b": 1, "c": 0}
    ensemble.pop()
    ensemble.learn_one({}, "c")
    assert ensemble.predict_proba_one({}) == {"a": 0, "c": 1}
