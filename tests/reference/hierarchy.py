"""A small grouped hierarchy, and reconciliation by dense least squares."""

import numpy as np
import polars as pl
from scipy.linalg import orth
from scipy.optimize import lsq_linear

LEAVES = [f"{shop}{good}" for shop in "NS" for good in "xyz"]
PARTS = {key: [n for n in LEAVES if key in n] for key in "NSxyz"} | {"all": ["N", "S"]}
NAMES = [*PARTS, *LEAVES]
SUMMING = np.array([[name == "all" or name in leaf for leaf in LEAVES] for name in NAMES], float)
PAIRS = pl.DataFrame(
    [(total, part) for total, parts in PARTS.items() for part in parts],
    ["unique_id", "part"],
    orient="row",
)


def shops(cutoffs=10, level=20.0, seed=0):
    """Two horizons. The outcomes add up, and the models' forecasts do not. None is negative."""
    rng = np.random.default_rng(seed)
    sales = SUMMING @ np.maximum(level + 3 * rng.normal(size=(len(LEAVES), cutoffs + 2)), 0)
    cutoff, node, step = (axis.ravel() for axis in np.indices((cutoffs, len(NAMES), 2)))
    y, ds = sales[node, cutoff + step + 1], cutoff + step + 1
    noise = rng.normal(size=(3, len(y))) * (1 + node % 3)
    table = {"unique_id": np.array(NAMES)[node], "cutoff": cutoff, "ds": ds, "y": y}
    return pl.DataFrame(table | dict(zip("abc", np.maximum(y + noise, 0), strict=True)))


def groups(forecasts):
    """For each cutoff and time: its rows, and each one's tempered mean squared error by then."""
    table = forecasts.with_row_index().with_columns(square=(pl.col("y") - pl.col("Combined")) ** 2)
    for (cutoff, _), rows in table.filter(pl.col("cutoff") >= 3).group_by("cutoff", "ds"):
        known = table.filter(pl.col("ds") <= cutoff).group_by("unique_id").agg(pl.mean("square"))
        leaves = pl.col("unique_id").replace_strict(NAMES, SUMMING.sum(axis=1))
        known = known.with_columns(pl.col("square") ** 0.75 / leaves)
        yield rows.drop("square").join(known, on="unique_id")


def nearest(rows, low=-np.inf, high=np.inf):
    """The leaves may have limits. Those without a row are free."""
    summing, scale = SUMMING[[*map(NAMES.index, rows["unique_id"])]], rows["square"].sqrt()
    target = (rows["Combined"] / scale).to_numpy()
    is_given = np.isin(LEAVES, rows["unique_id"].to_numpy())
    # The free leaves may depend on each other, which would leave the solver a singular matrix.
    summing = np.hstack([summing[:, is_given], orth(summing[:, ~is_given], rcond=1e-9)])
    is_given = np.arange(summing.shape[1]) < is_given.sum()
    limits = np.where(is_given, low, -np.inf), np.where(is_given, high, np.inf)
    found = lsq_linear(summing / scale.to_numpy()[:, None], target, limits, "bvls", tol=1e-14)
    return summing @ found.x


def largest_gap(forecasts, pairs):
    """Between a total and the sum of its parts, relative to the total."""
    keys, parts = ["unique_id", "cutoff", "ds"], forecasts.rename({"unique_id": "part"})
    sums = pairs.join(parts, on="part").group_by(keys).agg(sum=pl.sum("Combined"))
    both = sums.join(forecasts, on=keys)
    return ((both["sum"] - both["Combined"]).abs() / (1 + both["Combined"].abs())).max()
