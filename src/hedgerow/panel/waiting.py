"""The life of a pending forecast: it joins a run, gets its outcome, and is learned or expires."""

from typing import TypeVar

import numpy as np

from hedgerow.panel.learners import positions
from hedgerow.panel.placing import Clocks
from hedgerow.panel.state import Issued, Pending, Slots, Timeline, Track

Columns = TypeVar("Columns", Slots, Timeline, Issued)


def join(pending: Columns, new: Columns) -> Columns:
    if not len(pending[0]):
        return new
    joined: list[np.ndarray] = []
    for earlier, later in zip(pending, new, strict=True):
        # Fields that are one array stay one array, which later steps take as a short cut.
        twins = (
            both
            for both, first, second in zip(joined, pending, new, strict=False)
            if second is later and np.array_equal(first, earlier)
        )
        twin = next(twins, None)
        joined.append(np.concatenate([earlier, later]) if twin is None else twin)
    return type(new)(*joined)


def pending_of(track: Track, experts: tuple[str, ...], memo_size: int) -> Pending:
    """The track's pending forecasts, with a column of advice for each of `experts`."""
    if track.pending is None:
        none = np.empty(0, np.int64)
        issued = Issued(np.empty((0, len(experts))), np.empty(0), np.empty((0, memo_size)))
        return Pending(Slots(*[none] * 5), Timeline(none, none, none, none, np.empty(0)), issued)
    issued = track.pending.issued
    if len(experts) == len(track.experts):
        return track.pending
    advice = np.full((len(issued.advice), len(experts)), np.nan)
    advice[:, positions(track.experts, experts)] = issued.advice
    return track.pending._replace(issued=issued._replace(advice=advice))


def date_arrivals(timeline: Timeline, pending: Pending, clocks: Clocks, dated: bool) -> Timeline:
    """An outcome that is first seen after its time is known from this run's cutoff.

    With a column of times (`dated`), those since the run before are taken at their word.
    """
    outcome, group = pending.timeline.outcome, pending.slots.group
    rows = np.flatnonzero(np.isnan(outcome) & ~np.isnan(timeline.outcome[: len(outcome)]))
    if dated:
        rows = rows[timeline.known[rows] <= clocks.before[group[rows]]]
    if not len(rows):
        return timeline
    known = timeline.known.copy()
    known[rows] = np.maximum(known[rows], clocks.arrival[group[rows]])
    return timeline._replace(known=known)


def is_due(timeline: Timeline, groups: np.ndarray, clocks: Clocks) -> np.ndarray:
    """Whether each forecast is learned from in this run."""
    return _is_usable(timeline) & (timeline.known <= clocks.after[groups])


def still_waiting(
    carried: np.ndarray,
    store: Issued,
    due: np.ndarray,
    slots: Slots,
    timeline: Timeline,
    clocks: Clocks,
) -> tuple[np.ndarray, Pending, int]:
    """Of the `carried` rows: those that stay pending, their record, and how many expired."""
    # A forecast that no expert answered has nothing to learn from.
    stays = ~due[carried] & ~np.isnan(store.forecast)
    unlearned = np.count_nonzero(stays)
    if len(timeline.deadline):
        now = np.maximum(clocks.arrival, clocks.after)[slots.group[carried]]
        stays &= _is_usable(_take(timeline, carried)) | (timeline.deadline[carried] >= now)
    rows = carried[stays]
    pending = Pending(_take(slots, rows), _take(timeline, rows), _take(store, stays))
    return rows, pending, int(unlearned - len(rows))


def _is_usable(timeline: Timeline) -> np.ndarray:
    """Whether a forecast has an outcome that is known before it expires."""
    usable = ~np.isnan(timeline.outcome)
    if len(timeline.deadline):
        usable &= timeline.known <= timeline.deadline
    return usable


def _take(columns: Columns, rows: np.ndarray) -> Columns:
    return type(columns)(*(each[rows] if len(each) else each.copy() for each in columns))
