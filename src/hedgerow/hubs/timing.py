"""Which version of each outcome a round could have known. A hub's look-ahead is decided here."""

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
    tasks = forecasts.tasks.select(DAY, cutoffs_of(forecasts))
    rounds = tasks.group_by("cutoff").agg(first=pl.col(DAY).min()).sort("cutoff")
    if versions["as_of"].count():
        versions = versions.drop_nulls("as_of")  # The others are final values.
    over = versions["as_of"].fill_null(tasks[DAY].gather(versions["task"]))
    if (length := Settings(delay=delay).delay) is not None:  # type: ignore[arg-type]
        length = f"{length}d" if isinstance(length, int) else length
        assumed = _first(rounds, rounds["cutoff"], times.later(over, length, "delay").dt.date())
    else:
        # As long as a round still asks for a date, its outcome may not have been published.
        asked = rounds.select(pl.min_horizontal("cutoff", "first").cum_max()).to_series()
        assumed = _first(rounds, asked, over.dt.offset_by("1d"))
    stated = _first(rounds, rounds["cutoff"], versions["published"])
    known = pl.when(pl.col("published").is_null()).then(assumed).otherwise(stated)
    earliest = versions.with_columns(known=known).filter(
        pl.col("known") == pl.col("known").min().over("task")
    )
    return latest(earliest, len(tasks)).select("known", "y")


def latest(versions: pl.DataFrame, count: int) -> pl.DataFrame:
    """For each of `count` tasks, its last version, or nulls. One without a date is final."""
    last = versions.sort("as_of", "rank", nulls_last=True).unique("task", keep="last")
    tasks = pl.select(task=pl.int_range(count, dtype=pl.UInt32))
    return tasks.join(last, "task", "left", maintain_order="left")


def _first(rounds: pl.DataFrame, marks: pl.Series, days: pl.Series) -> pl.Series:
    """For each day, the cutoff of the first round whose mark has reached it, or null."""
    cutoffs = rounds["cutoff"].extend_constant(None, 1)
    return cutoffs.gather(marks.search_sorted(days))
