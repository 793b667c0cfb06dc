"""From what a run played to the columns that users and reports read."""

import numpy as np
import polars as pl

from hedgerow.io import times
from hedgerow.io.frames import pick
from hedgerow.options import COMBINED, HORIZON, OFFSET, POINTS, QUANTILE
from hedgerow.panel.columns import role_of
from hedgerow.panel.keys import encode
from hedgerow.panel.layouts.base import Layout, Played, column
from hedgerow.panel.learners import loss_for, positions
from hedgerow.panel.ordering import Order
from hedgerow.panel.sheet import NO_KEY
from hedgerow.panel.state import came_true
from hedgerow.panel.timing import horizon_ranks
from hedgerow.panel.view import View


def weight_columns(played: Played) -> list[pl.Series]:
    """A column for each expert in the table, and last the offset."""
    names, answers = played.part.experts, played.answers
    places = positions(names, played.experts)
    weights = [column(name, answers.cells[k]) for name, k in zip(names, places, strict=True)]
    return [*weights, column(OFFSET, answers.offsets)]


def view_of(layout: Layout, played: Played, added: pl.DataFrame) -> View:
    """`added` holds the columns that the run adds to the table."""
    part, settings = played.part, layout.settings
    *weights, offset = weight_columns(played)
    skipped = {*layout.advice, settings.target_col, QUANTILE}
    labels = pick(layout.frame, [name for name in layout.frame.columns if name not in skipped])
    advice = [  # Nameless at first, or Polars would read a name such as "^a$" as a pattern.
        part.advice(name).alias("").cast(pl.Float64).fill_nan(None).alias(name)
        for name in part.experts
    ]
    outcome = played.sheet.outcome
    if part.classes is not None:
        outcome = came_true(part.classes, outcome)
    return View(
        keys=_keys(played, settings.horizon if settings.cutoff_col not in labels else None),
        outcome=column("y", outcome),
        combined=column(COMBINED, played.answers.forecasts),
        advice=pl.DataFrame(advice),
        weights=pl.DataFrame(weights),
        offset=offset,
        intervals=_intervals(added) if part.kind == POINTS else {},
        loss=loss_for(settings, part.kind),
        settings=settings,
        labels=labels if part.rows is None else labels[part.rows],
    )


def _keys(played: Played, steps: int | None) -> pl.DataFrame:
    sheet, columns = played.sheet, []
    assert sheet.cutoff is not None
    if sheet.ids.width > 1:
        columns.append(
            sheet.ids.select(unique_id=pl.concat_str(pl.all(), separator="/")).to_series()
        )
    elif NO_KEY not in sheet.ids:
        columns.append(sheet.ids.to_series().alias("unique_id"))
    order = Order(encode(None, sheet.ids)[1], sheet.cutoff, sheet.time)
    ranks = horizon_ranks(order, sheet.cutoff, sheet.time)
    columns += [
        times.from_ticks("ds", sheet.time, sheet.kind, sheet.zone),
        times.from_ticks("cutoff", sheet.cutoff, sheet.kind, sheet.zone),
        pl.Series(HORIZON, ranks + (steps if steps and not np.any(ranks) else 1)),
    ]
    if played.part.quantiles is not None:
        columns.append(pl.Series(QUANTILE, played.part.quantiles))
    return pl.DataFrame(columns)


def _intervals(added: pl.DataFrame) -> dict[float, tuple[pl.Series, pl.Series]]:
    lows = [name for name in added.columns if role_of(name).suffix.startswith("-lo-")]
    pairs = {float(low.rpartition("-")[2]): (low, low.replace("-lo-", "-hi-")) for low in lows}
    return {
        level: (added[low], added[high])
        for level, (low, high) in sorted(pairs.items())
        if high in added
    }
