import math

import numpy as np
import pytest

import hedgerow as hr


def probabilities(seed, rounds=400, experts=6):
    rng = np.random.default_rng(seed)
    return rng.uniform(0.01, 0.99, (rounds, experts)), rng.integers(0, 2, rounds).astype(float)


def test_log_loss_is_bayes_rule():
    advice, outcomes = probabilities(0, rounds=40)
    likelihood = np.where(outcomes[:, None] == 1, advice, 1 - advice).prod(axis=0)
    run = hr.combine(advice, outcomes, "aggregating", "log")
    total = hr.losses.evaluate("log", run.predictions, outcomes).sum()
    assert total == pytest.approx(-math.log(likelihood.mean()))
    assert run.regret.max() <= math.log(6) + 1e-9


def test_brier_forecast_follows_the_formula():
    advice, outcomes = probabilities(1)
    totals = np.cumsum((advice - outcomes[:, None]) ** 2, axis=0)
    weights = np.exp(-2 * np.vstack([np.zeros(6), totals[:-1]]))
    mix = [-np.log((weights * np.exp(-2 * (advice - y) ** 2)).sum(axis=1)) / 2 for y in (0, 1)]
    run = hr.combine(advice, outcomes, "aggregating", "brier")
    np.testing.assert_allclose(run.predictions, 0.5 + (mix[0] - mix[1]) / 2)


def test_regret_stays_constant_against_an_adversary():
    rng = np.random.default_rng(2)
    mixture = hr.Mixture(4, hr.rules.Aggregating(outcome_range=(10, 14)))
    for _ in range(500):
        advice = rng.choice([10, 11, 13, 14], 4).astype(float)
        forecast = mixture.predict(advice, awake=rng.choice([0.5, 1], 4))
        mixture.update(14 if forecast < 12 else 10)
        assert mixture.regret <= mixture.bound + 1e-9
    assert mixture.bound == pytest.approx(math.log(4) * 16 / 2)


@pytest.mark.parametrize(
    ("advice", "outcome", "loss", "message"),
    [
        ([0, 0], 1, "log", "probability 0"),
        ([0.5, 1.5], 1, "log", "probability, from 0 to 1"),
        ([0.5, 0.5], 2, "brier", "outcomes of 0 or 1"),
        ([0.5, 0.5], 2, "square", "outcome_range"),
        ([0.5, 0.5], 1, "absolute", "needs log, Brier or square"),
    ],
)
def test_refuses_what_would_void_its_guarantee(advice, outcome, loss, message):
    with pytest.raises(hr.InputError, match=message):
        hr.combine([advice], [outcome], "aggregating", loss)
