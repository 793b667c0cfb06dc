"""The keys, times and outcomes of a table, checked and turned into arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.io import times
from hedgerow.io.frames import first_true, pick, require
from hedgerow.options import HORIZON, Settings

# The one key of a table that has no key column.
NO_KEY = "(none)"

Decoder = Callable[[pl.Series], np.ndarray]


class Actuals(NamedTuple):
    """Outcomes by series and time."""

    ids: pl.DataFrame
    time: np.ndarray
    known: np.ndarray
    outcome: np.ndarray


@dataclass(frozen=True, eq=False)
class Sheet:
    """All of a table of forecasts but the advice. Times are ticks."""

    ids: pl.DataFrame
    pools: pl.DataFrame
    by: pl.DataFrame
    time: np.ndarray
    cutoff: np.ndarray | None  # None if it follows from `horizon=N`
    known: np.ndarray
    deadline: np.ndarray
    outcome: np.ndarray
    kind: str
    zone: str | None
    rows: np.ndarray | None = None  # the table's row for each row here, if they differ

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: np.ndarray | None) -> "Sheet":
        if rows is None:
            return self
        taken: dict[str, Any] = {
            name: values[rows]
            for name, values in vars(self).items()
            if isinstance(values, np.ndarray | pl.DataFrame) and len(values)
        }
        return replace(self, **{"rows": rows, **taken})

    def row_number(self, row: int) -> int:
        return int(row if self.rows is None else self.rows[row])

    def describe(self, row: int) -> str:
        """A row, for a message."""
        return f"row {self.row_number(row)} ({self.place(self.ids, row, self.time[row])})"

    def place(self, ids: pl.DataFrame, row: int, time: int) -> str:
        series = [f"{name} {value!r}" for name, value in ids.row(int(row), named=True).items()]
        return ", ".join([*(() if NO_KEY in ids else series), f"time {self.show(time)}"])

    def show(self, tick: int) -> str:
        return times.show(tick, self.kind, self.zone)


def read_sheet(
    frame: pl.DataFrame,
    settings: Settings,
    cutoff: pl.Series | None,
    kind: str | None,
    decode: Decoder,
) -> Sheet:
    """Read a table of forecasts. `kind` is the kind of time that earlier runs used, if any."""
    time = times.parse(require(frame, settings.time_col, "time_col"))
    kind = kind or times.kind_of(time)
    ticks = times.ticks(time, kind)
    if settings.target_col in frame:
        outcome = decode(frame.get_column(settings.target_col))
    else:
        outcome = np.full(len(frame), np.nan)
    deadline = np.empty(0, np.int64)
    if settings.expire is not None:
        deadline = times.ticks(times.later(time, settings.expire, "expire"), kind)
    by = [name for name in settings.by if name != HORIZON or name in frame]
    return Sheet(
        ids=_ids(frame, settings, "table"),
        pools=_keys(frame, settings.pool_columns, "pool") if settings.pool else pl.DataFrame(),
        by=pl.DataFrame([require(frame, name, "by") for name in by if len(frame)]),
        time=ticks,
        cutoff=_cutoffs(frame, settings, cutoff, kind, times.zone_of(time)),
        known=_known(frame, settings, time, ticks, outcome, kind, "table"),
        deadline=deadline,
        outcome=outcome,
        kind=kind,
        zone=times.zone_of(time),
    )


def read_actuals(frame: pl.DataFrame, settings: Settings, kind: str, decode: Decoder) -> Actuals:
    name = "table of actuals"
    time = times.parse(require(frame, settings.time_col, "time_col", name))
    ticks = times.ticks(time, kind)
    outcome = decode(require(frame, settings.target_col, "target_col", name))
    known = _known(frame, settings, time, ticks, outcome, kind, name)
    return Actuals(_ids(frame, settings, name), ticks, known, outcome)


def _ids(frame: pl.DataFrame, settings: Settings, table: str) -> pl.DataFrame:
    is_optional = settings.id_col == Settings.id_col and settings.id_col[0] not in frame
    return _keys(frame, () if is_optional else settings.id_col, "id_col", table)


def _keys(
    frame: pl.DataFrame, names: Sequence[str], option: str, table: str = "table"
) -> pl.DataFrame:
    if not names or frame.is_empty():
        return pl.DataFrame({NO_KEY: np.zeros(len(frame), np.int8)})
    for name in names:
        column = require(frame, name, option, table)
        if column.dtype.is_float():
            column = column.fill_nan(None)
        if column.null_count():
            raise InputError(
                f"Column {name!r} of the {table} is empty in row {first_true(column.is_null())}. "
                "Fill it in, or drop the row."
            )
    return pick(frame, names)


def _cutoffs(
    frame: pl.DataFrame, settings: Settings, given: pl.Series | None, kind: str, zone: str | None
) -> np.ndarray | None:
    name = settings.cutoff_col
    if frame.is_empty():
        return np.empty(0, np.int64)
    if name in frame:
        cutoffs = _other_times(frame.get_column(name), kind, zone)
        if given is not None and (differs := cutoffs != times.ticks(given, kind)).any():
            row = first_true(differs)
            raise InputError(
                f"cutoff={given[0]} disagrees with column {name!r}, which has "
                f"{frame[row, name]} in row {row}. Give the cutoff in one way."
            )
        return cutoffs
    if given is not None:
        return np.repeat(times.ticks(given, kind), len(frame))
    if settings.horizon is None:
        raise InputError(
            f"The table has no column {name!r}, so nothing says which outcomes each forecast may "
            "use. Pass horizon=N if each row was forecast N steps earlier, name the column with "
            "cutoff_col=, or pass one cutoff= for the whole run."
        )
    return None


def _known(
    frame: pl.DataFrame,
    settings: Settings,
    time: pl.Series,
    ticks: np.ndarray,
    outcome: np.ndarray,
    kind: str,
    table: str,
) -> np.ndarray:
    if settings.known_col is None:
        delay = settings.delay
        return times.ticks(times.later(time, delay, "delay"), kind) if delay else ticks
    given = ~np.isnan(outcome)
    if not given.any():
        return np.full(len(frame), times.NEVER)
    column = require(frame, settings.known_col, "known_col", table)
    known = _other_times(column, kind, times.zone_of(time), allow_empty=True)
    if (undated := given & (known == times.NEVER)).any():
        raise InputError(
            f"Row {first_true(undated)} of the {table} has an outcome, but column "
            f"{column.name!r} is empty. Fill in when the outcome was known."
        )
    return np.where(given, known, times.NEVER)


def _other_times(
    column: pl.Series, kind: str, zone: str | None, allow_empty: bool = False
) -> np.ndarray:
    parsed = times.parse(column, allow_empty)
    # Text has offsets and no zone of its own.
    if zone and times.zone_of(column) not in (None, zone):
        raise InputError(
            f"Column {column.name!r} is in the time zone {times.zone_of(column)} from row 0, "
            f"but the rows' times are in {zone}. Convert them to one time zone."
        )
    return times.ticks(parsed, kind)
