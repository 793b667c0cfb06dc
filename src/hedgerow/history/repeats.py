"""Rows that were issued before: find them in the log, and refuse them if their advice differs."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.history.issued import Issued
from hedgerow.history.log import CUTOFFS, TIMES, Ledger, Log
from hedgerow.io.frames import first_true, pick
from hedgerow.options import CLASS, QUANTILE
from hedgerow.panel.columns import LEVEL_DECIMALS, as_array
from hedgerow.panel.keys import encode, look_up
from hedgerow.panel.layouts.base import Layout
from hedgerow.panel.layouts.classes import Classes
from hedgerow.panel.layouts.labels import Votes
from hedgerow.panel.run import Reading
from hedgerow.panel.sheet import NO_KEY, Sheet

_MOST_NAMED = 5


class Repeats(NamedTuple):
    issued: Issued
    rows: np.ndarray  # for each row of the run, its row in `issued`, or -1 if it is new


def find_repeats(ledger: Ledger, reading: Reading) -> Repeats | None:
    """The rows of `reading` that the log has, if it has any."""
    sheet = reading.sheet
    span, ticks = (TIMES, sheet.time) if sheet.cutoff is None else (CUTOFFS, sheet.cutoff)
    head = ledger.log.head
    if head is None or not len(sheet) or ticks.min() > head.reach[span]:
        return None
    if sheet.cutoff is not None:
        ticks = ticks[_is_passed(ledger, sheet)]
    if not (entries := ledger.log.touching(span, ticks)):
        return None
    issued = Issued(entries[::-1])
    here, there = row_keys(reading, issued)
    if here.columns != there.columns:
        return None
    found = here.join(there.with_row_index(), on=here.columns, how="left", maintain_order="left")
    if len(found) != len(here) or here.is_duplicated().any():
        return None  # Not a table that was run before; playing it gives the reason.
    rows = found["index"].cast(pl.Int64).fill_null(-1).to_numpy()
    if (rows < 0).all():
        return None
    _refuse_changes(ledger.log, reading, Repeats(issued, rows))
    return Repeats(issued, rows)


def row_keys(reading: Reading, issued: Issued) -> tuple[pl.DataFrame, pl.DataFrame]:
    """What identifies each row of a run and each logged row, as numbers."""
    layout, sheet, table = reading.layout, reading.sheet, issued.table
    settings = layout.settings
    known, series = encode(None, sheet.ids)
    names = [name for name in settings.id_col if name in table]
    ids = pick(table, names) if names else pl.DataFrame({NO_KEY: np.zeros(len(table), np.int8)})
    here = {"series": series, "time": sheet.time}
    there = {"series": look_up(known, ids), "time": table[settings.time_col].to_numpy()}
    if sheet.cutoff is not None:
        here["cutoff"], there["cutoff"] = sheet.cutoff, table[settings.cutoff_col].to_numpy()
    for keys, frame in ((here, layout.frame), (there, table)):
        if QUANTILE in frame:
            keys[QUANTILE] = as_array(frame[QUANTILE]).round(LEVEL_DECIMALS)
        if CLASS in frame and isinstance(layout, Classes):
            keys[CLASS] = layout.decode(frame[CLASS])
    return pl.DataFrame(here), pl.DataFrame(there)


def _is_passed(ledger: Ledger, sheet: Sheet) -> np.ndarray:
    """Whether each row's series has reached its cutoff. One that merely lags needs no log."""
    passed = np.zeros(len(sheet), bool)
    for track in ledger.state.tracks.values():
        if track.keys.series is not None and len(track.last_cutoff):
            slots = look_up(track.keys.series, sheet.ids)
            passed |= (slots >= 0) & (sheet.cutoff <= track.last_cutoff[slots])
    return passed


def _refuse_changes(log: Log, reading: Reading, repeats: Repeats) -> None:
    layout, issued = reading.layout, repeats.issued
    here = np.flatnonzero(repeats.rows >= 0)
    there = repeats.rows[here]
    differs, example = np.zeros(len(here), bool), None
    for name in sorted({*layout.advice, *issued.advice}):
        new = layout.frame[name][here] if name in layout.advice else None
        old = issued.table[name][there] if name in issued.advice else None
        first, second = (_values(layout, column, len(here)) for column in (new, old))
        changed = (first != second) & ~(np.isnan(first) & np.isnan(second))
        differs |= changed
        if changed.any() and (example is None or first_true(changed) < example[0]):
            place = first_true(changed)
            example = place, name, _shown(new, place), _shown(old, place)
    if example is None:
        return
    place, name, now, then = example
    rows = here[differs]
    listed = ", ".join(map(str, rows[:_MOST_NAMED]))
    if len(rows) > _MOST_NAMED:
        listed += f" and {len(rows) - _MOST_NAMED:,} more"
    latest = next(entry.note for entry in log if entry.note.has_forecasts)
    remedy = "Send the rows as they were, or leave them out: only the latest day can be redone."
    if issued.entry_of(there[differs].min()).note.name == latest.name:
        remedy = "Send the rows as they were, or replace the latest day with redo=True."
    raise InputError(
        f"Row{'s' * (len(rows) > 1)} {listed} came before with other forecasts, and what was "
        f"issued stands. In {reading.sheet.describe(here[place])}, column {name!r} has {now} "
        f"and had {then}. {remedy}"
    )


def _values(layout: Layout, column: pl.Series | None, rows: int) -> np.ndarray:
    if column is None:
        return np.full(rows, np.nan)
    return layout.decode(column) if isinstance(layout, Votes) else as_array(column)


def _shown(column: pl.Series | None, row: int) -> str:
    return "nothing" if column is None or column[row] is None else repr(column[row])
