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
