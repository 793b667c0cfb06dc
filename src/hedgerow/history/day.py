"""One run with the log: what is new is played, and what came before is answered as it was."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.history import observed
from hedgerow.history.issued import Issued
from hedgerow.history.log import CUTOFFS, Ledger, Note, hold
from hedgerow.history.recording import Recorded
from hedgerow.history.repeats import Repeats, find_repeats
from hedgerow.panel.run import Progress, Reading, TableRun, play_reading
from hedgerow.panel.state import State


def run_day(
    ledger: Ledger,
    reading: Reading,
    progress: Progress | None = None,
    owners: Any = None,
    replaces: Sequence[Note] = (),
) -> tuple[Ledger, TableRun]:
    """The next ledger, and the answers. `owners` is what must live as long as `reading` does."""
    head = ledger.log.head
    repeats = find_repeats(ledger, reading)
    new = reading if repeats is None else _new_rows(reading, repeats.rows < 0)
    news, revised = None, 0
    if head is not None:
        since = int(new.sheet.time.min()) if len(new.sheet) else None
        is_late = reading.now is not None and reading.now < head.reach[CUTOFFS]
        is_old = since is None and (repeats is not None or is_late)
        news, revised, reminders = observed.sort_out(ledger.log, reading, since, is_old)
        beside_repeats = None if repeats is None else observed.beside(reading.sheet)
        actuals = observed.stack([reading.actuals, beside_repeats, reminders])
        new = new._replace(actuals=actuals if len(actuals.time) else None)

    run = play_reading(ledger.state, new, progress)
    summary = replace(run.summary, revised=revised)
    if not len(new.sheet):
        summary = replace(summary, absent_experts=(), absent_series=())
    run = run._replace(summary=summary)
    after = ledger
    if len(new.sheet) or (news is not None and len(news.time)) or _moved(ledger.state, run):
        entry = Recorded(
            new._replace(actuals=new.actuals if news is None else None),
            run._replace(state=State()),
            news,
            head,
            labels=[*reading.layout.label_texts, *(t for note in replaces for t in note.labels)],
            replaces=[name for note in replaces for name in (note.name, *note.replaces)],
            owners=owners,
        )
        before = ledger.current if len(new.sheet) else ledger.before
        after = Ledger(ledger.settings, hold(run.state), before, ledger.log.plus(entry))
    return after, run if repeats is None else _with_repeats(after, reading, repeats, run)


def _new_rows(reading: Reading, is_new: np.ndarray) -> Reading:
    layout, rows = reading.layout, np.flatnonzero(is_new)
    return reading._replace(
        layout=type(layout)(layout.frame[rows], layout.advice, layout.settings),
        sheet=reading.sheet.take(rows),
        now=reading.now if len(rows) else None,  # A repeat moves no clock.
    )


def _moved(before: State, run: TableRun) -> bool:
    """Whether a run without forecasts did anything."""
    return bool(run.summary.learned or run.summary.expired) or any(
        not np.array_equal(track.clock, run.state.tracks[name].clock)
        for name, track in before.tracks.items()
    )


def _with_repeats(after: Ledger, reading: Reading, repeats: Repeats, run: TableRun) -> TableRun:
    """`run`, which played only the new rows, as the answer to all of them."""
    issued, rows = repeats.issued, repeats.rows.copy()
    if (is_new := rows < 0).any():
        rows[is_new] = len(issued.table) + np.arange(np.count_nonzero(is_new))
        issued = Issued([*issued.entries, after.log.fresh[-1]])
    sheet = replace(reading.sheet, outcome=observed.latest(after.log, reading.sheet))
    played = issued.played(reading.layout, sheet, rows)
    repeated = sum(len(each.sheet) for each in played.values()) - run.summary.issued
    summary = replace(run.summary, repeated=repeated)
    return TableRun(after.state, reading.layout, played, summary, issued.added(rows))
