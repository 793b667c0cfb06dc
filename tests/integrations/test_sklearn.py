import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import hedgerow as hr
from hedgerow.integrations.sklearn import ExpertClassifier, ExpertRegressor

RNG = np.random.default_rng(0)
Y = np.sin(np.arange(80) / 5)
X = Y[:, None] + RNG.normal([0, 0.3, -0.2], [0.1, 0.2, 0.5], (80, 3))
X[::7, 1] = np.nan


def exemptions(estimator):
    if isinstance(estimator, ExpertRegressor):
        return {}
    return {
        "check_classifiers_classes": "It pairs votes that are numbers with classes that are text.",
        "check_positive_only_tag_during_fit": "Its X holds fractions, which are no labels.",
    }


@parametrize_with_checks([ExpertRegressor(), ExpertClassifier()], expected_failed_checks=exemptions)
def test_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rule", ["mlpoly", "auto"])
def test_predict_then_partial_fit_is_combine(rule):
    run, model = hr.combine(X, Y, rule), ExpertRegressor(rule).fit(X[:40], Y[:40])
    for row in range(40, 80):
        assert model.predict(X[::-1])[79 - row] == run.predictions[row]
        np.testing.assert_array_equal(model.weights(X[[row]])[0], run.weights[row])
        model.partial_fit(X[[row]], Y[[row]])
    assert model.fit(X[:5], Y[:5]).predict(X[[5]]) == run.predictions[5]


def test_rows_in_several_blocks(monkeypatch):
    model = ExpertRegressor("mlpoly").fit(X, Y)
    whole = model.predict(X)
    monkeypatch.setattr("hedgerow.integrations.sklearn._BLOCK_BYTES", 1000)
    np.testing.assert_array_equal(model.predict(X), whole)


def test_a_refused_batch_teaches_nothing():
    model = ExpertRegressor("mlpoly").fit(X[:5], Y[:5])
    before = model.predict(X)
    with pytest.raises(hr.InputError, match="row 75"):
        model.partial_fit(np.vstack([X[5:], [[1e70, 0, 0]]]), np.append(Y[5:], 0))
    np.testing.assert_array_equal(model.predict(X), before)


def test_text_votes_with_gaps():
    truth = np.where(Y > 0, "spam", "ham")
    votes = pd.DataFrame(np.where(X > 0, "spam", "ham"), columns=list("abc")).mask(np.isnan(X))
    run = hr.combine(votes, truth, "adahedge", "zero_one")
    model = ExpertClassifier().partial_fit(votes[:70], truth[:70], classes=["spam", "ham"])
    shares = [run.weights[70] @ (votes.iloc[70] == label) for label in ("ham", "spam")]
    np.testing.assert_allclose(model.predict_proba(votes[70:71])[0], shares)
    assert model.predict(votes[70:71])[0] == ("ham", "spam")[np.argmax(shares)]
    odd = pd.DataFrame([["eggs", "eggs", "spam"], [None] * 3], columns=list("abc"))
    assert model.predict_proba(odd).tolist() == [[0, 1], [0.5, 0.5]]
    with pytest.raises(hr.InputError, match="row 1"):
        model.partial_fit(odd, ["ham", "eggs"])


def test_probabilities():
    chances, truth = 1 / (1 + np.exp(-X)), np.where(Y > 0, "wet", "dry")
    expected = hr.combine(chances, Y > 0, "aggregating", "log").predictions[-1]
    model = ExpertClassifier("aggregating", "log").fit(chances[:-1], truth[:-1])
    np.testing.assert_allclose(model.predict_proba(chances[-1:]), [[1 - expected, expected]])
    with pytest.raises(hr.InputError, match='loss="log"'):
        ExpertClassifier().fit(chances, Y > 0)
