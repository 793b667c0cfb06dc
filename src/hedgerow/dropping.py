"""A result's backtest made again with a model dropped, for `Result.importance`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from hedgerow.history import outcomes
from hedgerow.history.ledger import Ledger
from hedgerow.io.frames import pick
from hedgerow.io.times import from_ticks
from hedgerow.options import Settings
from hedgerow.panel.answers import column
from hedgerow.panel.finish.output import Output
from hedgerow.panel.keys import NO_KEY
from hedgerow.panel.rows import NO_ROWS, stack


@dataclass(frozen=True, eq=False)
class Rerun:
    """`combiner` is any, for its class. `actuals` and `cutoff` went in with `output`'s table."""

    combiner: Any
    output: Output
    actuals: Any = None
    cutoff: Any = None
    skipped: str | None = None  # a column of the table that `actuals` stand in for

    @classmethod
    def of_log(cls, combiner: Any, output: Output) -> Self:
        """For forecasts that daily runs issued. Their table has the latest outcomes, but only the
        log says when those were known, and what weights came with them."""
        settings, rows = output.layout.settings, next(iter(output.played.values())).rows
        if not (settings.known_col or settings.weight_col):
            return cls(combiner, output)
        logged = stack([outcomes.logged(ledger.past) for ledger in combiner.ledgers])
        found = outcomes.without(outcomes.latest(logged), NO_ROWS)
        found = found.take(~np.isnan(found.outcome))
        columns = [ids for ids in found.ids if ids.name != NO_KEY]
        for name, ticks in ((settings.time_col, found.time), (settings.known_col, found.known)):
            columns += [from_ticks(name, ticks, rows.kind, rows.zone)] if name else []
        columns.append(column(settings.target_col, found.outcome))
        if settings.weight_col and found.outcome_weight is not None:
            columns.append(column(settings.weight_col, found.outcome_weight))
        return cls(combiner, output, pl.DataFrame(columns), skipped=settings.target_col)

    def __call__(self, rows: np.ndarray | None, dropped: str | None) -> np.ndarray:
        """The forecasts for these `rows` of the result's view."""
        layout, (kind, played) = self.output.layout, next(iter(self.output.played.items()))
        gone = {name for name, role in layout.roles.items() if role.expert == dropped} | {
            self.skipped
        }
        table = pick(layout.frame, [name for name in layout.frame.columns if name not in gone])
        settings = self._settings(dropped)
        if rows is not None:
            numbers = played.rows.number
            table = table[rows if numbers is None else np.unique(numbers[rows])]
            settings = replace(settings, hierarchy=())
        fresh = self.combiner.from_ledgers([Ledger.blank(settings)])
        again = fresh.run(table, self.actuals, self.cutoff, accept=True)._output.played[kind]
        return again.answers.forecasts

    def _settings(self, dropped: str | None) -> Settings:
        """The models are named, so that the same columns count however they look in a sample."""
        layout, settings = self.output.layout, self.output.layout.settings
        models = {role.expert for role in layout.roles.values()} - {dropped}
        return replace(
            settings,
            experts=tuple(sorted(models)),
            ignore=tuple(name for name in settings.ignore if name not in models),
            prior={name: weight for name, weight in settings.prior.items() if name in models},
            trust=tuple(name for name in settings.trust if name in models),
        )
