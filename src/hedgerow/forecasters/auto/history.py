"""What is usual for a series: its errors, its level, its range and its last outcomes."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import Cells, PerHorizon, fmax, fmin
from hedgerow.forecasters.auto.note import Note
from hedgerow.forecasters.auto.outcomes import BELIEVED, REACH, Verdict, say_in_run
from hedgerow.forecasters.tracking import clip, natural_range, towards, widen
from hedgerow.rules.base import Experts

_LEVEL_MEMORY, _QUIET_MEMORY, _SCALE_MEMORY, _RANGE_MEMORY = 3.0, 10.0, 40.0, 1000.0  # in steps
_HORIZON_MEMORY, _HORIZON_PRIOR = 100.0, 20.0  # the prior says that a horizon is like the others
_SPARSE = 0.25  # a share of zeros
_ORDINARY = 6.0  # in usual errors
_LARGEST_SIGNAL = 4.0  # in usual errors
_DISAGREEMENT = 0.3  # how far the expected error follows the experts' spread
_MARGIN = 0.1  # of the way from 0 or 1 to the nearest advice, where losses may be infinite


class Usual(Cells):
    seen: float
    error: float
    spread: float
    height: float  # of the advice
    quiet_seen: float
    quiet_error: float  # where the advice is far below that height
    last: float
    level: float  # of the last few outcomes
    peak: float  # the largest and the smallest outcome, in size
    trough: float
    zeros: float  # their share of the outcomes
    spike: float  # the furthest above the rest of late that no model foresaw
    echo: float  # as in a `Note`
    run: float  # how many steps of surprises have followed each other


class Horizon(Cells):
    seen: float
    ratio: float  # of its errors to the series'


class History(NamedTuple):
    cells: np.ndarray
    ends: np.ndarray  # of the natural range
    horizon: PerHorizon

    def is_never_negative(self) -> bool:
        return self.ends[0] == 0

    def error(self) -> float:
        """The usual error. Beside the spread, it is not tiny by the luck of a few rounds."""
        usual = Usual(self.cells)
        least = usual.spread * fmax(0.01, 1 / (1 + usual.seen))
        return fmax(usual.error, least) * Horizon(self.horizon.part).ratio

    def leeway(self) -> float:
        """A factor on distances, which are little known at first."""
        return 1 + 2 / (1 + Usual(self.cells).seen)

    def ordinary(self) -> float:
        """The largest miss that is no surprise."""
        usual = Usual(self.cells)
        miss = _ORDINARY * self.error() + usual.spread * Horizon(self.horizon.part).ratio
        return miss * self.leeway()

    def rare_sale(self) -> float:
        """Where outcomes are often 0, the size of one that is no surprise either. Else 0."""
        usual = Usual(self.cells)
        return 1.5 * usual.peak if usual.zeros > _SPARSE else 0.0

    def fall(self, height: float) -> float:
        """1 down to half the usual height. Far below, errors and offsets shrink in proportion."""
        usual = Usual(self.cells).height
        has_fallen = self.is_never_negative() and 0 <= 2 * height < usual
        return height / (usual - height) if has_fallen else 1.0

    def expected_error(self, note: Note) -> float:
        """Larger where the experts disagree more than usual. At first, their spread must do."""
        usual, ratio = Usual(self.cells), Horizon(self.horizon.part).ratio
        error = note.fall * self.error() + (1 - note.fall) * usual.quiet_error * ratio
        if usual.spread > 1e-100:
            error += _DISAGREEMENT * (self.error() * note.spread / (usual.spread * ratio) - error)
        return error or note.spread

    def limits(self, experts: Experts) -> tuple[float, float]:
        """The natural range of the data, less a margin."""
        floor, top = natural_range(self.ends, experts)
        if floor < 0:
            return floor, top
        ceiling = fmax(1 - _MARGIN * (1 - experts.highest()), experts.highest())
        return _MARGIN * experts.lowest(), ceiling if top == 1 else top

    def describe(self, forecast: float, note: Note) -> None:
        """Write the `SIGNALS`. All are in the data's unit, so their coefficients have none."""
        usual = Usual(self.cells)
        note.bias = self.error() * note.fall
        limit = _LARGEST_SIGNAL * fmax(note.bias, note.spread) if usual.seen else 0.0
        note.change = clip(forecast - usual.level, -limit, limit)
        note.persistence = clip(usual.last - forecast, -limit, limit)

    def add(
        self,
        note: Note,
        rest: Experts,
        forecast: float,
        outcome: float,
        verdict: Verdict,
        batch: float,
    ) -> None:
        usual = Usual(self.cells)
        # Even a zero that is set aside shows that the next one may be true.
        usual.echo = verdict.surprise
        if verdict.doubt == BELIEVED and not verdict.is_foreseen:
            usual.zeros = towards(usual.zeros, outcome == 0, usual.seen + 2, _SCALE_MEMORY * batch)
        if outcome == 0 and not verdict.is_foreseen:
            usual.trough = 0.0
        if verdict.doubt != BELIEVED or (usual.peak == 0 == outcome and verdict.is_repeat):
            return
        say = say_in_run(usual.run) if verdict.surprise and not verdict.is_approached else 1.0
        usual.run = usual.run + 1 / batch if verdict.surprise else 0.0
        widen(self.ends, rest, outcome)
        if usual.peak == 0:
            usual.peak, usual.trough = abs(outcome), 0.0 if usual.seen else fmax(outcome, 0.0)
        fade = 1 / (_RANGE_MEMORY * batch)
        if outcome != 0:  # A closed day that was foreseen is no low of the series.
            usual.trough = fmin(usual.trough * (1 + fade), fmax(outcome, 0.0))
        if verdict.is_foreseen and usual.seen:
            return
        size = abs(outcome) if verdict.is_approached else fmin(abs(outcome), abs(verdict.bounded))
        usual.peak = fmax(usual.peak * (1 - fade), size)
        usual.spike = fmax(
            usual.spike * (1 - 1 / (_QUIET_MEMORY * batch / 2)), outcome - note.median
        )
        usual.seen += say
        usual.last = clip(outcome, note.lowest - note.ordinary, note.highest + note.ordinary)
        usual.level = towards(usual.level, usual.last, fmax(usual.seen, 1.0), _LEVEL_MEMORY * batch)
        if not rest.lowest() == outcome == rest.highest():  # A night says nothing of the days.
            self.add_error(note, abs(verdict.bounded - forecast), say, batch)

    def add_error(self, note: Note, error: float, say: float, batch: float) -> None:
        usual, horizon = Usual(self.cells), Horizon(self.horizon.part)
        ratio = horizon.ratio
        if batch > 1 and usual.error > 0 and say == 1 == note.fall:
            horizon.seen += 1
            found, count = fmin(error / usual.error, 10.0), horizon.seen + _HORIZON_PRIOR
            horizon.ratio = fmax(towards(ratio, found, count, _HORIZON_MEMORY), 0.02)
        step = say * note.fall / clip(usual.seen, 1.0, _SCALE_MEMORY * batch)
        spread, height = fmin(note.spread, REACH * note.ordinary), abs(note.highest)
        height = fmin(height, 4 * usual.height) if usual.seen > 1 and usual.height else height
        usual.error += step * (error / ratio - usual.error)
        usual.spread += step * (spread / ratio - usual.spread)
        usual.height += step * (height - usual.height)
        quiet = say * (1 - note.fall)
        if quiet > 0:
            usual.quiet_seen = fmin(usual.quiet_seen + quiet, _QUIET_MEMORY * batch)
            usual.quiet_error += quiet / usual.quiet_seen * (error / ratio - usual.quiet_error)


def history() -> History:
    return History(np.zeros(Usual.size), np.zeros(2), PerHorizon(np.array([0.0, 1.0])))
