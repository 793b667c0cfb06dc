"""One run as Polars columns under standard names: what scores, charts and reports read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.evaluation.scores import score
from hedgerow.io.times import BEFORE
from hedgerow.losses import ClassBrier, ClassLog
from hedgerow.options import QUANTILE, Settings, as_names
from hedgerow.panel.keys import encode
from hedgerow.panel.ordering import Order


@dataclass(frozen=True, eq=False)
class View:
    """Forecasts and all that explains them. Every column has one row per forecast.

    The rows are in the input's order. Whatever is empty is null, never NaN.

    Attributes:
        keys: `unique_id` (absent for a table of one unnamed series), `ds`, `cutoff`, `horizon`
            (from 1) and, for quantile forecasts, `quantile`. The names are these whatever the
            table called them. Times are integers or datetimes. Under `horizon=N`, the first
            cutoffs of each series are null.
        outcome: What happened, as far as the run was told. For a row of a class, 1 or 0.
            Under zero_one loss this, `combined` and `advice` hold the codes of labels.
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

    def scores(self, by: Any = None, oracles: bool = True) -> pl.DataFrame:
        """The columns `by`, and then those of `hedgerow.evaluation.scores.score`."""
        if self.keys.is_empty():
            raise InputError("This run made no forecasts, so it has no scores.")
        names = as_names(by)
        labels, groups = None, None
        if names:
            labels, groups = encode(None, pl.DataFrame([self._label(name) for name in names]))
        series = np.zeros(len(self.keys), np.int64)
        if "unique_id" in self.keys:
            series = encode(None, self.keys[["unique_id"]])[1]
        times = [self.keys[name].to_physical().fill_null(BEFORE) for name in ("ds", "cutoff")]
        table = score(
            self.loss,
            self.outcome.to_numpy(),
            self.combined.to_numpy(),
            {expert.name: expert.to_numpy() for expert in self.advice},
            series,
            groups,
            self.keys[QUANTILE].to_numpy() if QUANTILE in self.keys else None,
            Order(series, *(each.to_numpy() for each in times)).rows if oracles else None,
            oracles,
        )
        if isinstance(self.loss, ClassLog | ClassBrier):  # a forecast's loss sums over its classes
            table = table.with_columns(pl.col("loss") * len(self.keys) / self.keys.n_unique())
        codes = table.drop_in_place("group")
        if labels is None:
            return table
        clashes = {name: f"by_{name}" for name in names if name in table}
        return labels[codes].rename(clashes).hstack(table)

    def _label(self, name: str) -> pl.Series:
        for frame in (self.labels, self.keys):
            if name in frame:
                return frame.get_column(name)
        choices = ", ".join(map(repr, dict.fromkeys(self.labels.columns + self.keys.columns)))
        raise InputError(f"Scores cannot be grouped by {name!r}. Choose from {choices}.")
