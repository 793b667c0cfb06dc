"""From shared weights to forecasts, and back to a weight for each expert."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline, kernel
from hedgerow.forecasters.auto import cells
from hedgerow.forecasters.auto.history import clip
from hedgerow.forecasters.auto.simplex import make_convex
from hedgerow.forecasters.sharing.lessons import FEATURES, MEMBERS

_MIDDLE, _MEDIAN = 0.1, 1e-4  # the share of the voices that a weighted median averages, and a plain


class Issue(NamedTuple):
    """Some of the new rows, and the weights of the period that each is in."""

    rows: np.ndarray
    periods: np.ndarray
    advice: np.ndarray  # (experts, new rows)
    notes: np.ndarray  # the new rows' `cells`
    fit: Any = ()  # a `Fit`; these two are set as they become known
    shares: Any = ()


@inline
def _gather(issue: Issue, i: int, work: np.ndarray) -> int:
    """The trusted experts, end to end: their number, advice and voice."""
    row, count = issue.rows[i], 0
    lowest, highest = issue.notes[row, cells.LOWEST], issue.notes[row, cells.HIGHEST]
    for k in range(len(issue.advice)):
        x = issue.advice[k, row]
        work[0, count], work[1, count], work[2, count] = k, x, issue.fit.voices[issue.periods[i], k]
        count += (lowest <= x) & (x <= highest)
    for f in range(issue.fit.tilts.shape[1]):
        context = int(issue.notes[row, cells.SIZE + 2 * f])
        for k in range(count if context >= 0 else 0):
            tilted = work[2, k] * issue.fit.tilts[issue.periods[i], f, context, int(work[0, k])]
            work[2, k] = clip(tilted, 1e-100, 1e100)
    return count


@inline
def _middle(advice: np.ndarray, voices: np.ndarray, width: float, weights: np.ndarray) -> None:
    """Weights for the mean of the middle `width` of the voices: a median without jumps."""
    total = voices.sum()
    low, high = total * (1 - width) / 2, total * (1 + width) / 2
    for k in range(len(advice)):
        below = tied = 0.0
        for j in range(len(advice)):
            below += voices[j] if advice[j] < advice[k] else 0.0
            tied += voices[j] if advice[j] == advice[k] else 0.0
        inside = fmax(fmin(below + tied, high) - fmax(below, low), 0.0)
        weights[k] = inside / (high - low) * (voices[k] / tied)


@kernel
def propose(issue: Issue, work: np.ndarray) -> None:
    """Note the weighted median and the blend."""
    for i in range(len(issue.rows)):
        note, coefficients = issue.notes[issue.rows[i]], issue.fit.coefficients[issue.periods[i]]
        count, own, median = _gather(issue, i, work), note[cells.FORECAST], note[cells.MEDIAN]
        advice, weights = work[1][:count], work[3][:count]
        _middle(advice, work[2][:count], _MIDDLE, weights)
        weighted = blend = 0.0
        for k in range(count):
            weighted += weights[k] * (advice[k] - median)
            blend += coefficients[FEATURES + int(work[0, k])] * (advice[k] - own)
        for f in range(FEATURES):
            blend += coefficients[f] * note[cells.BIAS + f]
        for f in range(issue.fit.shifts.shape[1]):
            context = int(note[cells.SIZE + 2 * f])
            if context >= 0:
                blend += issue.fit.shifts[issue.periods[i], f, context] * note[cells.SCALE]
        note[cells.WEIGHTED] = clip(median + weighted, note[cells.LOWEST], note[cells.HIGHEST])
        note[cells.BLEND] = clip(own + blend, note[cells.FLOOR], note[cells.CEILING])
        note[cells.IS_SHARED] = 1.0


@kernel
def agree(issue: Issue, work: np.ndarray) -> None:
    """Note the shared forecast."""
    for i in range(len(issue.rows)):
        note, shares, lean = issue.notes[issue.rows[i]], issue.shares[issue.periods[i]], 0.0
        for m in range(len(MEMBERS)):
            lean += shares[m] * (note[MEMBERS[m]] - note[cells.MEDIAN])
        note[cells.SHARED] = note[cells.MEDIAN] + lean


class Spelling(NamedTuple):
    """The new rows' answers. The weights and offsets are each series' own, until they are mixed."""

    is_convex: bool
    forecasts: np.ndarray
    trust: np.ndarray  # in the shared forecast
    weights: np.ndarray
    offsets: np.ndarray


@kernel
def spell_out(issue: Issue, answers: Spelling, work: np.ndarray) -> None:
    for i in range(len(issue.rows)):
        row, period, count = issue.rows[i], issue.periods[i], _gather(issue, i, work)
        advice, voices, part, weights = work[1][:count], work[2][:count], work[3], work[4][:count]
        trust, shares = answers.trust[row], issue.shares[period]
        _middle(advice, voices, _MIDDLE, part)
        own = 1 - trust * (shares[0] + shares[2])
        for k in range(count):
            slope = trust * shares[3] * issue.fit.coefficients[period, FEATURES + int(work[0, k])]
            weights[k], voices[k] = trust * shares[2] * part[k] + slope, 1.0
            own -= slope
        _middle(advice, voices, _MEDIAN, part)
        for k in range(count):
            weights[k] += trust * shares[0] * part[k] + own * answers.weights[int(work[0, k]), row]
        if answers.is_convex:
            make_convex(voices, advice, answers.forecasts[row], weights)
        blend = size = 0.0
        for k in range(count):
            answers.weights[int(work[0, k]), row] = weights[k]
            blend += weights[k] * advice[k]
            size += abs(weights[k] * advice[k])
        offset = answers.forecasts[row] - blend
        answers.offsets[row] = (
            0.0 if answers.is_convex or abs(offset) <= size * 2.0**-44 else offset
        )
