"""What an edit, a rebuild and an undo do to one shard: change its log, and have the state follow.

Each leaves a *mark*, an entry that plays nothing. `edits` and `rebuild` check what is asked.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.history import outcomes
from hedgerow.history.fold import fold, in_force
from hedgerow.history.ledger import Ledger, hold
from hedgerow.history.log import (
    CUTOFFS,
    EDIT,
    OUTCOMES,
    REBUILD,
    REDO,
    UNDO,
    UNLEARNED,
    WITHDRAWALS,
    Details,
    Log,
    Note,
    new_name,
)
from hedgerow.history.names import named_settings, named_state, names_in
from hedgerow.history.settings import settings_from_json
from hedgerow.io import times
from hedgerow.options import Settings
from hedgerow.panel.learn.banks import restarts
from hedgerow.panel.rows import NO_ROWS, Outcomes
from hedgerow.panel.run import Progress
from hedgerow.panel.summary import Summary


@dataclass(frozen=True, eq=False)
class Mark:
    note: Note
    withdrawn: Outcomes = NO_ROWS
    start: Log | None = None

    def table(self, name: str) -> pl.DataFrame:
        return outcomes.to_table(self.withdrawn)


def marked(ledger: Ledger, act: str, details: Details, withdrawn: Outcomes = NO_ROWS) -> Log:
    """The ledger's log with one more mark."""
    note = replace(_next_note(ledger, ledger.log, act), details=details)
    if len(withdrawn):
        span = [int(withdrawn.time.min()), int(withdrawn.time.max())]
        count = note.totals.get(WITHDRAWALS, 0) + len(withdrawn)
        note = replace(note, spans={OUTCOMES: span}, totals=note.totals | {WITHDRAWALS: count})
    return ledger.log.plus(Mark(note, withdrawn))


def stepped_back(ledger: Ledger, log: Log, act: str, taken: Iterable[Note]) -> Log:
    """`log`, an earlier one than the ledger's, with a mark that names all that was `taken` back.

    By that a save knows that it loses nothing unawares, and a stale combiner is refused.
    """
    names = [name for note in taken for name in (note.name, *note.replaces)]
    if day := ledger.unlogged_day:
        names.append(day)
    return log.plus(Mark(replace(_next_note(ledger, log, act), replaces=names)))


def _next_note(ledger: Ledger, log: Log, act: str) -> Note:
    """The note to follow `log`, with a higher number than any that the ledger leads to."""
    note = log.head.next(ledger.log.head.number + 1, new_name(), act)
    if note.previous:
        return note
    kind = ledger.state.time_kind or times.INTEGERS
    return replace(note, time_kind=kind, zone=ledger.log.head.zone)


def edit(ledger: Ledger, details: Details) -> Ledger:
    """Nothing is played, so the state takes this one step of the fold. The settings stay."""
    log = marked(ledger, EDIT, details)
    state = named_state(ledger.state, names_in(log, ledger.settings))
    return replace(ledger, log=log, current=hold(in_force(state, details, ledger.settings)))


def rebuild(
    ledger: Ledger, details: Details, withdraw: Outcomes = NO_ROWS, progress: Progress | None = None
) -> tuple[Ledger, Summary]:
    """Of `withdraw`, a shard takes the outcomes that it has."""
    if not ledger.log.head.number:
        return ledger, Summary(pending=ledger.state.pending)
    if len(withdraw):
        found = outcomes.last_logged([ledger.past], withdraw)
        withdraw = found.take(np.isfinite(found.outcome))
        withdraw = replace(withdraw, outcome=np.full(len(withdraw), outcomes.WITHDRAWN))
    after, summary = fold(ledger, marked(ledger, REBUILD, details, withdraw), progress)
    note = after.log.head
    counts = {"learned": summary.learned, "expired": summary.expired, UNLEARNED: 0}
    log = after.log.amended(note=replace(note, totals=note.totals | counts))
    return replace(after, log=log), replace(summary, revised=note.totals.get(UNLEARNED, 0))


def announce_upgrade(ledger: Ledger) -> None:
    if ledger.has_whole_log:
        how = "from the log"
    elif restarts(ledger.state, ledger.settings):
        how = "as far as there is a log, and starts afresh"
    else:
        how = "as far as there is a log, and keeps what it had learned before that"
    logging.getLogger("hedgerow").warning(
        "This state was learned by an earlier version of its rule, so the rule relearns %s. "
        "The forecasts that were issued stand.",
        how,
    )


class Undo(NamedTuple):
    """What an undo takes back: the latest run or command that stands."""

    notes: list[Note]  # of its entries, newest first; none if the log has no run
    start: Log  # the log that it found
    undos: list[Note]  # the marks of the undos since

    @classmethod
    def of(cls, log: Log) -> "Undo":
        undos = []
        while log.head.act == UNDO:
            undos.append(log.head)
            log = log.minus_head()
        if (last := next(iter(log), None)) is None:
            return cls([], log, undos)
        start = log.minus_head() if last.start is None else last.start
        notes = takewhile(lambda note: note.number > start.head.number, (e.note for e in log))
        return cls(list(notes), start, undos)

    @property
    def is_of_redo(self) -> bool:
        return any(note.act == REDO for note in self.notes)

    def __str__(self) -> str:
        if not self.notes:
            return "the latest day before the log began"
        last = self.notes[0]
        if day := next((note for note in self.notes if note.has_forecasts), None):
            what, cutoff = "the redo" if self.is_of_redo else "the forecasts", day.reach[CUTOFFS]
            if abs(cutoff) >= times.NEVER // 2:  # `horizon=N` gives the first rows no real cutoff.
                return what
            return f"{what} up to cutoff {times.show(cutoff, day.time_kind, day.zone)}"
        if last.act == EDIT:
            names = {"whole": None, "pin": "pin" if last.details.get("pin") else "unpin"}
            parts = filter(None, (names.get(name, name) for name in last.details))
            return f"an edit ({', '.join(parts).replace('_', ' ')})"
        return "a rebuild" if last.act == REBUILD else "a run without new forecasts"


def settings_before(ledger: Ledger, custom: Iterable[type]) -> Settings:
    """Those that an undo goes back to. `custom` are classes that a rebuild may have replaced."""
    taken, settings = Undo.of(ledger.log), ledger.settings
    if not taken.notes or taken.is_of_redo:
        return settings
    if stored := taken.notes[0].details.get("settings_before"):
        return settings_from_json(stored, [*custom, type(settings.rule), type(settings.loss)])
    if taken.notes[0].act != EDIT:
        return settings
    return named_settings(settings, names_in(ledger.log, settings), names_in(taken.start, settings))


def undo(ledger: Ledger, settings: Settings, progress: Progress | None = None) -> Ledger:
    """`settings` are what `settings_before` gave."""
    taken, before = Undo.of(ledger.log), ledger.before
    day = replace(ledger, log=taken.start).unlogged_day
    log = stepped_back(ledger, taken.start, UNDO, [*taken.undos, *taken.notes])
    if not taken.notes:
        if not (day and before and before.name != day):
            raise InputError("There is no run to undo.")
        return Ledger.starting_at(before, settings, log)
    if taken.is_of_redo and day and not any(day in note.replaces for note in taken.notes):
        raise InputError(
            "The latest run is a redo of a day from before the log began, and that day is gone.",
            "redo it again with the forecasts that it should have",
        )
    return fold(replace(ledger, settings=settings), log, progress)[0]
