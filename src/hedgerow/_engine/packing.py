"""Hand nested arguments to compiled code as one address.

Numba takes tens of microseconds to type and unbox a nested state. Here the arguments are written
once as 8-byte words, so a repeated call costs no more than passing an integer, and no class is
pickled into the cache. A *layout* is the hashable description of those words.
"""

import struct
from typing import Any

import numpy as np

from hedgerow._engine.state import Broadcast, address

Layout = tuple[Any, ...]


class Packed:
    """An argument that is packed once, for many calls. Its arrays may change in place."""

    def __init__(self, value: Any) -> None:
        self.value, self.words = value, list[int]()
        self.layout = pack(value, self.words)


def pack(value: Any, words: list[int]) -> Layout:
    """Append the words of `value` and return its layout. Arrays are referred to, not copied."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("compiled code takes C-contiguous arrays only")
        words += (address(value), *value.shape, *value.strides)
        if type(value) is Broadcast:
            words[-value.ndim] = 0
        return ("array", value.dtype, value.ndim)
    if isinstance(value, tuple):
        return (type(value), *[pack(field, words) for field in value])
    if isinstance(value, (float, np.floating)):
        words += struct.unpack("q", struct.pack("d", value))
        return ("float",)
    if isinstance(value, (int, np.integer, np.bool_)):
        words.append(int(value))
        return ("bool" if isinstance(value, (bool, np.bool_)) else "int",)
    if isinstance(value, Packed):
        words += value.words
        return value.layout
    raise TypeError(f"compiled code takes arrays, numbers and NamedTuples of them, not {value!r}")
