"""Kill `hedgerow run` at random moments, fill its disk, and run it twice at once.

    python scripts/stress.py [--kills 200] [--series 300] [--seed 0]

Each trial is one day of a job. It must leave the old state or the new one, whole, and no output
that the state lacks; and a rerun must give the forecasts of one backtest. Needs a POSIX system.
"""

import argparse
import contextlib
import io
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from hedgerow import cli, store

OPTIONS = {"rule": "auto", "level": [80, 95], "pool": True}
HORIZONS, MODELS = 3, 4
TOP_FILES = ("hedgerow.json", "hedgerow.lock", "manifest-NUMBER.json", "learned", "log")


class Job:
    """A daily job in a folder, and beside it a twin in memory that nothing disturbs."""

    def __init__(self, folder, series, seed):
        self.folder, self.series, self.rng = Path(folder), series, np.random.default_rng(seed)
        self.state, self.output = self.folder / "state", self.folder / "out" / "combined.csv"
        self.output.parent.mkdir()
        self.day, self.days, self.outcomes, self.published = -1, [], [], []
        self.twin = hr.Combiner(**OPTIONS)
        self.twin.save(self.state)

    def next_day(self):
        """Write a day's input. Returns the arguments of its run."""
        self.day += 1
        ids = pl.Series("unique_id", [f"s{i}" for i in range(self.series)])
        actuals = ids.to_frame().with_columns(ds=self.day, y=self.rng.normal(10, 1, self.series))
        times = pl.DataFrame({"ds": self.day + 1 + np.arange(HORIZONS)})
        today = ids.to_frame().join(times, how="cross")
        advice = {f"m{k}": self.rng.normal(10 + k / 4, 1, len(today)) for k in range(MODELS)}
        today = today.with_columns(cutoff=self.day, **advice)
        self.days.append(today)
        self.outcomes.append(actuals)
        self.old = self.twin.status()
        self.expected = self.twin.run(today, actuals).forecasts
        paths = self.folder / "today.parquet", self.folder / "actuals.parquet"
        today.write_parquet(paths[0])
        actuals.write_parquet(paths[1])
        self.output.unlink(missing_ok=True)
        return ["run", self.state, paths[0], "--actuals", paths[1], "-o", self.output]

    def settle(self, arguments):
        """Check what a trial left, and rerun its day. Returns which state it had left."""
        found = hr.Combiner.load(self.state).status()
        assert found in (self.old, self.twin.status()), f"day {self.day}: neither old nor new"
        if self.output.exists():
            assert found != self.old, f"day {self.day}: an output that the state lacks"
            self.check_output()
            self.output.unlink()
        with contextlib.redirect_stdout(io.StringIO()):
            try:
                cli.main([str(argument) for argument in arguments])
            except SystemExit as stop:
                assert not stop.code, f"day {self.day}: the rerun failed"
        self.published.append(self.check_output())
        assert len(list(self.state.glob("learned/*"))) <= 2, "litter was left"
        assert len(list(self.state.glob("log/*"))) == self.day + 1, "litter was left"
        assert len(list(self.state.glob("log/*/*"))) == self.day + 1, "litter was left"
        assert len(list(self.state.iterdir())) == len(TOP_FILES), "litter was left"
        return "old" if found == self.old else "new"

    def check_output(self):
        output = pl.read_csv(self.output, schema=self.expected.schema)
        assert output.equals(self.expected), f"day {self.day}: wrong output"
        return output

    def check_all(self):
        store.check(self.state)
        backtest = hr.backtest(pl.concat(self.days), actuals=pl.concat(self.outcomes), **OPTIONS)
        assert pl.concat(self.published).equals(backtest.forecasts)
        history = hr.Combiner.load(self.state).history().forecasts
        assert history.select(backtest.forecasts.columns).equals(backtest.forecasts)


def start(arguments, **keywords):
    command = [sys.executable, "-m", "hedgerow", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes, **keywords)


def await_writing(child, job, seen):
    """Wait until the child stages its output, which is the first thing that it writes."""
    while child.poll() is None and set(job.output.parent.iterdir()) <= seen:
        time.sleep(0.0005)


def time_a_day(job):
    """How long a run takes in all, and from its first write until its output appears."""
    arguments, seen, began = job.next_day(), set(job.output.parent.iterdir()), time.monotonic()
    child = start(arguments)
    await_writing(child, job, seen)
    writing = time.monotonic()
    while child.poll() is None and not job.output.exists():
        time.sleep(0.0005)
    written = time.monotonic()
    errors = child.communicate()[1]
    assert child.returncode == 0, errors
    job.settle(arguments)
    return written - began, written - writing


def kills(job, count, rng):
    """Half fall anywhere in a run, and half in the short stretch in which it writes."""
    ends, (whole, writing) = Counter(), time_a_day(job)
    while ends.total() < count:
        arguments, seen = job.next_day(), set(job.output.parent.iterdir())
        is_aimed = ends.total() % 2 == 0
        child = start(arguments)
        if is_aimed:
            await_writing(child, job, seen)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(rng.uniform(0, 1.3 * writing if is_aimed else whole))
        child.kill()
        errors = child.communicate()[1]
        assert child.returncode in (0, -signal.SIGKILL), errors
        end = job.settle(arguments)
        if child.returncode:
            ends[f"{'while writing' if is_aimed else 'at any time'}, {end} state"] += 1
    return ends


def full_disks(job, count):
    """Limit the size of any one file, from nothing up to nearly the largest that a day writes."""
    ends = Counter()
    largest = max(path.stat().st_size for path in job.folder.rglob("*") if path.is_file())
    for size in np.linspace(0.9 * largest, 0, count).astype(int).tolist():
        arguments = job.next_day()
        child = start(
            arguments, preexec_fn=lambda n=size: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n))
        )
        errors = child.communicate()[1]
        assert child.returncode == 1 and "Traceback" not in errors, errors
        assert "File too large" in errors, errors
        assert job.settle(arguments) == "old"
        ends["in the state" if str(job.state.resolve()) in errors else "in the output"] += 1
    return ends


def races(job, count):
    """Of two runs of one day, one issues the forecasts and the other repeats them."""
    for _ in range(count):
        arguments = job.next_day()
        children = [start(arguments) for _ in range(2)]
        said = [child.communicate() for child in children]
        assert [child.returncode for child in children] == [0, 0], said
        assert sorted("returned as stored" in out for out, _ in said) == [False, True], said
        assert job.settle(arguments) == "new"
    return count


def stress(folder, kill_count=200, disk_count=10, race_count=5, series=300, seed=0):
    job = Job(folder, series, seed)
    for _ in range(HORIZONS + 1):  # Until the state has its full size, and all is compiled.
        job.settle(job.next_day())
    results = {
        "kills": dict(sorted(kills(job, kill_count, random.Random(seed)).items())),
        "full disks": dict(full_disks(job, disk_count)),
        "races": races(job, race_count),
    }
    job.check_all()
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for option, default in (("--kills", 200), ("--series", 300), ("--seed", 0)):
        parser.add_argument(option, type=int, default=default)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for name, ends in stress(temporary, given.kills, 10, 5, given.series, given.seed).items():
            print(f"{name}: {ends}")
    print("Every trial left the old state or the new one, and every rerun equals one backtest.")
