"""A loss, adjusted for one round so that rounds of very different sizes can teach one learner."""

import math
from typing import Any, NamedTuple

from hedgerow._engine import inline

_LARGEST = 1e150
_HEAVIEST = 1000.0  # the most usual rounds that one round counts for


@inline
def _finite(value: float) -> float:
    """A loss of the user's own may be undefined for a forecast that was never issued."""
    return value if abs(value) < _LARGEST else -_LARGEST if value < 0 else _LARGEST


@inline
def usual_slope(loss: Any, level: float, error: float) -> float:
    """The mean size of the slope, for unbiased forecasts that miss `level` by `error`; or 0.

    The round's own slope would not do as a scale: dividing by it turns a quantile into the median.
    """
    above, below = slopes_around(loss, level, error)
    slope = 2 / (1 / above + 1 / below)
    return slope if 1e-100 < slope < math.inf else 0.0


@inline
def slopes_around(loss: Any, level: float, error: float) -> tuple[float, float]:
    """The size of the slope, for a forecast that is too high by `error` and for one too low."""
    if loss.is_of_chances():
        chance = min(max(level, 1e-6), 1 - 1e-6)
        slope = error * (abs(loss.slope(chance, 0.0)) + abs(loss.slope(chance, 1.0)))
        return slope, slope
    above, below = abs(loss.slope(level + error, level)), abs(loss.slope(level - error, level))
    return above, below if below < math.inf else above


class Tempered(NamedTuple):
    """`weight` times the loss, to which `rent` times the forecast is added.

    The rent is a constant over classes whose chances sum to 1. Without it, log loss would reward
    a member for raising the chance of every class at once.
    """

    loss: Any
    weight: float
    rent: float

    def value(self, forecast: float, outcome: float) -> float:
        return _finite(self.weight * (self.loss.value(forecast, outcome) + self.rent * forecast))

    def slope(self, forecast: float, outcome: float) -> float:
        return self.weight * (self.loss.slope(forecast, outcome) + self.rent)

    def apply(self, function: Any, arguments: Any) -> Any:
        return self.loss.apply(_apply, (self.weight, self.rent, function, arguments))


@inline
def _apply(loss: Any, weight: float, rent: float, function: Any, arguments: Any) -> Any:
    return function(Tempered(loss, weight, rent), *arguments)


@inline
def relative(
    plain: Tempered, usual: float, forecast: float, outcome: float, weight: float
) -> Tempered:
    """`weight` times the loss, in units of the `usual` one, or more if `forecast` missed by far."""
    missed = plain.value(forecast, outcome) - plain.value(outcome, outcome)
    return Tempered(plain.loss, weight / max(usual, missed / _HEAVIEST), plain.rent)
