"""Methods that a state leaves to another. A NamedTuple cannot inherit them."""

from collections.abc import Callable
from typing import Any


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
