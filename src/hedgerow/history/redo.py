"""Take back the latest day, or a cutoff that came with actuals alone and was too late."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hedgerow.errors import InputError
from hedgerow.history import outcomes
from hedgerow.history.day import Day
from hedgerow.history.edits import edited, retired
from hedgerow.history.issued import Issued
from hedgerow.history.log import EDIT, REBUILD, REDO, TIMES, Ledger, Snapshot, hold
from hedgerow.history.marks import closed, marked, stepped_back
from hedgerow.history.rebuild import rebuild
from hedgerow.history.recording import Plan
from hedgerow.history.renamed import named_log, named_state
from hedgerow.history.repeats import is_passed, marks
from hedgerow.history.replay import outcomes_alone, replay
from hedgerow.io.times import BEFORE, NEVER
from hedgerow.panel.check.calendar import Calendar
from hedgerow.panel.learn.sharing.exchange import Exchange
from hedgerow.panel.read.reading import Reading
from hedgerow.panel.rows import Outcomes, Rows, stack
from hedgerow.panel.state import State

# How far a redo goes back: not at all, to just after the latest day, or to before it.
Depth = Enum("Depth", ["NONE", "SINCE", "DAY"])
# What is done again after the new day.
Step = Callable[[Ledger, Exchange], Ledger]
_DROP = "drop_series"


class Overlap(NamedTuple):
    """How a shard's rows stand to its latest runs. Days are cutoffs, or else times."""

    supplants: bool  # whether the latest day took one of the series as far as it is here
    days: np.ndarray
    latest_days: np.ndarray
    later_cutoff: int  # the latest that came with actuals alone since
    rows: Rows  # none, for the kind of their times


def overlap(ledger: Ledger, reading: Reading) -> Overlap:
    rows, (_, day, since) = reading.rows, named_log(ledger).latest_day()
    if (supplants := is_passed(ledger.state, rows)).any():
        before = named_state(_before(ledger, Exchange()).state, ledger.state.edits)
        supplants &= ~is_passed(before, rows)
    latest = np.empty(0, np.int64)
    if day is not None and TIMES in day.note.spans:
        column = ledger.settings.cutoff_col if day.note.has_cutoffs else ledger.settings.time_col
        latest = np.unique(Issued([day]).table[column].to_numpy())
    cutoff = max((each.note.now for each in since if each.note.now is not None), default=BEFORE)
    days = np.unique(marks(rows))
    return Overlap(bool(supplants.any()), days, latest, cutoff, rows.take(latest[:0]))


def depth_of(shards: Sequence[Overlap]) -> Depth:
    """A table that could simply follow the latest run, or repeats earlier ones, takes none back."""
    days = np.concatenate([each.days for each in shards])
    if not len(days):
        raise InputError(
            "A redo replaces the latest day's forecasts, and this run has none.",
            "leave out {redo:True}",
        )
    if not any(each.supplants for each in shards):
        is_blocked = max(each.later_cutoff for each in shards) > days.min(initial=NEVER)
        return Depth.SINCE if is_blocked else Depth.NONE
    latest = np.unique(np.concatenate([each.latest_days for each in shards]))
    if len(latest) > 1 and len(left_out := np.setdiff1d(latest, days)):
        raise InputError(
            "A redo replaces the whole of the latest run, which also had the {what} {day}.",
            "send the rows of all its days",
            what="time" if shards[0].rows.cutoff is None else "cutoff",
            day=shards[0].rows.show(left_out[-1]),
        )
    return Depth.DAY


def taken_back(ledger: Ledger, depth: Depth, exchange: Exchange) -> Ledger:
    """The ledger to play on. The edits since the latest day hold for its redo too."""
    if depth is Depth.NONE:
        return ledger
    log, day, since = ledger.log.latest_day()
    before, taken = _before(ledger, exchange), [each.note for each in since]
    if depth is Depth.DAY:
        origin = ledger.origin if day else before  # The day may be older than the log.
        earlier = replace(ledger, current=before, before=None, log=log.minus_head(), origin=origin)
        taken += [day.note] if day else []
    else:
        earlier = replay(replace(ledger, log=log), exchange, before)[0]
    earlier = replace(earlier, log=stepped_back(ledger, earlier.log, REDO, taken))
    for details in (each.note.details for each in since if each.note.act == EDIT):
        kept = {n: value for n, value in details.items() if n != _DROP or depth is Depth.SINCE}
        earlier = edited(earlier, kept) if kept else earlier
        if _DROP in details:  # The day must not miss them, though it still learns from them.
            state = retired(earlier.state, details[_DROP], earlier.settings)
            earlier = replace(earlier, current=hold(state))
    return earlier


def redone(
    ledger: Ledger, earlier: Ledger, reading: Reading, depth: Depth, is_old: bool | None
) -> tuple[Day, list[Step]]:
    """The day to play on `earlier`, and what came since, to do again after it.

    What came with the entries taken back is kept, unless this run gives other values.
    """
    if depth is Depth.NONE:
        return Day(ledger, reading, is_old), []
    _, day, since = (log := named_log(ledger)).latest_day()
    with_it, later = ([day] if day else [], since) if depth is Depth.DAY else (since, [])
    runs = [each for each in (*with_it, *later) if not each.note.is_mark]
    gone = outcomes.withdrawn(outcomes.latest(outcomes.logged(since)))
    if len(gone):
        news = outcomes.sort_out(log, reading, None, False).news
        gone = outcomes.withdrawn(outcomes.overruled(gone, news))
    newest = stack([outcomes.logged(runs), outcomes.given_in(reading)])
    kept = outcomes.overruled(outcomes.logged(e for e in with_it if not e.note.is_mark), newest)
    reading = reading._replace(actuals=stack([kept.outcomes(), reading.actuals]))

    steps: list[Step] = []
    for each in later:
        if not each.note.is_mark:
            steps.append(partial(_learn, outcomes.overruled(outcomes.logged([each]), newest)))
        elif _DROP in each.note.details:  # After the day, which would bring the series back.
            steps.append(partial(_drop, each.note.details[_DROP]))
    if rebuilds := [each.note.details for each in since if each.note.is_rebuild]:
        steps.append(partial(_rebuild, rebuilds, gone))
    steps.append(lambda after, _: closed(after, ledger.log))
    labels = [text for each in runs for text in each.note.labels]
    return Day(earlier, reading, is_old, gone, labels), steps


def _before(ledger: Ledger, exchange: Exchange) -> Snapshot:
    """After an undo, the state before the latest day has to be learned again."""
    return ledger.before or replay(ledger, exchange)[0].before or ledger.origin or hold(State())


def _learn(actuals: Outcomes, ledger: Ledger, exchange: Exchange) -> Ledger:
    """Without their cutoff, which may be the very mistake that is being undone."""
    head = ledger.log.head
    assert head is not None
    reading = outcomes_alone(head, ledger.state, ledger.settings, actuals)
    plan = Plan(head.time_kind, head.zone, Calendar(*head.calendar))
    return Day(ledger, reading).play(plan, exchange)[0]


def _drop(series: list[Any], ledger: Ledger, _: Exchange) -> Ledger:
    return edited(ledger, {_DROP: series})


def _rebuild(rebuilds: list[Any], gone: Outcomes, ledger: Ledger, exchange: Exchange) -> Ledger:
    for details in rebuilds[:-1]:
        ledger = marked(ledger, REBUILD, details)
    return rebuild(ledger, exchange, rebuilds[-1], gone)[0]
