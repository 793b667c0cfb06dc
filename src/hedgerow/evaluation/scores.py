"""One measure of many forecasts, as sums by group, which the parts of a table can add up."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hedgerow._engine.threads import in_threads
from hedgerow.evaluation.blocks import MOST_COLUMNS, row_blocks, stack
from hedgerow.evaluation.tally import Tally

# From a block of forecasts (rows, columns), and which rows those are, to a term for each.
Measure = Callable[[np.ndarray, slice], np.ndarray]


class Groups(NamedTuple):
    """Where each row counts, and how much."""

    codes: np.ndarray
    size: int
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> "Groups":
        weights = None if self.weights is None else self.weights[rows]
        return Groups(self.codes[rows], self.size, weights)


class Score(NamedTuple):
    own: Tally  # over each forecast's own rows
    beside: Tally  # over those that the reference has too, whose terms are the baseline


def add_up(
    columns: Sequence[np.ndarray],
    reference: int,
    groups: Groups,
    measure: Measure = lambda terms, rows: terms,
    units: np.ndarray | None = None,
    is_covered: bool = False,
) -> Score:
    """Sum each column's terms, where NaN is none. `reference` is the place of one of them.

    `units` become the baseline of `own`. `is_covered` promises that the reference has every row
    that any column has, which saves half of the sums.
    """
    size = len(groups.codes)
    theirs, units = np.empty(size), np.zeros(size) if units is None else units
    for rows in row_blocks(size, 1):
        theirs[rows] = measure(stack([columns[reference]], rows), rows)[:, 0]

    def of_some(first: int) -> Score:
        some = columns[first : first + MOST_COLUMNS]
        beside = Tally(groups.size, len(some))
        own = beside if is_covered else Tally(groups.size, len(some))
        for rows in row_blocks(size, len(some)):
            terms, (codes, _, weights) = measure(stack(some, rows), rows), groups.take(rows)
            beside.add(terms, theirs[rows], codes, weights)
            if not is_covered:
                own.add(terms, units[rows], codes, weights)
        return Score(own, beside)

    parts = in_threads(of_some, range(0, len(columns), MOST_COLUMNS))
    return parts[0] if len(parts) == 1 else Score._make(map(_abreast, zip(*parts, strict=True)))


def _abreast(tallies: Sequence[Tally]) -> Tally:
    whole = Tally(0, 0)
    by_part = zip(*(tally.parts for tally in tallies), strict=True)
    whole.rows, whole.weight, whole.total, whole.baseline = map(np.hstack, by_part)
    return whole
