"""Counts outcomes, so that those which come together or overlap weigh as little as one."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax

_OVERLAP = 6.0  # what each outcome that a forecast waits through adds to the crowd
_HAS_ISSUED, _COUNT, _LAST_COUNT, _LEARNED, _WAIT = range(5)


class Clock(NamedTuple):
    """A step is the outcomes learned between two forecasts. Memories are counted in steps."""

    cells: np.ndarray

    def issue(self) -> float:
        """The time to hand to `tick`, when this forecast gets its outcome."""
        self.cells[_HAS_ISSUED] = 1.0
        return self.cells[_LEARNED]

    def tick(self, issued: float) -> None:
        cells = self.cells
        if cells[_HAS_ISSUED]:
            cells[_LAST_COUNT] = cells[_COUNT]
            cells[_HAS_ISSUED] = cells[_COUNT] = 0.0
        cells[_WAIT] = cells[_LEARNED] - cells[_COUNT] - issued  # before this step
        cells[_COUNT] += 1
        cells[_LEARNED] += 1

    def batch(self) -> float:
        """How many outcomes a step has."""
        return fmax(self.cells[_COUNT], self.cells[_LAST_COUNT])

    def crowd(self) -> float:
        """How many like the latest make one piece of evidence: errors that overlap are alike."""
        return fmax(self.batch(), 1 + _OVERLAP * self.cells[_WAIT])


def clock() -> Clock:
    return Clock(np.zeros(5))
