"""Four convex combinations of the experts, and their blend: the consensus."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmin, scratch
from hedgerow._engine.experts import everyone
from hedgerow.forecasters.auto.history import clip
from hedgerow.forecasters.auto.jury import Jury, jury
from hedgerow.forecasters.blend import Blend
from hedgerow.rules.base import Experts, Setting
from hedgerow.rules.mean import Mean
from hedgerow.rules.mlpoly import MLPoly

AVERAGES = ("mean", "median", "mlpoly", "inverse_loss")
MEAN, MEDIAN, MLPOLY, INVERSE_LOSS, CONSENSUS = range(5)

_PROBATION = 30.0  # the steps in which a newcomer grows to a full voice


class Averages(NamedTuple):
    """Their `values` are the `AVERAGES`, of which the median is given, and then the consensus."""

    mean: Blend
    mlpoly: Blend
    inverse_loss: Jury
    jury: Jury
    members: Experts
    tenure: np.ndarray
    voices: np.ndarray
    weights: np.ndarray  # of the experts, in each of the AVERAGES
    shares: np.ndarray  # of the AVERAGES, in the consensus

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, wanted: int, values: np.ndarray
    ) -> None:
        """Also fills the first `wanted` of each one's weights."""
        for k in range(len(advice)):
            self.voices[k] = experts.prior[k] * (1 + self.tenure[k])
        voters, rows = experts.with_prior(self.voices), self.weights
        values[MEAN] = self.mean.predict(loss, voters, advice, rows[MEAN][:wanted], values)
        values[MLPOLY] = self.mlpoly.predict(loss, voters, advice, rows[MLPOLY][:wanted], values)
        values[INVERSE_LOSS] = self.inverse_loss.verdict(
            voters, advice, rows[INVERSE_LOSS][:wanted]
        )
        consensus = self.jury.verdict(self.members, values[:CONSENSUS], self.shares)
        values[CONSENSUS] = clip(consensus, experts.lowest(), experts.highest())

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
            self.tenure[k] = fmin(self.tenure[k] + experts.awake[k] / batch, _PROBATION)
        self.mlpoly.learn(loss, experts, advice, values[MLPOLY], values, outcome)
        self.inverse_loss.learn(relative, experts, advice, values[INVERSE_LOSS], outcome, batch)

    def spell_out(self, trust: np.ndarray, weights: np.ndarray) -> None:
        """Add the weights that come of this `trust` in each of the values."""
        for m in range(len(AVERAGES)):
            share = trust[m] + trust[CONSENSUS] * self.shares[m]
            for k in range(len(weights)):
                weights[k] += share * self.weights[m, k]


def averages(setting: Setting, prior: np.ndarray) -> Averages:
    size, count = setting.experts, len(AVERAGES)
    return Averages(
        Blend(Mean().start(setting), False, scratch(size), scratch(size)),
        Blend(MLPoly().start(setting), True, scratch(size), scratch(size)),
        jury(size),
        jury(count),
        everyone(prior),
        np.zeros(size),
        scratch(size),
        scratch((count, size)),
        scratch(count),
    )
