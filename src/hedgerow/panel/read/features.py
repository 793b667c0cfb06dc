"""The columns of `features=` as numbers."""

import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from hedgerow._engine.experts import LARGEST
from hedgerow.errors import InputError, Row
from hedgerow.io.frames import first_true, require
from hedgerow.rules.base import CATEGORY


def read_features(frame: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    """A row for each of the table's, with NaN where a cell is empty."""
    features = np.empty((len(frame), len(names)))
    for place, name in enumerate(sorted(names) if len(frame) else ()):
        features[:, place] = _numbers(require(frame, name, "features")).to_numpy()
    return features


def _numbers(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        cause = "Column {column!r} holds {type}, and a feature is a number or a category."
        raise InputError(cause, "convert it", column=column.name, type=column.dtype)
    if column.dtype.is_temporal():
        column = (
            column.dt.epoch() if column.dtype in (pl.Date, pl.Datetime) else column.to_physical()
        )
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        numbers = column.cast(pl.Float64)
        if (huge := (numbers.abs() > LARGEST) & numbers.is_not_nan()).any():
            raise InputError(
                "Column {column!r} has {value} in {row}.",
                "replace it with a smaller number or an empty cell",
                column=column.name,
                value=numbers[first_true(huge)],
                row=Row(first_true(huge)),
            )
        return numbers
    # A file may spell True in any case.
    texts = (
        column.cast(pl.String)
        .str.replace(r"^(?i)true$", "true")
        .str.replace(r"^(?i)false$", "false")
    )
    distinct = texts.drop_nulls().unique()
    codes = pl.Series(
        [CATEGORY * (1 + zlib.crc32(text.encode())) for text in distinct], dtype=pl.Float64
    )
    return texts.replace_strict(distinct, codes, default=None, return_dtype=pl.Float64)
