"""What a series' past says of a new forecast: how far off it may be, and if it may be negative."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hedgerow._engine import Cells, fmin, kernel
from hedgerow._engine.driver import Schedule
from hedgerow.forecasters.tracking import next_wait, towards
from hedgerow.panel.rows import Pending, Placed
from hedgerow.panel.state import Track, padded

_FEWEST, _SETTLED, _MEMORY = 3, 8, 1000.0  # in errors
_LARGEST = 100.0  # in variances, so that one wrong outcome does not make a series take every move


class _Errors(Cells):
    """Those of one series."""

    count: float
    variance: float
    negative_wait: float  # above 0 while a negative outcome is remembered


class Past(NamedTuple):
    """For each new row, as known by its cutoff."""

    variances: np.ndarray  # NaN where too little is known
    floors: np.ndarray  # 0 if the series has not been negative


def follow_errors(
    track: Track, queue: Placed, earlier: Pending, forecasts: np.ndarray, events: Schedule
) -> tuple[Track, Past]:
    """`queue` has the `earlier` rows and then the new, and `events` has a lane for each series."""
    issued = np.append(earlier.forecast, forecasts)
    if queue.floor is not None:
        issued = np.clip(issued, queue.floor, queue.ceiling)
    errors = padded(track.errors, len(track.series), 0.0)
    variances, floors = np.empty((2, len(queue)))
    _follow(events, issued, queue.outcome, errors, variances, floors)
    return replace(track, errors=errors), Past(variances[len(earlier) :], floors[len(earlier) :])


@kernel
def _follow(
    schedule: Schedule,
    forecasts: np.ndarray,
    outcomes: np.ndarray,
    errors: np.ndarray,
    variances: np.ndarray,
    floors: np.ndarray,
) -> None:
    for i in range(len(schedule.lanes)):
        own = _Errors(errors[schedule.lanes[i]])
        for position in range(schedule.edges[i], schedule.edges[i + 1]):
            row, issues = schedule.event(position)
            square = (outcomes[row] - forecasts[row]) ** 2
            if issues:
                variances[row] = own.variance if own.count >= _FEWEST else math.nan
                floors[row] = -math.inf if own.negative_wait else 0.0
            elif square == square:
                if own.count >= _SETTLED and own.variance > 0:
                    square = fmin(square, _LARGEST * own.variance)
                own.count += 1
                own.variance = towards(own.variance, square, own.count, _MEMORY)
                own.negative_wait = next_wait(own.negative_wait, outcomes[row] < 0)
