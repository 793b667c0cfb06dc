"""What anyone could issue without learning: the mean, the median or the vote of those awake."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow._engine import kernel
from hedgerow._engine.threads import in_threads
from hedgerow.evaluation.blocks import row_blocks, stacked
from hedgerow.losses import ZeroOne


def baseline_names(loss: Any) -> list[str]:
    """The first is the one that ratios refer to."""
    return ["majority vote"] if isinstance(loss, ZeroOne) else ["mean", "median"]


def baseline_forecasts(loss: Any, advice: np.ndarray) -> np.ndarray:
    """A column for each of `baseline_names(loss)`; NaN in rows where every expert sleeps."""
    forecasts = np.full((len(advice), len(baseline_names(loss))), np.nan)
    summarise = _vote if isinstance(loss, ZeroOne) else _average
    summarise(np.sort(advice, axis=1), forecasts)  # sorting puts the sleepers last
    return forecasts


def baseline_columns(loss: Any, advice: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The same by name, from an array for each expert."""
    names = baseline_names(loss)
    columns = np.empty((len(names), len(advice[0])))

    def fill(block: slice) -> None:
        for rows, values in stacked(advice, block):
            columns[:, block][:, rows] = baseline_forecasts(loss, values).T

    in_threads(fill, row_blocks(len(advice[0]), len(advice)))
    return dict(zip(names, columns, strict=True))


def plain_mean(advice: np.ndarray) -> np.ndarray:
    """The mean of those awake in each row of `advice` (rows, experts); NaN where none is."""
    return baseline_forecasts(None, np.ascontiguousarray(advice, np.float64))[:, 0]


@kernel
def _average(ranked: np.ndarray, forecasts: np.ndarray) -> None:
    for row in range(len(ranked)):
        # Summing distances from the lowest is exact where the experts agree.
        lowest, excess, awake = ranked[row, 0], 0.0, 0
        for k in range(ranked.shape[1]):
            if np.isnan(ranked[row, k]):
                break
            excess += ranked[row, k] - lowest
            awake += 1
        if awake:
            forecasts[row, 0] = lowest + excess / awake
            forecasts[row, 1] = (ranked[row, (awake - 1) // 2] + ranked[row, awake // 2]) / 2


@kernel
def _vote(ranked: np.ndarray, forecasts: np.ndarray) -> None:
    for row in range(len(ranked)):
        most, votes = 0, 0
        for k in range(ranked.shape[1]):
            votes = votes + 1 if k and ranked[row, k] == ranked[row, k - 1] else 1
            if votes > most:
                most = votes
                forecasts[row, 0] = ranked[row, k]
