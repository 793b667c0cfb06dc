"""A track's bank of learners: built from the settings, restored from the state, and grown."""

from collections.abc import Sequence

import numpy as np

from hedgerow import losses
from hedgerow.forecasters.bank import Bank, Recipe
from hedgerow.tables.settings import Settings
from hedgerow.tables.state import Track


def recipe_for(settings: Settings, quantiles: bool = False) -> Recipe:
    return Recipe(
        settings.rule,
        losses.Pinball(0.5) if quantiles else settings.loss,
        gradient=settings.gradient,
        pooled=bool(settings.pool),
        levels=() if quantiles else settings.level,
        seed=settings.seed,
    )


def open_bank(track: Track, experts: Sequence[str], settings: Settings, quantiles: bool) -> Bank:
    """The track's bank with a column for each of `experts`. Grow it, which copies, before use."""
    recipe = recipe_for(settings, quantiles)
    if not track.experts:
        return Bank(recipe, _prior(experts, settings))
    bank = Bank(recipe, _prior(track.experts, settings)).restored(dict(track.bank))
    if len(experts) == len(track.experts):
        return bank
    return bank.with_experts(positions(track.experts, experts), _prior(experts, settings))


def positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    place = {name: k for k, name in enumerate(among)}
    return np.array([place[name] for name in names], np.int64)


def _prior(experts: Sequence[str], settings: Settings) -> np.ndarray:
    return np.array([settings.prior.get(name, 1.0) for name in experts])
