"""The second layer: four regressions, each of which corrects a convex forecast."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerHorizon, PerSeries, inline, scratch
from hedgerow.forecasters.auto.history import FEATURES, clip
from hedgerow.forecasters.auto.regression import Regression, regression
from hedgerow.rules.base import Experts, Setting

CORRECTIONS = ("covariance", "drift", "horizon", "series")
COVARIANCE, DRIFT, HORIZON, SERIES = range(4)

SEATS = 12
"""The most experts whose full covariance is kept. Beyond, only their variances are."""

_NARROW = len(FEATURES)
_WIDE = _NARROW + SEATS
_FEATURE_PRIOR = np.array([0.1, 0.03, 0.03, 0.1])


class Lesson(NamedTuple):
    """One outcome, as the regressions see it."""

    loss: Any
    outcome: float
    consensus: float
    floor: float
    ceiling: float
    low: float  # where errors are clipped
    high: float
    largest: float
    noise: float

    def residual(self, forecast: float, anchor: float) -> float:
        """A Newton step on the loss: under square loss, just the outcome minus the forecast.

        The outcome counts as no further from `anchor` than a clipped error.
        """
        allowed = clip(forecast, self.floor, self.ceiling)
        miss = self.outcome - anchor
        shift = miss - clip(miss, self.low, self.high)
        is_exact = abs(allowed + shift - self.outcome) <= abs(self.outcome) * 2.0**-44
        step = -self.loss.slope(allowed + shift, self.outcome)
        step = 0.0 if is_exact | (step != step) else clip(step, -self.largest, self.largest)
        return step + (allowed - forecast)


@inline
def _deviate(experts: Experts, advice: np.ndarray, base: float, out: np.ndarray) -> None:
    for k in range(len(advice)):
        out[k] = experts.awake[k] * (advice[k] - base) if experts.awake[k] > 0 else 0.0


class Corrections(NamedTuple):
    covariance: Regression
    drift: Regression
    horizon: PerHorizon
    series: PerSeries
    seats: np.ndarray  # each expert's place among the features of `covariance`; 0 for none
    features: np.ndarray
    from_mean: np.ndarray
    from_consensus: np.ndarray

    def admit(self, experts: Experts) -> None:
        """Seats go by arrival, and are all given up at once, so column order never matters."""
        seat = _NARROW + int(experts.count())
        for k in range(len(self.seats)):
            if experts.count() > SEATS:
                self.seats[k] = 0
            elif experts.joined[k]:
                seat -= 1
                self.seats[k] = seat

    def gather(self, experts: Experts, advice: np.ndarray, mean: float, consensus: float) -> None:
        """Complete `features`, of which the series' history has written the first."""
        _deviate(experts, advice, mean, self.from_mean)
        _deviate(experts, advice, consensus, self.from_consensus)
        for i in range(_NARROW, _WIDE):
            self.features[i] = 0.0
        if experts.count() <= SEATS:
            for k in range(len(advice)):
                if self.seats[k]:
                    self.features[int(self.seats[k])] = self.from_mean[k]

    def predict(self, mean: float, consensus: float, values: np.ndarray) -> None:
        features, from_mean, from_consensus = self.features, self.from_mean, self.from_consensus
        values[COVARIANCE] = mean + self.covariance.correction(_WIDE, features, from_mean)
        values[DRIFT] = consensus + self.drift.correction(_NARROW, features, from_consensus)
        values[HORIZON] = consensus + self.horizon.part.correction(_NARROW, features, from_mean)
        values[SERIES] = mean + self.series.part.correction(_NARROW, features, from_mean)

    def learn(self, lesson: Lesson, values: np.ndarray, batch: float, series_batch: float) -> None:
        """`values` are what the regressions would say now, so no lesson is learned twice."""
        for m in range(len(CORRECTIONS)):
            # `drift` has the loosest prior, so its target is kept near the consensus.
            values[m] = lesson.residual(values[m], lesson.consensus if m == DRIFT else values[m])
        features, from_mean, noise = self.features, self.from_mean, lesson.noise
        self.covariance.observe(_WIDE, features, from_mean, values[COVARIANCE], noise, batch)
        self.drift.observe(_NARROW, features, self.from_consensus, values[DRIFT], noise, batch)
        together = max(batch / series_batch, 1.0)
        self.horizon.part.observe(_NARROW, features, from_mean, values[HORIZON], noise, together)
        self.series.part.observe(_NARROW, features, from_mean, values[SERIES], noise, series_batch)

    def spell_out(
        self, experts: Experts, trust: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float]:
        """Write the experts' own terms, and return the trust left for mean and consensus."""
        of_series = self.series.part.expert_coefficients
        off_mean = off_consensus = 0.0
        for k in range(len(weights)):
            seated = self.covariance.coefficients[int(self.seats[k])] if self.seats[k] else 0.0
            own = of_series[k] if len(of_series) else 0.0
            from_mean = experts.awake[k] * (trust[COVARIANCE] * seated + trust[SERIES] * own)
            from_consensus = experts.awake[k] * trust[DRIFT] * self.drift.expert_coefficients[k]
            weights[k] = from_mean + from_consensus
            off_mean += from_mean
            off_consensus += from_consensus
        return (
            trust[COVARIANCE] + trust[SERIES] - off_mean,
            trust[DRIFT] + trust[HORIZON] - off_consensus,
        )


def corrections(setting: Setting, used_features: np.ndarray) -> Corrections:
    size, prior = setting.experts, _FEATURE_PRIOR * used_features
    # In a pool, one regression lets a series disagree with the others about the experts.
    own_weights = size if setting.pooled else 0
    return Corrections(
        regression(1000.0, np.concatenate([prior / 3, np.full(SEATS, 0.5)])),
        regression(100.0, 3 * prior, size, 3.0),
        PerHorizon(regression(100.0, prior)),
        PerSeries(regression(1000.0, 3 * prior, own_weights, 0.03)),
        np.zeros(size),
        scratch(_WIDE),
        scratch(size),
        scratch(size),
    )
