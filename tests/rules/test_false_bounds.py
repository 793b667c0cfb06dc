"""A counterexample for each row of "Bounds that are false as printed" in docs/rules.md."""

import math

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.lab import sequences
from hedgerow.rules import RandomizedWeightedMajority as RWM


def vote(advice, outcomes, rule, **options):
    return hr.combine(advice, outcomes, rule, "zero_one", **options)


def test_the_printed_constant_of_weighted_majority_is_too_small():
    """Mistakes <= 2.4 (OPT + log2 n) fails; the true factor is 2.40942."""
    errors, advice = np.zeros(1024), np.zeros((7097, 1024))
    for row in advice:
        heaviest = errors.argsort(kind="stable")
        held = (0.5 ** (errors - errors.min()))[heaviest].cumsum()
        row[heaviest[: held.searchsorted(held[-1] / 2) + 1]] = 1
        errors += row
    run = vote(advice, np.zeros(7097), "weighted_majority", keep_weights=False)
    assert (run.mistakes[-1], errors.min()) == (7097, 2947)
    assert 2.4 * (2947 + 10) < 7097 <= run.bound[-1] + 2947
    assert run.bound[-1] + 2947 == pytest.approx((2947 + 10) / math.log2(4 / 3))


def test_two_experts_force_iterated_halving_beyond_the_printed_bound():
    """Mistakes <= log2(n) (OPT + 1) forgets the mistake that ends each pass."""
    run = vote([[0, 1]] * 11, [1, 0] * 5 + [1], "iterated_halving")
    assert run.mistakes[-1] == 2 * 5 + 1
    assert run.regret[-1] == run.bound[-1] == 6


def test_the_printed_constant_of_rwm_is_too_small():
    """At epsilon = 1/4, mistakes <= 1.15 OPT + 4 ln n fails; the true factor is 1.15073."""
    learner, mistakes = hr.Learner(1000, RWM(epsilon=0.25)), 0.0
    for row in np.eye(1000):
        mistakes += learner.weights @ row
        learner.update(row)
    # Every expert has erred once and the weights are level again, so each further turn costs this.
    np.testing.assert_allclose(learner.weights, 1e-3)
    assert 49197 * mistakes <= 1.15 * 49197 + 4 * math.log(1000)
    assert 49198 * mistakes > 1.15 * 49198 + 4 * math.log(1000)
    assert mistakes < -4 * math.log(0.75)


def test_rwm_makes_mistakes_even_beside_a_perfect_expert():
    """So OPT + 2 sqrt(OPT ln n) is no bound."""
    run = hr.play(sequences.perfect_expert(20, 8), RWM(best_loss=0))
    assert 1 < run.regret[-1] <= run.bound[-1] == pytest.approx(2 * math.log(8))


def test_a_large_epsilon_costs_more_than_the_simple_bound():
    """(1 + epsilon) OPT + ln(n) / epsilon needs epsilon <= 0.6838."""
    run = hr.play(np.tile(np.eye(50), (40, 1)), RWM(epsilon=0.9))
    assert 0.9 * 40 + math.log(50) / 0.9 < run.regret[-1] <= run.bound[-1]


@pytest.mark.parametrize(("rounds", "regret"), [(100, 25), (101, 25.5)])
def test_the_alternating_table_is_not_the_worst_for_ftl(rounds, regret):
    assert hr.play(sequences.alternating(rounds), "ftl").regret[-1] == regret
    assert hr.play(sequences.flipflop(1, rounds), "ftl").regret[-1] > 1.9 * regret


def test_half_of_epsilon_is_too_little():
    """(1 + epsilon / 2) OPT + ln(n) / epsilon drops the higher terms of a series."""
    run = hr.play(np.tile(np.eye(50), (100, 1)), RWM(epsilon=0.5))
    assert 0.25 * 100 + math.log(50) / 0.5 < run.regret[-1] <= run.bound[-1]


def test_ftl_has_regret_although_one_leader_never_changes():
    losses = sequences.perfect_expert(20, 16)
    assert not losses[:, -1].any()
    run = hr.play(losses, "ftl")
    assert run.regret[-1] == pytest.approx(sum(1 / k for k in range(2, 17)))
    assert 2.38 < run.regret[-1] <= run.bound[-1]


def test_independent_losses_without_a_gap_cost_ftl_a_square_root():
    table = hr.lab.price_of_robustness("ftl", "fair_coins", [100, 10_000], repeats=100)
    assert table["growth"][0] == pytest.approx(0.5, abs=0.1)


def test_small_loss_bounds_need_their_additive_term():
    """Any multiple of sqrt(L ln K) is 0 here."""
    run = hr.play(sequences.halving_survivors(1024), "adahedge")
    assert [run.regret[-1], run.predictions.sum()] == pytest.approx([5, 5])
