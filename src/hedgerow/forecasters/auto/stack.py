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
from hedgerow.forecasters.tempered import Tempered, usual_slope
from hedgerow.forecasters.tracking import spread_around
from hedgerow.rules.base import Experts

# A memo starts with the forecast of each member.
MEMBERS = (*AVERAGES, "consensus", *CORRECTIONS, "verdict")
_CONSENSUS, _VERDICT = MEMBERS.index("consensus"), MEMBERS.index("verdict")
_CORRECTED = _CONSENSUS + 1
_CENTRE = len(MEMBERS)
_MEDIAN_OF_ALL, _IS_FIRST, _HAS_FOLLOWED, _FEATURES = range(_CENTRE + 1, _CENTRE + 5)
_SPREAD = _FEATURES + FEATURES.index("spread")

_ABSURD = 1.5  # an outcome is ignored if the part not believed is this many times the rest
_HEAVIEST = 30.0  # in expected errors: a larger one counts for no more


@inline
def _count_awake(experts: Experts) -> float:
    count = 0.0
    for k in range(len(experts.awake)):
        count += 1.0 if experts.awake[k] > 0 else 0.0
    return count


class _Rented(NamedTuple):
    """Adds `rent` times the forecast: a constant over classes whose chances sum to 1.

    Without it, log loss would reward a member for raising the chance of every class at once.
    """

    loss: Any
    rent: float

    def value(self, forecast: float, outcome: float) -> float:
        return self.loss.value(forecast, outcome) + self.rent * forecast

    def slope(self, forecast: float, outcome: float) -> float:
        return self.loss.slope(forecast, outcome) + self.rent


class Stack(NamedTuple):
    convex: bool
    pooled: bool
    probabilities: bool
    rent: float  # 1 if the loss charges nothing for the chance given to a wrong class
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
        spread = spread_around(trusted, advice, memo[MEAN])
        history.describe(memo[_CONSENSUS], spread, memo[_FEATURES:])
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
        self.guard.inner.weigh(self.members, self.guard.weights)
        forecast = mix(memo, self.guard.weights)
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
            memo[_MEDIAN_OF_ALL] = centre
            follows = history.jump.is_followed(experts, advice, centre)
            if _count_awake(experts) == 2:
                centre = history.arbitrate(experts, centre)
            memo[_CENTRE], memo[_IS_FIRST] = centre, 1.0 if history.is_empty() else 0.0
            memo[_HAS_FOLLOWED] = 1.0 if follows else 0.0
            if not self.shortlist(experts, advice, memo, follows):
                return
            voters, is_screened = self.screen.trusted(experts), True

    def shortlist(
        self, experts: Experts, advice: np.ndarray, memo: np.ndarray, follows: bool
    ) -> bool:
        """Leave out wild advice or, if some `follows` a jump, the rest. Say if any was."""
        if follows:
            centre, limit = self.history.part.jump.band(memo[_MEDIAN_OF_ALL])
        else:
            centre = memo[_CENTRE]
            limit = self.screen.limit(experts, advice, centre, self.record())
        return self.screen.keep(experts, advice, centre, limit)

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
        self.clock.tick()
        believed = history.believe(experts, memo[_CENTRE], memo[_SPREAD], forecast, outcome)
        sane = fmax(abs(outcome), self.record())
        sane = sane if sane else min(abs(experts.lowest()), abs(experts.highest()))
        if memo[_IS_FIRST] and abs(consensus) > 1000 * sane > 0:
            return  # wild advice that nothing could have exposed yet must not set the scale
        distance = abs(believed - memo[_CENTRE])
        history.extend(distance)
        shift = 0.0 if self.probabilities else outcome - believed  # a rare event is no outlier
        if abs(shift) > _ABSURD * distance or experts.lowest() == outcome == experts.highest():
            return
        self.watch(experts, advice, memo, outcome)
        follows = history.jump.is_followed(experts, advice, memo[_MEDIAN_OF_ALL])
        if follows and not memo[_HAS_FOLLOWED]:
            return  # the screen has mended this error, so nothing else must
        history.measure(believed - consensus, memo[_SPREAD])
        # The outcome may have proved right an expert that was left out.
        self.shortlist(experts, advice, memo, follows)
        trusted = self.screen.trusted(experts)

        size = history.expected_error(memo[_SPREAD])
        if not self.probabilities:
            size = fmax(size, abs(believed - consensus) / _HEAVIEST)
        usual = size * self.slope(loss, consensus, size)
        weight = 1 / usual if usual > 1e-200 else 0.0

        # The two that carry the guarantee count the loss as it is, unless series share them.
        rented = _Rented(loss, self.rent)
        plain = Tempered(rented, weight if self.pooled else 1.0, shift)
        self.consensus.mlpoly.learn(plain, trusted, advice, memo[MLPOLY], memo, outcome)
        members = self.screen.beside(self.members)
        self.guard.learn(plain, members, memo[:_CENTRE], forecast, memo, outcome)
        if weight:
            relative, batch = Tempered(rented, weight, shift), self.clock.batch()
            stakes = history.error() * self.slope(loss, consensus, history.error())
            stakes = usual / stakes if stakes > 0 else 1.0
            self.consensus.adapt(relative, trusted, advice, memo, outcome, stakes, batch)
            self.jury.learn(relative, memo[_CONSENSUS:], outcome, stakes, batch)
            self.regress(loss, trusted, advice, memo, outcome)

    def watch(self, experts: Experts, advice: np.ndarray, memo: np.ndarray, outcome: float) -> None:
        """Look for a jump that only some of the experts have made."""
        history, median = self.history.part, memo[_MEDIAN_OF_ALL]
        is_surprise = not self.probabilities and history.is_surprise(outcome - memo[_CONSENSUS])
        if is_surprise or history.jump.is_open():
            has_majority = _count_awake(experts) > 2
            scatter = self.screen.median_distance(experts, advice, median) if has_majority else 0.0
            starts = history.clock.has_just_stepped()
            gap = outcome - median
            history.jump.observe(experts, advice, median, gap, is_surprise, scatter, starts)

    def record(self) -> float:
        """How far from the centre an outcome has been, or can be: no probability is wild."""
        return 1.0 if self.probabilities else self.history.part.record()

    def slope(self, loss: Any, forecast: float, error: float) -> float:
        """The usual size of the loss's slope, at errors of this size."""
        if self.probabilities:
            forecast = clip(forecast, 1e-6, 1 - 1e-6)
            return error * (abs(loss.slope(forecast, 0.0)) + abs(loss.slope(forecast, 1.0)))
        return usual_slope(loss, forecast, error)

    def regress(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        history, corrections, values = self.history.part, self.corrections, self.guard.losses
        error = history.expected_error(memo[_SPREAD])
        slope = self.slope(loss, memo[_CONSENSUS], error)
        if not (slope > 0 and error > 1e-100):
            return
        corrections.features[0] = history.error()  # today's scale: there may have been none then
        for i in range(1, len(FEATURES)):
            corrections.features[i] = memo[_FEATURES + i]
        corrections.gather(experts, advice, memo[MEAN], memo[_CONSENSUS])
        corrections.predict(memo[MEAN], memo[_CONSENSUS], values)
        floor, ceiling = history.limits(experts)
        low, high = (-math.inf, math.inf) if self.probabilities else history.tolerance()
        largest = 1.0 if self.probabilities else 1000 * history.error()
        noise = math.pi / 2 * error * error  # the variance of normal errors
        newton = Tempered(_Rented(loss, self.rent), error / slope, 0.0)
        lesson = Lesson(
            newton, outcome, memo[_CONSENSUS], floor, ceiling, low, high, largest, noise
        )
        corrections.learn(lesson, values, self.clock.batch(), history.clock.batch())
