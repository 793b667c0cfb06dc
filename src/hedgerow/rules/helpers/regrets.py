"""Each expert's regret and its squares: the shared state of second-order rules."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax
from hedgerow.rules.base import Experts, Feedback, Setting


class Regrets(NamedTuple):
    total: np.ndarray
    squares: np.ndarray

    def add(self, feedback: Feedback) -> float:
        """Add a round, and return its largest squared regret."""
        largest = 0.0
        for k in range(len(self.total)):
            regret = feedback.regret(k)
            self.total[k] += regret
            self.squares[k] += regret * regret
            largest = fmax(largest, regret * regret)
        return largest

    def best(self, experts: Experts) -> int:
        """The expert against whom the regret is largest."""
        best, largest = 0, -math.inf
        for k in range(len(self.total)):
            if experts.seen[k] and self.total[k] > largest:
                best, largest = k, self.total[k]
        return best


def no_regrets(setting: Setting) -> Regrets:
    return Regrets(np.zeros(setting.experts), np.zeros(setting.experts))
