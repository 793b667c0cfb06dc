"""Rows picked from several arrays, and copied into one only when that is needed.

A daily job loads its pending forecasts, swaps a few, and saves them. They run to hundreds of
megabytes, so they go from the old buffer to the new file without a second copy in memory.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

_PIECE_CELLS = 1 << 17


class Picks:
    """Stands for `np.concatenate([array[rows] for array, rows in parts])`, of floats."""

    dtype = np.dtype(float)

    def __init__(self, *parts: tuple[np.ndarray, np.ndarray]) -> None:
        self._parts: tuple[tuple[np.ndarray, np.ndarray], ...] | np.ndarray = parts
        self.shape = (sum(len(rows) for _, rows in parts), *parts[-1][0].shape[1:])
        self.nbytes = int(np.prod(self.shape)) * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.asarray(self)[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if not isinstance(whole := self._parts, np.ndarray):
            parts, whole, start = whole, np.empty(self.shape), 0
            for array, rows in parts:
                np.take(array, rows, 0, whole[start : start + len(rows)], "clip")
                start += len(rows)
            self._parts = whole
        return np.asarray(whole, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)

    def pieces(self) -> Iterator[np.ndarray]:
        """The rows in order, a cache's worth at a time."""
        if isinstance(parts := self._parts, np.ndarray):
            yield parts
            return
        size = max(_PIECE_CELLS // max(int(np.prod(self.shape[1:])), 1), 1)
        for array, rows in parts:
            for start in range(0, len(rows), size):
                yield array.take(rows[start : start + size], 0)
