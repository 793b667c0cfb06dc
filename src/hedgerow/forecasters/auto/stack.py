"""One round of `auto` for one series: judge, average, correct, guard, and follow a departure."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import PerRow, fmax, fmin, inline
from hedgerow.forecasters.auto.averages import AVERAGES, CONSENSUS, MEAN, MEDIAN, Averages
from hedgerow.forecasters.auto.clock import Clock
from hedgerow.forecasters.auto.contexts import Contexts
from hedgerow.forecasters.auto.corrections import CORRECTIONS, Corrections, Lesson
from hedgerow.forecasters.auto.departures import (
    MEMORY,
    Standings,
    departs,
    enter_all,
    lead_of,
    lean_on,
)
from hedgerow.forecasters.auto.guard import Guard
from hedgerow.forecasters.auto.history import Usual
from hedgerow.forecasters.auto.judge import Judge
from hedgerow.forecasters.auto.jury import Jury
from hedgerow.forecasters.auto.note import SIGNALS, SIZE, Note
from hedgerow.forecasters.auto.outcomes import BELIEVED, REACH, Verdict, judge_outcome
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
        low, high = note.lowest - note.ordinary, note.highest + note.ordinary
        for m in range(len(corrected)):  # No correction is larger than an ordinary miss.
            corrected[m] = clip(clip(corrected[m], low, high), floor, ceiling)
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
            heard = self.judge.heard
            self.judge.hear(experts, advice)
            lead = lead_of(note, self.records, self.standings, heard)
            note.target, note.followed, note.unproven = lead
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
        note, judge = Note(memo), self.judge
        self.clock.tick(note.issued)
        judge.hear(experts, advice)
        verdict = judge_outcome(note, judge.heard, outcome)
        rest, consensus = judge.rest(experts, advice, note, outcome), _parts(memo)[1][CONSENSUS]
        # The series may have met other surprises since this forecast was issued.
        is_repeat = verdict.surprise != 0 and Usual(judge.history.cells).run > 0
        judge.history.add(note, rest, consensus, outcome, verdict, self.clock.batch())
        note.doubt = verdict.doubt
        if verdict.doubt != BELIEVED:
            return
        keep = 1 - 1 / (MEMORY * self.clock.batch())
        enter_all(self.records, note, judge.heard, outcome, keep)
        self.teach(loss, experts, rest, advice, memo, outcome, verdict, is_repeat)

    def teach(
        self,
        loss: Any,
        experts: Experts,
        rest: Experts,
        advice: np.ndarray,
        memo: np.ndarray,
        outcome: float,
        verdict: Verdict,
        is_repeat: bool,
    ) -> None:
        """Each layer learns as much as the outcome says of it."""
        note, values, history = Note(memo), _parts(memo)[1], self.judge.history
        plain, weight = Tempered(loss, 1.0, self.rent), self.weight.part
        consensus, batch = values[CONSENSUS], self.clock.batch()
        teaches_all = verdict.teaches() and not is_repeat
        if teaches_all:
            self.guard.learn(plain, values, note.forecast, outcome, self.clock.crowd(), weight)
            outcome = verdict.bounded
        error = history.expected_error(note)
        slope = usual_slope(loss, consensus, error)
        is_news = slope > 0 and error > 1e-100 and not rest.lowest() == outcome == rest.highest()
        if not (is_news and (teaches_all or verdict.is_approached)):
            return

        scaled, averages = relative(plain, error * slope, consensus, outcome, weight), self.averages
        averages.learn(plain, scaled, rest, advice, values, outcome, batch)
        if not verdict.is_foreseen:
            averages.jury.learn(scaled, averages.members, values, consensus, outcome, batch)
        if not teaches_all:
            return
        candidates = values[CONSENSUS:_VERDICT]
        self.jury.learn(scaled, self.candidates, candidates, values[_VERDICT], outcome, batch)

        if note.spread == 0 and experts.lowest() < experts.highest():
            return  # The one expert that is left says nothing of what all have in common.
        (floor, ceiling), newton = history.limits(rest), Tempered(loss, 1 / slope, self.rent)
        largest = fmax(_LARGEST_STEP * error, REACH * note.ordinary) if self.judge.is_on else 1.0
        if note.ordinary < np.inf:  # A row that allows so long a step cannot be so sure.
            weight *= fmin(_LARGEST_STEP * error / note.ordinary, 1.0) ** 2
        lesson = Lesson(newton, outcome, error, floor, ceiling, largest, weight)
        self.correct(lesson, rest, advice, memo)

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
