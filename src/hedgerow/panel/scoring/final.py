"""Outcomes from outside a run: final data to score against, and the past that gives a scale."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow import losses
from hedgerow.errors import InputError, RoundError, Row
from hedgerow.evaluation.metrics import MASE, RMSSE
from hedgerow.io.frames import first_true, require
from hedgerow.io.times import BEFORE
from hedgerow.options import Settings
from hedgerow.panel.answers import column
from hedgerow.panel.finish.output import Output
from hedgerow.panel.keys import encode
from hedgerow.panel.learn import pending
from hedgerow.panel.read.numbers import UNWEIGHED
from hedgerow.panel.read.reading import read_actuals
from hedgerow.panel.rows import Outcomes, Placed, Rows, stack
from hedgerow.panel.scoring.view import View


@contextmanager
def _found_in(source: str) -> Iterator[None]:
    """Errors name this table, whose rows are not those of the run's own actuals."""
    try:
        yield
    except InputError as error:
        error.source = source
        raise


@_found_in("The final data")
def with_actuals(view: View, rows: Rows, output: Output, actuals: pl.DataFrame) -> tuple[View, int]:
    """The view of `rows` with the outcomes in `actuals`, and how many rows found one there."""
    settings = output.layout.settings
    ours, given, theirs = _read(actuals, rows, output, settings)
    has_value, size = ~np.isnan(given.outcome), len(rows)
    given, series = given.take(has_value), np.append(ours, theirs[has_value])
    both = stack([Outcomes(rows.time, rows.time, rows.outcome), given])
    source = pending.last_given(series, both.time, both.outcome)[:size]
    final, is_found = replace(rows, outcome=both.outcome[source]), source >= size
    if both.outcome_weight is not None:
        final = final.reweighed(pending.latest_weights(series, both)[:size])
    if final.weight is not None:
        view = replace(view, weight=column("weight", final.weight))
    if rows.is_withdrawn is not None:
        final = replace(final, outcome=np.where(rows.is_withdrawn, np.nan, final.outcome))
    is_scored = is_found & ~np.isnan(final.outcome)
    if final.weight is not None and (lacks := is_scored & np.isnan(final.weight)).any():
        place, name = rows.row(first_true(lacks)).about, settings.weight_col
        raise InputError(UNWEIGHED, "give the weight beside it", place=place, column=name)
    pending.refuse_unlisted(final)
    try:
        losses.evaluate(view.loss, view.combined.to_numpy(), view.counting(final.scored()))
    except RoundError as error:
        row = given.row(source[error.round] - size, about=False)
        raise InputError("{row}: {reason}", row=row, reason=error.reason) from None
    early = None if view.early is None else view.early & pl.Series(~is_found)
    return replace(view, outcome=column("y", final.scored()), early=early), int(is_found.sum())


@_found_in("The training series")
def training_scales(
    rows: Placed, output: Output, train: pl.DataFrame, season: int
) -> dict[str, np.ndarray]:
    """By metric: the mean absolute or squared change over a season, up to each row's cutoff.

    NaN where the series had not changed by then.
    """
    settings = replace(output.layout.settings, weight_col=None)  # A scale counts all rows alike.
    try:
        for option in ("time_col", "target_col"):
            require(train, getattr(settings, option), option)
        series, given, theirs = _read(train, rows, output, settings)
    except InputError as error:
        error.relabel(lambda row: Row(row.number))
        raise
    change = pl.col("y") - pl.col("y").shift(season).over("series")
    past = (
        pl.DataFrame({"series": theirs, "time": given.time, "y": column("y", given.outcome)})
        .sort("series", "time", "y", nulls_last=True)
        .unique(["series", "time"], keep="first", maintain_order=True)
        .with_columns(y=change)
        .drop_nulls()
    )
    means = {
        name: (term.cum_sum() / term.cum_count()).over("series")
        for name, term in {MASE: pl.col("y").abs(), RMSSE: pl.col("y") ** 2}.items()
    }
    # Under `horizon=N`, a series' first rows have no cutoff.
    cutoffs = np.where(rows.cutoff == BEFORE, rows.time - 1, rows.cutoff)
    keys, places = encode(None, pl.DataFrame({"series": series, "time": cutoffs}))
    found = keys.join_asof(
        past.with_columns(**means), on="time", by="series", check_sortedness=False
    )
    return {name: found[name].replace(0, None).to_numpy()[places] for name in means}


def _read(
    table: pl.DataFrame, rows: Rows, output: Output, settings: Settings
) -> tuple[np.ndarray, Outcomes, np.ndarray]:
    """A code for the series of each of `rows`; the table's outcomes of those, with their codes."""
    settings = replace(settings, known_col=None, delay=None)  # Only learning waits for them.
    given = read_actuals(output.edits.series.now(table), settings, rows.kind, output.layout.decode)
    names, series = encode(None, rows.ids)
    given, theirs = pending.of_series(given, names)
    source = pending.last_given(theirs, given.time, given.outcome)
    pending.refuse_clashes(given, theirs, source, names, settings)
    return series, given, theirs
