"""What an old state tells of its series, and today's `History` made of that."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import Cells
from hedgerow.forecasters.auto.history import Usual
from hedgerow.forecasters.tracking import next_wait

Arrays = Mapping[str, np.ndarray]

_OFTEN_0, _SOMETIMES_0 = 0.5, 0.1  # shares of the outcomes


class Slots(NamedTuple):
    """How a state's slots belong together. By default it has one learner."""

    lanes: np.ndarray = np.zeros(1, np.int64)  # of each series' slot
    horizons: np.ndarray = np.zeros(1, np.int64)  # for each of today's, the old one
    quantiles: np.ndarray | None = None  # by lane


class Past(NamedTuple):
    """By series."""

    seen: np.ndarray
    error: np.ndarray
    spread: np.ndarray
    last: np.ndarray
    level: np.ndarray
    peak: np.ndarray
    miss: np.ndarray  # the furthest that an outcome was from the median
    ends: np.ndarray
    lead: Any = 0.0  # how far from the others the `leaders` are, who were being followed
    leaders: Any = False


def history_of(past: Past) -> dict[str, np.ndarray]:
    """What was never stored is guessed so that nothing that the series has done is a surprise."""
    is_sparse = (past.ends[:, 0] == 0) & ((past.last == 0) | (past.level < past.error))
    trough = np.maximum(np.minimum(past.level, past.last) - 2 * past.miss, 0.0)
    cells = cells_of(
        Usual,
        seen=past.seen,
        error=past.error,
        quiet_error=past.error,
        spread=past.spread,
        height=np.maximum(np.abs(past.level) - past.error, 0.0),  # so that it has not fallen
        last=past.last,
        level=past.level,
        peak=past.peak * (past.level != 0),  # 0 until the first sale
        trough=trough,
        zeros=np.select([past.seen == 0, is_sparse, trough == 0], [0.0, _OFTEN_0, _SOMETIMES_0]),
        spike=past.miss,
    )
    return {"cells": cells, "ends": past.ends}


def ends_of(lowest: np.ndarray, highest: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """From the extremes of all time: a range that was ever left stays open for as long again."""
    return np.column_stack([lowest < 0, highest > 1]) * (next_wait(0.0, True) + seen[:, None])


def cells_of(kind: type[Cells], **values: Any) -> np.ndarray:
    """A row for each of the values, with 0 in the cells that are not named."""
    columns = np.broadcast_arrays(*values.values())
    cells = np.zeros((*columns[0].shape, kind.size))
    for name, column in zip(values, columns, strict=True):
        cells[..., kind.place(name)] = column
    return cells


def named(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
