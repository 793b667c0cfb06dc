"""Give each forecast the outcome of its series and time, from wherever it came.

An outcome comes beside a forecast, beside another forecast for the same time, or in the table
of actuals. The first value that was ever given stands.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import kernel
from hedgerow.errors import InputError
from hedgerow.io.frames import first_true
from hedgerow.options import Settings
from hedgerow.panel.keys import look_up
from hedgerow.panel.sheet import Actuals, Sheet
from hedgerow.panel.state import Keys, Timeline


class Oddities(NamedTuple):
    revised: int = 0  # outcomes that came again with another value
    unmatched: int = 0  # current actuals of series that were never forecast


class _Given(NamedTuple):
    series: np.ndarray
    time: np.ndarray
    known: np.ndarray
    outcome: np.ndarray


def attach_outcomes(
    timeline: Timeline,
    series: np.ndarray,
    sheet: Sheet,
    actuals: Actuals | None,
    keys: Keys,
    settings: Settings,
) -> tuple[Timeline, Oddities]:
    """`timeline` with every outcome on hand.

    `timeline` and `series` hold the pending forecasts, and then the rows of `sheet`.
    """
    size, waiting = len(series), len(series) - len(sheet)
    given = _Given(series, timeline.time, timeline.known, timeline.outcome)
    rows, unmatched = np.empty(0, np.int64), 0
    if actuals is not None and keys.series is not None and size:
        rows = np.flatnonzero((actuals.time >= timeline.time.min()) & ~np.isnan(actuals.outcome))
        slots = look_up(keys.series, actuals.ids[rows])
        unmatched = int(np.count_nonzero(slots < 0))
        rows, slots = rows[slots >= 0], slots[slots >= 0]
        more = (slots, actuals.time[rows], actuals.known[rows], actuals.outcome[rows])
        given = _Given(*map(np.concatenate, zip(given, more, strict=True)))

    def name(row: int) -> str:
        if row < len(sheet):
            return f"row {sheet.row_number(row)}"
        return f"row {rows[row - len(sheet)]} of the actuals"

    source = first_given(given.series, given.time, given.outcome)
    outcome = given.outcome[source]
    differs = (outcome != given.outcome) & ~np.isnan(given.outcome)
    revised = len(np.unique(source[differs]))
    if revised or settings.known_col:
        # An earlier run may be contradicted, but one run must agree with itself.
        today = _Given(*(values[waiting:] for values in given))
        first = first_given(today.series, today.time, today.outcome) if waiting else source
        for column, values in (
            (settings.target_col, today.outcome),
            (settings.known_col, today.known),
        ):
            if (clash := (values != values[first]) & ~np.isnan(today.outcome)).any():
                row = first_true(clash)
                assert keys.series is not None
                place = sheet.place(keys.series, today.series[row], today.time[row])
                raise clash_error(column, place, name(first[row]), name(row))
    # Without a column for it, `known` follows from the time, and every row has it already.
    known = given.known[source[:size]] if settings.known_col else timeline.known
    return timeline._replace(known=known, outcome=outcome[:size]), Oddities(revised, unmatched)


def clash_error(column: str | None, place: str, first: str, second: str) -> InputError:
    return InputError(
        f"Column {column!r} has two different values for {place}, in {first} and {second}. Keep "
        "the right one. If they belong to different series, name the key column with id_col=."
    )


def first_given(series: np.ndarray, time: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """For each row, the first row of its series and time that has an outcome, or itself."""
    sizes = 2 * np.bincount(series) + 1
    edges = np.append(0, np.cumsum(sizes))
    source = np.empty(len(series), np.int64)
    _match(series, time, outcome, edges, np.full(edges[-1], -1, np.int32), source)
    return source


@kernel
def _match(
    series: np.ndarray,
    time: np.ndarray,
    outcome: np.ndarray,
    edges: np.ndarray,
    table: np.ndarray,
    source: np.ndarray,
) -> None:
    """A hash join in which each series has its own stretch of `table`, and so stays in cache."""
    for has_outcome in (True, False):
        for row in range(len(series)):
            if (outcome[row] == outcome[row]) != has_outcome:
                continue
            start, stop = edges[series[row]], edges[series[row] + 1]
            mixed = time[row] * -7046029254386353131
            mixed = ((mixed ^ (mixed >> 32)) * -7046029254386353131 >> 33) & 0x7FFFFFFF
            place = start + (mixed * (stop - start) >> 31)
            while table[place] >= 0 and time[table[place]] != time[row]:
                place = place + 1 if place + 1 < stop else start
            if has_outcome and table[place] < 0:
                table[place] = row
            source[row] = table[place] if table[place] >= 0 else row
