"""Which version of each outcome a round could have known. A hub's look-ahead is decided here."""

from datetime import date

import polars as pl

from hedgerow.hubs.files import ROUND
from hedgerow.hubs.forecasts import DAY, Forecasts
from hedgerow.io import times
from hedgerow.options import Settings


def cutoffs_of(forecasts: Forecasts) -> pl.Series:
    days = {name: each.cutoff for name, each in forecasts.question.rounds.items()}
    return forecasts.tasks[ROUND].replace_strict(days, return_dtype=pl.Date).alias("cutoff")


def as_known_then(forecasts: Forecasts, versions: pl.DataFrame, delay: object) -> pl.DataFrame:
    """For each task: `known`, the first cutoff that had its outcome, and `y`, as it stood then."""
    earliest = with_known(forecasts, versions, delay).filter(
        pl.col("known") == pl.col("known").min().over("task")
    )
    return latest(earliest, len(forecasts.tasks)).select("known", "y")


def with_known(forecasts: Forecasts, versions: pl.DataFrame, delay: object) -> pl.DataFrame:
    """The versions, each with `known`: the first cutoff that had it, or null if none did."""
    rounds = _rounds(forecasts)
    if versions["as_of"].count():
        versions = versions.drop_nulls("as_of")  # The others are final values.
    over = versions["as_of"].fill_null(versions[DAY])
    if (length := Settings(delay=delay).delay) is not None:  # type: ignore[arg-type]
        length = f"{length}d" if isinstance(length, int) else length
        assumed = rounds["cutoff"].search_sorted(times.later(over, length, "delay").dt.date())
    else:
        assumed = rounds["published_before"].search_sorted(over, "right")
    stated = rounds["cutoff"].search_sorted(versions["published"])
    published = pl.when(pl.col("published").is_null()).then(assumed).otherwise(stated)
    first = pl.max_horizontal(published, pl.lit(rounds["limit"].search_sorted(versions[DAY])))
    places = versions.select(first).to_series()
    return versions.with_columns(known=rounds["cutoff"].extend_constant(None, 1).gather(places))


def latest(versions: pl.DataFrame, count: int) -> pl.DataFrame:
    """For each of `count` tasks, its last version, or nulls. One without a date is final."""
    last = versions.sort("as_of", "rank", nulls_last=True).unique("task", keep="last")
    tasks = pl.select(task=pl.int_range(count, dtype=pl.UInt32))
    return tasks.join(last, "task", "left", maintain_order="left")


def _rounds(forecasts: Forecasts) -> pl.DataFrame:
    """Three dates that never fall from one round to the next.

    They are the `cutoff`; the `limit`, which is the last date whose outcome the round may use; and
    `published_before`, until which outcomes are taken to be out if they have no vintages.
    """
    stated = {name: each.rules.last_data for name, each in forecasts.question.rounds.items()}
    last_data = pl.col(ROUND).replace_strict(stated, return_dtype=pl.Date)
    tasks = forecasts.tasks.select(DAY, cutoffs_of(forecasts), last_data=last_data)
    rounds = tasks.group_by("cutoff").agg(pl.min(DAY, "last_data")).sort("cutoff")
    cutoff, last = pl.col("cutoff"), pl.col("last_data")
    # As long as a round still asks for a date, its outcome may not have been published.
    asked = pl.min_horizontal(cutoff, DAY)
    before = pl.when(last < cutoff).then(last.dt.offset_by("1d")).otherwise(asked)
    return rounds.select(
        cutoff,
        limit=last.fill_null(date.max).cum_min(reverse=True),
        published_before=before.cum_max(),
    )
