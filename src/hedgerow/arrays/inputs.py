"""Checks of array arguments. Infinite values are caught by the driver, at no extra pass."""

import operator
from typing import Any

import numpy as np

from hedgerow.errors import InputError


def numbers(values: Any, name: str, shape: str) -> np.ndarray:
    """`values` as a contiguous float array, with one axis for each word of `shape`."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex numbers have no order")
        if isinstance(values, np.ma.MaskedArray):
            values = values.astype(np.float64).filled(np.nan)
        array = np.asarray(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers only, in the shape {shape}, with NaN for a gap: {error}"
        ) from None
    if array.ndim != len(shape.split()):
        raise InputError(f"{name} has the shape {array.shape}; it must be {shape}.")
    return array


def whole_number(value: Any, name: str) -> int:
    """`value` as an integer of 1 or more."""
    if not hasattr(value, "__index__") or value < 1:
        raise InputError(f"{name} is {value!r}; it must be a whole number, 1 or more.")
    return operator.index(value)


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
    if values.size and not (values.min() >= 0 and values.max() <= 1):
        place = np.argwhere(~((values >= 0) & (values <= 1)))[0]
        raise InputError(f"awake{place.tolist()} is not a confidence from 0 to 1.")
    return values
