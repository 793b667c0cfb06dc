"""A model that is wild at one quantile level is left out at all levels of that forecast.

Otherwise it would come in at the next level, and sorting would carry it back up.
"""

import numpy as np

from hedgerow._engine import FAR, fmax, fmin, kernel
from hedgerow.rules.median import middle

_WILD = 10.0  # times the experts' median distance at that level, and the width of their medians


@kernel
def silence_wild(
    advice: np.ndarray, rows: np.ndarray, edges: np.ndarray, counts: np.ndarray, work: np.ndarray
) -> None:
    """Empty their cells of `advice`, which is by expert. `edges` part the `rows` into forecasts."""
    values, is_wild, medians = work[0][: len(advice)], work[1], work[2]
    for i in range(len(edges) - 1):
        levels, low, high = rows[edges[i] : edges[i + 1]], FAR, -FAR
        for j in range(len(levels)):
            size = 0
            for k in range(len(advice)):
                values[k] = advice[k, levels[j]]
                size += values[k] == values[k]
            medians[j] = middle(values, 1.0)[0] if size > 2 else np.nan
            if size > 2:
                low, high = fmin(low, medians[j]), fmax(high, medians[j])
        is_wild[:] = 0.0
        for j in range(len(levels) if high > low else 0):
            farthest = 0.0
            for k in range(len(advice)):
                values[k] = distance = abs(advice[k, levels[j]] - medians[j])
                farthest = distance if distance > farthest else farthest
            if farthest > _WILD * (high - low):
                limit = _WILD * fmax(high - low, middle(values, 1.0)[1])
                for k in range(len(advice)):
                    is_wild[k] += abs(advice[k, levels[j]] - medians[j]) > limit
        for k in range(len(advice)):
            for j in range(len(levels) if is_wild[k] else 0):
                counts[k] += advice[k, levels[j]] == advice[k, levels[j]]
                advice[k, levels[j]] = np.nan
