"""A combiner's runs on Dask or Spark frames: planned at once, and computed when asked for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from hedgerow.arrays.inputs import whole_number
from hedgerow.errors import InputError
from hedgerow.io import times
from hedgerow.io.frames import like, pick, to_polars
from hedgerow.options import Settings
from hedgerow.panel.columns import role_of
from hedgerow.panel.summary import Summary
from hedgerow.scale.engines import Engine, Task, engine_of
from hedgerow.scale.sharding import folder, totals
from hedgerow.scale.sharding.folder import Generation, Stored
from hedgerow.scale.sharding.hashing import key_hashes, shard_columns
from hedgerow.scale.sharding.job import Job, Shard, placed
from hedgerow.scale.sharding.pools import refuse_split_series
from hedgerow.staging import Destination


class LazyResult:
    """The combined forecasts of a Dask or Spark frame. Computing them changes nothing.

    Attributes:
        experts: The names of the models that the run found, sorted.
    """

    def __init__(self, job: Job, engine: Engine, gathered: Any, empty: Any) -> None:
        self._job, self._engine, self._gathered, self._empty = job, engine, gathered, empty
        self._blank = job.blank(empty)
        self.experts = tuple(sorted({role_of(name).expert for name in job.advice}))

    @cached_property
    def forecasts(self) -> Any:
        """A lazy frame of the input's rows, in no set order, with `Combined` and any bounds."""
        return self._frame("forecasts")

    @cached_property
    def weights(self) -> Any:
        """A lazy frame of each row's keys, a weight per expert and an `offset`."""
        return self._frame("weights")

    @cached_property
    def quantile_weights(self) -> Any:
        """The same for the quantiles, or for the bounds of the experts' intervals, by level."""
        return self._frame("quantile_weights")

    @cached_property
    def summary(self) -> Summary:
        """Computes the run, for what was learned, is pending, and is new or absent."""
        job = self._job

        def report(shard: Shard) -> totals.Report | None:
            before, run = job.play(shard)
            return None if run is None else totals.Report(run.summary, before.seen)

        return totals.total_summary(list(filter(None, self._collect(report))))

    def scores(self, by: Any = None, oracles: bool = False) -> Any:
        """Computes the run, for the scores of all rows: in pandas from Dask, Arrow from Spark."""
        if by is not None or oracles:
            raise InputError(
                "A Dask or Spark result is scored as a whole, without by= or oracles=. "
                "For those, combine a sample of the series in memory."
            )
        job = self._job

        def sums(shard: Shard) -> Any:
            return totals.score_sums(job.result(shard).view) if len(shard.forecasts) else None

        found = [each for each in self._collect(sums) if each is not None]
        return like(self._empty, totals.total_scores(found))

    def __repr__(self) -> str:
        return f"Forecasts: not computed yet\nExperts: {', '.join(self.experts)}"

    def _frame(self, name: str) -> Any:
        job = self._job

        def table(shard: Shard) -> Any:
            return getattr(job.result(shard), name)

        like = getattr(self._blank, name)
        return self._engine.apply(self._gathered, partial(placed, table), like)

    def _collect(self, task: Task) -> list[Any]:
        return _collect(self._engine, self._gathered, task)


@dataclass(frozen=True, eq=False)
class Sharded:
    """The state of a combiner that runs on Dask or Spark: what is stored, and one run more."""

    settings: Settings
    stored: Stored = Stored()  # noqa: RUF009  # immutable
    unsaved: tuple[Generation, Callable[[Path], Generation]] | None = None

    @classmethod
    def load(cls, source: Destination, custom: Iterable[type]) -> Self | None:
        """None if `source` holds no sharded state."""
        return cls(*folder.load(source, custom)) if folder.holds_shards(source) else None

    def save(self, destination: Destination, force: bool) -> Self:
        stored = folder.save(destination, self.settings, self.stored, self.unsaved, force)
        return type(self)(self.settings, stored)

    def run(
        self, forecasts: Any, actuals: Any, cutoff: Any, shards: int | None, redo: bool, wrap: Any
    ) -> tuple[Self, LazyResult]:
        """`wrap` makes a result of one shard's table and run."""
        settings, (place, current, previous) = self.settings, self.stored
        keys, engine = settings.key_columns, self._engine(forecasts, actuals)
        is_idle = forecasts is None
        if is_idle:
            forecasts = engine.no_rows(actuals, keys)
        header = engine.header(forecasts, keys)
        outcomes = None if actuals is None else engine.header(actuals, keys)
        count = self._count(shards) or engine.default_shards(forecasts)
        route = partial(_route, shard_columns(settings, header, outcomes), count)
        gathered = engine.gather(forecasts, actuals, route, count)
        collect = partial(_collect, engine, gathered)

        job = Job(settings, header, wrap, cutoff, place, current)
        day = None if cutoff is None else _ticks(cutoff)
        if current.name is not None and day in (None, current.day):
            day, digest = _marks(collect(job.mark), cutoff)
            if day == current.day and (digest == current.digest or (redo and not is_idle)):
                job = replace(job, base=previous)
        job = job.with_experts(collect)
        refuse_split_series(job, collect)
        if job.base.name is not None and not is_idle:
            if cutoff is None and settings.cutoff_col not in header:
                day = _least(collect(job.first_cutoff))
            job = replace(job, opening=day)
        result = LazyResult(job, engine, gathered, engine.empty(forecasts))
        return replace(self, unsaved=(job.base, partial(_write, job, collect))), result

    def _engine(self, forecasts: Any, actuals: Any) -> Engine:
        engines = {engine_of(table) for table in (forecasts, actuals) if table is not None}
        if len(engines) != 1 or (engine := engines.pop()) is None:
            raise InputError(
                "A sharded combiner takes forecasts and actuals as Dask DataFrames, or both as "
                "Spark DataFrames. Convert the table that is neither."
            )
        if self.unsaved is not None:
            raise InputError(
                "The previous run is lazy, and nothing is learned from it until save(folder). "
                "Save it first, or drop it by loading the state again."
            )
        if forecasts is None and self.stored.current.name is None:
            raise InputError("The first run needs a table of forecasts.")
        return engine

    def _count(self, shards: int | None) -> int:
        stored = len(self.stored.current.files)
        if shards is not None and stored not in (0, whole_number(shards, "shards")):
            raise InputError(f"The state has {stored} shards for good. Leave out shards=.")
        return stored or shards or 0


def _route(names: list[str], shards: int, table: Any) -> np.ndarray:
    return key_hashes(pick(to_polars(table, names), names)) % shards


def _collect(engine: Engine, gathered: Any, task: Task) -> list[Any]:
    """Bad input comes back as a value, so that it is neither retried nor wrapped by the engine."""

    def attempt(shard: Shard) -> Any:
        try:
            return placed(task, shard)
        except InputError as error:
            return error

    values = engine.collect(gathered, attempt)
    for value in values:
        if isinstance(value, InputError):
            raise value
    return values


def _write(job: Job, collect: Callable[[Task], list[Any]], run: Path) -> Generation:
    def write(shard: Shard) -> tuple[Any, Any]:
        before, played = job.play(shard)
        state = before if played is None else played.state
        return folder.write_shard(run, shard.number, state), job.mark(shard)

    files, marks = zip(*collect(write), strict=True)
    if not any(files):
        raise InputError("The table of forecasts has no rows.")
    return Generation(run.name, files, job.tracks(), job.counters, *_marks(marks, job.cutoff))


def _marks(marks: Iterable[tuple[int | None, int]], cutoff: Any) -> tuple[int | None, int]:
    days, digests = zip(*marks, strict=True)
    return _least(days) if cutoff is None else _ticks(cutoff), sum(digests) % 2**64


def _least(ticks: Iterable[int | None]) -> int | None:
    return min((tick for tick in ticks if tick is not None), default=None)


def _ticks(cutoff: Any) -> int:
    time = times.scalar(cutoff, "cutoff")
    return int(times.ticks(time, times.kind_of(time))[0])
