"""Lets the weights and the offset depend on the user's `features=`."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hedgerow._engine import PerRow, fmax, inline, per_row, scratch, shared
from hedgerow.forecasters.auto.corrections import Lesson, deviate
from hedgerow.forecasters.tracking import clip, towards
from hedgerow.rules.base import CATEGORY, Experts, Setting

BINS, CELLS = 8, 24  # of a number, and the most categories that are told apart
_MEMORY = 1000.0  # in a cell's own steps
_EXPERT_PRIOR, _BIAS_PRIOR, _GATE_PRIOR = 0.5, 0.3, 0.3
_FURTHEST = 10.0  # in standard deviations
_COUNT, _MEAN, _VARIANCE = range(3)
_SLOPE, _CURVE = range(2)


@inline
def _shrink(variance: float, gain: float, precision: float, fade: float, prior: float) -> float:
    return (1 - fade) * (variance - gain * precision * gain) + fade * prior


class Contexts(NamedTuple):
    """Each feature sorts the rows into cells, and each cell has a regression of its own.

    A feature's corrections count only as far as they have been right, less one standard error. So
    a feature of pure noise costs next to nothing. A memo has each one's cell and correction,
    and then what all of them add to the offset.
    """

    features: PerRow
    edges: np.ndarray
    moments: np.ndarray  # (features, 3)
    categories: np.ndarray  # (features, cells)
    slopes: np.ndarray  # (features, cells, experts), and their variances
    variances: np.ndarray
    biases: np.ndarray  # (features, cells, 2): in usual errors, and its variance
    gates: np.ndarray  # (features, 2)
    deviations: np.ndarray

    @property
    def memo_size(self) -> int:
        return 2 * len(self.gates) + (len(self.gates) > 0)

    def cell(self, f: int) -> int:
        """A number's bin among those so far, or a category's seat. -1 is none."""
        value, moments = self.features.part[f], self.moments[f]
        if value >= CATEGORY:
            for c in range(CELLS):
                if self.categories[f, c] == 0 or self.categories[f, c] == value:
                    self.categories[f, c] = value
                    return c
        if not value < CATEGORY:
            return -1
        count = moments[_COUNT] + 1
        if count > BINS and moments[_VARIANCE] > 0:  # A code for "unknown" must not move the bins.
            reach = _FURTHEST * math.sqrt(moments[_VARIANCE])
            value = clip(value, moments[_MEAN] - reach, moments[_MEAN] + reach)
        gap = value - moments[_MEAN]
        moments[_COUNT], moments[_MEAN] = count, moments[_MEAN] + gap / count
        square = gap * (value - moments[_MEAN])
        moments[_VARIANCE] = towards(moments[_VARIANCE], square, count, math.inf)
        cell, width = 0, math.sqrt(moments[_VARIANCE])
        for i in range(BINS - 1):
            cell += value - moments[_MEAN] > width * self.edges[i]
        return cell

    def gate(self, f: int) -> float:
        precision = self.gates[f, _CURVE] + 1 / _GATE_PRIOR
        return clip((self.gates[f, _SLOPE] - math.sqrt(precision)) / precision, 0.0, 1.0)

    def correction(self, f: int, cell: int, error: float) -> float:
        total = self.biases[f, cell, 0] * error
        for k in range(len(self.deviations)):
            total += self.slopes[f, cell, k] * self.deviations[k]
        return total

    def predict(
        self, experts: Experts, advice: np.ndarray, base: float, error: float, memo: np.ndarray
    ) -> float:
        total = 0.0
        for f in range(len(self.gates)):
            deviate(experts, advice, base, self.deviations)
            memo[2 * f] = cell = self.cell(f)
            memo[2 * f + 1] = self.correction(f, cell, error) if cell >= 0 else 0.0
            total += self.gate(f) * memo[2 * f + 1]
        return base + total

    def learn(
        self,
        lesson: Lesson,
        experts: Experts,
        advice: np.ndarray,
        base: float,
        memo: np.ndarray,
        batch: float,
    ) -> None:
        noise, fade, total = lesson.noise() * batch, 1 / (_MEMORY * batch), 0.0
        for f in range(len(self.gates)):
            total += self.gate(f) * memo[2 * f + 1]
        for f in range(len(self.gates)):
            cell, issued = int(memo[2 * f]), memo[2 * f + 1]
            if cell < 0:
                continue
            others = base + total - self.gate(f) * issued
            self.gates[f, _SLOPE] += issued * lesson.residual(others) / noise
            self.gates[f, _CURVE] += issued * issued / noise
            deviate(experts, advice, base, self.deviations)
            residual = lesson.residual(others + self.correction(f, cell, lesson.error))
            self.observe(f, cell, residual, lesson.error, noise, fade)

    def observe(
        self, f: int, cell: int, residual: float, error: float, noise: float, fade: float
    ) -> None:
        """A Kalman filter that keeps only variances."""
        slopes, variances, bias = (
            self.slopes[f, cell],
            self.variances[f, cell],
            self.biases[f, cell],
        )
        doubt = noise + bias[1] * error * error
        for k in range(len(slopes)):
            doubt += variances[k] * self.deviations[k] * self.deviations[k]
        precision = 1 / fmax(doubt, 1e-300)
        for k in range(len(slopes)):
            gain = variances[k] * self.deviations[k]
            slopes[k] += gain * precision * residual
            variances[k] = _shrink(variances[k], gain, precision, fade, _EXPERT_PRIOR)
        bias[0] += bias[1] * error * precision * residual
        bias[1] = _shrink(bias[1], bias[1] * error, precision, fade, _BIAS_PRIOR)

    def spell_out(
        self, experts: Experts, trust: float, error: float, memo: np.ndarray, weights: np.ndarray
    ) -> float:
        """Add the experts' own terms, and return the trust that passes to the base."""
        left, offset = trust, 0.0
        for f in range(len(self.gates)):
            cell, share = int(memo[2 * f]), trust * self.gate(f)
            for k in range(len(weights) if cell >= 0 else 0):
                weight = share * experts.awake[k] * self.slopes[f, cell, k]
                weights[k] += weight
                left -= weight
            offset += share * self.biases[f, cell, 0] * error if cell >= 0 else 0.0
            memo[2 * len(self.gates)] = offset
        return left


def contexts(setting: Setting) -> Contexts:
    count, size = setting.features, setting.experts
    return Contexts(
        per_row(np.full(count, np.nan)),
        shared([NormalDist().inv_cdf(i / BINS) for i in range(1, BINS)]),
        np.zeros((count, 3)),
        np.zeros((count, CELLS)),
        np.zeros((count, CELLS, size)),
        np.full((count, CELLS, size), _EXPERT_PRIOR),
        np.tile([0.0, _BIAS_PRIOR], (count, CELLS, 1)),
        np.zeros((count, 2)),
        scratch(size),
    )
