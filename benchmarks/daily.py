"""A whole `hedgerow run`: late against early, and against merely moving its files.

At the full size, the 300 days take about 10 GB of temporary disk.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from benchmarks.timing import Figure

START = np.datetime64("2024-01-01")

# Reads the input and the learned state, and writes them back as durably as a run does.
BARE_COPY = """
import os, sys, polars
for source in sys.argv[1:3]:
    polars.read_csv(source).write_csv(source + ".copy")
with open(sys.argv[3], "rb") as state, open(sys.argv[1] + ".state", "wb") as copy:
    copy.write(state.read())
    copy.flush()
    os.fsync(copy.fileno())
"""
# A small parent of its own, since a child's peak memory starts from its parent's.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def inputs(day, series, horizons, models):
    """A day's forecasts, and the outcomes that arrive with them."""
    rng = np.random.default_rng(day)
    ids = "series" + pl.int_range(series, eager=True).cast(pl.String)
    times = START + day + np.tile(np.arange(1, horizons + 1), series)
    advice = {f"model{k}": rng.normal(100 + k, k + 1, len(times)) for k in range(models)}
    keys = {"unique_id": ids.gather(np.repeat(np.arange(series), horizons)), "ds": times}
    actuals = {"unique_id": ids, "ds": np.repeat(START + day, series)}
    return pl.DataFrame(keys | advice), pl.DataFrame(actuals | {"y": rng.normal(102, 2, series)})


def cost(*arguments):
    """Seconds and peak memory of one Python process."""
    command = [sys.executable, "-c", METER, *map(str, arguments)]
    return np.array(
        subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split(), float
    )


def measure(series=10_000, horizons=14, models=10, early=30, late=300, repeats=7):
    """A young and an old state take turns. Each figure is the least over `repeats` days."""
    with tempfile.TemporaryDirectory() as name:
        today, actuals, output = (Path(name, f"{file}.csv") for file in ("today", "actuals", "out"))
        states = {age: Path(name, f"state{age}") for age in (early, late)}
        combiner = hr.Combiner()
        for day in range(late):
            combiner.run(*inputs(day, series, horizons, models), cutoff=str(START + day))
            if (day + 1) % 10 == 0 or day + 1 in states:
                combiner.save(states[late])
                combiner = hr.Combiner.load(states[late])
            if day + 1 == early:
                shutil.copytree(states[late], states[early])
        del combiner
        os.sync()

        runs, copies = {early: [], late: []}, []
        for turn in range(repeats):
            for age, state in states.items():
                tables = inputs(age + turn, series, horizons, models)
                for table, path in zip(tables, (today, actuals), strict=True):
                    table.write_csv(path)
                options = ["--actuals", actuals, "--cutoff", START + age + turn, "-o", output]
                runs[age].append(cost("-m", "hedgerow", "run", state, today, *options))
            learned = max(state.glob("learned/*"), key=os.path.getmtime)
            copies.append(cost("-c", BARE_COPY, today, actuals, learned))

    before, after, bare = (np.min(each, axis=0) for each in (runs[early], runs[late], copies))
    for what, ratio in zip(("time", "memory"), after / before, strict=True):
        yield Figure(f"hedgerow run, day {late} / day {early}: {what}", ratio, 1.2, False)
    yield Figure("hedgerow run / Python copying its input and state", after[0] / bare[0], 2, False)
    yield Figure("its peak memory in GB", after[1] / 2**20, 0.7, False)
