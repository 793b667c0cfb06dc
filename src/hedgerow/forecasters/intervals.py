"""Intervals around any point forecast, by online conformal prediction.

An interval is the forecast plus and minus a multiple of the recent size of the errors. The
logarithm of the multiple rises after a miss and falls after a hit, in the proportion that leaves it
still when the share of misses is right. So coverage tends to the level on any data for which the
multiple stays bounded (after Gibbs and Candès 2021; Angelopoulos, Candès and Tibshirani 2023).
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerHorizon, PerSeries, fmax, fmin, forwards, shared
from hedgerow.forecasters.tracking import natural_range, towards, widen
from hedgerow.rules.base import Experts

_MEMORIES = (10.0, 100.0, 1000.0)  # of the size of errors, in outcomes
_HORIZON_MEMORY = 200.0
_LARGEST_ERROR = 10.0  # in units of the usual size, so one wild outcome is soon forgotten
_SMALLEST_STEP = 0.003
_NARROWEST, _WIDEST, _SKEW_LIMIT = -3.0, 12.0, 1.5  # logarithms of the multiple

# Cells of a series, and the entries of a memo that follow the bounds.
_SEEN, _SPREAD, _LOWEST, _HIGHEST, _SIZES = range(5)
_BASE, _LEARNED, _EXTRAS = range(3)


@forwards("admit")
class Conformal(NamedTuple):
    forecaster: Any
    misses: np.ndarray  # the share of misses that each level allows
    normal: np.ndarray  # each level's multiple of the mean absolute error, for normal errors
    order: np.ndarray  # the levels from the narrowest
    widths: np.ndarray
    skews: np.ndarray
    clock: np.ndarray  # outcomes learned; how many are learned while a forecast waits
    series: PerSeries
    horizon: PerHorizon  # count, and the size of its errors relative to the series'

    @property
    def memo_size(self) -> int:
        return 2 * len(self.misses) + _EXTRAS + getattr(self.forecaster, "memo_size", 0)

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        extras = memo[2 * len(self.misses) :]
        forecast = self.forecaster.predict(loss, experts, advice, weights, extras[_EXTRAS:])
        cells, spread = self.series.part, experts.highest() - experts.lowest()
        base = self.usual_error(spread)
        extras[_BASE], extras[_LEARNED] = base, self.clock[0]
        # Few errors say little about the next one. Before any, the experts' range must do.
        scale = base * self.horizon.part[1] * (1 + 1 / (cells[_SEEN] + 1))
        if cells[_SEEN] == 0:
            scale = spread if spread > 0 else math.nan
        floor, ceiling = natural_range(cells[_LOWEST:], experts)
        low = high = forecast
        for i in self.order:
            half = scale * self.normal[i]
            below = max(forecast - half * math.exp(self.widths[i] - self.skews[i]), floor)
            above = min(forecast + half * math.exp(self.widths[i] + self.skews[i]), ceiling)
            low, high = min(low, below), max(high, above)
            memo[2 * i] = low if scale == scale else math.nan
            memo[2 * i + 1] = high if scale == scale else math.nan
        return forecast

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        forecast: float,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        extras = memo[2 * len(self.misses) :]
        self.forecaster.learn(loss, experts, advice, forecast, extras[_EXTRAS:], outcome)
        self.calibrate(memo, extras[_BASE], extras[_LEARNED], outcome)
        self.measure(experts, abs(outcome - forecast), extras[_BASE], outcome)

    def usual_error(self, spread: float) -> float:
        """The series' mean absolute error, made larger where the experts disagree more."""
        cells, size = self.series.part, 0.0
        for i in range(len(_MEMORIES)):
            size += cells[_SIZES + i] / len(_MEMORIES)
        if cells[_SPREAD] > 0:
            size *= (2 + fmin(spread / cells[_SPREAD], 5.0)) / 3
        return size

    def calibrate(self, memo: np.ndarray, base: float, learned_then: float, outcome: float) -> None:
        # Outcomes that arrive in a batch, or late, all answer one old width: each moves it less.
        waited = self.clock[0] - learned_then
        self.clock[1] = lag = fmax(waited, self.clock[1] - 0.1 * (self.clock[1] > 0))
        self.clock[0] += 1
        if not base > 0:
            return
        pace = fmax(0.25 / math.sqrt(self.clock[0] + 10), _SMALLEST_STEP)
        for i in range(len(self.misses)):
            allowed, below, above = self.misses[i], outcome < memo[2 * i], outcome > memo[2 * i + 1]
            step = pace / math.sqrt(allowed * (1 - allowed))
            step /= 1 + step * lag * allowed
            width = self.widths[i] + step * ((below | above) - allowed)
            skew = self.skews[i] + step * (above - below) / 2
            self.widths[i] = fmin(fmax(width, _NARROWEST), _WIDEST)
            self.skews[i] = fmin(fmax(skew, -_SKEW_LIMIT), _SKEW_LIMIT)

    def measure(self, experts: Experts, error: float, base: float, outcome: float) -> None:
        cells, horizon = self.series.part, self.horizon.part
        spread = experts.highest() - experts.lowest()
        if base > 0 and cells[_SEEN] >= _MEMORIES[0]:
            error = fmin(error, _LARGEST_ERROR * base * fmax(horizon[1], 1.0))
            spread = fmin(spread, _LARGEST_ERROR * fmax(cells[_SPREAD], base))
            horizon[0] += 1
            horizon[1] = towards(horizon[1], error / base, horizon[0] + 5, _HORIZON_MEMORY)
        cells[_SEEN] += 1
        for i in range(len(_MEMORIES)):
            cells[_SIZES + i] = towards(cells[_SIZES + i], error, cells[_SEEN], _MEMORIES[i])
        cells[_SPREAD] = towards(cells[_SPREAD], spread, cells[_SEEN], _MEMORIES[1])
        widen(cells[_LOWEST:], experts, outcome)


def with_intervals(forecaster: Any, levels: tuple[float, ...]) -> Conformal:
    """Wrap a forecaster, so that its memo starts with the two bounds of each level, in percent."""
    shares = np.array(levels) / 100
    normal = [NormalDist().inv_cdf((1 + share) / 2) * math.sqrt(math.pi / 2) for share in shares]
    return Conformal(
        forecaster,
        shared(1 - shares),
        shared(normal),
        shared(np.argsort(shares)),
        np.zeros(len(levels)),
        np.zeros(len(levels)),
        np.zeros(2),
        PerSeries(np.zeros(_SIZES + len(_MEMORIES))),
        PerHorizon(np.array([0.0, 1.0])),
    )
