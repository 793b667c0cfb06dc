"""Four regressions, each of which corrects the mean or the consensus."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerHorizon, inline, scratch
from hedgerow.forecasters.auto.note import SIGNALS
from hedgerow.forecasters.auto.regression import Regression, regression
from hedgerow.forecasters.tracking import clip
from hedgerow.losses import Pinball
from hedgerow.rules.base import Experts, Setting

CORRECTIONS = ("covariance", "drift", "horizon", "series")
COVARIANCE, DRIFT, HORIZON, SERIES = range(4)

SEATS = 12
"""The most experts whose full covariance is kept."""

_NARROW = len(SIGNALS)
_WIDE = _NARROW + SEATS
_QUANTILE_PACE = 3.0
_SIGNAL_PRIOR = np.array([0.05, 0.1, 0.015, 0.2])


class Lesson(NamedTuple):
    """One outcome, as the regressions see it. Its loss has the slope 1 at a usual error."""

    loss: Any
    outcome: float
    error: float  # the usual one
    floor: float
    ceiling: float
    largest: float
    weight: float

    def residual(self, forecast: float) -> float:
        """A Newton step on the loss: under square loss, just the outcome minus the forecast."""
        allowed = clip(forecast, self.floor, self.ceiling)
        is_exact = abs(allowed - self.outcome) <= abs(self.outcome) * 2.0**-44
        step = -self.error * self.loss.slope(allowed, self.outcome)
        step = 0.0 if is_exact | (step != step) else clip(step, -self.largest, self.largest)
        return step + (allowed - forecast)

    def noise(self) -> float:
        """The variance of normal errors of the usual size. A heavier row is a surer one."""
        return np.pi / 2 * self.error * self.error / self.weight


@inline
def deviate(experts: Experts, advice: np.ndarray, base: float, out: np.ndarray) -> None:
    for k in range(len(advice)):
        out[k] = experts.awake[k] * (advice[k] - base) if experts.awake[k] > 0 else 0.0


class Corrections(NamedTuple):
    covariance: Regression
    drift: Regression
    horizon: PerHorizon
    series: Regression
    seats: np.ndarray  # each expert's place among the features of `covariance`; 0 for none
    seated: np.ndarray  # how many experts had been seen when the last seat was given
    features: np.ndarray
    deviations: np.ndarray  # from the consensus

    def admit(self, experts: Experts) -> None:
        """Seats go by arrival, and are all given up at once, so column order never matters."""
        for k in range(len(self.seats)):
            if experts.count() > SEATS:
                self.seats[k] = 0
            elif experts.seen[k] and not self.seats[k]:
                self.seats[k] = _NARROW + self.seated[0]
                self.seated[0] += 1
        self.seated[0] = experts.count()

    def predict(
        self,
        experts: Experts,
        advice: np.ndarray,
        described: np.ndarray,
        mean: float,
        consensus: float,
        values: np.ndarray,
    ) -> None:
        """`described` are the series' `SIGNALS`."""
        features, deviations = self.features, self.deviations
        for i in range(_WIDE):
            features[i] = described[i] if i < _NARROW else 0.0
        for k in range(len(advice) if experts.count() <= SEATS else 0):
            if self.seats[k] and experts.awake[k] > 0:
                features[int(self.seats[k])] = experts.awake[k] * (advice[k] - mean)
        deviate(experts, advice, consensus, deviations)
        values[COVARIANCE] = mean + self.covariance.correction(_WIDE, features, deviations)
        values[DRIFT] = consensus + self.drift.correction(_NARROW, features, deviations)
        values[HORIZON] = consensus + self.horizon.part.correction(_NARROW, features, deviations)
        values[SERIES] = mean + self.series.correction(_NARROW, features, deviations)

    def learn(self, lesson: Lesson, values: np.ndarray, batch: float, crowd: float) -> None:
        """`values` are what `predict` has just said, so that no lesson is learned twice."""
        for m in range(len(CORRECTIONS)):
            values[m] = lesson.residual(values[m])
        features, deviations, noise = self.features, self.deviations, lesson.noise() * crowd
        self.covariance.observe(_WIDE, features, deviations, values[COVARIANCE], noise, batch)
        self.drift.observe(_NARROW, features, deviations, values[DRIFT], noise, batch)
        self.horizon.part.observe(
            _NARROW, features, deviations, values[HORIZON], noise / batch, 1.0
        )
        self.series.observe(_NARROW, features, deviations, values[SERIES], noise, batch)

    def spell_out(
        self, experts: Experts, trust: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float]:
        """Add the experts' own terms, and return the trust that passes to mean and consensus."""
        off_mean = off_consensus = 0.0
        of_covariance, of_drift = trust[COVARIANCE], trust[DRIFT]
        for k in range(len(weights) if experts.count() <= SEATS else 0):
            seated = self.covariance.coefficients[int(self.seats[k])] if self.seats[k] else 0.0
            from_mean = experts.awake[k] * of_covariance * seated
            weights[k] += from_mean
            off_mean += from_mean
        for k in range(len(weights)):
            from_consensus = experts.awake[k] * of_drift * self.drift.expert_coefficients[k]
            weights[k] += from_consensus
            off_consensus += from_consensus
        return (
            trust[COVARIANCE] + trust[SERIES] - off_mean,
            trust[DRIFT] + trust[HORIZON] - off_consensus,
        )


def corrections(setting: Setting, used_features: np.ndarray) -> Corrections:
    size, prior = setting.experts, _SIGNAL_PRIOR * used_features
    # A quantile learns only on which side each outcome fell, so its filters must take longer steps.
    pace = _QUANTILE_PACE if isinstance(setting.loss, Pinball) else 1.0
    return Corrections(
        regression(2500.0, np.concatenate([prior, np.full(SEATS, 2.5)])),
        regression(50.0 / pace, 2.5 * pace * prior, size, 0.4 * pace),
        PerHorizon(regression(50.0 / pace, pace * prior)),
        regression(400.0, 7.5 * prior),
        np.zeros(size),
        np.zeros(1),
        scratch(_WIDE),
        scratch(size),
    )
