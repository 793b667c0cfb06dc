"""The result of a run on Dask or Spark: planned at once, and computed when asked for."""

from functools import cached_property
from typing import Any

import narwhals.dependencies as kinds

from hedgerow.history.job import Job, Shard
from hedgerow.io.frames import like
from hedgerow.panel.explanation import Explanation, NotFoundError
from hedgerow.panel.finish.output import unplayed
from hedgerow.panel.scoring.request import request_for
from hedgerow.panel.summary import Summary
from hedgerow.prediction import Predictor
from hedgerow.result import Result, score_sums
from hedgerow.scale.engines import engine_of
from hedgerow.scale.scores import total_scores
from hedgerow.scale.shards import OnEngine


class LazyResult:
    """The combined forecasts of a Dask or Spark frame. Computing them changes nothing.

    Attributes:
        experts: The names of the models that the run found, sorted.
    """

    def __init__(self, job: Job, shards: OnEngine, predictor: Predictor) -> None:
        self._job, self._shards, self._predictor = job, shards, predictor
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

    def predict(self, future: Any, cutoff: Any = None) -> Any:
        """Computes the run, for `Result.predict`. The state and its log must fit in memory."""
        return self._predictor.predict(future, cutoff)

    def scores(
        self,
        by: Any = None,
        oracles: bool = False,
        *,
        metrics: Any = None,
        reference: str | None = "mean",
        actuals: Any = None,
        train: Any = None,
        season: int | None = None,
    ) -> Any:
        """Computes the run, for the table of `Result.scores`: pandas from Dask, Arrow from Spark.

        Every shard is sent all of `actuals` and `train`, which must fit in memory.
        """
        job, final, past = self._job, _in_memory(actuals), _in_memory(train)
        request = request_for(job.settings, by, oracles, metrics, reference, final, past, season)
        sums = self._shards.each(
            lambda s: [score_sums(_result(job, s), request)] if len(s.forecasts) else []
        )
        return like(self._shards.empty, total_scores([each for part in sums for each in part]))

    def explain(self, series: Any, ds: Any, **which: Any) -> Explanation:
        """Computes the run, for `Result.explain`."""
        job = self._job

        def look(shard: Shard) -> list[Explanation]:
            try:
                return [_result(job, shard).explain(series, ds, **which)]
            except NotFoundError:
                return []

        found = [each for part in self._shards.each(look) for each in part]
        if len(found) != 1:
            raise NotFoundError(f"No forecast for the time {ds} is of {series!r}.")
        return found[0]

    def __repr__(self) -> str:
        alerts = self._job.plan.alerts if self._job.plan else ()
        lines = repr(Summary(experts=self.experts, alerts=alerts)).splitlines()
        return "\n".join(["Forecasts: not computed yet", *lines[1:]])

    def _frame(self, name: str) -> Any:
        job, like = self._job, getattr(self._blank, name)
        return self._shards.frame(lambda shard: getattr(_result(job, shard), name), like)


def _result(job: Job, shard: Shard) -> Result:
    has_rows = len(shard.forecasts) > 0
    output = job.play(shard)[1] if has_rows else unplayed(job.read(shard))
    return Result(shard.forecasts, output, job.plan.closing if job.plan else None)


def _in_memory(table: Any) -> Any:
    if kinds.is_dask_dataframe(table):
        return table.compute()
    return table.toArrow() if engine_of(table) else table
