"""One run as Polars columns under standard names: what scores, charts and reports read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from hedgerow.tables.settings import Settings


@dataclass(frozen=True, eq=False)
class View:
    """Forecasts and all that explains them. Every column has one row per forecast.

    The rows are in the input's order. Whatever is empty is null, never NaN.

    Attributes:
        keys: `unique_id` (absent for a table of one unnamed series), `ds`, `cutoff`, `horizon`
            (from 1) and, for quantile forecasts, `quantile`. The names are these whatever the
            table called them. Times are integers or datetimes. Under `horizon=N`, the first
            cutoffs of each series are null.
        outcome: What happened, as far as the run was told.
        combined: The combined forecast.
        advice: A column per expert, sorted by name.
        weights: A column per expert, like `advice`.
        offset: `combined` minus the weighted sum of the advice.
        intervals: Lower and upper bounds of `combined`, by level in percent.
        loss: The loss object. With a `quantile` key, each row has the pinball loss of its level.
        settings: The options of the run.
        labels: The table's other columns under their own names, to group scores by.
    """

    keys: pl.DataFrame
    outcome: pl.Series
    combined: pl.Series
    advice: pl.DataFrame
    weights: pl.DataFrame
    offset: pl.Series
    intervals: Mapping[float, tuple[pl.Series, pl.Series]]
    loss: Any
    settings: Settings
    labels: pl.DataFrame
