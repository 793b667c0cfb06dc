"""Integers that spell dates, such as 20240701 and 202407. They sort as dates, but do not add up."""

import numpy as np
import polars as pl

_FIRST_YEAR, _LAST_YEAR = 1800, 2200
# By its digits: what a code lacks of being a whole 20240701183000.
_PADDING = {6: "01000000", 8: "000000", 10: "0000", 12: "00", 14: ""}
_WHOLE, _WEEK = "%Y%m%d%H%M%S", "%G%V"
_MOST_WEEKS = 53


def digits(codes: np.ndarray) -> int | None:
    """How many all of them have, if they start with a year and may be codes."""
    low, high = (int(codes.min()), int(codes.max())) if len(codes) else (0, 0)
    years = (
        _FIRST_YEAR * 10 ** (n - 4) < low <= high < _LAST_YEAR * 10 ** (n - 4) for n in _PADDING
    )
    return next((count for count, fits in zip(_PADDING, years, strict=True) if fits), None)


def as_moments(codes: np.ndarray, by_week: bool = False) -> pl.Series | None:
    """The datetimes that they spell, if all do. 202407 is July, or `by_week` the seventh week."""
    if (count := digits(codes)) is None:
        return None
    distinct = (column := pl.Series(codes)).unique()
    is_week = by_week and count == 6
    padding, form = ("1", _WEEK + "%u") if is_week else (_PADDING[count], _WHOLE)
    moments = (distinct.cast(pl.String) + padding).str.to_datetime(
        form, time_unit="us", strict=False
    )
    return None if moments.has_nulls() else column.replace_strict(distinct, moments)


def as_codes(moments: pl.Series, count: int, by_week: bool = False) -> pl.Series:
    """The inverse, with `count` digits. A moment after its code's start gives the next number."""
    distinct = moments.unique()
    form = _WEEK if by_week and count == 6 else _WHOLE
    codes = distinct.dt.to_string(form).str.head(count).cast(pl.Int64)
    starts = as_moments(codes.to_numpy(), by_week)
    return moments.replace_strict(
        distinct, codes if starts is None else codes + (starts < distinct)
    )


def per_year(codes: np.ndarray) -> int | None:
    """For codes of six digits: 12 if they can be months, and else 52 if they can be weeks."""
    if digits(codes) != 6 or (numbers := codes % 100).min() < 1 or numbers.max() > _MOST_WEEKS:
        return None
    return 12 if numbers.max() <= 12 else 52


def counted(codes: np.ndarray) -> np.ndarray:
    """Integers with no leap at the end of a month or a year: codes as days, months or weeks."""
    if steps := per_year(codes):
        return codes // 100 * steps + codes % 100
    if digits(codes) == 8 and (moments := as_moments(codes)) is not None:
        return moments.dt.epoch("d").to_numpy().astype(np.int64)
    moments = as_moments(codes)
    return codes if moments is None else moments.dt.epoch("s").to_numpy()
