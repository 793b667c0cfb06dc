"""Regret matching+, and its predictive form."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax
from hedgerow.rules.base import Experts, Feedback, Rule, Setting


@dataclass(frozen=True)
class RegretMatchingPlus(Rule):
    """w ~ prior * q, where each round's regret r makes q = max(q + r, 0) (Tammelin 2014).

    The `predictive` form expects the last regret m again, and plays w ~ prior * max(q + m, 0)
    (Farina, Kroer and Sandholm 2021). Both ignore the unit of the losses. The regret is at most
    the root of the sum of (r - m) ** 2 over rounds and experts, with m = 0 in the plain form:
    sqrt(K T) for losses in [0, 1]. It is made for games; its weights are too jumpy for forecasts.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [0, 1], [0, 0]], rule="rm_plus").weights.round(3)[1:]
    array([[0.   , 1.   ],
           [0.667, 0.333]])
    """

    predictive: bool = False

    def start(self, setting: Setting) -> "State":
        size = setting.experts
        return State(np.zeros(size), np.zeros(size), np.zeros(1), bool(self.predictive))


class State(NamedTuple):
    credit: np.ndarray
    expected: np.ndarray
    surprises: np.ndarray
    predictive: bool

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        for k in range(len(out)):
            out[k] = experts.prior[k] * fmax(self.credit[k] + self.expected[k], 0.0)

    def update(self, experts: Experts, feedback: Feedback) -> None:
        surprise = 0.0
        for k in range(len(self.credit)):
            regret = feedback.regret(k)
            surprise += experts.prior[k] * np.square(regret - self.expected[k])
            credit = self.credit[k] + regret
            # Rounding must not leave a crumb, which could take all the weight.
            self.credit[k] = credit if credit > feedback.noise else 0.0
            self.expected[k] = regret if self.predictive else 0.0
        self.surprises[0] += surprise

    def bound(self, experts: Experts) -> float:
        return math.sqrt(self.surprises[0] * math.exp(experts.surprise()))
