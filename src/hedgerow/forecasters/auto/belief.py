"""Which outcomes `auto` learns from: none that is far from all advice, and unlike any before."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin
from hedgerow.forecasters.auto.cells import HIGHEST, LEAST, LOWEST, MEDIAN, MOST, SPREAD
from hedgerow.forecasters.tracking import towards
from hedgerow.rules.base import Experts

DWARFED = 100.0  # the factor that shows another unit, where nothing else gives a scale
_RECORDS, _FEWEST_RECORDS, _ERRORS = 12.0, 3.0, 200.0  # how far an outcome may be from the advice
_CLEAR, _STUCK = 3.0, 6.0  # in usual errors: a level that is clear of 0, and a stuck meter's miss
_DEAD = 0.02  # of the usual value: what a meter or a model sends when it has stopped
_FOLD = 4.0  # the factor by which a series that is clear of 0 may surprise
_LEAP = 20.0  # times the largest advice of late
_WINDOW = 50.0  # in steps; a record is that of this window and the one before

_SEEN, _AGE, _LAST, _SIZE, _REPORTED, _DOUBTED, _WARY, _REPEATS, _CELLS = range(9)
_MISS, _PEAK, _FALL = range(3)  # the records


class Belief(NamedTuple):
    """It rests on three records of the believed rounds of late.

    They are the furthest that an outcome was from the median, the largest median, and how often
    an expert foresaw a fall to nothing. `doubted` counts the outcomes that were not believed.
    """

    is_on: bool  # no probability is wild
    cells: np.ndarray
    records: np.ndarray  # (windows, records)
    doubted: np.ndarray

    def record(self) -> float:
        return self.of_late(_MISS)

    def of_late(self, which: int) -> float:
        return fmax(self.records[0, which], self.records[1, which])

    def last(self) -> float:
        return self.cells[_LAST]

    def is_new(self) -> bool:
        return self.cells[_SEEN] < 3

    def is_clear(self, error: float) -> bool:
        """Whether the series is usually well clear of 0."""
        return self.cells[_SIZE] > _CLEAR * error

    def dead(self, median: float, lowest: float, error: float) -> float:
        """The advice to leave out if the `lowest` is next to nothing, and seldom rightly so."""
        is_dead = abs(lowest) < _DEAD * median and self.of_late(_FALL) < 2
        is_dead &= self.is_clear(error)
        return _DEAD * median if is_dead and self.is_on and not self.is_new() else -math.inf

    def reach(self, spread: float, error: float) -> float:
        """How far an outcome may be from the advice without being a surprise."""
        record = fmax(self.record(), spread)
        far = fmax(_FEWEST_RECORDS * record, _ERRORS * error) if error > 0 else math.inf
        return fmin(_RECORDS * record, far)

    def expect(self, memo: np.ndarray, error: float, is_never_negative: bool) -> None:
        """Note which outcomes will be believed."""
        lowest, highest, median = memo[LOWEST], memo[HIGHEST], memo[MEDIAN]
        reach, size = self.reach(memo[SPREAD], error), abs(median)
        if not self.is_on or (reach == 0 and (median == 0 or self.cells[_SEEN] > 0)):
            memo[LEAST], memo[MOST] = -math.inf, math.inf
            return
        reach = fmax(reach, size if self.is_new() else size / 2)
        is_sparse = self.last() == 0 and self.cells[_SEEN] > 0  # A rare sale dwarfs its forecasts.
        least, most = lowest - reach, highest + reach * (10.0 if is_sparse else 1.0)
        if not self.is_new():
            floor = -_CLEAR * error if is_never_negative else least
            if median > 0 and self.is_clear(error):
                unheard_of = _FEWEST_RECORDS * self.record()
                floor = fmax(_DEAD * median, fmin(median / _FOLD, median - unheard_of))
                if _FOLD * highest < self.cells[_SIZE]:  # The advice has fallen that far.
                    most = fmin(most, fmax(_FOLD * highest, highest + _STUCK * error))
            least = fmax(least, fmin(floor, fmin(lowest, median - self.record())))
            # Advice that has changed its unit is borne out only by an outcome in that unit.
            if size > _LEAP * fmax(self.of_late(_PEAK), self.record()) > 0:
                least, most = median - 0.9 * size, median + 0.9 * size
            elif fmax(highest, -lowest) < _DEAD * self.cells[_SIZE] / 2 and not is_sparse:
                least, most = fmax(least, -_CLEAR * error), fmin(most, _CLEAR * error + highest)
        memo[LEAST], memo[MOST] = least, most

    def judge(
        self,
        experts: Experts,
        advice: np.ndarray,
        memo: np.ndarray,
        outcome: float,
        error: float,
        batch: float,
    ) -> bool:
        """Whether the outcome is believed: it was expected, or an expert left out foresaw it."""
        cells, size, miss = self.cells, abs(memo[MEDIAN]), abs(outcome - memo[MEDIAN])
        cells[_REPEATS] = cells[_REPEATS] + 1 if outcome == cells[_REPORTED] else 0.0
        is_believed = memo[LEAST] <= outcome <= memo[MOST]
        if self.is_on and size > _LEAP * self.of_late(_PEAK):  # It must not set the scale.
            is_believed &= not 0 < DWARFED * abs(outcome) < size
        elif self.is_on and not self.is_new() and cells[_REPEATS] >= batch:
            is_believed &= not miss > _STUCK * error > 0
        if cells[_WARY] > 0:  # The small values of another unit must not open the way.
            is_believed &= self.is_new() or miss <= fmax(self.record(), size / 2)
        is_code = cells[_WARY] > 0 and outcome == cells[_DOUBTED]  # A naive model repeats it.
        for k in range(0 if is_believed or is_code else len(advice)):
            is_out = (experts.awake[k] > 0) & (
                (advice[k] < memo[LOWEST]) | (advice[k] > memo[HIGHEST])
            )
            is_believed |= is_out & (abs(advice[k] - outcome) < miss / 4)
        if not is_believed:
            # Surprises that keep coming are a heavy tail. A run of them, or one code, is not.
            if not cells[_WARY] and outcome != cells[_DOUBTED]:
                self.records[0, _MISS] = fmax(self.records[0, _MISS], fmin(2 * self.record(), miss))
            cells[_DOUBTED] = outcome
            self.doubted[0] += 1
        cells[_REPORTED] = outcome
        cells[_WARY] = fmax(cells[_WARY] - 1, 0.0) if is_believed else batch
        return is_believed

    def add(self, lowest: float, median: float, outcome: float, batch: float) -> None:
        """A round that was believed. `lowest` is of all advice, trusted or not."""
        cells, records = self.cells, self.records
        cells[_SEEN], cells[_AGE], cells[_LAST] = cells[_SEEN] + 1, cells[_AGE] + 1 / batch, outcome
        cells[_SIZE] = towards(cells[_SIZE], abs(median), cells[_SEEN], _WINDOW * batch)
        if cells[_AGE] > _WINDOW:
            cells[_AGE] = 0.0
            for which in range(records.shape[1]):
                records[1, which], records[0, which] = records[0, which], 0.0
        records[0, _MISS] = fmax(records[0, _MISS], abs(outcome - median))
        records[0, _PEAK] = fmax(records[0, _PEAK], abs(median))
        records[0, _FALL] += fmax(abs(outcome), abs(lowest)) < _DEAD * median


def belief(is_on: bool) -> Belief:
    return Belief(is_on, np.zeros(_CELLS), np.zeros((2, 3)), np.zeros(1))
