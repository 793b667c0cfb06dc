"""The long layout: a row per model, with a model column and a value column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError, Row
from hedgerow.io.conventions import is_point_word, parse, standard_suffix
from hedgerow.io.frames import first_true, like, require, to_polars
from hedgerow.options import as_names


def from_long(
    table: Any,
    model_col: str = "model",
    value_col: str = "value",
    *,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    cutoff_col: str = "cutoff",
    target_col: str = "y",
    known_col: str | None = None,
    keep: Sequence[str] = (),
) -> Any:
    """A long table as the wide one that `backtest` takes, with a column per model.

    Rows are matched on the series, time, cutoff, `quantile` and `class` columns, and on those in
    `keep`. The outcome may stand on any or all of the matching rows. Bounds and quantiles beside
    the value, such as `p90`, become each model's. Other columns are left out, so that none is taken
    for a model. A model without a row sleeps there.
    """
    wanted = {*as_names(id_col), time_col, cutoff_col, "quantile", "class", *as_names(keep)}
    long = to_polars(table, keys={*wanted, model_col})
    require(long, model_col, "model_col")
    require(long, value_col, "value_col")
    require(long, time_col, "time_col")
    keys = [name for name in long.columns if name in wanted]
    shared = [name for name in long.columns if name in (target_col, known_col)]
    values = {"": long[value_col]} | _bounds(long, value_col, {*keys, *shared, model_col})
    if "quantile" in keys and long.schema["quantile"].is_float():
        # One model's 0.15000000000000002 is another's 0.15.
        long = long.with_columns(pl.col("quantile").round(9))
    return like(table, widen(long, keys, shared, long[model_col].cast(pl.String), values))


def widen(
    long: pl.DataFrame,
    keys: Sequence[str],
    shared: Sequence[str],
    models: pl.Series,
    values: Mapping[str, pl.Series],
) -> pl.DataFrame:
    """A row for each key, and a column for each model and each ending that `values` has."""
    groups = long.select(keys).with_row_index("__row").select(pl.col("__row").min().over(keys))
    firsts = groups.to_series().to_numpy()
    is_first = firsts == np.arange(long.height)
    rows = (np.cumsum(is_first) - 1)[firsts]
    wide = long.select(keys).filter(is_first)
    wide = wide.with_columns(_shared(long[name], rows, wide.height) for name in shared)
    sources = _sources(models, rows, wide)
    padded = {end: pl.concat([each, each.clear(1)]).rechunk() for end, each in values.items()}
    columns = {
        (model, end): column.gather(own).alias(model + end)
        for model, own in sources.items()
        for end, column in padded.items()
    }
    return wide.hstack([each for (_, end), each in columns.items() if not end or each.count()])


def _bounds(long: pl.DataFrame, value_col: str, taken: set[str]) -> dict[str, pl.Series]:
    """The bounds and quantiles beside the value column, by the ending that says what they are."""
    numbers = [c.name for c in long if c.dtype.is_numeric() and c.name not in taken]
    # Whatever its name, the value column is the point forecast of `0.9` or `lower`.
    found = parse([*numbers, "mean"], [value_col]) if "quantile" not in long else {}
    return {
        standard_suffix(role): long[name]
        for name, role in sorted(found.items())
        if role.suffix and (role.expert == value_col or is_point_word(role.expert))
    }


def to_long(
    table: Any, models: Sequence[str], model_col: str = "model", value_col: str = "value"
) -> Any:
    """The columns `models` stacked into one, beside all other columns. Empty cells get no row."""
    wide = to_polars(table)
    for name in models:
        require(wide, name, "models")
    others = [name for name in wide.columns if name not in models]
    long = wide.unpivot(list(models), index=others, variable_name=model_col, value_name=value_col)
    return like(table, long.filter(_without_nan(long[value_col]).is_not_null()))


def _shared(column: pl.Series, rows: np.ndarray, height: int) -> pl.Series:
    """The one value that each wide row's long rows agree on."""
    column = _without_nan(column)
    given = column.is_not_null().arg_true().to_numpy()
    sources = np.full(height, len(column))
    sources[rows[given]] = given
    chosen = pl.concat([column, column.clear(1)]).gather(sources)
    clashes = (chosen.gather(rows) != column).arg_true()
    if len(clashes):
        one, other = clashes[0], int(sources[rows[clashes[0]]])
        raise InputError(
            "Column {column!r} is {first} in {one} but {second} in {other}, for the same "
            "series and time.",
            "correct one",
            "name the column that tells the series apart with {id_col}",
            column=column.name,
            one=Row(one),
            other=Row(other),
            first=column[one],
            second=column[other],
        )
    return chosen


def _sources(models: pl.Series, rows: np.ndarray, wide: pl.DataFrame) -> dict[str, np.ndarray]:
    """For each model, the long row of each wide one. Polars' `pivot` takes a pass for each."""
    if models.has_nulls():
        cause, row = "Column {column!r} is empty in {row}.", Row(first_true(models.is_null()))
        raise InputError(cause, "name the model", column=models.name, row=row)
    names = models.unique().sort()
    if taken := set(names) & set(wide.columns):
        raise InputError(f"A model is named {min(taken)!r}, as a column is. Rename the model.")
    cells = models.cast(pl.Enum(names)).to_physical().to_numpy().astype(int) * wide.height + rows
    positions = np.arange(len(models))
    sources = np.full(len(names) * wide.height, len(models))
    sources[cells] = positions
    repeated = np.flatnonzero(sources[cells] != positions)
    if len(repeated):
        one = int(repeated[0])
        raise InputError(
            "The forecast of {model!r} is in {one} and in {other}, for the same {keys}.",
            "delete one",
            "name the column that tells them apart with {id_col} or {cutoff_col}",
            model=models[one],
            one=Row(one),
            other=Row(int(sources[cells[one]])),
            keys=", ".join(wide.columns),
        )
    return dict(zip(names, sources.reshape(len(names), wide.height), strict=True))


def _without_nan(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() else column
