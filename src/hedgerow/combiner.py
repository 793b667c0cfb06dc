"""The front door for tables: `Combiner` and `backtest`."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from hedgerow.errors import InputError
from hedgerow.history import rewind
from hedgerow.history.day import run_day
from hedgerow.history.history import history
from hedgerow.history.log import Ledger
from hedgerow.history.status import Status, status
from hedgerow.io.frames import like, pick, snapshot, to_polars
from hedgerow.options import DEFAULT_RULE, Settings
from hedgerow.panel.learners import recipe_for
from hedgerow.panel.run import Progress, read_input
from hedgerow.panel.state import State
from hedgerow.panel.summary import Summary
from hedgerow.result import Result
from hedgerow.scale.engines import engine_of
from hedgerow.staging import Destination

if TYPE_CHECKING:
    from hedgerow.scale.lazy import Sharded


class Combiner:
    """Combines the models in a table into one forecast, and goes on learning from run to run.

    A forecast uses an outcome only if that outcome was known by the forecast's cutoff.

    Args:
        rule: How to combine: a name such as `"boa"`, or an object from `hedgerow.rules`.
        loss: What to minimise: a name, or an object from `hedgerow.losses`. Quantiles and the
            bounds of intervals always take the pinball loss of their level.
        gradient: Compete with every fixed blend of the experts, not only with each expert.
        horizon: For a table without cutoffs: each row was forecast this many of its series'
            times earlier.
        delay: How long after its time an outcome is known: a whole number for integer times,
            else a timedelta or text such as `"2d"`.
        expire: How long after its time a forecast waits for its outcome. By default, for ever.
        by: Columns whose values get weights of their own within a series, or `"horizon"`.
        pool: True to share learning across all series, or a column to share it within groups.
        level: Percentages, such as `[80, 95]`, for intervals around the combined forecast.
        experts: The models to use. By default, every numeric column that has no other job.
        prior: Starting weights by name, relative to 1 for a model that is not named.
        seed: For rules that draw at random.
        id_col: The column, or columns, that name the series.
        time_col: The time that a row is about.
        cutoff_col: The last time that was known when the row was forecast.
        target_col: The outcome.
        known_col: A column that says when each outcome was known, in place of `delay`.

    Attributes:
        ledger: The settings, the learned state and the log. Each run replaces it whole, or not
            at all.
    """

    _sharded: "Sharded | None" = None  # takes the ledger's place on Dask and Spark

    def __init__(
        self,
        rule: Any = DEFAULT_RULE,
        loss: Any = "square",
        *,
        gradient: bool = True,
        horizon: int | None = None,
        delay: int | str | timedelta | None = None,
        expire: int | str | timedelta | None = None,
        by: str | Sequence[str] | None = None,
        pool: bool | str = False,
        level: float | Sequence[float] | None = None,
        experts: Sequence[str] | None = None,
        prior: Mapping[str, float] | Sequence[float] | None = None,
        seed: int = 0,
        id_col: str | Sequence[str] = "unique_id",
        time_col: str = "ds",
        cutoff_col: str = "cutoff",
        target_col: str = "y",
        known_col: str | None = None,
    ) -> None:
        options = {name: value for name, value in locals().items() if name != "self"}
        self.ledger = Ledger.blank(Settings(**options))
        recipe_for(self.settings)  # A wrong rule or loss is refused now, before any data.

    @property
    def settings(self) -> Settings:
        """The options that the combiner was made with."""
        return self.ledger.settings

    @property
    def state(self) -> State:
        """What has been learned, and the forecasts that are pending."""
        return self.ledger.state

    def run(
        self,
        forecasts: Any,
        actuals: Any = None,
        cutoff: Any = None,
        progress: Progress | None = None,
        *,
        redo: bool = False,
        shards: int | None = None,
    ) -> Result:
        """Learn from the outcomes that are known, and combine `forecasts`.

        Rows that an earlier run issued come back as they were issued, and teach nothing twice.

        Args:
            forecasts: A pandas, Polars or Arrow table with one cutoff or many, or None to hand
                in `actuals` alone.
            actuals: A table of outcomes by series and time: the new ones, or all so far.
            cutoff: The cutoff of every row, for a table that has no column of cutoffs.
            progress: Called as `progress(done, total)`, by one worker thread at a time.
            redo: Make this run in place of the latest one, unless it is for a later day.
            shards: For a Dask or Spark DataFrame, whose result is lazy: into how many parts to
                split the series. The first run settles it.
        """
        if self._sharded or engine_of(forecasts) or engine_of(actuals):
            return self._run_lazily(forecasts, actuals, cutoff, shards, redo)
        if shards is not None:
            raise InputError("shards= is for Dask and Spark DataFrames. Leave it out.")
        ledger, keys = self.ledger, self.settings.key_columns
        actuals = snapshot(actuals)
        outcomes = None if actuals is None else to_polars(actuals, keys)
        if forecasts is None:
            if outcomes is None:
                raise InputError("Pass a table of forecasts, a table of actuals, or both.")
            names = [name for name in outcomes.columns if name in keys]
            forecasts = like(actuals, pick(outcomes, names).clear())
        table = snapshot(forecasts)
        frame = to_polars(table, keys)
        # Only a first run is logged with its actuals as they came.
        owners = (table, actuals) if redo or not ledger.state.tracks else table
        if redo:
            ledger, run = rewind.redo_day(ledger, frame, outcomes, cutoff, progress, owners)
        else:
            reading = read_input(ledger.state, ledger.settings, frame, outcomes, cutoff)
            ledger, run = run_day(ledger, reading, progress, owners)
        result = Result(table, run)
        self.ledger = ledger
        return result

    def history(self) -> Result:
        """Every forecast issued so far, with its weights and the latest outcomes, in Polars."""
        run = history(self._logged)
        return Result(run.layout.frame, run)

    def status(self) -> Status:
        """How far the runs have got, and what is pending or revised."""
        return status(self._logged)

    def rebuild(self, actuals: Any = None, progress: Progress | None = None) -> Summary:
        """Relearn from the log, with the latest value of each outcome. Issued forecasts stand.

        Args:
            actuals: More corrections, as a table of outcomes by series and time.
            progress: Called as `progress(done, total)` after each run that is played again.
        """
        outcomes = None if actuals is None else to_polars(actuals, self.settings.key_columns)
        self.ledger, summary = rewind.rebuild(self._logged, outcomes, progress)
        return summary

    def save(self, folder: Destination, *, force: bool = False) -> None:
        """Write to `folder` what it lacks, whole or not at all.

        A folder that holds runs which this combiner does not have is refused, unless `force` says
        to replace them. A folder of other files is always refused.
        """
        from hedgerow import store

        if self._sharded:
            self._sharded = self._sharded.save(folder, force)
        else:
            store.save(self.ledger, folder, force)

    @classmethod
    def load(cls, folder: Destination, *, custom: Iterable[type] = ()) -> Self:
        """The combiner that was saved to `folder`. Its log stays there, and is read as needed.

        Loading runs no code, so a rule or loss of your own needs its class in `custom`.
        """
        from hedgerow import store
        from hedgerow.scale.lazy import Sharded

        if sharded := Sharded.load(folder, custom):
            combiner = cls.from_ledger(Ledger.blank(sharded.settings))
            combiner._sharded = sharded
            return combiner
        return cls.from_ledger(store.load(folder, custom))

    @classmethod
    def from_ledger(cls, ledger: Ledger) -> Self:
        """The combiner that has this `ledger`."""
        combiner = cls.__new__(cls)
        combiner.ledger = ledger
        return combiner

    @property
    def _logged(self) -> Ledger:
        if self._sharded:
            raise InputError("Runs on Dask or Spark keep no log. Read the tables that they wrote.")
        return self.ledger

    def _run_lazily(
        self, forecasts: Any, actuals: Any, cutoff: Any, shards: int | None, redo: bool
    ) -> Any:
        from hedgerow.scale.lazy import Sharded

        if self.state.tracks:
            raise InputError(
                "This combiner has learned in one process, and its state is not sharded. "
                "Run a new Combiner on the history as a Dask or Spark DataFrame, and save that."
            )
        sharded = self._sharded or Sharded(self.settings)
        self._sharded, result = sharded.run(forecasts, actuals, cutoff, shards, redo, Result)
        return result


def backtest(
    table: Any,
    *,
    actuals: Any = None,
    progress: Progress | None = None,
    shards: int | None = None,
    **options: Any,
) -> Result:
    """Combine the models in `table` as a daily job would have, without look-ahead.

    This is `Combiner(**options).run(table)`.

    >>> import polars as pl
    >>> table = pl.DataFrame({"ds": [1, 2], "y": [1.0, 1.0], "a": [1.0, 1.0], "b": [3.0, 3.0]})
    >>> backtest(table, horizon=1, rule="ftl").forecasts["Combined"].to_list()
    [2.0, 1.0]
    """
    return Combiner(**options).run(table, actuals, progress=progress, shards=shards)
