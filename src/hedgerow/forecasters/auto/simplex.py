"""Writes a forecast that lies among the advice as a convex combination of it."""

import numpy as np

from hedgerow._engine import FAR, fmax, fmin, inline


@inline
def make_convex(
    awake: np.ndarray, advice: np.ndarray, forecast: float, weights: np.ndarray
) -> None:
    """Drop the negative weights, then lean on the highest or lowest advice as far as needed."""
    total = gap = 0.0
    lowest, highest = FAR, -FAR
    for k in range(len(weights)):
        weights[k] = weight = fmax(weights[k], 0.0)
        total += weight
        gap += weight * (forecast - advice[k]) if weight > 0 else 0.0
        lowest = fmin(lowest, advice[k] if awake[k] > 0 else FAR)
        highest = fmax(highest, advice[k] if awake[k] > 0 else -FAR)
    gap /= total
    extreme = highest if gap > 0 else lowest
    is_rounding = abs(gap) <= abs(forecast) * 2.0**-50
    lean = 0.0 if is_rounding else fmin(gap / (gap + (extreme - forecast)), 1.0)
    tied = 0.0
    for k in range(len(weights)):
        tied += 1.0 if (awake[k] > 0) & (advice[k] == extreme) else 0.0
    for k in range(len(weights)):
        is_extreme = (awake[k] > 0) & (advice[k] == extreme)
        weights[k] = weights[k] * ((1 - lean) / total) + (lean / tied if is_extreme else 0.0)
