"""The default rule: against the NumPy yardstick, as the experts grow, and its first compilation."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import hedgerow as hr
from benchmarks.timing import Figure, best_time, forecasts, numpy_mlpoly

SHAPES = {(50_000, 10): 10, (10_000, 100): 1}
FIRST_RUN = """
import time
from hedgerow import combine
start = time.perf_counter()
combine([[1.0, 2.0]], [1.0], rule={rule!r})
print(time.perf_counter() - start)
"""


def replay_time(advice, outcomes):
    return best_time(partial(hr.combine, advice, outcomes, "auto", keep_weights=False))


def compile_time(rule):
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", FIRST_RUN.format(rule=rule)]
        return float(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))


def measure():
    for (rounds, experts), target in SHAPES.items():
        data = forecasts(rounds, experts)
        yardstick = best_time(partial(numpy_mlpoly, *data), repeats=3)
        yield Figure(f"yardstick / auto, K = {experts}", yardstick / replay_time(*data), target)
    few, many = (replay_time(*forecasts(2_000, experts)) for experts in (200, 2_000))
    yield Figure("auto at K = 2000 / at K = 200", many / few, 12, False)
    ratio = compile_time("auto") / compile_time("mlpoly")
    yield Figure("first run of auto / of mlpoly", ratio, 10, False)
