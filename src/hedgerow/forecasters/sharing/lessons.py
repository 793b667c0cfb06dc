"""From rows with known outcomes to sums.

Each term is rounded to a multiple of a power of two. So sums of up to millions of terms are exact,
and the same in any order: on any threads, on shards, and day by day.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline, kernel
from hedgerow._engine.state import at
from hedgerow.forecasters.auto import cells
from hedgerow.forecasters.auto.history import clip
from hedgerow.forecasters.auto.jury import regrettable
from hedgerow.forecasters.tempered import Tempered, slopes_around
from hedgerow.rules.base import CATEGORY

MEMBERS = (cells.MEDIAN, cells.FORECAST, cells.WEIGHTED, cells.BLEND)
FEATURES = cells.SPREAD + 1 - cells.BIAS

# In expected errors: a row that misses by more is scaled by its own miss. Without a history, the
# expected error is a mere guess.
_HEAVY, _HEAVY_AT_FIRST = 4.0, 3.0
_WORST = 128.0  # the most usual losses that one row adds
CONTEXTS = 64
_GRAIN = 2.0**15


class Sums(NamedTuple):
    """By period. `losses` has the median's, and then each column's excess over that."""

    rows: np.ndarray
    losses: np.ndarray
    products: np.ndarray  # a lower triangle: of the error, the features and the experts
    contexts: np.ndarray  # (periods, features, contexts, [rows, errors, as in `losses`])

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(np.add, self, other))


def no_sums(periods: int, experts: int | None, features: int = 0) -> Sums:
    """Of the experts, or with None of the `MEMBERS`."""
    columns, size = (experts, 1 + FEATURES + experts) if experts else (len(MEMBERS), 0)
    shapes = (), (1 + columns,), (size, size), (features, CONTEXTS, 3 + columns)
    return Sums(*(np.zeros((periods, *shape)) for shape in shapes))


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
    notes: np.ndarray  # the queue's `cells`
    lanes: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray  # empty if all are 1


@inline
def _rounded(value: float) -> float:
    return np.rint(value * _GRAIN) / _GRAIN


@inline
def _heavy(note: np.ndarray) -> float:
    return _HEAVY if note[cells.BIAS] else _HEAVY_AT_FIRST


@inline
def _scaled(loss: Any, note: np.ndarray, outcome: float) -> tuple[Tempered, float, float]:
    """The loss in units of a usual one; the error of that size; and how even its slopes are."""
    error = fmax(note[cells.SCALE], abs(outcome - note[cells.MEDIAN]) / _heavy(note))
    above, below = slopes_around(loss, note[cells.MEDIAN], error)
    usual = error * (above + below) / 2
    is_sound = note[cells.LEAST] <= outcome <= note[cells.MOST] and 1e-200 < usual < math.inf
    balance = 4 * (above / (above + below)) * (below / (above + below))
    return Tempered(loss, 1 / usual, 0.0), error, balance if is_sound else 0.0


@inline
def _charge(loss: Tempered, forecast: float, outcome: float, weight: float) -> float:
    return _rounded(weight * fmin(regrettable(loss, forecast, outcome), _WORST))


@kernel
def add_experts(losses: Any, lessons: Lessons, sums: Sums, work: np.ndarray) -> None:
    """The products are those of one Newton step on the loss, from the series' own forecast."""
    terms, excess = work[0], work[1]
    for i in range(len(lessons.rows)):
        row, period = lessons.rows[i], lessons.periods[i]
        note, outcome = lessons.notes[row], lessons.outcomes[row]
        loss, error, balance = _scaled(at(losses, lessons.lanes[row], 0, 0, 0), note, outcome)
        if not balance > 0:
            continue
        weight = _rounded(lessons.weights[row]) if len(lessons.weights) else 1.0
        own, reference = note[cells.FORECAST], _charge(loss, note[cells.MEDIAN], outcome, weight)
        sums.rows[period] += weight
        sums.losses[period, 0] += reference
        for f in range(FEATURES):
            terms[1 + f] = note[cells.BIAS + f]
        for k in range(len(lessons.advice)):
            x = lessons.advice[k, lessons.places[i]]
            is_trusted = (note[cells.LOWEST] <= x) & (x <= note[cells.HIGHEST])
            terms[1 + FEATURES + k] = x - own if is_trusted else 0.0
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
            terms[j] = _rounded(terms[j] * (share * root))
        for j in range(1, len(terms)):
            products, term = sums.products[period, j], terms[j]
            for k in range(j + 1 if term else 0):
                products[k] += term * terms[k]
        for f in range(sums.contexts.shape[1]):
            context = int(note[cells.SIZE + 2 * f])
            if context >= 0:
                totals = sums.contexts[period, f, context]
                totals[0] += weight
                totals[1] += _rounded(terms[0] * root)
                totals[2] += reference
                for k in range(len(lessons.advice)):
                    totals[3 + k] += excess[k]


@kernel
def add_members(losses: Any, lessons: Lessons, sums: Sums, work: np.ndarray) -> None:
    for i in range(len(lessons.rows)):
        row, period = lessons.rows[i], lessons.periods[i]
        note, outcome = lessons.notes[row], lessons.outcomes[row]
        loss, _, balance = _scaled(at(losses, lessons.lanes[row], 0, 0, 0), note, outcome)
        if balance > 0:
            weight = _rounded(lessons.weights[row]) if len(lessons.weights) else 1.0
            reference = _charge(loss, note[cells.MEDIAN], outcome, weight)
            sums.rows[period] += weight
            sums.losses[period, 0] += reference
            for m in range(len(MEMBERS)):
                charge = _charge(loss, note[MEMBERS[m]], outcome, weight)
                sums.losses[period, 1 + m] += charge - reference
