"""Projections and constrained Newton steps, against other solvers."""

import numpy as np
import pytest

from hedgerow._engine import kernel
from hedgerow.rules.helpers import domains
from hedgerow.rules.helpers.quadratic import solver
from tests.reference import convex as twin


@kernel
def _move(domain, work, metric, slope, stepped, target, projected):
    domain.newton_step(work, metric, slope, stepped)
    domain.project(target, projected)


def sets(name, size):
    low, high = -np.ones(size), np.linspace(-0.9, 3, size)
    return {
        "simplex": (domains.simplex(size), twin.Simplex(np.full(size, 1 / size))),
        "box": (domains.Box(low, high, 1.0), twin.Box(low, high)),
        "ball": (domains.Ball(high, 3.0), twin.Ball(high, 1.5)),
    }[name]


@pytest.mark.parametrize("name", ["simplex", "box", "ball"])
@pytest.mark.parametrize("size", [2, 7, 30])
def test_steps_are_exact_in_badly_conditioned_metrics(name, size):
    rng = np.random.default_rng(size)
    domain, plain = sets(name, size)
    for _ in range(60):
        factor = rng.standard_normal((rng.integers(1, 2 * size), size)) * 10 ** rng.uniform(-1, 3)
        metric = np.eye(size) + factor.T @ factor
        point = plain.nearest(plain.start + rng.standard_normal(size))
        target = point + rng.standard_normal(size) * 10 ** rng.uniform(-3, 2)
        stepped, projected = point.copy(), point.copy()
        slope = metric @ (point - target)
        _move(domain, solver(size), metric, slope, stepped, target.copy(), projected)
        np.testing.assert_allclose(projected, plain.nearest(target), atol=1e-12)
        np.testing.assert_allclose(stepped, plain.nearest_in(metric, target), atol=1e-6)
