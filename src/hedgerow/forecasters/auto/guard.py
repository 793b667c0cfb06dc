"""The layer on top, which keeps `auto` close to the best of its members on any data."""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import FAR, exp, fmax, fmin, scratch, shared

_ROUNDING = 2.0**-47  # forecasts that differ by no more, relative to their size, are one


class Guard(NamedTuple):
    """Hedge that forgets nothing: w ~ prior * exp(rate * R / sqrt(V)).

    R is the regret to a member, and V sums each round's largest squared regret. Unlike AdaHedge it
    starts at the prior, and leaves it only as far as the evidence goes. For a convex loss, with
    each outcome known before the next forecast, the regret to every member is at most

        (sqrt(4 + rate ** 2) + ln(1 / prior) / rate) * sqrt(V).

    docs/auto.md has the proof, and what late outcomes add.
    """

    rate: float
    prior: np.ndarray
    regrets: np.ndarray
    squares: np.ndarray
    shares: np.ndarray

    def mix(self, values: np.ndarray) -> float:
        """The mean of the members' `values` under `shares`, and exact if they agree."""
        rate, top = self.rate / math.sqrt(fmax(self.squares[0], 1e-300)), -math.inf
        for m in range(len(self.shares)):
            top = fmax(top, self.regrets[m] if self.prior[m] > 0 else -FAR)
        total = lean = 0.0
        for m in range(len(self.shares)):
            self.shares[m] = share = self.prior[m] * exp(rate * fmin(self.regrets[m] - top, 0.0))
            total += share
            lean += share * (values[m] - values[0])
        for m in range(len(self.shares)):
            self.shares[m] /= total
        return values[0] + lean / total

    def learn(
        self,
        loss: Any,
        values: np.ndarray,
        forecast: float,
        outcome: float,
        crowd: float,
        weight: float,
    ) -> None:
        own, largest = loss.value(forecast, outcome), 0.0
        for m in range(len(self.shares)):
            differs = (abs(values[m] - forecast) > _ROUNDING * abs(forecast)) & (self.prior[m] > 0)
            regret = weight * (own - loss.value(values[m], outcome)) if differs else 0.0
            self.regrets[m] += regret
            largest = fmax(largest, regret * regret)
        self.squares[0] += crowd * largest


def guard(rate: float, prior: np.ndarray) -> Guard:
    size = len(prior)
    return Guard(rate, shared(prior / prior.sum()), np.zeros(size), np.zeros(1), scratch(size))
