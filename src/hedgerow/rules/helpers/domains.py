"""The convex sets on which gradient descent and Newton steps move: a simplex, a box and a ball."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from hedgerow._engine import FAR, fmax, fmin, inline, shared
from hedgerow.rules.helpers.quadratic import Solver, dot

_NOWHERE = -1e300


class Domain(Protocol):
    """A compiled convex set. Methods that move `point` need it to lie in the set."""

    @property
    def diameter(self) -> float: ...

    def flatten(self, gradient: np.ndarray, noise: float) -> None:
        """Remove the part of a gradient that is the same for all points of the set."""

    def gains(self, point: np.ndarray, gradient: np.ndarray) -> tuple[float, float]:
        """The least and the most of (point - u) . gradient, over all u in the set."""

    def project(self, target: np.ndarray, point: np.ndarray) -> None:
        """Move `point` to the nearest place to `target`, which is overwritten."""

    def newton_step(
        self, solver: Solver, metric: np.ndarray, slope: np.ndarray, point: np.ndarray
    ) -> None:
        """Move `point` by the d that minimises slope . d + d . metric . d / 2 within the set."""


class Simplex(NamedTuple):
    """Weights that sum to 1, on the coordinates whose `high` is 1 rather than 0."""

    low: np.ndarray
    high: np.ndarray
    diameter: float

    def open(self, coordinates: np.ndarray) -> None:
        """Allow weight on the coordinates that are marked 1."""
        for k in range(len(self.high)):
            self.high[k] = coordinates[k]

    def flatten(self, gradient: np.ndarray, noise: float) -> None:
        lowest, highest = self._extremes(gradient)
        total = count = 0.0
        for k in range(len(gradient)):
            gradient[k] = above = gradient[k] - lowest if self.high[k] > 0 else 0.0
            total += above
            count += 1.0 if self.high[k] > 0 else 0.0
        # Unit-free rules would blow a difference of one ulp up to a full step.
        mean, is_real = total / count, highest - lowest > noise
        for k in range(len(gradient)):
            gradient[k] = gradient[k] - mean if is_real & (self.high[k] > 0) else 0.0

    def gains(self, point: np.ndarray, gradient: np.ndarray) -> tuple[float, float]:
        lowest, highest = self._extremes(gradient)
        own = dot(point, gradient, len(point))
        return own - highest, own - lowest

    def project(self, target: np.ndarray, point: np.ndarray) -> None:
        """Cut all coordinates by one level, found without sorting (Michelot 1986).

        The level that would suit the coordinates above the last one is a Newton step towards it.
        Starting from the old support, two or three passes are usual.
        """
        top, total, count = self._extremes(target)[1], 0.0, 0.0
        for k in range(len(point)):
            target[k] = below = target[k] - top if self.high[k] > 0 else _NOWHERE
            total += below if point[k] > 0 else 0.0
            count += 1.0 if point[k] > 0 else 0.0
        level, before = fmax((total - 1) / count, -1.0), math.inf
        while True:
            total = count = 0.0
            for k in range(len(point)):
                total += target[k] if target[k] > level else 0.0
                count += 1.0 if target[k] > level else 0.0
            if count >= before:
                break
            level, before = (total - 1) / count, count
        for k in range(len(point)):
            point[k] = fmax(target[k] - level, 0.0)

    def newton_step(
        self, solver: Solver, metric: np.ndarray, slope: np.ndarray, point: np.ndarray
    ) -> None:
        solver.step_in_box(metric, slope, point, self.low, self.high, True)
        total = 0.0
        for k in range(len(point)):
            total += point[k]
        for k in range(len(point)):
            point[k] /= total  # rounding must not add up over millions of steps

    def _extremes(self, values: np.ndarray) -> tuple[float, float]:
        lowest, highest = math.inf, -math.inf
        for k in range(len(values)):
            value = values[k]
            lowest = fmin(lowest, value if self.high[k] > 0 else FAR)
            highest = fmax(highest, value if self.high[k] > 0 else -FAR)
        return lowest, highest


def simplex(size: int) -> Simplex:
    return Simplex(shared(np.zeros(size)), np.ones(size), math.sqrt(2))


class Box(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    diameter: float

    def flatten(self, gradient: np.ndarray, noise: float) -> None:
        for k in range(len(gradient)):
            gradient[k] = gradient[k] if self.low[k] < self.high[k] else 0.0

    def gains(self, point: np.ndarray, gradient: np.ndarray) -> tuple[float, float]:
        least = most = 0.0
        for k in range(len(point)):
            down = (point[k] - self.low[k]) * gradient[k]
            up = (point[k] - self.high[k]) * gradient[k]
            least += fmin(down, up)
            most += fmax(down, up)
        return least, most

    def project(self, target: np.ndarray, point: np.ndarray) -> None:
        for k in range(len(point)):
            point[k] = fmin(fmax(target[k], self.low[k]), self.high[k])

    def newton_step(
        self, solver: Solver, metric: np.ndarray, slope: np.ndarray, point: np.ndarray
    ) -> None:
        solver.step_in_box(metric, slope, point, self.low, self.high, False)


class Ball(NamedTuple):
    centre: np.ndarray
    diameter: float

    def flatten(self, gradient: np.ndarray, noise: float) -> None:
        pass

    def gains(self, point: np.ndarray, gradient: np.ndarray) -> tuple[float, float]:
        middle = 0.0
        for k in range(len(point)):
            middle += (point[k] - self.centre[k]) * gradient[k]
        spread = self.diameter / 2 * math.sqrt(dot(gradient, gradient, len(point)))
        return middle - spread, middle + spread

    def project(self, target: np.ndarray, point: np.ndarray) -> None:
        for k in range(len(point)):
            target[k] -= self.centre[k]
        factor = fmin(self.diameter / 2 / math.sqrt(dot(target, target, len(point))), 1.0)
        for k in range(len(point)):
            point[k] = self.centre[k] + factor * target[k]

    def newton_step(
        self, solver: Solver, metric: np.ndarray, slope: np.ndarray, point: np.ndarray
    ) -> None:
        for k in range(len(point)):
            point[k] -= self.centre[k]
        solver.step_in_ball(metric, slope, point, self.diameter / 2)
        for k in range(len(point)):
            point[k] += self.centre[k]


@inline
def add_outer(metric: np.ndarray, vector: np.ndarray, factor: float) -> None:
    """metric += factor * vector vector.T."""
    for i in range(len(vector)):
        row, value = metric[i], factor * vector[i]
        for k in range(len(vector)):
            row[k] += value * vector[k]
