"""The first layer: five convex combinations of the experts, and their blend."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline, scratch
from hedgerow._engine.experts import everyone
from hedgerow.forecasters.auto.weighers import InverseLoss, Tracker, inverse_loss
from hedgerow.forecasters.blend import Blend
from hedgerow.rules.base import Experts, Feedback, Setting
from hedgerow.rules.mean import Mean
from hedgerow.rules.mlpoly import MLPoly
from hedgerow.rules.regrets import no_regrets

AVERAGES = ("mean", "median", "mlpoly", "tracker", "inverse_loss")
MEAN, MEDIAN, MLPOLY, TRACKER, INVERSE_LOSS = range(5)

_SHORT_MEMORY, _MEMORY = 10.0, 30.0


@inline
def mix(weigher: Any, roster: Experts, values: np.ndarray, shares: np.ndarray) -> float:
    """The mean of the members' `values`, exact if they agree. Their weights go to `shares`."""
    weigher.weigh(roster, shares)
    total = lean = 0.0
    for m in range(len(shares)):
        total += shares[m]
        lean += shares[m] * (values[m] - values[0])
    for m in range(len(shares)):
        shares[m] /= total
    return values[0] + lean / total


class Jury(NamedTuple):
    """Blends a few members by their recent losses."""

    weigher: InverseLoss
    roster: Experts
    shares: np.ndarray
    losses: np.ndarray

    def verdict(self, values: np.ndarray) -> float:
        return mix(self.weigher, self.roster, values, self.shares)

    def learn(self, loss: Any, values: np.ndarray, outcome: float, batch: float) -> None:
        # Measured from the loss of a perfect forecast, which a loss of the user's need not make 0.
        perfect, least = loss.value(outcome - loss.shift, outcome), 1e12
        perfect = perfect if perfect < least else 0.0
        for m in range(len(self.losses)):
            self.losses[m] = fmin(fmax(loss.value(values[m], outcome) - perfect, 0.0), 1e12)
            least = fmin(least, self.losses[m])
        self.weigher.absorb(Feedback(self.losses, least, 0.0), 1 - 1 / (_SHORT_MEMORY * batch))


def jury(prior: np.ndarray) -> Jury:
    size = len(prior)
    return Jury(inverse_loss(size, True), everyone(prior), scratch(size), scratch(size))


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
        batch: float,
    ) -> None:
        """Teach the members that forget, from a loss whose usual size is 1."""
        feedback = self.tracker.feedback(loss, experts, advice, values[TRACKER], outcome)
        self.tracker.inner.absorb(feedback, 1 - 1 / (_SHORT_MEMORY * batch))
        self.inverse_loss.inner.absorb(feedback, 1 - 1 / (_MEMORY * batch))
        self.jury.learn(loss, values, outcome, batch)


def consensus(setting: Setting, prior: np.ndarray) -> Consensus:
    size = setting.experts

    def blend(state: Any, gradient: bool) -> Blend:
        return Blend(state, gradient, scratch(size), scratch(size))

    return Consensus(
        blend(Mean().start(setting), False),
        blend(MLPoly().start(setting), True),
        blend(Tracker(no_regrets(setting), np.zeros(1)), False),
        blend(inverse_loss(size, False), False),
        jury(prior),
        scratch((len(AVERAGES), size)),
    )
