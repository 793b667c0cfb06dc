import math

import numpy as np
import pytest

import hedgerow as hr
from benchmarks.timing import forecasts, numpy_mlpoly


@pytest.mark.parametrize("experts", [2, 9, 40])
def test_mlpoly_equals_the_yardstick(experts):
    advice, outcomes = forecasts(200, experts)
    expected = numpy_mlpoly(advice, outcomes)
    np.testing.assert_allclose(hr.combine(advice, outcomes).predictions, expected, rtol=1e-9)


@pytest.mark.parametrize("experts", [1, 2, 5, 8, 70])
def test_mean_and_median_equal_numpy(experts):
    rng = np.random.default_rng(experts)
    advice = rng.integers(0, 9, (200, experts)).astype(float)
    advice[:, 1:][rng.random((200, experts - 1)) < 0.3] = np.nan
    for rule, expected in [("mean", np.nanmean), ("median", np.nanmedian)]:
        run = hr.combine(advice, np.zeros(200), rule)
        np.testing.assert_allclose(run.predictions, expected(advice, axis=1))
        np.testing.assert_allclose(np.nansum(run.weights * advice, axis=1), run.predictions)


@pytest.mark.parametrize("rule", ["ftl", hr.rules.Hedge(eta=1e4)])
def test_the_awake_are_ranked_among_themselves(rule):
    losses = [[0, 0.5, 1]] * 3 + [[np.nan, 0, 0]]
    assert hr.play(losses, rule).weights[-1].tolist() == [0, 1, 0]


def test_boa_does_not_lock_on_an_expert_whose_first_regret_is_rounding():
    run = hr.play(np.tile([0.1, 0.2, 0.3], (200, 1)), "boa")
    assert run.weights[-1, 0] > 0.99


def test_a_late_outcome_is_scored_against_the_issued_forecast():
    advice, outcomes = forecasts(50, 3)
    totals, expected = np.zeros(3), []
    for t, row in enumerate(advice):
        if t >= 4:
            issued = expected[t - 4]
            totals += 2 * (issued - outcomes[t - 4]) * (advice[t - 4] - issued)
        weights = np.exp(-0.05 * totals)
        expected.append(weights @ row / weights.sum())
    run = hr.combine(advice, outcomes, hr.rules.Hedge(eta=0.05), horizon=4)
    np.testing.assert_allclose(run.predictions, expected, rtol=1e-10)
    assert run.bound is None


def test_confidences_scale_weight_and_regret():
    rng = np.random.default_rng(0)
    losses, awake, totals = rng.random((40, 3)), rng.random((40, 3)), np.zeros(3)
    run = hr.play(losses, hr.rules.Hedge(eta=1.0), prior=[3, 2, 1], awake=awake)
    regrets = np.zeros(3)
    for t in range(40):
        weights = awake[t] * [3, 2, 1] * np.exp(-totals)
        weights /= weights.sum()
        own = weights @ losses[t]
        totals += awake[t] * losses[t] + (1 - awake[t]) * own
        regrets += awake[t] * (own - losses[t])
        np.testing.assert_allclose(run.weights[t], weights)
        assert run.regret[t] == pytest.approx(regrets.max())
    assert run.bound[-1] == pytest.approx(math.log(6) + 40 / 8)


def test_a_range_is_enforced_or_no_bound_is_claimed():
    losses = np.array([[0.0, 1.0], [3.0, 0.0]])
    with pytest.raises(hr.InputError, match=r"row 1.*loss_range"):
        hr.play(losses, "hedge")
    with pytest.raises(hr.InputError, match="loss_range"):
        hr.play(losses, hr.rules.Hedge(eta=1.0, loss_range=(0, 2)))
    assert hr.play(losses, hr.rules.Hedge(eta=1.0)).bound is None
    assert hr.combine(losses, [0, 0], "hedge").bound is None
    wide, unit = hr.play(losses, hr.rules.Hedge(loss_range=(0, 4))), hr.play(losses / 4, "hedge")
    np.testing.assert_allclose(wide.bound, 4 * unit.bound)
    np.testing.assert_allclose(wide.weights, unit.weights)


def test_a_late_joiner_voids_the_bound():
    assert hr.play([[0, 1, np.nan], [1, 0, 0]], "adahedge").bound is None
    assert hr.play([[0, 1, 0], [1, 0, np.nan]], "adahedge").bound is not None


@pytest.mark.parametrize("rule", ["mlpoly", "boa", "adahedge", "hedge"])
def test_ten_million_rounds_neither_overflow_nor_drift(rule):
    advice = np.tile([[1.0, 4.0], [1.1, 4.0]], (5_000_000, 1))
    run = hr.combine(advice, np.full(len(advice), 2.0), rule, keep_weights=False)
    assert run.predictions[-1000:].mean() == pytest.approx(2, abs=0.01)
