"""Which shard a row belongs to. Stored states depend on the hash, so it must never change."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from hedgerow._engine import kernel
from hedgerow.errors import InputError
from hedgerow.history.ledger import Ledger
from hedgerow.history.rebuild import AFRESH
from hedgerow.history.shards import Shard, Shards
from hedgerow.io.frames import pick, require, to_polars
from hedgerow.options import Settings
from hedgerow.panel.edits import Renames
from hedgerow.panel.finish.hierarchy.structure import structure_of
from hedgerow.panel.keys import key_text, mixed, spelled
from hedgerow.panel.read.reading import read_ids


def shard_columns(
    settings: Settings, table: pl.DataFrame, actuals: pl.DataFrame | None
) -> list[str]:
    """The columns whose rows must stay together: the pool's, or else the series'."""
    if settings.pool is True:
        raise InputError(
            "When all series learn together, in one order of time, the table cannot be split. "
            "Pool within groups of series by naming their column, do not pool, or combine the "
            "table in memory."
        )
    names = list(settings.pool_columns or settings.id_col)
    for name in names:
        require(table, name, "pool" if settings.pool else "id_col")
        if actuals is not None and name not in actuals:
            cause = "The table is split by {column!r}, so the actuals need that column too."
            raise InputError(cause, "add it", column=name)
    return names


def route(
    settings: Settings, shards: int, table: Any, renames: Renames | None = None
) -> np.ndarray:
    return home_hashes(settings, table, renames) % shards


def home_hashes(settings: Settings, table: Any, renames: Renames | None = None) -> np.ndarray:
    """Equal for rows that must stay together. A hierarchy goes where its largest total does."""
    names = settings.pool_columns or settings.id_col
    keys = pick(to_polars(table, names), names)
    hashes = key_hashes(renames.at_first(keys) if renames else keys)
    if settings.hierarchy and not settings.pool_columns:
        structure = structure_of(settings.hierarchy, renames)
        system, nodes = structure.system, structure.nodes(renames.now(keys) if renames else keys)
        of_tops = key_hashes(structure.first_names[system.spans[:, 1] - 1].to_frame())
        hashes = np.where(nodes >= 0, of_tops[system.hierarchies[nodes]], hashes)
    return hashes


def refuse_moves(ledgers: Sequence[Ledger], settings: Settings) -> None:
    """A series' log and learner stay in their shard, so a new hierarchy must leave it there."""
    for number, ledger in enumerate(ledgers if len(ledgers) > 1 and not settings.pool else ()):
        for series in (t.series for t in ledger.state.tracks.values() if len(t.series)):
            homes = route(settings, len(ledgers), series, ledger.state.edits.series)
            if (moves := homes != number).any():
                cause = "That {hierarchy} would move {series!r} to another shard."
                raise InputError(cause, AFRESH, series=spelled(series.filter(moves)).min())


def refuse_split_series(ledgers: Sequence[Ledger], shards: Shards[Shard]) -> None:
    """Such a series would lose outcomes. Each shard sends 8 bytes a series, and not its name."""
    settings, names = ledgers[0].settings, ledgers[0].state.edits.series
    if set(settings.pool_columns) <= set(settings.id_col):
        return

    def series(shard: Shard) -> list[pl.DataFrame]:
        tables = (table for table in (shard.forecasts, shard.actuals) if table is not None)
        found = [
            names.now(read_ids(to_polars(t, settings.key_columns), settings).unique())
            for t in tables
            if len(t)
        ]
        tracks = ledgers[shard.number].state.tracks.values()
        return [*found, *(track.series for track in tracks if len(track.series))]

    def bits(shard: Shard) -> np.ndarray:
        return np.unique(np.concatenate([np.empty(0, np.uint64), *map(key_bits, series(shard))]))

    everyone = np.sort(np.concatenate(shards.each(bits)))
    for twice in everyone[1:][everyone[1:] == everyone[:-1]]:

        def named(shard: Shard, bits: Any = twice) -> list[tuple[Any, ...]]:
            return [
                row for keys in series(shard) for row in keys.filter(key_bits(keys) == bits).rows()
            ]

        raise InputError(
            "Series {series} has several values of {column!r} among its forecasts, its actuals and "
            "earlier runs, and the table is split by that column.",
            "keep each series in one pool",
            "give a series that moves a new name",
            series=", ".join(map(repr, next(filter(None, shards.each(named)))[0])),
            column=settings.pool,
        )


def key_hashes(keys: pl.DataFrame) -> np.ndarray:
    """A number below 2 ** 32 for each row."""
    return (key_bits(keys) >> np.uint64(32)).astype(np.int64)


def key_bits(keys: pl.DataFrame) -> np.ndarray:
    """64 bits for each row: FNV-1a of the keys as text, so that 7 matches "7"."""
    hashes = np.full(len(keys), 0xCBF29CE484222325, np.uint64)
    for name in sorted(keys.columns):
        texts = _as_text(keys.get_column(name)).fill_null("")
        data = np.frombuffer(texts.str.join("\0").item().encode() + b"\0", np.uint8)
        _absorb(data, texts.str.len_bytes().cast(pl.Int64).to_numpy(), hashes)
    return mixed(hashes)


def _as_text(keys: pl.Series) -> pl.Series:
    return key_text(keys.dt.epoch("us") if keys.dtype in (pl.Date, pl.Datetime) else keys)


@kernel
def _absorb(data: np.ndarray, lengths: np.ndarray, hashes: np.ndarray) -> None:
    start = 0
    for row in range(len(lengths)):
        stop, bits = start + lengths[row] + 1, hashes[row]
        for place in range(start, stop):
            bits = (bits ^ np.uint64(data[place])) * np.uint64(0x100000001B3)
        start, hashes[row] = stop, bits
