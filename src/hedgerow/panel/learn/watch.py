"""What a track remembers of each series, so that alerts can tell what is unusual for it.

A *size* is the mean absolute value of one model's advice, or of the combined forecast, at one
cutoff. None of this affects a forecast.
"""

from dataclasses import replace

import numpy as np

from hedgerow._engine import kernel
from hedgerow._engine.threads import in_stretches
from hedgerow.panel.ordering import Order, for_columns
from hedgerow.panel.rows import Placed
from hedgerow.panel.state import Track, padded

# The columns of `sizes`: the latest size, the number of cutoffs, and three extremes: the size,
# the outcome, and the factor by which a size or an outcome has differed from the size before.
LATEST, CUTOFFS, HIGH, PEAK, SWING = range(5)
_KEPT = 0.999  # of an extreme, at each cutoff
_TILE = 512  # series, so that each column is read in stretches
WIDEST_SWING = 1e6  # such as to 0 and back


def note_advice(track: Track, rows: Placed, order: Order, advice: np.ndarray) -> Track:
    """`track` with each model's latest size, and its streak: 0 if it has never moved, and else
    for how many runs it has been there."""
    shape = (-1, len(track.experts))
    latest = padded(track.advice_sizes.reshape(shape), len(track.series), np.nan)
    streaks = padded(track.streaks.reshape(shape), len(track.series), 0)

    def follow(edges: np.ndarray) -> None:
        spans = np.empty((2 * len(edges), 3), np.int64)
        _follow(edges, order.moves, rows.series, rows.cutoff, spans, advice, latest, streaks)

    in_stretches(follow, order.edges)
    sizes = padded(track.sizes, len(track.series), 0.0)
    return replace(track, advice_sizes=latest, streaks=streaks, sizes=sizes)


def remember(track: Track, queue: Placed, order: Order, forecasts: np.ndarray) -> Track:
    """`queue` has the pending rows and then those of `forecasts`. Only known outcomes count."""
    sizes, waiting = track.sizes.copy(), len(queue) - order.size
    old, new = slice(waiting), slice(waiting, None)
    if waiting:
        learned = np.flatnonzero(queue.known[old] <= track.clock[queue.group[old]])
        series, outcomes = queue.series[learned], np.abs(queue.counted[learned])
        np.fmax.at(sizes[:, PEAK], series, outcomes)
        with np.errstate(all="ignore"):
            swings = np.minimum(outcomes / sizes[series, LATEST], WIDEST_SWING)
        np.fmax.at(sizes[:, SWING], series, swings)
    if order.size:
        columns = queue.cutoff[new], queue.known[new], queue.counted[new], forecasts
        facts = queue.series[new], *for_columns(order.apply, columns, len(order.moves)), sizes
        in_stretches(lambda edges: _widen(edges, order.moves, *facts), order.edges)
    return replace(track, sizes=sizes)


@kernel
def _follow(
    edges: np.ndarray,
    moves: np.ndarray,
    series: np.ndarray,
    cutoff: np.ndarray,
    spans: np.ndarray,
    advice: np.ndarray,
    latest: np.ndarray,
    streaks: np.ndarray,
) -> None:
    """Of a run with many cutoffs, the first and the last are enough."""
    found = 0
    for group in range(len(edges) - 1):
        length, done = edges[group + 1] - edges[group], 0
        for start, step in ((edges[group], 1), (edges[group + 1] - 1, -1)):
            if done == length:
                break
            first, done = moves[start] if len(moves) else start, 1
            while done < length:
                place = start + done * step
                if cutoff[moves[place] if len(moves) else place] != cutoff[first]:
                    break
                done += 1
            low = min(start, start + (done - 1) * step)
            spans[found, 0], spans[found, 1], spans[found, 2] = series[first], low, low + done
            found += 1
    for tile in range(0, found, _TILE):
        for k in range(len(advice)):
            for i in range(tile, min(tile + _TILE, found)):
                slot, total, count = spans[i, 0], 0.0, 0.0
                for place in range(spans[i, 1], spans[i, 2]):
                    value = advice[k, moves[place] if len(moves) else place]
                    total += abs(value) if value == value else 0.0
                    count += value == value
                size = total / count  # NaN without any
                if abs(size - latest[slot, k]) <= 1e-12 * size:
                    streaks[slot, k] += 0 < streaks[slot, k] < 100
                elif count and (streaks[slot, k] or latest[slot, k] == latest[slot, k]):
                    streaks[slot, k] = 1
                latest[slot, k] = size


@kernel
def _widen(
    edges: np.ndarray,
    moves: np.ndarray,
    series: np.ndarray,
    cutoff: np.ndarray,
    known: np.ndarray,
    outcomes: np.ndarray,
    forecasts: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """All columns but `series` are in order."""
    for group in range(len(edges) - 1):
        stop = edges[group + 1]
        own = sizes[series[moves[stop - 1] if len(moves) else stop - 1]]
        latest, seen, high, peak, swing = (
            own[LATEST],
            own[CUTOFFS],
            own[HIGH],
            own[PEAK],
            own[SWING],
        )
        total = count = outcome = 0.0
        for row in range(edges[group], stop):
            if abs(outcomes[row]) > outcome and known[row] <= cutoff[stop - 1]:
                outcome = abs(outcomes[row])
            if forecasts[row] == forecasts[row]:
                total, count = total + abs(forecasts[row]), count + 1
            if count and (row == stop - 1 or cutoff[row + 1] != cutoff[row]):
                size = total / count
                before = latest if seen else size
                larger, smaller = max(size, before, outcome), min(size, before)
                swing *= _KEPT
                if larger > swing * smaller:
                    swing = larger / max(smaller, larger / WIDEST_SWING)
                high, peak = max(size, high * _KEPT), max(outcome, peak * _KEPT)
                latest, seen = size, seen + 1
                total = count = outcome = 0.0
        own[LATEST], own[CUTOFFS], own[HIGH], own[PEAK], own[SWING] = (
            latest,
            seen,
            high,
            peak,
            swing,
        )
