"""Going over the past again: redo the latest day, or relearn everything from the log."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.history import observed
from hedgerow.history.day import run_day
from hedgerow.history.issued import Issued, as_input
from hedgerow.history.log import FORECASTS, Entry, Ledger, Note, hold
from hedgerow.history.recording import UNLEARNED, Recorded
from hedgerow.history.repeats import row_keys
from hedgerow.io import times
from hedgerow.options import Settings
from hedgerow.panel.layouts import choose_layout
from hedgerow.panel.run import Progress, Reading, TableRun, play_reading, read_input
from hedgerow.panel.sheet import Actuals, read_sheet
from hedgerow.panel.state import State
from hedgerow.panel.summary import Summary


def redo_day(
    ledger: Ledger,
    frame: pl.DataFrame,
    actuals: pl.DataFrame | None,
    cutoff: Any,
    progress: Progress | None = None,
    owners: Any = None,
) -> tuple[Ledger, TableRun]:
    """Take back the latest run that issued forecasts, and make this one in its place.

    The outcomes that came with it or since are kept, unless this run gives other values. A table
    that could simply follow that run, or that only repeats earlier ones, takes nothing back.
    """
    settings, log, dropped = ledger.settings, ledger.log, list[Entry]()
    for entry in ledger.log:
        dropped.append(entry)
        log = log.minus_head()
        if entry.note.has_forecasts:
            break
    plain = read_input(ledger.state, settings, frame, actuals, cutoff)
    if not dropped or not _supplants(plain, dropped[-1]):
        return run_day(ledger, plain, progress, owners)

    earlier = Ledger(settings, ledger.before, ledger.before, log)
    reading = read_input(earlier.state, settings, frame, actuals, cutoff)
    given = [observed.beside(reading.sheet), reading.actuals, observed.logged(dropped)]
    newest = observed.stack(given)
    day, *since = (observed.overruled(observed.logged([each]), newest) for each in dropped[::-1])
    reading = reading._replace(actuals=observed.stack([reading.actuals, day]))
    after, run = run_day(earlier, reading, progress, owners, [entry.note for entry in dropped])
    if not run.summary.issued:
        return run_day(ledger, plain, progress, owners)
    for entry, outcomes in zip(dropped[-2::-1], since, strict=True):
        # Without its cutoff, which may be the very mistake that is being undone.
        reading = _reading_of(entry, after.state, settings, outcomes)._replace(now=None)
        after, _ = run_day(after, reading)
    return after, run


def rebuild(
    ledger: Ledger, actuals: pl.DataFrame | None = None, progress: Progress | None = None
) -> tuple[Ledger, Summary]:
    """Play the whole log again. Each outcome arrives when it first did, with its latest value."""
    settings, head = ledger.settings, ledger.log.head
    if head is None:
        raise InputError("Nothing has been run, so there is nothing to rebuild from.")
    if actuals is not None:
        if not ledger.state.tracks:  # The learned state was lost.
            ledger, _ = rebuild(ledger)
        no_rows = _no_rows(head, settings)
        ledger, _ = run_day(ledger, read_input(ledger.state, settings, no_rows, actuals, None))

    entries = list(ledger.log)[::-1]
    outcomes, ends = _corrected(entries)
    highest = np.maximum.accumulate(outcomes.time)
    state = before = State()
    learned = expired = 0
    for number, entry in enumerate(entries):
        reading = _reading_of(entry, state, settings, None)
        rows = np.arange(ends[number], ends[number + 1])
        if entry.note.has_forecasts:
            before, since = state, reading.sheet.time.min()
            earlier = np.arange(highest.searchsorted(since), ends[number])
            rows = np.append(earlier[outcomes.time[earlier] >= since], rows)
        given = observed.take(outcomes, rows) if len(rows) else None
        run = play_reading(state, reading._replace(actuals=given))
        state, learned = run.state, learned + run.summary.learned
        expired += run.summary.expired
        if progress is not None:
            progress(number + 1, len(entries))

    head, experts = entries[-1].note, tuple(sorted(state.experts))
    idle = Summary(0, 0, 0, run.summary.pending, 0, 0, 0, experts, (), (), (), (), ())
    nothing = read_input(state, settings, _no_rows(head, settings), None, None)
    mark = Recorded(
        nothing,
        TableRun(State(), nothing.layout, {}, idle),
        observed.NOTHING,
        head,
        is_rebuild=True,
    )
    summary = replace(idle, learned=learned, expired=expired, revised=head.totals[UNLEARNED])
    return Ledger(settings, hold(state), hold(before), ledger.log.plus(mark)), summary


def _supplants(reading: Reading, entry: Entry) -> bool:
    """Whether `entry` took any series as far as `reading` has it, or further."""
    if not len(reading.sheet):
        raise InputError("redo=True replaces the latest day's forecasts, and this run has none.")
    here, there = row_keys(reading, Issued([entry]))
    when = "cutoff" if "cutoff" in here else "time"
    reached = there.group_by("series").agg(reached=pl.max(when))
    if here.join(reached, on="series").filter(pl.col(when) <= pl.col("reached")).is_empty():
        return False
    left_out = np.setdiff1d(there[when].unique(), here[when].unique())
    if len(left_out) and there[when].n_unique() > 1:
        raise InputError(
            f"redo=True replaces the whole of the latest run, which also had the {when} "
            f"{reading.sheet.show(left_out[-1])}. Send the rows of all its {when}s."
        )
    return True


def _corrected(entries: list[Entry]) -> tuple[Actuals, np.ndarray]:
    """Each outcome where it first came, with its latest value; and where each entry's end."""
    parts = [observed.logged([entry]) for entry in entries]
    outcomes = observed.stack(parts)
    firsts = observed.first_rows(outcomes)
    ends = firsts.searchsorted(np.cumsum([0, *(len(part.time) for part in parts)]))
    return observed.overruled(observed.take(outcomes, firsts), observed.stack(parts[::-1])), ends


def _reading_of(entry: Entry, state: State, settings: Settings, actuals: Actuals | None) -> Reading:
    note = entry.note
    if note.has_forecasts:
        frame = as_input(entry.table(FORECASTS), [note], settings)
        advice, ignored = note.advice, note.ignored
    else:
        frame, advice, ignored = _no_rows(note, settings), [], []
    layout = choose_layout(frame, advice, settings, state.tracks)
    sheet = read_sheet(frame, settings, None, note.time_kind, layout.decode)
    return Reading(layout, sheet, actuals, note.now, ignored)


def _no_rows(note: Note, settings: Settings) -> pl.DataFrame:
    ticks = np.empty(0, np.int64)
    return times.from_ticks(settings.time_col, ticks, note.time_kind, note.zone).to_frame()
