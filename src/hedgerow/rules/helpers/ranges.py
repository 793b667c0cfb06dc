"""Wrappers for rules whose weights or whose guarantee depend on the range of the losses."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, forwards, inline, scratch
from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Feedback, Range, Setting


class Limits(NamedTuple):
    """A range of losses; NaN if unknown. Linearised losses need only differ by no more."""

    low: float
    high: float
    linearised: bool

    def width(self) -> float:
        return self.high - self.low

    def allow(self, lowest: float, highest: float) -> bool:
        if self.linearised:
            return highest - lowest <= self.width()
        return self.low <= lowest and highest <= self.high

    def require(self, lowest: float, highest: float) -> None:
        if not self.allow(lowest, highest):
            raise InputError(
                "a loss lies outside the rule's range, which is [0, 1] unless stated; "
                "give the rule a loss_range that holds every loss"
            )


def limits(stated: Range | None, setting: Setting) -> Limits:
    """The range that the user stated, or else the one that the setting implies."""
    if stated is None:
        low, high = setting.loss_range or (math.nan, math.nan)
        return Limits(float(low), float(high), setting.linearised)
    return Limits(*checked_range(stated, "loss_range"), setting.linearised)


def checked_range(stated: Any, name: str) -> Range:
    ends = tuple(stated) if np.iterable(stated) else ()
    if len(ends) == 2 and all(isinstance(end, Real) for end in ends):
        low, high = map(float, ends)
        if 0 < high - low < math.inf:
            return low, high
    raise InputError(f"{name} is {stated!r}; it must be two finite numbers, (low, high).")


@inline
def _extremes(feedback: Feedback) -> tuple[float, float]:
    lowest = highest = feedback.own
    for k in range(len(feedback.losses)):
        lowest = fmin(lowest, feedback.losses[k])
        highest = fmax(highest, feedback.losses[k])
    return lowest, highest


@forwards("admit", "weigh")
class Bounded(NamedTuple):
    """Hands `inner` losses in [0, 1]. Without limits, scales by the widest round so far."""

    inner: Any
    limits: Limits
    widest: np.ndarray
    scaled: np.ndarray

    def update(self, experts: Experts, feedback: Feedback) -> None:
        lowest, highest = _extremes(feedback)
        if math.isnan(self.limits.low):
            self.widest[0] = fmax(self.widest[0], highest - lowest)
        else:
            self.limits.require(lowest, highest)
            lowest = lowest if self.limits.linearised else self.limits.low
        factor = 1 / self.widest[0] if self.widest[0] > 1e-300 else 0.0
        for k in range(len(self.scaled)):
            self.scaled[k] = (feedback.losses[k] - lowest) * factor
        own = (feedback.own - lowest) * factor
        self.inner.update(experts, Feedback(self.scaled, own, feedback.noise * factor))

    def bound(self, experts: Experts) -> float:
        return self.inner.bound(experts) * self.limits.width()

    def rate(self, experts: Experts) -> float:
        return self.inner.rate(experts) / self.widest[0]


def bounded(state: Any, stated: Range | None, setting: Setting) -> Any:
    """Wrap the state of a rule that is written for losses in [0, 1]."""
    known = limits(stated, setting)
    return Bounded(state, known, np.nan_to_num([known.width()]), scratch(setting.experts))


@forwards("admit", "weigh", "rate")
class Watched(NamedTuple):
    """Hands `inner` the raw losses, and withdraws its bound once they leave an assumed range."""

    inner: Any
    limits: Limits
    stated: bool
    covered: np.ndarray

    def update(self, experts: Experts, feedback: Feedback) -> None:
        if self.covered[0]:
            lowest, highest = _extremes(feedback)
            if self.stated:
                self.limits.require(lowest, highest)
            self.covered[0] = self.limits.allow(lowest, highest)
        self.inner.update(experts, feedback)

    def bound(self, experts: Experts) -> float:
        return self.inner.bound(experts) if self.covered[0] else math.nan


def watched(state: Any, stated: Range | None, setting: Setting) -> Any:
    """Wrap the state of a rule that needs the range for its bound alone."""
    known = limits(stated, setting)
    covered = np.array([float(known.width() > 0)])
    return Watched(state, known, stated is not None, covered)
