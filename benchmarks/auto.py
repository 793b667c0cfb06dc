"""The default rule: against that of the first release, the NumPy yardstick, and one thread."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import hedgerow as hr
from benchmarks.tables import panel
from benchmarks.timing import Figure, best_time, forecasts, in_turns, numpy_mlpoly, worker

FIRST_RELEASE = "b367d81"
ROUNDS = {10: 200_000, 100: 50_000, 1000: 5_000}
PANELS = {"3,000 series of 30 steps": (3000, 30), "3,000 series of 20 steps by 5": (3000, 20, 5)}


def cases():
    """By name: a function to time."""
    found = {
        f"K = {experts}": partial(hr.combine, *forecasts(rounds, experts), "auto")
        for experts, rounds in ROUNDS.items()
    }
    tables = {name: panel(*shape) for name, shape in PANELS.items()}
    return found | {name: partial(with_weights, table) for name, table in tables.items()}


def with_weights(table):
    result = hr.backtest(table)
    return result.forecasts, result.weights


def replay_time(advice, outcomes):
    return best_time(partial(hr.combine, advice, outcomes, "auto", keep_weights=False))


def measure():
    with tempfile.TemporaryDirectory() as folder:
        files = subprocess.check_output(["git", "archive", FIRST_RELEASE, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
        with (
            worker(cases, {"PYTHONPATH": str(Path(folder, "src"))}) as old,
            worker(cases, {}) as new,
        ):
            targets = zip(cases(), (1.1, 0.67, 0.67, 1.25, 1.25), strict=True)
            for name, target in targets:
                before, now = in_turns(partial(old, name), partial(new, name))
                yield Figure(f"auto / that of version 0.1, {name}", now / before, target, False)
            with worker(cases, {"HEDGEROW_THREADS": "1"}) as alone:
                for name in PANELS:
                    one, all_ = in_turns(partial(alone, name), partial(new, name))
                    yield Figure(f"one thread / {os.cpu_count()}, {name}", one / all_, 1.7)
    for rounds, experts, target in ((50_000, 10, 10), (10_000, 100, 1)):
        data = forecasts(rounds, experts)
        yardstick = best_time(partial(numpy_mlpoly, *data), repeats=3)
        yield Figure(f"yardstick / auto, K = {experts}", yardstick / replay_time(*data), target)
    few, many = (replay_time(*forecasts(2_000, experts)) for experts in (200, 2_000))
    yield Figure("auto at K = 2000 / at K = 200", many / few, 12, False)
    few, many = (best_time(partial(with_weights, scrambled(n)), 3) for n in (3_000, 30_000))
    yield Figure("auto on shuffled text keys, ten times the series", many / few, 12, False)


def scrambled(series):
    table = panel(series, 30).sample(fraction=1, shuffle=True, seed=0)
    return table.with_columns(unique_id="series " + table["unique_id"].cast(str))
