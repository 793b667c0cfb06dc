"""Zero-sum games against SciPy's HiGHS, and correlated equilibria against a linear program."""

import time

import numpy as np
from scipy.optimize import linprog

import hedgerow as hr
from benchmarks.timing import Figure, best_time
from tests.reference.games import value_by_linear_program


def timed(function, *arguments):
    """One run is enough for a solver that takes seconds."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def correlated_by_linear_program(payoffs):
    size = payoffs.shape[1]
    constraints = np.zeros((2, size, size, size, size))
    for told in range(size):
        constraints[0, told, :, told, :] = payoffs[0] - payoffs[0, told]
        constraints[1, told, :, :, told] = payoffs[1].T - payoffs[1, :, told]
    gains, ones = constraints.reshape(-1, size * size), np.ones(size * size)
    found = linprog(0 * ones, gains, np.zeros(len(gains)), [ones], [1])
    assert found.success


def zero_sum(size, target):
    payoffs = np.random.default_rng(0).random((size, size))
    tol = 1e-4 * np.ptp(payoffs)
    ours = best_time(lambda: hr.games.solve(payoffs, tol))
    value_by_linear_program(np.eye(2))
    for method, goal in [("highs", target), ("highs-ipm", None)]:
        value, theirs = timed(value_by_linear_program, payoffs, method)
        assert abs(hr.games.solve(payoffs, tol).value - value) <= tol
        name = f"{size} x {size} zero-sum to a gap of 1e-4: times sooner than {method}, exact"
        yield Figure(name, theirs / ours, goal)


def measure(sizes=((50, None), (1000, 100)), general=40):
    for size, target in sizes:
        yield from zero_sum(size, target)
    payoffs = np.random.default_rng(0).random((2, general, general))
    _, theirs = timed(correlated_by_linear_program, payoffs)
    ours = best_time(lambda: hr.games.correlated(payoffs))
    name = f"{general} x {general} correlated to a gap of 1e-4: times sooner than highs, exact"
    yield Figure(name, theirs / ours)
