"""What every benchmark shares: a timer, the yardstick, and the form of a result."""

import time
from typing import NamedTuple

import numpy as np


class Figure(NamedTuple):
    """A ratio of two measurements from the same run, and its target (None if it has none)."""

    name: str
    ratio: float
    target: float | None = None
    higher_is_better: bool = True


def best_time(function, repeats=7, budget=3.0):
    """The least of several timings in seconds, after one call to warm up."""
    function()
    times = []
    while len(times) < repeats and (len(times) < 2 or sum(times) < budget):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def forecasts(rounds, experts, seed=0):
    """Advice and outcomes: a wandering level, and experts with their own bias and noise."""
    rng = np.random.default_rng(seed)
    level = 100 + 10 * np.sin(np.arange(rounds) / 50)
    noise = rng.standard_normal((rounds, experts)) * rng.uniform(0.5, 3, experts)
    advice = level[:, None] + rng.standard_normal(experts) + noise
    return advice, level + rng.standard_normal(rounds)


def numpy_mlpoly(advice, outcomes):
    """The yardstick: ML-Poly as a Python loop over rounds with NumPy operations over experts."""
    rounds, experts = advice.shape
    regrets, squares, largest = np.zeros(experts), np.zeros(experts), 0.0
    predictions = np.empty(rounds)
    for t in range(rounds):
        x = advice[t]
        positive = np.maximum(regrets, 0)
        weights = positive / (squares + largest) if positive.any() else np.ones(experts)
        weights /= weights.sum()
        predictions[t] = forecast = weights @ x
        regret = 2 * (forecast - outcomes[t]) * (forecast - x)
        square = regret * regret
        regrets += regret
        squares += square
        largest = max(largest, square.max())
    return predictions
