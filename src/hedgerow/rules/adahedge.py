"""AdaHedge."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import inline
from hedgerow.rules.base import Experts, Feedback, Rule, Setting
from hedgerow.rules.helpers.exponential import ExponentialWeights, exponential_weights, tunes_core


@dataclass(frozen=True)
class AdaHedge(Rule):
    """Hedge at the rate ln K / A, where A is the sum of its own mixability gaps so far.

    It takes any real losses and ignores their unit. Regret is at most 2 A, which is at most of
    order sqrt(T ln K) and far less on easy data (de Rooij, van Erven, Grünwald and Koolen 2014).
    Its rate never rises again, so it can lose to Follow the Leader where the leader never changes.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule="adahedge").rate.round(3)
    array([  inf, 1.386])
    """

    def start(self, setting: Setting) -> Any:
        return State(exponential_weights(setting, math.inf), np.zeros(1))


@inline
def adahedge_rate(experts: Experts, gap: float) -> float:
    return experts.log_count() / gap if gap > 0 else math.inf


@tunes_core
class State(NamedTuple):
    core: ExponentialWeights
    gap: np.ndarray

    def update(self, experts: Experts, feedback: Feedback) -> None:
        self.gap[0] += self.core.add_with_gap(experts, feedback)
        self.core.retune(experts, self.rate(experts))

    def rate(self, experts: Experts) -> float:
        return adahedge_rate(experts, self.gap[0])

    def bound(self, experts: Experts) -> float:
        return self.gap[0] * (1 + experts.surprise() / experts.log_count())
