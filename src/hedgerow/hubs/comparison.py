"""Is the combination better than each rival? Its loss over theirs, on the forecasts of both."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from hedgerow.evaluation.significance import diebold_mariano
from hedgerow.hubs.forecasts import DAY, Forecasts
from hedgerow.hubs.scores import COVERAGE, MEDIAN, Terms
from hedgerow.hubs.timing import cutoffs_of
from hedgerow.report.timeline import Timeline

ALL = "all"  # in place of a season
_TEXTS, _NUMBERS = ("against", "season", "measure"), ("ours", "theirs", "ratio", "low", "high")
_SCHEMA = pl.Schema(
    {**dict.fromkeys(_TEXTS, pl.String), "forecasts": pl.Int64}
    | dict.fromkeys(_NUMBERS, pl.Float64)
)
_FIRST_MONTHS = (8, 9, 7, 1, 10, 6, 2, 12, 3, 11, 4, 5)  # of a season, the most usual first
_QUIET, _FLAT = 0.1, 0.5  # a month's outcomes, as a share of the busiest month's
_MOST = 0.4  # of the loss. A country beside its regions makes nearly half.


def compare(
    forecasts: Forecasts, ours: Terms, rivals: Mapping[str, Terms], y: np.ndarray
) -> pl.DataFrame:
    """A row for each rival, season and measure. A coverage has no ratio."""
    if not (is_scored := ~np.isnan(y)).any():
        return pl.DataFrame(schema=_SCHEMA)
    seasons, tasks = _seasons(forecasts, y), forecasts.tasks
    periods = {ALL: is_scored}
    periods |= {name: (seasons == name).to_numpy() for name in seasons.unique().sort()}
    keys = tasks.select(cutoffs_of(forecasts), ds=DAY).filter(is_scored).cast(pl.Datetime("us"))
    timeline, times, rows = Timeline(keys), np.zeros(len(y), np.int64), []  # as the report has it
    times[is_scored] = timeline.ranks
    for rival, theirs in rivals.items():
        for season, is_within in periods.items():
            for measure in ours:
                both = is_within & ~np.isnan(ours[measure] + theirs[measure])
                if not both.any():
                    continue
                own, other = ours[measure][both], theirs[measure][both]
                ratios = np.full(3, np.nan)
                if not measure.startswith(COVERAGE):
                    found = diebold_mariano(own, other, times[both], timeline.overlap)
                    ratios[:] = found.ratio, found.low, found.high
                rows.append((rival, season, measure, len(own), own.mean(), other.mean(), *ratios))
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)


def on_largest_place(forecasts: Forecasts, ours: Terms, median: Terms) -> list[str]:
    """A note if one place makes so much of the loss that the ratios are mostly its own."""
    measure = next(iter(ours))
    places = forecasts.tasks.get_column("location", default=forecasts.names(False))
    losses = pl.DataFrame({"place": places, "ours": ours[measure], MEDIAN: median[measure]})
    totals = losses.drop_nans().group_by("place").sum().sort("ours", "place", descending=True)
    rest = totals[1:].drop("place").sum()
    if not rest[MEDIAN].item():
        return []
    share = totals["ours"][0] / (totals["ours"][0] + rest["ours"].item() or 1)
    if share <= max(_MOST, 1.5 / len(totals)):
        return []
    return [
        f"{totals['place'][0]} alone makes {share:.0%} of the loss. "
        f"Without it, the ratio to the median is {rest['ours'].item() / rest[MEDIAN].item():.3f}."
    ]


def _seasons(forecasts: Forecasts, y: np.ndarray) -> pl.Series:
    """Each task's season: a year from a month in which the hub is quiet, or else from January."""
    cutoffs = cutoffs_of(forecasts)
    years, months = cutoffs.dt.year(), cutoffs.dt.month()
    sizes = pl.DataFrame({"month": months, "size": abs(y)}).drop_nans()
    by_month = sizes.group_by("month").mean()
    loads = dict.fromkeys(_FIRST_MONTHS, 0.0) | dict(by_month.rows())
    least, most = min(loads.values()), max(loads.values())
    first = next(month for month in _FIRST_MONTHS if loads[month] <= least + _QUIET * most)
    if first == 1 or least > _FLAT * most:
        return years.cast(pl.String)
    starts = years - (months < first).cast(pl.Int32)
    return starts.cast(pl.String) + "/" + (starts + 1).cast(pl.String).str.slice(2)
