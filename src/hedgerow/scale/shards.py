"""A run's tables split into shards: in this process, or by Dask or Spark."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.history.job import Shard
from hedgerow.io import times
from hedgerow.io.frames import like, pick, snapshot, to_polars
from hedgerow.options import Settings
from hedgerow.panel.edits import Names
from hedgerow.scale.engines import Engine, Task
from hedgerow.scale.routing import placed, route, shard_columns


class InMemory:
    """`table` and `actuals` are the caller's, out of reach of later edits. `frame` is in Polars."""

    def __init__(
        self, settings: Settings, forecasts: Any, actuals: Any, count: int, renames: Names
    ) -> None:
        keys, self.actuals = settings.key_columns, snapshot(actuals)
        outcomes = None if actuals is None else to_polars(self.actuals, keys)
        if forecasts is None and outcomes is not None:
            forecasts = like(
                self.actuals, pick(outcomes, sorted(keys & {*outcomes.columns})).clear()
            )
        self.table = snapshot(forecasts)
        self.frame = to_polars(self.table, keys)
        self.header, self._shards = self.frame.clear(), [Shard(0, self.frame, outcomes)]
        if count > 1:
            tables = [self.frame] if outcomes is None else [self.frame, outcomes]
            shard_columns(settings, self.frame, outcomes)
            homes = [route(settings, count, table, renames) for table in tables]
            self._shards = []
            for number in range(count):
                rows = [np.flatnonzero(home == number) for home in homes]
                shard = Shard(number, *map(pl.DataFrame.__getitem__, tables, rows))
                self._shards.append(shard._replace(numbers=rows))

    def each(self, task: Task) -> list[Any]:
        return [placed(task, shard) if shard.numbers else task(shard) for shard in self._shards]

    def moment(self, cutoff: Any) -> pl.Series | None:
        return None if cutoff is None else times.scalar(cutoff, "cutoff")


class OnEngine:
    """`empty` is the table of forecasts as a task sees it, without rows."""

    def __init__(
        self,
        engine: Engine,
        settings: Settings,
        forecasts: Any,
        actuals: Any,
        count: int,
        renames: Names,
    ) -> None:
        keys, self._engine, self._time_col = settings.key_columns, engine, settings.time_col
        self._frame = engine.no_rows(actuals, keys) if forecasts is None else forecasts
        self.header, self.empty = engine.header(self._frame, keys), engine.empty(self._frame)
        shard_columns(
            settings, self.header, None if actuals is None else engine.header(actuals, keys)
        )
        homes = partial(route, settings, count, renames=renames)
        self._gathered = engine.gather(self._frame, actuals, homes, count)

    def each(self, task: Task) -> list[Any]:
        values = self._engine.collect(self._gathered, partial(_attempt, task))
        for error in (value for value in values if isinstance(value, InputError)):
            raise error
        return values

    def frame(self, task: Task, like: Any) -> Any:
        """The lazy frame of each shard's table, which has the columns of `like`."""
        return self._engine.apply(self._gathered, partial(placed, task), like)

    def moment(self, cutoff: Any) -> pl.Series | None:
        if cutoff is None:
            return None
        given, time = (
            times.scalar(cutoff, "cutoff"),
            self.header.get_column(self._time_col, default=None),
        )
        if time is not None and times.zone_of(time) and times.kind_of(given) == times.NAIVE:
            return times.scalar(self._engine.moment(self._frame, cutoff), "cutoff")
        return given


def _attempt(task: Callable[[Shard], Any], shard: Shard) -> Any:
    """Bad input comes back as a value, so that it is neither retried nor wrapped by the engine."""
    try:
        return placed(task, shard)
    except InputError as error:
        return error
