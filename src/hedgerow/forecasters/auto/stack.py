"""One round of `auto`: screen the advice, average it, correct the average, and guard the result."""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerSeries, fmax, inline
from hedgerow.forecasters.auto.consensus import (
    AVERAGES,
    MEAN,
    MEDIAN,
    MLPOLY,
    Consensus,
    Jury,
    mix,
)
from hedgerow.forecasters.auto.corrections import CORRECTIONS, Corrections, Lesson
from hedgerow.forecasters.auto.history import FEATURES, Clock, clip
from hedgerow.forecasters.auto.screen import Screen
from hedgerow.forecasters.auto.simplex import make_convex
from hedgerow.forecasters.blend import Blend
from hedgerow.forecasters.tempered import Tempered
from hedgerow.rules.base import Experts

# A memo starts with the forecast of each member.
MEMBERS = (*AVERAGES, "consensus", *CORRECTIONS, "verdict")
_CONSENSUS, _VERDICT = MEMBERS.index("consensus"), MEMBERS.index("verdict")
_CORRECTED = _CONSENSUS + 1
_CENTRE = len(MEMBERS)
_FEATURES = _CENTRE + 1
_SPREAD = _FEATURES + FEATURES.index("spread")

_HEAVIEST_ROUND = 30.0  # in usual rounds


@inline
def _spread(experts: Experts, advice: np.ndarray, mean: float) -> float:
    total = count = 0.0
    for k in range(len(advice)):
        total += abs(advice[k] - mean) if experts.awake[k] > 0 else 0.0
        count += 1.0 if experts.awake[k] > 0 else 0.0
    return total / count


@inline
def _count_awake(experts: Experts) -> float:
    count = 0.0
    for k in range(len(experts.awake)):
        count += 1.0 if experts.awake[k] > 0 else 0.0
    return count


class Stack(NamedTuple):
    convex: bool
    pooled: bool
    probabilities: bool
    screen: Screen
    median: Any
    consensus: Consensus
    corrections: Corrections
    jury: Jury
    guard: Blend
    members: Experts  # as the guard sees them
    clock: Clock
    history: PerSeries

    @property
    def memo_size(self) -> int:
        return _FEATURES + len(FEATURES)

    def admit(self, experts: Experts) -> None:
        self.corrections.admit(experts)

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        history, corrections = self.history.part, self.corrections
        self.clock.issue()
        history.clock.issue()
        self.sift(loss, experts, advice, len(weights), memo)
        trusted = self.screen.trusted(experts)

        memo[_CONSENSUS] = self.consensus.predict(loss, trusted, advice, len(weights), memo)
        history.describe(memo[_CONSENSUS], _spread(trusted, advice, memo[MEAN]), memo[_FEATURES:])
        for i in range(len(FEATURES)):
            corrections.features[i] = memo[_FEATURES + i]
        corrections.gather(trusted, advice, memo[MEAN], memo[_CONSENSUS])
        corrections.predict(memo[MEAN], memo[_CONSENSUS], memo[_CORRECTED:])
        floor, ceiling = history.limits(trusted)
        is_unanimous = trusted.lowest() == trusted.highest() and _count_awake(trusted) > 1
        if self.convex or is_unanimous:
            floor, ceiling = trusted.lowest(), trusted.highest()
        for m in range(_CORRECTED, _VERDICT):
            memo[m] = clip(memo[m], floor, ceiling)

        memo[_VERDICT] = self.jury.verdict(memo[_CONSENSUS:])
        forecast = mix(self.guard.inner, self.members, memo, self.guard.weights)
        forecast = clip(forecast, floor, ceiling)
        if len(weights):
            self.spell_out(trusted, weights)
            if self.convex:
                make_convex(trusted, advice, forecast, weights)
        return forecast

    def sift(
        self, loss: Any, experts: Experts, advice: np.ndarray, wanted: int, memo: np.ndarray
    ) -> None:
        """Screen the advice around its median, and take the median again if any was left out."""
        history, voters = self.history.part, experts
        weights = self.consensus.weights[MEDIAN][:wanted]
        is_screened = False
        while True:
            memo[MEDIAN] = centre = self.median.predict(loss, voters, advice, weights, memo)
            if is_screened:
                return
            if _count_awake(experts) == 2:
                centre = history.arbitrate(experts, centre)
            memo[_CENTRE] = centre
            if not self.screen.apply(experts, advice, centre, history.record()):
                return
            voters, is_screened = self.screen.trusted(experts), True

    def spell_out(self, experts: Experts, weights: np.ndarray) -> None:
        """Pass the guard's trust down the layers, to the experts."""
        trust = self.guard.weights
        for m in range(_CONSENSUS, _VERDICT):
            trust[m] += trust[_VERDICT] * self.jury.shares[m - _CONSENSUS]
        in_mean, in_consensus = self.corrections.spell_out(experts, trust[_CORRECTED:], weights)
        trust[MEAN] += in_mean
        for m in range(len(AVERAGES)):
            share = trust[m] + (trust[_CONSENSUS] + in_consensus) * self.consensus.jury.shares[m]
            for k in range(len(weights)):
                weights[k] += share * self.consensus.weights[m, k]

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        forecast: float,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        history, consensus = self.history.part, memo[_CONSENSUS]
        self.clock.count()
        believed = history.believe(experts, memo[_CENTRE], outcome)
        nearest = fmax(abs(outcome), min(abs(experts.lowest()), abs(experts.highest())))
        if history.record() == 0 and abs(consensus) > 1000 * nearest > 0:
            return  # wild advice that nothing could have exposed yet must not set the scale
        error = history.measure(memo[_CENTRE], consensus, believed, memo[_SPREAD])
        shift = clipping = outcome - believed
        if error != believed - consensus:
            clipping = outcome - consensus - error
        if self.probabilities:  # a rare event is no outlier
            shift = clipping = 0.0
        history.measure_slope(loss.slope(consensus + clipping, outcome))
        # The outcome may have proved right an expert that was left out.
        self.screen.apply(experts, advice, memo[_CENTRE], history.record())
        trusted = self.screen.trusted(experts)

        unrest = history.unrest(memo[_SPREAD])
        usual = history.error() * history.slope() * unrest
        size = abs(loss.slope(consensus + shift, outcome) * (believed - consensus))
        has_scale = history.slope() > 1e-100 and history.error() > 1e-100
        weight = 1 / fmax(usual, size / _HEAVIEST_ROUND) if has_scale else 0.0

        # The two that carry the guarantee count the loss as it is, unless series share them.
        plain = Tempered(loss, weight if self.pooled else 1.0, shift)
        self.consensus.mlpoly.learn(plain, trusted, advice, memo[MLPOLY], memo, outcome)
        members = self.screen.beside(self.members)
        self.guard.learn(plain, members, memo[:_CENTRE], forecast, memo, outcome)
        if has_scale:
            relative, batch = Tempered(loss, weight, shift), self.clock.batch()
            self.consensus.adapt(relative, trusted, advice, memo, outcome, batch)
            self.jury.learn(relative, memo[_CONSENSUS:], outcome, batch)
            newton = Tempered(loss, history.stride(), clipping)
            self.regress(newton, trusted, advice, memo, outcome, unrest)

    def regress(
        self,
        loss: Tempered,
        experts: Experts,
        advice: np.ndarray,
        memo: np.ndarray,
        outcome: float,
        unrest: float,
    ) -> None:
        history, corrections, values = self.history.part, self.corrections, self.guard.losses
        corrections.features[0] = history.error()  # today's scale: there may have been none then
        for i in range(1, len(FEATURES)):
            corrections.features[i] = memo[_FEATURES + i]
        corrections.gather(experts, advice, memo[MEAN], memo[_CONSENSUS])
        corrections.predict(memo[MEAN], memo[_CONSENSUS], values)
        floor, ceiling = history.limits(experts)
        largest = 1.0 if self.probabilities else 1000 * history.error()
        noise = math.pi / 2 * (history.error() * unrest) ** 2  # the variance of normal errors
        lesson = Lesson(loss, outcome, floor, ceiling, largest, noise)
        corrections.learn(lesson, values, self.clock.batch(), history.clock.batch())
