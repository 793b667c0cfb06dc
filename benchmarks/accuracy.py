"""Accuracy of the default rule on real forecasts: `python benchmarks/accuracy.py FOLDER`.

A set's score is the geometric mean over its series of the loss relative to a baseline's.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from hedgerow.forecasters.auto import PARTS, Auto

KEYS = ("unique_id", "ds", "cutoff", "quantile", "y")
OPERA = ("opera_mlpol", "opera_boa", "opera_ridge")
MOST_BIASED = "temp_innsbruck"
NOTICEABLE = 0.001


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def score(table, baseline=None, **options):
    """Squared or pinball loss relative to `baseline`, which is the plain mean unless given."""
    if baseline is None:
        baseline = table.select(pl.mean_horizontal(pl.exclude(KEYS))).to_series()
    forecasts = hr.backtest(table, **options).forecasts.with_columns(baseline=baseline)

    def loss(column):
        error = pl.col(column) - pl.col("y")
        if "quantile" not in table.columns:
            return (error**2).sum()
        return (((error > 0).cast(float) - pl.col("quantile")) * error).sum()

    ratio = (loss("Combined") / loss("baseline")).alias("ratio")
    if "unique_id" in table.columns:
        return geometric_mean(forecasts.group_by("unique_id").agg(ratio)["ratio"])
    return forecasts.select(ratio).item()


def published(folder):
    """The best of opera's three rules on each set, by name."""
    scores = pl.read_csv(folder / "scores.csv")
    return dict(scores.select("dataset", pl.min_horizontal(OPERA)).rows())


def point_scores(folder, rule):
    return {
        name: score(pl.read_parquet(folder / f"{name}.parquet"), rule=rule)
        for name in published(folder)
    }


def flusight_score(folder, **options):
    """Pinball loss relative to the CDC's own ensemble."""
    table = pl.read_parquet(folder / "flusight_quantile.parquet")
    official = pl.read_parquet(folder / "flusight_official.parquet")
    joined = table.join(official, ["unique_id", "ds", "quantile"], "left", maintain_order="left")
    return score(table, joined["FluSight-ensemble"], **options)


def show(header, rows):
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(f"{x:.4f}" if isinstance(x, float) else str(x) for x in row) + " |")
    print()


def show_points(folder, auto):
    opera = published(folder)
    columns = [opera, point_scores(folder, "mlpoly"), point_scores(folder, "convex"), auto]
    rows = [[name, *(column[name] for column in columns)] for name in opera]
    rows.append(["**overall**", *(geometric_mean(column.values()) for column in columns)])
    others = [name for name in opera if name != MOST_BIASED]
    rows.append([f"without {MOST_BIASED}", *(geometric_mean(map(c.get, others)) for c in columns)])
    show(["set", "best of opera", "`mlpoly`", "`convex`", "`auto`"], rows)
    wins = sum(auto[name] <= opera[name] for name in opera)
    print(f"`auto` is at or below the best of opera on {wins} of {len(opera)} sets.\n")


def show_quantiles(folder):
    rules = ("mean", "mlpoly", "convex", "auto")
    load = pl.read_parquet(folder / "fr_load_quantile.parquet")
    rows = [
        [name, *(flusight_score(folder, rule=rule, pool=pool) for rule in rules)]
        for name, pool in (("flusight_quantile", False), ("flusight_quantile, `pool=True`", True))
    ]
    rows.append(["fr_load_quantile", *(score(load, rule=rule) for rule in rules)])
    show(["quantiles", *(f"`{rule}`" for rule in rules)], rows)


def show_ablation(folder, auto):
    rows = []
    for part in PARTS:
        rule = Auto(without=(part,))
        scores = point_scores(folder, rule)
        changes = np.array([scores[name] / auto[name] - 1 for name in auto])
        worse, better = (changes > NOTICEABLE).sum(), (changes < -NOTICEABLE).sum()
        most = f"{list(auto)[changes.argmax()]} {changes.max():+.1%}"
        pooled = flusight_score(folder, rule=rule, pool=True)
        rows.append([f"`{part}`", geometric_mean(scores.values()), worse, better, most, pooled])
    show(["without", "overall", "sets worse", "sets better", "most hurt", "pooled flusight"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the Parquet files and scores.csv")
    folder = parser.parse_args().folder
    auto = point_scores(folder, "auto")
    show_points(folder, auto)
    show_quantiles(folder)
    show_ablation(folder, auto)


if __name__ == "__main__":
    main()
