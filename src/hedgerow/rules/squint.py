"""Squint: a mixture over all learning rates at once."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import exp, fma, fmax, fmin, inline
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.helpers.ranges import bounded
from hedgerow.rules.helpers.regrets import Regrets, no_regrets
from hedgerow.rules.helpers.special import erfcx

_ROOT_PI = math.sqrt(math.pi)
_SMALL = 1 / 16  # where |R| + V is below this, the closed form cancels


@dataclass(frozen=True)
class Squint(Rule):
    """w ~ prior * the integral of exp(eta R - eta ** 2 V) over eta from 0 to 1/2.

    R is the regret to the expert and V the sum of its squares. For losses in [0, 1], with
    g = ln(T + 1), R <= sqrt(2 V) (1 + sqrt(2 ln((1/2 + g) / prior))) + 5 ln(1 + (1 + 2 g) / prior)
    (Koolen and van Erven 2015, with the improper prior on rates). No rate exceeds 1/2, so it
    starts slowly where the losses fill little of their range.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule="squint").weights[1].round(3)
    array([0.438, 0.562])
    """

    loss_range: Range | None = None

    def start(self, setting: Setting) -> Weigher:
        return bounded(State(no_regrets(setting), np.zeros(1)), self.loss_range, setting)


@inline
def peak(regret: float, squares: float) -> float:
    """The largest exponent under the integral."""
    rate = fmin(fmax(regret, 0.0) / fmax(2 * squares, 1e-200), 0.5)
    return rate * (regret - rate * squares)


@inline
def is_small(regret: float, squares: float) -> bool:
    return abs(regret) + squares < _SMALL


@inline
def integral(regret: float, squares: float, top: float) -> float:
    """The integral over e ** top, for a `top` of at least the peak, unless `is_small`.

    It is sqrt(pi / 4 V) exp(a ** 2) (erf b - erf a), written in terms that cannot overflow.
    """
    root = math.sqrt(fmax(squares, 1e-200))
    half = 0.5 / root
    a, b = -regret * half, (squares - regret) * half
    first = erfcx(abs(a)) * exp(-top)
    last = erfcx(abs(b)) * exp(fmin(regret / 2 - squares / 4 - top, 0.0))
    middle = 2 * exp(fmin(a * a - top, 0.0))
    area = (first if a >= 0 else -first) - (last if b >= 0 else -last)
    return _ROOT_PI * half * (area + (middle if (a < 0) & (b >= 0) else 0.0))


@inline
def small_integral(regret: float, squares: float) -> float:
    """The integral where `is_small`, from the integrand's Taylor series in 2 eta."""
    before, term, total = 0.0, 1.0, 1.0
    for n in range(1, 14):
        # Fused, or the compiler turns these products back into divisions.
        before, term = term, fma(regret * term - squares * before, 0.5 / n, 0.0)
        total = fma(term, 1 / (n + 1), total)
    return total / 2


class State(NamedTuple):
    regrets: Regrets
    played: np.ndarray

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        total, squares = self.regrets
        top = small = 0.0
        for k in range(len(out)):
            counts = (experts.awake[k] > 0) & (experts.prior[k] > 0)
            out[k] = experts.prior[k] if counts else 0.0
            top = fmax(top, peak(total[k], squares[k]) if counts else 0.0)
            small += 1.0 if counts & is_small(total[k], squares[k]) else 0.0
        for k in range(len(out)):
            out[k] *= integral(total[k], squares[k], top)
        if small > 0:
            scale = exp(-top)
            for k in range(len(out)):
                weight = experts.prior[k] * scale * small_integral(total[k], squares[k])
                out[k] = weight if is_small(total[k], squares[k]) else out[k]

    def update(self, experts: Experts, feedback: Feedback) -> None:
        self.played[0] += 1
        self.regrets.add(feedback)

    def bound(self, experts: Experts) -> float:
        best = self.regrets.best(experts)
        rarity, g = 1 / experts.prior[best], math.log1p(self.played[0])
        factor = 1 + math.sqrt(2 * fmax(math.log((0.5 + g) * rarity), 0.0))
        spread = math.sqrt(2 * self.regrets.squares[best])
        return spread * factor + 5 * math.log1p((1 + 2 * g) * rarity)
