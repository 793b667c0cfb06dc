"""Hedge tuned to the variance of its own loss."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmin
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.helpers.exponential import ExponentialWeights, exponential_weights, tunes_core
from hedgerow.rules.helpers.ranges import bounded
from hedgerow.rules.small_loss import if_uniform

_C = math.sqrt(2 * (math.sqrt(2) - 1) / (math.e - 2))


@dataclass(frozen=True)
class Variance(Rule):
    """Hedge at eta = min(1, 1.074 sqrt(ln K / V)), where V sums each round's variance of losses.

    The variance is taken under the rule's own weights, so it stops growing once they settle. For
    losses in [0, 1] and a uniform prior, regret <= 4 sqrt(V ln K) + 2 ln K + 1/2 (Cesa-Bianchi,
    Mansour and Stoltz 2007). AdaHedge promises as much without needing the range.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule="variance").weights[1].round(3)
    array([0.269, 0.731])
    """

    loss_range: Range | None = None

    def start(self, setting: Setting) -> Weigher:
        state = State(exponential_weights(setting, 1.0), np.zeros(1))
        return bounded(state, self.loss_range, setting)


@tunes_core
class State(NamedTuple):
    core: ExponentialWeights
    variance: np.ndarray

    def update(self, experts: Experts, feedback: Feedback) -> None:
        weights, losses, share = self.core.weights, feedback.losses, 1 / self.core.total_weight()
        mean = squares = 0.0
        for k in range(len(losses)):
            mean += weights[k] * losses[k]
        mean *= share
        for k in range(len(losses)):
            squares += weights[k] * (losses[k] - mean) * (losses[k] - mean)
        self.variance[0] += squares * share
        self.core.add(experts, feedback)
        self.core.reweigh(experts, self.rate(experts))

    def rate(self, experts: Experts) -> float:
        variance = self.variance[0]
        return fmin(1.0, _C * math.sqrt(experts.log_count() / variance)) if variance > 0 else 1.0

    def bound(self, experts: Experts) -> float:
        k = experts.log_count()
        return if_uniform(experts, 4 * math.sqrt(self.variance[0] * k) + 2 * k + 0.5)
