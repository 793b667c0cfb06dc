"""What several forecasters follow about a series: moving means, its range, and its spread."""

import math

import numpy as np

from hedgerow._engine import fmax, fmin, inline
from hedgerow.rules.base import Experts


@inline
def towards(mean: float, value: float, count: float, memory: float) -> float:
    """A plain mean of the first values, and a moving one later."""
    return mean + (value - mean) / fmin(count, memory)


@inline
def widen(ends: np.ndarray, experts: Experts, outcome: float) -> None:
    """Add a round to `ends`: the lowest and the highest of 0 and all advice and outcomes so far."""
    ends[0] = fmin(ends[0], fmin(experts.lowest(), outcome))
    ends[1] = fmax(ends[1], fmax(experts.highest(), outcome))


@inline
def natural_range(ends: np.ndarray, experts: Experts) -> tuple[float, float]:
    """Data that were never negative, or all within [0, 1], are taken to stay so."""
    if fmin(ends[0], experts.lowest()) < 0:
        return -math.inf, math.inf
    return 0.0, 1.0 if fmax(ends[1], experts.highest()) <= 1 else math.inf


@inline
def spread_around(experts: Experts, advice: np.ndarray, centre: float) -> float:
    """The mean distance of the awake experts' advice from `centre`."""
    total = count = 0.0
    for k in range(len(advice)):
        total += abs(advice[k] - centre) if experts.awake[k] > 0 else 0.0
        count += 1.0 if experts.awake[k] > 0 else 0.0
    return total / count
