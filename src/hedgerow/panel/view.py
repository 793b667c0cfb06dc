"""One run as Polars columns under standard names: what scores, charts and reports read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.evaluation.scores import score
from hedgerow.io import times
from hedgerow.io.conventions import interval_pairs
from hedgerow.io.frames import pick
from hedgerow.losses import ClassBrier, ClassLog
from hedgerow.options import COMBINED, HORIZON, POINTS, QUANTILE, Settings, as_names
from hedgerow.panel.horizons import horizon_ranks
from hedgerow.panel.keys import encode
from hedgerow.panel.layouts.points import column
from hedgerow.panel.learners import loss_for
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import NO_KEY, Rows
from hedgerow.panel.run import Output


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
        ticks = [self.keys[name].to_physical().fill_null(times.BEFORE) for name in ("ds", "cutoff")]
        table = score(
            self.loss,
            self.outcome.to_numpy(),
            self.combined.to_numpy(),
            {expert.name: expert.to_numpy() for expert in self.advice},
            series,
            groups,
            self.keys[QUANTILE].to_numpy() if QUANTILE in self.keys else None,
            Order(series, *(each.to_numpy() for each in ticks)).rows if oracles else None,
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


def view_of(output: Output, kind: str, added: pl.DataFrame) -> View:
    """One kind of forecast of a run. `added` holds the columns that the run adds to its table."""
    layout, played, settings = output.layout, output.played[kind], output.layout.settings
    rows, experts = played.rows, layout.experts[kind]
    *weights, offset = played.weights(experts)
    skipped = {*layout.roles, settings.target_col, QUANTILE}
    labels = pick(layout.frame, [name for name in layout.frame.columns if name not in skipped])
    advice = [  # Nameless at first, or Polars would read a name such as "^a$" as a pattern.
        layout.advice(kind, name).alias("").cast(pl.Float64).fill_nan(None).alias(name)
        for name in experts
    ]
    pairs = interval_pairs(added.columns) if kind == POINTS else {}
    return View(
        keys=_keys(rows, settings.horizon if settings.cutoff_col not in labels else None),
        outcome=column("y", rows.scored()),
        combined=column(COMBINED, played.answers.forecasts),
        advice=pl.DataFrame(advice),
        weights=pl.DataFrame(weights),
        offset=offset,
        intervals={level: (added[low], added[high]) for level, (low, high) in pairs.items()},
        loss=loss_for(settings, kind),
        settings=settings,
        labels=labels if rows.number is None else labels[rows.number],
    )


def _keys(rows: Rows, steps: int | None) -> pl.DataFrame:
    columns = []
    if rows.ids.width > 1:
        columns.extend(rows.ids.select(unique_id=pl.concat_str(pl.all(), separator="/")))
    elif NO_KEY not in rows.ids:
        columns.append(rows.ids.to_series().alias("unique_id"))
    series = encode(None, rows.ids)[1] if rows.series is None else rows.series
    ranks = horizon_ranks(Order(series, rows.cutoff, rows.time), rows.cutoff, rows.time)
    columns += [
        times.from_ticks("ds", rows.time, rows.kind, rows.zone),
        times.from_ticks("cutoff", rows.cutoff, rows.kind, rows.zone),
        pl.Series(HORIZON, ranks + (steps if steps and not np.any(ranks) else 1)),
    ]
    if rows.quantile is not None:
        columns.append(pl.Series(QUANTILE, rows.quantile))
    return pl.DataFrame(columns)
