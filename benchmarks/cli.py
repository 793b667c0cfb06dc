"""Whole commands, each against the least that any program doing the job must spend."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import Figure

EXPERTS, STEPS = 10, 100
BYTES_PER_ROW = 240

BARE_COPY = "import polars, sys; polars.read_csv(sys.argv[1]).write_csv(sys.argv[2])"


def warm_time(folder, *arguments, repeats=5):
    """The best of several runs after a first. Each writes a new output, not over an old one."""
    command, times = [sys.executable, *map(str, arguments)], []
    for _ in range(1 + repeats):
        Path(folder, "out.csv").unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times[1:])


def write_panel(path, size):
    """Daily series with one-day-ahead forecasts, until the file has `size` bytes."""
    rng = np.random.default_rng(0)
    series = min(5000, size // (STEPS * BYTES_PER_ROW) + 1)
    step = np.tile(np.arange(STEPS), series)
    days = np.datetime64("2024-01-01") + step
    first = 0
    with path.open("wb") as file:
        while file.tell() < size:
            outcomes = rng.normal(100, 10, len(step))
            advice = {
                f"model{k}": outcomes + rng.normal(0, k + 1, len(step)) for k in range(EXPERTS)
            }
            ids = "series" + pl.Series(np.repeat(np.arange(series) + first, STEPS)).cast(pl.String)
            keys = {"unique_id": ids, "ds": days, "cutoff": days - 1, "y": outcomes}
            pl.DataFrame(keys | advice).write_csv(file, include_header=first == 0)
            first += series


def measure(size=10**9):
    with tempfile.TemporaryDirectory() as name:
        panel, output = Path(name, "in.csv"), Path(name, "out.csv")
        write_panel(panel, size)
        options = ("--rule", "mlpoly", "-o", output)
        backtest = warm_time(name, "-m", "hedgerow", "backtest", panel, *options)
        ratio = backtest / warm_time(name, "-c", BARE_COPY, panel, output)
        yield Figure(f"backtest of a {size / 1e9:g} GB CSV / Polars copying it", ratio, 2, False)
