"""Forecast hubs in the hubverse format.

A hub's model output is a long table: task columns (a round's date, a target date, a location and so
on), `output_type`, `output_type_id` and `value`. Each model has a folder with a file per round.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from hedgerow.errors import InputError
from hedgerow.io.files import read_table, write_tables
from hedgerow.io.frames import to_polars
from hedgerow.io.long import from_long
from hedgerow.io.text.dates import to_times
from hedgerow.io.text.numbers import to_numbers
from hedgerow.staging import local_path

_ROUND_COLUMNS = ("reference_date", "origin_date", "forecast_date")
_DATE_COLUMNS = ("target_end_date", "target_date", "date")
_OUTCOME_COLUMNS = ("observation", "oracle_value", "value")
_OUTPUT_COLUMNS = ("model_id", "output_type", "output_type_id", "value")
_ID_COLUMNS = {"quantile": "quantile", "pmf": "class", "mean": None, "median": None}
_TEXT_COLUMNS = ("model_id", "location", "target", "age_group", "horizon", "output_type_id")


def read_hubverse(
    source: Any,
    observations: Any = None,
    *,
    lag: int,
    output_type: str = "quantile",
    target: str | None = None,
    horizons: Sequence[int] | None = None,
) -> pl.DataFrame:
    """A hub's forecasts as the table that `backtest` takes, with a column per model.

    Args:
        source: A hub's folder, its `model-output` folder, or a file or table with `model_id`.
        observations: The hub's time series or oracle output, as a file or table. Of several
            versions (`as_of`) the first is taken, as the later ones were not yet known.
        lag: The days from the last outcome that forecasters knew to the round's date. A round's
            date can lie after the day of submission, so it is no cutoff and `lag` has no default.
        output_type: `"quantile"`, `"pmf"`, `"mean"` or `"median"`.
        target, horizons: Take only these.
    """
    if output_type not in _ID_COLUMNS:
        raise InputError(f"output_type= is one of {', '.join(_ID_COLUMNS)}, not {output_type!r}.")
    if lag < 0:
        raise InputError(f"lag= counts days before the round's date, so it cannot be {lag}.")
    chosen = {"output_type": [output_type], "target": target and [target], "horizon": horizons}
    long = _model_output(source, {name: kept for name, kept in chosen.items() if kept})
    round_col, date_col = _find(long, _ROUND_COLUMNS), _find(long, _DATE_COLUMNS)
    tasks = [name for name in long.columns if name not in _OUTPUT_COLUMNS]
    series = sorted(set(tasks) - {round_col, date_col, "horizon"})
    long = _with_dates(long, round_col, date_col).with_columns(
        unique_id=pl.concat_str(series or [pl.lit("all")], separator="/", ignore_nulls=True),
        ds=date_col,
        cutoff=pl.col(round_col) - pl.duration(days=lag),
    )
    _check_times(long, date_col, lag)
    if id_col := _ID_COLUMNS[output_type]:
        ids = long["output_type_id"]
        long = long.with_columns((_numbers(ids) if id_col == "quantile" else ids).alias(id_col))
    wide = from_long(long, "model_id", "value", keep=[*tasks, "output_type"])
    if observations is not None:
        wide = _with_outcomes(wide, _table(observations), series, output_type)
    # As categories, a location "01" or a horizon "2" cannot be mistaken for an expert's number.
    return wide.with_columns(pl.col(*{*tasks} - {round_col, date_col}).cast(pl.Categorical))


def write_hubverse(
    forecasts: Any, folder: str | os.PathLike[str], model_id: str, column: str = "Combined"
) -> list[Path]:
    """Write `column` as `folder/model_id/ROUND-model_id.csv`, a file per round; return the paths.

    `forecasts` is a table from `read_hubverse` after a run, and `folder` the hub's `model-output`.
    """
    if not re.fullmatch(r"[\w+]+-[\w+]+", model_id):
        raise InputError(f"A hub's model_id has the form team-model, unlike {model_id!r}.")
    home, table = local_path(folder) / model_id, to_polars(forecasts)
    round_col, date_col = _find(table, _ROUND_COLUMNS), _find(table, _DATE_COLUMNS)
    for name in ("output_type", column):
        _find(table, [name])
    categories = table.select(cs.categorical() | cs.enum()).columns
    ids = [name for name in ("quantile", "class") if name in table.columns]
    output = table.select(
        pl.col(round_col, date_col).cast(pl.Date),
        *(pl.col(name).cast(pl.String) for name in categories if name not in ("class", "y")),
        "output_type",
        output_type_id=pl.col(ids[0]) if ids else pl.lit("NA"),
        value=pl.col(column).fill_nan(None),
    ).drop_nulls("value")
    home.mkdir(parents=True, exist_ok=True)
    rounds = output.partition_by(round_col, as_dict=True)
    files = {home / f"{day}-{model_id}.csv": rows for (day,), rows in sorted(rounds.items())}
    write_tables(files)
    return list(files)


def _model_output(source: Any, chosen: dict[str, Any]) -> pl.DataFrame:
    if isinstance(source, str | os.PathLike) and (root := local_path(source)).is_dir():
        inner = root / "model-output"
        files = sorted((inner if inner.is_dir() else root).glob("*/*"))
        files = [file for file in files if file.suffix.lower() in (".csv", ".parquet")]
        if not files:
            raise InputError(f"{source} has no model folders with .csv or .parquet files.")
        tables = (_table(file).with_columns(model_id=pl.lit(file.parent.name)) for file in files)
    else:
        tables = (table for table in [_table(source)])
    long = pl.concat([_choose(table, chosen) for table in tables], how="diagonal")
    if long.is_empty():
        raise InputError(f"No forecast matches {chosen}.")
    return long


def _choose(table: pl.DataFrame, chosen: dict[str, Any]) -> pl.DataFrame:
    """The chosen rows, with all but `value` as text, since teams' files differ in their types."""
    for name in (*_OUTPUT_COLUMNS, *chosen):
        _find(table, [name])
    dates = [name for name in (*_ROUND_COLUMNS, *_DATE_COLUMNS) if name in table.columns]
    table = table.with_columns((cs.by_name(dates) & cs.datetime()).cast(pl.Date))
    table = table.with_columns(pl.exclude("value").cast(pl.String))
    if "horizon" in table.columns:
        table = table.with_columns(pl.col("horizon").str.strip_suffix(".0"))
    table = table.filter(pl.col(name).is_in(list(map(str, kept))) for name, kept in chosen.items())
    return table.with_columns(_numbers(table["value"]))


def _table(source: Any) -> pl.DataFrame:
    if not isinstance(source, str | os.PathLike):
        return to_polars(source)
    dates = (*_ROUND_COLUMNS, *_DATE_COLUMNS, "as_of")
    return read_table(source, text=(*_TEXT_COLUMNS, *dates), experts=["value"], decimal=".")


def _numbers(column: pl.Series) -> pl.Series:
    parsed = to_numbers(column, ".", None, required=True) if column.dtype == pl.String else None
    return (column if parsed is None else parsed).cast(pl.Float64)


def _with_dates(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    table = table.with_columns(
        to_times([table[n] for n in names if table[n].dtype == pl.String], None, "ymd")
    )
    return table.with_columns(pl.col(*names).cast(pl.Date))


def _check_times(long: pl.DataFrame, date_col: str, lag: int) -> None:
    if long["ds"].has_nulls():
        raise InputError(
            f"Some forecasts have no {date_col}, as for a season's peak. "
            "Choose a target that has one with target=."
        )
    known = long.filter(pl.col("ds") <= pl.col("cutoff"))
    if known.height:
        raise InputError(
            f"With lag={lag}, {known['ds'][0]} was already known when {known['model_id'][0]} "
            "forecast it. Leave such forecasts out with horizons=, or raise the lag."
        )


def _with_outcomes(
    wide: pl.DataFrame, observed: pl.DataFrame, series: list[str], output_type: str
) -> pl.DataFrame:
    date_col, outcome_col = _find(observed, _DATE_COLUMNS), _find(observed, _OUTCOME_COLUMNS)
    versions = ["as_of"] if "as_of" in observed.columns else []
    observed = _with_dates(observed, date_col, *versions)
    outcome = _numbers(observed[outcome_col]).fill_nan(None)
    observed = observed.with_columns(ds=date_col, y=outcome).drop_nulls("y")
    if output_type == "pmf":
        _find(observed, ["output_type_id"])
        observed = observed.filter(output_type="pmf", y=1).with_columns(y="output_type_id")
    elif "output_type" in observed.columns:
        observed = observed.filter(pl.col("output_type").is_in(["quantile", "mean", "median"]))
    labels = [name for name in (*series, "horizon") if name in observed.columns and name in wide]
    if output_type != "pmf" and "horizon" in labels:
        labels.remove("horizon")  # Only a category, such as a trend, can depend on the horizon.
    keys = [*labels, "ds"]
    observed = observed.with_columns(cs.by_name(labels).cast(pl.String)).select(
        *keys, *versions, "y"
    )
    if versions:
        observed = observed.filter(pl.col("as_of") == pl.col("as_of").min().over(keys))
    observed = observed.unique().join(wide.select(keys), on=keys, how="semi", nulls_equal=True)
    repeated = observed.filter(observed.select(keys).is_duplicated())
    if repeated.height:
        place = repeated.select(pl.col(keys).cast(pl.String)).row(0, named=True)
        raise InputError(f"The observations have several values for {place}. Keep one.")
    return wide.join(observed, on=keys, how="left", maintain_order="left", nulls_equal=True)


def _find(table: pl.DataFrame, names: Sequence[str]) -> str:
    for name in names:
        if name in table.columns:
            return name
    raise InputError(
        f"A hub's table needs the column {' or '.join(map(repr, names))}, but this one has "
        f"{', '.join(map(repr, table.columns))}. Rename or add one."
    )
