"""A sparse L D L' of C W C', where C holds a hierarchy's equations and W is diagonal.

It is compiled with its caller, which needs a few factors for every cutoff and time.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax, inline
from hedgerow.panel.finish.hierarchy.structure import System

_LEAST_PIVOT = 1e-14  # of its diagonal: what is less is rounding


@inline
def sign(total: int, term: int) -> float:
    """An entry of C: a total less its parts is 0."""
    return 1.0 if term == total else -1.0


class Factor(NamedTuple):
    rows: np.ndarray  # of L's entries, by column
    entries: np.ndarray
    ends: np.ndarray  # of the columns
    pivots: np.ndarray
    line: np.ndarray  # the row in the making, all 0 between rows
    visited: np.ndarray
    path: np.ndarray

    def renew(self, system: System, first: int, stop: int, variances: np.ndarray) -> None:
        """For the equations of the totals from `first` up to `stop`, a row at a time."""
        line = self.line
        for total in range(first, stop):
            top = self.spread(system, total, variances)
            pivot, line[total], self.ends[total] = line[total], 0.0, system.columns[total]
            least = _LEAST_PIVOT * pivot
            for column in self.path[top:]:
                value, line[column], end = line[column], 0.0, self.ends[column]
                for place in range(system.columns[column], end):
                    line[self.rows[place]] -= self.entries[place] * value
                self.rows[end], self.entries[end] = total, value / self.pivots[column]
                pivot -= self.entries[end] * value
                self.ends[column] = end + 1
            self.pivots[total] = fmax(pivot, least)

    def spread(self, system: System, total: int, variances: np.ndarray) -> int:
        """Put a row of C W C' into `line`. Returns where in `path` the columns of L's row begin."""
        top, self.visited[total] = len(self.path), total
        for term in system.terms.items[system.terms.of(total)]:
            variance = sign(total, term) * variances[term]
            for first in system.equations.items[system.equations.of(term)]:
                if first > total:
                    break
                self.line[first] += sign(first, term) * variance
                other, length = first, 0
                while self.visited[other] != total:
                    self.path[length], self.visited[other] = other, total
                    other, length = system.above[other], length + 1
                for place in range(length - 1, -1, -1):
                    top -= 1
                    self.path[top] = self.path[place]
        return top

    def solve(self, system: System, first: int, stop: int, values: np.ndarray) -> None:
        for column in range(first, stop):
            for place in range(system.columns[column], self.ends[column]):
                values[self.rows[place]] -= self.entries[place] * values[column]
        for column in range(stop - 1, first - 1, -1):
            value = values[column] / self.pivots[column]
            for place in range(system.columns[column], self.ends[column]):
                value -= self.entries[place] * values[self.rows[place]]
            values[column] = value


def no_factor(system: System) -> Factor:
    size, nodes = system.columns[-1], len(system.above)
    (ends, visited, path), (pivots, line) = np.zeros((3, nodes), np.int64), np.zeros((2, nodes))
    return Factor(np.empty(size, np.int64), np.empty(size), ends, pivots, line, visited, path)
