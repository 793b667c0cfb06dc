"""The methods that a state or a loss need not write out. A NamedTuple cannot inherit them."""

import math
from collections.abc import Callable
from typing import Any

from hedgerow._engine.fingerprint import methods_of


class _Defaults:
    """What compiled code calls on any NamedTuple that has no method of that name."""

    def admit(self, experts: Any) -> None:
        """Called when `experts.joined` have just appeared, before they are first weighed."""

    def bound(self, experts: Any) -> float:
        """The proven bound on the regret so far; NaN where there is none."""
        return math.nan

    def rate(self, experts: Any) -> float:
        """The learning rate of the next round; NaN for a rule without a single one."""
        return math.nan

    def accept(self, outcome: float) -> None:
        """A loss raises InputError here for an outcome on which it is undefined."""

    def accept_advice(self, lowest: float, highest: float) -> None:
        """A loss raises InputError here for a round's range of advice on which it is undefined."""

    def is_of_chances(self) -> bool:
        """Whether a loss takes probabilities, and outcomes of 0 or 1."""
        return False

    def apply(self, function: Any, arguments: Any) -> Any:
        """`function(loss, *arguments)`. A loop in it vectorises, whichever loss this stands for."""
        return function(self, *arguments)

    def charge(self, loss: Any, forecast: float, memo: Any, outcome: float) -> float:
        """The loss that counts towards regret, after `learn`. A randomised rule gives its mean."""
        return loss.value(forecast, outcome)


DEFAULT_METHODS = methods_of(_Defaults)


class _Forwarder(tuple[Any, ...]):
    def admit(self, experts: Any) -> None:
        self[0].admit(experts)

    def weigh(self, experts: Any, out: Any) -> None:
        self[0].weigh(experts, out)

    def bound(self, experts: Any) -> float:
        return self[0].bound(experts)

    def rate(self, experts: Any) -> float:
        return self[0].rate(experts)


def forwards(*methods: str) -> Callable[[Any], Any]:
    """Give a state these methods, each of which calls its namesake in the state's first field."""

    def decorate(kind: Any) -> Any:
        for name in methods:
            setattr(kind, name, getattr(_Forwarder, name))
        return kind

    return decorate
