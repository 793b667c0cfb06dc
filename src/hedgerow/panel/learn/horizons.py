"""Steps along a series' times: the cutoffs that `horizon=N` stands for, and each row's horizon."""

import numpy as np

from hedgerow._engine import kernel
from hedgerow.io.times import BEFORE
from hedgerow.panel.ordering import Order


def cutoffs_from_horizon(
    series: np.ndarray, times: np.ndarray, horizon: int, recent: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cutoff, `horizon` of its series' times earlier, and the new `recent`.

    `recent` holds (series, time) for the last `horizon` times of each series from earlier runs.
    A series' first rows get cutoffs before all real times.
    """
    if len(recent):
        series = np.concatenate([recent[:, 0], series])
        times = np.concatenate([recent[:, 1], times])
    order = Order(series, times)
    edges = order.edges
    cutoffs, keep = np.empty(len(times), np.int64), np.zeros(len(times), bool)
    distinct = np.empty(np.diff(edges).max(initial=0), np.int64)
    _look_back(edges, order.apply(times), min(horizon, len(times)), distinct, cutoffs, keep)
    kept = order.row_at(np.flatnonzero(keep))
    return order.undo(cutoffs)[len(recent) :], np.column_stack([series[kept], times[kept]])


def horizon_ranks(order: Order, cutoffs: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rank, from 0, of each time within its series and cutoff. `order` sorts by those three."""
    ranks = np.empty(order.size, np.int64)
    _rank(order.repeats(cutoffs), order.apply(times), ranks)
    return order.undo(ranks)


@kernel
def _look_back(
    edges: np.ndarray,
    times: np.ndarray,
    horizon: int,
    distinct: np.ndarray,
    cutoffs: np.ndarray,
    keep: np.ndarray,
) -> None:
    for group in range(len(edges) - 1):
        start, stop, last = edges[group], edges[group + 1], -1
        for i in range(start, stop):
            if i == start or times[i] != times[i - 1]:
                last += 1
                distinct[last] = times[i]
            cutoffs[i] = distinct[last - horizon] if last >= horizon else BEFORE + 1 + last
        kept = 0
        for i in range(stop - 1, start - 1, -1):
            if kept == horizon:
                break
            if i == start or times[i] != times[i - 1]:
                keep[i] = True
                kept += 1


@kernel
def _rank(same_cutoff: np.ndarray, times: np.ndarray, ranks: np.ndarray) -> None:
    for i in range(len(times)):
        ranks[i] = ranks[i - 1] + (times[i] != times[i - 1]) if same_cutoff[i] else 0
