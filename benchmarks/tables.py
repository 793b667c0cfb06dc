"""hr.backtest against hr.combine on as many cells, its peak memory, and a day's cost."""

import copy
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from benchmarks.timing import Figure, best_time, forecasts

EXPERTS = 10
DAY = 86_400_000_000


def panel(series, steps, horizons=1):
    """Daily cross-validation output, grouped by series and ordered by cutoff and time."""
    rng = np.random.default_rng(0)
    cutoff = np.tile(np.repeat(np.arange(steps), horizons), series)
    time = cutoff + np.tile(np.arange(1, horizons + 1), series * steps)
    y = 100 + 10 * np.sin(time / 7)
    columns = {
        "unique_id": np.repeat(np.arange(series), steps * horizons),
        "ds": (time * DAY).view("datetime64[us]"),
        "cutoff": (cutoff * DAY).view("datetime64[us]"),
        "y": y,
    }
    for k in range(EXPERTS):
        columns[f"model_{k}"] = rng.normal(y, 1 + k / 4)
    return pl.DataFrame(columns)


def backtest(table, **options):
    result = hr.backtest(table, rule="mlpoly", **options)
    return result.forecasts, result.weights


def peak_memory(series):
    """The peak of this whole process over the table's size. It reads Linux's account."""
    table = panel(series, 100)
    backtest(table)
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(kibibytes) * 1024 / table.estimated_size()


def variants(series):
    """Tables of one size in other shapes and types, each built only when its turn comes."""
    table = panel(series, 100)
    yield "horizon=1 in place of cutoffs", table.drop("cutoff"), {"horizon": 1}
    yield "text keys", table.with_columns(unique_id=pl.format("series {}", "unique_id")), {}
    yield "float32", table.cast({pl.Float64: pl.Float32}), {}
    yield "shuffled", table.sample(fraction=1, shuffle=True, seed=0), {}
    yield "ordered by time", table.sort("ds", maintain_order=True), {}
    yield "pandas", table.to_pandas(), {}
    del table
    yield "ten horizons", panel(series, 10, horizons=10), {}
    yield "ten times the series", panel(series * 10, 10), {}
    yield "one series", panel(1, series * 100), {}


def day_times(series, days):
    """The time of one daily run with 14 horizons, on each of `days`."""
    combiner, first = hr.Combiner(rule="mlpoly"), panel(series, 1, horizons=14)
    for day in range(max(days) + 1):
        today = first.with_columns(pl.col("ds", "cutoff").dt.offset_by(f"{day}d")).drop("y")
        actuals = today.gather_every(14).select("unique_id", ds="cutoff", y="model_0")
        if day in days:
            yield best_time(lambda t=today, a=actuals: copy.copy(combiner).run(t, a).forecasts)
        combiner.run(today, actuals)


def measure(series=100_000):
    advice, outcomes = forecasts(series * 100, EXPERTS)
    arrays = best_time(lambda a=advice: hr.combine(a, outcomes, rule="mlpoly", keep_weights=False))
    del advice

    def against_arrays(table, **options):
        return best_time(lambda: backtest(table, **options)) / arrays

    whole = against_arrays(panel(series, 100))
    yield Figure("backtest of a panel / combine", whole, 4, False)
    tenth = against_arrays(panel(series // 10, 100))
    yield Figure("backtest of ten times the series", whole / tenth, 12, False)
    for name, table, options in variants(series):
        yield Figure(
            f"backtest / combine: {name}",
            against_arrays(table, **options),
            6 if name == "shuffled" else None,
            False,
        )

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        peak = fresh.submit(peak_memory, series).result()
    yield Figure("backtest's peak memory / table", peak, 3, False)

    early, late = day_times(series // 10, (30, 300))
    yield Figure("run in memory, day 300 / day 30", late / early, 1.2, False)
