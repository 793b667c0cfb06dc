"""A forecast of quantiles is judged whole: a model that is wild at one level is ordinary at none.

Each level has a learner of its own, which leaves the model out where it is wild. It must not come
in at the next level, from where sorting would carry it back.
"""

import numpy as np

from hedgerow._engine import FAR, fmax, fmin, kernel
from hedgerow.forecasters.auto.judge import scatter
from hedgerow.rules.median import middle

_WIDTHS = 5.0  # times the range of the levels' medians


def leans(medians: np.ndarray, quantiles: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The direction in which to widen each row: from its forecast's middle, and most in the tails.

    The rows are in order, and `edges` part them into forecasts.
    """
    starts, sizes = edges[:-1], np.diff(edges)
    middles = (medians[starts + (sizes - 1) // 2] + medians[starts + sizes // 2]) / 2
    outwards = np.nan_to_num(medians - np.repeat(middles, sizes))
    return np.where(outwards * (quantiles - 0.5) > 0, outwards * (2 * quantiles - 1) ** 4, 0.0)


@kernel
def find_unsound(
    advice: np.ndarray, rows: np.ndarray, edges: np.ndarray, marks: np.ndarray, work: np.ndarray
) -> None:
    """Mark those cells of `advice`, which is by expert. `edges` part the `rows` into forecasts."""
    values, distances = work[0][: len(advice)], work[1][: len(advice)]
    is_wild, medians, reaches = work[2][: len(advice)], work[3], work[4]
    for i in range(len(edges) - 1):
        levels, low, high = rows[edges[i] : edges[i + 1]], FAR, -FAR
        for j in range(len(levels)):
            for k in range(len(advice)):
                values[k] = advice[k, levels[j]]
            medians[j] = middle(values, 1.0)[0]
            reaches[j] = scatter(values, medians[j], distances) or np.inf
            if medians[j] == medians[j]:
                low, high = fmin(low, medians[j]), fmax(high, medians[j])
        is_wild[:] = 0.0
        for j in range(len(levels) if high > low else 0):
            reaches[j] = fmax(reaches[j], _WIDTHS * (high - low))
            for k in range(len(advice)):
                is_wild[k] += abs(advice[k, levels[j]] - medians[j]) > reaches[j]
        for k in range(len(advice)):
            for j in range(len(levels) if is_wild[k] else 0):
                marks[k, levels[j]] = 3 * abs(advice[k, levels[j]] - medians[j]) < reaches[j]
