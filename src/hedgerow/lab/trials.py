"""What the experiments share: naming rules, tuning them to a length, and averaging runs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.arrays.replay import combine, play
from hedgerow.errors import InputError, RoundError
from hedgerow.forecasters.recipe import resolve_rule
from hedgerow.rules.base import Rule
from hedgerow.rules.hedge import Hedge
from hedgerow.rules.helpers.voting import VotingRule
from hedgerow.rules.stacked import Stacked

Rules = Sequence[Any] | Mapping[str, Any]


def safe_hedge(rounds: int) -> Hedge:
    """Hedge at the rate that is best for the worst case of this length."""
    return Hedge(rounds=rounds)


def hedged_leader(rounds: int) -> Stacked:
    """Safe Hedge over two experts: Follow the Leader, and safe Hedge.

    It looks like the best of both. But its top learns at a rate of order 1 / sqrt(rounds), too
    slowly to drop a member that trails by sqrt(rounds), so it pays that order on easy data too.
    """
    return Stacked(["ftl", safe_hedge(rounds)], top=safe_hedge(rounds))


_TUNED = {"safe_hedge": safe_hedge, "hedged_leader": hedged_leader}


def labelled(rules: Rules) -> dict[str, Any]:
    """Rules by label. Those in a list are labelled by their name or their parameters."""
    if not isinstance(rules, Mapping | list | tuple):
        rules = [rules]
    if not rules:
        raise InputError("There are no rules to compare; give at least one.")
    if not isinstance(rules, Mapping):
        rules = {getattr(rule, "__name__", str(rule)): rule for rule in rules}
    # Resolved now, so that a misspelt rule is refused before any other is played.
    return {
        label: (_TUNED.get(rule) or resolve_rule(rule)) if isinstance(rule, str) else rule
        for label, rule in rules.items()
    }


def tuned(rule: Any, rounds: int) -> Rule:
    """A rule that must know the number of rounds is given as a function of it."""
    rule = _TUNED.get(rule, rule) if isinstance(rule, str) else rule
    return resolve_rule(rule(rounds) if callable(rule) and not isinstance(rule, type) else rule)


def regret_path(losses: np.ndarray, rule: Any) -> np.ndarray:
    """The regret after each round. NaN where a rule that votes cannot play these losses."""
    rule = tuned(rule, len(losses))
    if not isinstance(rule, VotingRule):
        return play(losses, rule, keep_weights=False).regret
    undefined = np.full(len(losses), math.nan)
    if not ((losses == 0) | (losses == 1) | np.isnan(losses)).all():
        return undefined
    # An expert with loss 1 votes for the wrong label. A tie is lost under just one of the two
    # outcomes, so the mean of both games is what a fair coin would make the rule expect.
    try:
        runs = [
            combine(abs(losses - y), np.full(len(losses), y), rule, "zero_one", keep_weights=False)
            for y in (0.0, 1.0)
        ]
    except RoundError:  # Halving has lost its last expert.
        return undefined
    return (runs[0].regret + runs[1].regret) / 2


def final_regret(losses: np.ndarray, rule: Any) -> float:
    return float(regret_path(losses, rule)[-1])


def summarised(regrets: Sequence[float]) -> dict[str, float]:
    """The mean and its standard error, which is NaN for a single run."""
    spread = float(np.std(regrets, ddof=1)) if len(regrets) > 1 else math.nan
    return {"regret": float(np.mean(regrets)), "standard_error": spread / math.sqrt(len(regrets))}
