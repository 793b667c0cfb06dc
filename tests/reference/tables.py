"""Small random tables, and a backtest written straight from the timing rule."""

import numpy as np
import polars as pl

EXPERTS = ["a", "b", "c"]


def panel(series=3, cutoffs=12, horizons=(1, 2, 3), empty=0.0, seed=0):
    """A cross-validation table with integer times. `empty` is the share of empty advice."""
    rng = np.random.default_rng(seed)
    truth = 10 + rng.normal(size=(series, cutoffs + max(horizons)))
    grid = np.meshgrid(np.arange(series), np.arange(cutoffs), horizons, indexing="ij")
    number, cutoff, horizon = (axis.ravel() for axis in grid)
    y = truth[number, cutoff + horizon]
    table = {
        "unique_id": [f"s{i}" for i in number],
        "ds": cutoff + horizon,
        "cutoff": cutoff,
        "y": y,
    }
    for k, name in enumerate(EXPERTS):
        advice = y + rng.normal(size=len(y)) * (0.3 + (k + number) % 3)
        table[name] = np.where(rng.random(len(y)) < empty, np.nan, advice)
    return pl.DataFrame(table, nan_to_null=True)


def square_slope(row, forecast):
    return 2 * (forecast - row["y"])


def pinball_slope(row, forecast):
    return (row["y"] < forecast) - row["quantile"]


def naive_backtest(table, lane=("unique_id",), known="ds", slope=square_slope, experts=EXPERTS):
    """ML-Poly, worked out afresh for each row from the outcomes known by its cutoff."""
    rows = table.to_dicts()
    advice = table.select(experts).to_numpy().astype(float)
    forecasts = np.full(len(rows), np.nan)
    for i in sorted(range(len(rows)), key=lambda i: rows[i]["cutoff"]):
        learned = [
            j
            for j, past in enumerate(rows)
            if past["y"] is not None
            and past[known] <= rows[i]["cutoff"]
            and all(past[name] == rows[i][name] for name in lane)
            and not np.isnan(forecasts[j])
        ]
        regrets, sizes = [np.zeros(len(experts))], {}
        for j in sorted(learned, key=lambda j: (rows[j][known], rows[j]["ds"], rows[j]["cutoff"])):
            regret = np.nan_to_num(slope(rows[j], forecasts[j]) * (forecasts[j] - advice[j]))
            if "unique_id" not in lane:  # a pool: square loss in units of the series' recent size
                seen, size = sizes.get(rows[j]["unique_id"], (0, 0.0))
                now = abs(rows[j]["y"] - forecasts[j]) + np.nanmean(abs(advice[j] - forecasts[j]))
                size += (now - size) / min(seen + 1, 3)
                sizes[rows[j]["unique_id"]] = seen + 1, size
                regret /= size**2
            regrets.append(regret * rows[j].get("weight", 1))
        squares, awake = np.square(regrets), ~np.isnan(advice[i])
        weights = np.maximum(np.sum(regrets, 0), 0) / (squares.sum(0) + (squares.max() or 1))
        if awake.any():
            weights = weights[awake] if weights[awake].any() else None
            forecasts[i] = np.average(advice[i][awake], weights=weights)
    return forecasts
