"""Where the series of one shard meet those of the others.

Sharing asks for three totals in turn, each of which depends on the one before. It hands in its own
part of each, and never learns how the total came about (see `history.totals`).
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self, TypeVar

NOTICES, EXPERT_SUMS, MEMBER_SUMS = range(3)
T = TypeVar("T")


class Exchange:
    """That of a shard which learns alone, so that its own part is the total."""

    def total(self, which: int, part: Any) -> Any:
        """A part has `plus`. All shards ask for the same totals in the same order."""
        return part

    def run(self, task: Callable[[], T]) -> T:
        """Call `task`, within which this is the `current` exchange."""
        token = _current.set(self)
        try:
            return task()
        finally:
            _current.reset(token)


ALONE = Exchange()
_current = ContextVar("exchange", default=ALONE)


def current() -> Exchange:
    return _current.get()


class ByName(dict[str, Any]):
    """Values under names that need not be in every shard."""

    def plus(self, other: Self) -> "ByName":
        both = {name: self[name].plus(other[name]) for name in self.keys() & other.keys()}
        return ByName(self | other | both)
