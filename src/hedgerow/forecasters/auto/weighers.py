"""The three ways of weighing that `auto` adds to the plain rules. None needs a loss range."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._engine import exp, fmax, inline
from hedgerow.rules.base import Experts, Feedback
from hedgerow.rules.helpers.regrets import Regrets

_TRACKING_RATE = 3.0
PRIOR_LOSS = 0.5  # of one usual round: what everyone is charged before the first


@inline
def _faded(value: float, keep: float) -> float:
    """Ends at 0, since a subnormal number would stay for ever and slow the processor."""
    return value * keep if abs(value) > 1e-100 else 0.0


class InverseLoss(NamedTuple):
    """w ~ prior / (recent loss) ** 2. Losses are positive, and about 1.

    It averages rivals that are nearly as good and drops those that are far worse. It never bets
    on a small lead, which on real data is mostly noise.
    """

    own: np.ndarray
    excess: np.ndarray  # over the learner's own loss, so that a newcomer starts level with it

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        own = self.own[0] + PRIOR_LOSS
        for k in range(len(out)):
            ratio = own / fmax(own + self.excess[k], PRIOR_LOSS)
            out[k] = experts.prior[k] * ratio * ratio

    def absorb(self, feedback: Feedback, weight: float, keep: float) -> None:
        self.own[0] = _faded(self.own[0], keep) + weight * feedback.own
        for k in range(len(self.excess)):
            excess = weight * (feedback.losses[k] - feedback.own)
            self.excess[k] = _faded(self.excess[k], keep) + excess


class Tracker(NamedTuple):
    """w ~ prior * eta * exp(3 eta R), with eta = 1 / sqrt(V + B) as in ML-Poly, all fading."""

    regrets: Regrets
    largest: np.ndarray

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        # A fading sum over the root of its fading squares is small, so exp needs no shift.
        floor = fmax(self.largest[0], 1e-100)
        for k in range(len(out)):
            rate = 1 / math.sqrt(self.regrets.squares[k] + floor)
            score = _TRACKING_RATE * rate * self.regrets.total[k]
            out[k] = experts.prior[k] * rate * exp(score if score < 300 else 300.0)

    def absorb(self, feedback: Feedback, keep: float) -> None:
        for k in range(len(self.regrets.total)):
            self.regrets.total[k] = _faded(self.regrets.total[k], keep)
            self.regrets.squares[k] = _faded(self.regrets.squares[k], keep)
        self.largest[0] = fmax(_faded(self.largest[0], keep * keep), self.regrets.add(feedback))


class Guard(NamedTuple):
    """Hedge at the rate 1 / sqrt(the sum over rounds of the largest squared regret).

    It forgets nothing, so its regret to each member is of order sqrt(T) ln(1 / prior). Unlike
    AdaHedge it starts at the prior, and leaves it only on strong evidence.
    """

    regrets: np.ndarray
    squares: np.ndarray

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        rate, top = 1 / math.sqrt(fmax(self.squares[0], 1e-300)), -math.inf
        for k in range(len(out)):
            top = fmax(top, self.regrets[k])
        for k in range(len(out)):
            out[k] = experts.prior[k] * exp(rate * (self.regrets[k] - top))

    def update(self, experts: Experts, feedback: Feedback) -> None:
        largest = 0.0
        for k in range(len(self.regrets)):
            regret = feedback.regret(k) if experts.prior[k] > 0 else 0.0
            self.regrets[k] += regret
            largest = fmax(largest, regret * regret)
        self.squares[0] += largest
