"""Who and when: the slots, cutoffs and order of a run's new rounds, checked against the state."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hedgerow.io.limits import check_size
from hedgerow.io.times import BEFORE, NEVER
from hedgerow.options import HORIZON, Settings
from hedgerow.panel.keys import encode
from hedgerow.panel.lanes import assign_slots, group_count
from hedgerow.panel.layouts.base import Part
from hedgerow.panel.ordering import Order
from hedgerow.panel.refusals import refuse_passed, refuse_repeats
from hedgerow.panel.sheet import Sheet
from hedgerow.panel.state import Keys, Slots, Track
from hedgerow.panel.timing import cutoffs_from_horizon, horizon_ranks


class Clocks(NamedTuple):
    """Where a run leaves each group (a series, or a pool) in time."""

    before: np.ndarray  # its clock before the run
    arrival: np.ndarray  # when it first sees what the run brings
    after: np.ndarray  # its clock after the run


class Placed(NamedTuple):
    """The new rounds' places, and the parts of the next state that follow from them alone."""

    slots: Slots
    cutoff: np.ndarray
    order: Order  # by series, cutoff, time and quantile level
    present: np.ndarray  # the series that have rounds
    keys: Keys
    last_cutoff: np.ndarray
    clocks: Clocks
    recent: np.ndarray


def place_rounds(
    track: Track,
    sheet: Sheet,
    part: Part,
    settings: Settings,
    now: int | None,
    opening: int | None,
    uses_horizons: bool,
) -> Placed:
    series_keys, series = encode(track.keys.series, sheet.ids)
    check_size(series=len(series_keys))
    cutoff, recent = sheet.cutoff, track.recent
    if cutoff is None:
        assert settings.horizon is not None
        cutoff, recent = cutoffs_from_horizon(series, sheet.time, settings.horizon, recent)

    # Positive floats sort as their bits do.
    extra = [key.view(np.int64) for key in (part.quantiles, part.classes) if key is not None]
    within_series = (cutoff, sheet.time, *extra)
    order = Order(series, *within_series)
    refuse_repeats(sheet, order, order.repeats(*within_series), settings)
    needs_ranks = uses_horizons or HORIZON in settings.by
    ranks = horizon_ranks(order, cutoff, sheet.time) if needs_ranks else None
    keys = replace(track.keys, series=series_keys)
    keys, slots = assign_slots(keys, settings, sheet, series, ranks, part.quantiles, uses_horizons)

    last_cutoff = _padded(track.last_cutoff, len(series_keys))
    clock = _padded(track.clock, group_count(keys))
    if len(track.clock):
        refuse_passed(sheet, cutoff, last_cutoff[series], clock[slots.group])
    firsts, lasts = order.row_at(order.starts), order.row_at(order.edges[1:] - 1)
    present = series[firsts]
    last_cutoff[present] = cutoff[lasts]
    if settings.pool:
        clocks = _advance(clock, slots.group, cutoff, cutoff, now, opening)
    else:
        clocks = _advance(clock, present, cutoff[firsts], cutoff[lasts], now, opening)
    return Placed(slots, cutoff, order, present, keys, last_cutoff, clocks, recent)


def _padded(times: np.ndarray, size: int) -> np.ndarray:
    return np.append(times, np.full(size - len(times), BEFORE))


def _advance(
    before: np.ndarray,
    groups: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    now: int | None,
    opening: int | None,
) -> Clocks:
    """Move each of `groups` from its `first` cutoff to its `last`. A group may be named often.

    A group without forecasts in this run sees the outcomes at the run's first cutoff, and learns
    them on its return, since it may be behind the others. A run without any forecasts moves
    every clock to `now`. In a shard, `opening` is the first cutoff of the whole run.
    """
    if not len(groups) and opening is None:
        after = before if now is None else np.maximum(before, now)
        return Clocks(before, after, after)
    arrival, after = np.full(len(before), NEVER), before.copy()
    np.minimum.at(arrival, groups, first)
    np.maximum.at(after, groups, last)
    arrival[arrival == NEVER] = arrival.min() if opening is None else opening
    return Clocks(before, np.maximum(arrival, before), after)
