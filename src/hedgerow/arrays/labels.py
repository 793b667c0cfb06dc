"""Labels of any kind, as the floats that compiled code compares."""

import hashlib
import math
from numbers import Real
from typing import Any, Self

import numpy as np

from hedgerow.errors import InputError

_EXACT = 2**53
_HASH_BITS = 43
_FIRST_CODE = int(np.float64(2.0**64).view(np.int64))  # above exact numbers; all end below 1e60


class Labels:
    """Codes that depend on the label alone, and so on no other row, column or run.

    A number is its own code, and None, NaN and "" have NaN. Any other label gets its first two
    bytes followed by a hash, so "ham" sorts before "spam" as 0 does before 1. The object is needed
    only to decode.

    >>> labels = Labels()
    >>> labels.decode(labels.encode(["spam", None, "ham"], "outcomes"))
    array(['spam', None, 'ham'], dtype=object)
    """

    def __init__(self) -> None:
        self._labels: dict[float, Any] = {}
        self._number_type: np.dtype | None = None
        self._has_text = False

    @property
    def known(self) -> list[Any]:
        """The labels so far that are not their own code."""
        return [self._labels[code] for code in sorted(self._labels)]

    def to_json(self) -> dict[str, Any]:
        numbers = self._number_type
        return {"known": self.known, "numbers": None if numbers is None else numbers.str}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        labels = cls()
        for label in data["known"]:
            labels.encode_one(_hashable(label), "a stored label")
        if data["numbers"]:
            labels.encode(np.zeros(1, data["numbers"]), "a stored label")
        return labels

    def encode(self, values: Any, name: str) -> np.ndarray:
        """The codes of `values`, in their shape. Messages call them `name`."""
        array = _as_array(values)
        if array.dtype.kind in "biuf":
            codes = np.asarray(array, np.float64, order="C")
            largest = np.fmax.reduce(np.abs(codes), axis=None, initial=-1.0)
            if largest < _EXACT:
                self._admit({}, array.dtype if largest >= 0 else None, name)
                return codes
        cells = array.ravel().tolist()
        try:
            code_of = {label: _code(label) for label in dict.fromkeys(cells)}
        except TypeError as error:
            raise InputError(
                f"{name} must hold one label in each cell, in rows of equal length: {error}"
            ) from None
        numbers = [label for label, code in code_of.items() if abs(code) < _EXACT]
        hashed = {label: code for label, code in code_of.items() if _EXACT < code < math.inf}
        self._admit(hashed, np.array(numbers).dtype if numbers else None, name)
        return np.fromiter(map(code_of.get, cells), np.float64, len(cells)).reshape(array.shape)

    def encode_one(self, label: Any, name: str) -> float:
        """The code of a single label, even of one that is a tuple."""
        return float(self.encode(np.fromiter([label], object), name)[0])

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Numbers in the type first met, or as floats with NaN; other labels with None."""
        if self._labels or self._number_type is None:
            distinct, places = np.unique(codes, return_inverse=True)
            return np.fromiter(map(self._label, distinct.tolist()), object)[places]
        with np.errstate(invalid="ignore", over="ignore"):
            numbers = codes.astype(self._number_type)
        return numbers if (numbers == codes).all() else codes

    def _label(self, code: float) -> Any:
        if code != code:
            return None
        return self._labels.get(code, int(code) if code.is_integer() else code)

    def _admit(self, codes: dict[Any, float], number_type: np.dtype | None, name: str) -> None:
        """Note new labels, or refuse them all."""
        has_text = self._has_text or any(isinstance(label, str) for label in codes)
        number_type = number_type if self._number_type is None else self._number_type
        if has_text and number_type is not None:
            raise InputError(
                f"With {name}, the labels are partly text and partly numbers, which never match. "
                "Give advice and outcomes in one kind, with None for a gap."
            )
        new: dict[float, Any] = {}
        for label, code in codes.items():
            owner = self._labels[code] if code in self._labels else new.setdefault(code, label)
            if owner != label:
                raise InputError(f"The labels {owner!r} and {label!r} share a code; rename one.")
        self._labels |= new
        self._has_text, self._number_type = has_text, number_type


def _hashable(label: Any) -> Any:
    return tuple(map(_hashable, label)) if isinstance(label, list) else label


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data.astype(object))
    # Left to itself, NumPy turns a list of text and NaN into text, "nan" included.
    return np.asarray(values) if hasattr(values, "__array__") else np.array(values, object)


def _code(label: Any) -> float:
    try:
        if label is None or label != label or label == "":
            return math.nan
    except TypeError:  # pandas.NA has no truth value
        return math.nan
    is_number = isinstance(label, Real | np.bool_)
    if is_number:
        if abs(label) < _EXACT or abs(label) == math.inf:
            return float(label)
        label = int(label)
    text = (label if isinstance(label, str) else repr(label)).encode(errors="surrogatepass")
    start = int.from_bytes(text[:2].ljust(2, b"\0"))
    digest = int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> (64 - _HASH_BITS)
    return float(np.int64(_FIRST_CODE + (start << _HASH_BITS | digest)).view(np.float64))
