"""What `auto` does with wild, shifting and bounded data."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.forecasters.auto import Auto
from hedgerow.forecasters.recipe import Recipe

RULES = ["auto", "convex"]


def demand(experts=5, rounds=300, seed=0):
    rng = np.random.default_rng(seed)
    level = 100 + 10 * np.sin(np.arange(rounds) / 10)
    noise = rng.standard_normal((rounds, experts)) * np.linspace(1, 4, experts)
    return level[:, None] + noise + rng.standard_normal(experts), level + rng.normal(size=rounds)


def error(advice, outcomes, start, rule="auto"):
    return np.mean((hr.combine(advice, outcomes, rule).predictions - outcomes)[start:] ** 2)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("experts", [2, 3, 5, 20])
@pytest.mark.parametrize("when", [0, 1, 5, 100])
@pytest.mark.parametrize("value", [1e12, -1e12])
def test_one_wild_expert_does_no_harm(rule, experts, when, value):
    for seed in range(5):
        advice, outcomes = demand(experts, seed=seed)
        wild = advice.copy()
        wild[when, seed % experts] = value
        assert abs(hr.combine(wild, outcomes, rule).predictions[when] - outcomes[when]) < 20
        clean = error(advice, outcomes, when + 1, rule)
        assert error(wild, outcomes, when + 1, rule) < 1.05 * clean


def test_a_wild_expert_is_seen_among_experts_who_agree_exactly():
    assert hr.combine([[7, 7, 7, 1e12]], [7], "auto").predictions[0] == 7
    assert hr.combine([[0, 0, 0, 1e12]], [0], "auto").predictions[0] == 0


def test_a_majority_that_is_always_wild_is_learned_to_be_wrong():
    assert hr.combine([[1e-5, 1, 1]] * 20, [0] * 20, "auto").predictions[-1] < 0.01


@pytest.mark.parametrize("when", [0, 100])
def test_a_lone_expert_is_forgiven_one_wild_round(when):
    advice, outcomes = demand(1)
    wild = advice.copy()
    wild[when] = 1e12
    assert error(wild, outcomes, when + 1) < 1.05 * error(advice, outcomes, when + 1)


@pytest.mark.parametrize("experts", [2, 5, 20])
@pytest.mark.parametrize("rounds", [[0], [1], [5], [100], [50, 100, 150]])
def test_a_wild_outcome_does_little_harm(experts, rounds):
    for seed in range(5):
        advice, outcomes = demand(experts, seed=seed)
        wild = outcomes.copy()
        wild[rounds] *= 10
        start = rounds[-1] + 1
        assert error(advice, wild, start) < 1.1 * error(advice, outcomes, start)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("experts", [2, 3, 5, 30])
@pytest.mark.parametrize("horizon", [1, 7])
@pytest.mark.parametrize("factor", [10, 0.1])
def test_follows_the_one_expert_who_saw_a_jump_coming(rule, experts, horizon, factor):
    advice, outcomes = demand(experts)
    advice, outcomes = advice + 200, outcomes + 200
    outcomes[150:] *= factor
    advice[150:, -1] *= factor
    forecasts = hr.combine(advice, outcomes, rule, horizon=horizon).predictions
    later = slice(151 + horizon, None)
    misses, of_the_expert = (np.abs(x - outcomes)[later] for x in (forecasts, advice[:, -1]))
    assert (misses / outcomes[later]).max() < 0.1
    assert misses.mean() < 1.2 * of_the_expert.mean()


def test_listens_to_all_again_once_they_have_caught_up():
    advice, outcomes = demand()
    clean = error(advice, outcomes, 200)
    outcomes[100:] += 900
    advice[100:, -1] += 900
    advice[130:, :-1] += 900
    assert error(advice, outcomes, 200) < 1.2 * clean


def test_a_wild_outcome_is_seen_beside_a_crowd_of_noisy_experts():
    rng = np.random.default_rng(0)
    outcomes = 100 + 10 * np.sin(np.arange(300) / 7)
    advice = outcomes[:, None] + 20 * rng.standard_normal((300, 30))
    wild = outcomes.copy()
    wild[100] *= 10
    assert error(advice, wild, 101) < 1.1 * error(advice, outcomes, 101)


@pytest.mark.parametrize("experts", [2, 5, 30])
def test_a_wild_outcome_is_not_confirmed_by_its_other_horizons(experts):
    cutoff, ahead = (axis.ravel() for axis in np.indices((150, 14)))
    ds = cutoff + ahead + 1
    y = demand()[1][ds]
    advice = y + 2 * np.random.default_rng(1).standard_normal((experts, len(y)))
    table = pl.DataFrame({"ds": ds, "cutoff": cutoff} | {f"m{k}": x for k, x in enumerate(advice)})

    def later_error(outcomes):
        combined = hr.backtest(table.with_columns(y=outcomes)).forecasts["Combined"].to_numpy()
        return np.mean((combined - y)[cutoff >= 80] ** 2)

    assert later_error(np.where(ds == 80, 10 * y, y)) < 1.1 * later_error(y)


def test_a_lone_expert_survives_a_wild_first_outcome():
    advice, outcomes = demand(1)
    wild = outcomes.copy()
    wild[0] *= 10
    assert error(advice, wild, 1) < 1.1 * error(advice, outcomes, 1)


def test_stays_with_the_experts_after_a_jump_that_none_follows():
    advice, outcomes = demand()
    forecasts = hr.combine(advice, outcomes + 900 * (np.arange(300) >= 150), "auto").predictions
    np.testing.assert_allclose(forecasts[150:], outcomes[150:], rtol=0.1)


def test_learns_to_trust_an_expert_who_alone_foresees_rare_peaks():
    advice, outcomes = demand(rounds=600)
    outcomes[30::30] *= 10
    advice[30::30, 2] *= 10
    forecasts = hr.combine(advice, outcomes, "auto").predictions
    np.testing.assert_allclose(forecasts[180::30], outcomes[180::30], rtol=0.2)


def test_stays_within_the_range_that_the_data_have_kept():
    rng = np.random.default_rng(0)
    advice = np.r_[rng.uniform(0.5, 0.7, (100, 3)), rng.uniform(0, 0.1, (20, 3))]
    outcomes = np.maximum(advice.mean(axis=1) - 0.45, 0)
    assert hr.combine(advice, outcomes, "auto").predictions.min() >= 0
    assert hr.combine(1 - advice, 1 - outcomes, "auto").predictions.max() <= 1
    outcomes[outcomes.argmin()] = -0.01
    assert hr.combine(advice, outcomes, "auto").predictions.min() < -0.1


@pytest.mark.parametrize("rule", RULES)
def test_unanimous_experts_are_not_overruled(rule):
    outcomes = demand()[1]
    assert (hr.combine(np.full((300, 3), 100.0), outcomes, rule).predictions == 100).all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("experts", [1, 4, 12, 13, 40])
def test_weights_and_offset_explain_the_forecast(rule, experts):
    advice, outcomes = demand(experts)
    advice[np.random.default_rng(1).random(advice.shape) < 0.3] = np.nan
    advice[:, 0] = demand(1)[0][:, 0]
    advice[:100, 3:] = np.nan
    run = hr.combine(advice, outcomes + 5, rule)
    blend = np.nansum(run.weights * advice, axis=1)
    np.testing.assert_allclose(blend + run.offsets, run.predictions)
    np.testing.assert_allclose(run.weights.sum(axis=1), 1)
    assert not run.weights[np.isnan(advice)].any()
    if rule == "convex":
        assert run.weights.min() >= 0
        assert not run.offsets.any()
    lean = hr.combine(advice, outcomes + 5, rule, keep_weights=False)
    np.testing.assert_array_equal(lean.predictions, run.predictions)
    early = hr.combine(advice[:100, :3], outcomes[:100] + 5, rule)
    np.testing.assert_allclose(early.predictions, run.predictions[:100])
    backwards = hr.combine(advice[:, ::-1], outcomes + 5, rule)
    np.testing.assert_allclose(backwards.predictions, run.predictions)


def test_without_features_the_weights_alone_give_the_forecast():
    advice, outcomes = demand()
    run = hr.combine(advice, outcomes, Auto(without=("bias", "change", "persistence", "spread")))
    np.testing.assert_allclose((run.weights * advice).sum(axis=1), run.predictions)


def test_an_expert_with_a_prior_of_zero_gets_no_weight():
    advice, outcomes = demand(3)
    assert not hr.combine(advice, outcomes, "auto", prior=[0, 1, 1]).weights[:, 0].any()


def test_a_long_calm_leaves_it_finite_and_ready():
    advice, outcomes = demand(3, rounds=30_000)
    calm = slice(100, -300)
    advice[calm], outcomes[calm] = 0.0, 0.0
    run = hr.combine(advice, outcomes, "auto")
    assert np.isfinite(run.weights).all()
    assert error(advice, outcomes, -250) < 1.2 * error(advice[-300:], outcomes[-300:], 50)


def test_parts_are_checked_and_stored():
    recipe = Recipe(Auto(without=("median",)), "square")
    assert Recipe.from_json(recipe.to_json()) == recipe
    with pytest.raises(InputError, match="may name"):
        Auto(without=("nonsense",))


def test_two_models_that_split_around_zero_still_give_a_forecast():
    forecasts = hr.combine([[13, -3], [-3, 13]] * 10 + [[17, -15]], [5] * 21, "auto").predictions
    assert -15 <= forecasts[-1] <= 17


def test_advice_next_to_zero_does_not_blow_up_the_corrections():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        advice = 0.1 * rng.poisson(0.5, (60, rng.integers(2, 5)))
        outcomes = rng.poisson(0.3, 60)
        assert hr.combine(advice, outcomes, "auto").predictions.max() < 3 * outcomes.max()
