"""One round of `auto` for one series: screen, average, correct, and guard the result."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerRow, inline
from hedgerow.forecasters.auto import cells
from hedgerow.forecasters.auto.averages import AVERAGES, CONSENSUS, MEAN, MEDIAN, Averages
from hedgerow.forecasters.auto.belief import Belief
from hedgerow.forecasters.auto.clock import Clock
from hedgerow.forecasters.auto.contexts import Contexts
from hedgerow.forecasters.auto.corrections import CORRECTIONS, Corrections, Lesson
from hedgerow.forecasters.auto.guard import Guard
from hedgerow.forecasters.auto.history import History, clip
from hedgerow.forecasters.auto.jury import Jury
from hedgerow.forecasters.auto.screen import Screen
from hedgerow.forecasters.auto.simplex import make_convex
from hedgerow.forecasters.tempered import Tempered, relative, usual_slope
from hedgerow.forecasters.tracking import spread_around
from hedgerow.rules.base import Experts

# The verdict blends the consensus and its corrections. "contexts" is that, given the `features=`.
MEMBERS = (*AVERAGES, "consensus", *CORRECTIONS, "verdict", "contexts")
_CORRECTED, _VERDICT, _CONTEXTS = CONSENSUS + 1, len(MEMBERS) - 2, len(MEMBERS) - 1
OF_FEATURES = -1 - len(MEMBERS)  # the memo's cell for their part of the offset, if there are any
_LARGEST_STEP = 20.0  # in expected errors: beyond all but the heaviest tails


@inline
def _parts(memo: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The series' features, each member's forecast, and the contexts' own memo."""
    features = memo[cells.CHANGE : cells.SPREAD + 1]
    return features, memo[len(memo) - len(MEMBERS) :], memo[cells.SIZE :]


class Stack(NamedTuple):
    convex: bool
    rent: float  # 1 if the loss charges nothing for the chance given to a wrong class
    clock: Clock
    belief: Belief
    screen: Screen
    history: History
    averages: Averages
    corrections: Corrections
    jury: Jury
    candidates: Experts  # the consensus and its corrections, as the jury sees them
    contexts: Contexts
    guard: Guard
    shares: np.ndarray  # of the candidates, in the verdict
    weight: PerRow  # over the series' usual one

    @property
    def memo_size(self) -> int:
        return cells.SIZE + self.contexts.memo_size + len(MEMBERS)

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        features, values, of_contexts = _parts(memo)
        memo[cells.ISSUED], error = self.clock.issue(), self.history.error()
        for i in range(cells.WEIGHTED, cells.SIZE):
            memo[i] = 0.0
        if experts.count() > self.corrections.seated[0]:
            self.corrections.admit(experts)

        of_median = self.averages.weights[MEDIAN][: len(weights)]
        trusted = self.screen.trust(self.belief, experts, advice, error, memo, of_median)
        values[MEDIAN] = memo[cells.MEDIAN]
        self.averages.predict(trusted, advice, values)
        spread = spread_around(trusted, advice, values[MEAN])
        self.history.describe(values[CONSENSUS], spread, memo)
        memo[cells.SCALE] = self.history.expected_error(spread)
        floor, ceiling = self.history.limits(trusted)
        self.belief.expect(memo, error, floor >= 0)
        if self.convex or (trusted.lowest() == trusted.highest() and trusted.awake.sum() > 1):
            floor, ceiling = trusted.lowest(), trusted.highest()
        memo[cells.FLOOR], memo[cells.CEILING] = floor, ceiling

        corrected = values[_CORRECTED:_VERDICT]
        self.corrections.predict(
            trusted, advice, features, values[MEAN], values[CONSENSUS], corrected
        )
        for m in range(len(corrected)):
            corrected[m] = clip(corrected[m], floor, ceiling)
        verdict = self.jury.verdict(self.candidates, values[CONSENSUS:_VERDICT], self.shares)
        values[_VERDICT] = verdict
        verdict = self.contexts.predict(trusted, advice, verdict, memo[cells.SCALE], of_contexts)
        values[_CONTEXTS] = clip(verdict, floor, ceiling)

        memo[cells.FORECAST] = forecast = clip(self.guard.mix(values), floor, ceiling)
        if len(weights):
            self.spell_out(trusted, memo[cells.SCALE], of_contexts, weights)
            if self.convex:
                make_convex(trusted.awake, advice, forecast, weights)
        return forecast

    def spell_out(
        self, experts: Experts, error: float, of_contexts: np.ndarray, weights: np.ndarray
    ) -> None:
        """Pass the guard's trust down the layers, to the experts."""
        trust = self.guard.shares
        for k in range(len(weights)):
            weights[k] = 0.0
        trust[_VERDICT] += self.contexts.spell_out(
            experts, trust[_CONTEXTS], error, of_contexts, weights
        )
        for m in range(len(self.shares)):
            trust[CONSENSUS + m] += trust[_VERDICT] * self.shares[m]
        in_mean, in_consensus = self.corrections.spell_out(experts, trust[_CORRECTED:], weights)
        trust[MEAN] += in_mean
        trust[CONSENSUS] += in_consensus
        self.averages.spell_out(trust, weights)

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        forecast: float,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        """`forecast` is not read: in a table, the shared layer may have changed it."""
        features, values, of_contexts = _parts(memo)
        self.clock.tick(memo[cells.ISSUED])
        batch, crowd, spread = self.clock.batch(), self.clock.crowd(), memo[cells.SPREAD]
        error, consensus = self.history.error(), values[CONSENSUS]
        if not self.belief.judge(experts, advice, memo, outcome, error, batch):
            return
        self.belief.add(experts.lowest(), memo[cells.MEDIAN], outcome, batch)
        plain, weight = Tempered(loss, 1.0, self.rent), self.weight.part
        # If only an expert that was left out foresaw it, no member could have.
        is_jump = self.screen.promote(experts, advice, memo, outcome, error)
        trusted = self.screen.retrust(experts, advice, memo, outcome)
        if not is_jump:
            self.guard.learn(plain, values, memo[cells.FORECAST], outcome, crowd, weight)
            self.history.add(trusted, consensus, spread, outcome, batch)
        error = self.history.expected_error(spread)
        slope = usual_slope(loss, consensus, error)
        if not (slope > 0 and error > 1e-100) or trusted.lowest() == outcome == trusted.highest():
            return

        scaled = relative(plain, error * slope, consensus, outcome, weight)
        self.averages.learn(plain, scaled, trusted, advice, values, outcome, batch)
        if is_jump:
            return
        self.averages.jury.learn(scaled, self.averages.members, values, consensus, outcome, batch)
        candidates, verdict = values[CONSENSUS:_VERDICT], values[_VERDICT]
        self.jury.learn(scaled, self.candidates, candidates, verdict, outcome, batch)

        if spread == 0 and experts.lowest() < experts.highest():
            return  # The one expert that the screen left says nothing of what all have in common.
        floor, ceiling = self.history.limits(trusted)
        newton = Tempered(loss, 1 / slope, self.rent)
        largest = _LARGEST_STEP * error if self.belief.is_on else 1.0
        lesson = Lesson(newton, outcome, error, floor, ceiling, largest, weight)
        known, now = self.corrections.features, self.shares
        for i in range(len(features)):
            known[i] = features[i]
        known[cells.BIAS - cells.CHANGE] = self.history.error()  # There may have been no scale.
        self.corrections.predict(trusted, advice, known, values[MEAN], consensus, now)
        self.corrections.learn(lesson, now, batch, crowd)
        self.contexts.learn(lesson, trusted, advice, verdict, of_contexts, batch)
