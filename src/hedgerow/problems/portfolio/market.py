"""Price relatives, checked, from an array or a table of relatives or of prices."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow.arrays.inputs import first_outside, numbers
from hedgerow.errors import InputError, Row

LARGEST_MOVE = 1e9
_TIME_NAMES = ("ds", "date", "day", "time", "timestamp")


class Market(NamedTuple):
    relatives: np.ndarray
    """A row per day and a column per asset: the day's closing price over the one before."""
    assets: tuple[str, ...] | None = None
    days: Any = None


def market(data: Any, prices: bool = False, time_col: str | None = None) -> Market:
    """Check `data`. A table with a time column is put in order, oldest first."""
    if isinstance(data, Market):
        return data
    values, assets, days = _from_table(data, time_col) if hasattr(data, "columns") else Market(data)
    values = numbers(values, "prices" if prices else "relatives", "(days, assets)")
    if values.shape[1] == 0 or len(values) <= prices:
        needed = "two days of prices" if prices else "one day"
        raise InputError(f"There must be at least one asset and {needed}.")
    _check_values(values, assets, prices)
    if assets and not prices:
        _refuse_prices(values, assets)
    if days is not None and not days.is_sorted():
        order = days.arg_sort()
        values, days = values[order.to_numpy()], days.gather(order)
    if prices:
        values, days = values[1:] / values[:-1], None if days is None else days[1:]
        if first_outside(values, 1 / LARGEST_MOVE, LARGEST_MOVE):
            asset = np.abs(np.log(values)).max(axis=0).argmax()
            cause = "Column {column!r} moves over 1e9-fold in a day."
            raise InputError(cause, "correct it", column=_column(assets, asset))
    return Market(values, assets, days)


def _column(assets: tuple[str, ...] | None, asset: Any) -> str | int:
    return assets[asset] if assets else int(asset)


def _from_table(table: Any, time_col: str | None) -> Market:
    from hedgerow.io import times
    from hedgerow.io.frames import first_true, require, to_polars
    from hedgerow.io.totals import refuse_totals

    index = [name for name in getattr(getattr(table, "index", None), "names", ()) if name]
    if (dates := _index_dates(table)) is not None:
        index = index or ["ds"]
        table, time_col = table.set_axis(dates.rename(index[0])), time_col or index[0]
    frame = to_polars(table, keys=index)
    if time_col is None:
        # DAY and TIME are also tickers.
        named = [c.name for c in frame if c.name.lower() in _TIME_NAMES and not c.dtype.is_float()]
        time_col = next(iter([c.name for c in frame if c.dtype.is_temporal()] + named), None)
    days = None if time_col is None else times.parse(require(frame, time_col, "time_col"))
    if days is not None and days.is_duplicated().any():
        row = first_true(~days.is_first_distinct())
        cause = "Column {column!r}, {row}: {day} is repeated."
        remedy = "give one row per day, and one column per asset"
        raise InputError(cause, remedy, column=time_col, row=Row(row), day=days[row])
    # A saved index has no name, and is no asset.
    columns = [
        column
        for column in frame
        if column.name not in (time_col, "", *index) and not column.name.startswith("Unnamed: ")
    ]
    values = np.empty((len(frame), len(columns)))
    for asset, column in enumerate(columns):
        if not column.dtype.is_numeric() and column.count():
            remedies = "drop it", "if it holds the days, name it with {time_col}"
            raise InputError(
                "Column {column!r} does not hold numbers.", *remedies, column=column.name
            )
        values[:, asset] = column.cast(float).to_numpy()
    refuse_totals(values)
    return Market(values, tuple(column.name for column in columns), days)


def _index_dates(table: Any) -> Any:
    """A pandas index of days, in whichever type it holds them, as dates; else None."""
    index: Any = getattr(table, "index", None)
    kind = getattr(index, "inferred_type", None)
    if kind == "period":
        return index.to_timestamp()
    is_iso = kind == "string" and index.str.match(r"\d{4}-\d\d-\d\d", na=False).all()
    return index if is_iso or kind in ("date", "datetime", "datetime64") else None


def _check_values(values: np.ndarray, assets: tuple[str, ...] | None, prices: bool) -> None:
    largest = 1e150 if prices else LARGEST_MOVE
    if not (place := first_outside(values, 1 / largest, largest)):
        return
    row, asset = place
    value = values[row, asset]
    if np.isnan(value):
        filler = "repeat the last price" if prices else "give 1"
        reason = f"the value is missing. For a day without trading, {filler}."
    elif prices:
        reason = f"the price is {value:g}; it must be positive and finite."
    else:
        reason = (
            f"the price relative is {value:g}; it must lie between 1e-9 and 1e9. "
            "A relative is a price over the one before, which is 1 plus the return."
        )
    raise InputError(
        "Column {column!r}, {row}: " + reason, column=_column(assets, asset), row=Row(row)
    )


def _refuse_prices(values: np.ndarray, assets: tuple[str, ...]) -> None:
    """No asset triples on most days, so such a column holds prices, volumes or a counter."""
    typical = np.median(values[:25], axis=0)
    if len(values) >= 5 and typical.max() > 3:
        cause = "Column {column!r} is typically {size:g}, where price relatives are near 1."
        remedy = "if the table holds prices, say so with {prices:True}"
        raise InputError(cause, remedy, column=assets[typical.argmax()], size=typical.max())
