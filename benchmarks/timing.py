"""What every benchmark shares: a timer, the yardstick, and the form of a result."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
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


def in_turns(*timers, turns=9):
    """The least that each of the `timers` returns. They alternate, to share the machine's moods."""
    return np.min([[timer() for timer in timers] for _ in range(turns)], axis=0)


@contextmanager
def worker(cases, variables):
    """A function that times one of `cases()` by name, in a process with these `variables`."""
    script = _WORKER.format(module=cases.__module__, name=cases.__name__)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | variables, **pipes
    ) as it:

        def timed(name):
            print(name, file=it.stdin, flush=True)
            return float(it.stdout.readline())

        yield timed


_WORKER = """
import sys, time
from {module} import {name}
cases = {name}()
for line in sys.stdin:
    start = time.perf_counter()
    cases[line.strip()]()
    print(time.perf_counter() - start, flush=True)
"""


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
