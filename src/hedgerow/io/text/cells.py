"""Text cells: padding, the spellings of "no value", and text that looks like a formula."""

import re
from typing import NoReturn

import polars as pl

from hedgerow.errors import FILE, InputError, Row

MISSING = ["", "na", "n/a", "#n/a", "#na", "#nv", "<na>", "nan", "nat", "null", "none", "-"]

# Web pages and fixed-width exports leave these, and one series would become two that look alike.
_INVISIBLE = {"\N{NO-BREAK SPACE}": " ", "\N{ZERO WIDTH SPACE}": "", "\0": ""}

# A spreadsheet runs a CSV cell that starts so, unless an apostrophe comes first. Text that already
# has the apostrophe gets another, so that reading undoes writing exactly.
_FORMULA = r"'*\s*[=+\-@]"
_GUARDED = f"^'({_FORMULA})"


def guard(cells: pl.Series) -> pl.Series:
    """The cells as a CSV must hold them for a spreadsheet to show them as text."""
    spellings = cells.unique()
    is_formula = spellings.str.contains(f"^{_FORMULA}")
    risky = spellings.filter(is_formula & ~spellings.str.contains(r"^-\d+(\.\d+)?$"))
    return cells.replace(risky, "'" + risky) if len(risky) else cells


def unguard(name: str) -> str:
    return re.sub(_GUARDED, r"\1", name)


def tidy(cells: pl.Series, guarded: bool) -> pl.Series:
    """The cells without padding or guard, and null where blank. `NA` may be a name, and stays."""
    spellings = cells.unique().drop_nulls()
    tidied = spellings.str.replace_many(_INVISIBLE).str.normalize("NFC").str.strip_chars()
    if guarded:
        tidied = tidied.str.replace(_GUARDED, "${1}")
    tidied = tidied.replace("", None)
    return cells if tidied.equals(spellings) else cells.replace(spellings, tidied)


def without_missing(cells: pl.Series) -> pl.Series:
    """The cells without padding, and null where they spell "no value"."""
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def row_at(index: int, first_row: int | None) -> Row:
    """`first_row` is the number that a spreadsheet gives row 0, or None for a table in memory."""
    return Row(index) if first_row is None else Row(first_row + index, FILE)


def refuse(
    cells: pl.Series, faulty: pl.Series, first_row: int | None, reason: str, *remedies: str
) -> NoReturn:
    """Raise for the first faulty cell. `reason` and `remedies` are templates."""
    index = faulty.arg_true()[0]
    place = (
        "Column {column!r} has {text!r} in {row}, which "
        if first_row is None
        else "column {column!r}, {row}: {text!r} "
    )
    row = row_at(index, first_row)
    raise InputError(place + reason, *remedies, column=cells.name, text=cells[index], row=row)
