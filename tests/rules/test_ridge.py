import numpy as np
import pytest

import hedgerow as hr
from hedgerow.rules import Ridge
from tests.reference.second_order import ridge


def forecasts(rounds=150, level=10.0, spread=1.0):
    rng = np.random.default_rng(0)
    outcomes = level + spread * np.sin(np.arange(rounds) / 9)
    errors = rng.standard_normal((rounds, 5)) * [0.2, 0.3, 0.4, 0.5, 0.1] + [0.5, 0.3, 0.2, 0.4, 0]
    return outcomes[:, None] + spread * errors, outcomes


def test_equals_opera():
    t, k = np.ogrid[1:301, 1:6]
    outcomes = 10 + np.sin(t / 8) + 0.3 * np.sin(t * t / 7)
    advice = outcomes + (k - 3) / 4 + 0.4 * k * np.sin(t * t * k / 11 + k)
    predictions = hr.combine(advice, outcomes[:, 0], Ridge(1)).predictions
    expected = [10.7727201226911, 11.0301316059872, 11.1727600536915]
    expected += [10.0066341902371, 9.88253823827655, 10.2069566554317]
    np.testing.assert_allclose(predictions[[1, 2, 9, 50, 99, 299]], expected, rtol=1e-9)
    error = np.mean((predictions - outcomes[:, 0]) ** 2)
    assert error == pytest.approx(0.0681635491036668, rel=1e-9)


@pytest.mark.parametrize("penalty", [None, 1.0])
@pytest.mark.parametrize(("level", "spread"), [(10, 1), (50_000, 500), (1e6, 1)])
@pytest.mark.parametrize("horizon", [1, 4])
def test_equals_a_fresh_fit_each_round(penalty, level, spread, horizon):
    advice, outcomes = forecasts(level=level, spread=spread)
    advice[1:, 1:][np.random.default_rng(1).random((149, 4)) < 0.2] = np.nan
    prior = np.array([0.1, 0.2, 0.3, 0.15, 0.25])
    run = hr.combine(advice, outcomes, Ridge(penalty), prior=prior, horizon=horizon)
    expected = ridge(advice, outcomes, prior, penalty, horizon)
    np.testing.assert_allclose(run.predictions, expected, rtol=0, atol=1e-6 * spread)
    blend = np.nansum(run.weights * advice, axis=1)
    np.testing.assert_allclose(blend, run.predictions, rtol=1e-12)


def test_does_not_drift_over_a_long_run_of_nearly_equal_experts():
    advice, outcomes = forecasts(300_000, 50_000, 500)
    advice[:, 1] = advice[:, 0]
    weights = hr.combine(advice, outcomes, Ridge(1.0)).weights[-1]
    system = np.vstack([np.eye(5), advice[:-1]])
    exact = np.linalg.lstsq(system, np.append(np.full(5, 0.2), outcomes[:-1]))[0]
    # Only the sum of the twins' weights reaches a forecast.
    np.testing.assert_allclose(advice @ weights, advice @ exact, rtol=0, atol=1e-6)


def test_a_good_late_joiner_lowers_the_error_on_a_high_level():
    advice, outcomes = forecasts(1000, 50_000, 500)
    advice[:500, 4] = np.nan
    joined, without = (hr.combine(x, outcomes, "ridge") for x in (advice, advice[:, :4]))
    errors = [np.mean((run.predictions - outcomes)[750:] ** 2) for run in (joined, without)]
    assert errors[0] < 0.7 * errors[1]


def test_a_confidence_moves_the_advice_towards_the_mean():
    advice, outcomes = forecasts()
    awake = np.ones_like(advice)
    awake[1:, 0] = 0.25
    mean = np.average(advice, axis=1, weights=awake)[:, None]
    run = hr.combine(advice, outcomes, Ridge(1.0), awake=awake)
    expected = ridge(mean + awake * (advice - mean), outcomes, np.full(5, 0.2), 1.0)
    np.testing.assert_allclose(run.predictions, expected)
    np.testing.assert_allclose((run.weights * advice).sum(axis=1), expected)


def test_probabilities_stay_within_the_advice():
    advice = np.random.default_rng(0).uniform(0.4, 0.99, (100, 3))
    run = hr.combine(advice, np.ones(100), "ridge", "log")
    assert (run.predictions <= advice.max(axis=1)).all()
    assert run.offsets.min() < 0


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Ridge(0), "penalty is 0"),
        (lambda: hr.combine([[1, 2]], [1], "ridge", "pinball"), "needs square"),
        (lambda: hr.play([[1, 0]], "ridge"), "needs the experts' advice"),
        (lambda: hr.combine(np.ones((1, 100_000)), [1], "ridge"), "at most 4096"),
    ],
)
def test_refuses_clearly(attempt, message):
    with pytest.raises(hr.InputError, match=message):
        attempt()
