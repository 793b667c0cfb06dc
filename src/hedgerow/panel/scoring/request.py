"""The arguments of `scores`, checked before any work."""

from typing import Any, NamedTuple

import polars as pl

from hedgerow.arrays.inputs import whole_number
from hedgerow.errors import InputError
from hedgerow.evaluation.metrics import METRICS, SCALED
from hedgerow.io.frames import to_polars
from hedgerow.options import Settings, as_names


class Request(NamedTuple):
    by: tuple[str, ...] = ()
    oracles: bool = False
    metrics: tuple[str, ...] = ()
    reference: str = "mean"
    actuals: pl.DataFrame | None = None
    train: pl.DataFrame | None = None
    season: int = 1
    or_median: bool = False  # in place of the mean, if the whole run shows it to be better


def request_for(
    settings: Settings,
    by: Any = None,
    oracles: bool = False,
    metrics: Any = None,
    reference: str | None = None,
    actuals: Any = None,
    train: Any = None,
    season: Any = None,
) -> Request:
    names = as_names(name.lower() for name in as_names(metrics))
    for name in names:
        if name not in METRICS:
            raise InputError(f"There is no metric {name!r}. Choose from {', '.join(METRICS)}.")
        if name in SCALED and (train is None or season is None):
            raise InputError(
                "{name} compares errors with the changes over one season in each series' past.",
                "pass that past with {train}, and the steps in a season (1 for none) with {season}",
                name=name.upper(),
            )
    final, past = (
        None if table is None else to_polars(table, settings.key_columns)
        for table in (actuals, train if set(names) & set(SCALED) else None)
    )
    season = 1 if season is None else whole_number(season, "season")
    reference = "mean" if reference is None else str(reference)
    return Request(as_names(by), oracles, names, reference, final, past, season)
