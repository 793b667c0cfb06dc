"""The bank that holds a track's learners: its recipe, and how it follows the track's experts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow import losses
from hedgerow._engine.driver import NO_SLOTS, Rounds
from hedgerow.errors import InputError
from hedgerow.forecasters.bank import Bank, Recipe
from hedgerow.forecasters.sharing import commons
from hedgerow.options import CLASSES, POINTS, QUANTILE, QUANTILES, Settings
from hedgerow.panel.edits import Edits
from hedgerow.panel.keys import positions
from hedgerow.panel.rows import Pending
from hedgerow.panel.state import State, Track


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
    if settings.trust and (not shares or hasattr(recipe.loss, "accept_advice")):
        raise InputError(
            "Only the rules auto and convex leave out a model that departs from the others, and "
            "not for labels or probabilities. So {trust} would do nothing.",
            "leave out {trust} (in a rebuild, reset that option)",
        )
    return replace(recipe, shared=shares and settings.pool is not False and kind != CLASSES)


def reads_features(settings: Settings) -> bool:
    return getattr(recipe_for(settings).acting_rule, "shares", False)


def shares_across_shards(settings: Settings) -> bool:
    return recipe_for(settings).shared and not settings.pool_columns


def new_bank(experts: Sequence[str], settings: Settings, kind: str) -> Bank:
    prior = [settings.prior.get(name, 1.0) for name in experts]
    return Bank(recipe_for(settings, kind), prior, [name in settings.trust for name in experts])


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
    wider = new_bank(experts, settings, kind)
    return track, bank.with_experts(places, wider.prior, wider.trusted)


def grown(bank: Bank, track: Track) -> Bank:
    """A copy of `bank` with a learner for each of the track's slots."""
    lanes = len(track.lanes) or len(track.clock)
    return bank.grown(lanes, len(track.seats) or lanes, len(track.horizons))


def lane_quantiles(track: Track) -> np.ndarray | None:
    return (
        track.splits[QUANTILE].to_numpy()[track.lanes[:, 1]] if QUANTILE in track.splits else None
    )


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
