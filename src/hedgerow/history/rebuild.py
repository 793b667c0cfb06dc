"""Relearn from the log: after revised outcomes, or when a rule's version has changed."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.history import outcomes
from hedgerow.history.issued import as_input, roles_in
from hedgerow.history.log import FORECASTS, Entry, Ledger, Note, Snapshot, hold
from hedgerow.history.recording import UNLEARNED, Plan, Recorded
from hedgerow.io import times
from hedgerow.options import Settings
from hedgerow.panel import run
from hedgerow.panel.calendar import Calendar
from hedgerow.panel.columns import Columns
from hedgerow.panel.learners import is_outdated
from hedgerow.panel.rows import NO_ROWS, Rows, stack
from hedgerow.panel.run import Output, Progress, Reading
from hedgerow.panel.sharing.exchange import Exchange
from hedgerow.panel.state import State
from hedgerow.panel.summary import Summary


def rebuild(
    ledger: Ledger, exchange: Exchange, progress: Progress | None = None
) -> tuple[Ledger, Summary]:
    """Play the whole log again. Each outcome arrives when it first did, with its latest value."""
    entries, start = list(ledger.log)[::-1], ledger.origin or hold(State())
    if not entries:
        return ledger, Summary(pending=ledger.state.pending)
    current, before, summary = replay(ledger.settings, entries, 0, start, exchange, progress)
    # The log has only the ignored columns that a run had.
    current = hold(replace(current.state, ignored=current.state.ignored | ledger.state.ignored))
    head = entries[-1].note
    nothing = outcomes_alone(head, current.state, ledger.settings)
    output = Output(nothing.layout, {}, Summary())
    mark = Recorded(nothing, output, idle_plan(head), NO_ROWS, head, is_rebuild=True)
    before = before or ledger.before  # The latest day may be older than the log.
    after = replace(ledger, current=current, before=before, log=ledger.log.plus(mark))
    return after, replace(summary, revised=head.totals[UNLEARNED])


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


def replay(
    settings: Settings,
    entries: Sequence[Entry],
    first: int,
    start: Snapshot,
    exchange: Exchange,
    progress: Progress | None = None,
) -> tuple[Snapshot, Snapshot | None, Summary]:
    """Play a log from entry `first` on: the state after, that before its last day, and counts."""
    parts = [outcomes.logged([entry]) for entry in entries]
    logged = stack(parts)
    firsts = outcomes.distinct(logged)
    ends = firsts.searchsorted(np.cumsum([0, *map(len, parts)]))
    corrected = outcomes.overruled(logged.take(firsts), logged)
    highest = np.maximum.accumulate(corrected.time)
    state, before, learned, expired = start.state, None, 0, 0
    for number in range(first, len(entries)):
        note, rows = entries[number].note, np.arange(ends[number], ends[number + 1])
        reading = outcomes_alone(note, state, settings)
        if note.has_forecasts:
            frame = as_input(entries[number].table(FORECASTS), [note], settings)
            columns = Columns(roles_in(note), tuple(note.ignored))
            before, state = hold(state), replace(state, time_kind=note.time_kind)
            reading = run.read_input(state, settings, columns, frame)
            since = reading.rows.time.min(initial=times.NEVER)
            earlier = np.arange(highest.searchsorted(since), ends[number])
            rows = np.append(earlier[corrected.time[earlier] >= since], rows)
        reading = reading._replace(actuals=corrected.take(rows), now=note.now)
        batches = run.prepare(state, reading)
        opening = run.first_cutoff(batches) if note.opening is None else note.opening
        state, output = run.play(state, reading, batches, opening, exchange)
        learned, expired = learned + output.summary.learned, expired + output.summary.expired
        if progress is not None:
            progress(number + 1, len(entries))
    experts = tuple(sorted(state.experts))
    return hold(state), before, Summary(0, 0, learned, state.pending, expired, experts=experts)


def outcomes_alone(
    note: Note, state: State, settings: Settings, actuals: Rows = NO_ROWS
) -> Reading:
    """A run without forecasts or a cutoff, to follow the entry of `note`."""
    time = times.from_ticks(settings.time_col, np.empty(0, np.int64), note.time_kind, note.zone)
    state = replace(state, time_kind=note.time_kind)
    return run.read_input(state, settings, Columns({}), pl.DataFrame([time]))._replace(
        actuals=actuals
    )


def idle_plan(note: Note) -> Plan:
    return Plan(note.time_kind, note.zone, Calendar(*note.calendar))
