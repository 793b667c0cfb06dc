"""Checks of a game's payoffs, and of when to stop solving it."""

import math
from collections.abc import Sized
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine.experts import LARGEST
from hedgerow.arrays.inputs import NOT_NUMBERS, floats, whole_number
from hedgerow.errors import InputError

_FINEST = 1e-13  # of the payoff range; a smaller gap is lost in rounding


class Payoffs(NamedTuple):
    values: np.ndarray
    centre: float
    spread: float
    """The largest payoff less the smallest; 1 if all are equal."""


def payoff_matrix(payoffs: Any) -> Payoffs:
    values = _as_array(payoffs)
    if values.ndim != 2:
        raise InputError(f"payoffs has the shape {values.shape}; it must be (rows, columns).")
    return _measured(values)


def payoff_tables(payoffs: Any) -> Payoffs:
    values = _as_array(payoffs)
    if values.ndim < 3 or len(values) != values.ndim - 1:
        raise InputError(
            f"payoffs has the shape {values.shape}; it must hold a table for each player, with an "
            "axis for each player's actions. For two players give [row_payoffs, column_payoffs]."
        )
    return _measured(values)


def _as_array(payoffs: Any) -> np.ndarray:
    try:
        return floats(payoffs)
    except NOT_NUMBERS as error:
        _refuse_ragged(payoffs, "payoffs")
        raise InputError(f"payoffs must be a full table of numbers: {error}") from None


def _refuse_ragged(rows: Any, name: str) -> None:
    if not isinstance(rows, list | tuple):
        return
    sizes = [len(row) if isinstance(row, Sized) and not isinstance(row, str) else 1 for row in rows]
    for number, size in enumerate(sizes):
        if size != sizes[0]:
            raise InputError(
                f"The payoffs are ragged: {name}[{number}] has length {size}, but {name}[0] has "
                f"length {sizes[0]}. Give a payoff for every pair of actions."
            )
        _refuse_ragged(rows[number], f"{name}[{number}]")


def _measured(values: np.ndarray) -> Payoffs:
    if not values.size:
        raise InputError(f"payoffs has the shape {values.shape}; each player needs an action.")
    low, high = float(values.min()), float(values.max())
    if not -LARGEST <= low <= high <= LARGEST:
        place = np.argwhere(~(np.abs(values) <= LARGEST))[0]
        raise InputError(
            f"payoffs{place.tolist()} is {values[tuple(place)]}; "
            "every payoff must be a finite number, within 1e60."
        )
    return Payoffs(values, (low + high) / 2, (high - low) or 1.0)


def tolerance(tol: Any, payoffs: Payoffs, default_share: float) -> float:
    if tol is None:
        return default_share * payoffs.spread
    if not (isinstance(tol, Real) and 0 < float(tol) < math.inf):
        raise InputError(f"tol is {tol!r}; it must be a number above 0, in the payoffs' unit.")
    if float(tol) < _FINEST * payoffs.spread:
        raise InputError(
            f"tol is {tol!r}, which is lost in the rounding of these payoffs; "
            f"ask for more than {_FINEST * payoffs.spread:.2g}."
        )
    return float(tol)


def round_limit(max_rounds: Any, payoffs: Payoffs) -> int:
    """By default a small game gets more rounds, as they are cheaper."""
    if max_rounds is None:
        return max(1_000_000, 20_000_000_000 // (payoffs.values.size + 2000))
    return whole_number(max_rounds, "max_rounds")


def batch_size(payoffs: Payoffs) -> int:
    """Rounds in one compiled call: few enough that an interrupt is soon noticed."""
    return 1 + 500_000_000 // (payoffs.values.size + 2000)


def unfinished(gap: float, tol: float, rounds: int) -> InputError:
    cause = "After {played} rounds the gap is {gap:.3g}, above the tolerance of {limit:.3g}."
    remedies = "allow more rounds with {max_rounds}", "a larger gap with {tol}"
    return InputError(cause, *remedies, played=rounds, gap=gap, limit=tol)
