"""The result of a run on Dask or Spark: planned at once, and computed when asked for."""

from functools import cached_property
from typing import Any

from hedgerow.history.job import Job
from hedgerow.history.ledger import Ledger
from hedgerow.history.shards import Shards
from hedgerow.io.frames import collected, like
from hedgerow.panel.explanation import Explanation, NotFoundError
from hedgerow.panel.finish.output import Output, unplayed
from hedgerow.panel.scoring.request import request_for
from hedgerow.panel.summary import Summary
from hedgerow.prediction import Predictor
from hedgerow.result import Result, score_sums
from hedgerow.scale.engines import OnEngine
from hedgerow.scale.scores import total_scores


class LazyResult:
    """The combined forecasts of a Dask or Spark frame. Computing them changes nothing.

    Attributes:
        experts: The names of the models that the run found, sorted.
    """

    def __init__(
        self, job: Job, source: OnEngine, results: Shards[Result], predictor: Predictor
    ) -> None:
        self._job, self._source, self._results, self._predictor = job, source, results, predictor
        self._blank = Result(source.empty, unplayed(job.read_whole(source.empty)))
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
    def set_aside(self) -> Any:
        """A lazy frame of the forecasts and outcomes that the rule did not use, with the reason."""
        return self._frame("set_aside")

    @cached_property
    def summary(self) -> Summary:
        """Computes the run, for what was learned, is pending, and is new or absent."""
        return self._job.summary(self._results.each(lambda result: result.summary))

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
        job, final, past = self._job, collected(actuals), collected(train)
        request = request_for(job.settings, by, oracles, metrics, reference, final, past, season)
        sums = self._results.each(lambda one: [score_sums(one, request)] if len(one._table) else [])
        return like(self._source.empty, total_scores([each for part in sums for each in part]))

    def importance(self, sample: int | None = None) -> Any:
        """Computes the run, for `Result.importance`. The state and its log must fit in memory."""
        return like(self._source.empty, self._predictor.combiner().history().importance(sample))

    def explain(self, series: Any, ds: Any, **which: Any) -> Explanation:
        """Computes the run, for `Result.explain`."""

        def look(result: Result) -> list[Explanation]:
            try:
                return [result.explain(series, ds, **which)]
            except NotFoundError:
                return []

        found = [each for part in self._results.each(look) for each in part]
        if len(found) != 1:
            raise NotFoundError(f"No forecast for the time {ds} is of {series!r}.")
        return found[0]

    def __repr__(self) -> str:
        lines = repr(Summary(experts=self.experts, alerts=self._job.plan.alerts)).splitlines()
        return "\n".join(["Forecasts: not computed yet", *lines[1:]])

    def _frame(self, name: str) -> Any:
        result, like = self._results.work, getattr(self._blank, name)
        return self._source.frame(lambda shard: getattr(result(shard), name), like)


def results_of(job: Job, played: Shards[tuple[Ledger, Output]]) -> Shards[Result]:
    work, now = played.work, job.plan.closing
    return Shards(played.source, lambda shard: Result(shard.forecasts, work(shard)[1], now))
