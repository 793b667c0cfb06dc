"""A rebuild of punctual daily runs, against one backtest of their rows."""

import copy
import tempfile
from functools import partial

import polars as pl

import hedgerow as hr
from benchmarks.scale import one_day
from benchmarks.timing import Figure, best_time, in_turns


def daily_job(series, days, horizons=7, experts=5):
    """A combiner that has had each day's forecasts and outcomes, and all their rows."""
    tables, combiner = (
        [one_day(series, day, horizons, experts) for day in range(days)],
        hr.Combiner(),
    )
    for day, table in enumerate(tables):
        actuals = tables[day - 1].filter(ds=day).select("unique_id", "ds", "y")
        combiner.run(table.drop("y"), actuals)
    return combiner, pl.concat(tables)


def ratios(series, days):
    """With the log in memory, and with the log and the state read from a folder."""
    combiner, table = daily_job(series, days)
    with tempfile.TemporaryDirectory() as folder:
        copy.copy(combiner).save(folder)
        jobs = (
            lambda: hr.backtest(table).forecasts,
            lambda: copy.copy(combiner).rebuild(),
            lambda: hr.Combiner.load(folder).rebuild(),
        )
        backtest, *rebuilds = in_turns(*(partial(best_time, job, 2) for job in jobs), turns=3)
    return [each / backtest for each in rebuilds]


def measure(sizes=(20, 200), days=150):
    for series in sizes:
        for where, ratio in zip(("in memory", "stored"), ratios(series, days), strict=True):
            name = f"rebuild of {days} days, {series} series, {where} / one backtest"
            yield Figure(name, ratio, 10, False)
