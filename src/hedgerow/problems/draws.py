"""Random numbers that depend only on a key and a count, so that no generator need be stored."""

from typing import Any

import numpy as np

from hedgerow._engine import inline
from hedgerow.errors import InputError
from hedgerow.rules.helpers.voting import scramble


def key_of(seed: Any) -> int:
    """A well-mixed key for this seed; for None, a fresh one from the operating system."""
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed is {seed!r}; it must be a whole number, 0 or more, or None.")
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64).view(np.int64)[0])


@inline
def uniform(key: int, count: int) -> float:
    """Output number `count` of SplitMix64 (Steele, Lea and Flood 2014), scaled to [0, 1)."""
    bits = scramble(np.uint64(key) + np.uint64(count + 1) * np.uint64(0x9E3779B97F4A7C15))
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@inline
def pick(weights: np.ndarray, point: float) -> int:
    """The index whose stretch of the summed weights holds `point`; never one without weight."""
    last = 0
    for k in range(len(weights)):
        point -= weights[k]
        if point < 0:
            return k
        last = k if weights[k] > 0 else last
    return last
