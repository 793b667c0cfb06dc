"""Hedge and its relatives, ML-Poly and BOA, against their twins and their bounds."""

import math
from functools import partial

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.lab import sequences
from hedgerow.rules import LLR, FixedShare, FlipFlop, Hedge, MLPoly, SmallLoss, Variance
from hedgerow.rules import RandomizedWeightedMajority as RWM
from hedgerow.rules.llr import GRID_SIZE
from tests.reference import classic

TWINS = {
    "ftl": partial(classic.hedge, eta=math.inf),
    Hedge(): classic.hedge,
    Hedge(eta=0.7): partial(classic.hedge, eta=0.7),
    Hedge(rounds=400): partial(classic.hedge, rounds=400),
    "adahedge": classic.adahedge,
    MLPoly(loss_range=(0, 1)): partial(classic.mlpoly, floor=1),
    SmallLoss(): classic.small_loss,
    SmallLoss(best_loss=90): partial(classic.small_loss, best_loss=90),
    Variance(): classic.variance,
    RWM(): classic.rwm_doubling,
    RWM(epsilon=0.9): partial(classic.rwm, epsilon=0.9),
    RWM(best_loss=90): partial(classic.rwm, epsilon=math.sqrt(math.log(5) / 90)),
    RWM(rounds=3): partial(classic.rwm, epsilon=0.5),
    FlipFlop(): classic.flipflop,
    FlipFlop(phi=1.5, alpha=2): partial(classic.flipflop, phi=1.5, alpha=2),
    LLR(): classic.llr,
    LLR(pi_ah=1, pi_inf=0.1): partial(classic.llr, pi_ah=1, pi_inf=0.1),
    FixedShare(): classic.fixed_share,
    FixedShare(eta=2.0): partial(classic.fixed_share, eta=2.0),
    FixedShare(alpha=0.05): partial(classic.fixed_share, alpha=0.05),
    FixedShare(eta=1.0, switches=4, rounds=401): partial(classic.fixed_share, eta=1.0, alpha=0.01),
}
NAMES = ["small_loss", "variance", "rwm", "flipflop", "llr", "fixed_share"]
PRIOR = [8, 1, 4, 2, 1]
each_rule = pytest.mark.parametrize("rule", TWINS, ids=repr)


def dyadic(rounds=400, experts=5, seed=0):
    return np.random.default_rng(seed).integers(0, 17, (rounds, experts)) / 16


def hard_and_easy(rule, rounds=400):
    for experts in (2, 3, 8, 40):
        yield hr.lab.adversary(rule, rounds, experts)
        yield dyadic(rounds, experts)
        yield sequences.perfect_expert(rounds, experts)
        yield sequences.switching(rounds, experts)
    yield from (sequences.alternating(rounds), sequences.bernoulli(rounds))
    yield from (sequences.flipflop(number, rounds) for number in (1, 2, 3, 4))


def at_most(values, limit):
    return bool(np.all(values <= limit + 1e-9))


@pytest.mark.parametrize(
    ("rule", "twin"), [*TWINS.items(), ("mlpoly", classic.mlpoly), ("boa", classic.boa)]
)
def test_equals_its_twin(rule, twin):
    losses = dyadic()
    awake = np.random.default_rng(1).choice([0.25, 0.5, 1], losses.shape)
    for options in ({}, {"prior": PRIOR}, {"prior": PRIOR, "awake": awake}):
        expected = classic.play(twin, losses, **options)
        np.testing.assert_allclose(hr.play(losses, rule, **options).weights, expected, atol=1e-9)


@each_rule
def test_the_bound_holds(rule):
    rng = np.random.default_rng(0)
    for losses in hard_and_easy(rule):
        awake = rng.choice([0, 0.5, 1], losses.shape)
        awake[0] = 1
        for run in (hr.play(losses, rule), hr.play(losses, rule, awake=awake)):
            assert at_most(run.regret, run.bound)
        run = hr.play(losses, rule, prior=0.5 ** rng.permutation(losses.shape[1]))
        if rule in (SmallLoss(), Variance()):
            assert run.bound is None
        else:
            assert at_most(run.regret, run.bound)


@pytest.mark.parametrize(
    "rule",
    [Hedge(math.inf, loss_range=(0, 2)), Hedge(loss_range=(0, 2)), "adahedge", "flipflop"],
    ids=str,
)
def test_with_the_gradient_trick_the_bound_holds_against_every_blend(rule):
    advice, outcomes = dyadic(), dyadic(experts=1, seed=1)[:, 0]
    awake = np.random.default_rng(2).choice([0.25, 0.5, 1], advice.shape)
    run = hr.combine(advice, outcomes, rule, prior=PRIOR, awake=awake)
    forecasts = run.predictions[:, None]
    linearised = awake * 2 * (forecasts - outcomes[:, None]) * (forecasts - advice)
    assert at_most(linearised.cumsum(axis=0).max(axis=1), run.bound)


@pytest.mark.parametrize("rule", ["boa", "mlpoly"])
def test_the_unit_free_forms_claim_no_bound_but_withstand_the_adversary(rule):
    run = hr.play(hr.lab.adversary(rule, 400), rule)
    assert run.bound is None
    assert run.regret[-1] < 2 * math.sqrt(400 * math.log(4))


def test_the_leader_can_lose_more_than_half_the_rounds():
    losses = np.vstack([np.arange(4) / 64, np.tile(np.eye(4), (100, 1))])
    assert hr.play(losses, "ftl").regret[-1] == pytest.approx(400 * (1 - 1 / 4), abs=0.1)


@pytest.mark.parametrize("stated", [5, ("a", "b"), (1, 1), (0, 1, 2), (0, math.inf)])
def test_a_bad_range_is_named(stated):
    with pytest.raises(hr.InputError, match="loss_range is"):
        hr.play(dyadic(), Hedge(loss_range=stated))


def test_running_bounds_are_within_the_closed_forms():
    for losses in hard_and_easy("llr"):
        k, best = math.log(losses.shape[1]), losses.cumsum(axis=0).min(axis=1)
        t, known = np.arange(1, len(losses) + 1), best[-1]
        ftl = hr.play(losses, "ftl").regret
        factor, constant = 2 + (1 + 5**0.5) ** 2, 1 + (1 + math.log2(losses.shape[1])) / 8
        closed_forms = [
            (SmallLoss(best_loss=known), math.sqrt(2 * known * k) + k),
            (RWM(epsilon=0.25), best / 4 + 4 * k),
            (RWM(best_loss=known), 2 * math.sqrt(known * k) + 2 * k),
            (RWM(), 6.83 * np.sqrt((best + 4 * k) * k) + 1.71),
            (FlipFlop(), 5.64 * ftl + 4.64),
            (FlipFlop(), 5.64 * (np.sqrt(t * k) / 2 + 1 + 2 * k / 3) + 1),
            (LLR(), factor * (1 + 0.4 * ftl) + constant),
            (LLR(), factor * (np.sqrt(t * k) / 2 + 1 + 2 * k / 3) + constant),
            (FixedShare(eta=0.5, alpha=0.01), (k - (t - 1) * math.log(0.99)) * 2 + t / 16),
        ]
        for rule, limit in closed_forms:
            assert at_most(hr.play(losses, rule).bound, limit), rule


def best_with_switches(losses, switches):
    """After each round, the least loss of a sequence of experts with so many switches at most."""
    totals, best = np.zeros((switches + 1, losses.shape[1])), []
    for row in losses:
        totals[1:] = np.minimum(totals[1:], totals[:-1].min(axis=1, keepdims=True))
        totals += row
        best.append(totals.min())
    return np.array(best)


@pytest.mark.parametrize("switches", [1, 3, 20])
@pytest.mark.parametrize(
    "options", [{}, {"eta": 1.0}, {"alpha": 0.1}, {"eta": 4.0, "alpha": 0.7}, {"rounds": 400}]
)
def test_fixed_share_keeps_its_bound_against_switches(options, switches):
    rule = FixedShare(switches=switches, **options)
    clean = 1 - np.eye(4)[np.arange(400) * (switches + 1) // 400 % 4]
    for losses in (clean, sequences.switching(400, 4, switches), hr.lab.adversary(rule, 400)):
        run = hr.play(losses, rule)
        assert at_most(run.predictions.cumsum() - best_with_switches(losses, switches), run.bound)


def test_fixed_share_follows_a_change_that_adahedge_misses():
    losses = sequences.switching(4000)
    excess = {
        rule: hr.play(losses, rule).predictions.sum() - best_with_switches(losses, 3)[-1]
        for rule in ("fixed_share", "adahedge")
    }
    assert excess["fixed_share"] < excess["adahedge"] / 10


def test_the_edges_of_the_parameters():
    losses = dyadic()
    for rule, same in [
        (FixedShare(eta=1.0, alpha=0), Hedge(eta=1.0)),
        (FixedShare(alpha=1), "mean"),
        (FixedShare(eta=0), "mean"),
        (SmallLoss(best_loss=0), "ftl"),
        (RWM(best_loss=0), RWM(epsilon=0.5)),
    ]:
        np.testing.assert_allclose(hr.play(losses, rule).weights, hr.play(losses, same).weights)


@pytest.mark.parametrize("kind", [SmallLoss, RWM])
def test_a_stated_range_only_changes_the_unit(kind):
    unit = hr.play(dyadic(), kind(best_loss=100))
    wide = hr.play(dyadic() * 8 - 2, kind(best_loss=800, loss_range=(-2, 6)))
    np.testing.assert_allclose(wide.weights, unit.weights)
    np.testing.assert_allclose(wide.bound, unit.bound * 8)


@pytest.mark.parametrize("name", ["small_loss", "variance", "rwm", "llr"])
def test_a_loss_out_of_range_is_refused(name):
    with pytest.raises(hr.InputError, match=r"row 1.*loss_range"):
        hr.play([[0, 1], [0, 2]], name)


@pytest.mark.parametrize("name", ["flipflop", "fixed_share"])
def test_some_rules_take_any_losses(name):
    losses = dyadic()
    moved = hr.play(losses * 1024 - 64 * np.arange(400)[:, None], name)
    np.testing.assert_allclose(moved.weights, hr.play(losses, name).weights, atol=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_a_good_newcomer_takes_over(name):
    losses = np.tile([0.5, 0.75, 0.0], (1200, 1))
    losses[:900, 2], losses[:300, 1] = np.nan, np.nan
    run = hr.play(losses, name)
    assert run.weights[900:, 2].max() > 0.99
    assert run.bound is None


@pytest.mark.parametrize("name", NAMES)
def test_ten_million_rounds(name):
    losses = np.tile(np.eye(2), (5_000_000, 1))
    losses[0, 0] = 0.5
    run = hr.play(losses, name, keep_weights=False)
    assert 0 < run.regret[-1] < 3 * math.sqrt(len(losses))
    assert at_most(run.regret, run.bound)


def test_rwm_forgives_an_expert_whose_weight_would_have_underflowed():
    losses = np.repeat(np.eye(2), [3000, 3001], axis=0)
    np.testing.assert_allclose(hr.play(losses, RWM(epsilon=0.5)).weights[-1], [0.5, 0.5])


def test_the_grid_of_llr_cannot_run_out():
    for k in np.log([2, 10, 1e3, 1e6, 1e9]):
        lowest_rate = k / (math.sqrt(1e15 * k) / 2 + 1)
        assert 2 + math.log(lowest_rate) / -math.log1p(math.log(2) / k) < GRID_SIZE


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (SmallLoss, {"best_loss": -1}),
        (RWM, {"epsilon": 1}),
        (RWM, {"rounds": 0}),
        (RWM, {"epsilon": 0.1, "rounds": 9}),
        (FlipFlop, {"phi": 1}),
        (LLR, {"pi_inf": 1}),
        (FixedShare, {"eta": math.nan}),
        (FixedShare, {"alpha": 2}),
        (FixedShare, {"switches": 1.5}),
        (FixedShare, {"switches": 9, "rounds": 9}),
        (FixedShare, {"alpha": 0, "switches": 1}),
        (FixedShare, {"alpha": 0.1, "rounds": 9}),
    ],
)
def test_bad_parameters_are_named(kind, options):
    with pytest.raises(hr.InputError, match=next(iter(options))):
        kind(**options)
