"""The first step of a run: its tables as a layout and rows."""

from typing import NamedTuple

import polars as pl

from hedgerow.io import times
from hedgerow.io.frames import require
from hedgerow.options import Settings
from hedgerow.panel.finish import bounds
from hedgerow.panel.keys import check_series
from hedgerow.panel.read.columns import Columns, check_columns
from hedgerow.panel.read.layouts import choose_layout
from hedgerow.panel.read.layouts.points import Layout
from hedgerow.panel.rows import NO_ROWS, Rows, read_actuals, read_ids, read_rows
from hedgerow.panel.state import State


class Reading(NamedTuple):
    """A run's input."""

    layout: Layout
    rows: Rows
    actuals: Rows
    now: int | None  # the cutoff that the caller gave
    ignored: tuple[str, ...]
    named: tuple[str, ...] = ()  # what this run says are models,
    banned: tuple[str, ...] = ()  # and are none, even if they are not in the table


def read_input(
    state: State,
    settings: Settings,
    columns: Columns,
    frame: pl.DataFrame,
    actuals: pl.DataFrame | None = None,
    cutoff: pl.Series | None = None,
) -> Reading:
    require(frame, settings.time_col, "time_col")
    check_series(read_ids(frame, settings))
    check_columns(frame, columns)
    layout, kind = choose_layout(frame, columns.advice, settings, state.tracks), state.time_kind
    bounds.check_layout(layout)
    outcomes = NO_ROWS
    if frame.is_empty() and cutoff is not None:
        kind = kind or times.kind_of(cutoff)
    rows = read_rows(frame, settings, cutoff, kind, layout.decode)
    if actuals is not None and len(actuals):
        outcomes = read_actuals(actuals, settings, rows.kind if len(rows) else kind, layout.decode)
    now = None if cutoff is None else int(times.ticks(cutoff, rows.kind)[0])
    return Reading(layout, rows, outcomes, now, columns.ignored, columns.named, columns.banned)
