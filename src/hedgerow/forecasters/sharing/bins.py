"""Bins of a numeric feature for a young circle, whose series have too few values to place them.

They are placed as a series places its own, but among the values of many series. So what is learned
of a bin still holds when each series goes on with its own.

A *sample* holds integers. A row has a cutoff, a series' hash, a time, and each feature's bits.
"""

from statistics import NormalDist

import numpy as np
import polars as pl

from hedgerow.forecasters.auto.contexts import BINS
from hedgerow.rules.base import CATEGORY

NO_SAMPLE = np.empty((0, 0), np.int64)
YOUTH = 32  # the circle's first cutoffs, which are sampled
_SERIES = 256  # the most that are sampled at a cutoff
_FEWEST_SERIES, _FEWEST_PAIRS = 10, 50  # Fewer series place the bins no better than one.
_UNLIKE = 0.2  # the correlation of a series' value with its next, from which series differ
_EDGES = np.array([NormalDist().inv_cdf(i / BINS) for i in range(1, BINS)])


def sample_of(*parts: np.ndarray) -> np.ndarray:
    """At each cutoff the nearest row of the series with the lowest hashes, by series and cutoff."""
    if not any(map(len, parts)):
        return NO_SAMPLE
    rows = pl.DataFrame(np.vstack([part for part in parts if len(part)]), orient="row")
    cutoff, series, *rest = rows.columns
    is_young = pl.col(cutoff).rank("dense") <= YOUTH
    rows = rows.filter(is_young, pl.col(series).rank("dense").over(cutoff) <= _SERIES)
    rows = rows.sort(series, cutoff, *rest).filter(pl.struct(series, cutoff).is_first_distinct())
    return rows.to_numpy(order="c", writable=True)


def common_bins(sample: np.ndarray, cutoffs: np.ndarray, features: np.ndarray) -> np.ndarray:
    """For each row and feature, or -1 where the series' own bin must serve."""
    bins = np.full(features.shape, -1)
    if len(sample) <= _FEWEST_PAIRS:
        return bins
    later = 1 + np.flatnonzero(sample[1:, 1] == sample[:-1, 1])
    pairs, times = sample[[later - 1, later], 3:].view(float), sample[later, 0]
    sampled, counts = np.unique(times, return_counts=True)
    young = np.flatnonzero(np.isin(cutoffs, sampled[counts >= _FEWEST_SERIES]))
    for cutoff in np.unique(cutoffs[young]):
        rows = young[cutoffs[young] == cutoff]
        for f, values in enumerate(np.moveaxis(pairs[:, times <= cutoff], 2, 0)):
            if (edges := _edges(values[:, (values < CATEGORY).all(axis=0)])) is not None:
                numbers = features[rows, f]
                bins[rows, f] = np.where(numbers < CATEGORY, edges.searchsorted(numbers), -1)
    return bins


def _edges(pairs: np.ndarray) -> np.ndarray | None:
    """From values and their series' next. None if series differ in their level or their spread."""
    if pairs.shape[1] < _FEWEST_PAIRS:
        return None
    pairs = pairs.clip(*np.quantile(pairs, [0.01, 0.99]))  # A stray code must not move the bins.
    gaps = pairs - pairs.mean()
    sizes = np.abs(gaps) - np.abs(gaps).mean()
    if any(np.mean(each[0] * each[1]) >= _UNLIKE * np.mean(each * each) for each in (gaps, sizes)):
        return None
    return pairs.mean() + pairs.std() * _EDGES
