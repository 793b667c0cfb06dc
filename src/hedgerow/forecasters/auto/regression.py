"""Ridge regression that forgets, in the form of a Kalman filter: no system is ever solved."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import scratch, shared


class Regression(NamedTuple):
    """Coefficients on some features, with their full covariance, and on each expert, without.

    The covariance fades back to the prior's, so a feature that was long silent cannot make it
    explode. The methods take the number of features as `size`, to compile it as a constant.
    """

    memory: float
    prior: np.ndarray
    expert_prior: float
    coefficients: np.ndarray
    covariance: np.ndarray
    expert_coefficients: np.ndarray  # empty if `expert_prior` is 0
    expert_variances: np.ndarray
    gain: np.ndarray

    def correction(self, size: int, features: np.ndarray, deviations: np.ndarray) -> float:
        total = 0.0
        for i in range(size):
            total += self.coefficients[i] * features[i]
        for k in range(len(self.expert_coefficients)):
            total += self.expert_coefficients[k] * deviations[k]
        return total

    def observe(
        self,
        size: int,
        features: np.ndarray,
        deviations: np.ndarray,
        residual: float,
        noise: float,
        batch: float,
    ) -> None:
        """Learn from one residual whose variance is `noise`. A step has `batch` of them."""
        doubt = noise
        for i in range(size):
            gain = 0.0
            for j in range(size):
                gain += self.covariance[i, j] * features[j]
            self.gain[i] = gain
            doubt += gain * features[i]
        for k in range(len(self.expert_variances)):
            doubt += self.expert_variances[k] * deviations[k] * deviations[k]
        precision, fade = 1 / doubt, 1 / (self.memory * batch)
        step, keep = residual * precision, 1 - fade
        for i in range(size):
            self.coefficients[i] += self.gain[i] * step
            shrink = keep * precision * self.gain[i]
            for j in range(size):
                self.covariance[i, j] = keep * self.covariance[i, j] - shrink * self.gain[j]
            self.covariance[i, i] += fade * self.prior[i]
        for k in range(len(self.expert_variances)):
            variance = self.expert_variances[k]
            gain = variance * deviations[k]
            self.expert_coefficients[k] += gain * step
            variance -= gain * precision * gain
            self.expert_variances[k] = keep * variance + fade * self.expert_prior


def regression(
    memory: float, prior: np.ndarray, experts: int = 0, expert_prior: float = 0.0
) -> Regression:
    """`prior` and `expert_prior` are the variances of coefficients that start at 0."""
    return Regression(
        memory,
        shared(prior),
        expert_prior,
        np.zeros(len(prior)),
        np.diag(prior),
        np.zeros(experts),
        np.full(experts, expert_prior),
        scratch(len(prior)),
    )
