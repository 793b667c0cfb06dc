"""Is one forecast's loss lower than another's by more than chance? The Diebold-Mariano test."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow.evaluation.tally import Tally

CONFIDENCE = 0.95
_MOST_PERIODS = 1024  # longer records are summed in blocks, which keeps their slow swings
_FEWEST_COSINES = 2


class Comparison(NamedTuple):
    """A forecast against a rival, on the rows that have both.

    Attributes:
        rows: How many those are.
        ratio: The forecast's loss over the rival's. NaN without rows.
        low: The lower end of a 95% interval for the ratio.
        high: Its upper end; infinite if a few times hold nearly all of the rival's loss.
        p_value: Two-sided, for equal expected losses. NaN, like the interval, if the record is
            too short to tell.
    """

    rows: int
    ratio: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan

    @property
    def is_clear(self) -> bool:
        return self.p_value < 1 - CONFIDENCE


def diebold_mariano(
    losses: np.ndarray,
    rival: np.ndarray,
    times: np.ndarray,
    overlap: int = 1,
    weights: np.ndarray | None = None,
) -> Comparison:
    """Compare two losses per row, where NaN is none. `times` ranks each row's time, from 0.

    Rows of one time are summed, so series that move together are not taken for separate evidence.
    The variance of the total difference comes from its projections on the B slowest cosines, which
    allows for autocorrelation and gives a t statistic with B degrees of freedom. For T times,
    B = 0.4 T^(2/3), and at most T / (2 overlap) if forecasts reach `overlap` times ahead.

    The interval holds each r for which the same test cannot tell `losses` from r times `rival`.
    `weights` multiply both losses of a row, and a row of weight 0 has none.
    """
    scored = ~(np.isnan(losses) | np.isnan(rival))
    if weights is not None:
        scored &= weights > 0
    if not scored.any():
        return Comparison(0, math.nan)
    is_used = np.zeros(times.max() + 1, bool)
    is_used[times[scored]] = True
    length = int(np.count_nonzero(is_used))
    periods = min(length, _MOST_PERIODS)
    period_of_time = np.maximum(np.cumsum(is_used) - 1, 0) * periods // length
    tally = Tally(periods, 1)
    tally.add(losses[:, None], rival, period_of_time[times], weights)
    rows, weight, own, other = (part[:, 0] for part in tally.parts)

    count, scale = int(rows.sum()), float(other.sum())
    if scale == 0:
        return Comparison(count, 1.0 if own.sum() == 0 else math.inf)
    ratio = float(own.sum()) / scale
    cosines = min(int(0.4 * periods ** (2 / 3)), length // (2 * overlap))
    if cosines < _FEWEST_COSINES or not math.isfinite(ratio):
        return Comparison(count, ratio)
    # In units of the rival's total loss, the difference totals `gap` and the rival 1.
    gap = ratio - 1
    residuals = np.array([own - other, other]) / scale - np.outer([gap, 1], weight / weight.sum())
    covariance = _covariance_of_sums(residuals, cosines)
    error = math.sqrt(covariance[0, 0])
    if error == 0:
        return Comparison(count, ratio, ratio, ratio, float(gap == 0))
    low, high = _fieller(gap, covariance * _critical_value(cosines) ** 2)
    p_value = student_tails(abs(gap) / error, cosines)
    return Comparison(count, ratio, max(1 + low, 0.0), 1 + high, p_value)


def _covariance_of_sums(residuals: np.ndarray, cosines: int) -> np.ndarray:
    periods = residuals.shape[1]
    phases = (np.arange(periods) + 0.5) * (math.pi / periods)
    projections = residuals @ np.cos(np.outer(phases, np.arange(1, cosines + 1)))
    return projections @ projections.T * (2 / cosines)


def _fieller(gap: float, allowed: np.ndarray) -> tuple[float, float]:
    """Fieller's interval: each g with (gap - g) ** 2 <= (1, -g) @ allowed @ (1, -g)."""
    a, b, c = 1 - allowed[1, 1], gap - allowed[0, 1], gap**2 - allowed[0, 0]
    if a <= 0:
        return -math.inf, math.inf
    root = math.sqrt(max(b * b - a * c, 0))
    return float((b - root) / a), float((b + root) / a)


def student_tails(t: float, freedom: int) -> float:
    """P(|T| > t) for Student's T, in closed form: importing SciPy would outlast a small report."""
    angle = math.atan(t / math.sqrt(freedom))
    is_odd = freedom % 2
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * total
    return max(1 - ((angle + inside) * 2 / math.pi if is_odd else inside), 0.0)


def _critical_value(freedom: int) -> float:
    low, high = 0.0, 16.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        is_inside = student_tails(middle, freedom) > 1 - CONFIDENCE
        low, high = (middle, high) if is_inside else (low, middle)
    return high
