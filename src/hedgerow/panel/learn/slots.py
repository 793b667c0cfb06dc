"""Which learner each row belongs to, and the bank that holds a track's learners."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hedgerow import losses
from hedgerow._engine.driver import NO_SLOTS, Rounds
from hedgerow.errors import InputError
from hedgerow.forecasters.bank import Bank, Recipe
from hedgerow.forecasters.sharing import commons
from hedgerow.io.frames import first_true
from hedgerow.io.limits import check_size
from hedgerow.io.times import BEFORE
from hedgerow.options import CLASSES, HORIZON, POINTS, QUANTILE, QUANTILES, Settings
from hedgerow.panel.edits import Edits
from hedgerow.panel.keys import encode, encode_pairs
from hedgerow.panel.learn.horizons import cutoffs_from_horizon, horizon_ranks
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import Pending, Placed, Rows
from hedgerow.panel.state import State, Track, padded


def loss_for(settings: Settings, kind: str) -> Any:
    """The loss of one round of this kind of forecast."""
    loss = losses.resolve(settings.loss)
    if kind == POINTS:
        return loss
    if kind == QUANTILES:
        return losses.Pinball(0.5)
    if isinstance(loss, losses.Log):
        return losses.ClassLog()
    if isinstance(loss, losses.Brier | losses.Square):
        return losses.ClassBrier()
    raise InputError(
        "The probabilities of classes have a loss of their own.",
        'pass {loss:"log"} or {loss:"brier"}',
    )


def recipe_for(settings: Settings, kind: str = POINTS) -> Recipe:
    recipe = Recipe(
        settings.rule,
        loss_for(settings, kind),
        gradient=settings.gradient,
        pooled=bool(settings.pool),
        levels=settings.level if kind == POINTS else (),
        seed=settings.seed,
        features=len(settings.features),
    )
    shares = getattr(recipe.acting_rule, "shares", False)
    if settings.features and not shares:
        raise InputError(
            "Only the rules auto and convex read features, and not for labels.",
            "leave out {features} (in a rebuild, reset that option)",
            "name the columns in {ignore} in its place",
        )
    return replace(recipe, shared=shares and settings.pool is not False and kind != CLASSES)


def reads_features(settings: Settings) -> bool:
    return getattr(recipe_for(settings).acting_rule, "shares", False)


def shares_across_shards(settings: Settings) -> bool:
    return recipe_for(settings).shared and not settings.pool_columns


def new_bank(experts: Sequence[str], settings: Settings, kind: str) -> Bank:
    return Bank(recipe_for(settings, kind), [settings.prior.get(name, 1.0) for name in experts])


def is_outdated(state: State, settings: Settings) -> bool:
    """Whether any of it was learned by another version of its rule."""
    return any(
        new_bank(track.experts, settings, kind).is_outdated(track.versions)
        for kind, track in state.tracks.items()
        if track.bank
    )


def open_track(
    track: Track, newcomers: Sequence[str], settings: Settings, kind: str, edits: Edits
) -> tuple[Track, Bank]:
    """`track` and its bank, with a column for each expert. To use the bank, take it `grown`."""
    experts = edits.in_order({*track.experts, *newcomers})
    bank = new_bank(track.experts or experts, settings, kind)
    if track.bank:
        bank = bank.restored(dict(track.bank), track.versions)
        if bank.is_outdated(track.versions):
            track = replace(track, pending=_with_new_memos(track, bank), commons={})
    if not track.experts or experts == track.experts:
        return replace(track, experts=experts), bank
    places = positions(track.experts, experts)

    def widened(by_expert: np.ndarray, fill: float) -> np.ndarray:
        wide = np.full((len(by_expert), len(experts)), fill, by_expert.dtype)
        wide[:, places] = by_expert if len(by_expert) else fill
        return wide

    pending = track.pending
    track = replace(
        track,
        experts=experts,
        pending=replace(pending, advice=widened(pending.advice[:], np.nan)) if pending else pending,
        commons={
            name: commons.restored(arrays).with_experts(places, len(experts)).arrays()
            for name, arrays in track.commons.items()
        },
        advice_sizes=widened(track.advice_sizes, np.nan),
        streaks=widened(track.streaks, 0),
    )
    return track, bank.with_experts(places, new_bank(experts, settings, kind).prior)


def place_rows(
    track: Track, rows: Rows, settings: Settings, bank: Bank
) -> tuple[Track, Placed, Order]:
    """`track` with any new keys, `rows` with their slots, and their order within each series."""
    uses_horizons, (known, series) = bank.uses_horizons, encode(track.series, rows.ids)
    check_size(series=len(known))
    track, cutoff = replace(track, series=known), rows.cutoff
    if cutoff is None:
        assert settings.horizon is not None
        cutoff, recent = cutoffs_from_horizon(series, rows.time, settings.horizon, track.recent)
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


def grown(bank: Bank, track: Track) -> Bank:
    """A copy of `bank` with a learner for each of the track's slots."""
    lanes = len(track.lanes) or len(track.clock)
    return bank.grown(lanes, len(track.seats) or lanes, len(track.horizons))


def lane_quantiles(track: Track) -> np.ndarray | None:
    return (
        track.splits[QUANTILE].to_numpy()[track.lanes[:, 1]] if QUANTILE in track.splits else None
    )


def positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    place = {name: k for k, name in enumerate(among)}
    return np.array([place[name] for name in names], np.int64)


def _with_new_memos(track: Track, bank: Bank) -> Pending:
    """The pending rows as they were issued, with the memos that today's rule would have kept."""
    rows, quantiles = track.pending, lane_quantiles(track)
    if not len(rows):
        return rows
    horizons = rows.horizon if bank.uses_horizons and rows.horizon is not None else NO_SLOTS
    rounds = Rounds(rows.advice[:], rows.outcome, rows.seat, horizons)
    return replace(
        rows, memo=bank.renewed_memos(rows.memo[:], track.versions, rounds, rows.lane, quantiles)
    )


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
