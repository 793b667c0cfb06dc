"""A track's bank of learners: built from the settings, restored from the state, and grown."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow import losses
from hedgerow.errors import InputError
from hedgerow.forecasters.bank import Bank, Recipe
from hedgerow.options import POINTS, QUANTILES, Settings
from hedgerow.panel.state import Track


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
    raise InputError('The probabilities of classes take loss="log" or loss="brier".')


def recipe_for(settings: Settings, kind: str = POINTS) -> Recipe:
    return Recipe(
        settings.rule,
        loss_for(settings, kind),
        gradient=settings.gradient,
        pooled=bool(settings.pool),
        levels=settings.level if kind == POINTS else (),
        seed=settings.seed,
    )


def open_bank(track: Track, experts: Sequence[str], settings: Settings, kind: str) -> Bank:
    """The track's bank with a column for each of `experts`. Grow it, which copies, before use."""
    recipe = recipe_for(settings, kind)
    if not track.experts:
        return Bank(recipe, _prior(experts, settings))
    bank = Bank(recipe, _prior(track.experts, settings))
    is_format_1 = any(name.startswith("forecaster.") for name in track.bank)
    bank = bank.restored(track.bank, None if is_format_1 else bank.versions)
    if len(experts) == len(track.experts):
        return bank
    return bank.with_experts(positions(track.experts, experts), _prior(experts, settings))


def positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    place = {name: k for k, name in enumerate(among)}
    return np.array([place[name] for name in names], np.int64)


def _prior(experts: Sequence[str], settings: Settings) -> np.ndarray:
    return np.array([settings.prior.get(name, 1.0) for name in experts])
