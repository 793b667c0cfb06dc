"""The scores that hubs publish, each beside the median's on the same forecasts."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from hedgerow.evaluation.metrics import central_intervals, inside, wis
from hedgerow.evaluation.scores import Groups, Score, add_up
from hedgerow.hubs.forecasts import Forecasts

MEDIAN = "median"
_COVERAGES = (50, 90, 95)
_LEAST_PROBABILITY = np.exp(-10)  # So that one impossible outcome leaves the mean finite.


def score(forecasts: Forecasts, rivals: Mapping[str, np.ndarray], y: np.ndarray) -> pl.DataFrame:
    """A row for each rival, whose values are (tasks, ids). One of them is `MEDIAN`.

    A forecast counts if it has an outcome, and every level or class that the median has.
    """
    asked = ~np.isnan(rivals[MEDIAN])
    given = [np.where(asked, each, np.nan) for each in rivals.values()]
    counts = [~np.isnan(y) & ~(asked & np.isnan(each)).any(axis=1) for each in given]

    def summed(terms: Iterable[np.ndarray]) -> Score:
        pairs = zip(terms, counts, strict=True)
        columns = [np.where(kept & np.isfinite(each), each, np.nan) for each, kept in pairs]
        return add_up(columns, list(rivals).index(MEDIAN), Groups(np.zeros(len(y), np.int64), 1))

    table = {"model": list(rivals), "forecasts": np.sum(counts, axis=1)}
    losses = [_losses(forecasts, each, y, asked) for each in given]
    for metric in losses[0]:
        own, beside = summed(each[metric] for each in losses)
        table |= {metric: own.means()[0], f"{metric}_vs_median": beside.ratios()[0]}
    if forecasts.question.output_type == "quantile":
        intervals = central_intervals(forecasts.levels)
        for width in [width for width in intervals if width in _COVERAGES] or intervals:
            hits = summed(inside(y, *each[:, intervals[width]].T) for each in given)
            table[f"coverage_{width:g}"] = hits.own.means()[0]
    return pl.DataFrame(table, nan_to_null=True)


def _losses(
    forecasts: Forecasts, values: np.ndarray, y: np.ndarray, asked: np.ndarray
) -> dict[str, np.ndarray]:
    kind = forecasts.question.output_type
    if kind == "quantile":
        found = {"wis": wis(forecasts.levels, values, y, asked)}
        if not (y < 0).any():  # A forecast below 0 counts as 0, so that it is still scored.
            found["log_wis"] = wis(forecasts.levels, np.log1p(values.clip(0)), np.log1p(y), asked)
        return found
    if kind == "pmf":
        is_true = np.arange(values.shape[1]) == y[:, None]
        given = np.nansum(values * is_true, axis=1)
        return {
            "brier": np.nansum((np.nan_to_num(values) - is_true) ** 2, axis=1),
            "log_score": -np.log(np.maximum(given, _LEAST_PROBABILITY)),
        }
    errors = values[:, 0] - y
    return {"mse": errors**2} if kind == "mean" else {"mae": abs(errors)}
