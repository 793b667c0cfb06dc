"""One round of `auto` for one series: judge, average, correct, guard, and follow a departure."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerRow, fmax, inline
from hedgerow.forecasters.auto.averages import AVERAGES, CONSENSUS, MEAN, MEDIAN, Averages
from hedgerow.forecasters.auto.clock import Clock
from hedgerow.forecasters.auto.contexts import Contexts
from hedgerow.forecasters.auto.corrections import CORRECTIONS, Corrections, Lesson
from hedgerow.forecasters.auto.departures import (
    MEMORY,
    Record,
    Standings,
    departs,
    enter,
    kind_of,
    lead_of,
    lean_on,
)
from hedgerow.forecasters.auto.guard import Guard
from hedgerow.forecasters.auto.history import Usual
from hedgerow.forecasters.auto.judge import Judge
from hedgerow.forecasters.auto.jury import Jury
from hedgerow.forecasters.auto.note import SIGNALS, SIZE, Note
from hedgerow.forecasters.auto.outcomes import BELIEVED, REACH, judge_outcome
from hedgerow.forecasters.auto.simplex import make_convex
from hedgerow.forecasters.tempered import Tempered, relative, usual_slope
from hedgerow.forecasters.tracking import clip, spread_around
from hedgerow.rules.base import Experts

# The verdict blends the consensus and its corrections. "contexts" is that, given the `features=`.
MEMBERS = (*AVERAGES, "consensus", *CORRECTIONS, "verdict", "contexts")
_CORRECTED, _VERDICT, _CONTEXTS = CONSENSUS + 1, len(MEMBERS) - 2, len(MEMBERS) - 1
OF_FEATURES = -1 - len(MEMBERS)  # the memo's cell for their part of the offset, if there are any
_SIGNALS, _BIAS = Note.place(SIGNALS[0]), SIGNALS.index("bias")
_LARGEST_STEP = 20.0  # in expected errors: beyond all but the heaviest tails


@inline
def _parts(memo: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The series' signals, each member's forecast, and the contexts' own memo."""
    signals = memo[_SIGNALS : _SIGNALS + len(SIGNALS)]
    return signals, memo[len(memo) - len(MEMBERS) :], memo[SIZE:]


class Stack(NamedTuple):
    convex: bool
    rent: float  # 1 if the loss charges nothing for the chance given to a wrong class
    clock: Clock
    judge: Judge
    records: np.ndarray  # of the models' departures
    standings: Standings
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
        return SIZE + self.contexts.memo_size + len(MEMBERS)

    def note(self, memo: np.ndarray) -> Note:
        return Note(memo)

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        note, (signals, values, of_contexts) = Note(memo), _parts(memo)
        if experts.count() > self.corrections.seated[0]:
            self.corrections.admit(experts)
        rest = self.judge.open(experts, advice, memo, self.averages.weights[MEDIAN][: len(weights)])
        note.issued, values[MEDIAN] = self.clock.issue(), note.median
        self.averages.predict(rest, advice, values)
        self.judge.expect(note, spread_around(rest, advice, values[MEAN]))
        self.judge.history.describe(values[CONSENSUS], note)
        if self.convex or (rest.lowest() == rest.highest() and rest.awake.sum() > 1):
            note.floor, note.ceiling = rest.lowest(), rest.highest()

        floor, ceiling = note.floor, note.ceiling
        corrected = values[_CORRECTED:_VERDICT]
        self.corrections.predict(rest, advice, signals, values[MEAN], values[CONSENSUS], corrected)
        for m in range(len(corrected)):
            corrected[m] = clip(corrected[m], floor, ceiling)
        verdict = self.jury.verdict(self.candidates, values[CONSENSUS:_VERDICT], self.shares)
        values[_VERDICT] = verdict
        verdict = self.contexts.predict(rest, advice, verdict, note.scale, of_contexts)
        values[_CONTEXTS] = clip(verdict, floor, ceiling)

        note.forecast = forecast = clip(self.guard.mix(values), floor, ceiling)
        if len(weights):
            self.spell_out(rest, note.scale, of_contexts, weights)
            if self.convex:
                make_convex(rest.awake, advice, forecast, weights)
        if departs(note, experts.lowest()) or departs(note, experts.highest()):
            self.judge.hear(experts, advice)
            heard = self.judge.heard
            note.target, note.followed, note.unproven = lead_of(
                note, self.records, self.standings, heard
            )
            lean_on(note, heard, weights, note.followed)
        return forecast + note.followed * (note.target - forecast)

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
        note, values, history = Note(memo), _parts(memo)[1], self.judge.history
        self.clock.tick(note.issued)
        self.judge.hear(experts, advice)
        heard, batch, consensus = self.judge.heard, self.clock.batch(), values[CONSENSUS]
        verdict, rest = (
            judge_outcome(note, heard, outcome),
            self.judge.rest(experts, advice, note, outcome),
        )
        # The series may have met other surprises since this forecast was issued.
        teaches = verdict.teaches() and not (verdict.surprise and Usual(history.cells).run > 0)
        history.add(note, rest, consensus, outcome, verdict, batch)
        note.doubt = verdict.doubt
        if verdict.doubt != BELIEVED:
            return
        for k in range(len(advice) if note.unproven else 0):
            if departs(note, heard[k]):
                record = Record(self.records[k, kind_of(note, heard[k])])
                enter(record, note, heard[k], outcome, 1 - 1 / (MEMORY * batch))

        plain, weight = Tempered(loss, 1.0, self.rent), self.weight.part
        if teaches:
            self.guard.learn(plain, values, note.forecast, outcome, self.clock.crowd(), weight)
            outcome = verdict.bounded
        error = history.expected_error(note)
        slope = usual_slope(loss, consensus, error)
        is_news = slope > 0 and error > 1e-100 and not rest.lowest() == outcome == rest.highest()
        if not (is_news and (teaches or verdict.is_approached)):
            return
        scaled = relative(plain, error * slope, consensus, outcome, weight)
        self.averages.learn(plain, scaled, rest, advice, values, outcome, batch)
        if not verdict.is_foreseen:
            self.averages.jury.learn(
                scaled, self.averages.members, values, consensus, outcome, batch
            )
        if not teaches:
            return
        candidates = values[CONSENSUS:_VERDICT]
        self.jury.learn(scaled, self.candidates, candidates, values[_VERDICT], outcome, batch)
        # The one expert that is left says nothing of what all have in common.
        if note.spread > 0 or experts.lowest() == experts.highest():
            floor, ceiling = history.limits(rest)
            largest = (
                fmax(_LARGEST_STEP * error, note.ordinary * REACH) if self.judge.is_on else 1.0
            )
            newton = Tempered(loss, 1 / slope, self.rent)
            self.correct(
                Lesson(newton, outcome, error, floor, ceiling, largest, weight), rest, advice, memo
            )

    def correct(self, lesson: Lesson, rest: Experts, advice: np.ndarray, memo: np.ndarray) -> None:
        """Teach the regressions what they would still get wrong."""
        (signals, values, of_contexts), known = _parts(memo), self.corrections.features
        for i in range(len(signals)):
            known[i] = signals[i]
        known[_BIAS] = self.judge.history.error_at(Note(memo).fall)  # There may have been none.
        now, batch = self.shares, self.clock.batch()
        self.corrections.predict(rest, advice, known, values[MEAN], values[CONSENSUS], now)
        self.corrections.learn(lesson, now, batch, self.clock.crowd())
        self.contexts.learn(lesson, rest, advice, values[_VERDICT], of_contexts, batch)
