"""What `auto` remembers of a series: the size of its errors, its range and its last outcomes."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import PerHorizon, fmax, fmin, inline
from hedgerow.forecasters.auto.cells import BIAS, CHANGE, PERSISTENCE, SPREAD
from hedgerow.forecasters.tracking import natural_range, towards, widen
from hedgerow.rules.base import Experts

_SCALE_MEMORY, _LEVEL_MEMORY, _HORIZON_MEMORY = 40.0, 3.0, 100.0
_HORIZON_PRIOR = 20.0  # outcomes that say that a horizon is like the others
_LARGEST_ERROR, _LARGEST_FEATURE = 15.0, 4.0  # in usual errors
_DISAGREEMENT = 0.3  # how far the expected error follows the experts' spread
_MARGIN = 0.1  # of the way from 0 or 1 to the nearest advice, where losses may be infinite

_SEEN, _ERROR, _SPREAD, _LAST, _LEVEL, _RANGE = range(6)
_COUNT, _RATIO = range(2)


@inline
def clip(value: float, low: float, high: float) -> float:
    return fmin(fmax(value, low), high)


class History(NamedTuple):
    cells: np.ndarray
    horizon: PerHorizon  # the size of its errors relative to the series'

    def error(self) -> float:
        """The usual error. Beside the spread, it is not tiny by the luck of a few rounds."""
        least = self.cells[_SPREAD] * fmax(0.01, 1 / (1 + self.cells[_SEEN]))
        return fmax(self.cells[_ERROR], least) * self.horizon.part[_RATIO]

    def expected_error(self, spread: float) -> float:
        """Larger where the experts disagree more than usual. At first, their spread must do."""
        usual = self.cells[_SPREAD] * self.horizon.part[_RATIO]
        factor = 1 + _DISAGREEMENT * (spread / usual - 1) if usual > 1e-100 else 1.0
        return self.error() * factor if self.error() > 0 else spread

    def limits(self, experts: Experts) -> tuple[float, float]:
        """The natural range of the data, less a margin."""
        floor, top = natural_range(self.cells[_RANGE:], experts)
        if floor < 0:
            return floor, top
        ceiling = fmax(1 - _MARGIN * (1 - experts.highest()), experts.highest())
        return _MARGIN * experts.lowest(), ceiling if top == 1 else top

    def describe(self, forecast: float, spread: float, memo: np.ndarray) -> None:
        """Write the `FEATURES`. All are in the data's unit, so their coefficients have none."""
        limit = _LARGEST_FEATURE * fmax(self.error(), spread) if self.cells[_SEEN] else 0.0
        memo[BIAS] = self.error()
        memo[CHANGE] = clip(forecast - self.cells[_LEVEL], -limit, limit)
        memo[PERSISTENCE] = clip(self.cells[_LAST] - forecast, -limit, limit)
        memo[SPREAD] = spread

    def add(
        self, experts: Experts, forecast: float, spread: float, outcome: float, batch: float
    ) -> None:
        cells, horizon = self.cells, self.horizon.part
        widen(cells[_RANGE:], experts, outcome)
        cells[_SEEN] = seen = cells[_SEEN] + 1
        cells[_LAST] = outcome
        cells[_LEVEL] = towards(cells[_LEVEL], outcome, seen, _LEVEL_MEMORY * batch)
        if experts.lowest() == outcome == experts.highest():
            return  # A night without sun says nothing of the days' errors.
        error, ratio, memory = abs(outcome - forecast), horizon[_RATIO], _SCALE_MEMORY * batch
        if seen > 3 and cells[_ERROR] > 0:
            error = fmin(error, _LARGEST_ERROR * self.error())
        if batch > 1 and cells[_ERROR] > 0:
            horizon[_COUNT] += 1
            found, count = fmin(error / cells[_ERROR], 10.0), horizon[_COUNT] + _HORIZON_PRIOR
            horizon[_RATIO] = fmax(towards(ratio, found, count, _HORIZON_MEMORY), 0.02)
        cells[_ERROR] = towards(cells[_ERROR], error / ratio, seen, memory)
        cells[_SPREAD] = towards(cells[_SPREAD], spread / ratio, seen, memory)


def history() -> History:
    return History(np.zeros(_RANGE + 2), PerHorizon(np.array([0.0, 1.0])))
