"""Intervals around any point forecast, by online conformal prediction.

    interval = forecast +- multiple * the series' usual error * a factor for the row's contexts

`usual.py` follows the error and `contexts.py` learns the factor. The logarithm of the multiple
rises after a miss and falls after a hit, in the proportion that leaves it still when the share of
misses is right. So coverage tends to the level on any data for which the multiple stays bounded
(after Gibbs and Candès 2021; Angelopoulos, Candès and Tibshirani 2023). That leaves out runs of
wild errors, and counts less the rows in which next to no error is expected.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerRow, PerSeries, exp, fmax, fmin, forwards, per_row, shared
from hedgerow.forecasters.intervals.contexts import CONTEXTS, Contexts, no_contexts, say
from hedgerow.forecasters.intervals.usual import nothing_usual
from hedgerow.forecasters.tracking import natural_range, widen
from hedgerow.rules.base import Experts

_DISCORD_SHARE = 0.25  # of the error is taken to grow with the experts' spread, from the first row
_PACE, _SMALLEST_STEP = 0.25, 0.003
_NARROWEST, _WIDEST, _SKEW_LIMIT = -3.0, 12.0, 1.5  # logarithms of the multiple

_LEARNED, _LAG = range(2)
# The entries of a memo that follow the bounds.
_LEARNED_THEN, _SETTLED, _HOURS, _HEIGHT, _DISCORD, _SPREAD, _CLAIMS = range(7)
_NOTES = _CLAIMS + CONTEXTS


@forwards("admit")
class Conformal(NamedTuple):
    forecaster: Any
    misses: np.ndarray  # the share of misses that each level allows
    normal: np.ndarray  # each level's multiple of the mean absolute error, for normal errors
    order: np.ndarray  # the levels from the narrowest
    widths: np.ndarray
    skews: np.ndarray
    clock: np.ndarray  # outcomes learned; how many are learned while a forecast waits
    usual: PerSeries
    ends: PerSeries  # of the natural range
    contexts: Contexts
    hours: PerRow

    @property
    def memo_size(self) -> int:
        return 2 * len(self.misses) + _NOTES + getattr(self.forecaster, "memo_size", 0)

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        notes = memo[2 * len(self.misses) :]
        forecast = self.forecaster.predict(loss, experts, advice, weights, notes[_NOTES:])
        error = self.expected_error(experts, advice, forecast, notes)
        floor, ceiling = natural_range(self.ends.part, experts)
        low = high = forecast
        for i in self.order:
            half = error * self.normal[i]
            below = max(forecast - half * exp(self.widths[i] - self.skews[i]), floor)
            above = min(forecast + half * exp(self.widths[i] + self.skews[i]), ceiling)
            low, high = min(low, below), max(high, above)
            memo[2 * i] = low if error == error else math.nan
            memo[2 * i + 1] = high if error == error else math.nan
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
        notes = memo[2 * len(self.misses) :]
        self.forecaster.learn(loss, experts, advice, forecast, notes[_NOTES:], outcome)
        clock, usual, error = self.clock, self.usual.part, abs(outcome - forecast)
        clock[_LAG] = fmax(clock[_LEARNED] - notes[_LEARNED_THEN], clock[_LAG] - 0.1)
        clock[_LEARNED] += 1
        presumed, factor = self.factors(notes)
        if usual.is_accident(error, factor):
            return
        if notes[_SETTLED] > 0:
            # Outcomes that arrive together are alike: n of them count as the root of n.
            ratio, weight = error / (notes[_SETTLED] * presumed), 1 / math.sqrt(1 + clock[_LAG])
            self.contexts.learn(notes[_CLAIMS:], ratio, factor, weight)
            self.calibrate(memo, outcome, say(factor))
        usual.learn(error / (presumed * factor), say(factor), forecast, notes[_SPREAD])
        widen(self.ends.part, experts, outcome)

    def expected_error(
        self, experts: Experts, advice: np.ndarray, forecast: float, notes: np.ndarray
    ) -> float:
        """The absolute error to expect of this forecast. Fills in the `notes`."""
        usual = self.usual.part
        notes[_SPREAD] = spread = usual.spread(experts, advice, forecast)
        notes[_HEIGHT], notes[_DISCORD] = usual.height(forecast), usual.discord(spread)
        notes[_LEARNED_THEN], notes[_HOURS] = self.clock[_LEARNED], self.hours.part
        notes[_SETTLED] = usual.settled_error()
        presumed, factor = self.factors(notes)
        for c in range(len(self.contexts.factors)):
            notes[_CLAIMS + c] = self.contexts.claim(c)
        # Few errors say little about the next one. Before any, the experts' spread must do.
        if usual.seen() == 0:
            return 3 * spread if experts.highest() > experts.lowest() else math.nan
        return fmax(usual.error() * presumed * factor, usual.surge()) * (1 + 1 / (usual.seen() + 1))

    def factors(self, notes: np.ndarray) -> tuple[float, float]:
        """The factor that is presumed of a row's discord, and the one learned of its contexts."""
        discord = notes[_DISCORD]
        self.contexts.choose(notes[_HOURS], notes[_HEIGHT], discord / (1 + discord))
        return 1 + _DISCORD_SHARE * (discord - 1), self.contexts.factor()

    def calibrate(self, memo: np.ndarray, outcome: float, weight: float) -> None:
        pace = fmax(_PACE / math.sqrt(self.clock[_LEARNED] + 10), _SMALLEST_STEP)
        for i in range(len(self.misses)):
            allowed, below, above = self.misses[i], outcome < memo[2 * i], outcome > memo[2 * i + 1]
            step = pace / math.sqrt(allowed * (1 - allowed))
            # Outcomes that arrive in a batch, or late, all answer one old width. The share of
            # misses falls by 2 to 5 times `allowed` per unit of width, so this does not overshoot.
            step *= weight / (1 + 4 * allowed * step * self.clock[_LAG])
            width = self.widths[i] + step * ((below | above) - allowed)
            skew = self.skews[i] + step * (above - below) / 4
            self.widths[i] = fmin(fmax(width, _NARROWEST), _WIDEST)
            self.skews[i] = fmin(fmax(skew, -_SKEW_LIMIT), _SKEW_LIMIT)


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
        PerSeries(nothing_usual()),
        PerSeries(np.zeros(2)),
        no_contexts(),
        per_row(0.0),
    )
