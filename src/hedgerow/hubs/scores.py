"""The scores that hubs publish, each beside the median's on the same forecasts."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from hedgerow.hubs.forecasts import Forecasts

MEDIAN = "median"
_COVERAGES = (50, 90, 95)
_LEAST_PROBABILITY = np.exp(-10)  # So that one impossible outcome leaves the mean finite.


def score(forecasts: Forecasts, rivals: Mapping[str, np.ndarray], y: np.ndarray) -> pl.DataFrame:
    """A row for each rival, whose values are (tasks, ids). One of them is `MEDIAN`.

    A forecast counts if it has an outcome, and every level or class that the median has.
    """
    is_asked = ~np.isnan(rivals[MEDIAN])
    usual, rows = _losses(forecasts, rivals[MEDIAN], y), []
    for name, values in rivals.items():
        counts = ~np.isnan(y) & ~(is_asked & np.isnan(values)).any(axis=1)
        values = np.where(is_asked, values, np.nan)
        row: dict[str, object] = {"model": name, "forecasts": int(counts.sum())}
        for metric, losses in _losses(forecasts, values, y).items():
            own, other = _mean(losses[counts]), _mean(usual[metric][counts])
            row |= {metric: own, f"{metric}_vs_median": own / other if other else np.nan}
        if forecasts.question.output_type == "quantile":
            row |= _coverages(forecasts.levels, values[counts], y[counts])
        rows.append(row)
    return pl.DataFrame(rows).fill_nan(None)


def _losses(forecasts: Forecasts, values: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    kind, y = forecasts.question.output_type, y[:, None]
    if kind == "quantile":
        with np.errstate(all="ignore"):
            logs = np.log1p(values), np.log1p(y)
            return {
                "wis": _wis(forecasts.levels, values, y),
                "log_wis": _wis(forecasts.levels, *logs),
            }
    if kind == "pmf":
        is_true = np.arange(values.shape[1]) == y
        given = np.nansum(values * is_true, axis=1)
        return {
            "brier": np.nansum((np.nan_to_num(values) - is_true) ** 2, axis=1),
            "log_score": -np.log(np.maximum(given, _LEAST_PROBABILITY)),
        }
    errors = (values - y)[:, 0]
    return {"mse": errors**2} if kind == "mean" else {"mae": abs(errors)}


def _wis(levels: np.ndarray, values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Twice the mean pinball loss, which is the weighted interval score."""
    losses = (((y < values) - levels) * (values - y))[:, (levels > 0) & (levels < 1)]
    with np.errstate(invalid="ignore"):
        return 2 * np.nansum(losses, axis=1) / (~np.isnan(losses)).sum(axis=1)


def _coverages(levels: np.ndarray, values: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Of the usual intervals that the hub has, or else of all that it has."""
    places = {round(100 - 200 * level, 4): place for place, level in enumerate(levels)}
    widths = sorted(width for width in places if 0 < width < 100 and -width in places)
    found = {}
    for width in [width for width in widths if width in _COVERAGES] or widths:
        low, high = values[:, places[width]], values[:, places[-width]]
        found[f"coverage_{width:g}"] = _mean(((low <= y) & (y <= high))[~np.isnan(low + high)])
    return found


def _mean(values: np.ndarray) -> float:
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else np.nan
