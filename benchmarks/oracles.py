"""Scores and oracles: their cost beside combining the same cells, and how it grows."""

from dataclasses import replace

import numpy as np
import polars as pl

import hedgerow as hr
from benchmarks.timing import Figure, best_time, forecasts
from hedgerow.panel.scoring.request import Request
from hedgerow.panel.scoring.sums import field_of, sums_of, table_of
from hedgerow.report.sources import as_view


def scoring(advice, outcomes, series, oracles, loss="square"):
    run = hr.combine(advice, outcomes, "mlpoly", keep_weights=False)
    view = as_view(run, advice=advice, outcomes=outcomes, loss=loss)
    codes = pl.Series(np.arange(len(outcomes)) * series // len(outcomes))
    keys = view.keys.with_columns(unique_id=codes)
    # A new view each time, since a view keeps its mean and median.

    def score():
        fresh = replace(view, keys=keys)  # A view keeps what it has worked out.
        return table_of(sums_of(fresh, field_of(fresh, Request(oracles=oracles))))

    return best_time(score)


def beside_combining(rows, series, experts):
    advice, outcomes = forecasts(rows, experts)
    combining = best_time(lambda: hr.combine(advice, outcomes, "mlpoly", keep_weights=False))
    shape = f"{series:,} series x {rows // series:,} x {experts:,}"
    for label, *options in (
        ("scores", False),
        ("scores with oracles", True),
        ("scores with oracles, absolute loss", True, "absolute"),
    ):
        ratio = scoring(advice, outcomes, series, *options) / combining
        yield Figure(f"{label} / combine, {shape}", ratio, None, False)


def growth(name, seconds, rows):
    ratio = seconds(*forecasts(10 * rows, 10)) / seconds(*forecasts(rows, 10))
    return Figure(f"{name}: {10 * rows:,} rows / {rows:,}", ratio, 12, False)


def measure(rows=10_000_000):
    yield from beside_combining(rows, rows // 100, 10)
    yield from beside_combining(rows // 10, 1, 10)
    yield from beside_combining(rows // 1000, 1, 5000)
    yield growth(
        "scores with oracles", lambda x, y: scoring(x, y, len(y) // 100, True), rows // 100
    )
    for fewer in (rows // 1000, rows // 100):
        yield growth(
            "best convex, absolute loss",
            lambda x, y: best_time(lambda: hr.oracles.best_convex(x, y, "absolute")),
            fewer,
        )
