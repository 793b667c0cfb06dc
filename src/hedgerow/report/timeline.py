"""Time on a chart: ranks, bins of equal length, and thinning that keeps the spikes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.evaluation.tally import Tally

_OVERLAP_SAMPLE = 100_003
_DAY = 86_400_000  # in milliseconds
_UNITS = {10: _DAY, 16: 60_000, 19: 1000, 23: 1}


class Bins(NamedTuple):
    """Stretches of time. Those without a row are left out, so that a pause shows as one."""

    of_row: np.ndarray
    start: np.ndarray
    end: np.ndarray
    last: np.ndarray  # the last time in each


class Timeline:
    """The distinct times of a run.

    Attributes:
        ranks: Each row's place among them.
        clock: Each as a number. A date is in milliseconds on its own wall clock, so that a chart
            reads the same in every time zone.
        positions: Where each lies on an axis, which stands still when clocks go back.
        letters: How much of an ISO date and time tells them apart; 0 for integers.
        steps: The distance from each to the next.
        step: The usual one.
        overlap: How many of them a forecast reaches ahead; the furthest 1% are set aside.
    """

    def __init__(self, keys: pl.DataFrame) -> None:
        ticks = keys["ds"].to_physical().to_numpy()
        ordered = np.sort(ticks)
        distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        self.ranks = np.searchsorted(distinct, ticks)
        self._times = pl.Series(distinct).cast(keys["ds"].dtype)
        self.is_dated = self._times.dtype.is_temporal()
        self.clock, self.letters = distinct.astype(np.float64), 0
        if self.is_dated:
            clock = self._times.dt.replace_time_zone(None).dt.epoch("ms").to_numpy()
            self.clock = clock.astype(np.float64)
            self.letters = next(n for n, unit in _UNITS.items() if not (clock % unit).any())
        self.positions = np.maximum.accumulate(self.clock)
        # Elapsed time, in which the hour that clocks skip is no pause.
        self.steps = np.diff(distinct) / (1000 if self.is_dated else 1)
        self.step = _ranked(self.steps, 0.5, _DAY if self.is_dated else 1)

        stride = len(keys) // _OVERLAP_SAMPLE | 1
        cutoffs = keys["cutoff"].gather_every(stride).to_physical()
        known = np.searchsorted(distinct, cutoffs.drop_nulls().to_numpy(), side="right")
        reach = self.ranks[::stride][cutoffs.is_not_null().to_numpy()] + 1 - known
        self.overlap = max(int(_ranked(reach, 0.99, 1)), 1)
        self._bins: dict[int, Bins] = {}

    def __len__(self) -> int:
        return len(self.positions)

    def bins(self, most: int) -> Bins:
        if most not in self._bins:
            self._bins[most] = self._cut(most)
        return self._bins[most]

    def text(self, rank: int, exact: bool = False) -> str:
        """A time for prose, which in a long run is just its date unless it must be `exact`."""
        if not self.is_dated:
            return str(self._times[int(rank)])
        is_long = self.positions[-1] - self.positions[0] > 100 * _DAY
        letters = 10 if is_long and not exact else self.letters
        return str(np.datetime64(int(self.clock[rank]), "ms"))[:letters].replace("T", " ")

    def _cut(self, most: int) -> Bins:
        positions = self.positions
        firsts = np.arange(len(self))
        if len(self) > most:
            marks = np.linspace(positions[0], positions[-1], most, endpoint=False)
            firsts = np.searchsorted(positions, marks)
            firsts = firsts[np.diff(firsts, prepend=-1) > 0]
        lengths = np.diff(firsts, append=len(self))
        start, last = positions[firsts], positions[firsts + lengths - 1]
        following = np.append(start[1:], np.inf)
        width = (positions[-1] - positions[0]) / most
        is_joined = following - last <= max(1.5 * self.step, width)
        end = np.where(is_joined, following, last + max(self.step, width / 2))
        return Bins(np.repeat(np.arange(len(firsts)), lengths)[self.ranks], start, end, last)


def totals(
    values: np.ndarray,
    beside: np.ndarray,
    groups: np.ndarray,
    count: int,
    weights: np.ndarray | None = None,
) -> Tally:
    """Per group, over the rows that have both: their number, and the weighted sums of each."""
    tally = Tally(count, 1)
    tally.add(values[:, None], beside, groups, weights)
    return tally


def _ranked(values: np.ndarray, share: float, default: float) -> float:
    if not len(values):
        return default
    place = int(share * len(values))
    return float(np.sort(values)[place])


def thin(curves: Sequence[np.ndarray], most: int) -> np.ndarray:
    """At most `most` places: the ends, and each curve's lowest and highest in each stretch."""
    size = len(curves[0])
    if size <= most:
        return np.arange(size)
    count = max((most - 2) // (2 * len(curves)), 1)
    edges = np.arange(count) * size // count
    widths = np.diff(edges, append=size)
    kept = np.zeros(size + 1, bool)
    kept[[0, size - 1]] = True
    for curve in curves:
        for extreme in (np.fmin, np.fmax):
            hits = np.flatnonzero(curve == np.repeat(extreme.reduceat(curve, edges), widths))
            kept[np.append(hits, size)[np.searchsorted(hits, edges)]] = True
    return np.flatnonzero(kept[:-1])
