"""What `auto` remembers of one series: its scale, its range and its latest outcomes."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline
from hedgerow.rules.base import Experts

FEATURES = ("bias", "change", "persistence", "spread")

_SCALE_MEMORY, _LEVEL_MEMORY = 20.0, 2.0
_LARGE = 2.5  # in usual errors: where the regressions clip an error
_LARGEST_FEATURE = 5.0
_MARGIN = 0.1  # of the way from 0 or 1 to the nearest advice, where losses may be infinite

_ISSUED, _COUNT, _LAST_COUNT = range(3)
_SEEN, _MEASURED, _ERROR, _SPREAD, _LAST, _LEVEL, _LOWEST, _HIGHEST = range(8)
_RECORD, _SURPRISE, _LAST_SURPRISE, _STREAK, _LAST_STREAK, _LATEST, _CELLS = range(8, 15)


@inline
def clip(value: float, low: float, high: float) -> float:
    return fmin(fmax(value, low), high)


class Clock(NamedTuple):
    """A step is the outcomes learned between two forecasts. Memories are counted in steps."""

    cells: np.ndarray

    def issue(self) -> None:
        self.cells[_ISSUED] = 1.0

    def tick(self) -> bool:
        """Count an outcome, and say whether it starts a step."""
        starts = self.cells[_ISSUED] > 0
        if starts:
            self.cells[_LAST_COUNT] = self.cells[_COUNT]
            self.cells[_ISSUED] = self.cells[_COUNT] = 0.0
        self.cells[_COUNT] += 1
        return starts

    def batch(self) -> float:
        """How many outcomes a step has."""
        return fmax(self.cells[_COUNT], self.cells[_LAST_COUNT])


class History(NamedTuple):
    clock: Clock
    cells: np.ndarray

    def is_empty(self) -> bool:
        return self.cells[_SEEN] == 0

    def record(self) -> float:
        """The furthest that a believed outcome has been from the experts' centre."""
        return self.cells[_RECORD]

    def error(self) -> float:
        """The usual size of an error; never so small beside the spread that a ratio blows up."""
        return fmax(self.cells[_ERROR], 0.01 * self.cells[_SPREAD])

    def expected_error(self, spread: float) -> float:
        """The usual error, made larger where the experts disagree more than usual."""
        usual = self.cells[_SPREAD]
        return self.error() * ((1 + spread / usual) / 2 if usual > 1e-100 else 1.0)

    def arbitrate(self, experts: Experts, median: float) -> float:
        """The centre of two experts, of whom neither is a majority: nearest the last outcome."""
        if self.is_empty():
            return median
        return clip(self.cells[_LAST], experts.lowest(), experts.highest())

    def limits(self, experts: Experts) -> tuple[float, float]:
        """Data that were never negative, or all within [0, 1], get forecasts that are too."""
        if fmin(self.cells[_LOWEST], experts.lowest()) < 0:
            return -math.inf, math.inf
        is_share = fmax(self.cells[_HIGHEST], experts.highest()) <= 1
        ceiling = fmax(1 - _MARGIN * (1 - experts.highest()), experts.highest())
        return _MARGIN * experts.lowest(), ceiling if is_share else math.inf

    def describe(self, forecast: float, spread: float, features: np.ndarray) -> None:
        """Write the FEATURES. All are in the data's unit, so their coefficients have none."""
        features[0] = self.error()
        limit = _LARGEST_FEATURE * fmax(self.error(), spread) if not self.is_empty() else 0.0
        features[1] = clip(forecast - self.cells[_LEVEL], -limit, limit)
        features[2] = clip(self.cells[_LAST] - forecast, -limit, limit)
        features[3] = spread

    def believe(self, experts: Experts, centre: float, outcome: float) -> float:
        """The outcome, pulled in if it is far beyond every expert and unlike any before it.

        What surprised in the last step is believed in this one: the series has really moved.
        """
        cells = self.cells
        if self.clock.tick():
            cells[_LAST_SURPRISE], cells[_SURPRISE] = cells[_SURPRISE], 0.0
            cells[_LAST_STREAK] = clip(
                cells[_STREAK], fmin(cells[_LATEST], 0), fmax(cells[_LATEST], 0)
            )
            cells[_STREAK] = cells[_LATEST]
        lowest, highest = experts.lowest(), experts.highest()
        reach = 2 * fmax(fmax(cells[_RECORD], cells[_LAST_SURPRISE]), highest - lowest)
        believed = clip(outcome, lowest - reach, highest + reach) if reach > 0 else outcome
        cells[_SURPRISE] = fmax(cells[_SURPRISE], abs(outcome - centre))
        cells[_LOWEST] = fmin(cells[_LOWEST], fmin(lowest, outcome))
        cells[_HIGHEST] = fmax(cells[_HIGHEST], fmax(highest, outcome))
        cells[_SEEN] += 1
        if believed == outcome or cells[_SEEN] == 1:
            cells[_LAST] = outcome
            cells[_LEVEL] += (outcome - cells[_LEVEL]) * self.pace(cells[_SEEN], _LEVEL_MEMORY)
        return believed

    def extend(self, distance: float) -> None:
        self.cells[_RECORD] = fmax(self.cells[_RECORD], distance)

    def tolerance(self) -> tuple[float, float]:
        """Where an error is clipped: at a few usual ones, unless the last two steps erred more."""
        if self.cells[_MEASURED] < 3 or self.error() == 0:
            return -math.inf, math.inf
        limit, streak = _LARGE * self.error(), self.cells[_LAST_STREAK]
        return fmin(-limit, streak), fmax(limit, streak)

    def measure(self, error: float, spread: float) -> None:
        cells = self.cells
        low, high = self.tolerance()
        cells[_LATEST] = error
        cells[_MEASURED] += 1
        pace = self.pace(cells[_MEASURED], _SCALE_MEMORY)
        cells[_ERROR] += (abs(clip(error, low, high)) - cells[_ERROR]) * pace
        cells[_SPREAD] += (spread - cells[_SPREAD]) * pace

    def pace(self, count: float, memory: float) -> float:
        """Gives a plain mean of the first values, and a moving one later."""
        return 1 / fmin(count, memory * self.clock.batch())


def clock() -> Clock:
    return Clock(np.zeros(3))


def history() -> History:
    return History(clock(), np.zeros(_CELLS))
