"""What `auto` remembers of one series: its scale, its range and its latest outcomes."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline
from hedgerow.forecasters.auto.jump import Jump, jump
from hedgerow.forecasters.tracking import natural_range, widen
from hedgerow.rules.base import Experts

FEATURES = ("bias", "change", "persistence", "spread")

_SCALE_MEMORY, _LEVEL_MEMORY = 20.0, 2.0
_LARGE = 2.5  # in usual errors: where the regressions clip an error
_SURPRISING = 20.0  # in usual errors
_DWARFED = 1e6  # before any outcome, advice this many times the only other is wild
_LARGEST_FEATURE = 5.0
_MARGIN = 0.1  # of the way from 0 or 1 to the nearest advice, where losses may be infinite

_ISSUED, _COUNT, _LAST_COUNT = range(3)
_SEEN, _MEASURED, _ERROR, _SPREAD, _LAST, _LEVEL, _LOWEST, _HIGHEST = range(8)
_RECORD, _SURPRISE, _LAST_SURPRISE, _STREAK, _LAST_STREAK, _LATEST = range(8, 14)
_REPORTED, _RECORD_BEFORE, _CELLS = range(14, 17)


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

    def has_just_stepped(self) -> bool:
        return self.cells[_COUNT] == 1

    def batch(self) -> float:
        """How many outcomes a step has."""
        return fmax(self.cells[_COUNT], self.cells[_LAST_COUNT])


class History(NamedTuple):
    clock: Clock
    jump: Jump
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
        """The centre of two experts, of whom neither is a majority: nearest the last outcome.

        Before any outcome it is their median, unless one dwarfs the other.
        """
        lowest, highest = experts.lowest(), experts.highest()
        if not self.is_empty():
            return clip(self.cells[_LAST], lowest, highest)
        smaller = lowest if abs(lowest) < abs(highest) else highest
        return smaller if highest - lowest > _DWARFED * abs(smaller) > 0 else median

    def is_surprise(self, error: float) -> bool:
        return self.cells[_MEASURED] >= 3 and abs(error) > _SURPRISING * self.error()

    def limits(self, experts: Experts) -> tuple[float, float]:
        """The natural range of the data, less a margin."""
        floor, top = natural_range(self.cells[_LOWEST:], experts)
        if floor < 0:
            return floor, top
        ceiling = fmax(1 - _MARGIN * (1 - experts.highest()), experts.highest())
        return _MARGIN * experts.lowest(), ceiling if top == 1 else top

    def describe(self, forecast: float, spread: float, features: np.ndarray) -> None:
        """Write the FEATURES. All are in the data's unit, so their coefficients have none."""
        features[0] = self.error()
        limit = _LARGEST_FEATURE * fmax(self.error(), spread) if not self.is_empty() else 0.0
        features[1] = clip(forecast - self.cells[_LEVEL], -limit, limit)
        features[2] = clip(self.cells[_LAST] - forecast, -limit, limit)
        features[3] = spread

    def believe(
        self, experts: Experts, centre: float, spread: float, forecast: float, outcome: float
    ) -> float:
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
        # An outcome comes once for each horizon, and must not vouch for itself.
        if self.clock.has_just_stepped() or outcome != cells[_REPORTED]:
            cells[_REPORTED], cells[_RECORD_BEFORE] = outcome, cells[_RECORD]
        lowest, highest = experts.lowest(), experts.highest()
        width = fmin(highest - lowest, 3 * spread)  # the range alone grows with the crowd
        reach = 2 * fmax(fmax(cells[_RECORD_BEFORE], cells[_LAST_SURPRISE]), width)
        has_doubt = reach > 0 or self.is_empty()
        believed = clip(outcome, lowest - reach, highest + reach) if has_doubt else outcome
        cells[_SURPRISE] = fmax(cells[_SURPRISE], abs(outcome - centre))
        widen(cells[_LOWEST:], experts, outcome)
        cells[_SEEN] += 1
        # The forecast stands in for a doubtful outcome, unless it is the wilder of the two.
        is_wilder = abs(forecast - cells[_LAST]) > abs(outcome - cells[_LAST])
        cells[_LAST] = outcome if believed == outcome or is_wilder else forecast
        cells[_LEVEL] += (cells[_LAST] - cells[_LEVEL]) * self.pace(cells[_SEEN], _LEVEL_MEMORY)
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
    return History(clock(), jump(), np.zeros(_CELLS))
