"""The rows of a run, as records of arrays. Each record adds what one step finds out.

    Outcomes   what happened: a table of actuals
    Rows       and what was asked: a table of forecasts, all but its advice
    Placed     and which learner answers
    Pending    and what it answered, kept until the outcome is learned

Times are ticks (see `io.times`). A field that may be None belongs to an option or to a layout.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self, TypeVar, cast

import numpy as np
import polars as pl

from hedgerow.errors import ACTUALS, FORECASTS, Row
from hedgerow.io import times
from hedgerow.panel.keys import NO_KEY, stack_keys
from hedgerow.panel.ordering import for_columns, gathered
from hedgerow.panel.picks import Picks

Record = TypeVar("Record", bound="Outcomes")
SomeRows = TypeVar("SomeRows", bound="Rows")


@dataclass(frozen=True, eq=False)
class Outcomes:
    time: np.ndarray
    known: np.ndarray  # when the outcome is known
    outcome: np.ndarray  # NaN until it is given
    kind: str = times.INTEGERS
    zone: str | None = None
    number: np.ndarray | None = None  # the table's row, ~row in the actuals; None for 0, 1, 2...
    ids: pl.DataFrame = field(default_factory=pl.DataFrame)  # empty where slots stand for them
    outcome_weight: np.ndarray | None = None  # from the actuals; it outranks a row's own weight

    def __len__(self) -> int:
        return len(self.time)

    def columns(self) -> dict[str, Any]:
        """The fields that hold something for each row."""
        return {n: v for n, v in vars(self).items() if getattr(v, "shape", (0, 0)) != (0, 0)}

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these places, or where a mask holds."""
        rows, columns = np.flatnonzero(rows) if rows.dtype == bool else rows, self.columns()
        distinct = {id(each): each for each in columns.values()}  # One array stays one array.
        found = for_columns(partial(gathered, rows=rows), distinct.values(), len(rows))
        taken = dict(zip(distinct, found, strict=True))
        changes: dict[str, Any] = {name: taken[id(column)] for name, column in columns.items()}
        changes.setdefault("number", rows)
        return replace(self, **changes)

    def recast(self, record: type[Record], **changes: Any) -> Record:
        """The same rows as another record, without the fields that it lacks."""
        own = vars(self)
        return record(**{f.name: own[f.name] for f in fields(record) if f.name in own} | changes)

    def outcomes(self) -> "Outcomes":
        """What a table of actuals would say of these rows."""
        return self.recast(Outcomes, number=self.numbers)

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(len(self)) if self.number is None else self.number

    def reweighed(self, outcome_weight: np.ndarray) -> Self:
        return replace(self, outcome_weight=outcome_weight)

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows(Outcomes):
    """An array of floats that is added here is taken, stacked and stored along with the others,
    and reaches any learner with a `PerRow` field of its name."""

    cutoff: np.ndarray | None = None  # `horizon=N` gives none until the rows are placed
    pools: pl.DataFrame = field(default_factory=pl.DataFrame)
    by: pl.DataFrame = field(default_factory=pl.DataFrame)
    deadline: np.ndarray | None = None  # when the forecast stops waiting for its outcome
    features: np.ndarray | None = None  # (rows, features), with a large code for each category
    weight: np.ndarray | None = None  # how much the row counts; NaN until it is given
    floor: np.ndarray | None = None  # these two are the row's `bounds=`
    ceiling: np.ndarray | None = None
    quantile: np.ndarray | None = None
    claim: np.ndarray | None = None  # the code of the class that a probability is for
    is_withdrawn: np.ndarray | None = None  # of the outcome, in rows that come from the log

    @property
    def hours(self) -> np.ndarray:
        """An input for learners that follow the calendar. It is derived, and so never stored."""
        return times.clock_hours(self.time, self.kind, self.zone)

    @property
    def counted(self) -> np.ndarray:
        """The outcomes, and NaN where the weight is 0."""
        return self.outcome if self.weight is None else np.where(self.weight, self.outcome, np.nan)

    def scored(self) -> np.ndarray:
        """What the loss takes: the outcome, or for a class whether it came true."""
        if self.claim is None:
            return self.counted
        return np.where(np.isnan(self.counted), np.nan, self.claim == self.outcome)

    def reweighed(self, outcome_weight: np.ndarray) -> Self:
        """With these weights of their outcomes, wherever they are not NaN."""
        own = self.weight
        weight = None if own is None else np.where(np.isnan(outcome_weight), own, outcome_weight)
        return replace(self, weight=weight, outcome_weight=outcome_weight)

    def without_keys(self) -> Self:
        return replace(self, ids=pl.DataFrame(), pools=pl.DataFrame(), by=pl.DataFrame())


@dataclass(frozen=True, eq=False, kw_only=True)
class Placed(Rows):
    """Rows with their slots (see `Track`). With the default options the first four are one."""

    cutoff: np.ndarray
    series: np.ndarray
    group: np.ndarray  # its series or its pool: all of a group shares one clock
    lane: np.ndarray  # its learner: the group, split by `by` and by quantile
    seat: np.ndarray  # its series within the lane
    horizon: np.ndarray | None = None  # its horizon within the lane, if the rule has a use for it


@dataclass(frozen=True, eq=False, kw_only=True)
class Pending(Placed):
    """What a row's outcome will be scored against."""

    forecast: np.ndarray | Picks  # as its learner issued it, before quantiles were sorted
    advice: np.ndarray | Picks  # (rows, experts)
    memo: np.ndarray | Picks  # (rows, the rule's memo size)


def by_series(rows: Outcomes, cutoff: np.ndarray, series: np.ndarray) -> Placed:
    """`rows` as if each series had one learner."""
    return rows.recast(Placed, cutoff=cutoff, series=series, group=series, lane=series, seat=series)


_NO_TICKS = np.empty(0, np.int64)
NO_ROWS = Rows(_NO_TICKS, _NO_TICKS, np.empty(0))
NONE_PENDING = by_series(NO_ROWS, _NO_TICKS, _NO_TICKS).recast(
    Pending, forecast=np.empty(0), advice=np.empty((0, 0)), memo=np.empty((0, 0))
)


def stack(parts: Sequence[Record]) -> Record:
    """The rows of `parts`, end to end. Floats that a part lacks are NaN; all else is left out."""
    filled = [part for part in parts if len(part)]
    if len(filled) < 2:
        return (filled or parts or [cast(Record, NO_ROWS)])[-1]
    tables = [part.columns() for part in filled]
    joined: dict[tuple[int, ...], Any] = {}  # One array stays one array.
    columns = {}
    for name, last in tables[-1].items():
        each = [table.get(name) for table in tables]
        if (key := tuple(map(id, each))) not in joined:
            joined[key] = _joined(each, last, list(map(len, filled)))
        columns[name] = joined[key]
    return replace(filled[-1], **columns)


def _joined(columns: list[Any], last: np.ndarray | pl.DataFrame, sizes: list[int]) -> Any:
    is_whole = all(column is not None for column in columns)
    if isinstance(last, pl.DataFrame):
        return stack_keys(columns) if is_whole else pl.DataFrame()
    if not is_whole and last.dtype != float:
        return None
    pairs = zip(columns, sizes, strict=True)
    return np.concatenate([np.full(size, np.nan) if c is None else c for c, size in pairs])
