"""Hedge: Follow the Regularized Leader with the KL penalty, and so also named "ftrl"."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import forwards
from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.ftl import FollowTheLeader
from hedgerow.rules.helpers.exponential import ExponentialWeights, exponential_weights, tunes_core
from hedgerow.rules.helpers.ranges import bounded, limits, watched


@dataclass(frozen=True)
class Hedge(Rule):
    """w ~ prior * exp(-eta * L) (Freund and Schapire 1997). With k = ln K and losses in [0, 1]:

    - by default eta = 2 sqrt(k / t) in round t (Chernov and Zhdanov 2010); regret <= sqrt(T k);
    - given `rounds`, the safe rate sqrt(8 k / rounds); regret <= sqrt(rounds k / 2) until then;
    - given `eta`, from 0 to infinity, it acts on the raw losses; regret <= k / eta + eta T / 8.

    These rates are safe for the worst case, and so are slow to trust a clearly better expert.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule=hr.rules.Hedge(eta=1.0)).weights[1].round(3)
    array([0.269, 0.731])
    """

    eta: float | None = None
    rounds: int | None = None
    loss_range: Range | None = None

    def __post_init__(self) -> None:
        if self.eta is not None and self.rounds is not None:
            raise InputError("Hedge takes eta or rounds, not both: rounds chooses eta.")
        if self.eta is not None and not self.eta >= 0:
            raise InputError(f"eta is {self.eta}; it must be 0 or more.")
        if self.rounds is not None and not self.rounds >= 1:
            raise InputError(f"rounds is {self.rounds}; it must be 1 or more.")

    def start(self, setting: Setting) -> Weigher:
        if self.eta == math.inf:
            return FollowTheLeader(self.loss_range).start(setting)
        if self.eta is not None:
            width = limits(self.loss_range, setting).width()
            fixed = FixedRate(exponential_weights(setting, self.eta), np.zeros(1), width)
            return watched(fixed, self.loss_range, setting)
        core = exponential_weights(setting, 0.0)
        safe = SafeRate(core, np.zeros(1), self.rounds or 0)  # type: ignore[call-arg]
        return bounded(safe, self.loss_range, setting)


@forwards("admit", "weigh", "rate")
class FixedRate(NamedTuple):
    core: ExponentialWeights
    played: np.ndarray
    width: float

    def update(self, experts: Experts, feedback: Feedback) -> None:
        self.played[0] += 1
        self.core.add(experts, feedback)
        self.core.reweigh(experts, self.rate(experts))  # type: ignore[attr-defined]

    def bound(self, experts: Experts) -> float:
        eta, played = self.core.rate(experts), self.played[0]
        if eta == 0:
            return played * self.width
        return experts.surprise() / eta + eta * played * self.width**2 / 8


@tunes_core
class SafeRate(NamedTuple):
    core: ExponentialWeights
    played: np.ndarray
    rounds: int  # 0 if unknown

    update = FixedRate.update  # type: ignore[misc]

    def rate(self, experts: Experts) -> float:
        if self.rounds:
            return math.sqrt(8 * experts.log_count() / self.rounds)
        return 2 * math.sqrt(experts.log_count() / (self.played[0] + 1))

    def bound(self, experts: Experts) -> float:
        k, played = experts.log_count(), self.played[0]
        if self.rounds:
            return experts.surprise() / self.rate(experts) + self.rate(experts) * played / 8
        return math.sqrt(played / k) * (experts.surprise() + k) / 2
