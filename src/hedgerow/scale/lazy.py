"""The result of a run on Dask or Spark: planned at once, and computed when asked for."""

from functools import cached_property
from typing import Any

from hedgerow.errors import InputError
from hedgerow.history.job import Job, Shard
from hedgerow.io.frames import like
from hedgerow.panel.run import unplayed
from hedgerow.panel.summary import Summary
from hedgerow.result import Result
from hedgerow.scale.scores import score_sums, total_scores
from hedgerow.scale.shards import OnEngine


class LazyResult:
    """The combined forecasts of a Dask or Spark frame. Computing them changes nothing.

    Attributes:
        experts: The names of the models that the run found, sorted.
    """

    def __init__(self, job: Job, shards: OnEngine) -> None:
        self._job, self._shards = job, shards
        self._blank = Result(shards.empty, unplayed(job.read(Shard(0, shards.empty))))
        self.experts = tuple(sorted({role.expert for role in job.columns.advice.values()}))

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
        return job.summary(self._shards.each(lambda shard: job.play(shard)[1].summary))

    def scores(self, by: Any = None, oracles: bool = False) -> Any:
        """Computes the run, for the scores of all rows: in pandas from Dask, Arrow from Spark."""
        if by is not None or oracles:
            raise InputError(
                "A Dask or Spark result is scored as a whole, without by= or oracles=. "
                "For those, combine a sample of the series in memory."
            )
        job = self._job
        sums = self._shards.each(
            lambda s: [score_sums(_result(job, s).view)] if len(s.forecasts) else []
        )
        return like(self._shards.empty, total_scores([each for part in sums for each in part]))

    def __repr__(self) -> str:
        alerts = self._job.plan.alerts if self._job.plan else ()
        lines = repr(Summary(experts=self.experts, alerts=alerts)).splitlines()
        return "\n".join(["Forecasts: not computed yet", *lines[1:]])

    def _frame(self, name: str) -> Any:
        job, like = self._job, getattr(self._blank, name)
        return self._shards.frame(lambda shard: getattr(_result(job, shard), name), like)


def _result(job: Job, shard: Shard) -> Result:
    has_rows = len(shard.forecasts) > 0
    return Result(shard.forecasts, job.play(shard)[1] if has_rows else unplayed(job.read(shard)))
