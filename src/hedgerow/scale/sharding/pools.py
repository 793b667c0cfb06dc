"""A table split by pool is right only if no series is in two shards, which no shard can tell."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.frames import pick, require, to_polars
from hedgerow.scale.sharding.folder import read_shard
from hedgerow.scale.sharding.hashing import key_bits
from hedgerow.scale.sharding.job import Collect, Job, Shard


def refuse_split_series(job: Job, collect: Collect) -> None:
    """Such a series would lose outcomes. Each shard sends 8 bytes a series, and not its name."""
    settings = job.settings
    if set(settings.pool_columns) <= set(settings.id_col):
        return

    def bits(shard: Shard) -> np.ndarray:
        found = [key_bits(keys) for keys in _series(job, shard)]
        return np.unique(np.concatenate([np.empty(0, np.uint64), *found]))

    everyone = np.concatenate(collect(bits))
    everyone.sort()
    twice = everyone[1:][everyone[1:] == everyone[:-1]]
    if not len(twice):
        return
    first = twice[0]

    def named(shard: Shard) -> list[tuple[object, ...]]:
        parts = (keys.filter(key_bits(keys) == first) for keys in _series(job, shard))
        return [row for part in parts for row in part.rows()]

    key = next(filter(None, collect(named)))[0]
    raise InputError(
        f"Series {', '.join(map(repr, key))} has several values of {settings.pool!r} among its "
        "forecasts, its actuals and earlier runs, and the table is split by that column. "
        "Keep each series in one pool, or give a series that moves a new name."
    )


def _series(job: Job, shard: Shard) -> list[pl.DataFrame]:
    """The keys of the shard's series: in its state, its forecasts and its actuals."""
    names = list(job.settings.id_col)
    tracks = read_shard(job.folder, job.base, shard.number).tracks.values()
    found = [track.keys.series for track in tracks]
    for table in (shard.forecasts, shard.actuals):
        if table is not None and len(table):
            frame = to_polars(table, job.settings.key_columns)
            for name in names:
                require(frame, name, "id_col")
            found.append(pick(frame, names).unique())
    return [keys for keys in found if keys is not None and len(keys)]
