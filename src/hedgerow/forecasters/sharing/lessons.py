"""From rows with known outcomes to sums.

Each term is rounded to a multiple of a power of two. So sums of up to millions of terms are exact,
and the same in any order: on any threads, on shards, and day by day.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline, kernel
from hedgerow._engine.state import at
from hedgerow.forecasters.auto.departures import KINDS, Record, enter_all
from hedgerow.forecasters.auto.jury import regrettable
from hedgerow.forecasters.auto.note import SIZE, Note
from hedgerow.forecasters.auto.outcomes import BELIEVED, judge_outcome
from hedgerow.forecasters.tempered import Tempered, slopes_around
from hedgerow.forecasters.tracking import clip, exactly_summable
from hedgerow.rules.base import CATEGORY

MEMBERS = tuple(map(Note.place, ("median", "forecast", "weighted", "blend")))
FIRST_SIGNAL, SIGNALS = Note.place("bias"), 3  # the ones that series share
WIDENINGS = (-0.5, 0.0, 0.3, 0.7, 1.5, 3.0)  # those that are tried

# In expected errors: a row that misses by more is scaled by its own miss. Without a history, the
# expected error is a mere guess.
_HEAVY, _HEAVY_AT_FIRST = 3.5, 5.0
_WORST = 128.0  # the most usual losses that one row adds
CONTEXTS = 64


class Sums(NamedTuple):
    """By period. `losses` has the median's, and then each column's excess over that."""

    rows: np.ndarray
    losses: np.ndarray
    products: np.ndarray  # a lower triangle: of the error, the signals and the experts
    contexts: np.ndarray  # (periods, features, contexts, [rows, errors, as in `losses`])
    departures: np.ndarray  # a `Record` for each expert and kind
    misses: (
        np.ndarray
    )  # of each member's quantiles, beyond those allowed, at each of the `WIDENINGS`

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(np.add, self, other))


def no_sums(periods: int, experts: int | None, features: int = 0) -> Sums:
    """Of the experts, or with None of the `MEMBERS`."""
    columns, size = (experts, 1 + SIGNALS + experts) if experts else (len(MEMBERS), 0)
    return Sums(
        rows=np.zeros(periods),
        losses=np.zeros((periods, 1 + columns)),
        products=np.zeros((periods, size, size)),
        contexts=np.zeros((periods, features, CONTEXTS, 3 + columns)),
        departures=np.zeros((periods, experts or 0, KINDS, Record.size)),
        misses=np.zeros((periods, 0 if experts else len(MEMBERS), len(WIDENINGS))),
    )


def share_contexts(features: np.ndarray, contexts: np.ndarray) -> None:
    """Each series numbers its own contexts. Make them alike for categories, flags and codes."""
    is_category = features >= CATEGORY
    is_code = (features >= 0) & (features < CONTEXTS // 2) & (features == np.rint(features))
    contexts[is_category] = np.rint(features[is_category] / CATEGORY) % CONTEXTS
    contexts[is_code] = CONTEXTS // 2 + features[is_code]


class Lessons(NamedTuple):
    """Some `rows` of a queue, whose advice is in the columns `places` of `advice`."""

    rows: np.ndarray
    places: np.ndarray
    periods: np.ndarray
    advice: np.ndarray
    notes: np.ndarray  # the queue's
    lanes: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray  # empty if all are 1


@inline
def _heavy(note: Note) -> float:
    return _HEAVY if note.peak else _HEAVY_AT_FIRST


@inline
def _scaled(loss: Any, note: Note, outcome: float) -> tuple[Tempered, float, float]:
    """The loss in units of a usual one; the error of that size; and how even its slopes are."""
    error = fmax(note.scale, abs(outcome - note.median) / _heavy(note))
    # Rare sales must count in full.
    if 0 <= 4 * note.lowest < note.peak < note.ordinary < math.inf:
        error = fmax(error, note.peak / _HEAVY)
    above, below = slopes_around(loss, note.median, error)
    usual = error * (above + below) / 2
    balance = 4 * (above / (above + below)) * (below / (above + below))
    return Tempered(loss, 1 / usual, 0.0), error, balance if 1e-200 < usual < math.inf else 0.0


@inline
def _charge(loss: Tempered, forecast: float, outcome: float, weight: float) -> float:
    return exactly_summable(weight * fmin(regrettable(loss, forecast, outcome), _WORST))


@inline
def _add_misses(loss: Any, note: Note, beyond: float, weight: float, sums: np.ndarray) -> None:
    """Of a quantile that the outcome is so far `beyond`. Allowed misses add up to 0."""
    above, below = slopes_around(loss, note.median, 1.0 + abs(note.median))
    allowed = fmin(above, below) / (above + below)
    for w in range(len(WIDENINGS)):
        is_miss = beyond / note.lean > WIDENINGS[w]
        sums[w] += exactly_summable(weight * fmin(is_miss / allowed - 1, 1000.0))


@kernel
def add_experts(losses: Any, lessons: Lessons, sums: Sums, work: np.ndarray) -> None:
    """The products are those of one Newton step on the loss, from the series' own forecast."""
    terms, excess = work[0], work[1]
    for i in range(len(lessons.rows)):
        row, period = lessons.rows[i], lessons.periods[i]
        cells, outcome = lessons.notes[row], lessons.outcomes[row]
        note, advice = Note(cells), lessons.advice[:, lessons.places[i]]
        verdict = judge_outcome(note, advice, outcome)
        if verdict.doubt == BELIEVED:
            enter_all(sums.departures[period], note, advice, outcome, 1.0)
        loss, error, balance = _scaled(at(losses, lessons.lanes[row], 0, 0, 0), note, outcome)
        if not (balance > 0 and verdict.teaches()):
            continue
        weight = exactly_summable(lessons.weights[row]) if len(lessons.weights) else 1.0
        own, reference = note.forecast, _charge(loss, note.median, outcome, weight)
        sums.rows[period] += weight
        sums.losses[period, 0] += reference
        for f in range(SIGNALS):
            terms[1 + f] = cells[FIRST_SIGNAL + f]
        for k in range(len(lessons.advice)):
            x = lessons.advice[k, lessons.places[i]]
            is_trusted = (note.lowest <= x) & (x <= note.highest)
            terms[1 + SIGNALS + k] = x - own if is_trusted else 0.0
            excess[k] = _charge(loss, x, outcome, weight) - reference if is_trusted else 0.0
            sums.losses[period, 1 + k] += excess[k]
        largest = _heavy(note) * error
        for j in range(1, len(terms)):
            largest = fmax(largest, abs(terms[j]))
        share = math.sqrt(balance) * _heavy(note) / largest
        slope = loss.slope(own, outcome) if abs(own - outcome) > abs(own) * 2.0**-44 else 0.0
        terms[0] = clip(-slope * error * error / balance, -32 / share, 32 / share)
        root = math.sqrt(weight)
        for j in range(len(terms)):
            terms[j] = exactly_summable(terms[j] * (share * root))
        for j in range(1, len(terms)):
            products, term = sums.products[period, j], terms[j]
            for k in range(j + 1 if term else 0):
                products[k] += term * terms[k]
        for f in range(sums.contexts.shape[1]):
            context = int(cells[SIZE + 2 * f])
            if context >= 0:
                totals = sums.contexts[period, f, context]
                totals[0] += weight
                totals[1] += exactly_summable(terms[0] * root)
                totals[2] += reference
                for k in range(len(lessons.advice)):
                    totals[3 + k] += excess[k]


@kernel
def add_members(losses: Any, lessons: Lessons, sums: Sums, work: np.ndarray) -> None:
    for i in range(len(lessons.rows)):
        row, period = lessons.rows[i], lessons.periods[i]
        cells, outcome = lessons.notes[row], lessons.outcomes[row]
        note, advice = Note(cells), lessons.advice[:, lessons.places[i]]
        loss, _, balance = _scaled(at(losses, lessons.lanes[row], 0, 0, 0), note, outcome)
        if balance > 0 and judge_outcome(note, advice, outcome).teaches():
            weight = exactly_summable(lessons.weights[row]) if len(lessons.weights) else 1.0
            reference = _charge(loss, note.median, outcome, weight)
            sums.rows[period] += weight
            sums.losses[period, 0] += reference
            for m in range(len(MEMBERS)):
                charge = _charge(loss, cells[MEMBERS[m]], outcome, weight)
                sums.losses[period, 1 + m] += charge - reference
                if note.lean:
                    beyond = outcome - cells[MEMBERS[m]]
                    _add_misses(loss.loss, note, beyond, weight, sums.misses[period, m])
