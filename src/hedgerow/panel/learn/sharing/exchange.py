"""How shards pool what their series learn together, though each only runs a function.

A run asks for three totals in turn, each of which depends on the one before. So the function is run
once for each: it gets the totals that are known by then, and hands back its own part of the next.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, Self

CUTOFFS, EXPERTS, MEMBERS = range(3)

Parts = Mapping[int, Sequence[Any]]  # by total, a value for each time that a run asks for it
_NOTHING: Parts = {}


class Exchange:
    """Each value has `plus`. A total that is not known is taken to be this shard's part alone."""

    def __init__(self, known: Parts = _NOTHING, wanted: Sequence[int] = ()) -> None:
        self._known = {which: iter(totals) for which, totals in known.items()}
        self.parts: dict[int, list[Any]] = {which: [] for which in wanted}

    def total(self, which: int, part: Any) -> Any:
        self.parts.get(which, []).append(part)
        return next(self._known[which]) if which in self._known else part


def agree(
    each: Callable[[Callable[[Any], Parts]], Iterable[Parts]],
    task: Callable[[Any, Exchange], Any],
    rounds: Sequence[Sequence[int]] = ((CUTOFFS,), (EXPERTS,), (MEMBERS,)),
    known: Parts = _NOTHING,
) -> Parts:
    """All that `task(shard, exchange)` asks for. `each` runs a function on every shard."""
    for wanted in rounds:
        known = {**known, **reduce(plus, each(partial(_parts, task, known, wanted)))}
    return known


def _parts(task: Callable[..., Any], known: Parts, wanted: Sequence[int], shard: Any) -> Parts:
    task(shard, exchange := Exchange(known, wanted))
    return exchange.parts


def plus(first: Parts, second: Parts) -> Parts:
    return {n: [a.plus(b) for a, b in zip(first[n], second[n], strict=True)] for n in first}


class ByName(dict[str, Any]):
    """Values under names that need not be in every shard."""

    def plus(self, other: Self) -> "ByName":
        both = {name: self[name].plus(other[name]) for name in self.keys() & other.keys()}
        return ByName(self | other | both)
