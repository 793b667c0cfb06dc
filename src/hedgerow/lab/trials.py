"""What the experiments share: naming rules, tuning them to a length, and averaging runs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.arrays.replay import play
from hedgerow.errors import InputError


def labelled(rules: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    """Rules by label. Those in a list are labelled by their name or their parameters."""
    if not isinstance(rules, Mapping | list | tuple):
        rules = [rules]
    if not rules:
        raise InputError("There are no rules to compare; give at least one.")
    if isinstance(rules, Mapping):
        return dict(rules)
    return {getattr(rule, "__name__", str(rule)): rule for rule in rules}


def tuned(rule: Any, rounds: int) -> Any:
    """A rule that must know the number of rounds is given as a function of it."""
    return rule(rounds) if callable(rule) and not isinstance(rule, type) else rule


def final_regret(losses: np.ndarray, rule: Any) -> float:
    return float(play(losses, rule, keep_weights=False).regret[-1])


def summarised(regrets: Sequence[float]) -> dict[str, float]:
    """The mean and its standard error, which is NaN for a single run."""
    spread = float(np.std(regrets, ddof=1)) if len(regrets) > 1 else math.nan
    return {"regret": float(np.mean(regrets)), "standard_error": spread / math.sqrt(len(regrets))}
