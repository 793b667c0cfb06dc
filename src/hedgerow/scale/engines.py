"""All that Dask and Spark are asked: bring each shard's rows together, and call a function."""

import importlib
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import polars as pl

from hedgerow.history.job import Shard
from hedgerow.io.frames import is_a

SHARD = "__hedgerow_shard__"

Route = Callable[[Any], np.ndarray]  # from some rows to their shards' numbers
Task = Callable[[Shard], Any]


class Engine(Protocol):
    """A module. A table here is what one task sees: pandas under Dask, and Arrow under Spark."""

    def header(self, frame: Any, keys: set[str]) -> pl.DataFrame:
        """The columns and types of a lazy frame."""

    def empty(self, frame: Any) -> Any:
        """The same as a table without rows."""

    def no_rows(self, frame: Any, keys: set[str]) -> Any:
        """A lazy frame with those of the columns that are `keys`, and no rows."""

    def moment(self, frame: Any, cutoff: Any) -> Any:
        """A cutoff without a zone, for a frame whose times have one."""

    def default_shards(self, frame: Any) -> int: ...

    def gather(self, forecasts: Any, actuals: Any, route: Route, shards: int) -> Any:
        """Both frames by shard, lazily. Every shard is there, even one without rows."""

    def apply(self, gathered: Any, task: Task, like: Any) -> Any:
        """The lazy frame of each shard's table, which has the columns of `like`."""

    def collect(self, gathered: Any, task: Task) -> list[Any]:
        """Compute what `task` gives for each shard, in their order."""


def engine_of(table: Any) -> Engine | None:
    if is_a(table, "dask.dataframe.DataFrame"):
        return importlib.import_module("hedgerow.scale.dask")
    if is_a(table, "pyspark.sql.DataFrame"):  # Spark Connect's too
        return importlib.import_module("hedgerow.scale.spark")
    return None
