"""The columns of `weight_col=` and `bounds=` as numbers."""

from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError, Row
from hedgerow.io.frames import first_true, require
from hedgerow.options import Settings
from hedgerow.panel.read.columns import as_array

UNWEIGHED = "There is an outcome for {place}, but no weight in a column {column!r}."
_HEAVIEST = 1e30  # so that the square of a weighted loss stays finite


def read_weights(frame: pl.DataFrame, settings: Settings) -> np.ndarray | None:
    """NaN where the table gives none. The other table may, by the time that the outcome comes."""
    if (name := settings.weight_col) is None:
        return None
    weights = _numbers(frame.get_column(name)) if name in frame else no_weights(frame)
    if (wrong := (weights < 0) | (weights > _HEAVIEST)).any():
        raise InputError(
            "Column {column!r} has the weight {value:g} in {row}.",
            "give a weight from 0 to {most:g}",
            column=name,
            value=weights[first_true(wrong)],
            row=Row(first_true(wrong)),
            most=_HEAVIEST,
        )
    return weights


def read_bounds(frame: pl.DataFrame, settings: Settings) -> tuple[Any, Any]:
    """Each row's floor and ceiling, which are infinite where there is none; or two Nones."""
    if not settings.bounds:
        return None, None

    def read(end: float | str | None, unbounded: float) -> np.ndarray:
        if isinstance(end, str) and len(frame):
            values = _numbers(require(frame, end, "bounds"))
            return np.where(np.isnan(values), unbounded, values)
        return np.full(len(frame), end if isinstance(end, float) else unbounded)

    floor, ceiling = map(read, settings.bounds, (-np.inf, np.inf))
    if (crossed := floor > ceiling).any():
        row = first_true(crossed)
        raise InputError(
            "The bounds cross in {row}: the lower is {low:g} and the upper {high:g}.",
            "correct column {column!r}",
            row=Row(row),
            low=floor[row],
            high=ceiling[row],
            column=[end for end in settings.bounds if isinstance(end, str)][-1],
        )
    return floor, ceiling


def no_weights(frame: pl.DataFrame) -> np.ndarray:
    return np.full(len(frame), np.nan)


def _numbers(column: pl.Series) -> np.ndarray:
    try:
        return as_array(column)
    except InputError as error:
        error.args = error.args[:2]  # The other remedies are for a column that may be a model.
        raise
