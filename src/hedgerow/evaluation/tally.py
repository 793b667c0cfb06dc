"""Losses of many forecasts at once, and their totals beside the baseline's on the same rows."""

from typing import Any

import numpy as np

from hedgerow._engine import kernel
from hedgerow.losses import Pinball, for_kernels


def losses_of(
    loss: Any, forecasts: np.ndarray, outcomes: np.ndarray, levels: np.ndarray | None = None
) -> np.ndarray:
    """The loss of each column of `forecasts`, NaN where either side is missing.

    `levels` gives each row a pinball level of its own, in place of `loss`.
    """
    losses = np.empty(forecasts.shape)
    levels = np.empty(0) if levels is None else levels
    _fill_losses(for_kernels(loss), levels, forecasts, outcomes, losses)
    return losses


class Tally:
    """Per group and column: the rows scored, their total loss, and the baseline's on those rows."""

    def __init__(self, groups: int, columns: int) -> None:
        self.rows = np.zeros((groups, columns), np.int64)
        self.total = np.zeros((groups, columns))
        self.baseline = np.zeros((groups, columns))

    def add(self, losses: np.ndarray, baseline: np.ndarray, groups: np.ndarray) -> None:
        _add(losses, baseline, groups, self.rows, self.total, self.baseline)

    def means(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.total / self.rows

    def ratios(self) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.where(self.total == self.baseline, 1.0, self.total / self.baseline)
        return np.where(self.rows > 0, ratios, np.nan)

    def best(self) -> np.ndarray:
        """Each group's best column, or -1 where nothing was scored.

        The ratio cancels how hard a column's rows were, but not its luck on a few of them: so
        only columns with at least half as many rows as the fullest one compete.
        """
        most = self.rows.max(axis=1, keepdims=True)
        contends = 2 * self.rows >= most
        for measure in (self.ratios(), self.means()):
            measure = np.where(contends & ~np.isnan(measure), measure, np.inf)
            contends &= measure == measure.min(axis=1, keepdims=True)
        return np.where(most[:, 0] > 0, contends.argmax(axis=1), -1)


@kernel
def _fill_losses(
    loss: Any, levels: np.ndarray, forecasts: np.ndarray, outcomes: np.ndarray, losses: np.ndarray
) -> None:
    for row in range(len(outcomes)):
        outcome = outcomes[row]
        for k in range(forecasts.shape[1]):
            forecast = forecasts[row, k]
            if np.isnan(forecast) or np.isnan(outcome):
                losses[row, k] = np.nan
            elif len(levels):
                losses[row, k] = Pinball(levels[row]).value(forecast, outcome)
            else:
                losses[row, k] = loss.value(forecast, outcome)


@kernel
def _add(
    losses: np.ndarray,
    baseline: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    totals: np.ndarray,
    baseline_totals: np.ndarray,
) -> None:
    for row in range(len(groups)):
        group, reference = groups[row], baseline[row]
        if np.isnan(reference):
            continue
        for k in range(losses.shape[1]):
            scored = not np.isnan(losses[row, k])
            rows[group, k] += scored
            totals[group, k] += losses[row, k] if scored else 0.0
            baseline_totals[group, k] += reference if scored else 0.0
