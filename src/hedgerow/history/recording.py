"""A run as an entry of the log. It holds references, and makes its tables only when asked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.history import outcomes
from hedgerow.history.log import (
    COUNTS,
    CUTOFFS,
    FORECAST,
    FORECASTS,
    OUTCOMES,
    PART,
    ROW,
    SET_ASIDE,
    TIMES,
    UNLEARNED,
    WEIGHT,
    Log,
    Note,
    new_name,
)
from hedgerow.io.times import INTEGERS
from hedgerow.options import OFFSET, QUANTILE
from hedgerow.panel.check.calendar import Calendar
from hedgerow.panel.finish.output import Output
from hedgerow.panel.finish.set_aside import TIME
from hedgerow.panel.keys import positions
from hedgerow.panel.read.reading import Reading
from hedgerow.panel.rows import Outcomes
from hedgerow.panel.summary import Alert


class Plan(NamedTuple):
    """What all shards of a run agree on before any of them plays."""

    time_kind: str = INTEGERS
    zone: str | None = None
    calendar: Calendar = Calendar()
    opening: int | None = None  # the first cutoff of the new forecasts, if there are any
    closing: int | None = None  # the last cutoff
    now: int | None = None  # the cutoff that the caller gave, unless the run is a mere repeat
    is_old: bool = False  # whether the run is for a day that has passed
    is_change: bool = True  # whether it gets an entry in the log
    seen: frozenset[str] = frozenset()  # the experts that were ever awake
    alerts: tuple[Alert, ...] = ()


@dataclass(frozen=True, eq=False)
class Recorded:
    """An entry in memory.

    Attributes:
        reading, output: What was played, and what came of it.
        news: The outcomes to log. None in a first run, for which all are news.
        previous: The note of the entry before.
        labels: The texts of the labels that the run met.
        carried: The columns that are no models from here on.
        owners: The caller's tables. While they live, pandas copies before it writes to their data.
    """

    reading: Reading
    output: Output
    plan: Plan
    news: Outcomes | None
    previous: Note
    labels: Sequence[str] = ()
    carried: Collection[str] = ()
    owners: Any = None
    start: Log | None = None
    token: str = field(default_factory=new_name)

    @cached_property
    def note(self) -> Note:
        layout, rows, plan = self.reading.layout, self.reading.rows, self.plan
        note, is_day = (
            self.previous.next(self.previous.number + 1, self.token),
            plan.opening is not None,
        )
        ticks = {CUTOFFS: self._cutoffs(), TIMES: rows.time, OUTCOMES: self._outcomes.time}
        ticks[SET_ASIDE] = self.output.aside.table[TIME].to_numpy()
        spans = {name: [int(t.min()), int(t.max())] for name, t in ticks.items() if len(t)}
        ends = {name: high for name, (_, high) in spans.items()}
        if plan.closing is not None:
            ends[CUTOFFS] = plan.closing
        counts = {name: getattr(self.output.summary, name) for name in COUNTS}
        counts[UNLEARNED] = counts["revised"]
        details: Any = self.output.overrides[0]._asdict() | {
            "weight_col": layout.settings.weight_col
        }
        return replace(
            note,
            details={name: value for name, value in details.items() if value},  # type: ignore[arg-type]
            spans=spans,
            reach=note.reach
            | {name: max(end, note.reach.get(name, end)) for name, end in ends.items()},
            totals=note.totals | {name: n + note.totals.get(name, 0) for name, n in counts.items()},
            labels=sorted({*self.labels, *note.labels}),
            calendar=list(plan.calendar),
            time_kind=plan.time_kind,
            zone=plan.zone,
            now=plan.now,
            opening=plan.opening,
            has_dates=layout.frame.schema[layout.settings.time_col] == pl.Date,
            has_cutoffs=rows.cutoff is not None,
            roles=dict(layout.roles),
            ignored=[n for n in self.reading.ignored if layout.frame.schema[n] != pl.Object],
            added=self.output.added().columns if is_day else [],
            tracks=list(self.output.played) if is_day else [],
            carried=sorted(self.carried),
        )

    def table(self, name: str) -> pl.DataFrame:
        if name == OUTCOMES:
            return outcomes.to_table(self._outcomes)
        if name == SET_ASIDE:
            return self.output.aside.table
        return self._forecasts() if name == FORECASTS else self._weights(name)

    @cached_property
    def _outcomes(self) -> Outcomes:
        if self.news is not None:
            return self.news
        given = outcomes.given_in(self.reading)
        firsts = given.take(outcomes.is_first(given))
        return firsts if given.outcome_weight is None else outcomes.overruled(firsts, given)

    def _cutoffs(self) -> np.ndarray:
        if self.reading.rows.cutoff is not None:
            return self.reading.rows.cutoff
        if not len(self.reading.rows):
            return self.reading.rows.time
        cutoffs = next(iter(self.output.played.values())).rows.cutoff
        return cutoffs[:: len(cutoffs) // len(self.reading.rows)]  # A row may have several levels.

    def _forecasts(self) -> pl.DataFrame:
        layout, settings = self.reading.layout, self.reading.layout.settings
        columns = {
            column.name: column.cast(pl.String) if column.dtype == pl.Enum else column
            for column in layout.frame
            if column.name not in (settings.target_col, settings.known_col)
            and column.dtype != pl.Object
        }
        columns[settings.time_col] = pl.Series(self.reading.rows.time)
        columns[settings.cutoff_col] = pl.Series(self._cutoffs())
        return pl.DataFrame(columns | self.output.added().to_dict())

    def _weights(self, kind: str) -> pl.DataFrame:
        (rows, experts, answers, parts), size = self.output.played[kind], len(self.reading.rows)
        names = self.reading.layout.experts[kind]
        numbers = np.arange(size).repeat(len(rows) // size) if len(rows) > size else None
        columns = {ROW: numbers, QUANTILE: rows.quantile}
        columns |= {FORECAST: answers.forecasts, OFFSET: answers.offsets}
        columns |= {PART + cause: amounts for cause, amounts in parts.items()}
        places = positions(names, experts)
        columns |= {WEIGHT + n: answers.weights[k] for n, k in zip(names, places, strict=True)}
        return pl.DataFrame(
            {name: values for name, values in columns.items() if values is not None}
        )
