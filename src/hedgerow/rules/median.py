"""The median."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import FAR, fmin, inline, scratch
from hedgerow.rules.base import Experts, Forecaster, Rule, Setting


@dataclass(frozen=True)
class Median(Rule):
    """The median of the awake experts. It learns nothing, and ignores priors and confidences.

    >>> import hedgerow as hr
    >>> hr.combine([[1, 2, 90]], [1], rule="median").predictions
    array([2.])
    """

    def start(self, setting: Setting) -> Forecaster:
        return State(scratch(setting.experts), scratch(setting.experts))


@inline
def select(values: np.ndarray, spare: np.ndarray, size: int, rank: int) -> float:
    """The value of this rank, from 0, in `values[:size]`. Overwrites both arrays."""
    while True:
        pivot, below, above = values[size >> 1], 0, 0
        for k in range(size):  # no branch, as its direction could not be predicted
            value = values[k]
            values[below], spare[above] = value, value
            below += value < pivot
            above += value > pivot
        if rank < below:
            size = below
        elif rank < size - above:
            return pivot
        else:
            rank, size, values, spare = rank - (size - above), above, spare, values


class State(NamedTuple):
    values: np.ndarray
    spare: np.ndarray

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        size = 0
        for k in range(len(advice)):
            self.values[size] = advice[k]
            size += experts.awake[k] > 0
        low = select(self.values, self.spare, size, (size - 1) >> 1)
        high, up_to_low = math.inf, 0
        for k in range(len(advice)):
            is_awake = experts.awake[k] > 0
            up_to_low += is_awake & (advice[k] <= low)
            high = fmin(high, advice[k] if is_awake & (advice[k] > low) else FAR)
        high = low if up_to_low > size >> 1 else high
        for k in range(len(weights)):
            weights[k] = 0.0
        _share_half(experts, advice, low, weights)
        _share_half(experts, advice, high, weights)
        return (low + high) / 2

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        forecast: float,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        pass


@inline
def _share_half(experts: Experts, advice: np.ndarray, value: float, weights: np.ndarray) -> None:
    """Experts who tie share the weight, so that the order of columns does not matter."""
    tied = 0
    for k in range(len(weights)):
        tied += (experts.awake[k] > 0) & (advice[k] == value)
    for k in range(len(weights)):
        weights[k] += 0.5 / tied if (experts.awake[k] > 0) & (advice[k] == value) else 0.0
