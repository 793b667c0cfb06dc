"""Four convex combinations of the experts, and their blend: the consensus."""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import choose, fmin, per_row, scratch, shared
from hedgerow._engine.experts import everyone
from hedgerow.forecasters.auto.jury import Jury, jury
from hedgerow.forecasters.blend import Blend
from hedgerow.forecasters.tracking import clip
from hedgerow.rules.base import Experts, Setting
from hedgerow.rules.mlpoly import MLPoly

AVERAGES = ("mean", "median", "mlpoly", "inverse_loss")
MEAN, MEDIAN, MLPOLY, INVERSE_LOSS, CONSENSUS = range(5)

_PROBATION = 30.0  # the steps in which a newcomer grows to a full voice


class Averages(NamedTuple):
    """Their `values` are the `AVERAGES`, of which the median is given, and then the consensus."""

    mlpoly: Blend
    inverse_loss: Jury
    jury: Jury
    members: Experts
    tenure: np.ndarray
    weights: np.ndarray  # of the experts, in each of the AVERAGES
    units: np.ndarray  # what makes each row of them sum to 1
    shares: np.ndarray  # of the AVERAGES, in the consensus

    def predict(self, experts: Experts, advice: np.ndarray, values: np.ndarray) -> None:
        """One pass for all three, as this is where a round with many experts spends its time."""
        rows, poly, jury = self.weights, self.mlpoly.inner, self.inverse_loss
        largest, own, has_prior = poly.largest[0], jury.own[0], experts.surprise() < math.inf
        for k in range(0 if has_prior else len(advice)):
            has_prior |= experts.awake[k] * experts.prior[k] > 0
        voices = of_poly = of_jury = mean = by_poly = by_jury = 0.0
        for k in range(len(advice)):
            awake, x = experts.awake[k], choose(experts.awake[k] > 0, advice[k], 0.0)
            voice = awake * choose(has_prior, experts.prior[k] * (1 + self.tenure[k]), 1.0)
            ahead, skill = poly.weight(k, voice, largest), jury.weight(k, voice, own)
            rows[MEAN, k], rows[MLPOLY, k], rows[INVERSE_LOSS, k] = voice, ahead, skill
            voices, of_poly, of_jury = voices + voice, of_poly + ahead, of_jury + skill
            mean, by_poly, by_jury = mean + voice * x, by_poly + ahead * x, by_jury + skill * x
        self.settle(experts, MEAN, mean, voices, values)
        self.settle(experts, MLPOLY, by_poly, of_poly, values)
        self.settle(experts, INVERSE_LOSS, by_jury, of_jury, values)
        consensus = self.jury.verdict(self.members, values[:CONSENSUS], self.shares)
        values[CONSENSUS] = clip(consensus, experts.lowest(), experts.highest())

    def settle(
        self, experts: Experts, member: int, mix: float, total: float, values: np.ndarray
    ) -> None:
        """A member that gives nobody any weight is the mean."""
        if total > 1e-300:
            self.units[member] = 1 / total
            values[member] = clip(mix / total, experts.lowest(), experts.highest())
        else:
            self.units[member], values[member] = 0.0, values[MEAN]

    def learn(
        self,
        loss: Any,
        relative: Any,
        experts: Experts,
        advice: np.ndarray,
        values: np.ndarray,
        outcome: float,
        batch: float,
    ) -> None:
        """ML-Poly counts the `loss` as it is, and the others `relative` to the round's size."""
        for k in range(len(advice)):
            self.tenure[k] = fmin(self.tenure[k] + experts.awake[k] * (1 / batch), _PROBATION)
        self.mlpoly.learn(loss, experts, advice, values[MLPOLY], values, outcome)
        self.inverse_loss.learn(relative, experts, advice, values[INVERSE_LOSS], outcome, batch)

    def spell_out(self, trust: np.ndarray, weights: np.ndarray) -> None:
        """Add the weights that come of this `trust` in each of the values."""
        for m in range(len(AVERAGES) - 1, -1, -1):
            trust[m] += trust[CONSENSUS] * self.shares[m]
            trust[MEAN] += 0.0 if self.units[m] else trust[m]
            trust[m] *= self.units[m]
        rows, (mean, median, mlpoly, jury) = self.weights, (trust[0], trust[1], trust[2], trust[3])
        for k in range(len(weights)):
            of_plain = mean * rows[MEAN, k] + median * rows[MEDIAN, k]
            weights[k] += of_plain + mlpoly * rows[MLPOLY, k] + jury * rows[INVERSE_LOSS, k]


def averages(setting: Setting, prior: np.ndarray) -> Averages:
    size, count = setting.experts, len(AVERAGES)
    return Averages(
        Blend(MLPoly().start(setting), True, scratch(0), scratch(size), per_row(1.0)),
        jury(size),
        jury(count),
        everyone(prior),
        np.zeros(size),
        scratch((count, size)),
        shared(np.ones(count)),
        scratch(count),
    )
