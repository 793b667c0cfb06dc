"""From shared weights to forecasts, and back to a weight for each expert."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import choose, fmax, fmin, inline, kernel
from hedgerow._engine.state import aligned
from hedgerow.forecasters.auto.departures import Standings, lead_of, lean_on
from hedgerow.forecasters.auto.note import SIZE, Note
from hedgerow.forecasters.auto.simplex import make_convex
from hedgerow.forecasters.sharing.lessons import FIRST_SIGNAL, MEMBERS, SIGNALS
from hedgerow.forecasters.tracking import clip

_NARROW, _MEDIAN = 0.1, 1e-4  # the share of the voices averaged of skewed advice, and by a median
_TILE = 64


class Issue(NamedTuple):
    """Some of the new rows, and the weights of the period that each is in."""

    rows: np.ndarray
    periods: np.ndarray
    advice: np.ndarray  # (experts, new rows)
    notes: np.ndarray  # the new rows'
    weights: np.ndarray  # each series' own, by expert and new row
    standings: Standings
    fit: Any = ()  # a `Fit`; these three are set as they become known
    shares: Any = ()
    widenings: Any = ()


@inline
def _evenness(note: Note) -> float:
    """Down to 0 as some advice nears 0: it is then skewed, and its mean says little."""
    if note.lowest <= 0:
        return 1.0 if note.lowest < 0 else 0.0
    return fmin(2 * note.lowest / note.median, 1.0)


class Tile(NamedTuple):
    """Working space for `_TILE` rows, by expert and row. Loops over the rows vectorise."""

    advice: np.ndarray
    voices: np.ndarray  # 0 for an expert that is left out
    weighted: np.ndarray  # each one's part in the trimmed mean,
    plain: np.ndarray  # and in the plain median
    middles: np.ndarray  # the share of the voices to average
    sums: np.ndarray
    one_row: np.ndarray

    def fill(self, issue: Issue, start: int) -> int:
        """With the rows from `start`, of which it returns the number."""
        count, fit = min(len(issue.rows) - start, _TILE), issue.fit
        for i in range(count):
            row, period = issue.rows[start + i], issue.periods[start + i]
            note = Note(issue.notes[row])
            lowest, highest = note.lowest, note.highest
            self.middles[i] = _NARROW + _evenness(note) * (fit.middles[period] - _NARROW)
            for k in range(len(issue.advice)):
                x = issue.advice[k, row]
                is_rest = (lowest <= x) & (x <= highest)
                self.advice[k, i] = choose(is_rest, x, lowest)
                self.voices[k, i] = choose(is_rest, fit.voices[period, k], 0.0)
            for f in range(fit.tilts.shape[1]):
                context = int(issue.notes[row, SIZE + 2 * f])
                for k in range(len(issue.advice) if context >= 0 else 0):
                    tilted = clip(
                        self.voices[k, i] * fit.tilts[period, f, context, k], 1e-100, 1e100
                    )
                    self.voices[k, i] = choose(self.voices[k, i] > 0, tilted, 0.0)
        self.middle(self.weighted)
        return count

    def middle(self, weights: np.ndarray) -> None:
        """Weights for the mean of the middle of the voices. A narrow one is a median without jumps.

        It always takes a whole tile, so that a row's place in it cannot change the rounding.
        """
        total, below, tied = self.sums[0], self.sums[1], self.sums[2]
        for i in range(_TILE):
            total[i] = below[i] = tied[i] = 0.0
        for k in range(len(weights)):
            for i in range(_TILE):
                total[i] += self.voices[k, i]
        for k in range(len(weights)):
            for j in range(len(weights)):
                for i in range(_TILE):
                    own, other, voice = self.advice[k, i], self.advice[j, i], self.voices[j, i]
                    below[i] += choose(other < own, voice, 0.0)
                    tied[i] += choose(other == own, voice, 0.0)
            for i in range(_TILE):
                width = self.middles[i]
                low, high = total[i] * (1 - width) / 2, total[i] * (1 + width) / 2
                inside = fmax(fmin(below[i] + tied[i], high) - fmax(below[i], low), 0.0)
                weights[k, i] = inside / (high - low) * (self.voices[k, i] / fmax(tied[i], 1e-300))
                below[i] = tied[i] = 0.0


def tile(experts: int) -> Tile:
    by_expert = aligned((4, experts, _TILE))
    by_expert[:] = 1.0
    return Tile(*by_expert, np.ones(_TILE), aligned((3, _TILE)), np.empty((3, experts)))  # type: ignore[call-arg]


@kernel
def propose(issue: Issue, work: Tile) -> None:
    """Note the trimmed mean and the blend."""
    for start in range(0, len(issue.rows), _TILE):
        for i in range(work.fill(issue, start)):
            cells, period = issue.notes[issue.rows[start + i]], issue.periods[start + i]
            note = Note(cells)
            own, median, weighted, blend = note.forecast, note.median, 0.0, 0.0
            coefficients = issue.fit.coefficients[period]
            for k in range(len(issue.advice)):
                weighted += work.weighted[k, i] * (work.advice[k, i] - median)
                slope = choose(work.voices[k, i] > 0, coefficients[SIGNALS + k], 0.0)
                blend += slope * (work.advice[k, i] - own)
            for f in range(SIGNALS):
                blend += coefficients[f] * cells[FIRST_SIGNAL + f]
            for f in range(issue.fit.shifts.shape[1]):
                context = int(cells[SIZE + 2 * f])
                if context >= 0:
                    blend += issue.fit.shifts[period, f, context] * note.scale
            note.weighted = clip(median + weighted, note.lowest, note.highest)
            note.blend = clip(own + blend, note.floor, note.ceiling)
            note.is_shared = 1.0
            if note.unproven:
                _lead_together(issue, issue.rows[start + i], period)


@inline
def _lead_together(issue: Issue, row: int, period: int) -> None:
    """As far as a series has no record of its own of a departing model, that of all stands in."""
    note, advice = Note(issue.notes[row]), issue.advice[:, row]
    if len(issue.weights):
        lean_on(note, advice, issue.weights[:, row], -note.followed / (1 - note.followed))
    target, followed, _ = lead_of(note, issue.fit.records[period], issue.standings, advice)
    own, others = (1 - note.unproven) * note.followed, note.unproven * followed
    note.followed = own + others if target == note.target else fmax(own, others)
    note.target = target if others > own else note.target


@kernel
def agree(issue: Issue, work: Tile) -> None:
    """Note the shared forecast."""
    for i in range(len(issue.rows)):
        cells, shares, lean = issue.notes[issue.rows[i]], issue.shares[issue.periods[i]], 0.0
        note = Note(cells)
        for m in range(len(MEMBERS)):
            lean += shares[m] * (cells[MEMBERS[m]] - note.median)
        wider = issue.widenings[issue.periods[i]] * note.lean
        note.shared = note.median + lean + wider


class Spelling(NamedTuple):
    """The new rows' answers. The weights and offsets are each series' own, until they are mixed."""

    is_convex: bool
    forecasts: np.ndarray
    trust: np.ndarray  # in the shared forecast
    mixed: np.ndarray  # the forecast before any departure is followed
    weights: np.ndarray
    offsets: np.ndarray


@kernel
def spell_out(issue: Issue, answers: Spelling, work: Tile) -> None:
    for start in range(0, len(issue.rows), _TILE):
        count = work.fill(issue, start)
        for k in range(len(issue.advice)):
            for i in range(_TILE):
                work.voices[k, i] = choose(work.voices[k, i] > 0, 1.0, 0.0)
        work.middles[:] = _MEDIAN
        work.middle(work.plain)
        for i in range(count):
            _spell_out(issue, answers, work, issue.rows[start + i], issue.periods[start + i], i)


@inline
def _spell_out(issue: Issue, answers: Spelling, work: Tile, row: int, period: int, i: int) -> None:
    awake, advice, weights = work.one_row[0], work.one_row[1], work.one_row[2]
    trust, shares, slopes = answers.trust[row], issue.shares[period], issue.fit.coefficients[period]
    of_plain, of_weighted, of_blend = trust * shares[0], trust * shares[2], trust * shares[3]
    own = 1 - of_plain - of_weighted
    for k in range(len(weights)):
        own -= of_blend * work.voices[k, i] * slopes[SIGNALS + k]
    for k in range(len(weights)):
        awake[k], advice[k] = work.voices[k, i], work.advice[k, i]
        weight = of_plain * work.plain[k, i] + of_weighted * work.weighted[k, i]
        weight += own * answers.weights[k, row] + of_blend * slopes[SIGNALS + k]
        weights[k] = choose(work.voices[k, i] > 0, weight, 0.0)
    if answers.is_convex:
        make_convex(awake, advice, answers.mixed[row], weights)
    note = Note(issue.notes[row])
    if note.followed:
        for k in range(len(weights)):
            advice[k] = note.target if issue.advice[k, row] == note.target else advice[k]
        lean_on(note, issue.advice[:, row], weights, note.followed)
    blend = size = 0.0
    for k in range(len(weights)):
        answers.weights[k, row] = weights[k]
        blend += weights[k] * advice[k]
        size += abs(weights[k] * advice[k])
    offset = answers.forecasts[row] - blend
    answers.offsets[row] = 0.0 if answers.is_convex or abs(offset) <= size * 2.0**-44 else offset
