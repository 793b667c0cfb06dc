"""The plain mean."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow.rules.base import Experts, Feedback, Rule, Setting, Weigher


@dataclass(frozen=True)
class Mean(Rule):
    """The mean of the awake experts, weighted by the prior. It learns nothing.

    >>> import hedgerow as hr
    >>> hr.combine([[1, 3], [1, 3]], [1, 1], rule="mean").predictions
    array([2., 2.])
    """

    def start(self, setting: Setting) -> Weigher:
        return State()


class State(NamedTuple):
    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        for k in range(len(out)):
            out[k] = experts.prior[k]

    def update(self, experts: Experts, feedback: Feedback) -> None:
        pass
