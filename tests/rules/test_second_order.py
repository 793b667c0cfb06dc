"""Squint, AdaNormalHedge, Adapt-ML-Prod, gradient descent and MetaGrad."""

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.rules import OGD, MetaGrad, Squint
from tests.reference import convex, regret_values, second_order

ROUNDS = 120
TWINS = {
    "squint": second_order.squint,
    "adanormalhedge": second_order.adanormalhedge,
    "mlprod": second_order.mlprod,
    "ogd": lambda p: second_order.on_gradients(convex.descent(convex.Simplex(p))),
    OGD(eta=0.3): lambda p: second_order.on_gradients(convex.descent(convex.Simplex(p), 0.3)),
    "metagrad": lambda p: second_order.on_gradients(convex.metagrad(convex.Simplex(p))),
    MetaGrad(rounds=ROUNDS): lambda p: second_order.on_gradients(
        convex.metagrad_fixed(convex.Simplex(p), ROUNDS)
    ),
}
WITH_BOUND = [rule for rule in TWINS if rule != "metagrad"]
NAMES = [rule for rule in TWINS if isinstance(rule, str)]


@pytest.mark.parametrize("name", ["squint", "adanormalhedge", "adapt_ml_prod", "metagrad"])
def test_has_the_reference_regrets(name):
    assert len(regret_values.cases_of(name)) >= 8
    for case in regret_values.cases_of(name):
        losses = regret_values.losses(case)
        rule = {"adapt_ml_prod": "mlprod", "metagrad": MetaGrad(len(losses))}.get(name, name)
        regret_values.assert_regret(hr.play(losses, rule).regret, case, name)


@pytest.mark.parametrize("rule", TWINS, ids=str)
@pytest.mark.parametrize(("experts", "sleepy"), [(2, False), (19, False), (6, True)])
def test_equals_its_twin(rule, experts, sleepy):
    rng = np.random.default_rng(experts)
    losses = rng.random((ROUNDS, experts)) ** np.linspace(0.5, 2, experts)
    prior, awake = np.full(experts, 1 / experts), np.ones_like(losses)
    if sleepy:
        prior = rng.dirichlet(np.ones(experts))
        awake[1:, 1:] = rng.choice([0, 0.3, 1], awake[1:, 1:].shape)
    expected = second_order.weights_of(TWINS[rule](prior), losses, prior, awake)
    run = hr.play(np.where(awake > 0, losses, np.nan), rule, prior=prior, awake=awake)
    np.testing.assert_allclose(run.weights, expected, atol=1e-9)


@pytest.mark.parametrize("rule", WITH_BOUND, ids=str)
@pytest.mark.parametrize("experts", [2, 3, 8, 40])
def test_never_exceeds_its_bound(rule, experts):
    rng = np.random.default_rng(experts)
    uneven = rng.dirichlet(np.full(experts, 0.5))
    for losses in [
        hr.lab.adversary(rule, 300, experts),
        hr.lab.perfect_expert(300, experts),
        hr.lab.switching(300, experts, 3, 0),
        rng.random((300, experts)),
    ]:
        awake = rng.random(losses.shape)
        for options in [{}, {"prior": uneven}, {"awake": awake}]:
            run = hr.play(losses, rule, **options)
            assert (run.regret <= run.bound + 1e-9).all()


def test_bounds_are_the_stated_formulas():
    losses = hr.lab.bernoulli(200, (0.1, 0.3, 0.5), 0)
    g, k = np.log(201), np.log(3)
    c = 3 * k + np.log(1 + 3 * (1 + g) / (2 * np.e))
    formulas = {
        "squint": lambda v, _: (
            np.sqrt(2 * v) * (1 + np.sqrt(2 * np.log(1.5 + 3 * g))) + 5 * np.log(4 + 6 * g)
        ),
        "adanormalhedge": lambda _, sizes: np.sqrt(
            3 * sizes[0] * np.log(3 + 1.5 * (1 + np.log1p(sizes)).sum())
        ),
        "mlprod": lambda v, _: c * np.sqrt((1 + v) / k) + 2 * c,
        "ogd": lambda *_: 2 * np.linalg.norm(losses - losses.mean(axis=1, keepdims=True)),
    }
    for rule, formula in formulas.items():
        run = hr.play(losses, rule)
        r = run.predictions[:, None] - losses
        assert run.bound[-1] == pytest.approx(formula(r[:, 0] @ r[:, 0], np.abs(r).sum(axis=0)))


@pytest.mark.parametrize("rule", NAMES)
@pytest.mark.parametrize("horizon", [1, 5])
def test_the_gradient_trick_finds_a_blend_with_a_late_joiner(rule, horizon):
    rng = np.random.default_rng(0)
    outcomes = rng.standard_normal(3000)
    advice = outcomes[:, None] + [1, 4, -3] + 0.1 * rng.standard_normal((3000, 3))
    advice[:50, 2] = np.nan
    run = hr.combine(advice, outcomes, rule, horizon=horizon)
    assert np.mean((run.predictions - outcomes)[2000:] ** 2) < 0.25  # the best expert has 1
    assert run.bound is None
    without = hr.combine(advice[:50, :2], outcomes[:50], rule, horizon=horizon)
    np.testing.assert_allclose(run.predictions[:50], without.predictions, atol=1e-10)


@pytest.mark.parametrize("rule", NAMES)
def test_a_long_lead_overflows_nothing(rule):
    rounds = 20_000 if rule == "metagrad" else 500_000
    losses = np.tile([0.0, 1.0, 0.5], (rounds, 1))
    losses[-1, 0] = np.nan
    weights = hr.play(losses, rule, prior=[1e-200, 1, 1]).weights
    assert weights[-2, 0] > 0.99
    assert weights[-1].sum() == pytest.approx(1)


def test_metagrad_follows_gradients_that_jump_in_size():
    rng = np.random.default_rng(0)
    losses = rng.random((90, 4)) * np.repeat([1, 1e3, 1e12], 30)[:, None]
    prior = np.full(4, 0.25)
    expected = second_order.weights_of(TWINS["metagrad"](prior), losses, prior, np.ones((90, 4)))
    np.testing.assert_allclose(hr.play(losses, "metagrad").weights, expected, atol=1e-9)


def test_descent_at_a_huge_rate_jumps_to_the_best_corner():
    run = hr.play([[3e50, 1e50, 2e50], [0, 0, 0]], OGD(eta=1e30))
    assert run.weights[1].tolist() == [0, 1, 0]


def test_a_stated_range_is_scaled_and_enforced():
    losses = np.random.default_rng(0).random((50, 3))
    plain, wide = hr.play(losses, "squint"), hr.play(10 * losses - 2, Squint((-2, 8)))
    np.testing.assert_allclose(wide.weights, plain.weights)
    np.testing.assert_allclose(wide.bound, 10 * plain.bound)
    for rule in ["squint", "adanormalhedge", "mlprod", MetaGrad(rounds=50)]:
        with pytest.raises(hr.InputError, match="outside the rule's range"):
            hr.play(2 * losses, rule)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: OGD(eta=0), "eta is 0"),
        (lambda: MetaGrad(rounds=2.5), "whole number"),
        (lambda: MetaGrad(scale=-1), "scale is -1"),
        (lambda: hr.play(np.zeros((1, 100_000)), "metagrad"), "at most 256 experts"),
    ],
)
def test_refuses_clearly(attempt, message):
    with pytest.raises(hr.InputError, match=message):
        attempt()
