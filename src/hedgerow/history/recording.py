"""A run as an entry of the log. It holds references, and makes its tables only when asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.history import observed
from hedgerow.history.log import CUTOFFS, FORECASTS, OUTCOMES, TIMES, Note, new_name
from hedgerow.options import OFFSET, QUANTILE
from hedgerow.panel.layouts.base import Played
from hedgerow.panel.learners import positions
from hedgerow.panel.run import Reading, TableRun
from hedgerow.panel.sheet import Actuals

# Columns of a track's table, besides the offset and any quantile level.
ROW, FORECAST, WEIGHT = "row", "forecast", "weight:"
COUNTS = ("issued", "unanswered", "learned", "expired", "revised")
UNLEARNED = "unlearned_revisions"


@dataclass(frozen=True, eq=False)
class Recorded:
    """An entry in memory.

    Attributes:
        reading: What was played.
        run: What came of it, without the state.
        news: The outcomes to log. None in a first run, for which all are news.
        previous: The note of the entry before.
        labels: The texts of the labels that the run met.
        replaces: The names of the entries that this one takes back.
        owners: The caller's tables. While they live, pandas copies before it writes to their data.
    """

    reading: Reading
    run: TableRun
    news: Actuals | None
    previous: Note | None
    labels: Sequence[str] = ()
    replaces: Sequence[str] = ()
    is_rebuild: bool = False
    owners: Any = None
    token: str = field(default_factory=new_name)

    @cached_property
    def note(self) -> Note:
        layout, sheet, now = self.reading.layout, self.reading.sheet, self.reading.now
        previous, settings = self.previous, layout.settings
        ticks = {CUTOFFS: self._cutoffs(), TIMES: sheet.time, OUTCOMES: self._outcomes.time}
        spans = {name: [int(t.min()), int(t.max())] for name, t in ticks.items() if len(t)}
        reach = dict(previous.reach) if previous else {}
        ends = [(name, high) for name, (_, high) in spans.items()]
        for name, end in ends if now is None else [*ends, (CUTOFFS, now)]:
            reach[name] = max(end, reach.get(name, end))
        counts = {name: getattr(self.run.summary, name) for name in COUNTS}
        counts[UNLEARNED] = counts["revised"]
        totals = {
            name: n + (previous.totals[name] if previous else 0) for name, n in counts.items()
        }
        if self.is_rebuild:
            totals[UNLEARNED] = 0
        number = previous.number + 1 if previous else 1
        return Note(
            name=f"{number:06}-{self.token}",
            number=number,
            previous=previous.name if previous else None,
            replaces=list(self.replaces),
            is_rebuild=self.is_rebuild,
            now=now,
            time_kind=sheet.kind,
            zone=sheet.zone,
            has_dates=layout.frame.schema[settings.time_col] == pl.Date,
            has_cutoffs=sheet.cutoff is not None,
            advice=list(layout.advice),
            ignored=[
                name for name in self.reading.ignored if layout.frame.schema[name] != pl.Object
            ],
            added=self.run.added().columns if len(sheet) else [],
            tracks=list(self.run.played) if len(sheet) else [],
            spans=spans,
            reach=reach,
            totals=totals,
            labels=sorted({*self.labels, *(previous.labels if previous else ())}),
        )

    def table(self, name: str) -> pl.DataFrame:
        if name == OUTCOMES:
            return observed.to_table(self._outcomes)
        return self._forecasts() if name == FORECASTS else _weights(self.run.played[name])

    @cached_property
    def _outcomes(self) -> Actuals:
        if self.news is not None:
            return self.news
        given = [observed.beside(self.reading.sheet), self.reading.actuals]
        return observed.distinct(observed.stack(given))

    def _cutoffs(self) -> np.ndarray:
        sheet = self.reading.sheet
        if sheet.cutoff is not None or not len(sheet):
            return np.empty(0, np.int64) if sheet.cutoff is None else sheet.cutoff
        played, cutoffs = next(iter(self.run.played.values())), np.empty(len(sheet), np.int64)
        assert played.sheet.cutoff is not None
        cutoffs[slice(None) if played.part.rows is None else played.part.rows] = played.sheet.cutoff
        return cutoffs

    def _forecasts(self) -> pl.DataFrame:
        layout, settings = self.reading.layout, self.reading.layout.settings
        columns = {
            column.name: column.cast(pl.String) if column.dtype == pl.Enum else column
            for column in layout.frame
            if column.name not in (settings.target_col, settings.known_col)
            and column.dtype != pl.Object
        }
        columns[settings.time_col] = pl.Series(self.reading.sheet.time)
        columns[settings.cutoff_col] = pl.Series(self._cutoffs())
        return pl.DataFrame(columns | self.run.added().to_dict())


def _weights(played: Played) -> pl.DataFrame:
    part, answers = played.part, played.answers
    columns = {ROW: part.rows, QUANTILE: part.quantiles}
    columns |= {FORECAST: answers.forecasts, OFFSET: answers.offsets}
    places = positions(part.experts, played.experts)
    columns |= {WEIGHT + n: answers.cells[k] for n, k in zip(part.experts, places, strict=True)}
    return pl.DataFrame({name: values for name, values in columns.items() if values is not None})
