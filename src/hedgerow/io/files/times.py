"""Text to times, under one order of day, month and year for the whole file."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.files.text import refuse, without_missing

# Formats apply after separators have become spaces. %B takes "Jan" and "January".
_PLAIN = ["%Y %m %d", "%d %B %Y", "%B %d %Y", "%Y %B %d", "%Y %m", "%m %Y", "%B %Y"]
_PLAIN += ["%d %B %y", "%B %d %y"]
_FORMATS = {
    "dmy": [*_PLAIN, "%d %m %Y", "%d %m %y"],
    "mdy": [*_PLAIN, "%m %d %Y", "%m %d %y"],
    "ymd": [*_PLAIN, "%y %m %d"],
}
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p"]
_PARTS = (
    r"(?i)^(?<day>.+?)(?:[T\s,]+(?<clock>\d\d?:\d\d[\d:.]*\s?(?:[ap]m)?)"
    r"\s?(?<zone>Z|UTC|GMT|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
_SHORT_MONTH = r"^[A-Za-z]{3}-\d\d$"  # "Jan-24" is how a spreadsheet writes January 2024.
_QUARTERS = {"Q1": " 01", "Q2": " 04", "Q3": " 07", "Q4": " 10"}


def to_times(columns: Sequence[pl.Series], first_row: int, order: str | None) -> list[pl.Series]:
    """The columns as integers, dates or datetimes. Times with an offset become UTC."""
    if order is not None and order not in _FORMATS:
        raise InputError(f"date_order= is one of {', '.join(_FORMATS)}, not {order!r}.")
    orders = [order] if order else list(_FORMATS)
    readings = []
    for column in columns:
        readings.append(_Readings(column, first_row, orders))
        orders = list(readings[-1].by_order)
    times = [reading.settle(orders) for reading in readings]
    if any(column.dtype == pl.Datetime for column in times):
        # A spreadsheet drops "00:00" from a column of midnights, as cutoffs often are.
        return [c.cast(pl.Datetime("us")) if c.dtype == pl.Date else c for c in times]
    return times


def to_time(text: str, name: str, order: str | None) -> Any:
    """One time that a user typed."""
    hint = "Write it like 2024-01-31 or 2024-01-31 18:30."
    try:
        time = to_times([pl.Series(name, [text])], 0, order)[0].item()
    except InputError as error:
        if order is not None and order not in _FORMATS:
            raise
        raise InputError(f"{name} {text!r} is no time, or could be several. {hint}") from error
    if time is None:
        raise InputError(f"{name} is empty. {hint}")
    return time


class _Readings:
    """What a column's distinct spellings mean under each order that fits them all."""

    def __init__(self, column: pl.Series, first_row: int, orders: list[str]) -> None:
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
                choices = " or ".join(f'date_order="{order}"' for order in orders)
                reason = f"can be read with day, month and year in several orders. Pass {choices}."
                self._refuse(other != first, reason)
        if first.is_empty():
            return self.column.clear(len(self.column)).cast(first.dtype)
        return self.column.replace_strict(self.spellings, first, default=None)

    def _read(self, cells: pl.Series, orders: list[str]) -> dict[str, pl.Series]:
        steps = cells.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
        if not steps.has_nulls():
            return dict.fromkeys(orders, steps)
        parts = cells.str.extract_groups(_PARTS).struct.unnest()
        days = parts["day"].str.replace(_SHORT_MONTH, "01 ${0}").str.replace_many(_QUARTERS)
        days = days.str.replace_all(r"[\s/.,-]+", " ")
        dates = {order: _dates(days, _FORMATS[order]) for order in orders}
        closest = min([*dates.values(), steps], key=pl.Series.null_count)
        if closest.has_nulls():
            reason = (
                "is not a time, or is not spelled like the others. "
                "Write it like 2024-01-31 or 2024-01-31 18:30, or delete the row."
            )
            self._refuse(closest.is_null(), reason)
        return {
            order: self._with_clock(days, parts)
            for order, days in dates.items()
            if not days.has_nulls()
        }

    def _with_clock(self, dates: pl.Series, parts: pl.DataFrame) -> pl.Series:
        spelled = pl.col("clock").fill_null("00:00").str.replace(r"\s", "")
        clock = parts.select(
            pl.coalesce(spelled.str.to_time(form, strict=False) for form in _CLOCKS)
        ).to_series()
        if clock.has_nulls():
            self._refuse(clock.is_null(), "has no valid time of day. Write it like 18:30.")
        if not parts["clock"].count():
            return dates
        times = dates.cast(pl.Datetime("us")) + clock.cast(pl.Duration("us"))
        if not parts["zone"].count():
            return times
        if parts["zone"].has_nulls():
            reason = "has no time zone, but other rows have. Give every time a zone, or none."
            self._refuse(parts["zone"].is_null(), reason)
        hours, minutes = (
            (pl.col("sign") + pl.col(unit)).cast(pl.Int64).fill_null(0)
            for unit in ("hours", "minutes")
        )
        offsets = parts.select(pl.duration(hours=hours, minutes=minutes)).to_series()
        return (times - offsets).dt.replace_time_zone("UTC")

    def _refuse(self, faulty: pl.Series, reason: str) -> None:
        rows = self.column.is_in(self.spellings.filter(faulty).implode())
        refuse(self.column, rows, self.first_row, reason)


def _dates(days: pl.Series, formats: list[str]) -> pl.Series:
    """The days under the one format that fits most of them."""
    distinct = days.unique()
    readings = []
    for form in formats:
        dates = distinct.str.to_date(form, strict=False)
        # %Y would take the "24" of 31/01/24 for the year 24.
        readings.append(dates.set((dates.dt.year() < 1000).fill_null(False), None))
        if not readings[-1].has_nulls():
            break
    return days.replace_strict(distinct, min(readings, key=pl.Series.null_count))
