"""The one way in which `auto` weighs by recent skill: experts, its own members, and series'."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline, scratch
from hedgerow.rules.base import Experts
from hedgerow.rules.helpers.averaging import weighted_mean

MEMORY = 10.0  # in steps
PRIOR_LOSS = 0.5  # of one usual round: what everyone is charged before the first
_WORST = 1e12


@inline
def _faded(value: float, keep: float) -> float:
    """Ends at 0, since a subnormal number would stay for ever and slow the processor."""
    return value * keep if abs(value) > 1e-100 else 0.0


@inline
def regrettable(loss: Any, forecast: float, outcome: float) -> float:
    """The loss beyond that of a perfect forecast, which a loss of the user's need not make 0."""
    perfect = loss.value(outcome, outcome)
    beyond = loss.value(forecast, outcome) - (perfect if perfect < _WORST else 0.0)
    return fmin(fmax(beyond, 0.0), _WORST)


class Jury(NamedTuple):
    """w ~ prior / (recent loss) ** 4, where a usual round's loss is about 1.

    It averages rivals that are nearly as good, and drops those that are far worse. It never bets on
    a small lead, which on real data is mostly noise. Who is absent is charged the jury's own loss.
    """

    own: np.ndarray
    excess: np.ndarray  # over the jury's own loss
    base: np.ndarray

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        own = self.own[0]
        for k in range(len(out)):
            out[k] = self.weight(k, experts.prior[k], own)

    def weight(self, k: int, prior: float, own: float) -> float:
        ratio = (own + PRIOR_LOSS) / fmax(own + PRIOR_LOSS + self.excess[k], PRIOR_LOSS)
        return prior * (ratio * ratio) * (ratio * ratio)

    def verdict(self, experts: Experts, advice: np.ndarray, weights: np.ndarray) -> float:
        return weighted_mean(self, experts, advice, self.base, weights)

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        verdict: float,
        outcome: float,
        batch: float,
    ) -> None:
        loss.apply(_learn, (self, experts, advice, verdict, outcome, 1 - 1 / (MEMORY * batch)))


@inline
def _learn(
    loss: Any,
    jury: Jury,
    experts: Experts,
    advice: np.ndarray,
    verdict: float,
    outcome: float,
    keep: float,
) -> None:
    own = regrettable(loss, verdict, outcome)
    jury.own[0] = _faded(jury.own[0], keep) + own
    for k in range(len(jury.excess)):
        excess = experts.awake[k] * (regrettable(loss, advice[k], outcome) - own)
        jury.excess[k] = _faded(jury.excess[k], keep) + (excess if experts.awake[k] else 0.0)


def jury(size: int) -> Jury:
    return Jury(np.zeros(1), np.zeros(size), scratch(size))
