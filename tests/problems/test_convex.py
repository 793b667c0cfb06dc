import copy
import pickle
from typing import NamedTuple

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.problems.convex import Ball, Box, Learner, Simplex, play
from hedgerow.rules import OGD, MetaGrad
from tests.reference import convex as twin

LOW, HIGH = np.array([-1.0, 0, 2, -3, 0]), np.array([1.0, 0.1, 5, -2, 1])
SETS = {
    "simplex": (Simplex(5), twin.Simplex(np.full(5, 0.2)), 1.0),
    "ball": (Ball(5, 0.5, HIGH), twin.Ball(HIGH, 0.5), 0.5),
    "box": (Box(LOW, HIGH), twin.Box(LOW, HIGH), np.linalg.norm(HIGH - LOW) / 2),
}
ROUNDS = 200


def drifting(rounds=ROUNDS):
    """Correlated gradients that push the point onto the boundary, and then along it."""
    rng = np.random.default_rng(0)
    pushes = np.repeat(rng.standard_normal((4, 5)), rounds // 4, axis=0)
    return pushes + rng.standard_normal((rounds, 5)) @ rng.standard_normal((5, 5)) / 2


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("rule", ["ogd", OGD(eta=0.1), "metagrad"], ids=str)
def test_equals_its_twin(name, rule):
    (domain, plain, scale), gradients = SETS[name], drifting()
    learner = twin.descent(plain, getattr(rule, "eta", None))
    learner = twin.metagrad(plain, scale) if rule == "metagrad" else learner
    expected = twin.points_of(learner, lambda _, t: gradients[t], ROUNDS)
    run = play(gradients, domain, rule=rule)
    np.testing.assert_allclose(run.points, expected, atol=1e-8)
    np.testing.assert_allclose(run.average, expected.mean(axis=0), atol=1e-8)
    regret = (expected * gradients).sum() - plain.lowest(gradients.sum(axis=0))
    assert run.linear_regret[-1] == pytest.approx(regret, abs=1e-6)
    assert run.bound is None if rule == "metagrad" else (run.linear_regret <= run.bound).all()


def test_metagrad_with_a_known_range_equals_its_twin_and_keeps_its_bound():
    (domain, plain, _), gradients = SETS["ball"], drifting()
    limit = np.linalg.norm(gradients, axis=1).max()
    run = play(gradients, domain, rule=MetaGrad(ROUNDS, (0, limit), scale=2))
    learner = twin.metagrad_fixed(plain, ROUNDS, limit, 2)
    expected = twin.points_of(learner, lambda _, t: gradients[t], ROUNDS)
    np.testing.assert_allclose(run.points, expected, atol=1e-8)
    assert (run.linear_regret <= run.bound).all()
    with pytest.raises(hr.InputError, match=r"row 0: .* loss_range"):
        play(gradients, domain, rule=MetaGrad(ROUNDS, (0, 0.01)))


class Distance(NamedTuple):
    """The loss |point - target|."""

    target: float

    def gradient(self, point, t, out):
        out[0] = 1.0 if point[0] > self.target else -1.0


def test_metagrad_has_logarithmic_regret_where_descent_has_square_root_regret():
    rounds = np.array([100, 1000, 10_000, 100_000])
    growth = {}
    for rule in ("metagrad", "ogd"):
        points = play(Distance(0.25), Box([-1], [1]), 100_000, rule).points
        growth[rule] = np.diff(np.abs(points - 0.25).cumsum()[rounds - 1])
    # Each tenfold of rounds adds the same to a logarithm, and sqrt(10) times more to a root.
    assert (growth["metagrad"][1:] < 1.3 * growth["metagrad"][:-1]).all()
    assert (growth["ogd"][1:] > 2.8 * growth["ogd"][:-1]).all()
    assert growth["metagrad"].sum() < growth["ogd"].sum() / 5


def test_a_function_a_learner_and_its_copies_agree_with_an_array():
    domain, gradients = SETS["box"][0], drifting(40)
    run = play(gradients, domain, rule="ogd", start=LOW)
    called = play(lambda point, t: gradients[t], domain, 40, "ogd", LOW)
    np.testing.assert_equal(vars(called), vars(run))
    learner = Learner(domain, "ogd", LOW)
    learner.update(gradients[0])
    for each in copy.deepcopy(learner), pickle.loads(pickle.dumps(learner)), learner:
        for point, gradient in zip(run.points[1:], gradients[1:], strict=True):
            np.testing.assert_array_equal(each.point, point)
            each.update(gradient)
        assert (each.linear_regret, each.bound) == (run.linear_regret[-1], run.bound[-1])


@pytest.mark.parametrize("rule", ["ogd", "metagrad"])
def test_units_and_a_fixed_coordinate_do_not_matter(rule):
    gradients = drifting()
    expected = play(gradients, Box(LOW, HIGH), rule=rule).points
    wider = Box(np.append(LOW, 7) * 1e8, np.append(HIGH, 7) * 1e8)
    points = play(np.c_[gradients, gradients[:, 0]] * 1e-8, wider, rule=rule).points / 1e8
    np.testing.assert_allclose(points, np.c_[expected, np.full(ROUNDS, 7)], atol=1e-8)


def test_a_refused_gradient_teaches_nothing():
    learner = Learner(Box([0, 0], [1, 1]), "ogd")
    for gradient in [1, np.nan], [1, 2, 3], ["a", "b"]:
        with pytest.raises(hr.InputError, match="gradient"):
            learner.update(gradient)
    assert (learner.rounds, learner.point.tolist()) == (0, [0.5, 0.5])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Simplex(0), "dimensions is 0"),
        (lambda: Ball(2, radius=-1), "radius is -1"),
        (lambda: Ball(2, centre=[0]), "centre has 1 entries"),
        (lambda: Box([0, 2], [1, 1]), r"low\[1\] is above"),
        (lambda: Box([0], [np.inf]), r"high\[0\] is inf"),
        (lambda: Box([1], [1]), "single point"),
        (lambda: Learner(Simplex(2), start=[0.7, 0.7]), "outside the simplex"),
        (lambda: Learner(Ball(2), start=[1, 1]), "outside the ball"),
        (lambda: Learner(Box([0], [1]), start=[2]), "outside the box"),
        (lambda: Learner("ball"), "domain must be"),
        (lambda: Learner(Ball(2), "hedge"), "metagrad or ogd"),
        (lambda: Learner(Ball(2), MetaGrad(rounds=5)), "both rounds and loss_range"),
        (lambda: Learner(Ball(300)), "at most 256"),
        (lambda: play(lambda point, t: point, Ball(2)), "rounds is None"),
        (lambda: play([[1, 2], [3]], Ball(2)), "numbers only"),
        (lambda: play([[1, 2, 3]], Ball(2)), "must be .1, 2."),
        (lambda: play([[1, 2], [np.inf, 0]], Ball(2), rule="ogd"), "row 1: the gradient"),
    ],
)
def test_refuses_clearly(attempt, message):
    with pytest.raises(hr.InputError, match=message):
        attempt()
