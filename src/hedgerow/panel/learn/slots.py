"""Where each row belongs: its series, its learner, its cutoff and its horizon."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hedgerow._engine import kernel
from hedgerow._engine.driver import NO_SLOTS
from hedgerow.errors import InputError
from hedgerow.forecasters.bank import Bank
from hedgerow.io.frames import first_true
from hedgerow.io.limits import check_size
from hedgerow.io.times import BEFORE
from hedgerow.options import HORIZON, QUANTILE, Settings
from hedgerow.panel.keys import encode, encode_pairs
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import Placed, Rows
from hedgerow.panel.state import Track, padded


def place_rows(
    track: Track, rows: Rows, settings: Settings, bank: Bank
) -> tuple[Track, Placed, Order]:
    """`track` with any new keys, `rows` with their slots, and their order within each series."""
    uses_horizons, (known, series) = bank.uses_horizons, encode(track.series, rows.ids)
    check_size(series=len(known))
    track, cutoff = replace(track, series=known), rows.cutoff
    if cutoff is None:
        assert settings.horizon is not None
        cutoff, recent = _cutoffs_from_horizon(series, rows.time, settings.horizon, track.recent)
        track = replace(track, recent=recent)
    # Positive floats sort as their bits do.
    extra = [key.view(np.int64) for key in (rows.quantile, rows.claim) if key is not None]
    order = Order(series, cutoff, rows.time, *extra)
    _refuse_repeats(rows, order, order.repeats(cutoff, rows.time, *extra), settings)
    needs_ranks = uses_horizons or HORIZON in settings.by
    ranks = horizon_ranks(order, cutoff, rows.time) if needs_ranks else NO_SLOTS

    keys: dict[str, Any] = {}
    group, horizon = series, None
    if settings.pool:
        keys["pools"], group = encode(track.pools, rows.pools)
    lane = group
    if len(rows) and (settings.by or rows.quantile is not None):
        columns = rows.by.to_dict()
        if HORIZON in settings.by:
            columns.setdefault(HORIZON, pl.Series(ranks))
        if rows.quantile is not None:
            columns[QUANTILE] = pl.Series(rows.quantile)
        keys["splits"], split = encode(track.splits, pl.DataFrame(columns))
        keys["lanes"], lane = encode_pairs(track.lanes, group, split)
    seat = lane
    if settings.pool:
        keys["seats"], seat = encode_pairs(track.seats, lane, series)
    if uses_horizons:
        owner = seat if bank.recipe.shared else lane
        keys["horizons"], horizon = encode_pairs(track.horizons, owner, ranks)
        if len(track.pending) and track.pending.horizon is None:  # Its version had no use for them.
            lanes = track.pending.lane
            keys["horizons"], first = encode_pairs(keys["horizons"], lanes, np.zeros_like(lanes))
            keys["pending"] = replace(track.pending, horizon=first)
    keys["last_cutoff"] = padded(track.last_cutoff, len(known), BEFORE)
    keys["clock"] = padded(track.clock, len(keys.get("pools", known)), BEFORE)
    placed = rows.recast(
        Placed, cutoff=cutoff, series=series, group=group, lane=lane, seat=seat, horizon=horizon
    )
    return replace(track, **keys), placed, order


def _cutoffs_from_horizon(
    series: np.ndarray, times: np.ndarray, horizon: int, recent: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cutoff, `horizon` of its series' times earlier, and the new `recent`.

    `recent` holds (series, time) for the last `horizon` times of each series from earlier runs.
    A series' first rows get cutoffs before all real times.
    """
    if len(recent):
        series = np.concatenate([recent[:, 0], series])
        times = np.concatenate([recent[:, 1], times])
    order = Order(series, times)
    edges = order.edges
    cutoffs, keep = np.empty(len(times), np.int64), np.zeros(len(times), bool)
    distinct = np.empty(np.diff(edges).max(initial=0), np.int64)
    _look_back(edges, order.apply(times), min(horizon, len(times)), distinct, cutoffs, keep)
    kept = order.row_at(np.flatnonzero(keep))
    return order.undo(cutoffs)[len(recent) :], np.column_stack([series[kept], times[kept]])


def horizon_ranks(order: Order, cutoffs: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rank, from 0, of each time within its series and cutoff. `order` sorts by those three."""
    ranks = np.empty(order.size, np.int64)
    _rank(order.repeats(cutoffs), order.apply(times), ranks)
    return order.undo(ranks)


def _refuse_repeats(rows: Rows, order: Order, repeats: np.ndarray, settings: Settings) -> None:
    if repeats.any():
        first, second = order.row_at(first_true(repeats) + np.array([-1, 0]))
        raise InputError(
            "The series, {column!r} and cutoff are the same in {row} and {other}.",
            "drop one of them",
            "if they belong to different series or cutoffs, name those columns with {id_col} or "
            "{cutoff_col}",
            column=settings.time_col,
            row=rows.row(first, about=False),
            other=rows.row(second),
        )


@kernel
def _look_back(
    edges: np.ndarray,
    times: np.ndarray,
    horizon: int,
    distinct: np.ndarray,
    cutoffs: np.ndarray,
    keep: np.ndarray,
) -> None:
    for group in range(len(edges) - 1):
        start, stop, last = edges[group], edges[group + 1], -1
        for i in range(start, stop):
            if i == start or times[i] != times[i - 1]:
                last += 1
                distinct[last] = times[i]
            cutoffs[i] = distinct[last - horizon] if last >= horizon else BEFORE + 1 + last
        kept = 0
        for i in range(stop - 1, start - 1, -1):
            if kept == horizon:
                break
            if i == start or times[i] != times[i - 1]:
                keep[i] = True
                kept += 1


@kernel
def _rank(same_cutoff: np.ndarray, times: np.ndarray, ranks: np.ndarray) -> None:
    for i in range(len(times)):
        ranks[i] = ranks[i - 1] + (times[i] != times[i - 1]) if same_cutoff[i] else 0
