"""AdaNormalHedge."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import exp, fmax, fmin
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.helpers.ranges import bounded
from hedgerow.rules.helpers.regrets import Regrets, no_regrets
from hedgerow.rules.helpers.special import expm1, log1p


@dataclass(frozen=True)
class AdaNormalHedge(Rule):
    """w ~ prior * (F(R + 1) - F(R - 1)), where F(x) = exp(max(x, 0) ** 2 / (3 (C + 1))).

    R is the regret to the expert and C the sum of its absolute values. For losses in [0, 1],
    R <= sqrt(3 C ln(B / prior)), with B = 1 + 1.5 times the prior mean of 1 + ln(1 + C) (Luo and
    Schapire 2015). An expert that trails the learner by 1 or more gets no weight at all.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule="adanormalhedge").weights[1].round(3)
    array([0.081, 0.919])
    """

    loss_range: Range | None = None

    def start(self, setting: Setting) -> Weigher:
        state = State(no_regrets(setting), np.zeros(setting.experts))
        return bounded(state, self.loss_range, setting)


class State(NamedTuple):
    regrets: Regrets
    sizes: np.ndarray

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        top = 0.0
        for k in range(len(out)):
            out[k] = share = 1 / (3 * (self.sizes[k] + 1))
            above = fmax(self.regrets.total[k] + 1, 0.0)
            counts = (experts.awake[k] > 0) & (experts.prior[k] > 0)
            top = fmax(top, above * above * share if counts else 0.0)
        for k in range(len(out)):
            above = fmax(self.regrets.total[k] + 1, 0.0)
            width = fmin(above, 2.0)
            height = exp(fmin(above * above * out[k] - top, 0.0))
            out[k] = -experts.prior[k] * height * expm1(width * (width - 2 * above) * out[k])

    def update(self, experts: Experts, feedback: Feedback) -> None:
        self.regrets.add(feedback)
        for k in range(len(self.sizes)):
            self.sizes[k] += abs(feedback.regret(k))

    def bound(self, experts: Experts) -> float:
        growth = 0.0
        for k in range(len(self.sizes)):
            growth += experts.prior[k] * log1p(self.sizes[k])
        best = self.regrets.best(experts)
        return math.sqrt(
            3 * self.sizes[best] * math.log((2.5 + 1.5 * growth) / experts.prior[best])
        )
