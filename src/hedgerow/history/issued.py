"""The forecasts in the log, read back as if they had just been made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.history.log import FORECASTS, Entry, Note
from hedgerow.history.recording import FORECAST, ROW, WEIGHT
from hedgerow.io import times
from hedgerow.io.frames import pick
from hedgerow.options import OFFSET, QUANTILE, Settings
from hedgerow.panel.blocks import Answers
from hedgerow.panel.columns import LEVEL_DECIMALS
from hedgerow.panel.layouts.base import Layout, Part, Played
from hedgerow.panel.sheet import Sheet


class Issued:
    """The forecasts of several entries, oldest first, as one table. Its times are ticks."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = [entry for entry in entries if entry.note.has_forecasts]
        tables = [entry.table(FORECASTS) for entry in self.entries]
        self.starts = np.cumsum([0, *map(len, tables)])
        self.table = _concat(tables)
        notes = [entry.note for entry in self.entries]
        self.advice = sorted({name for note in notes for name in note.advice})
        self._added = list(dict.fromkeys(name for note in notes[::-1] for name in note.added))

    def entry_of(self, row: int) -> Entry:
        return self.entries[int(self.starts.searchsorted(row, "right")) - 1]

    def added(self, rows: np.ndarray | None) -> pl.DataFrame:
        """The combined columns of `rows`, as they were published."""
        if rows is None:
            return pick(self.table, self._added)
        used = np.unique(self.starts.searchsorted(rows, "right") - 1)[::-1]
        names = dict.fromkeys(name for number in used for name in self.entries[number].note.added)
        return pick(self.table, list(names))[rows]

    def played(self, layout: Layout, sheet: Sheet, rows: np.ndarray | None) -> dict[str, Played]:
        """The answers to a table whose rows are `rows` of this one."""
        rows = np.arange(len(sheet)) if rows is None else rows
        sheet = replace(sheet, cutoff=self.table[layout.settings.cutoff_col].to_numpy()[rows])
        return {
            track: Played(
                part._replace(settle=None),
                sheet.take(part.rows),
                part.experts,
                self._answers(track, part, rows if part.rows is None else rows[part.rows]),
            )
            for track, part in layout.parts().items()
        }

    def _answers(self, track: str, part: Part, rows: np.ndarray) -> Answers:
        tables = []
        for entry, start in zip(self.entries, self.starts, strict=False):
            if track in entry.note.tracks:
                table = entry.table(track)
                numbers = table[ROW].to_numpy() if ROW in table else np.arange(len(table))
                tables.append(table.with_columns(pl.Series(ROW, numbers + start)))
        wanted = pl.DataFrame({ROW: rows})
        if part.quantiles is not None:
            wanted = wanted.with_columns(pl.Series(QUANTILE, part.quantiles.round(LEVEL_DECIMALS)))
        found = _concat(tables) if tables else wanted
        if not found.select(wanted.columns).equals(wanted):
            found = wanted.join(found, on=wanted.columns, how="left", maintain_order="left")

        def values(name: str) -> np.ndarray:
            return found[name].to_numpy() if name in found else np.full(len(rows), np.nan)

        forecasts = values(FORECAST)
        cells = np.array([values(WEIGHT + name) for name in part.experts])
        # A model that had no column then was asleep.
        cells[np.isnan(cells) & ~np.isnan(forecasts)] = 0.0
        return Answers(forecasts, values(OFFSET), cells, np.empty((0, len(rows))))


def as_input(table: pl.DataFrame, notes: Sequence[Note], settings: Settings) -> pl.DataFrame:
    """Logged forecasts as the table that went in: with real times, and no combined columns."""
    dropped = {name for note in notes for name in note.added}
    if not any(note.has_cutoffs for note in notes):
        dropped.add(settings.cutoff_col)
    columns = {column.name: column for column in table if column.name not in dropped}
    for name in {settings.time_col, settings.cutoff_col} - dropped:
        ticks = columns[name].to_numpy()
        columns[name] = times.from_ticks(name, ticks, notes[-1].time_kind, notes[-1].zone)
        if all(note.has_dates for note in notes):
            dates = columns[name].dt.date()
            columns[name] = dates if (dates == columns[name]).all() else columns[name]
    return pl.DataFrame(columns)


def _concat(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, how="diagonal_relaxed", rechunk=True)
