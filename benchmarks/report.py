"""The report on 10 million rows: its size, and its time beside that of the backtest."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from benchmarks.timing import Figure, best_time, forecasts

EXPERTS = 10


def panel(rows, series):
    advice, outcomes = forecasts(rows, EXPERTS)
    number, step = np.divmod(np.arange(rows), rows // series)
    keys = {"unique_id": number, "ds": step, "cutoff": step - 1, "y": outcomes}
    return pl.DataFrame(keys | {f"model{k}": advice[:, k] for k in range(EXPERTS)})


def compare(table, name):
    backtest = best_time(lambda: hr.backtest(table, rule="auto"))
    result = hr.backtest(table, rule="auto")

    def report():
        vars(result).pop("view", None)  # It is part of the report's cost.
        with tempfile.TemporaryDirectory() as folder:
            return result.report(Path(folder, "report.html"), baseline="model0").read_bytes()

    yield Figure(f"report / auto backtest, {name}", best_time(report) / backtest, 1, False)
    yield Figure(f"report in MB, {name}", len(report()) / 1e6, 5, False)


def measure(rows=10**7):
    for series in (1, rows // 1000, rows // 10):
        yield from compare(panel(rows, series), f"{rows:,} rows in {series:,} series")
