"""Take back the latest day, or a cutoff that came with actuals alone and was too late."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from hedgerow.errors import InputError
from hedgerow.history import outcomes
from hedgerow.history.day import Day
from hedgerow.history.issued import Issued
from hedgerow.history.log import TIMES, Ledger
from hedgerow.history.rebuild import idle_plan, outcomes_alone, replay
from hedgerow.history.repeats import is_passed, marks
from hedgerow.io.times import BEFORE, NEVER
from hedgerow.panel.rows import Rows, stack
from hedgerow.panel.run import Reading
from hedgerow.panel.sharing.exchange import Exchange

# How far a redo goes back: not at all, to just after the latest day, or to before it.
Depth = Enum("Depth", ["NONE", "SINCE", "DAY"])


class Overlap(NamedTuple):
    """How a shard's rows stand to its latest runs. Days are cutoffs, or else times."""

    supplants: bool  # whether the latest day took one of the series as far as it is here
    days: np.ndarray
    latest_days: np.ndarray
    later_cutoff: int  # the latest that came with actuals alone since
    rows: Rows  # none, for the kind of their times


def overlap(ledger: Ledger, reading: Reading) -> Overlap:
    rows, (_, day, since) = reading.rows, ledger.log.latest_day()
    supplants = is_passed(ledger.state, rows) & ~is_passed(ledger.before.state, rows)
    latest = np.empty(0, np.int64)
    if day is not None and TIMES in day.note.spans:
        logged = Issued([day]).rows(ledger.settings)
        latest = np.unique(logged.cutoff if day.note.has_cutoffs else logged.time)
    cutoff = max((each.note.now for each in since if each.note.now is not None), default=BEFORE)
    return Overlap(supplants.any(), np.unique(marks(rows)), latest, cutoff, rows.take(latest[:0]))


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
    if depth is Depth.NONE:
        return ledger
    log, day, _ = ledger.log.latest_day()
    if depth is Depth.DAY:
        origin = ledger.origin if day else ledger.before  # The day may be older than the log.
        return replace(ledger, current=ledger.before, log=log.minus_head(), origin=origin)
    entries = list(log)[::-1]
    last = len(entries) - 1
    current = replay(ledger.settings, entries, last, ledger.before, exchange)[0] if day else None
    return replace(ledger, current=current or ledger.origin or ledger.current, log=log)


def redone(
    ledger: Ledger, earlier: Ledger, reading: Reading, depth: Depth, is_old: bool | None
) -> tuple[Day, list[Rows]]:
    """The day to play on `earlier`, and the outcomes that came since, to play after it.

    What came with the entries taken back is kept, unless this run gives other values.
    """
    if depth is Depth.NONE:
        return Day(ledger, reading, is_old), []
    _, day, since = ledger.log.latest_day()
    with_it, later = ([day] if day else [], since) if depth is Depth.DAY else (since, [])
    newest = stack([outcomes.logged([*with_it, *later]), outcomes.given_in(reading)])
    kept = outcomes.overruled(outcomes.logged(with_it), newest)
    reading = reading._replace(actuals=stack([kept.outcomes(), reading.actuals]))
    after = [outcomes.logged([each]) for each in later if not each.note.is_rebuild]
    notes = [each.note for each in (*with_it, *later)]
    replaces = [name for note in notes for name in (note.name, *note.replaces)]
    replaces += [ledger.origin.name] if ledger.origin and day is None else []
    redone = Day(earlier, reading, is_old, replaces, [t for note in notes for t in note.labels])
    return redone, [outcomes.overruled(each, newest) for each in after]


def followed(ledger: Ledger, later: Sequence[Rows], exchange: Exchange) -> Ledger:
    """Without their cutoffs, which may be the very mistake that is being undone."""
    for actuals in later:
        head = ledger.log.head
        assert head is not None
        reading = outcomes_alone(head, ledger.state, ledger.settings, actuals)
        ledger = Day(ledger, reading).play(idle_plan(head), exchange)[0]
    return ledger
