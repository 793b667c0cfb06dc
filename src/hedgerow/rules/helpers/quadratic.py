"""Exact Newton steps under constraints: minimise slope . d + d . metric . d / 2 over moves d.

This equals projecting the free step in the metric's norm, and needs no inverse.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline, scratch, shared

_FREE, _AT_LOW, _AT_HIGH = 0.0, -1.0, 1.0
_PATIENCE = 3
_Box = tuple[Any, ...]  # the arguments of `step_in_box`


@inline
def dot(a: np.ndarray, b: np.ndarray, size: int) -> float:
    """The inner product of the first `size` entries."""
    total = 0.0
    for k in range(size):
        total += a[k] * b[k]
    return total


class Solver(NamedTuple):
    """Working space for steps in one number of dimensions."""

    factor: np.ndarray  # Cholesky's lower triangle, with reciprocals on the diagonal
    free: np.ndarray
    status: np.ndarray
    move: np.ndarray
    first: np.ndarray
    second: np.ndarray

    def step_in_box(
        self,
        metric: np.ndarray,
        slope: np.ndarray,
        point: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        keeps_sum: bool,
    ) -> None:
        """Move `point` by block principal pivoting (Júdice and Pires 1994).

        It guesses which bounds hold, solves for the rest, and revises all wrong guesses at once.
        If that stops helping, it revises only the first, which always ends. With `keeps_sum`, the
        sum and the lower bounds must imply the upper ones, other than those equal to the lower.
        """
        size, box = len(point), (metric, slope, point, low, high, keeps_sum)
        for k in range(size):
            at_high = _AT_HIGH if point[k] >= high[k] and not keeps_sum else _FREE
            self.status[k] = _AT_LOW if point[k] <= low[k] else at_high
        fewest, patience, slack, pivots = size + 1, _PATIENCE, 2.0**-44, 0
        while True:
            wrong = self._review(box, self._solve_free(box), slack)
            if wrong == 0:
                break
            fewest, patience = min(wrong, fewest), _PATIENCE if wrong < fewest else patience - 1
            for k in range(size):
                if self.first[k] != self.status[k]:
                    self.status[k] = self.first[k]
                    if patience < 0:
                        break
            pivots += 1
            if pivots > 100 + 20 * size:  # rounding flips a bound that barely holds
                slack *= 2
        for k in range(size):
            moved = fmin(fmax(point[k] + self.move[k], low[k]), high[k])
            bound = low[k] if self.status[k] == _AT_LOW else high[k]
            point[k] = moved if self.status[k] == _FREE else bound

    def step_in_ball(
        self, metric: np.ndarray, slope: np.ndarray, offset: np.ndarray, radius: float
    ) -> None:
        """Move `offset` from the centre, by Newton's method on the boundary's multiplier.

        From 0, the multiplier rises to its root without passing it (Moré and Sorensen 1983).
        """
        size, multiplier, length = len(offset), 0.0, 0.0
        for k in range(size):
            self.free[k] = k
        for _ in range(100):
            self._factorise(metric, size, multiplier)
            for k in range(size):
                self.move[k] = -slope[k] - multiplier * offset[k]
            self._forward(self.move, size)
            self._backward(self.move, size)
            for k in range(size):
                self.first[k] = self.second[k] = offset[k] + self.move[k]
            length = math.sqrt(dot(self.first, self.first, size))
            if length <= radius * (1 + 2.0**-40):
                break
            self._forward(self.second, size)
            multiplier += (length / radius - 1) * length**2 / dot(self.second, self.second, size)
        for k in range(size):
            offset[k] = self.first[k] * (radius / fmax(length, radius))

    def _solve_free(self, box: _Box) -> float:
        """Write the best move under the guessed bounds, and return the sum's multiplier."""
        metric, slope, point, low, high, keeps_sum = box
        size, count, taken, price = len(point), 0, 0.0, 0.0
        for k in range(size):
            self.free[count] = k
            count += self.status[k] == _FREE
            bound = low[k] if self.status[k] == _AT_LOW else high[k]
            self.move[k] = 0.0 if self.status[k] == _FREE else bound - point[k]
            taken += self.move[k]
        for i in range(count):
            self.first[i] = -slope[self.free[i]] - dot(metric[self.free[i]], self.move, size)
            self.second[i] = 1.0
        self._factorise(metric, count, 0.0)
        self._forward(self.first, count)
        if keeps_sum:
            self._forward(self.second, count)
            price = (dot(self.first, self.second, count) + taken) / dot(
                self.second, self.second, count
            )
            for i in range(count):
                self.first[i] -= price * self.second[i]
        self._backward(self.first, count)
        for i in range(count):
            self.move[self.free[i]] = self.first[i]
        return price

    def _review(self, box: _Box, price: float, slack: float) -> int:
        """Write a better guess at each bound to `first`, and return how many differ."""
        metric, slope, point, low, high, keeps_sum = box
        wrong = 0
        for k in range(len(point)):
            status, margin = self.status[k], slack * (high[k] - low[k])
            if status == _FREE:
                if self.move[k] < (low[k] - point[k]) - margin:
                    status = _AT_LOW
                elif self.move[k] > (high[k] - point[k]) + margin and not keeps_sum:
                    status = _AT_HIGH
            elif margin > 0:
                push = slope[k] + price + dot(metric[k], self.move, len(point))
                if status * push > margin * metric[k, k]:
                    status = _FREE
            self.first[k] = status
            wrong += status != self.status[k]
        return wrong

    def _factorise(self, metric: np.ndarray, count: int, shift: float) -> None:
        """Factor the free rows and columns of metric + shift * identity."""
        for j in range(count):  # by columns, whose entries need not wait for each other
            source, row = metric[self.free[j]], self.factor[j]
            diagonal = source[self.free[j]] + shift
            row[j] = scale = 1 / math.sqrt(fmax(diagonal - dot(row, row, j), diagonal * 2.0**-52))
            for i in range(j + 1, count):
                self.factor[i, j] = (source[self.free[i]] - dot(self.factor[i], row, j)) * scale

    def _forward(self, vector: np.ndarray, count: int) -> None:
        for i in range(count):
            vector[i] = (vector[i] - dot(self.factor[i], vector, i)) * self.factor[i, i]

    def _backward(self, vector: np.ndarray, count: int) -> None:
        for i in range(count - 1, -1, -1):
            vector[i] = value = vector[i] * self.factor[i, i]
            for j in range(i):
                vector[j] -= value * self.factor[i, j]


def solver(size: int) -> Solver:
    vectors = (scratch(size) for _ in range(4))
    return Solver(scratch((size, size)), shared(np.zeros(size, np.int64)), *vectors)
