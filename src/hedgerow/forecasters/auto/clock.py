"""Counts outcomes, so that those which come together or overlap weigh as little as one."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import Cells, fmax

_OVERLAP = 6.0  # what each outcome that a forecast waits through adds to the crowd


class Counts(Cells):
    has_issued: float  # since the last outcome
    this_step: float
    last_step: float
    learned: float
    waited: float  # the outcomes of earlier steps that the latest forecast waited through


class Clock(NamedTuple):
    """A step is the outcomes learned between two forecasts. Memories are counted in steps."""

    cells: np.ndarray

    def issue(self) -> float:
        """The time to hand to `tick`, when this forecast gets its outcome."""
        counts = Counts(self.cells)
        counts.has_issued = 1.0
        return counts.learned

    def tick(self, issued: float) -> None:
        counts = Counts(self.cells)
        if counts.has_issued:
            counts.last_step = counts.this_step
            counts.has_issued = counts.this_step = 0.0
        counts.waited = counts.learned - counts.this_step - issued
        counts.this_step += 1
        counts.learned += 1

    def batch(self) -> float:
        """How many outcomes a step has."""
        return fmax(Counts(self.cells).this_step, Counts(self.cells).last_step)

    def crowd(self) -> float:
        """How many like the latest make one piece of evidence: errors that overlap are alike."""
        return fmax(self.batch(), 1 + _OVERLAP * Counts(self.cells).waited)


def clock() -> Clock:
    return Clock(np.zeros(Counts.size))
