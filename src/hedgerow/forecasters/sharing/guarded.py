"""Each series' last word: the shared forecast, unless its own has done clearly better."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import Cells, PerRow, PerSeries, forwards, per_row
from hedgerow._engine.experts import everyone
from hedgerow.forecasters.auto.clock import Clock, clock
from hedgerow.forecasters.auto.guard import Guard, guard
from hedgerow.forecasters.auto.jury import Jury, jury
from hedgerow.forecasters.auto.note import SIZE, Note
from hedgerow.forecasters.auto.outcomes import judge_outcome
from hedgerow.forecasters.tempered import Tempered, relative, usual_slope
from hedgerow.forecasters.tracking import clip
from hedgerow.losses import Pinball
from hedgerow.rules.base import Experts, Forecaster, Rule, Setting

_RATE = 2.0
_OWN_PRIOR, _OWN_PRIOR_OF_QUANTILES = 0.04, 0.01  # One series says less of a quantile.


class Memo(Cells):
    shared: float  # These three are what the guard mixes.
    own: float
    verdict: float
    issued: float  # by the series' clock
    trust: float  # the shared forecast's part in the mix
    mixed: float  # the forecast before any departure is followed


_SIZE = Memo.size
_SHARED, _OWN, _VERDICT = map(Memo.place, ("shared", "own", "verdict"))


class _Judges(NamedTuple):
    clock: Clock
    jury: Jury
    guard: Guard


@forwards("admit")
class Guarded(NamedTuple):
    """A jury between the two, for a quick change of mind, under a guard, for the guarantee."""

    forecaster: Any
    notes: PerRow  # the row's `Note`
    weight: PerRow
    series: PerSeries
    both: Experts
    own_prior: float

    @property
    def memo_size(self) -> int:
        return _SIZE + getattr(self.forecaster, "memo_size", 0)

    def note(self, memo: np.ndarray) -> Note:
        return Note(self.notes.part)

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        own = self.forecaster.predict(loss, experts, advice, weights, memo[_SIZE:])
        note, (clock, jury, guard) = Note(self.notes.part), self.series.part
        for i in range(_SIZE):
            memo[i] = 0.0
        if not note.is_shared:
            return own
        cells = Memo(memo)
        cells.shared, cells.own, cells.issued = note.shared, note.forecast, clock.issue()
        # The jury's weights are squared: few series differ from the others, but those by much.
        odds = jury.weight(_OWN, 1.0, jury.own[0]) / jury.weight(_SHARED, 1.0, jury.own[0])
        shared_part = 1 / (1 + self.own_prior * odds * odds)
        cells.verdict = cells.own + shared_part * (cells.shared - cells.own)
        cells.mixed = clip(guard.mix(memo), note.floor, note.ceiling)
        cells.trust = guard.shares[_SHARED] + guard.shares[_VERDICT] * shared_part
        return cells.mixed + note.followed * (note.target - cells.mixed)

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
        note, (clock, jury, guard) = Note(self.notes.part), self.series.part
        verdict = judge_outcome(note, advice, outcome)
        if not (note.is_shared and (verdict.teaches() or verdict.is_caught_up())):
            return
        forecast = Memo(memo).mixed
        clock.tick(Memo(memo).issued)
        plain, error = Tempered(loss, 1.0, 0.0), note.scale
        guard.learn(plain, memo, forecast, outcome, clock.crowd(), self.weight.part)
        usual = error * usual_slope(loss, forecast, error)
        if usual > 1e-200:
            scaled = relative(plain, usual, forecast, outcome, self.weight.part)
            jury.learn(scaled, self.both, memo, memo[_VERDICT], outcome, clock.batch())


def guarded(forecaster: Any, setting: Setting) -> Guarded:
    judges = _Judges(clock(), jury(2), guard(_RATE, np.array([0.01, 0.01, 1.0])))
    notes = per_row(np.zeros(SIZE))
    own_prior = _OWN_PRIOR_OF_QUANTILES if isinstance(setting.loss, Pinball) else _OWN_PRIOR
    both = everyone(np.ones(2))
    return Guarded(forecaster, notes, per_row(1.0), PerSeries(judges), both, own_prior)


@dataclass(frozen=True)
class Issued(Rule):
    """Stands in for a series' own learner, which has played already."""

    def start(self, setting: Setting) -> Forecaster:
        return _Issued(per_row(np.zeros(SIZE)))


class _Issued(NamedTuple):
    notes: PerRow

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        note = Note(self.notes.part)
        return note.forecast + note.followed * (note.target - note.forecast)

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
