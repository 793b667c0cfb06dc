"""Text to times, under one order of day, month and year for a whole table."""

from collections.abc import Sequence
from typing import Any, NoReturn

import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.text.cells import refuse, row_at, without_missing

# Formats apply after separators have become spaces. %B takes "Jan" and "January".
_PLAIN = ["%Y %m %d", "%d %B %Y", "%B %d %Y", "%Y %B %d", "%Y %m", "%m %Y", "%B %Y"]
_PLAIN += ["%d %B %y", "%B %d %y", "%Y %B", "%G W%V %u"]
_ORDERS = {
    "dmy": [*_PLAIN, "%d %m %Y", "%d %m %y"],
    "mdy": [*_PLAIN, "%m %d %Y", "%m %d %y"],
    "ymd": [*_PLAIN, "%y %m %d"],
}
_ISO = "iso"
_FORMATS = _ORDERS | {_ISO: ["%Y %m %d", "%Y %m", "%Y %B", "%G W%V %u"]}
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p"]
_PARTS = (
    r"(?i)^(?<day>.+?)(?:[T\s,]+(?<clock>\d\d?:\d[\d:][\d:.]*\s?(?:[ap]m)?)"
    r"\s?(?<zone>Z|UTC|GMT|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
# Names of months and weeks, and how to spell them for the formats. A week starts on Monday.
_PERIODS = {
    r"^[A-Za-z]{3}-\d\d$": "01 ${0}",  # "Jan-24" is how a spreadsheet writes January 2024.
    r"(?i)^(\d{4})[\s-]?M(\d\d?)$": "${1} ${2}",
    r"(?i)^(\d{4})[\s-]?W(\d\d?)$": "${1} W${2} 1",
}
_QUARTERS = {"Q1": " 01", "Q2": " 04", "Q3": " 07", "Q4": " 10"}
_EXAMPLE = "write it like 2024-01-31 or 2024-01-31 18:30"


def to_times(
    columns: Sequence[pl.Series], first_row: int | None, order: str | None
) -> list[pl.Series]:
    """The columns as integers, dates or datetimes. Times with an offset become UTC."""
    orders = _orders(order)
    readings = []
    for column in columns:
        readings.append(_Readings(column, first_row, orders))
        orders = list(readings[-1].by_order)
    times = [reading.settle(orders) for reading in readings]
    if any(column.dtype == pl.Datetime for column in times):
        # A spreadsheet drops "00:00" from a column of midnights, as cutoffs often are.
        return [c.cast(pl.Datetime("us")) if c.dtype == pl.Date else c for c in times]
    return times


def to_iso_times(column: pl.Series) -> pl.Series:
    """Integers, or datetimes with the year first: what any part of a table reads alike."""
    times = _Readings(column, None, [_ISO]).settle([_ISO])
    return times.cast(pl.Datetime("us")) if times.dtype == pl.Date else times


def to_time(text: str, name: str, order: str | None) -> Any:
    """One time that a user typed for `name`."""
    orders = _orders(order)
    try:
        reading = _Readings(pl.Series(name, [text]), None, orders)
        time = reading.settle(list(reading.by_order)).item()
    except InputError:
        time = None
    if time is None:
        raise InputError(f"{name} {text!r} is no time, or could be several: {_EXAMPLE}.")
    return time


def _orders(order: str | None) -> list[str]:
    if order is not None and order not in _ORDERS:
        raise InputError("{date_order} is one of dmy, mdy, ymd, not {order!r}.", order=order)
    return [order] if order else list(_ORDERS)


class _Readings:
    """What a column's distinct spellings mean under each order that fits them all."""

    def __init__(self, column: pl.Series, first_row: int | None, orders: list[str]) -> None:
        self.column = column
        self.first_row = first_row
        spellings = column.unique().drop_nulls()
        cells = without_missing(spellings)
        self.spellings = spellings.filter(cells.is_not_null())
        self.by_order = self._read(cells.drop_nulls(), orders)

    def settle(self, orders: list[str]) -> pl.Series:
        first, *others = (self.by_order[order] for order in orders)
        for other in others:
            if not other.equals(first):
                choices = " or ".join(f'{{date_order:"{order}"}}' for order in orders)
                reason = "can be read with day, month and year in several orders."
                self._refuse(other != first, reason, f"pass {choices}")
        if first.is_empty():
            return self.column.clear(len(self.column)).cast(first.dtype)
        return self.column.replace_strict(self.spellings, first, default=None)

    def _read(self, cells: pl.Series, orders: list[str]) -> dict[str, pl.Series]:
        steps = cells.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
        if not steps.has_nulls():
            return dict.fromkeys(orders, steps)
        parts = cells.str.extract_groups(_PARTS).struct.unnest()
        days = parts["day"].str.replace_many(_QUARTERS)
        for period, first_day in _PERIODS.items():
            days = days.str.replace(period, first_day)
        days = days.str.replace_all(r"[\s/.,-]+", " ").str.strip_chars()
        if orders == [_ISO]:  # Months may stand beside days.
            days = days.str.replace(r"^\d{4} \d\d$", "${0} 01")
        dates = {order: _dates(days, _FORMATS[order]) for order in orders}
        closest = min([*dates.values(), steps], key=pl.Series.null_count)
        if closest.has_nulls():
            reason = "is not a time, or is not spelled like the others."
            self._refuse(closest.is_null(), reason, _EXAMPLE, "delete the row")
        return {
            order: self._with_clock(days, parts)
            for order, days in dates.items()
            if not days.has_nulls()
        }

    def _with_clock(self, dates: pl.Series, parts: pl.DataFrame) -> pl.Series:
        if not parts["clock"].count():
            return dates
        clocks = parts["clock"].fill_null("00:00")
        distinct = clocks.unique()
        spelled = pl.lit("1970-01-01 " + distinct.str.replace(r"\s", ""))
        forms = (
            spelled.str.to_datetime(f"%F {form}", time_unit="us", strict=False) for form in _CLOCKS
        )
        elapsed = clocks.replace_strict(
            distinct, pl.select(pl.coalesce(forms)).to_series().dt.epoch()
        )
        if elapsed.has_nulls():
            self._refuse(elapsed.is_null(), "has no valid time of day.", "write it like 18:30")
        times = dates.cast(pl.Datetime("us")) + elapsed.cast(pl.Duration("us"))
        if not parts["zone"].count():
            return times
        if parts["zone"].has_nulls():
            self._refuse_mixed(parts["zone"].is_not_null())
        hours, minutes = (
            (pl.col("sign") + pl.col(unit)).cast(pl.Int64).fill_null(0)
            for unit in ("hours", "minutes")
        )
        offsets = parts.select(pl.duration(hours=hours, minutes=minutes)).to_series()
        return (times - offsets).dt.replace_time_zone("UTC")

    def _rows(self, chosen: pl.Series) -> pl.Series:
        return self.column.is_in(self.spellings.filter(chosen).implode())

    def _refuse(self, faulty: pl.Series, reason: str, *remedies: str) -> NoReturn:
        refuse(self.column, self._rows(faulty), self.first_row, reason, *remedies)

    def _refuse_mixed(self, is_zoned: pl.Series) -> NoReturn:
        index = max(self._rows(kind).arg_true()[0] for kind in (is_zoned, ~is_zoned))
        raise InputError(
            "Column {column!r} mixes times with and without a time zone ({row}: {text!r} has "
            + ("one)." if self._rows(is_zoned)[index] else "none)."),
            "give all of them a zone, or none",
            column=self.column.name,
            row=row_at(index, self.first_row),
            text=self.column[index],
        )


def _dates(days: pl.Series, formats: list[str]) -> pl.Series:
    """The days under the one format that fits most of them."""
    distinct = days.unique()
    readings = []
    for form in formats:
        dates = distinct.str.to_date(form, strict=False)
        # %Y would take the "24" of 31/01/24 for the year 24.
        is_short = (dates.dt.year() < 1000) & ~distinct.str.contains(r"^0\d{3} ")
        readings.append(dates.set(is_short.fill_null(False), None))
        if not readings[-1].has_nulls():
            break
    return days.replace_strict(distinct, min(readings, key=pl.Series.null_count))
