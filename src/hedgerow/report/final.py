"""A run's view with other outcomes: final data, in place of what the run was told."""

from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow import losses
from hedgerow.errors import InputError, RoundError
from hedgerow.io.frames import to_polars
from hedgerow.panel import pending
from hedgerow.panel.keys import encode, look_up
from hedgerow.panel.layouts.points import Layout, column
from hedgerow.panel.rows import Rows, read_actuals, stack
from hedgerow.panel.view import View


def with_actuals(view: View, rows: Rows, layout: Layout, actuals: Any) -> tuple[View, str]:
    """The view of `rows` with the outcomes in `actuals`, and a sentence on how many those are."""
    settings = replace(view.settings, known_col=None, delay=None)  # Only learning waits for them.
    given = read_actuals(
        to_polars(actuals, settings.key_columns), settings, rows.kind, layout.decode
    )
    names, series = encode(None, rows.ids)
    given = replace(given, series=look_up(names, given.ids), ids=None)
    given = given.take((given.series >= 0) & ~np.isnan(given.outcome))
    both = stack([Rows(rows.time, rows.time, rows.outcome, series=series), given])
    source = pending.last_given(both.series, both.time, both.outcome)
    size = len(rows)
    if not (found := np.count_nonzero(source[:size] >= size)):
        raise InputError(
            "No outcome in the actuals has the series and time of a forecast.",
            "spell the series and times as the forecasts do",
            "leave out {actuals}",
        )
    pending.refuse_clashes(given, source[size:] - size, names, settings)
    final = replace(rows, outcome=both.outcome[source[:size]])
    pending.refuse_unlisted(final)
    try:
        losses.evaluate(view.loss, view.combined.to_numpy(), final.scored())
    except RoundError as error:
        row = given.row(source[error.round] - size, about=False)
        raise InputError("{row}: {reason}", row=row, reason=error.reason) from None
    note = f"Scored against final data, which have the outcome of {found:,} of {size:,} rows."
    note += " The others keep the outcome that the run had, if any." * bool(found < size)
    return replace(view, outcome=column("y", final.scored())), note
