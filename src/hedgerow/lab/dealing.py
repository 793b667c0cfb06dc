"""Tables of losses at any size: from a classic sequence's name, a function, or an array."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from hedgerow.arrays.inputs import numbers, whole_number
from hedgerow.errors import InputError
from hedgerow.lab import sequences
from hedgerow.lab.adversaries import adversary

_USUAL_EXPERTS = 4


def _bernoulli(rounds: int, experts: int = _USUAL_EXPERTS, seed: int = 0) -> np.ndarray:
    """The best expert's lead is the same however many others there are."""
    return sequences.bernoulli(rounds, [0.1, *np.linspace(0.2, 0.4, experts - 1)], seed)


NAMED: dict[str, Callable[..., np.ndarray]] = {
    "perfect_expert": sequences.perfect_expert,
    "halving_survivors": sequences.halving_survivors,
    "bernoulli": _bernoulli,
    "switching": sequences.switching,
    "fair_coins": sequences.fair_coins,
    "alternating": sequences.alternating,
    "opposite_experts": sequences.opposite_experts,
    **{f"flipflop_{n}": partial(sequences.flipflop, n) for n in range(1, 5)},
    "middle_rate": sequences.middle_rate,
}


def sequence(name: str, rounds: int, seed: int = 0, experts: int | None = None) -> np.ndarray:
    """A classic table of losses, by name. `experts` is for those that can have any number."""
    dealer = Dealer(_named(name))
    if experts is not None and not dealer.takes("experts"):
        raise InputError(f"The sequence {name} has a fixed number of experts.")
    return dealer.deal(rounds, experts, seed)


def table_of(losses: Any, name: str = "losses") -> np.ndarray:
    losses = numbers(losses, name, "(rounds, experts)")
    if losses.size == 0:
        raise InputError("There are no losses; give at least one round and one expert.")
    return losses


class Dealer:
    """One kind of data. A function gets those of `experts`, `seed` and `rule` that it names."""

    def __init__(self, source: Any, label: str = "losses") -> None:
        if isinstance(source, str):
            source = adversary if source == "adversary" else _named(source)
        self.source, self.label = source, label
        self.table = None if callable(source) else table_of(source, label)
        self.parameters = dict(inspect.signature(source).parameters) if callable(source) else {}

    def takes(self, name: str) -> bool:
        return name in self.parameters

    def deal(self, rounds: int, experts: int | None, seed: int, rule: Any = None) -> np.ndarray:
        if self.table is not None:
            return self.table[:rounds]
        offered = {"rounds": rounds, "seed": seed, "rule": rule}
        if experts is not None:
            offered["experts"] = whole_number(experts, "experts", least=2)
        elif (
            self.takes("experts") and self.parameters["experts"].default is inspect.Parameter.empty
        ):
            offered["experts"] = _USUAL_EXPERTS
        placed = () if self.takes("rounds") else (rounds,)
        dealt = self.source(*placed, **{n: value for n, value in offered.items() if self.takes(n)})
        if len(losses := table_of(dealt, self.label)) != rounds:
            raise InputError(f"{self.label} gave {len(losses)} rounds when asked for {rounds}.")
        return losses


def dealers(data: Any) -> list[Dealer]:
    """From one kind of data, a list of them, or a mapping from their labels."""
    if not isinstance(data, Mapping):
        kinds = [data] if _is_one_kind(data) else list(data)
        data = {}
        for place, kind in enumerate(kinds, 1):
            name = kind if isinstance(kind, str) else getattr(kind, "__name__", "losses")
            is_taken = name in data and not (isinstance(kind, str) and data[name] is kind)
            data[f"{name}_{place}" if is_taken else name] = kind
    return [Dealer(source, str(label)) for label, source in data.items()]


def _is_one_kind(data: Any) -> bool:
    if isinstance(data, list | tuple):  # of kinds, or of the rounds of one table
        return len(data) > 0 and np.ndim(data[0]) == 1
    return isinstance(data, str) or hasattr(data, "__array__") or not np.iterable(data)


def _named(name: str) -> Callable[..., np.ndarray]:
    if name not in NAMED:
        raise InputError(
            f"There is no sequence {name!r}. Choose from: {', '.join(NAMED)}; "
            "the price of robustness also takes adversary."
        )
    return NAMED[name]
