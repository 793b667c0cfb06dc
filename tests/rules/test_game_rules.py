"""Regret matching+ and optimistic Hedge."""

import numpy as np
import pytest

import hedgerow as hr
from tests.reference import games, regret_values

PREDICTIVE = hr.rules.RegretMatchingPlus(predictive=True)
FIXED = hr.rules.OptimisticHedge(eta=0.5)
RULES = ["rm_plus", PREDICTIVE, "optimistic_hedge", FIXED]


@pytest.mark.parametrize(("name", "rule"), [("rm_plus", "rm_plus"), ("optimistic_hedge", FIXED)])
def test_regret_equals_the_reference_values(name, rule):
    cases = regret_values.cases_of(name)
    assert cases
    for case in cases:
        regret_values.assert_regret(hr.play(regret_values.losses(case), rule).regret, case, name)


@pytest.mark.parametrize(
    ("rule", "twin"),
    [(PREDICTIVE, games.predictive_weights), ("optimistic_hedge", games.optimistic_weights)],
)
def test_weights_equal_the_twin_in_any_unit(rule, twin):
    losses = np.random.default_rng(0).random((60, 5))
    for scale, shift in [(1, 0), (1e6, -3e6), (1e-9, 0)]:
        weights = hr.play(losses * scale + shift, rule).weights
        np.testing.assert_allclose(weights, twin(losses), atol=1e-8)


@pytest.mark.parametrize("rule", RULES)
def test_the_bound_holds_with_a_prior_and_sleepers(rule):
    rng = np.random.default_rng(1)
    for case in regret_values.cases_of("rm_plus"):
        losses = regret_values.losses(case)
        awake = rng.random(losses.shape) < 0.7
        awake[0] = awake[:, 0] = True
        for options in [{}, {"prior": rng.random(losses.shape[1])}, {"awake": awake}]:
            run = hr.play(losses, rule, **options)
            assert (run.regret <= run.bound + 1e-9).all()


@pytest.mark.parametrize("rule", RULES)
def test_the_bound_holds_against_the_adversary(rule):
    run = hr.play(hr.lab.adversary(rule, 300), rule)
    assert (run.regret <= run.bound + 1e-9).all()


def test_the_bound_of_regret_matching_is_within_the_textbook_one():
    run = hr.play(np.random.default_rng(2).integers(0, 2, (500, 8)), "rm_plus")
    assert (run.bound <= np.sqrt(8 * np.arange(1, 501))).all()


def test_optimism_pays_where_losses_drift():
    losses = np.sin(np.arange(3000)[:, None] / 40 + [0, 2, 4])
    assert hr.play(losses, "optimistic_hedge").bound[-1] < hr.play(losses).bound[-1] / 4


@pytest.mark.parametrize("rule", RULES)
def test_the_common_checks_pass(rule):
    hr.check_rule(rule)


@pytest.mark.parametrize("eta", [0, -1, np.inf, np.nan])
def test_a_bad_rate_is_refused(eta):
    with pytest.raises(hr.InputError, match="eta is"):
        hr.rules.OptimisticHedge(eta)
