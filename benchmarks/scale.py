"""Beyond memory and beyond one machine.

`python -m benchmarks scale` gives the ratios, and needs about 10 GB in the temporary folder.
`HEDGEROW_THREADS=1 POLARS_MAX_THREADS=1 python -m benchmarks.scale` gives the cost per million
rows, and sizes ten million series from it.
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import hedgerow as hr
from benchmarks.timing import Figure, best_time

# A child's peak starts at its parent's, so a small process stands in between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "hedgerow", *sys.argv[1:]], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""


def one_day(series, cutoff, horizons, experts):
    """The forecasts made at one cutoff for every series, with their outcomes."""
    rng = np.random.default_rng(cutoff)
    which, step = (grid.ravel() for grid in np.indices((series, horizons)))
    ds = cutoff + step + 1
    y = 100 + which % 50 + 10 * np.sin(ds / 7 + which)
    advice = {f"m{k:02}": y + rng.normal(k % 3 - 1, 1 + k % 4, len(y)) for k in range(experts)}
    table = pl.DataFrame({"unique_id": which, "ds": ds, "cutoff": cutoff, "y": y, **advice})
    return table.with_columns(unique_id=pl.format("series {}", "unique_id"))


def larger_than_memory(cap=800_000_000, times=4, series=200_000, experts=20, options=()):
    """A file for each day, so that every series is in every file."""
    with tempfile.TemporaryDirectory() as name:
        folder, output, size, day = Path(name, "days"), Path(name, "out.parquet"), 0, 0
        folder.mkdir()
        while size < times * cap:
            path = folder / f"{day:05}.parquet"
            one_day(series, day, 1, experts).write_parquet(path, compression="lz4")
            size, day = size + path.stat().st_size, day + 1
        arguments = ["backtest", folder, "-o", output, "--memory", f"{cap // 10**6}MB", *options]
        command = [sys.executable, "-c", LAUNCHER, *arguments]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        check_output(pl.scan_parquet(folder), pl.scan_parquet(output), printed, options)
    yield Figure(f"Parquet on disk ({series * day:,} rows) / --memory", size / cap, times)
    peak = int(printed.split()[-1])
    yield Figure(f"peak resident memory / --memory {cap // 10**6}MB", peak / cap, 1, False)


def check_output(table, output, printed, options):
    """The first days have the bits of a run in memory, and the score is the output's."""
    table, found = (
        frame.filter(pl.col("cutoff") < 3).collect(engine="streaming") for frame in (table, output)
    )
    chosen = {flag[2:]: value for flag, value in zip(options[::2], options[1::2], strict=True)}
    assert_frame_equal(found, hr.backtest(table, **chosen).forecasts, check_exact=True)
    error = ((pl.col("Combined") - pl.col("y")) ** 2).mean()
    rows, loss = output.select(pl.len(), error).collect(engine="streaming").row(0)
    line = next(line.split() for line in printed.splitlines() if line.startswith("Combined"))
    assert line[1] == f"{rows:,}"
    assert math.isclose(float(line[2]), loss, rel_tol=1e-4)


def costs(series=10_000, days=14, horizons=7, experts=10):
    """Seconds on one thread per million rows, and the state's bytes per series."""
    import dask
    import dask.dataframe as dd

    table = pl.concat(one_day(series, day, horizons, experts) for day in range(days))
    today = one_day(series, days, horizons, experts).drop("y", "cutoff")
    actuals = table.filter(ds=days, cutoff=days - 1).select("unique_id", "ds", "y")
    history = table.with_columns(y=pl.when(pl.col("ds") < days).then("y"))
    frames = [dd.from_pandas(each.to_pandas(), 2) for each in (history, today, actuals)]
    with dask.config.set(scheduler="synchronous"), tempfile.TemporaryDirectory() as name:
        combiner, state = hr.Combiner(), Path(name, "state")
        combiner.run(frames[0])
        combiner.save(state)
        stored = sum(path.stat().st_size for path in state.rglob("*.bin"))

        def daily():
            combiner = hr.Combiner.load(state)
            combiner.run(*frames[1:], cutoff=days).forecasts.compute()
            combiner.save(Path(name, "next"), force=True)

        backtest = best_time(lambda: hr.backtest(frames[0]).forecasts.compute())
        in_memory = best_time(lambda: hr.backtest(history).forecasts)
        day = best_time(daily)
    millions = len(table) / 1e6
    return in_memory / millions, backtest / millions, day / (len(today) / 1e6), stored / series


def measure():
    yield from larger_than_memory()


def main(**sizes):
    in_memory, backtest, daily, state = costs(**sizes)
    print("10 models, 7 horizons, the default rule; seconds on one thread per million rows:")
    print(f"  backtest in memory {in_memory:.2f}, on Dask {backtest:.2f}")
    print(f"  daily run on Dask, with load and save {daily:.2f}")
    print(f"State: {state:,.0f} bytes per series")
    print("Ten million series:")
    print(f"  a day, 70 million rows: {70 * daily / 60:.1f} core-minutes")
    print(f"  a year's backtest, 25,550 million rows: {25_550 * backtest / 3600:.1f} core-hours")
    print(f"  the state: {state / 100:.0f} GB, of which up to three are kept")


if __name__ == "__main__":
    main()
