"""A rule with a loss: the forecast is the weighted mean of the awake experts."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerRow, fmax, forwards, per_row, scratch
from hedgerow.rules.base import Experts, Feedback, Setting
from hedgerow.rules.helpers.averaging import charge_experts, weighted_mean
from hedgerow.rules.helpers.checking import NO_CHECK


@forwards("admit", "bound", "rate")
class Blend(NamedTuple):
    inner: Any
    gradient: bool
    weights: np.ndarray
    losses: np.ndarray
    weight: PerRow  # a factor on the row's losses
    check: Any = NO_CHECK

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        return weighted_mean(self.check.around(self.inner), experts, advice, self.weights, weights)

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        forecast: float,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        self.inner.update(experts, self.feedback(loss, experts, advice, forecast, outcome))

    def feedback(
        self, loss: Any, experts: Experts, advice: np.ndarray, forecast: float, outcome: float
    ) -> Feedback:
        """The experts' losses, where each is charged the learner's as far as it was asleep."""
        slope, own = self.weight.part * loss.slope(forecast, outcome), 0.0
        if self.gradient:
            everyone = experts.all_awake()
            for k in range(len(advice)):
                awake = 1.0 if everyone else experts.awake[k]
                self.losses[k] = slope * (awake * (advice[k] - forecast)) if awake > 0 else 0.0
        else:
            own = loss.value(forecast, outcome)
            loss.apply(charge_experts, (experts, advice, own, outcome, self.losses))
            own = self.weighted(own)
        size = fmax(-experts.lowest(), experts.highest())
        return Feedback(self.losses, own, (abs(slope) * size + abs(own)) * 2.0**-49)

    def weighted(self, own: float) -> float:
        """Multiply the experts' losses by the row's weight, and return the learner's `own` so."""
        weight = self.weight.part
        for k in range(0 if weight == 1 else len(self.losses)):
            self.losses[k] *= weight
        return weight * own


def blend(rule_state: Any, setting: Setting, check: Any = NO_CHECK) -> Blend:
    """The forecaster that averages the advice by this rule's weights."""
    size = setting.experts
    return Blend(rule_state, setting.linearised, scratch(size), scratch(size), per_row(1.0), check)
