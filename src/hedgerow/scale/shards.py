"""A run's tables split into shards: in this process, or by Dask or Spark."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hedgerow.arrays.inputs import whole_number
from hedgerow.errors import InputError
from hedgerow.history.job import Shard
from hedgerow.history.log import Ledger
from hedgerow.io import times
from hedgerow.io.frames import like, pick, snapshot, to_polars
from hedgerow.options import Settings
from hedgerow.panel.edits import Names
from hedgerow.scale.engines import Engine, Task, engine_of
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


def split(
    ledgers: Sequence[Ledger], forecasts: Any, actuals: Any, shards: int | None
) -> tuple[InMemory | OnEngine, Sequence[Ledger]]:
    """The tables by shard, and a ledger for each."""
    first, count = ledgers[0], len(ledgers)
    settings, renames, is_first = first.settings, first.state.edits.series, not first.state.tracks
    engines = {engine_of(table) for table in (forecasts, actuals) if table is not None}
    if not engines or (forecasts is None and is_first):
        raise InputError("Pass a table of forecasts or, after the first run, one of actuals.")
    if len(engines) > 1:
        raise InputError(
            "Pass forecasts and actuals both as Dask DataFrames, both as Spark DataFrames, or "
            "both in memory."
        )
    if (engine := engines.pop()) is None:
        if shards is not None:
            raise InputError("shards= is for Dask and Spark DataFrames. Leave it out.")
        return InMemory(settings, forecasts, actuals, count, renames), ledgers
    if is_first and first.log.head is None:
        count = (
            engine.default_shards(forecasts) if shards is None else whole_number(shards, "shards")
        )
        ledgers = [Ledger.blank(settings) for _ in range(count)]
    elif shards not in (None, count):
        raise InputError(f"The state has {count} shards for good. Leave out shards=.")
    return OnEngine(engine, settings, forecasts, actuals, count, renames), ledgers


def _attempt(task: Callable[[Shard], Any], shard: Shard) -> Any:
    """Bad input comes back as a value, so that it is neither retried nor wrapped by the engine."""
    try:
        return placed(task, shard)
    except InputError as error:
        return error
