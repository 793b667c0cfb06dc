"""Relearn from the log: after revised or withdrawn outcomes, with other options, or a new rule."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.history import outcomes
from hedgerow.history.log import REBUILD, Ledger
from hedgerow.history.marks import marked
from hedgerow.history.recording import UNLEARNED
from hedgerow.history.renamed import named_log, named_settings
from hedgerow.history.replay import replay
from hedgerow.history.settings import settings_to_json
from hedgerow.io.frames import first_true, require, to_polars
from hedgerow.options import FOR_GOOD, Settings
from hedgerow.panel.columns import as_array, takes_labels
from hedgerow.panel.edits import Edits
from hedgerow.panel.learners import is_outdated, recipe_for
from hedgerow.panel.rows import NO_ROWS, Rows, read_actuals
from hedgerow.panel.run import Progress
from hedgerow.panel.sharing.exchange import Exchange
from hedgerow.panel.summary import Summary

_AFRESH = "backtest again, into a new state"


def rebuild(
    ledger: Ledger,
    exchange: Exchange,
    details: dict[str, Any] | None = None,
    withdraw: Rows = NO_ROWS,
    progress: Progress | None = None,
) -> tuple[Ledger, Summary]:
    """Play the whole log again. Each outcome arrives when it first did, with its latest value.

    `details` come from `with_options`. Of `withdraw`, a shard takes the outcomes that it has.
    """
    if (head := ledger.log.head) is None:
        return ledger, Summary(pending=ledger.state.pending)
    if len(withdraw):
        found = outcomes.with_latest([named_log(ledger)], withdraw)
        withdraw = found.take(~np.isnan(found.outcome))
        withdraw = replace(withdraw, outcome=np.full(len(withdraw), outcomes.WITHDRAWN))
    ledger = marked(ledger, REBUILD, details or {}, withdraw)
    after, summary = replay(ledger, exchange, progress=progress)
    return after, replace(summary, revised=head.totals[UNLEARNED])


def with_options(
    ledgers: Sequence[Ledger], options: Mapping[str, Any]
) -> tuple[Settings, dict[str, Any]]:
    """The settings with these `options` changed, and what the rebuild's entry must say of it."""
    old = ledgers[0].settings
    if not options:
        return old, {}
    state = ledgers[0].state
    for name in sorted(set(options) - {option.name for option in fields(Settings)}):
        raise InputError("There is no option {name!r}.", "correct its name", name=name)
    new = named_settings(replace(old, **options), Edits(), state.edits)
    if new == old:
        return old, {}
    recipe_for(new)
    _refuse_options(ledgers, old, new)

    def others(settings: Settings) -> set[str]:
        return {*settings.key_columns, *settings.features}

    # A column that loses its job is carried along: it does not become a model unasked.
    barred = (others(old) ^ others(new)) | ({*old.ignore} ^ {*new.ignore})
    admitted = new.experts if new.experts != old.experts else ()
    barred |= state.experts if admitted else set()
    for option, known in (("experts", barred | state.ignored), ("prior", set(admitted))):
        named = set(getattr(new, option)).difference(getattr(old, option))
        for name in sorted(named - state.experts - known):
            cause = "{" + option + "} names {column!r}, which no run has had."
            raise InputError(cause, "correct the name", column=name)
    is_model = dict.fromkeys(sorted(barred), False) | dict.fromkeys(admitted, True)
    new = replace(new, prior={n: w for n, w in new.prior.items() if is_model.get(n, True)})
    return new, {"settings_before": settings_to_json(old), "is_model": is_model}


def _refuse_options(ledgers: Sequence[Ledger], old: Settings, new: Settings) -> None:
    for name in (name for name in FOR_GOOD if getattr(old, name) != getattr(new, name)):
        raise InputError("The log is kept by {" + name + "}, which cannot change.", _AFRESH)
    if takes_labels(old) != takes_labels(new):
        raise InputError("A state cannot change between labels and numbers.", _AFRESH)
    if ledgers[0].origin is not None:
        cause = "This state began before its log did, so it cannot relearn with other options."
        raise InputError(cause, _AFRESH)
    if len(ledgers) > 1 and (new.pool is True or new.pool_columns != old.pool_columns):
        raise InputError("That {pool} would move series to other shards.", _AFRESH)


def read_withdrawals(table: Any, ledger: Ledger) -> Rows:
    """The series and times in a table, each once. Its other columns are not read."""
    settings, state = replace(ledger.settings, known_col=None), ledger.state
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


def refuse_unknown(withdraw: Rows, by_shard: Sequence[np.ndarray]) -> None:
    """`by_shard` is what `is_logged` gave."""
    if (unknown := ~np.any(by_shard, axis=0)).any():
        raise InputError(
            "The log has no outcome to withdraw for {row}.",
            "correct the row",
            "leave it out",
            row=withdraw.row(first_true(unknown)),
        )


def is_logged(withdraw: Rows, ledger: Ledger) -> np.ndarray:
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
