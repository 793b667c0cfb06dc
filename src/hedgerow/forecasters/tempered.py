"""A loss, adjusted for one round so that rounds of very different sizes can teach one learner."""

from typing import Any, NamedTuple

from hedgerow._engine import inline

_LARGEST = 1e150


@inline
def _finite(value: float) -> float:
    """A loss of the user's own may be undefined for a forecast that was never issued."""
    return value if abs(value) < _LARGEST else -_LARGEST if value < 0 else _LARGEST


class Tempered(NamedTuple):
    """`weight` times the loss, with every forecast moved by `shift` towards a doubtful outcome.

    Moving the outcome instead could give the loss one on which it is undefined.
    """

    loss: Any
    weight: float
    shift: float

    def value(self, forecast: float, outcome: float) -> float:
        return _finite(self.weight * self.loss.value(forecast + self.shift, outcome))

    def slope(self, forecast: float, outcome: float) -> float:
        return self.weight * self.loss.slope(forecast + self.shift, outcome)
