"""Which columns of a tool's table say what a row is about: its series, time, cutoff and model."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.io import times
from hedgerow.io.conventions import is_saved_index
from hedgerow.io.gathering.shapes import LABEL, PLACE
from hedgerow.io.text.dates import to_times

# The keys' names inside this package, which no model has.
SERIES, TIME, CUTOFF, WINDOW = "(series)", "(time)", "(cutoff)", "(window)"
MODEL, OUTCOME = "(model)", "(outcome)"
BETWEEN_IDS = "\x1f"

# What tools call them, the surest first.
SERIES_NAMES = ("unique_id", "item_id", "segment", "series_id", "series", "id", "level")
TIME_NAMES = ("ds", "timestamp", "forecast_timestamp", "datetime", "date", "time")
PERIOD_NAMES = ("hour", "day", "week", "month", "quarter", "year", "period")
CUTOFF_NAMES = ("cutoff", "cutoff_date", "cutoff_time", "origin_date", "forecast_origin")
MODEL_NAMES = (".model", "model", "model_name", "model_id")
_WINDOW_NAMES = ("fold", "fold_number", ".id", "window")
_TARGET_NAME = "target_name"  # Chronos' column that says what was forecast
_STATUS = "ai_forecast_status"  # BigQuery's

_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_DATE_LIKE = r"^\s*(\d{4}[-/. ]\w|\d\d?[-/. ]\w+[-/. ]\d\d|[A-Za-z]{3,9}[- ]\d)"
_DISTRIBUTION = r"^[\w.]*[(\[].*\d.*[)\]][\d.]*$"  # fable's `N(608, 978)` and `[1, 2]80`


class Names(NamedTuple):
    """What the user has said about the columns. A table that lacks one may have its tool's."""

    id_col: tuple[str, ...] = ()
    time_col: str | None = None
    cutoff_col: str | None = None
    target_col: str | None = None
    model_col: str | None = None
    keep: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    date_order: str | None = None


def with_keys(table: pl.DataFrame, names: Names, known_series: Collection[str]) -> pl.DataFrame:
    """The table with its keys under this package's names, and without spare text and indexes.

    `known_series` are the ids that other tables have.
    """
    table = pl.DataFrame([column for column in table if column.name not in names.ignore])
    table = _with_times(table, names)
    ids = named_ids(table, names)
    model = named(table, [names.model_col, *MODEL_NAMES, *[LABEL] * bool(ids)], besides=ids)
    window = named(table, _WINDOW_NAMES, besides=ids)
    table = table.rename({old: new for old, new in ((model, MODEL), (window, WINDOW)) if old})
    ids = ids or _likely_ids(table, names, known_series)
    if _TARGET_NAME in table and table[_TARGET_NAME].n_unique() > 1:
        ids.append(_TARGET_NAME)
    if ids:
        table = table.with_columns(series_of(table, ids, names)).drop(ids)
    return pl.DataFrame([column for column in table if not _is_spare(column, names)])


def named_ids(table: pl.DataFrame, names: Names) -> list[str]:
    if names.id_col and set(names.id_col) <= set(table.columns):
        return list(names.id_col)
    fractions = [c.name for c in table if c.name.casefold() in SERIES_NAMES and _has_fractions(c)]
    found = named(table, SERIES_NAMES, besides=fractions)
    return [found] if found else []


def series_of(table: pl.DataFrame, ids: list[str], names: Names) -> pl.Series:
    """As text, so that 1 in one table is "1" in another."""
    for column in map(table.get_column, ids):
        if column.has_nulls():
            raise InputError(
                "Column {column!r} has empty or merged cells.",
                "give each row its series",
                column=column.name,
            )
    between = BETWEEN_IDS if names.id_col[1:] else "/"
    texts = (_as_text(table.get_column(name)) for name in ids)
    return pl.select(pl.concat_str(texts, separator=between).alias(SERIES)).to_series()


def named(table: pl.DataFrame, wanted: Iterable[str | None], besides: Collection = ()) -> str:
    """The first of these that the table has, in any case, or ""."""
    own = {name.casefold(): name for name in table.columns if name not in besides}
    return next((own[name.casefold()] for name in wanted if name and name.casefold() in own), "")


def _with_times(table: pl.DataFrame, names: Names) -> pl.DataFrame:
    cutoff = named(table, [names.cutoff_col, *CUTOFF_NAMES])
    taken = {cutoff, *names.keep, *named_ids(table, names), LABEL}
    dated = [column.name for column in table if column.name not in taken and _holds_times(column)]
    time = named(table, [names.time_col, *TIME_NAMES], besides=[cutoff])
    indexes = [name for name in table.columns if is_saved_index(name) or name == "index"]
    if not time and dated and (len(dated) == 1 or set(dated) <= set(indexes)):
        time = dated[-1]
    if not (time or dated):
        counted = [name for name in indexes if _counts_on(table[name])]
        time = named(table, PERIOD_NAMES) or "".join(counted[-1:])
    if not time:
        raise InputError(
            "It is not clear which column holds the times: {columns}.",
            "name it with {time_col}",
            columns=", ".join(map(repr, dated or table.columns)),
        )
    others = [name for name in dated if name != time and name.casefold() not in PERIOD_NAMES]
    if not cutoff and others[:1] and others[0] in indexes:  # the keys of a `pd.concat`
        cutoff = others[0]
    elif not cutoff and others:
        raise InputError(
            "Column {column!r} could be the cutoff, beside the times in {time!r}.",
            "name the two with {time_col} and {cutoff_col}",
            "leave it out with {ignore}",
            column=others[0],
            time=time,
        )
    found = {new: table.get_column(old) for new, old in ((TIME, time), (CUTOFF, cutoff)) if old}
    texts = {new: c.cast(pl.String) for new, c in found.items() if c.dtype in _TEXT_TYPES}
    found |= zip(texts, to_times(list(texts.values()), None, names.date_order), strict=True)
    kept = [column for column in table if column.name not in {time, cutoff, *dated}]
    return pl.DataFrame([*kept, *(times.parse(column).alias(new) for new, column in found.items())])


def _counts_on(index: pl.Series) -> bool:
    """Whether an index goes on from a series' past, and does not just number the rows."""
    return index.dtype.is_integer() and bool((index > 1).all())


def _holds_times(column: pl.Series) -> bool:
    if column.dtype not in _TEXT_TYPES:
        return column.dtype in (pl.Date, pl.Datetime)
    some = column.drop_nulls().head(100).cast(pl.String)
    if some.is_empty() or not some.str.contains(_DATE_LIKE).all():
        return False
    try:
        to_times([some], None, None)
    except InputError as error:
        return "date_order" in error.options()
    return True


def _likely_ids(table: pl.DataFrame, names: Names, known_series: Collection[str]) -> list[str]:
    """A column that holds other tables' ids, or else all the text, as fable's keys are."""
    free = [c for c in table if c.name not in (TIME, CUTOFF, WINDOW, MODEL, PLACE, *names.keep)]
    texts = [column for column in free if _is_label(column)]
    numbers = [c for c in free if c.dtype.is_integer() and not is_saved_index(c.name)]
    for column in (*texts, *numbers) if known_series else ():
        is_known = _as_text(column).unique().is_in(list(known_series))
        if is_known.any() if column.dtype in _TEXT_TYPES else is_known.all():
            return [column.name]
    return sorted(column.name for column in texts)


def _is_label(column: pl.Series) -> bool:
    if column.dtype not in _TEXT_TYPES or column.has_nulls() or _is_about_the_run(column.name):
        return False
    texts = column.unique().cast(pl.String)
    return not (texts.str.contains(_DISTRIBUTION).all() or _has_fractions(column))


def _is_about_the_run(name: str) -> bool:
    return name in (_TARGET_NAME, _STATUS) or name.casefold() in PERIOD_NAMES


def _is_spare(column: pl.Series, names: Names) -> bool:
    if column.name in (SERIES, TIME, CUTOFF, WINDOW, MODEL, PLACE, *names.keep):
        return False
    if column.name in (_TARGET_NAME, _STATUS):
        return True
    if column.dtype in _TEXT_TYPES and _has_fractions(column):
        cause = "Column {column!r} holds numbers as text."
        raise InputError(cause, "convert it", "leave it out with {ignore}", column=column.name)
    if column.dtype in _TEXT_TYPES:
        return not re.fullmatch(r"[\d.]+%", column.name)  # fable's intervals are text.
    is_count = column.name.casefold() in (*PERIOD_NAMES, "index", "level_0", "horizon", "step")
    is_number = column.dtype.is_numeric() or column.dtype == pl.Null
    return not is_number or is_saved_index(column.name) or (is_count and column.dtype.is_integer())


def _has_fractions(column: pl.Series) -> bool:
    if column.dtype in _TEXT_TYPES:
        column = column.head(100).cast(pl.String).cast(pl.Float64, strict=False)
    return column.dtype.is_float() and bool((column.fill_nan(None) % 1 > 0).any())


def _as_text(column: pl.Series) -> pl.Series:
    is_whole = column.dtype.is_float() and not _has_fractions(column)
    return (column.cast(pl.Int64, strict=False) if is_whole else column).cast(pl.String)
