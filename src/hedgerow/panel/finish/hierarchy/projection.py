"""The nearest forecasts that add up and stay within their limits.

It minimises the sum of (x - start) ** 2 / variance, subject to C x = 0 and low <= x <= high, by
Newton's method on the dual: x is `start + W C' multipliers`, cut to the limits. Where no limit
binds, one step is exact. A node without a forecast is free to take any value.
"""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline, kernel
from hedgerow.forecasters.tracking import clip
from hedgerow.panel.finish.hierarchy.factor import Factor, no_factor, sign
from hedgerow.panel.finish.hierarchy.structure import System

_LEAST_SIZE = 0.1  # of the leaves' mean, for a variance that is guessed from a forecast's size
_LEAST_VARIANCE = 1e-14  # of the largest
_HELD = 1e-12  # the part of its variance that a node keeps in a step, while it is at a limit
# A missing node has a far larger variance than those around it, and starts again from each answer.
_LOOSE, _RESTARTS = 1e4, 3
_CLOSE, _MISFIT, _MOST_STEPS, _MOST_HALVINGS = 1e-12, 1e-9, 500, 100


class Problem(NamedTuple):
    """All but `rows`, which has those that belong together side by side, are by row."""

    rows: np.ndarray
    nodes: np.ndarray
    forecasts: np.ndarray  # are moved in place
    variances: np.ndarray  # NaN where too little is known
    floors: np.ndarray
    ceilings: np.ndarray
    misfits: np.ndarray  # marks the totals whose limits cannot be met


class Span(NamedTuple):
    first: int
    leaves: int
    stop: int


class Room(NamedTuple):
    """Working space, by node."""

    factor: Factor
    is_given: np.ndarray
    start: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray
    uncut: np.ndarray
    value: np.ndarray
    factored: np.ndarray  # the variances that the factor is of
    step: np.ndarray  # of the multipliers
    pull: np.ndarray  # C' step
    size: np.ndarray

    def fill(self, problem: Problem, rows: np.ndarray, span: Span) -> None:
        for node in range(span.first, span.stop):
            self.is_given[node], self.start[node], self.variance[node] = False, 0.0, math.nan
            self.low[node], self.high[node] = -math.inf, math.inf
        for row in rows:
            node = problem.nodes[row]
            self.is_given[node], self.start[node] = True, problem.forecasts[row]
            self.variance[node] = problem.variances[row]
            self.low[node], self.high[node] = problem.floors[row], problem.ceilings[row]

    def guess_variances(self, system: System, span: Span) -> float:
        """In proportion to size, at the rate of those that are known. Returns the largest size."""
        size, mean, count = self.size, 0.0, 0
        for node in range(span.leaves, span.stop):
            mean, count = mean + abs(self.start[node]), count + self.is_given[node]
        for node in range(span.leaves, span.stop):
            size[node] = abs(self.start[node]) + _LEAST_SIZE * mean / max(count, 1)
        for total in range(span.first, span.leaves):
            size[total] = fmax(_sum_of_parts(system, total, size), abs(self.start[total]))
        known = sizes = largest = most = 0.0
        for node in range(span.stop - 1, span.first - 1, -1):
            if self.variance[node] >= 0 and (node >= span.leaves or not known):
                known, sizes = known + self.variance[node], sizes + size[node]
        rate = known / sizes if known > 0 and sizes > 0 else 1.0
        for node in range(span.first, span.stop):
            if not self.variance[node] >= 0:
                self.variance[node] = rate * size[node]
            largest, most = fmax(largest, size[node]), fmax(most, self.variance[node])
        for node in range(span.first, span.stop):
            self.variance[node] = self.variance[node] / most if most > 0 else 1.0
        return largest

    def temper_variances(self, system: System, span: Span) -> None:
        """To the power 3/4, and over the number of leaves.

        As they are, they would say that the errors of a total's parts cancel. Real parts err
        together, so their sum is seldom better than the total's own forecast.
        """
        for node in range(span.first, span.stop):
            leaves = max(system.leaves.edges[node + 1] - system.leaves.edges[node], 1)
            tempered = math.sqrt(self.variance[node] * math.sqrt(self.variance[node])) / leaves
            self.variance[node] = fmax(tempered, _LEAST_VARIANCE)

    def loosen_missing(self, system: System, span: Span) -> None:
        """Beyond the variance of any equation that it reaches, also through other missing nodes."""
        around, is_spreading = self.size, True
        for total in range(span.first, span.leaves):
            around[total] = self.variance[total] + _sum_of_parts(system, total, self.variance)
        while is_spreading:
            is_spreading = False
            for node in range(span.first, span.stop):
                if self.is_given[node]:
                    continue
                widest, totals = 0.0, system.equations.items[system.equations.of(node)]
                for total in totals:
                    widest = fmax(widest, around[total])
                for total in totals:
                    is_spreading |= around[total] < widest
                    around[total] = widest
                self.variance[node] = _LOOSE * widest

    def drop_implied_limits(self, system: System, span: Span) -> None:
        """A total needs no limit that those of its parts keep it within."""
        lowest, highest = self.step, self.pull
        for node in range(span.leaves, span.stop):
            lowest[node], highest[node] = self.low[node], self.high[node]
        for total in range(span.first, span.leaves):
            low, high = _sum_of_parts(system, total, lowest), _sum_of_parts(system, total, highest)
            lowest[total], highest[total] = fmax(low, self.low[total]), fmin(high, self.high[total])
            self.low[total] = self.low[total] if self.low[total] > low else -math.inf
            self.high[total] = self.high[total] if self.high[total] < high else math.inf

    def adds_up(self, system: System, span: Span, largest: float) -> bool:
        """Set the values. Leaves in `step` what each equation lacks."""
        for node in range(span.first, span.stop):
            self.value[node] = clip(self.uncut[node], self.low[node], self.high[node])
        is_close = True
        for total in range(span.first, span.leaves):
            gap, size = 0.0, 1e-3 * largest
            for term in system.terms.items[system.terms.of(total)]:
                gap, size = gap - sign(total, term) * self.value[term], size + abs(self.value[term])
            self.step[total] = gap
            is_close &= abs(gap) <= _CLOSE * size
        return is_close

    def aim(self, system: System, span: Span) -> float:
        """Find Newton's step. Returns the slope of the dual along it."""
        is_new, slope = False, 0.0
        for node in range(span.first, span.stop):
            is_free = self.uncut[node] == self.value[node]
            variance = self.variance[node] * (1.0 if is_free else _HELD)
            is_new |= variance != self.factored[node]
            self.factored[node], self.size[node] = variance, self.step[node]
        if is_new:
            self.factor.renew(system, span.first, span.leaves, self.factored)
        self.factor.solve(system, span.first, span.leaves, self.step)
        for total in range(span.first, span.leaves):
            slope += self.step[total] * self.size[total]
        for node in range(span.first, span.stop):
            pull = 0.0
            for total in system.equations.items[system.equations.of(node)]:
                pull += sign(total, node) * self.step[total]
            self.pull[node] = pull
        return slope

    def advance(self, span: Span, slope: float) -> None:
        """Take the whole step, or as much of it as about levels the `slope`."""
        short, long, length = 0.0, 1.0, 1.0
        for _ in range(_MOST_HALVINGS):
            levelled = 0.0
            for node in range(span.first, span.stop):
                uncut = self.uncut[node] + length * self.variance[node] * self.pull[node]
                change = clip(uncut, self.low[node], self.high[node]) - self.value[node]
                levelled += self.pull[node] * change
            if levelled > 1.25 * slope:
                long = length
            elif levelled < 0.75 * slope and length < 1:
                short = length
            else:
                break
            length = (short + long) / 2
        for node in range(span.first, span.stop):
            self.uncut[node] += length * self.variance[node] * self.pull[node]

    def restart_missing(self, span: Span) -> None:
        for node in range(span.first, span.stop):
            if not self.is_given[node]:
                self.uncut[node] += self.value[node] - self.start[node]
                self.start[node] = self.value[node]


def room_for(system: System) -> Room:
    count = len(system.above)
    return Room(no_factor(system), np.zeros(count, bool), *np.zeros((len(Room._fields) - 2, count)))


@inline
def _sum_of_parts(system: System, total: int, values: np.ndarray) -> float:
    found = 0.0
    for term in system.terms.items[system.terms.of(total)]:
        found += 0.0 if term == total else values[term]
    return found


@kernel
def project(system: System, problem: Problem, edges: np.ndarray, room: Room) -> None:
    """Each stretch of `problem.rows` between two `edges` is of one hierarchy, cutoff and time."""
    for group in range(len(edges) - 1):
        rows = problem.rows[edges[group] : edges[group + 1]]
        ends = system.spans[system.hierarchies[problem.nodes[rows[0]]]]
        span, has_total = Span(ends[0], ends[1], ends[2]), False
        for row in rows:
            has_total |= problem.nodes[row] < span.leaves
        if len(rows) < 2 or not has_total:
            continue
        room.fill(problem, rows, span)
        largest, restarts = room.guess_variances(system, span), 0
        room.temper_variances(system, span)
        if len(rows) < span.stop - span.first:
            room.loosen_missing(system, span)
            restarts = _RESTARTS
        room.drop_implied_limits(system, span)
        for node in range(span.first, span.stop):
            room.uncut[node] = room.start[node]
        for _ in range(_MOST_STEPS):
            if not room.adds_up(system, span, largest):
                room.advance(span, room.aim(system, span))
            elif restarts:
                room.restart_missing(span)
                restarts -= 1
            else:
                break
        for total in range(span.first, span.leaves):  # so that nothing but rounding is left
            room.value[total] = _sum_of_parts(system, total, room.value)
        for row in rows:
            value = room.value[problem.nodes[row]]
            problem.forecasts[row] = kept = clip(value, problem.floors[row], problem.ceilings[row])
            problem.misfits[row] = not abs(kept - value) <= _MISFIT * (abs(kept) + largest)
