"""One run, on one shard or on many: all shards are surveyed, agree on a plan, and then play.

A `Job` changes nothing, so an engine may run its tasks as often as it likes.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from hedgerow.errors import AlertError, InputError
from hedgerow.history import redo
from hedgerow.history.day import Day, Survey
from hedgerow.history.log import Ledger
from hedgerow.history.rebuild import announce_upgrade, upgraded
from hedgerow.history.recording import Plan
from hedgerow.history.renamed import named_forecasts
from hedgerow.io.frames import require, to_polars
from hedgerow.options import Settings, as_names
from hedgerow.panel.check import alerts, calendar, counters, screening
from hedgerow.panel.edits import Edits
from hedgerow.panel.finish.hierarchy import checks
from hedgerow.panel.finish.hierarchy.structure import structure_of
from hedgerow.panel.finish.output import Output
from hedgerow.panel.learn.banks import is_outdated, reads_features, shares_across_shards
from hedgerow.panel.learn.sharing.exchange import (
    CUTOFFS,
    EXPERTS,
    MEMBERS,
    Exchange,
    Parts,
    agree,
    plus,
)
from hedgerow.panel.read.columns import TEXT_TYPES, Columns, choose_columns, takes_labels
from hedgerow.panel.read.reading import Reading, read_input
from hedgerow.panel.run import Progress
from hedgerow.panel.summary import Alert, Summary

# A state has these for good. The two others can be added to in any run.
SETTLED = frozenset(option.name for option in fields(Settings)) - {"experts", "ignore"}
_FEWEST_LEARNED = 4


class Shard(NamedTuple):
    """All the rows of some series, as pandas, Polars or Arrow tables. There may be none."""

    number: int
    forecasts: Any
    actuals: Any = None
    numbers: Any = None  # where its rows are in the input, by table, if that is known


# Runs a function on every shard, and returns what it gave.
Each = Callable[[Callable[[Shard], Any]], Iterable[Any]]


@dataclass(frozen=True, eq=False)
class Job:
    """What all shards of a run have in common.

    Attributes:
        ledgers: What each shard starts from.
        header: The table of forecasts without its rows.
        accept, fail_on: Whether to go on despite any alert, and the kinds that stop this run too.
    """

    ledgers: Sequence[Ledger]
    header: pl.DataFrame
    cutoff: pl.Series | None = None
    accept: bool = False
    fail_on: Collection[str] = ()
    columns: Columns = Columns({})  # noqa: RUF009  # immutable
    depth: redo.Depth = redo.Depth.NONE
    plan: Plan | None = None
    totals: Parts = field(default_factory=dict)  # of what the shards learn together
    edits: Edits = field(default_factory=Edits)

    @property
    def settings(self) -> Settings:
        return self.ledgers[0].settings

    def with_columns(self, each: Each, experts: Any = None, ignore: Any = None) -> Self:
        """Decide once which columns are experts. Only new integer columns need a look at rows."""
        settings, state = self.settings, self.ledgers[0].state
        header = named_forecasts(self.header, state.edits, settings)
        job = replace(self, header=header, edits=state.edits)
        announce_upgrade(self.ledgers[0])
        require(header, settings.time_col, "time_col")
        known = state.experts
        if not takes_labels(settings) and any(header.schema.get(n) in TEXT_TYPES for n in known):
            # A column of notes passes for a model while it is empty.
            known = set().union(*each(lambda shard: self.ledgers[shard.number].state.seen))
        named = [as_names(state.edits.now(as_names(names))) for names in (experts, ignore)]
        columns = choose_columns(header, settings, known, state.ignored, *named)
        names = [
            n for n in columns.unvouched if n in columns.advice and header[n].dtype.is_integer()
        ]

        def look(shard: Shard) -> list[counters.Evidence | None]:
            frame = job._frame(shard)
            return [counters.evidence(frame, name, settings) for name in names if len(frame)]

        findings = zip(*filter(None, each(look)), strict=True) if names else ()
        found = [n for n, shown in zip(names, findings, strict=False) if counters.is_counter(shown)]
        return replace(job, columns=columns.without(found))

    def planned(self, each: Each, is_redo: bool = False) -> tuple[Self, list[Day]]:
        """This job with its plan. Also the day, ready to play, of a lone shard in this process."""
        days: list[Day] = []
        job = self
        try:
            if is_redo:
                overlaps = each(lambda s: redo.overlap(self.ledgers[s.number], self.read(s)))
                job = replace(self, depth=redo.depth_of(list(overlaps)))

            def survey(shard: Shard) -> Survey:
                day = job.day(shard, Exchange())[0]
                days.extend([day] * (len(job.ledgers) == 1 and job.depth is redo.Depth.NONE))
                return job.survey(day)

            surveys = list(each(survey))
            job = replace(job, plan=job.agreed(surveys))
        except InputError as error:
            if "redo" in error.options() and (is_redo or not self._can_redo(each)):
                error.settled |= {"redo"}
            raise
        return job._with_totals(each, surveys), days

    def day(self, shard: Shard, exchange: Exchange) -> tuple[Day, list[redo.Step]]:
        ledger = upgraded(self.ledgers[shard.number], exchange)
        earlier = redo.taken_back(ledger, self.depth, exchange)
        is_old = self.plan.is_old if self.plan else None
        return redo.redone(ledger, earlier, self.read(shard, earlier), self.depth, is_old)

    def survey(self, day: Day) -> Survey:
        return day.survey(self._suspects(()), len(self.ledgers), self._is_young)

    def play(
        self,
        shard: Shard,
        ready: Sequence[Day] = (),
        progress: Progress | None = None,
        owners: Any = None,
        exchange: Exchange | None = None,
    ) -> tuple[Ledger, Output]:
        assert self.plan is not None
        exchange = exchange or Exchange(self.totals)
        day, later = (ready[0], []) if ready else self.day(shard, exchange)
        ledger, output = day.play(self.plan, exchange, progress, owners)
        for step in later:
            ledger = step(ledger, exchange)
        return ledger, output

    def _with_totals(self, each: Each, surveys: Sequence[Survey]) -> Self:
        if len(self.ledgers) == 1 or not shares_across_shards(self.settings):
            return self

        def task(shard: Shard, exchange: Exchange) -> None:
            self.play(shard, exchange=exchange)

        if self.depth is not redo.Depth.NONE or is_outdated(self.ledgers[0].state, self.settings):
            return replace(self, totals=agree(each, task))
        assert self.plan is not None
        # With one cutoff no new forecast is learned from, so neither total waits for the other.
        is_one_day = self.plan.opening in (None, self.plan.closing)
        rounds = [[EXPERTS, MEMBERS]] if is_one_day else [[EXPERTS], [MEMBERS]]
        notices: list[Parts] = [{CUTOFFS: survey.notices} for survey in surveys]
        return replace(self, totals=agree(each, task, rounds, reduce(plus, notices)))

    def agreed(self, surveys: Sequence[Survey]) -> Plan:
        """The plan, unless the run must be refused."""
        settings, plans = self.settings, [survey.plan for survey in surveys]
        lead = next((survey.plan for survey in surveys if survey.has_rows), plans[0])
        opening = min((plan.opening for plan in plans if plan.opening is not None), default=None)
        is_repeat = opening is None and any(survey.has_repeats for survey in surveys)
        is_old = opening is None and any(plan.is_old for plan in plans)
        seen = frozenset().union(*(plan.seen for plan in plans))
        dates = calendar.merged([survey.dates for survey in surveys])
        if is_first := not self.ledgers[0].state.tracks:
            self._check_first_run(surveys, dates)
        if hierarchies := [survey.hierarchy for survey in surveys if survey.hierarchy]:
            structure = structure_of(settings.hierarchy, self.edits.series)
            checks.judge(structure, hierarchies, is_first and not self.accept)
        if suspects := self._suspects(seen):
            samples = [survey.sample for survey in surveys if survey.sample is not None]
            screening.refuse_non_forecasts(
                samples, suspects, takes_labels(settings), reads_features(settings)
            )
        if samples := [survey.retrial for survey in surveys if survey.retrial is not None]:
            suspects = self._suspects(())
            screening.refuse_non_forecasts(samples, suspects, takes_labels(settings), known=True)
        ticks = np.union1d(np.array(lead.calendar.times, np.int64), dates.times)
        grid = calendar.Grid(ticks, lead.time_kind, lead.zone)
        if settings.delay is None and settings.known_col is None and (is_first or not self.accept):
            # Later on, it is too late to give a delay.
            more = ["if they are known at their time, go on with {accept:True}"] * (not is_first)
            calendar.refuse_open_periods(dates, lead.calendar.latest, grid, *more)
        observed = max(survey.observed for survey in surveys)
        after, found = calendar.go_on(lead.calendar, dates, observed, lead.time_kind, lead.zone)
        if not (opening is None or settings.pool or any(each.signs.goes_on for each in surveys)):
            found = [replace(leap, stops=False) for leap in found]  # New series block no others.
        if not is_repeat or any(survey.has_news for survey in surveys):
            is_named = bool(settings.experts or self.columns.named)
            found += alerts.judge([survey.signs for survey in surveys], grid, is_named)
        self.stop_at(found)
        has_news = any(s.has_news or (s.plan.is_change and not is_repeat) for s in surveys)
        closings = [plan.closing for plan in plans if plan.closing is not None and not is_repeat]
        nows = [plan.now for plan in plans if plan.now is not None and not is_repeat]
        return lead._replace(
            calendar=after,
            opening=opening,
            closing=max(closings, default=None),
            now=max(nows, default=None),
            is_old=is_old,
            is_change=opening is not None or has_news,
            seen=seen,
            alerts=tuple(found),
        )

    def stop_at(self, found: Sequence[Alert]) -> None:
        reasons = [str(each) for each in found if each.stops or each.kind in self.fail_on]
        if reasons and not self.accept:
            raise AlertError(
                "The run stopped, and nothing was saved or written. {reasons}",
                "correct the input",
                "if it is right, go on with {accept:True}",
                reasons=" ".join(reasons),
                alerts=tuple(found),
            )

    def summary(self, parts: Iterable[Summary]) -> Summary:
        """Of the whole run, which stops after all if `fail_on` names what playing has found."""
        summary = Summary.plus(*parts).with_screened()
        self.stop_at(summary.alerts)
        return summary

    @property
    def _is_young(self) -> bool:
        """Whether the runs so far have learned too little to have shown a copy of the outcome."""
        heads = [ledger.log.head for ledger in self.ledgers if ledger.origin is None]
        learned = [head.totals.get("learned", 0) for head in heads if head]
        return bool(learned) and sum(learned) < _FEWEST_LEARNED

    def _suspects(self, seen: Collection[str]) -> list[str]:
        """The models that have never given a forecast, and that no name vouches for."""
        roles = self.columns.advice
        vouched = {*seen, *self.settings.experts, *self.columns.named}
        return [n for n, role in roles.items() if not role.suffix and role.expert not in vouched]

    def _check_first_run(self, surveys: Sequence[Survey], dates: calendar.Dates) -> None:
        if not any(survey.has_rows for survey in surveys):
            raise InputError("The table of forecasts has no rows.")
        if len(dates.marks) > 1 and not any(survey.has_actuals for survey in surveys):
            # Under another name, the outcomes would pass for a perfect expert.
            require(self.header, self.settings.target_col, "target_col")

    def _can_redo(self, each: Each) -> bool:
        try:
            replace(self, accept=True).planned(each, is_redo=True)
        except InputError:
            return False
        return True

    def _frame(self, shard: Shard) -> pl.DataFrame:
        if not len(shard.forecasts):
            return self.header
        frame = to_polars(shard.forecasts, self.settings.key_columns)
        return named_forecasts(frame, self.edits, self.settings)

    def read(self, shard: Shard, ledger: Ledger | None = None) -> Reading:
        """`ledger` is the shard's own, unless a redo has taken some of that back."""
        state, actuals = (ledger or self.ledgers[shard.number]).state, shard.actuals
        if self.plan is not None:  # A shard without rows cannot tell.
            state = replace(state, time_kind=self.plan.time_kind)
        if actuals is not None:
            actuals = self.edits.series.now(to_polars(actuals, self.settings.key_columns))
        return read_input(
            state, self.settings, self.columns, self._frame(shard), actuals, self.cutoff
        )
