"""Dates, datetimes, integers and ISO text as one kind of number: int64 ticks.

A tick is a microsecond since 1970 (in UTC, where there is a zone), or the integer itself.
"""

from datetime import date
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.frames import first_true
from hedgerow.options import Duration

# Times before and after any real one, with room for arithmetic.
BEFORE, NEVER = -(2**62), 2**62 - 1

INTEGERS, NAIVE, ZONED = "integers", "times without a zone", "times with a zone"

_ZONE = r":\d\d(?:[.,]\d+)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"


def parse(column: pl.Series, allow_empty: bool = False) -> pl.Series:
    """`column` as integers, dates or datetimes."""
    if column.dtype.is_float():
        column = _whole(column.fill_nan(None))
    if column.null_count() and not allow_empty:
        raise InputError(
            f"Column {column.name!r} is empty in row {first_true(column.is_null())}. "
            "Fill in the time, or drop the row."
        )
    if column.null_count() == len(column):
        return column.cast(pl.Int64) if not isinstance(column.dtype, pl.Datetime) else column
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _parse_text(column.cast(pl.String))
    if not (column.dtype.is_integer() or column.dtype in (pl.Date, pl.Datetime)):
        raise InputError(
            f"Column {column.name!r} holds {column.dtype}. Use dates, datetimes or integers."
        )
    return column


def scalar(value: Any, name: str) -> pl.Series:
    """One time from the user, as a parsed column of one row."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    return parse(pl.Series(name, [value.isoformat() if isinstance(value, date) else str(value)]))


def kind_of(column: pl.Series) -> str:
    if column.dtype.is_integer():
        return INTEGERS
    return ZONED if zone_of(column) else NAIVE


def zone_of(column: pl.Series) -> str | None:
    return getattr(column.dtype, "time_zone", None)


def ticks(column: pl.Series, kind: str) -> np.ndarray:
    """A parsed column of times of `kind` as int64, with NEVER where it is empty."""
    if column.null_count() == len(column):
        return np.full(len(column), NEVER)
    if kind_of(column) != kind:
        row = first_true(column.is_not_null())
        raise InputError(
            f"{column.name!r} holds {kind_of(column)} (row {row}: {column[row]}), but the other "
            f"times are {kind}. Use one kind of time, and one time zone, throughout."
        )
    if column.dtype == pl.Date:
        column = column.cast(pl.Datetime("us"))
    elif isinstance(column.dtype, pl.Datetime) and column.dtype.time_unit != "us":
        if column.dtype.time_unit == "ns" and (finer := column.to_physical() % 1000 != 0).any():
            raise InputError(
                f"Column {column.name!r} is finer than a microsecond in row {first_true(finer)}. "
                "Round the times, or pass them as integers."
            )
        column = column.dt.cast_time_unit("us")
    numbers = column.to_physical().cast(pl.Int64)
    return (numbers.fill_null(NEVER) if numbers.null_count() else numbers).to_numpy()


def from_ticks(name: str, values: np.ndarray, kind: str, zone: str | None = None) -> pl.Series:
    """The inverse of `ticks`, with nulls for the times outside all real ones."""
    column = pl.Series(name, values).set(pl.Series(np.abs(values) > NEVER // 2), None)
    if kind == INTEGERS:
        return column
    return column.cast(pl.Datetime("us", (zone or "UTC") if kind == ZONED else None))


def show(tick: int, kind: str, zone: str | None) -> str:
    """One time, for a message."""
    time = from_ticks("", np.array([tick]), kind, zone)[0]
    return "the start" if time is None else str(time).removesuffix(" 00:00:00")


def later(column: pl.Series, length: Duration, option: str) -> pl.Series:
    """Parsed times plus `length`. Days and months follow the calendar of the column's zone."""
    if length == 0 or column.is_empty():
        return column
    if column.dtype.is_integer() != isinstance(length, int):
        wanted = "a whole number" if column.dtype.is_integer() else 'a timedelta or text like "2d"'
        raise InputError(
            f"{option}={length!r} does not fit column {column.name!r}, "
            f"which holds {kind_of(column)}. Pass {wanted}."
        )
    if isinstance(length, int):
        return column.cast(pl.Int64) + length
    try:
        return _offset(column.cast(pl.Datetime("us", zone_of(column))), length)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f'{option}={length!r} is no length of time. Write it like "2d", "36h" or "1mo".'
        ) from error


def _offset(column: pl.Series, length: str) -> pl.Series:
    zone = zone_of(column)
    if zone is None or not any(unit in length for unit in ("d", "w", "mo", "q", "y")):
        return column.dt.offset_by(length)
    # A clock time that summer time repeats or skips is read as the later one, which is safe.
    clock = column.dt.replace_time_zone(None).dt.offset_by(length)
    exact, an_hour_on = (
        times.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        for times in (clock, clock.dt.offset_by("1h"))
    )
    return exact.fill_null(an_hour_on)


def _whole(column: pl.Series) -> pl.Series:
    whole = column.cast(pl.Int64, strict=False)
    if (broken := whole.ne_missing(column)).any():
        row = first_true(broken)
        raise InputError(
            f"Column {column.name!r} has {column[row]} in row {row}. "
            "Times must be dates, datetimes or whole numbers."
        )
    return whole


def _parse_text(column: pl.Series) -> pl.Series:
    distinct = column.drop_nulls().unique(maintain_order=True)
    texts = distinct.str.strip_chars()
    parsed = texts.str.to_integer(strict=False)
    if parsed[0] is None:
        zoned = texts.str.contains(_ZONE)
        if zoned.any() and not zoned.all():
            row = first_true(column == distinct.filter(zoned != zoned[0])[0])
            raise InputError(
                f"Column {column.name!r} mixes times with and without a time zone "
                f"(row {row}: {column[row]!r}). Give all of them a zone, or none."
            )
        parsed = _parse_iso(texts, zoned[0])
    if parsed.null_count():
        row = first_true(column == distinct.filter(parsed.is_null())[0])
        raise InputError(
            f"Column {column.name!r} has {column[row]!r} in row {row}. "
            "Write times as 2024-01-31 or 2024-01-31 13:00, or convert the column to dates."
        )
    return column.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)


def _parse_iso(texts: pl.Series, zoned: bool) -> pl.Series:
    """Complete each text to one spelling, so that nothing is guessed."""
    full = (
        texts.str.replace(r"^(\d{4}-\d\d)$", "${1}-01")
        .str.replace(r"^(\d{4}-\d\d-\d\d)$", "${1}T00:00")
        .str.replace(r"^(.{10}) ", "${1}T")
        .str.replace(r"(T\d\d:\d\d)([^:]|$)", "${1}:00${2}")
        .str.replace(r" ?(?:Z|UTC)$", "+00:00")
    )
    full = full.set(~full.str.contains(r"^\d{4}-"), None)
    spelling = "%Y-%m-%dT%H:%M:%S%.f" + ("%#z" if zoned else "")
    return full.str.to_datetime(spelling, time_unit="us", strict=False)
