"""What holds for every registered rule, on awkward but ordinary numbers."""

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.forecasters.recipe import Recipe, rule_names

VOTING = {"halving", "iterated_halving", "weighted_majority"}
ANY_UNIT = [name for name in rule_names() if name not in VOTING | {"aggregating"}]
CONVEX = [name for name in ANY_UNIT if name not in {"auto", "ridge"}]


def noisy(rounds=80, experts=4, seed=0):
    rng = np.random.default_rng(seed)
    outcomes = 20 + 3 * np.sin(np.arange(rounds) / 5) + rng.standard_normal(rounds)
    errors = rng.standard_normal((rounds, experts)) * np.linspace(1, 2, experts)
    return outcomes[:, None] + errors + np.linspace(-1, 1, experts), outcomes


# The default comes last, by when another process of the suite has compiled it.
@pytest.mark.parametrize("rule", sorted(rule_names(), key=lambda name: name in {"auto", "convex"}))
def test_passes_the_generic_checks(rule):
    if rule in VOTING:
        hr.check_rule(rule, loss="zero_one")
    else:
        hr.check_rule(rule)
        hr.check_rule(rule, gradient=False)


@pytest.mark.parametrize("rule", rule_names())
def test_settings_survive_json(rule):
    recipe = Recipe(rule, hr.losses.Pinball(0.2), seed=3)
    assert Recipe.from_json(recipe.to_json()) == recipe


@pytest.mark.parametrize("rule", ANY_UNIT)
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_unit_does_not_matter(rule, unit):
    advice, outcomes = noisy()
    scaled = hr.combine(advice * unit, outcomes * unit, rule).weights
    np.testing.assert_allclose(scaled, hr.combine(advice, outcomes, rule).weights, atol=1e-5)


@pytest.mark.parametrize("rule", CONVEX)
def test_a_large_level_does_not_matter(rule):
    advice, outcomes = noisy()
    shifted = hr.combine(advice + 1e9, outcomes + 1e9, rule).weights
    np.testing.assert_allclose(shifted, hr.combine(advice, outcomes, rule).weights, atol=1e-5)


@pytest.mark.parametrize("rule", ANY_UNIT)
def test_degenerate_advice_gives_the_obvious_forecast(rule):
    for value, experts in [(100.0, 7), (100.0, 1), (0.0, 3)]:
        run = hr.combine(np.full((20, experts), value), np.full(20, value), rule)
        assert run.predictions.tolist() == [value] * 20
        assert np.isfinite(run.weights).all()


@pytest.mark.parametrize("rule", CONVEX)
def test_a_blend_of_equal_experts_is_their_advice(rule):
    advice, outcomes = noisy(experts=1)
    run = hr.combine(np.repeat(advice, 3, axis=1), outcomes, rule)
    np.testing.assert_array_equal(run.predictions, advice[:, 0])
    assert not run.offsets.any()


@pytest.mark.parametrize("rule", ANY_UNIT)
def test_a_round_without_advice_or_outcome_teaches_nothing(rule):
    advice, outcomes = noisy()
    clean = hr.combine(np.delete(advice, [10, 20], 0), np.delete(outcomes, [10, 20]), rule)
    advice[10], outcomes[20] = np.nan, np.nan
    run = hr.combine(advice, outcomes, rule)
    assert np.isnan(run.predictions[10])
    assert np.isfinite(run.predictions[20])
    np.testing.assert_array_equal(np.delete(run.predictions, [10, 20]), clean.predictions)
    np.testing.assert_array_equal(np.delete(run.regret, [10, 20]), clean.regret)
    assert run.regret[10] == run.regret[9]


@pytest.mark.parametrize("rule", CONVEX)
def test_one_ulp_moves_nothing(rule):
    """The middle expert equals the first forecast, so its first regret is 0 or rounding noise."""
    advice, outcomes = noisy(experts=3)
    advice[0] = [19.7, 20.0, 20.3]
    nudged = advice.copy()
    nudged[0, 1] = np.nextafter(20.0, 21.0)
    before, after = (hr.combine(x, outcomes, rule).weights for x in (advice, nudged))
    np.testing.assert_allclose(after, before, atol=1e-6)


@pytest.mark.parametrize("rule", CONVEX)
def test_experts_without_weight_are_averaged_when_alone(rule):
    advice = np.array([[1.0, 5.0, 9.0]] * 5 + [[np.nan, 5.0, 9.0]])
    if rule in {"mean", "median", "mlpoly"}:
        assert hr.combine(advice, np.ones(6), rule).predictions[-1] == pytest.approx(7)
    assert 5 <= hr.combine(advice, np.ones(6), rule, prior=[1, 0, 0]).predictions[-1] <= 9
