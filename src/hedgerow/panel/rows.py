"""The one record of rows, from reading to learning, and how a table is read into it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import ACTUALS, FORECASTS, InputError, Row
from hedgerow.io import times
from hedgerow.io.frames import first_true, pick, require
from hedgerow.options import HORIZON, Settings
from hedgerow.panel.keys import NO_KEY, stack_keys
from hedgerow.panel.ordering import for_columns, gathered
from hedgerow.panel.read.amounts import no_weights, read_bounds, read_weights
from hedgerow.panel.read.features import read_features

Decoder = Callable[[pl.Series], np.ndarray]


@dataclass(frozen=True, eq=False)
class Rows:
    """Forecasts or outcomes: an array for each thing that is known of them, and None for the rest.

    Times are ticks (see `io.times`). An array of floats that is added here is taken, stacked and
    stored along with the others, and reaches any learner with a `PerRow` field of its name.
    """

    time: np.ndarray
    known: np.ndarray  # when the outcome is known
    outcome: np.ndarray  # NaN until it is given
    kind: str = times.INTEGERS
    zone: str | None = None
    number: Any = None  # the table's row, and ~row in the actuals; None if they count from 0
    ids: Any = None  # these three are tables of keys
    pools: Any = None
    by: Any = None
    cutoff: Any = None  # under `horizon=N`, None until the rows are placed
    deadline: Any = None  # when the forecast stops waiting for its outcome
    quantile: Any = None
    features: Any = None  # (rows, features), with a large code for each category
    weight: Any = None  # how much the row counts; NaN until it is given
    outcome_weight: Any = None  # the one that came in the actuals, which outranks the row's own
    floor: Any = None  # these two are the row's `bounds=`
    ceiling: Any = None
    is_withdrawn: Any = None  # of the outcome, in rows that come from the log
    claim: Any = None  # the code of the class that a probability is for

    # The slots, once the rows are placed. With the default options the first four are one array.
    series: Any = None
    group: Any = None  # its series or its pool: all of a group shares one clock
    lane: Any = None  # its learner: the group, split by `by` and by quantile level
    member: Any = None  # its series within the lane
    horizon: Any = None  # its horizon within the lane, if the rule has a use for it

    # What a pending row's outcome is scored against: arrays, or `Picks` of them.
    forecast: Any = None  # as its learner issued it, before quantiles were sorted
    advice: Any = None  # (rows, experts)
    memo: Any = None  # (rows, the rule's memo size)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def hours(self) -> np.ndarray:
        """An input for learners that follow the calendar. It is derived, and so never stored."""
        return times.clock_hours(self.time, self.kind, self.zone)

    def columns(self) -> dict[str, Any]:
        return {n: v for n, v in vars(self).items() if hasattr(v, "shape")}

    def take(self, rows: np.ndarray) -> "Rows":
        """The rows at these places, or where a mask holds."""
        rows, columns = np.flatnonzero(rows) if rows.dtype == bool else rows, self.columns()
        distinct = {id(each): each for each in columns.values()}
        found = for_columns(partial(gathered, rows=rows), distinct.values(), len(rows))
        taken = dict(zip(distinct, found, strict=True))
        fields: dict[str, Any] = {name: taken[id(column)] for name, column in columns.items()}
        fields.setdefault("number", rows)
        return replace(self, **fields)

    def outcomes(self) -> "Rows":
        """What a table of actuals would say of these rows."""
        number = np.arange(len(self)) if self.number is None else self.number
        rows = Rows(self.time, self.known, self.outcome, self.kind, self.zone, number, self.ids)
        return replace(rows, outcome_weight=self.outcome_weight)

    def reweighed(self, outcome_weight: np.ndarray) -> "Rows":
        """With these weights of their outcomes, wherever they are not NaN."""
        own = self.weight
        weight = None if own is None else np.where(np.isnan(outcome_weight), own, outcome_weight)
        return replace(self, weight=weight, outcome_weight=outcome_weight)

    @property
    def counted(self) -> np.ndarray:
        """The outcomes, and NaN where the weight is 0."""
        return self.outcome if self.weight is None else np.where(self.weight, self.outcome, np.nan)

    def scored(self) -> np.ndarray:
        """What the loss takes: the outcome, or for a class whether it came true."""
        if self.claim is None:
            return self.counted
        return np.where(np.isnan(self.counted), np.nan, self.claim == self.outcome)

    def row(self, place: int, about: bool = True) -> Row:
        """One of the rows, for a message."""
        number = int(place if self.number is None else self.number[place])
        table, number = (FORECASTS, number) if number >= 0 else (ACTUALS, ~number)
        return Row(number, table, self.about(self.ids, place, self.time[place]) if about else "")

    def about(self, ids: pl.DataFrame, place: int, time: int) -> str:
        series = [f"{name} {value!r}" for name, value in ids.row(int(place), named=True).items()]
        return ", ".join([*(() if NO_KEY in ids else series), f"time {self.show(time)}"])

    def show(self, tick: int) -> str:
        return times.show(tick, self.kind, self.zone)


NO_ROWS = Rows(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), ids=pl.DataFrame())


def stack(parts: Sequence[Rows]) -> Rows:
    """The rows of `parts`, end to end. What only some have is NaN, or if no float is left out."""
    filled = [part for part in parts if len(part)]
    if len(filled) < 2:
        return (filled or parts or [NO_ROWS])[-1]
    joined: dict[str, Any] = dict.fromkeys(filled[-1].columns())
    for name, last in filled[-1].columns().items():
        each = [getattr(part, name) for part in filled]
        # Columns that are one array stay one array, which later steps take as a short cut.
        twin = next(other for other, column in filled[-1].columns().items() if column is last)
        others = (getattr(part, twin) for part in filled)
        if twin != name and all(map(np.array_equal, others, each[:-1])):
            joined[name] = joined[twin]
        elif all(column is not None for column in each):
            joined[name] = (stack_keys if isinstance(last, pl.DataFrame) else np.concatenate)(each)
        elif isinstance(last, np.ndarray) and last.dtype == float:
            pairs = zip(each, map(len, filled), strict=True)
            joined[name] = np.concatenate(
                [np.full(n, np.nan) if c is None else c for c, n in pairs]
            )
    return replace(filled[-1], **joined)


def read_rows(
    frame: pl.DataFrame,
    settings: Settings,
    cutoff: pl.Series | None,
    kind: str | None,
    decode: Decoder,
) -> Rows:
    """All of a table of forecasts but the advice. `kind` is that of earlier runs' times, if any."""
    time = times.parse(require(frame, settings.time_col, "time_col"))
    has_outcomes = settings.target_col in frame
    outcome = decode(frame[settings.target_col]) if has_outcomes else np.full(len(frame), np.nan)
    rows = _read(frame, settings, time, outcome, kind, FORECASTS)
    by = [name for name in settings.by if name != HORIZON or name in frame]
    expiry = None if settings.expire is None else times.later(time, settings.expire, "expire")
    floor, ceiling = read_bounds(frame, settings)
    return replace(
        rows,
        floor=floor,
        ceiling=ceiling,
        pools=_keys(frame, settings.pool_columns, "pool") if settings.pool else None,
        by=pl.DataFrame([require(frame, name, "by") for name in by]) if by and len(rows) else None,
        features=read_features(frame, settings.features) if settings.features else None,
        weight=read_weights(frame, settings),
        outcome_weight=None if settings.weight_col is None else no_weights(frame),
        cutoff=_cutoffs(frame, settings, cutoff, rows),
        deadline=None if expiry is None else times.ticks(expiry, rows.kind),
    )


def read_actuals(
    frame: pl.DataFrame, settings: Settings, kind: str | None, decode: Decoder
) -> Rows:
    try:
        time = times.parse(require(frame, settings.time_col, "time_col", ACTUALS))
        outcome = decode(require(frame, settings.target_col, "target_col", ACTUALS))
        rows = _read(frame, settings, time, outcome, kind, ACTUALS)
        weights = read_weights(frame, settings)
    except InputError as error:
        error.relabel(lambda row: row._replace(table=ACTUALS))
        raise
    return replace(rows, number=~np.arange(len(frame)), outcome_weight=weights)


def read_ids(frame: pl.DataFrame, settings: Settings, table: str = FORECASTS) -> pl.DataFrame:
    is_optional = settings.id_col == Settings.id_col and settings.id_col[0] not in frame
    return _keys(frame, () if is_optional else settings.id_col, "id_col", table)


def _read(
    frame: pl.DataFrame,
    settings: Settings,
    time: pl.Series,
    outcome: np.ndarray,
    kind: str | None,
    table: str,
) -> Rows:
    kind, zone = kind or times.kind_of(time), times.zone_of(time)
    known = ticks = times.ticks(time, kind)
    if settings.delay:
        known = times.ticks(times.later(time, settings.delay, "delay"), kind)
    elif settings.known_col is not None:
        known, given = np.full(len(frame), times.NEVER), ~np.isnan(outcome)
        if given.any():
            column = require(frame, settings.known_col, "known_col", table)
            known[given] = _other_times(column, kind, zone, allow_empty=True)[given]
        if (undated := given & (known == times.NEVER)).any():
            raise InputError(
                "Column {column!r} is empty in {row}, which has an outcome.",
                "fill in when the outcome was known",
                column=settings.known_col,
                row=Row(first_true(undated)),
            )
    return Rows(ticks, known, outcome, kind, zone, ids=read_ids(frame, settings, table))


def _keys(
    frame: pl.DataFrame, names: Sequence[str], option: str, table: str = FORECASTS
) -> pl.DataFrame:
    if not names or frame.is_empty():
        return pl.DataFrame({NO_KEY: np.zeros(len(frame), np.int8)})
    for name in names:
        column = require(frame, name, option, table)
        if (column := column.fill_nan(None) if column.dtype.is_float() else column).null_count():
            raise InputError(
                "Column {column!r} is empty in {row}.",
                "fill it in",
                "drop the row",
                column=name,
                row=Row(first_true(column.is_null())),
            )
    return pick(frame, names)


def _cutoffs(
    frame: pl.DataFrame, settings: Settings, given: pl.Series | None, rows: Rows
) -> np.ndarray | None:
    name = settings.cutoff_col
    if frame.is_empty():
        return np.empty(0, np.int64)
    if name in frame:
        cutoffs = _other_times(frame.get_column(name), rows.kind, rows.zone)
        if given is not None and (differs := cutoffs != times.ticks(given, rows.kind)).any():
            raise InputError(
                "{cutoff} is {given}, which disagrees with column {column!r}: {row} has {value}.",
                "give the cutoff in one way",
                given=given[0],
                column=name,
                row=Row(first_true(differs)),
                value=frame[first_true(differs), name],
            )
        return cutoffs
    if given is not None:
        return np.repeat(times.ticks(given, rows.kind), len(frame))
    if settings.horizon is None:
        raise InputError(
            "The table has no column {column!r}, so nothing says which outcomes each forecast may "
            "use.",
            "add that column",
            "pass {horizon:N} if each row was forecast N steps earlier",
            "name the column with {cutoff_col}",
            "pass the last time that is known, for all rows, with {cutoff:TIME}",
            column=name,
        )
    return None


def _other_times(
    column: pl.Series, kind: str, zone: str | None, allow_empty: bool = False
) -> np.ndarray:
    parsed = times.parse(column, allow_empty)
    # Text has offsets and no zone of its own.
    if zone and times.zone_of(column) not in (None, zone):
        raise InputError(
            "Column {column!r} is in the time zone {other} from {row}, but the rows' times are in "
            "{zone}.",
            "convert them to one time zone",
            column=column.name,
            other=times.zone_of(column),
            row=Row(0),
            zone=zone,
        )
    return times.ticks(parsed, kind)
