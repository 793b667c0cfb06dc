"""A user's own sequence, from a file."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.files import read_table
from hedgerow.io.files.header import UNNAMED

_LAYOUT = "give a header row of names, then a row per round with a column of losses per expert"
_COUNTERS = ("round", "t", "time", "step", "index", "ds", "date")


def read_losses(source: str) -> np.ndarray:
    """The rows in the file's order, without a column that only numbers or dates the rounds."""
    try:
        table = read_table(source, target_col="")
    except InputError as error:
        if "count" not in error.facts:  # Only a repeated name hints at losses in the header.
            raise
        raise _refusal(source, "the first row repeats a name or holds losses.") from None
    losses = table.drop(column.name for column in table if _is_counter(column))
    if losses.is_empty():
        raise _refusal(source, "it holds no losses.")
    names = pl.Series(losses.columns).str.replace(",", ".").cast(pl.Float64, strict=False)
    if losses.width == table.width and not names.has_nulls():
        raise _refusal(source, "the first row holds numbers.")
    for column in losses:
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            raise _refusal(source, f"column {column.name!r} holds no numbers.")
    return losses.cast(pl.Float64).to_numpy()


def _is_counter(column: pl.Series) -> bool:
    is_named_so = column.name.lower() in _COUNTERS or column.name.startswith(UNNAMED)
    counts = column.dtype.is_numeric() and len(column) > 2 and column[0] in (0, 1)
    return (
        is_named_so
        or column.dtype.is_temporal()
        or (counts and column.diff().eq(1).sum() == len(column) - 1)
    )


def _refusal(source: str, cause: str) -> InputError:
    return InputError("{source}: {cause_text}", _LAYOUT, source=source, cause_text=cause)
