"""Checks of array arguments. Infinite values are caught by the driver, at no extra pass."""

import operator
from numbers import Integral
from typing import Any

import numpy as np

from hedgerow.errors import InputError

NOT_NUMBERS = (TypeError, ValueError, OverflowError)


def floats(values: Any) -> np.ndarray:
    """`values` as a contiguous float array, with NaN for a gap; else one of `NOT_NUMBERS`."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, floats(values.filled(0)))
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        _refuse_times(values)
    array = np.asarray(values)
    if array.dtype.kind in "cmM":
        raise TypeError(f"its type is {array.dtype}")
    if array.dtype == object and hasattr(values, "isna"):  # NumPy does not know pandas.NA
        array = np.where(values.isna(), np.nan, array)
    return np.asarray(array, np.float64, order="C")


def _refuse_times(table: Any) -> None:
    """Polars would hand over a column of dates as numbers, and it would pass for an expert."""
    for name, kind in zip(table.columns, table.dtypes, strict=True):
        if hasattr(kind, "is_temporal") and kind.is_temporal():
            raise TypeError(f"column {name!r} holds times, so leave it out")


def numbers(values: Any, name: str, shape: str) -> np.ndarray:
    """`values` as a contiguous float array, with one axis for each word of `shape`."""
    try:
        array = floats(values)
    except NOT_NUMBERS as error:
        raise InputError(
            f"{name} must hold numbers only, in the shape {shape}, with NaN for a gap: {error}"
        ) from None
    if array.ndim != len(shape.split()):
        raise InputError(f"{name} has the shape {array.shape}; it must be {shape}.")
    return array


def advice_and_outcomes(advice: Any, outcomes: Any) -> tuple[np.ndarray, np.ndarray]:
    """Both as numbers, with an outcome for each row of advice."""
    advice = numbers(advice, "advice", "(rounds, experts)")
    outcomes = numbers(outcomes, "outcomes", "(rounds,)")
    if len(outcomes) != len(advice):
        raise InputError(
            f"There are {len(advice)} rows of advice but {len(outcomes)} outcomes; "
            "give NaN for an outcome that is not known."
        )
    return advice, outcomes


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """`value` as an integer of `least` or more."""
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} is {value!r}; it must be a whole number, {least} or more.")
    return operator.index(value)


def first_outside(values: np.ndarray, low: float, high: float) -> list[int] | None:
    """The index of the first value that is NaN or does not lie from `low` to `high`, if any."""
    if not values.size or (low <= values.min() and values.max() <= high):
        return None
    return np.argwhere(~((values >= low) & (values <= high)))[0].tolist()


def prior_weights(prior: Any, experts: int) -> np.ndarray:
    """A weight for each expert; equal ones by default."""
    if experts == 0:
        raise InputError("There are no experts; give at least one column.")
    if prior is None:
        return np.ones(experts)
    weights = numbers(prior, "prior", "(experts,)")
    if len(weights) != experts or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(f"prior must be {experts} finite weights, none negative and not all 0.")
    return weights


def confidences(awake: Any, shape: tuple[int, ...]) -> np.ndarray:
    """How far each expert is awake, from 0 to 1."""
    values = numbers(awake, "awake", "(rounds, experts)" if len(shape) == 2 else "(experts,)")
    if values.shape != shape:
        raise InputError(f"awake has the shape {values.shape}; it must be {shape}.")
    if place := first_outside(values, 0, 1):
        raise InputError(f"awake{place} is not a confidence from 0 to 1.")
    return values
