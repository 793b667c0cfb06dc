"""Take back the latest run, whatever it was: go back to the log that it found."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from hedgerow.errors import InputError
from hedgerow.history.log import CUTOFFS, EDIT, REDO, UNDO, Ledger, Log, Note
from hedgerow.history.marks import stepped_back
from hedgerow.history.renamed import named_settings, names_in
from hedgerow.history.replay import replay
from hedgerow.history.settings import settings_from_json
from hedgerow.io import times
from hedgerow.options import Settings
from hedgerow.panel.learn.banks import is_outdated
from hedgerow.panel.learn.sharing.exchange import Exchange
from hedgerow.panel.run import Progress


class Run(NamedTuple):
    """The latest run that stands."""

    notes: list[Note]  # of its entries, newest first; none if the log has no run
    start: Log  # the log that it found
    undos: list[Note]  # the marks of the undos since

    @property
    def is_redo(self) -> bool:
        return any(note.act == REDO for note in self.notes)

    def __str__(self) -> str:
        if not self.notes:
            return "the latest day before the log began"
        last = self.notes[0]
        if day := next((note for note in self.notes if note.has_forecasts), None):
            what, cutoff = "the redo" if self.is_redo else "the forecasts", day.reach[CUTOFFS]
            if abs(cutoff) >= times.NEVER // 2:  # `horizon=N` gives the first rows no real cutoff.
                return what
            return f"{what} up to cutoff {times.show(cutoff, day.time_kind, day.zone)}"
        if last.act == EDIT:
            names = {"whole": None, "pin": "pin" if last.details.get("pin") else "unpin"}
            parts = filter(None, (names.get(name, name) for name in last.details))
            return f"an edit ({', '.join(parts).replace('_', ' ')})"
        return "a rebuild" if last.is_rebuild else "a run without new forecasts"


def latest_run(log: Log) -> Run:
    undos = []
    while log.head and log.head.act == UNDO:
        undos.append(log.head)
        log = log.minus_head()
    if (last := next(iter(log), None)) is None:
        return Run([], log, undos)
    start = log.minus_head() if last.start is None else last.start
    floor = start.head.number if start.head else 0
    notes = takewhile(lambda note: note.number > floor, (entry.note for entry in log))
    return Run(list(notes), start, undos)


def settings_before(ledger: Ledger, custom: Iterable[type]) -> Settings:
    """Those that the latest run found. `custom` are classes that a rebuild may have replaced."""
    run, settings = latest_run(ledger.log), ledger.settings
    if not run.notes or run.is_redo:
        return settings
    if stored := run.notes[0].details.get("settings_before"):
        return settings_from_json(stored, [*custom, type(settings.rule), type(settings.loss)])
    if run.notes[0].act != EDIT:
        return settings
    return named_settings(settings, names_in(ledger.log, settings), names_in(run.start, settings))


def undo(
    ledger: Ledger, settings: Settings, exchange: Exchange, progress: Progress | None = None
) -> Ledger:
    """One shard as its latest run found it. `settings` are what `settings_before` gave."""
    run, before = latest_run(ledger.log), ledger.before
    _refuse_lost(ledger, run)
    after = replace(ledger, log=stepped_back(ledger, run.start, UNDO, [*run.undos, *run.notes]))
    if not run.notes:
        return replace(after, current=before, before=None, origin=before)  # type: ignore[arg-type]
    last = run.notes[0]
    if last.has_forecasts and before and not run.is_redo:
        return replace(after, current=before, before=None)

    if run.start.latest_day()[1] is None:  # Then `before` is of a day that is older than the log.
        after = replace(after, before=None if run.is_redo else before)
    elif run.is_redo or last.is_rebuild or (before and is_outdated(before.state, settings)):
        before = None
    return replay(replace(after, settings=settings), exchange, before, progress)[0]


def _refuse_lost(ledger: Ledger, run: Run) -> None:
    origin, before = ledger.origin, ledger.before
    if not (run.notes or (origin and before and before.name != origin.name)):
        raise InputError("There is no run to undo.")
    replaced = {name for note in run.notes for name in note.replaces}
    if run.is_redo and origin and run.start.latest_day()[1] is None and origin.name not in replaced:
        raise InputError(
            "The latest run is a redo of a day from before the log began, and that day is gone.",
            "redo it again with the forecasts that it should have",
        )
