"""Every forecast that was issued, with its weights and the latest value of its outcome."""

from dataclasses import replace

import polars as pl

from hedgerow.arrays.labels import Labels
from hedgerow.errors import InputError
from hedgerow.history import observed
from hedgerow.history.issued import Issued, as_input
from hedgerow.history.log import Ledger
from hedgerow.history.recording import COUNTS
from hedgerow.history.status import pending_count
from hedgerow.panel.layouts import choose_layout
from hedgerow.panel.layouts.base import column
from hedgerow.panel.run import TableRun
from hedgerow.panel.sheet import read_sheet
from hedgerow.panel.summary import Summary
from hedgerow.panel.view import View
from hedgerow.panel.viewing import view_of


def history(ledger: Ledger) -> TableRun:
    """The whole log as one run, oldest rows first. Its table is `layout.frame`."""
    settings, head = ledger.settings, ledger.log.head
    if head is None:
        raise InputError("Nothing has been run, so there is no history.")
    issued = Issued(list(ledger.log)[::-1])
    notes = [entry.note for entry in issued.entries]
    frame = pl.DataFrame([_without_nan(each) for each in as_input(issued.table, notes, settings)])
    tracks = ledger.state.tracks
    # The cutoffs come from the log, and some may be empty.
    bare = frame.drop(settings.cutoff_col, strict=False)
    sheet = read_sheet(bare, replace(settings, horizon=1), None, head.time_kind, pl.Series.to_numpy)
    sheet = replace(sheet, outcome=observed.latest(ledger.log, sheet))
    outcomes = column(settings.target_col, sheet.outcome)
    if head.labels:
        codes = Labels().encode(head.labels, "labels")
        outcomes = outcomes.replace_strict(codes, head.labels, default=None, return_dtype=pl.String)
    layout = choose_layout(frame.with_columns(outcomes), issued.advice, settings, tracks)
    played = issued.played(layout, sheet, None)
    summary = Summary(
        **{name: head.totals[name] for name in COUNTS},
        pending=pending_count(ledger.state),
        unmatched=0,
        experts=tuple(sorted({name for each in played.values() for name in each.experts})),
        new_experts=(),
        absent_experts=(),
        new_series=(),
        absent_series=(),
        ignored_columns=tuple(sorted({name for note in notes for name in note.ignored})),
    )
    return TableRun(ledger.state, layout, played, summary, issued.added(None))


def _without_nan(values: pl.Series) -> pl.Series:
    """pandas leaves NaN where Polars leaves null, and the days may have come from both."""
    return column(values.name, values.to_numpy()) if values.dtype.is_float() else values


def history_view(ledger: Ledger) -> View:
    """`history`, as the columns that scores and reports read."""
    run = history(ledger)
    return view_of(run.layout, next(iter(run.played.values())), run.added())
