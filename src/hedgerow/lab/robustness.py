"""The price of robustness: what each rule pays on easy data for its safety on hard data."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from hedgerow.arrays.inputs import whole_number
from hedgerow.errors import InputError
from hedgerow.lab import sequences
from hedgerow.lab.adversaries import adversary
from hedgerow.lab.trials import final_regret, labelled, summarised, tuned
from hedgerow.rules.hedge import Hedge
from hedgerow.rules.stacked import Stacked


def safe_hedge(rounds: int) -> Hedge:
    """Hedge at the rate that is best for the worst case of this length."""
    return Hedge(rounds=rounds)


def hedged_leader(rounds: int) -> Stacked:
    """Safe Hedge over two experts: Follow the Leader, and safe Hedge.

    It looks like the best of both. But its top learns at a rate of order 1 / sqrt(rounds), too
    slowly to drop a member that trails by sqrt(rounds), so it pays that order on easy data too.
    """
    return Stacked(["ftl", safe_hedge(rounds)], top=safe_hedge(rounds))


RULES: dict[str, Any] = {
    "ftl": "ftl",
    "hedge:eta=1": Hedge(eta=1.0),
    "safe_hedge": safe_hedge,
    "hedged_leader": hedged_leader,
    **{name: name for name in ("small_loss", "variance", "adahedge", "flipflop", "llr", "squint")},
}

FIXED: dict[str, Callable[..., np.ndarray]] = {
    "perfect_expert": sequences.perfect_expert,
    "alternating": sequences.alternating,
    **{f"flipflop_{n}": functools.partial(sequences.flipflop, n) for n in range(1, 5)},
    "middle_rate": sequences.middle_rate,
}
RANDOM: dict[str, Callable[..., np.ndarray]] = {
    "bernoulli": sequences.bernoulli,
    "switching": sequences.switching,
    "opposite_experts": sequences.opposite_experts,
}
DATA = ("perfect_expert", "bernoulli", "flipflop_2", "opposite_experts", "alternating", "adversary")


def sequence(name: str, rounds: int, seed: int = 0) -> np.ndarray:
    """A classic table of losses, by name."""
    if name in FIXED:
        return FIXED[name](rounds)
    if name in RANDOM:
        return RANDOM[name](rounds, seed=seed)
    raise InputError(
        f"There is no sequence {name!r}. Choose from: {', '.join(FIXED | RANDOM)}; "
        "the price of robustness also takes adversary."
    )


def price_of_robustness(
    rules: Sequence[Any] | Mapping[str, Any] | None = None,
    data: Sequence[str] = DATA,
    rounds: Sequence[int] = (1_000, 10_000),
    repeats: int = 50,
    seed: int = 0,
) -> pl.DataFrame:
    """The final `regret` of each `rule` on each kind of `data`, for each number of `rounds`.

    Random data are drawn `repeats` times, the same for every rule, which gives a `standard_error`.
    `growth` is the power of the rounds with which regret grew from the shortest game to the
    longest: about 0 if it is bounded, 1/2 for a square root, 1 if linear. Regret below 1 counts
    as 1 there. A rule may be a function of the number of rounds, such as `safe_hedge`.
    """
    contenders = labelled(RULES if rules is None else rules)
    kinds = [data] if isinstance(data, str) else list(dict.fromkeys(data))
    lengths = sorted(set(np.atleast_1d(rounds).tolist()))
    whole_number(repeats, "repeats")
    if not kinds or not lengths:
        raise InputError("Give at least one kind of data and one number of rounds.")
    for length in lengths:
        whole_number(length, "rounds")
    rows = [
        {"rule": name, "data": kind, "rounds": length}
        | summarised(_regrets(tuned(rule, length), kind, length, repeats, seed))
        for name, rule in contenders.items()
        for kind in kinds
        for length in lengths
    ]
    size, length = pl.col("regret").clip(1).log(), pl.col("rounds").log()
    growth = (size.last() - size.first()) / (length.last() - length.first())
    return pl.DataFrame(rows).with_columns(growth=growth.over("rule", "data")).fill_nan(None)


def _regrets(rule: Any, kind: str, rounds: int, repeats: int, seed: int) -> list[float]:
    if kind == "adversary":
        return [final_regret(adversary(rule, rounds), rule)]
    seeds = range(seed * repeats, (seed + 1) * repeats) if kind in RANDOM else [seed]
    return [final_regret(sequence(kind, rounds, each), rule) for each in seeds]
