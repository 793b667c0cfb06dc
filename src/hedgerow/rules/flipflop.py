"""FlipFlop."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import inline
from hedgerow.errors import InputError
from hedgerow.rules.adahedge import adahedge_rate
from hedgerow.rules.base import Experts, Feedback, Rule, Setting
from hedgerow.rules.helpers.exponential import ExponentialWeights, exponential_weights, tunes_core


@dataclass(frozen=True)
class FlipFlop(Rule):
    """Follow the Leader (flip) and AdaHedge (flop) in turn, so that their gaps F and A keep pace.

    It flops once F > (phi / alpha) A, and flips back once A > alpha F (de Rooij, van Erven,
    Grünwald and Koolen 2014). It takes any real losses and ignores their unit. By default regret
    <= F + 3.73 A: at most 5.64 times Follow the Leader's plus 4.64 times the widest round, and
    also of order sqrt(T ln K). On hard data it pays a few times AdaHedge's regret.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [0, 1], [1, 0], [0, 1]], rule="flipflop").rate.round(3)
    array([  inf,   inf,   inf, 1.386])
    """

    phi: float = 2.37
    alpha: float = 1.243

    def __post_init__(self) -> None:
        if not (1 < self.phi < math.inf and 0 < self.alpha < math.inf):
            raise InputError(
                f"phi is {self.phi} and alpha {self.alpha}; both must be finite, "
                "phi above 1 and alpha above 0."
            )

    def start(self, setting: Setting) -> Any:
        core = exponential_weights(setting, math.inf)
        return State(core, np.zeros(2), np.zeros(1), float(self.phi), float(self.alpha))


@inline
def adahedge_cost(experts: Experts, gap: float, growth: float) -> float:
    """The regret beyond the other rates' gaps, if AdaHedge's gap grows so between rises of rate.

    A falling rate is free. Each rise, and the end of the run, costs at most surprise / rate.
    """
    return gap * (1 + (growth / (growth - 1) + 1) * experts.surprise() / experts.log_count())


_FLIP, _FLOP = range(2)


@tunes_core
class State(NamedTuple):
    core: ExponentialWeights
    gaps: np.ndarray
    flopped: np.ndarray
    phi: float
    alpha: float

    def update(self, experts: Experts, feedback: Feedback) -> None:
        gaps, gap = self.gaps, self.core.add_with_gap(experts, feedback)
        if self.flopped[0]:
            gaps[_FLOP] += gap
            self.flopped[0] = gaps[_FLOP] <= self.alpha * gaps[_FLIP]
        else:
            gaps[_FLIP] += gap
            self.flopped[0] = gaps[_FLIP] > self.phi / self.alpha * gaps[_FLOP]
        self.core.retune(experts, self.rate(experts))

    def rate(self, experts: Experts) -> float:
        return adahedge_rate(experts, self.gaps[_FLOP]) if self.flopped[0] else math.inf

    def bound(self, experts: Experts) -> float:
        return self.gaps[_FLIP] + adahedge_cost(experts, self.gaps[_FLOP], self.phi)
