"""Coverage and interval score against a rolling window: python benchmarks/intervals.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr

LEVELS = (80, 95)
WINDOWS = (30, 100, 300, 1000)
FEWEST_STEPS = 1000


def interval_score(low, high, outcome, level):
    """The width, plus 2 / alpha times the distance by which the interval misses."""
    missed = np.maximum(low - outcome, 0) + np.maximum(outcome - high, 0)
    return high - low + 200 / (100 - level) * missed


def rolling_bounds(forecasts, window, level):
    """The forecast plus quantiles of the last `window` errors that were known at its cutoff."""
    error, tail = pl.col("y") - pl.col("Combined"), (1 - level / 100) / 2
    known = forecasts.select(
        "unique_id",
        known="ds",
        **{
            side: error.rolling_quantile(q, "linear", window, min_samples=10).over("unique_id")
            for side, q in (("low", tail), ("high", 1 - tail))
        },
    )
    joined = forecasts.join_asof(
        known, left_on="cutoff", right_on="known", by="unique_id", check_sortedness=False
    )
    return ((joined["Combined"] + joined[side]).to_numpy() for side in ("low", "high"))


def assess(table, **options):
    """For each level: the coverage, and the score over that of the best window in hindsight."""
    forecasts = hr.backtest(table, level=LEVELS, **options).forecasts
    if "unique_id" not in forecasts:
        forecasts = forecasts.with_columns(unique_id=0)
    forecasts = forecasts.sort("unique_id", "cutoff", "ds")
    outcome, figures = forecasts["y"].to_numpy(), {}
    for level in LEVELS:
        low, high = (forecasts[f"Combined-{side}-{level}"].to_numpy() for side in ("lo", "hi"))
        ours = interval_score(low, high, outcome, level)
        rivals = np.array(
            [interval_score(*rolling_bounds(forecasts, w, level), outcome, level) for w in WINDOWS]
        )
        both = np.isfinite(ours) & np.isfinite(rivals).all(axis=0)
        coverage = 100 * np.mean((low <= outcome) & (outcome <= high))
        figures[level] = coverage, ours[both].mean() / rivals[:, both].mean(axis=1).min()
    return figures


def data_sets(folder, fewest_steps=FEWEST_STEPS):
    for name in pl.read_csv(folder / "scores.csv")["dataset"]:
        table = pl.read_parquet(folder / f"{name}.parquet")
        if table["ds"].n_unique() >= fewest_steps:
            yield name, table


def main(folder):
    print("| data set | covered at 80% | score | covered at 95% | score |\n|---|---|---|---|---|")
    for name, table in data_sets(folder, fewest_steps=0):
        cells = [f"{covered:.1f} | {score:.3f}" for covered, score in assess(table).values()]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
