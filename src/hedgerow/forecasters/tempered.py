"""A loss, adjusted for one round so that rounds of very different sizes can teach one learner."""

import math
from typing import Any, NamedTuple

from hedgerow._engine import inline

_LARGEST = 1e150


@inline
def _finite(value: float) -> float:
    """A loss of the user's own may be undefined for a forecast that was never issued."""
    return value if abs(value) < _LARGEST else -_LARGEST if value < 0 else _LARGEST


@inline
def usual_slope(loss: Any, level: float, error: float) -> float:
    """The mean size of the slope, for unbiased forecasts that miss `level` by `error`; or 0.

    The round's own slope would not do as a scale: dividing by it turns a quantile into the median.
    """
    above, below = abs(loss.slope(level + error, level)), abs(loss.slope(level - error, level))
    below = below if below < math.inf else above
    slope = 2 / (1 / above + 1 / below)
    return slope if 1e-100 < slope < math.inf else 0.0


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
