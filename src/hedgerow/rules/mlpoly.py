"""ML-Poly: polynomial weights with one learning rate per expert."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.helpers.ranges import bounded
from hedgerow.rules.helpers.regrets import Regrets, no_regrets


@dataclass(frozen=True)
class MLPoly(Rule):
    """w ~ prior * max(R, 0) / (V + B), for each expert's regret R and squared regrets V.

    By default B is the largest squared regret so far: unit-free, equal to R's opera, and without a
    proven bound. With a `loss_range`, B is its squared width, and for losses in [0, 1] the regret
    is at most sqrt(K (1 + ln(1 + T)) (1 + V)) (Gaillard, Stoltz and van Erven 2014).

    >>> import hedgerow as hr
    >>> hr.combine([[1, 3], [1, 3]], [1, 1], rule="mlpoly").predictions
    array([2., 1.])
    """

    loss_range: Range | None = None

    def start(self, setting: Setting) -> Weigher:
        if self.loss_range is None:
            return State(no_regrets(setting), np.zeros(1))
        state = KnownRange(no_regrets(setting), np.ones(1), np.zeros(1))
        return bounded(state, self.loss_range, setting)


class State(NamedTuple):
    regrets: Regrets
    largest: np.ndarray

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        largest = self.largest[0]
        for k in range(len(out)):
            out[k] = self.weight(k, experts.prior[k], largest)

    def weight(self, k: int, prior: float, largest: float) -> float:
        ahead = prior * fmax(self.regrets.total[k], 0.0)
        return ahead / (self.regrets.squares[k] + fmax(largest, 1e-300))

    def update(self, experts: Experts, feedback: Feedback) -> None:
        largest = self.regrets.add(feedback)
        if largest > self.largest[0]:  # rare, so the next round need not wait for the answer
            self.largest[0] = largest


class KnownRange(NamedTuple):
    regrets: Regrets
    largest: np.ndarray
    played: np.ndarray

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        State(self.regrets, self.largest).weigh(experts, out)

    def update(self, experts: Experts, feedback: Feedback) -> None:
        self.played[0] += 1
        self.regrets.add(feedback)

    def bound(self, experts: Experts) -> float:
        best = self.regrets.best(experts)
        spread = (1 + math.log1p(self.played[0])) * (1 + self.regrets.squares[best])
        return math.sqrt(spread / experts.prior[best])
