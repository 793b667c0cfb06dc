"""The first layer: five convex combinations of the experts, and their blend."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline, scratch, shared
from hedgerow.forecasters.auto.weighers import PRIOR_LOSS, InverseLoss, Tracker
from hedgerow.forecasters.blend import Blend
from hedgerow.rules.base import Experts, Setting
from hedgerow.rules.helpers.regrets import no_regrets
from hedgerow.rules.mean import Mean
from hedgerow.rules.mlpoly import MLPoly

AVERAGES = ("mean", "median", "mlpoly", "tracker", "inverse_loss")
MEAN, MEDIAN, MLPOLY, TRACKER, INVERSE_LOSS = range(5)

_SHORT_MEMORY, _MEMORY, _LONG_MEMORY = 10.0, 30.0, 100.0
_LASTING_PRIOR_LOSS = 1000.0
_LEAST, _WORST = 1e-30, 1e12


@inline
def mix(values: np.ndarray, shares: np.ndarray) -> float:
    """The weighted mean of the members' `values`, exact if they agree. Normalises `shares`."""
    total = lean = 0.0
    for m in range(len(shares)):
        total += shares[m]
        lean += shares[m] * (values[m] - values[0])
    for m in range(len(shares)):
        shares[m] /= total
    return values[0] + lean / total


class Jury(NamedTuple):
    """Blends a few members: w ~ prior / (recent loss ** 4 * lasting loss ** 2).

    Recent losses are relative to each round's size. Lasting ones are not, so that a member that
    is right about rare peaks is remembered between them.
    """

    prior: np.ndarray
    recent: np.ndarray
    lasting: np.ndarray
    shares: np.ndarray

    def verdict(self, values: np.ndarray) -> float:
        for m in range(len(self.shares)):
            recent = self.recent[m] + PRIOR_LOSS
            badness = recent * recent * (self.lasting[m] + _LASTING_PRIOR_LOSS)
            self.shares[m] = self.prior[m] / (badness * badness)
        return mix(values, self.shares)

    def learn(
        self, loss: Any, values: np.ndarray, outcome: float, stakes: float, batch: float
    ) -> None:
        """`loss` is relative to the round's size, which is `stakes` times the usual."""
        # Measured from the loss of a perfect forecast, which a loss of the user's need not make 0.
        perfect = loss.value(outcome - loss.shift, outcome)
        perfect = perfect if perfect < _WORST else 0.0
        keep_recent, keep_lasting = 1 - 1 / (_SHORT_MEMORY * batch), 1 - 1 / (_LONG_MEMORY * batch)
        for m in range(len(self.shares)):
            excess = fmin(fmax(loss.value(values[m], outcome) - perfect, _LEAST), _WORST)
            self.recent[m] = keep_recent * self.recent[m] + excess
            self.lasting[m] = keep_lasting * self.lasting[m] + fmin(excess * stakes, _WORST)


def jury(prior: np.ndarray) -> Jury:
    size = len(prior)
    return Jury(shared(prior), np.zeros(size), np.zeros(size), scratch(size))


class Consensus(NamedTuple):
    mean: Blend
    mlpoly: Blend
    tracker: Blend
    inverse_loss: Blend
    jury: Jury
    weights: np.ndarray  # of each of the AVERAGES

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, wanted: int, values: np.ndarray
    ) -> float:
        """Fill `values`, where the median is given, and the first `wanted` of their weights."""
        rows = self.weights
        values[MEAN] = self.mean.predict(loss, experts, advice, rows[MEAN][:wanted], values)
        values[MLPOLY] = self.mlpoly.predict(loss, experts, advice, rows[MLPOLY][:wanted], values)
        values[TRACKER] = self.tracker.predict(
            loss, experts, advice, rows[TRACKER][:wanted], values
        )
        values[INVERSE_LOSS] = self.inverse_loss.predict(
            loss, experts, advice, rows[INVERSE_LOSS][:wanted], values
        )
        return fmin(fmax(self.jury.verdict(values), experts.lowest()), experts.highest())

    def adapt(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        values: np.ndarray,
        outcome: float,
        stakes: float,
        batch: float,
    ) -> None:
        """Teach the members that forget, as `Jury.learn` does."""
        feedback = self.tracker.feedback(loss, experts, advice, values[TRACKER], outcome)
        self.tracker.inner.absorb(feedback, 1 - 1 / (_SHORT_MEMORY * batch))
        self.inverse_loss.inner.absorb(feedback, stakes, 1 - 1 / (_MEMORY * batch))
        self.jury.learn(loss, values, outcome, stakes, batch)


def consensus(setting: Setting, prior: np.ndarray) -> Consensus:
    size = setting.experts

    def blend(state: Any, gradient: bool) -> Blend:
        return Blend(state, gradient, scratch(size), scratch(size))

    return Consensus(
        blend(Mean().start(setting), False),
        blend(MLPoly().start(setting), True),
        blend(Tracker(no_regrets(setting), np.zeros(1)), False),
        blend(InverseLoss(np.zeros(1), np.zeros(size)), False),
        jury(prior),
        scratch((len(AVERAGES), size)),
    )
