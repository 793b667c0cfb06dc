"""Notices that a series has jumped away from most of its experts, but not from all."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import inline
from hedgerow.rules.base import Experts

_GAP, _IS_CONFIRMED = range(2)
_NEAR, _STILL_NEAR = 2.0, 4.0  # the factor by which an expert may miss the size of the jump
_WIDE, _STILL_WIDE = 20.0, 5.0  # in scatters


@inline
def _anyone_near(
    experts: Experts, advice: np.ndarray, median: float, gap: float, factor: float
) -> bool:
    found = False
    for k in range(len(advice)):
        share = (advice[k] - median) / gap
        is_heard = (experts.awake[k] > 0) & (experts.prior[k] > 0)
        found |= is_heard & (share * factor > 1) & (share < factor)
    return found


class Jump(NamedTuple):
    """The gap from the experts' median to the outcomes, while some expert bridges it.

    Weights alone would be too slow: a small share of advice that is far off is still a large error.
    """

    cells: np.ndarray

    def is_open(self) -> bool:
        return self.cells[_GAP] != 0

    def is_confirmed(self) -> bool:
        return self.cells[_IS_CONFIRMED] > 0

    def is_followed(self, experts: Experts, advice: np.ndarray, median: float) -> bool:
        gap = self.cells[_GAP]
        return self.is_confirmed() and _anyone_near(experts, advice, median, gap, _STILL_NEAR)

    def band(self, median: float) -> tuple[float, float]:
        """The centre and half-width of the advice that follows the jump."""
        near, far = self.cells[_GAP] / _STILL_NEAR, self.cells[_GAP] * _STILL_NEAR
        return median + (near + far) / 2, abs(far - near) / 2

    def observe(
        self,
        experts: Experts,
        advice: np.ndarray,
        median: float,
        gap: float,
        is_surprise: bool,
        scatter: float,
        starts_step: bool,
    ) -> None:
        """A surprise that an expert foresaw is a jump once the next step repeats it.

        The gap must dwarf the `scatter` of most experts, or they merely disagree.
        """
        cells, holds = self.cells, self.is_confirmed() and gap * self.cells[_GAP] > 0
        is_wide = abs(gap) > (_STILL_WIDE if holds else _WIDE) * scatter and (holds or is_surprise)
        factor = _STILL_NEAR if holds else _NEAR
        if not (is_wide and _anyone_near(experts, advice, median, gap, factor)):
            cells[_GAP] = cells[_IS_CONFIRMED] = 0.0
        elif gap * cells[_GAP] > 0:
            cells[_GAP] = (cells[_GAP] + gap) / 2
            cells[_IS_CONFIRMED] = 1.0 if holds or starts_step else 0.0
        else:
            cells[_GAP], cells[_IS_CONFIRMED] = gap, 0.0


def jump() -> Jump:
    return Jump(np.zeros(2))
