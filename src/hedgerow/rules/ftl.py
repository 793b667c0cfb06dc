"""Follow the Leader."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import forwards
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.helpers.exponential import ExponentialWeights, exponential_weights
from hedgerow.rules.helpers.ranges import limits, watched


@dataclass(frozen=True)
class FollowTheLeader(Rule):
    """All weight goes to the experts with the least total loss, shared by the prior.

    Regret is at most the width of the loss range times the number of rounds in which some leader
    stops being one. That is tiny where one expert is clearly best, and T (1 - 1/K) at worst.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule="ftl").regret
    array([0.5, 0.5])
    """

    loss_range: Range | None = None

    def start(self, setting: Setting) -> Weigher:
        # An expert without prior weight is never followed, however well it does.
        width = limits(self.loss_range, setting).width() if setting.prior.all() else math.nan
        state = State(exponential_weights(setting, math.inf), np.zeros(1), width)
        return watched(state, self.loss_range, setting)


@forwards("admit", "weigh")
class State(NamedTuple):
    core: ExponentialWeights
    upsets: np.ndarray
    width: float

    def update(self, experts: Experts, feedback: Feedback) -> None:
        self.upsets[0] += self.core.add_with_gap(experts, feedback) > 0

    def bound(self, experts: Experts) -> float:
        return self.upsets[0] * self.width
