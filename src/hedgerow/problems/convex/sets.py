"""The sets that users name. Each checks its arguments, and holds the compiled domain."""

from numbers import Real
from typing import Any

import numpy as np

from hedgerow._engine.experts import LARGEST
from hedgerow.arrays.inputs import first_outside, numbers, whole_number
from hedgerow.errors import InputError
from hedgerow.rules.helpers import domains


def vector(values: Any, name: str, size: int | None = None) -> np.ndarray:
    """A copy of `values`, which must be finite numbers, and `size` of them if that is given."""
    array = numbers(values, name, "(dimensions,)").copy()
    if len(array) == 0 or size not in (None, len(array)):
        raise InputError(f"{name} has {len(array)} entries; it needs {size or 'at least 1'}.")
    if place := first_outside(array, -LARGEST, LARGEST):
        raise InputError(f"{name}{place} is {array[*place]}; it must be finite and within 1e60.")
    return array


class ConvexSet:
    """What the three sets share."""

    def __init__(self, compiled: Any, centre: np.ndarray) -> None:
        self.compiled = compiled
        self.centre = centre

    def starting_point(self, start: Any) -> np.ndarray:
        """`start`, which must lie in the set but for rounding; by default the centre."""
        if start is None:
            return self.centre.copy()
        point = vector(start, "start", len(self.centre))
        if not self._excess(point) <= 1e-9 * self.compiled.diameter:
            kind = type(self).__name__.lower()
            raise InputError(f"start lies outside the {kind}; give a point within it, or none.")
        return point

    def _excess(self, point: np.ndarray) -> float:
        raise NotImplementedError


class Simplex(ConvexSet):
    """The points of `dimensions` coordinates that are not negative and sum to 1."""

    def __init__(self, dimensions: int) -> None:
        size = whole_number(dimensions, "dimensions")
        super().__init__(domains.simplex(size), np.full(size, 1 / size))

    def _excess(self, point: np.ndarray) -> float:
        return max(-point.min(), abs(point.sum() - 1))


class Ball(ConvexSet):
    """The points within `radius` of `centre`, which is the origin unless given."""

    def __init__(self, dimensions: int, radius: float = 1.0, centre: Any = None) -> None:
        size = whole_number(dimensions, "dimensions")
        if not (isinstance(radius, Real) and 1 / LARGEST <= float(radius) <= LARGEST):
            raise InputError(f"radius is {radius!r}; it must be a number from 1e-60 to 1e60.")
        middle = np.zeros(size) if centre is None else vector(centre, "centre", size)
        super().__init__(domains.Ball(middle, 2.0 * float(radius)), middle)

    def _excess(self, point: np.ndarray) -> float:
        return np.linalg.norm(point - self.centre) - self.compiled.diameter / 2


class Box(ConvexSet):
    """The points with each coordinate between its `low` and its `high`, which may be equal."""

    def __init__(self, low: Any, high: Any) -> None:
        low = vector(low, "low")
        high = vector(high, "high", len(low))
        if (low > high).any():
            place = (low > high).argmax()
            raise InputError(f"low[{place}] is above high[{place}]; swap them.")
        diameter = float(np.linalg.norm(high - low))
        if diameter < 1 / LARGEST:
            raise InputError("The box is a single point; set high above low in some coordinate.")
        super().__init__(domains.Box(low, high, diameter), (low + high) / 2)

    def _excess(self, point: np.ndarray) -> float:
        return max((self.compiled.low - point).max(), (point - self.compiled.high).max())
