"""Text to numbers, under one decimal mark for the whole file."""

from collections.abc import Sequence

import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.text.cells import refuse, without_missing

_MINUS = "\N{MINUS SIGN}"
_GAPS = r"\s'\x{2019}"
_OTHER_MARK = {".": ",", ",": "."}
_MARKS = 'pass {decimal:"."} or {decimal:","}'
_MEND = ("correct it", "leave the cell empty")
# "$1,200", "(3.5)", "12 %", "7 MW" and "#REF!" are refused, lest their expert pass for a note.
_MEANT_AS_NUMBER = (
    r"(?i)^-?inf(inity)?$|^#([A-Z/0]+[!?]|#+|GETTING_DATA)$|"
    r"^[(+\-]*\p{Sc}?\s?-?\d+([\s.,']\d{3})*([.,]\d+)?(\s?[%\p{Sc}]|\s\p{L}{1,3})?[)\-]?$"
)


def is_code(cells: pl.Series) -> bool:
    """Whether the cells are digits with leading zeros, as postcodes are, rather than numbers."""
    return bool(cells.str.contains(r"^0\d+$").any() and cells.str.contains(r"^\d+$").all())


def find_decimal_mark(columns: Sequence[pl.Series], first_row: int, point_is_usual: bool) -> str:
    """The mark that most cells need. If none needs one, `1,234` is refused as ambiguous."""
    votes = {".": 0, ",": 0}
    doubtful = []
    for column in columns:
        cells = column.str.strip_chars()
        point, comma = (cells.str.contains(_pattern(mark)) for mark in ".,")
        votes["."] += int((point & ~comma).sum())
        votes[","] += int((comma & ~point).sum())
        either = point & comma & cells.str.contains("," if point_is_usual else "[.,]")
        if either.any():
            doubtful.append((cells, either))
    if doubtful and not any(votes.values()):
        reason = "may have a decimal mark or a thousands separator."
        refuse(*doubtful[0], first_row, reason, _MARKS)
    return "," if votes[","] > votes["."] else "."


def to_numbers(
    column: pl.Series, mark: str, first_row: int | None, required: bool
) -> pl.Series | None:
    """The column as numbers, or None if it holds none and need not."""
    cells = without_missing(column)
    if not required and is_code(cells):
        return None
    valid = cells.str.contains(_pattern(mark))
    if valid.all():
        plain = cells.str.replace_all(f"[{_OTHER_MARK[mark]}{_GAPS}]", "")
        plain = plain.str.replace_many([",", _MINUS], [".", "-"])
        whole = plain.cast(pl.Int64, strict=False)  # A float would round an id of 17 digits.
        return whole if 0 < whole.count() == plain.count() else plain.cast(pl.Float64)
    if required or valid.any() or cells.str.contains(_MEANT_AS_NUMBER).any():
        others = [] if required else ["if the column is no model, name those that are in {experts}"]
        refuse(cells, ~valid, first_row, f"is not a number like 1234{mark}5.", *_MEND, *others)
    return None


def check_finite(numbers: pl.Series, first_row: int) -> None:
    infinite = numbers.is_infinite()
    if infinite.any():
        refuse(numbers, infinite, first_row, "is infinite.", *_MEND)


def check_mark(mark: str | None) -> None:
    if mark is not None and mark not in _OTHER_MARK:
        raise InputError("{mark!r} is no decimal mark.", _MARKS, mark=mark)


def _pattern(mark: str) -> str:
    # Groups of two allow for lakhs and crores: 12,34,567.
    group = f"[{_OTHER_MARK[mark]}{_GAPS}]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return f"^[-+{_MINUS}]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"
