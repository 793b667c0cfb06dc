"""Optimistic Hedge."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import scratch
from hedgerow.errors import InputError
from hedgerow.rules.adahedge import adahedge_rate
from hedgerow.rules.base import Experts, Feedback, Rule, Setting
from hedgerow.rules.helpers.exponential import ExponentialWeights, exponential_weights, tunes_core


@dataclass(frozen=True)
class OptimisticHedge(Rule):
    """Hedge that counts the last losses twice (Syrgkanis, Agarwal, Luo and Schapire 2015).

    Let A be the sum of the mixability gaps of the changes in the losses from round to round.
    The regret is at most ln K / eta + A, so it stays small where losses drift slowly, as they do
    in self-play. By default eta = ln K / A, as in AdaHedge: unit-free, with regret at most 2 A.
    Where losses alternate, every guess is wrong and plain AdaHedge does better.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule=hr.rules.OptimisticHedge(eta=0.5)).weights[1].round(3)
    array([0.269, 0.731])
    """

    eta: float | None = None

    def __post_init__(self) -> None:
        if self.eta is not None and not 0 < self.eta < math.inf:
            raise InputError(f"eta is {self.eta}; it must be finite and more than 0.")

    def start(self, setting: Setting) -> Any:
        core = exponential_weights(setting, self.eta or math.inf)
        size = setting.experts
        return State(core, np.zeros(size), np.zeros(1), scratch(size), float(self.eta or 0))


@tunes_core
class State(NamedTuple):
    core: ExponentialWeights  # on the total losses plus `last`
    last: np.ndarray  # beyond the learner's own, so that it is 0 for an expert yet to appear
    gap: np.ndarray
    change: np.ndarray
    eta: float  # 0 to adapt

    def update(self, experts: Experts, feedback: Feedback) -> None:
        for k in range(len(self.last)):
            loss = -feedback.regret(k)
            self.change[k] = loss - self.last[k]
            self.last[k] = loss
        self.gap[0] += self.core.add_with_gap(experts, Feedback(self.change, 0.0, feedback.noise))
        self.core.add(experts, Feedback(self.last, 0.0, feedback.noise))
        self.core.reweigh(experts, self.rate(experts))

    def rate(self, experts: Experts) -> float:
        return self.eta if self.eta else adahedge_rate(experts, self.gap[0])

    def bound(self, experts: Experts) -> float:
        return experts.surprise() / self.rate(experts) + self.gap[0]
