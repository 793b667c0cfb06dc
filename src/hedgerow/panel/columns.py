"""Which columns are experts, and their values as numbers."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow import losses
from hedgerow._engine.experts import LARGEST
from hedgerow.errors import InputError
from hedgerow.io.frames import first_true, pick
from hedgerow.io.limits import check_size
from hedgerow.options import COMBINED, HORIZON, OFFSET, Settings

# Quantile levels that agree this far are one level, in float32 too.
LEVEL_DECIMALS = 6

_BOUND = re.compile(r"(?P<expert>.+)-(?:(?P<side>lo|hi)-(?P<level>\d+(?:\.\d+)?)|median)", re.S)
_SAVED_INDEX = re.compile(r"\s*|Unnamed: \d+(\.\d+)?|_duplicated_\d+|__index_level_\d+__")
_LABEL_TYPES = (pl.String, pl.Categorical, pl.Enum, pl.Boolean)
_COUNTER_NAMES = {"index", "level_0", "row_nr", "fold", HORIZON}
_NUMBER_LIKE = r"^\s*[-+]?[$€£]?[.,]?\d[\d.,\s]*(?:[eE][-+]?\d+)?%?\s*$"
# A shorter run of 1, 2, 3 may well be somebody's forecasts.
_SHORTEST_COUNTER = 8


class Role(NamedTuple):
    """What a column of advice is: an expert's point forecast, or one of its quantiles."""

    expert: str
    suffix: str = ""
    quantile: float | None = None


def role_of(name: str) -> Role:
    match = _BOUND.fullmatch(name)
    if match is None:
        return Role(name)
    if match["side"] is None:
        return Role(match["expert"], "-median", 0.5)
    if not 0 < (level := float(match["level"])) < 100:
        raise InputError(f"Column {name!r} needs a level between 0 and 100. Rename or drop it.")
    quantile = 0.5 + level / (200 if match["side"] == "hi" else -200)
    return Role(
        match["expert"], bound_suffix(match["side"], level), round(quantile, LEVEL_DECIMALS)
    )


def bound_suffix(side: str, level: float) -> str:
    return f"-{side}-{level:g}"


def find_advice(
    frame: pl.DataFrame, settings: Settings, experts: Collection[str], ignored: Collection[str]
) -> tuple[list[str], list[str]]:
    """The columns of advice and the columns left out, each sorted by name.

    What earlier runs took as `experts` or `ignored` stays so, however today's values look.
    """
    candidates = sorted(set(frame.columns) - settings.key_columns)
    owners = {name: role_of(name).expert for name in candidates}
    for name in candidates:
        if owners[name] == COMBINED:
            raise InputError(f"The result needs the column name {name!r}. Drop or rename it.")
    check_size(experts=len(settings.experts or set(owners.values())))
    present = {*owners, *owners.values(), *experts}
    for option, names in (("experts", settings.experts), ("prior", settings.prior)):
        for name in names:
            if name not in present:
                raise InputError(
                    f"{option}= names {name!r}, but the table has no such column. "
                    "Correct the name, or add an empty column for a model that joins later."
                )
    if chosen := set(settings.experts):
        advice = [name for name in candidates if name in chosen or owners[name] in chosen]
    else:
        advice = [
            name
            for name in candidates
            if owners[name] in experts
            or (name not in ignored and _gives_advice(frame.get_column(name), frame, settings))
        ]
    if OFFSET in (owners[name] for name in advice):
        raise InputError(f"The weights need the column name {OFFSET!r}. Drop or rename it.")
    if not advice and not frame.is_empty():
        raise InputError(
            "The table has no column of forecasts. Add a numeric column for each model, "
            "or name the columns with experts=."
        )
    check_size(cells=len(frame) * len(advice))
    return advice, sorted(set(candidates) - set(advice))


def as_numbers(column: pl.Series) -> pl.Series:
    """`column` as floats, with null or NaN where it is empty."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        texts = column.cast(pl.String).str.strip_chars()
        numbers = texts.cast(pl.Float64, strict=False)
        if (unread := numbers.is_null() & (texts != "")).any():
            row = first_true(unread)
            raise InputError(
                f"Column {column.name!r} has the text {column[row]!r} in row {row}. "
                "Replace it with a number or an empty cell, or name the models with experts=."
            )
    elif column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        numbers = column if column.dtype.is_float() else column.cast(pl.Float64)
    else:
        raise InputError(f"Column {column.name!r} holds {column.dtype}. Convert it to numbers.")
    return numbers


def check_finite(numbers: pl.Series) -> pl.Series:
    lowest, highest = numbers.min(), numbers.max()
    if any(isinstance(end, float) and abs(end) > LARGEST for end in (lowest, highest)):
        row = first_true(np.abs(numbers.cast(pl.Float64).to_numpy()) > LARGEST)
        raise InputError(
            f"Column {numbers.name!r} has {numbers[row]} in row {row}, which is infinite or "
            f"beyond {LARGEST:g}. Replace it with a smaller number or an empty cell."
        )
    return numbers


def as_array(column: pl.Series) -> np.ndarray:
    """`column` as finite float64, with NaN where it is empty."""
    return check_finite(as_numbers(column)).cast(pl.Float64).to_numpy()


def _gives_advice(column: pl.Series, frame: pl.DataFrame, settings: Settings) -> bool:
    if _SAVED_INDEX.fullmatch(column.name):
        return False
    if column.dtype in _LABEL_TYPES and isinstance(losses.resolve(settings.loss), losses.ZeroOne):
        return True
    if column.dtype.is_integer():
        return column.name not in _COUNTER_NAMES and not _counts_rows(column, frame, settings)
    if column.dtype == pl.String:
        return _holds_numbers(column)
    return column.dtype.is_numeric() or column.dtype == pl.Null


def _holds_numbers(column: pl.Series) -> bool:
    """Refuse numbers in a text column: it may be a damaged model, or a code such as "01"."""
    distinct = column.drop_nulls().unique()
    if not distinct.str.contains(_NUMBER_LIKE).any():
        return False
    as_numbers(column)
    raise InputError(
        f"Column {column.name!r} holds numbers as text (row {first_true(column.is_not_null())}). "
        "Convert it if it is a model; otherwise drop it, or name the models with experts=."
    )


def _counts_rows(column: pl.Series, frame: pl.DataFrame, settings: Settings) -> bool:
    """Whether an integer column numbers the rows, or each series' times, from 0 or 1."""
    if column.null_count() or len(column) < _SHORTEST_COUNTER or column.min() not in (0, 1):
        return False
    first, last = map(int, (column.to_numpy().min(), column.to_numpy().max()))
    count = last - first + 1
    if not _SHORTEST_COUNTER <= count <= len(column):
        return False
    if count == len(column):
        return column.n_unique() == count
    ids = [name for name in settings.id_col if name in frame]
    if not ids:
        return False
    rows = pick(frame, list(dict.fromkeys([*ids, settings.time_col, column.name])))
    step = pl.col(settings.time_col).rank("dense").over(ids) - 1 + first
    # One series is enough to clear nearly every model of counts, and spares a pass over all.
    one_series = rows.filter(rows[ids[0]].eq_missing(rows[ids[0]].head(1)))
    return all((part.select(step)[:, 0] == part[column.name]).all() for part in (one_series, rows))
