"""Which shard a row belongs to. Stored states depend on this hash, so it must never change."""

import numpy as np
import polars as pl

from hedgerow._engine import kernel
from hedgerow.errors import InputError
from hedgerow.io.frames import require
from hedgerow.options import Settings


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
            raise InputError(
                f"The table is split by {name!r}, so the actuals need that column too. Add it."
            )
    return names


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


def mixed(bits: np.ndarray) -> np.ndarray:
    """MurmurHash3's finaliser, after which every bit depends on all of the input's."""
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(33))


def _as_text(keys: pl.Series) -> pl.Series:
    if keys.dtype.is_float():
        whole = keys.cast(pl.Int64, strict=False)
        others = keys.cast(pl.Float64).cast(pl.String)
        return whole.cast(pl.String).zip_with((whole == keys).fill_null(False), others)
    if keys.dtype in (pl.Date, pl.Datetime):
        keys = keys.dt.epoch("us")
    return keys.cast(pl.String)


@kernel
def _absorb(data: np.ndarray, lengths: np.ndarray, hashes: np.ndarray) -> None:
    start = 0
    for row in range(len(lengths)):
        stop, bits = start + lengths[row] + 1, hashes[row]
        for place in range(start, stop):
            bits = (bits ^ np.uint64(data[place])) * np.uint64(0x100000001B3)
        start, hashes[row] = stop, bits
