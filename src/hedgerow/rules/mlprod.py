"""Adapt-ML-Prod: the Prod update with one falling learning rate per expert."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import exp, fmax, fmin
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.helpers.ranges import bounded
from hedgerow.rules.helpers.regrets import Regrets, no_regrets
from hedgerow.rules.helpers.special import log1p

_NEVER = -1e300
_LN2 = math.log(2)


@dataclass(frozen=True)
class MLProd(Rule):
    """w ~ eta exp(eta (2 ln prior + S)), where S sums ln(1 + eta r) / eta over the rounds.

    Here r is a round's regret to the expert, V the sum of its squares, k = ln K, and
    eta = min(1/2, sqrt(k / (1 + V))). For losses in [0, 1] the regret is at most
    c sqrt((1 + V) / k) + 2 c + 2 ln(1 / (K prior)), with c = 3 k + ln(1 + K (1 + ln(1 + T)) / 2e)
    (Gaillard, Stoltz and van Erven 2014). Like Squint, it starts slowly where the losses fill
    little of their range.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule="mlprod").weights[1].round(3)
    array([0.375, 0.625])
    """

    loss_range: Range | None = None

    def start(self, setting: Setting) -> Weigher:
        size = setting.experts
        rates, head_starts = np.full(size, 0.5), np.zeros(size)
        state = State(no_regrets(setting), np.zeros(size), rates, head_starts, np.zeros(1))
        return bounded(state, self.loss_range, setting)


class State(NamedTuple):
    regrets: Regrets
    corrected: np.ndarray
    rates: np.ndarray
    head_starts: np.ndarray  # 2 ln prior
    played: np.ndarray

    def admit(self, experts: Experts) -> None:
        for k in range(len(self.rates)):
            prior = experts.prior[k]
            self.head_starts[k] = 2 * math.log(prior) if prior > 0 else _NEVER
        self._retune(experts)

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        top = _NEVER
        for k in range(len(out)):
            score = self.rates[k] * (self.head_starts[k] + self.corrected[k])
            out[k] = score = score if (experts.awake[k] > 0) & (experts.prior[k] > 0) else _NEVER
            top = fmax(top, score)
        for k in range(len(out)):
            out[k] = self.rates[k] * exp(out[k] - top) if out[k] > _NEVER else 0.0

    def update(self, experts: Experts, feedback: Feedback) -> None:
        self.played[0] += 1
        for k in range(len(self.rates)):
            self.corrected[k] += log1p(self.rates[k] * feedback.regret(k)) / self.rates[k]
        self.regrets.add(feedback)
        self._retune(experts)

    def bound(self, experts: Experts) -> float:
        best, k = self.regrets.best(experts), experts.log_count()
        c = 3 * k + math.log1p(experts.count() * (1 + math.log1p(self.played[0])) / (2 * math.e))
        uniform = c * math.sqrt((1 + self.regrets.squares[best]) / k) + 2 * c
        # The prior enters the proof only through its term ln(1 / prior) / (the first rate).
        return uniform - 2 * (math.log(experts.prior[best]) + k)

    def _retune(self, experts: Experts) -> None:
        log_count = fmax(experts.log_count(), _LN2)  # a lone expert must not get the rate 0
        for k in range(len(self.rates)):
            self.rates[k] = fmin(math.sqrt(log_count / (1 + self.regrets.squares[k])), 0.5)
