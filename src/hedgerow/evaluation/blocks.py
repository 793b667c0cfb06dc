"""Columns of forecasts side by side, a few rows at a time, so that the work stays in the cache."""

from collections.abc import Iterator, Sequence

import numpy as np

_CELLS = 1 << 16
# Taking a piece of each column has a fixed cost. At a power of two, pieces share cache sets.
_FEWEST_ROWS = 1000
MOST_COLUMNS = 64  # that fit the cache with so many rows


def block_rows(columns: int) -> int:
    return max(2 * _CELLS // columns, _FEWEST_ROWS)


def row_blocks(rows: int, columns: int) -> list[slice]:
    size = block_rows(columns)
    return [slice(start, start + size) for start in range(0, rows, size)]


def stack(columns: Sequence[np.ndarray], rows: slice | np.ndarray) -> np.ndarray:
    """(rows, columns), in C order."""
    values = np.empty((len(columns[0][rows]), len(columns)))
    for first in range(0, len(columns), MOST_COLUMNS):
        some = slice(first, first + MOST_COLUMNS)
        pieces = [column[rows] for column in columns[some]]
        for block in row_blocks(len(values), len(pieces)):
            values[block, some] = np.array([piece[block] for piece in pieces]).T
    return values


def stacked(columns: Sequence[np.ndarray], block: slice) -> Iterator[tuple[slice, np.ndarray]]:
    """The same for a block, in parts that fit the cache however many the columns are."""
    by_column = np.array([column[block] for column in columns], np.float64)
    size = max(_CELLS // len(columns), 8)
    for start in range(0, by_column.shape[1], size):
        rows = slice(start, start + size)
        yield rows, np.ascontiguousarray(by_column[:, rows].T)
