"""Each series' last word: the shared forecast, unless its own has done clearly better."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerRow, PerSeries, forwards, per_row, scratch
from hedgerow._engine.experts import everyone
from hedgerow.forecasters.auto import cells
from hedgerow.forecasters.auto.clock import Clock, clock
from hedgerow.forecasters.auto.guard import Guard, guard
from hedgerow.forecasters.auto.history import clip
from hedgerow.forecasters.auto.jury import Jury, jury
from hedgerow.forecasters.tempered import Tempered, relative, usual_slope
from hedgerow.rules.base import Experts, Forecaster, Rule, Setting

_RATE = 1.0
_SHARED, _OWN, _VERDICT, _ISSUED, TRUST, _SIZE = range(6)  # the memo


class _Judges(NamedTuple):
    clock: Clock
    jury: Jury
    guard: Guard


@forwards("admit")
class Guarded(NamedTuple):
    """A jury between the two, for a quick change of mind, under a guard, for the guarantee."""

    forecaster: Any
    notes: PerRow  # the row's `cells`
    weight: PerRow
    series: PerSeries
    both: Experts
    shares: np.ndarray

    @property
    def memo_size(self) -> int:
        return _SIZE + getattr(self.forecaster, "memo_size", 0)

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        own = self.forecaster.predict(loss, experts, advice, weights, memo[_SIZE:])
        note, (clock, jury, guard) = self.notes.part, self.series.part
        for i in range(_SIZE):
            memo[i] = 0.0
        if not note[cells.IS_SHARED]:
            return own
        memo[_SHARED], memo[_OWN], memo[_ISSUED] = note[cells.SHARED], own, clock.issue()
        memo[_VERDICT] = jury.verdict(self.both, memo[:_VERDICT], self.shares)
        forecast = guard.mix(memo)
        memo[TRUST] = guard.shares[_SHARED] + guard.shares[_VERDICT] * self.shares[_SHARED]
        return clip(forecast, note[cells.FLOOR], note[cells.CEILING])

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        forecast: float,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        self.forecaster.learn(loss, experts, advice, forecast, memo[_SIZE:], outcome)
        note, (clock, jury, guard) = self.notes.part, self.series.part
        if not (note[cells.IS_SHARED] and note[cells.LEAST] <= outcome <= note[cells.MOST]):
            return
        clock.tick(memo[_ISSUED])
        plain, error = Tempered(loss, 1.0, 0.0), note[cells.SCALE]
        guard.learn(plain, memo, forecast, outcome, clock.crowd(), self.weight.part)
        usual = error * usual_slope(loss, forecast, error)
        if usual > 1e-200:
            scaled = relative(plain, usual, forecast, outcome, self.weight.part)
            jury.learn(scaled, self.both, memo, memo[_VERDICT], outcome, clock.batch())


def guarded(forecaster: Any) -> Guarded:
    judges = _Judges(clock(), jury(2), guard(_RATE, np.array([0.01, 0.01, 1.0])))
    both = everyone(np.array([1.0, 0.02]))
    notes = per_row(np.zeros(cells.SIZE))
    return Guarded(forecaster, notes, per_row(1.0), PerSeries(judges), both, scratch(2))


@dataclass(frozen=True)
class Issued(Rule):
    """Stands in for a series' own learner, which has played already."""

    def start(self, setting: Setting) -> Forecaster:
        return _Issued(per_row(np.zeros(cells.SIZE)))


class _Issued(NamedTuple):
    notes: PerRow

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        return self.notes.part[cells.FORECAST]

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        forecast: float,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        pass
