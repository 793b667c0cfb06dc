"""A few rows that stand for a table of any size."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow._engine.experts import LARGEST
from hedgerow.panel.ordering import Order

CELLS, _ROWS, _ROWS_PER_SERIES = 1 << 18, 2048, 32
HANDFUL = 16  # rows that show an exact formula, and the fewest that show a trend
_GOLDEN = (5**0.5 - 1) / 2  # steps of this size fall in with no season


class Sample(NamedTuple):
    """Some rows of a table, with NaN for all that is empty or infinite."""

    series: np.ndarray
    outcome: np.ndarray
    previous: np.ndarray  # the outcome of the series' row before
    names: list[str]
    table: np.ndarray  # (names, rows)

    def without(self, names: Collection[str]) -> "Sample":
        kept = [k for k, name in enumerate(self.names) if name not in names]
        return self._replace(names=[self.names[k] for k in kept], table=self.table[kept])


def take_sample(
    order: Order, outcome: np.ndarray, columns: Mapping[str, pl.Series], shards: int = 1
) -> Sample:
    """Rows spread over each of some series, which are chosen by content and not by place."""
    names, starts, lengths = sorted(columns), order.starts, np.diff(order.edges)

    def values(some: list[str], rows: np.ndarray) -> np.ndarray:
        places = pl.Series(rows, dtype=pl.get_index_type())
        found = np.array([columns[name][places].cast(pl.Float64).to_numpy() for name in some])
        return np.where(np.abs(found) <= LARGEST, found, np.nan).reshape(len(some), len(rows))

    wanted = max(min(_ROWS, CELLS // max(len(names), 1)) // shards, _ROWS_PER_SERIES)
    count = min(len(starts), wanted // min(int(lengths.max(initial=1)), _ROWS_PER_SERIES))
    middles = order.row_at(starts + lengths // 2)
    marks = np.nansum([outcome[middles], *values(names[:2], middles)], axis=0)
    lots = marks.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
    chosen = np.argpartition(lots, count - 1)[:count]
    chosen = chosen[np.argsort(lots[chosen])]

    steps, lengths = np.arange(wanted // max(count, 1)), lengths[chosen, None]
    spread = np.sort(steps * _GOLDEN % 1) * lengths
    offsets = np.where(lengths > len(steps), spread, steps).astype(np.int64)
    series, slots = np.nonzero((offsets < lengths) & (np.diff(offsets, prepend=-1) > 0))
    places = starts[chosen][series] + offsets[series, slots]
    rows = order.row_at(places)
    previous = np.where(slots > 0, outcome[order.row_at(places - 1)], np.nan)
    if 1 < len(rows) == count:  # no series has a second row, so they are set against each other
        previous = np.roll(outcome[rows], 1)
    return Sample(series, outcome[rows], previous, names, values(names, rows))


def joined(samples: Sequence[Sample]) -> Sample:
    """The shards' samples as one, without the columns that are empty in all."""
    columns = [dict(zip(each.names, each.table, strict=True)) for each in samples]
    names = sorted({name for each in columns for name in each if not np.isnan(each[name]).all()})
    blocks = []
    for shard, (each, own) in enumerate(zip(samples, columns, strict=True)):
        empty = np.full(len(each.series), np.nan)
        keys = (each.series * len(samples) + shard, each.outcome, each.previous)
        blocks.append(np.array([*keys, *(own.get(name, empty) for name in names)]))
    rows = np.hstack(blocks)
    return Sample(rows[0].astype(np.int64), rows[1], rows[2], names, rows[3:])


def median(values: np.ndarray) -> np.ndarray:
    """The upper one along the first axis, passing over NaN. NumPy's is slow, and warns."""
    middle = (~np.isnan(values)).sum(axis=0, keepdims=True) // 2
    return np.take_along_axis(np.sort(values, axis=0), middle, axis=0)[0]


def resolution(values: np.ndarray) -> float:
    """The greatest power of ten that the values were rounded to, or 0."""
    some, steps = values[np.abs(values) > 0], 10.0 ** np.arange(-6, 7)
    counts = some[:: len(some) // HANDFUL + 1, None] / steps
    is_whole = np.abs(counts - counts.round()) <= np.minimum(np.abs(counts) * 1e-7, 0.01)
    return float(steps[is_whole.all(axis=0)].max(initial=0))
