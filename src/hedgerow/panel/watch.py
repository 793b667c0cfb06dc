"""What a track remembers of each series, so that alerts can tell what is unusual for it.

A *level* is the mean size of one model's advice at one cutoff. A series' `sizes` are the least and
the greatest level that the combined forecast has had of late. None of this affects a forecast.
"""

from dataclasses import replace

import numpy as np

from hedgerow._engine import kernel
from hedgerow.panel.blocks import Answers
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import Rows
from hedgerow.panel.state import Track, padded

LOW, HIGH, CUTOFFS = range(3)  # the columns of `sizes`
_KEPT = 0.99  # of an extreme, at each cutoff


def note_levels(track: Track, rows: Rows, order: Order, advice: np.ndarray) -> Track:
    """`track` with each model's latest level, and its streak: 0 if it has never moved, and else
    for how many runs it has been there."""
    shape = (-1, len(track.experts))
    levels = padded(track.levels.reshape(shape), len(track.series), np.nan)
    streaks = padded(track.streaks.reshape(shape), len(track.series), 0)
    _follow(order.edges, order.moves, rows.series, rows.cutoff, advice, levels, streaks)
    sizes = padded(track.sizes, len(track.series), 0.0)
    return replace(track, levels=levels, streaks=streaks, sizes=sizes)


def remember(track: Track, rows: Rows, order: Order, answers: Answers) -> Track:
    sizes = track.sizes.copy()
    _widen(order.edges, order.moves, rows.series, rows.cutoff, answers.forecasts, sizes)
    return replace(track, sizes=sizes)


@kernel
def _follow(
    edges: np.ndarray,
    moves: np.ndarray,
    series: np.ndarray,
    cutoff: np.ndarray,
    advice: np.ndarray,
    levels: np.ndarray,
    streaks: np.ndarray,
) -> None:
    """Of a run with many cutoffs, the first and the last are enough."""
    for group in range(len(edges) - 1):
        size, done = edges[group + 1] - edges[group], 0
        for start, step in ((edges[group], 1), (edges[group + 1] - 1, -1)):
            if done == size:
                break
            first, done = moves[start] if len(moves) else start, 1
            while done < size:
                place = start + done * step
                if cutoff[moves[place] if len(moves) else place] != cutoff[first]:
                    break
                done += 1
            for k in range(len(advice)):
                total = count = 0.0
                for place in range(start, start + done * step, step):
                    value = advice[k, moves[place] if len(moves) else place]
                    total, count = (
                        (total + abs(value), count + 1) if value == value else (total, count)
                    )
                level, slot = total / count if count else np.nan, series[first]
                if abs(level - levels[slot, k]) <= 1e-12 * level:
                    streaks[slot, k] += 0 < streaks[slot, k] < 100
                elif count and (streaks[slot, k] or levels[slot, k] == levels[slot, k]):
                    streaks[slot, k] = 1
                levels[slot, k] = level


@kernel
def _widen(
    edges: np.ndarray,
    moves: np.ndarray,
    series: np.ndarray,
    cutoff: np.ndarray,
    forecasts: np.ndarray,
    sizes: np.ndarray,
) -> None:
    for group in range(len(edges) - 1):
        stop = edges[group + 1]
        slot = series[moves[stop - 1] if len(moves) else stop - 1]
        low, high, seen = sizes[slot, LOW], sizes[slot, HIGH], sizes[slot, CUTOFFS]
        total = signed = count = 0.0
        for place in range(edges[group], stop):
            row = moves[place] if len(moves) else place
            if forecasts[row] == forecasts[row]:
                total, signed, count = (
                    total + abs(forecasts[row]),
                    signed + forecasts[row],
                    count + 1,
                )
            after = min(place + 1, stop - 1)
            if count and (
                after == place or cutoff[moves[after] if len(moves) else after] != cutoff[row]
            ):
                level = total / count
                # What can be negative passes through 0, so no level is too low for it.
                low = 0.0 if signed < 0 else min(level, low * (1 / _KEPT)) if seen else level
                high, seen = max(level, high * _KEPT), seen + 1
                total = signed = count = 0.0
        sizes[slot, LOW], sizes[slot, HIGH], sizes[slot, CUTOFFS] = low, high, seen
