"""The entries that play nothing: an edit, a rebuild, and the step back of an undo or a redo."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from hedgerow.history import outcomes
from hedgerow.history.log import OUTCOMES, REBUILD, REDO, UNDO, Ledger, Log, Note, new_name
from hedgerow.history.recording import COUNTS, UNLEARNED, WITHDRAWN
from hedgerow.io.times import INTEGERS
from hedgerow.panel.rows import NO_ROWS, Outcomes


@dataclass(frozen=True, eq=False)
class Mark:
    note: Note
    withdrawn: Outcomes = NO_ROWS
    start: Log | None = None

    def table(self, name: str) -> pl.DataFrame:
        return outcomes.to_table(self.withdrawn)


def marked(
    ledger: Ledger, act: str, details: dict[str, Any], withdrawn: Outcomes = NO_ROWS
) -> Ledger:
    """`ledger` with one more entry, and the same learned state."""
    note = replace(_next(ledger, ledger.log, act), details=details)
    if act == REBUILD:
        counts = {UNLEARNED: 0, WITHDRAWN: note.totals.get(WITHDRAWN, 0) + len(withdrawn)}
        note = replace(note, is_rebuild=True, totals=note.totals | counts)
    if len(withdrawn):
        span = [int(withdrawn.time.min()), int(withdrawn.time.max())]
        note = replace(note, spans={OUTCOMES: span})
    return replace(ledger, log=ledger.log.plus(Mark(note, withdrawn)))


def recounted(ledger: Ledger, **totals: int) -> Ledger:
    """`ledger`, which has just been `marked`, with these counts over all its runs."""
    note = ledger.log.fresh[-1].note
    return _amended(ledger, note=replace(note, totals=note.totals | totals))


def stepped_back(ledger: Ledger, log: Log, act: str, taken: Iterable[Note]) -> Log:
    """`log`, an earlier one than the ledger's, with an entry that names all that was `taken` back.

    By that a save knows that it loses nothing unawares, and a stale combiner is refused.
    """
    names = [name for note in taken for name in (note.name, *note.replaces)]
    if ledger.origin and ledger.log.latest_day()[1] is None:
        names.append(ledger.origin.name)
    return log.plus(Mark(replace(_next(ledger, log, act), replaces=names)))


def closed(ledger: Ledger, start: Log) -> Ledger:
    """`ledger` after a run of several entries, whose last one leads an undo back to `start`."""
    return _amended(ledger, start=start)


def _amended(ledger: Ledger, **fields: Any) -> Ledger:
    """`ledger` with these fields in its last entry, which is not yet stored."""
    last: Any = ledger.log.fresh[-1]
    return replace(ledger, log=ledger.log.minus_head().plus(replace(last, **fields)))


def _next(ledger: Ledger, log: Log, act: str) -> Note:
    """The note to follow `log`, with a higher number than any that the ledger leads to."""
    head, previous = ledger.log.head, log.head
    number, like = head.number + 1 if head else 1, previous or head
    return Note(
        name=f"{number:06}-{new_name()}",
        number=number,
        previous=previous.name if previous else None,
        replaces=[],
        is_rebuild=False,
        now=None,
        time_kind=like.time_kind if like else ledger.state.time_kind or INTEGERS,
        zone=like.zone if like else None,
        has_dates=False,
        has_cutoffs=False,
        advice=[],
        ignored=[],
        added=[],
        tracks=[],
        spans={},
        reach=previous.reach if previous else {},
        totals=previous.totals if previous else dict.fromkeys((*COUNTS, UNLEARNED), 0),
        labels=previous.labels if previous else [],
        calendar=previous.calendar if previous else [],
        count=(previous.runs if previous else 0) + (act not in (UNDO, REDO)),
        act=act,
    )
