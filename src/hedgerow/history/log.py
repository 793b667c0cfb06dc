"""The log: an entry for each run that changed anything. No entry is ever edited.

Each entry names the one before it, and says how far in time the log reaches up to there. So a run
walks back only as far as its own rows go, which on an ordinary day is not at all.
"""

import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from hedgerow.io import conventions
from hedgerow.io.conventions import Role
from hedgerow.options import Settings
from hedgerow.panel.state import State

# An entry's tables. Those of the weights are named after their track.
FORECASTS, OUTCOMES = "forecasts", "outcomes"
# What an entry says the range of: its forecasts' cutoffs and times, and its outcomes' times.
CUTOFFS, TIMES = "cutoffs", "times"
# The beginnings of columns: of the outcomes' keys, and of a model's weights.
KEY, WEIGHT = "key:", "weight:"
# What an entry that plays nothing stands for.
EDIT, REBUILD, UNDO, REDO = "edit", "rebuild", "undo", "redo"


@dataclass(frozen=True)
class Note:
    """What an entry says about itself, in plain JSON values. Times are ticks."""

    name: str
    number: int  # from 1, and above that of any entry that it leads to
    previous: str | None
    replaces: list[str]  # the entries that a redo or an undo took back
    is_rebuild: bool
    now: int | None  # the cutoff that the caller gave
    time_kind: str
    zone: str | None
    has_dates: bool  # whether the times were whole dates
    has_cutoffs: bool  # False if they followed from `horizon=N`
    advice: list[str]
    ignored: list[str]
    added: list[str]
    tracks: list[str]
    spans: dict[str, list[int]]  # the least and greatest of CUTOFFS, TIMES and OUTCOMES, if any
    reach: dict[str, int]  # the greatest of each, here or in any earlier entry
    totals: dict[str, int]  # counts, here and in all earlier entries
    labels: list[str]  # the texts that outcomes' codes stand for, so far
    # Format 1 has none of the rest.
    opening: int | None = None  # the run's first cutoff, in any shard
    roles: dict[str, list[Any]] | None = None  # what each column of advice holds
    calendar: list[Any] = field(default_factory=list)  # see `panel.calendar`
    carried: list[str] | None = None  # the state's `ignored` after the run
    count: int | None = None  # see `runs`
    act: str | None = None
    details: dict[str, Any] = field(default_factory=dict)  # what a mark did, or held in a run

    @property
    def runs(self) -> int:
        """How many entries stand, up to this one, apart from the steps back."""
        return self.number if self.count is None else self.count

    @property
    def is_mark(self) -> bool:
        return self.is_rebuild or self.act is not None

    @property
    def advice_roles(self) -> dict[str, Role]:
        if self.roles is not None:
            return {name: Role(*role) for name, role in self.roles.items()}
        ends = r".-(median|(lo|hi)-[\d.]+)$"  # as format 1 read them
        bounds = conventions.roles(name for name in self.advice if re.search(ends, name))
        return {name: bounds.get(name, Role(name)) for name in self.advice}

    @property
    def has_forecasts(self) -> bool:
        """Whether the run issued any, if only in other shards."""
        return self.opening is not None or TIMES in self.spans


class Entry(Protocol):
    @property
    def note(self) -> Note: ...

    @property
    def start(self) -> "Log | None":
        """In the last entry of a run that has several: the log that the run found."""

    def table(self, name: str) -> pl.DataFrame: ...


class Chained(Entry, Protocol):
    def earlier(self) -> "Chained | None": ...


@dataclass(frozen=True)
class Log:
    """The entries that were loaded, which stay on disk, and then those made since."""

    stored: Chained | None = None
    fresh: tuple[Entry, ...] = ()
    view: Callable[[Entry], Entry] | None = None  # through which the entries are read

    def __iter__(self) -> Iterator[Entry]:
        """Newest first."""
        return map(self.view, self._entries()) if self.view else self._entries()

    def _entries(self) -> Iterator[Entry]:
        yield from reversed(self.fresh)
        entry = self.stored
        while entry is not None:
            yield entry
            entry = entry.earlier()

    @property
    def head(self) -> Note | None:
        return next((entry.note for entry in self), None)

    def plus(self, entry: Entry) -> "Log":
        return Log(self.stored, (*self.fresh, entry))

    def minus_head(self) -> "Log":
        if self.fresh or self.stored is None:
            return Log(self.stored, self.fresh[:-1])
        return Log(self.stored.earlier())

    def latest_day(self) -> tuple["Log", Entry | None, list[Entry]]:
        """The log up to the latest run with forecasts, that run, and those since, oldest first."""
        log, since = Log(self.stored, self.fresh), list[Entry]()
        for entry in self:
            if entry.note.has_forecasts:
                return log, entry, since
            log = log.minus_head()
            since.insert(0, entry)
        return log, None, since

    def touching(self, span: str, ticks: np.ndarray, since: int | None = None) -> list[Entry]:
        """The entries, oldest first, whose `span` holds one of `ticks` or gets to `since`."""
        wanted = pl.Series(ticks).unique().sort().to_numpy()
        starts = [*wanted[:1], *(() if since is None else (since,))]
        found = []
        for entry in self if starts else ():
            note = entry.note
            if span not in note.reach or note.reach[span] < min(starts):
                break
            if span in note.spans:
                low, high = note.spans[span]
                holds = wanted.searchsorted(high, "right") > wanted.searchsorted(low)
                if holds or (since is not None and high >= since):
                    found.append(entry)
        return found[::-1]


class Snapshot(Protocol):
    """A learned state under a name of its own, so that it is stored only once."""

    @property
    def name(self) -> str: ...

    @property
    def state(self) -> State: ...


class HeldSnapshot(NamedTuple):
    name: str
    state: State


def new_name() -> str:
    return uuid.uuid4().hex[:16]


def hold(state: State) -> Snapshot:
    return HeldSnapshot(new_name(), state)


@dataclass(frozen=True)
class Ledger:
    """All that a shard of a combiner is. A run makes a new ledger, and never changes one."""

    settings: Settings
    current: Snapshot
    before: Snapshot | None  # before the latest run with forecasts; None if only the log tells
    log: Log
    origin: Snapshot | None = None  # the state that the log starts from, unless that is blank

    @classmethod
    def blank(cls, settings: Settings) -> "Ledger":
        nothing = hold(State())
        return cls(settings, nothing, nothing, Log())

    @property
    def state(self) -> State:
        return self.current.state
