"""One spelling for each value of a task column, however teams and their tools write it."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

# An empty cell, as hubs write it. Being text, it joins and sorts like any other value.
NA = "NA"


def plain(text: str | None) -> str:
    """What all spellings of a value have in common.

    >>> [plain(text) for text in ("01", "1.0", "0.15000000000000002", "2024/1/6 00:00", " US", "")]
    ['1', '1', '0.15', '2024-01-06', 'us', 'na']
    """
    text = (text or "").strip().casefold()
    if day := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)([ t].*)?", text):
        return f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}"
    if whole := re.fullmatch(r"([+-]?\d{1,30})(\.0*)?", text):
        return str(int(whole[1]))
    if re.fullmatch(r"[+-]?(\d*\.\d+|[\d.]*\de-\d+)", text) and text.count(".") < 2:
        return f"{float(text):.6f}".rstrip("0").rstrip(".")
    return "na" if text in ("", "nan") else text


def respell(column: pl.Series, known: Iterable[str] = ()) -> pl.Series:
    """`column` as text, with each value spelled as it is in `known`.

    Other values take the longest of their spellings, which is the one that kept a leading zero.
    """
    exact, text = set(known), column.cast(pl.String).fill_null(NA)
    given = text.unique().to_list()
    if exact.issuperset(given):
        return text
    tidied = sorted(map(_tidied, given), key=lambda each: (len(each), each))
    usual = {plain(each): each for each in (*tidied, NA, *sorted(exact))}
    return text.replace_strict(given, [g if g in exact else usual[plain(g)] for g in given])


def vocabulary(lists: Iterable[Sequence[str]]) -> list[str]:
    """The values of all the lists. Where two lists spell one value in two ways, the first wins."""
    found: dict[str, list[str]] = {}
    for values in dict.fromkeys(map(tuple, lists)):
        new: dict[str, list[str]] = {}
        for value in values:
            new.setdefault(plain(value), []).append(value)
        found |= {key: spellings for key, spellings in new.items() if key not in found}
    return [value for spellings in found.values() for value in spellings]


def as_dates(column: pl.Series) -> pl.Series:
    """Null where a cell holds no date that has its year first."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.date()
    return respell(column).str.to_date("%Y-%m-%d", strict=False)


def as_floats(column: pl.Series) -> pl.Series:
    """Null where a cell holds no number."""
    if not column.dtype.is_numeric():
        column = column.cast(pl.String).str.strip_chars()
    return column.cast(pl.Float64, strict=False)


def _tidied(text: str) -> str:
    is_code = re.fullmatch(r"\s*\d+\s*", text) or re.search(r"(?i)[^\d\s.:/+\-etz]|^\D*$", text)
    return text.strip() if is_code else plain(text).upper()
