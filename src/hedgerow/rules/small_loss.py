"""Hedge tuned to the loss of the best expert."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmin, forwards, inline
from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.helpers.exponential import ExponentialWeights, exponential_weights
from hedgerow.rules.helpers.ranges import bounded, limits


@dataclass(frozen=True)
class SmallLoss(Rule):
    """Hedge at a rate that falls with L*, the best expert's loss. With k = ln K:

    - by default eta = -ln(1 - min(1/4, sqrt(2 k / L*))) (Auer, Cesa-Bianchi and Gentile 2002);
      with a uniform prior, regret <= 2 sqrt(2 L* k) + 4 k ln(1 + L*) + 10 k + 0.3;
    - given `best_loss` B, eta = ln(1 + sqrt(2 k / B)) (Freund and Schapire 1997); while L* <= B,
      regret <= sqrt(2 B k) + k. `run.bound` follows the true L*, so it holds beyond B too.

    Losses count from the low end of their range, so it gains nothing where all of them are large.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule="small_loss").weights[1].round(3)
    array([0.429, 0.571])
    """

    best_loss: float | None = None
    loss_range: Range | None = None

    def __post_init__(self) -> None:
        require_best_loss(self.best_loss)

    def start(self, setting: Setting) -> Weigher:
        known = in_widths(self.best_loss, self.loss_range, setting)
        state = State(exponential_weights(setting, 0.0), known)
        return bounded(state, self.loss_range, setting)


def require_best_loss(best_loss: float | None) -> None:
    if best_loss is not None and not 0 <= best_loss < math.inf:
        raise InputError(f"best_loss is {best_loss}; it must be a finite number, 0 or more.")


def in_widths(loss: float | None, stated: Range | None, setting: Setting) -> float:
    """A loss as a multiple of the range's width. Without a range it is taken to be one already."""
    if loss is None:
        return math.nan
    return float(loss / np.nan_to_num(limits(stated, setting).width(), nan=1.0))


@inline
def if_uniform(experts: Experts, bound: float) -> float:
    """For a bound that is proved for the uniform prior alone."""
    return bound if experts.surprise() <= experts.log_count() + 1e-12 else math.nan


@forwards("weigh", "rate")
class State(NamedTuple):
    core: ExponentialWeights
    best_loss: float  # NaN if unknown

    def admit(self, experts: Experts) -> None:
        self.core.admit(experts)
        self.core.retune(experts, self.tuned_rate(experts))

    def update(self, experts: Experts, feedback: Feedback) -> None:
        self.core.add(experts, feedback)
        self.core.reweigh(experts, self.tuned_rate(experts))

    def tuned_rate(self, experts: Experts) -> float:
        k, least = experts.log_count(), self.core.least_loss()
        if math.isnan(self.best_loss):
            epsilon = fmin(0.25, math.sqrt(2 * k / least)) if least > 0 else 0.25
            return -math.log1p(-epsilon)
        return math.log1p(math.sqrt(2 * k / self.best_loss)) if self.best_loss > 0 else math.inf

    def bound(self, experts: Experts) -> float:
        k, eta, least = experts.log_count(), self.core.rate(experts), self.core.least_loss()
        if math.isnan(self.best_loss):
            claim = 2 * math.sqrt(2 * least * k) + 4 * k * math.log1p(least) + 10 * k + 0.3
            return if_uniform(experts, claim)
        penalty = eta * least if least > 0 else 0.0
        return (penalty + experts.surprise()) / -math.expm1(-eta) - least
