"""All that one shard of a combiner is: its settings, its log, and snapshots of its state."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from hedgerow.history.log import Log, new_name
from hedgerow.history.names import named_log
from hedgerow.options import Settings
from hedgerow.panel.state import State


class Snapshot(Protocol):
    """A learned state under a name of its own, so that it is stored only once."""

    @property
    def name(self) -> str: ...

    @property
    def state(self) -> State: ...


class HeldSnapshot(NamedTuple):
    name: str
    state: State


def hold(state: State) -> Snapshot:
    return HeldSnapshot(new_name(), state)


@dataclass(frozen=True)
class Ledger:
    """A run or a command makes a new ledger, and never changes one."""

    settings: Settings
    current: Snapshot
    before: Snapshot | None  # before the latest day; None if only the log tells
    log: Log
    origin: Snapshot | None = None  # the state that the log starts from, unless that is blank

    @classmethod
    def blank(cls, settings: Settings) -> "Ledger":
        nothing = hold(State())
        return cls(settings, nothing, nothing, Log())

    @property
    def state(self) -> State:
        return self.current.state

    @property
    def past(self) -> Log:
        """The log under the latest names, to read and not to add to."""
        return named_log(self.log, self.state.edits, self.settings)
