"""Relearn from the log: after revised or withdrawn outcomes, with other options, or a new rule."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.history import outcomes
from hedgerow.history.log import REBUILD, Ledger
from hedgerow.history.marks import marked, recounted
from hedgerow.history.recording import UNLEARNED
from hedgerow.history.renamed import named_log
from hedgerow.history.replay import replay
from hedgerow.io.frames import first_true, require, to_polars
from hedgerow.options import FOR_GOOD
from hedgerow.panel.learn.banks import is_outdated
from hedgerow.panel.learn.sharing.exchange import Exchange
from hedgerow.panel.read.columns import as_array
from hedgerow.panel.read.reading import read_actuals
from hedgerow.panel.rows import NO_ROWS, Outcomes, Rows
from hedgerow.panel.run import Progress
from hedgerow.panel.summary import Summary


def rebuild(
    ledger: Ledger,
    exchange: Exchange,
    details: dict[str, Any] | None = None,
    withdraw: Outcomes = NO_ROWS,
    progress: Progress | None = None,
) -> tuple[Ledger, Summary]:
    """Play the whole log again. Each outcome arrives when it first did, with its latest value.

    `details` come from `with_options`. Of `withdraw`, a shard takes the outcomes that it has.
    """
    if (head := ledger.log.head) is None:
        return ledger, Summary(pending=ledger.state.pending)
    if len(withdraw):
        found = outcomes.with_latest([named_log(ledger)], withdraw.recast(Rows))
        withdraw = found.take(~np.isnan(found.outcome))
        withdraw = replace(withdraw, outcome=np.full(len(withdraw), outcomes.WITHDRAWN))
    ledger = marked(ledger, REBUILD, details or {}, withdraw)
    after, summary = replay(ledger, exchange, progress=progress)
    after = recounted(after, learned=summary.learned, expired=summary.expired)
    return after, replace(summary, revised=head.totals[UNLEARNED])


def read_withdrawals(table: Any, ledger: Ledger) -> Outcomes:
    """The series and times in a table, each once. Its other columns are not read."""
    settings, state = replace(ledger.settings, known_col=None, weight_col=None), ledger.state
    try:
        frame = state.edits.series.now(to_polars(table, settings.key_columns))
        if frame.is_empty():
            return NO_ROWS
        require(frame, settings.time_col, "time_col")
        frame = frame.with_columns(pl.Series(settings.target_col, np.zeros(len(frame))))
        head = ledger.log.head
        rows = read_actuals(frame, settings, head.time_kind if head else None, as_array)
    except InputError as error:
        error.source, error.settled = "The outcomes to withdraw", frozenset(FOR_GOOD)
        raise
    return replace(rows, number=None).take(outcomes.distinct(rows))


def refuse_unknown(withdraw: Outcomes, by_shard: Sequence[np.ndarray]) -> None:
    """`by_shard` is what `is_logged` gave."""
    if (unknown := ~np.any(by_shard, axis=0)).any():
        raise InputError(
            "The log has no outcome to withdraw for {row}.",
            "correct the row",
            "leave it out",
            row=withdraw.row(first_true(unknown)),
        )


def is_logged(withdraw: Outcomes, ledger: Ledger) -> np.ndarray:
    return ~np.isnan(outcomes.last_logged([named_log(ledger)], withdraw).outcome)


def upgraded(ledger: Ledger, exchange: Exchange) -> Ledger:
    """`ledger`, relearned if another version of its rule has learned it."""
    return rebuild(ledger, exchange)[0] if is_outdated(ledger.state, ledger.settings) else ledger


def announce_upgrade(ledger: Ledger) -> None:
    if is_outdated(ledger.state, ledger.settings):
        how = (
            "from the log"
            if ledger.origin is None
            else "as far as there is a log, and starts afresh"
        )
        logging.getLogger("hedgerow").warning(
            "This state was learned by an earlier version of its rule, so the rule relearns %s. "
            "The forecasts that were issued stand.",
            how,
        )
