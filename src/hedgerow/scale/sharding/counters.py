"""Whether an integer column is a counter or a model: a question about the whole table.

This is the test of `tables.columns`, taken apart so that each shard can answer for its own rows.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.io.frames import pick
from hedgerow.options import Settings
from hedgerow.panel.columns import _SHORTEST_COUNTER
from hedgerow.scale.sharding.hashing import mixed

_BLOCK = 1 << 20


class Evidence(NamedTuple):
    rows: int
    lowest: int
    highest: int
    checksum: int  # of the values, in any order
    numbers_times: bool  # whether each series' times are numbered from `lowest`


def evidence(frame: pl.DataFrame, name: str, settings: Settings) -> Evidence | None:
    """What the rows of one shard show. None rules a counter out."""
    column = frame.get_column(name)
    if column.null_count():
        return None
    values = column.to_numpy()
    lowest, highest = int(values.min()), int(values.max())
    numbers_times = False
    if lowest in (0, 1):
        keys = pick(frame, list(dict.fromkeys([*settings.id_col, settings.time_col])))
        ranks = keys.select(pl.col(settings.time_col).rank("dense").over(settings.id_col))
        numbers_times = bool((ranks.to_series() - 1 + lowest == column).all())
    return Evidence(len(values), lowest, highest, _checksum([values]), numbers_times)


def is_counter(findings: Sequence[Evidence | None]) -> bool:
    """Whether the column numbers all the rows, or each series' times, from 0 or 1."""
    shards = [each for each in findings if each is not None]
    if not shards or len(shards) < len(findings):
        return False
    first, stop = min(each.lowest for each in shards), max(each.highest for each in shards) + 1
    rows = sum(each.rows for each in shards)
    if first not in (0, 1) or not _SHORTEST_COUNTER <= stop - first <= rows:
        return False
    if stop - first < rows:
        return all(each.numbers_times and each.lowest == first for each in shards)
    every = (np.arange(start, min(start + _BLOCK, stop)) for start in range(first, stop, _BLOCK))
    return sum(each.checksum for each in shards) % 2**64 == _checksum(every)


def _checksum(blocks: Iterable[np.ndarray]) -> int:
    return sum(int(mixed(block.astype(np.uint64)).sum()) for block in blocks) % 2**64
