"""The learned state follows from the log. A rebuild, an undo and a redo all get it from here.

Up to the log's latest rebuild, each outcome arrives when it first did, with the value that it had
by that rebuild. After it, outcomes come as they came.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.history import outcomes
from hedgerow.history.edits import in_force
from hedgerow.history.issued import as_input
from hedgerow.history.log import EDIT, FORECASTS, Entry, Ledger, Note, Snapshot, hold
from hedgerow.history.renamed import named_log, named_state, names_in
from hedgerow.io import times
from hedgerow.io.conventions import roles
from hedgerow.options import Settings
from hedgerow.panel import run
from hedgerow.panel.edits import Edits
from hedgerow.panel.learn.batches import first_cutoff, prepare
from hedgerow.panel.learn.sharing.exchange import Exchange
from hedgerow.panel.read.columns import Columns
from hedgerow.panel.read.reading import Reading, read_input
from hedgerow.panel.rows import NO_ROWS, Outcomes, stack
from hedgerow.panel.run import Progress
from hedgerow.panel.state import State
from hedgerow.panel.summary import Summary


def replay(
    ledger: Ledger,
    exchange: Exchange,
    start: Snapshot | None = None,
    progress: Progress | None = None,
) -> tuple[Ledger, Summary]:
    """`ledger` with the snapshots that its log leads to, and the counts of what was played.

    `start` is the state before the log's latest day, if that is at hand. It spares all before.
    """
    settings, names = ledger.settings, names_in(ledger.log, ledger.settings)
    entries = list(named_log(ledger, names))[::-1]
    days = [number for number, entry in enumerate(entries) if entry.note.has_forecasts]
    first, start = (days[-1], start) if start and days else (0, ledger.origin)
    state, before = named_state(start.state if start else State(), names), ledger.before
    arrivals, jobs, learned, expired = _Arrivals(entries), _column_jobs(entries, names), 0, 0
    for number in range(first, len(entries)):
        note = entries[number].note
        if note.act == EDIT:
            state = in_force(state, note.details, settings)
        elif not note.is_mark:
            before = hold(state) if note.has_forecasts else before
            try:
                reading = _reading(entries[number], state, settings, jobs[number])
                reading = reading._replace(actuals=arrivals.at(number, reading.rows), now=note.now)
                batches = prepare(state, reading)
                opening = first_cutoff(batches) if note.opening is None else note.opening
                state, output = run.play(state, reading, batches, opening, exchange)
            except InputError as error:
                error.source = f"Run {note.runs} of the log"
                raise
            learned, expired = learned + output.summary.learned, expired + output.summary.expired
            carried = state.ignored if note.carried is None else names.now(note.carried)
            is_model = dict.fromkeys(carried, False) | jobs[number]
            state = replace(state, ignored=frozenset(n for n in is_model if not is_model[n]))
            if number < arrivals.settled:
                state = _not_waiting_for(arrivals.withdrawn, state)
        if progress is not None:
            progress(number + 1, len(entries))
    experts = tuple(sorted(state.experts))
    summary = Summary(0, 0, learned, state.pending, expired, experts=experts)
    return replace(ledger, current=hold(state), before=before), summary


def outcomes_alone(
    note: Note, state: State, settings: Settings, actuals: Outcomes = NO_ROWS
) -> Reading:
    """A run without forecasts or a cutoff, to follow the entry of `note`."""
    time = times.from_ticks(settings.time_col, np.empty(0, np.int64), note.time_kind, note.zone)
    state = replace(state, time_kind=note.time_kind)
    return read_input(state, settings, Columns({}), pl.DataFrame([time]))._replace(actuals=actuals)


class _Arrivals:
    """The outcomes that each entry is played with. A rebuild has `settled` the first entries."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.settled = max((n + 1 for n, e in enumerate(entries) if e.note.is_rebuild), default=0)
        parts = [outcomes.logged([entry]) for entry in entries]
        early, late = stack(parts[: self.settled]), parts[self.settled :]
        firsts = outcomes.distinct(early)
        corrected = outcomes.overruled(early.take(firsts), early)
        ends = firsts.searchsorted(np.cumsum([0, *map(len, parts[: self.settled])]))
        self._ends = np.append(ends, len(firsts) + np.cumsum(list(map(len, late)), dtype=np.int64))
        self._all, self.withdrawn = stack([corrected, *late]), outcomes.withdrawn(corrected)
        self._highest = np.maximum.accumulate(self._all.time)

    def at(self, number: int, rows: Outcomes) -> Outcomes:
        """The entry's own, and the earlier ones at the times of its `rows`."""
        start, stop = self._ends[number : number + 2]
        since = rows.time.min(initial=times.NEVER)
        earlier = np.arange(self._highest.searchsorted(since), start)
        earlier = earlier[self._all.time[earlier] >= since]
        found = self._all.take(np.append(earlier, np.arange(start, stop)))
        found = outcomes.latest(found) if number >= self.settled and len(earlier) else found
        return found.take(np.isfinite(found.outcome))


def _column_jobs(entries: Sequence[Entry], names: Edits) -> list[dict[str, bool]]:
    """For each entry, the columns that later rebuilds have made models (True) or none."""
    jobs: list[dict[str, bool]] = [{}]
    for entry in entries[:0:-1]:
        own = entry.note.details.get("is_model", {})
        jobs.append(dict(zip(names.now(own), own.values(), strict=True)) | jobs[-1])
    return jobs[::-1]


def _reading(entry: Entry, state: State, settings: Settings, is_model: dict[str, bool]) -> Reading:
    note = entry.note
    if not note.has_forecasts:
        return outcomes_alone(note, state, settings)
    frame, advice = as_input(entry.table(FORECASTS), [note], settings), note.advice_roles
    # A run from before a column of bounds had no limit.
    lacking = (end for end in settings.bounds if isinstance(end, str) and end not in frame)
    frame = frame.with_columns(pl.Series(name, np.full(len(frame), np.nan)) for name in {*lacking})
    if is_model:
        carried = roles(note.ignored, is_model)
        advice |= {name: role for name, role in carried.items() if is_model.get(role.expert)}
        advice = {n: r for n, r in advice.items() if is_model.get(n, is_model.get(r.expert, True))}
    ignored = tuple(name for name in note.ignored if name not in advice)
    columns = Columns(dict(sorted(advice.items())), ignored)
    return read_input(replace(state, time_kind=note.time_kind), settings, columns, frame)


def _not_waiting_for(withdrawn: Outcomes, state: State) -> State:
    """A forecast whose time has passed and whose outcome is withdrawn would be overdue for ever."""
    tracks = dict(state.tracks)
    for kind, track in tracks.items() if len(withdrawn) else ():
        if len(rows := track.pending):
            places = np.flatnonzero(rows.time <= track.clock[rows.group])
            ids, nothing = track.series[rows.series[places]], np.full(len(places), np.nan)
            due = Outcomes(rows.time[places], rows.known[places], nothing, ids=ids)
            gone = places[np.isinf(outcomes.overruled(due, withdrawn).outcome)]
            if len(gone):
                kept = rows.take(np.delete(np.arange(len(rows)), gone))
                tracks[kind] = replace(track, pending=replace(kept, number=None))
    return replace(state, tracks=tracks)
