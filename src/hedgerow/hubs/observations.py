"""Each version of each outcome, matched to the forecasts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.hubs.config import DATES
from hedgerow.hubs.files import ROUND
from hedgerow.hubs.forecasts import DAY, ORIGIN, Forecasts
from hedgerow.hubs.sources import FACTS, Observations, Reader, sources_in

_NEW_SEASON = timedelta(days=62)


class Observed(NamedTuple):
    """A class is given as its place among the ids.

    Attributes:
        forecasts: With their dates as the observations have them.
        versions: The `task`, `DAY` and `FACTS` of each version of a forecast's outcome.
        history: The `unique_id`, `DAY` and `FACTS` of the series' observations, forecast or not.
    """

    forecasts: Forecasts
    versions: pl.DataFrame
    history: pl.DataFrame
    notes: list[str]


def observe(forecasts: Forecasts, observations: Observations) -> Observed:
    reader, sources = Reader(forecasts, observations), sources_in(observations.place)
    tables = reader.read([source for source in sources if source.rank > 0])
    if not any(table["as_of"].count() for table in tables):
        tables += reader.read([source for source in sources if source.rank <= 0], bool(tables))
    # An archive that ended long before the first round would keep every outcome unknown.
    first: Any = forecasts.tasks[DAY].min()
    recent = [t for t in tables if t["as_of"].fill_null(first).ge(first - _NEW_SEASON).any()]
    tables = recent or tables
    if not tables and forecasts.tasks[ROUND].n_unique() == 1 and reader.has_seen_data:
        nothing = pl.DataFrame(
            schema={"task": pl.UInt32, "unique_id": pl.String, DAY: pl.Date, **FACTS}
        )
        return Observed(forecasts, nothing.drop("unique_id"), nothing.drop("task"), reader.damaged)
    if not tables:
        reader.refuse()
    forecasts = _as_observed(forecasts, tables)
    tasks, alike = forecasts.tasks.with_row_index("task"), dict[Any, list[pl.DataFrame]]()
    for table in tables:
        alike.setdefault(tuple(n for n in table.columns if n not in FACTS), []).append(table)
    joined = {keys: pl.concat(group) for keys, group in alike.items()}
    versions = pl.concat(
        tasks.select("task", *keys).join(table, keys).select("task", DAY, *FACTS)
        for keys, table in joined.items()
    )
    if versions.is_empty():
        _refuse_unmatched(forecasts, tables)
    notes = sorted(reader.damaged)
    if not any(table["as_of"].count() for table in tables):
        notes.append("The observations have no vintages, so learning saw later revisions.")
    elif not versions["as_of"].count():
        versions = versions.with_columns(published=pl.date(9999, 1, 1))  # No vintage has them yet.
    versions = versions.unique()
    kept = _without_clashes(versions, forecasts)
    if lost := versions["task"].n_unique() - kept["task"].n_unique():
        notes.append(f"Forecasts whose outcome has two values are not scored ({lost:,}).")
    history = pl.concat(_history(forecasts, table) for table in joined.values())
    return Observed(forecasts, kept, history, notes)


def _history(forecasts: Forecasts, table: pl.DataFrame) -> pl.DataFrame:
    """The first version of each observation of each series that is forecast."""
    names = forecasts.tasks.select(*forecasts.series, forecasts.names(False)).unique()
    keys = [name for name in forecasts.series if name in table]
    table = table.filter(pl.col("as_of").eq_missing(pl.col("as_of").min().over(*keys, DAY)))
    found = names.join(table, keys) if keys else names.join(table, how="cross")
    return found.select("unique_id", DAY, *FACTS)


def _as_observed(forecasts: Forecasts, tables: Sequence[pl.DataFrame]) -> Forecasts:
    """Where dates are counted from the origin, a week or a month takes the observations' date."""
    question, day = forecasts.question, pl.col(DAY)
    if {*DATES, question.date_col}.intersection(forecasts.columns):
        return forecasts
    observed = pl.concat(table[DAY].unique() for table in tables).drop_nulls()
    if question.unit == "week" and observed.dt.weekday().n_unique() == 1:
        day += pl.duration(days=(observed.dt.weekday()[0] - day.dt.weekday() + 3) % 7 - 3)
    elif question.unit == "month" and observed.equals(observed.dt.month_end()):
        day = day.dt.month_end()
    elif question.unit == "month" and observed.equals(observed.dt.month_start()):
        day = day.dt.month_start()
    return replace(forecasts, tasks=forecasts.tasks.with_columns(day))


def _refuse_unmatched(forecasts: Forecasts, tables: Sequence[pl.DataFrame]) -> None:
    """Unless the season has only just begun, and the observations lead up to its first date."""
    tasks, observed = forecasts.tasks, pl.concat(tables, how="diagonal")
    series = [name for name in forecasts.series if name in observed]
    own = observed.join(tasks, series, "semi") if series else observed
    last: Any = own[DAY].max()
    first, latest = tasks.select(pl.col(DAY).min(), pl.col(ORIGIN).max()).row(0)
    if last is not None and (latest or first) - _NEW_SEASON <= last < first:
        return
    ours, theirs = (
        ", ".join(map(str, table.select(*series, DAY).sort(DAY, *series).row(-1)))
        for table in (tasks, observed)
    )
    raise InputError(
        "No observation matches any forecast. The last forecast is for {ours}, and the last "
        "observation is of {theirs}.",
        "spell the series and the dates alike",
        "name other files with {observations}",
        ours=ours,
        theirs=theirs,
    )


def _without_clashes(versions: pl.DataFrame, forecasts: Forecasts) -> pl.DataFrame:
    """A version that has two values has none. If most do, a column that parts them is missing."""
    clashes = versions.select(pl.len().over("task", "as_of", "rank") > 1).to_series()
    if 2 * clashes.sum() > len(versions):
        task = versions.filter(clashes).select(pl.col("task").min()).item()
        place = forecasts.tasks.select(*forecasts.series, DAY).row(task)
        raise InputError(
            "The observations have several values for {place}.",
            "keep one",
            "name the files that hold the right ones with {observations}",
            place=", ".join(map(str, place)),
        )
    return versions.filter(~clashes)
