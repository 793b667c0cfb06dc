"""What a backtest or a daily run returns."""

from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.frames import beside, like
from hedgerow.options import CLASS, QUANTILE, QUANTILES, as_names
from hedgerow.panel.run import Output
from hedgerow.panel.summary import Summary
from hedgerow.panel.view import View, view_of
from hedgerow.staging import Destination


class Result:
    """The combined forecasts of one run. Its tables are of the kind that went in.

    Attributes:
        experts: The names of the models that the run found, sorted.
        summary: What was learned, what is pending, and what is new or absent.
    """

    def __init__(self, table: Any, output: Output) -> None:
        self._table, self._output, self._main = table, output, next(iter(output.played))
        self.summary: Summary = output.summary
        self.experts: tuple[str, ...] = output.summary.experts

    @cached_property
    def forecasts(self) -> Any:
        """The input's rows, in its order, with `Combined` and any `Combined-lo-80` and the like."""
        return beside(self._table, self._added)

    @cached_property
    def weights(self) -> Any:
        """Each row's keys, a weight per expert and an `offset`.

        `Combined` is the offset plus the weighted sum of the experts that are awake.
        """
        return self._weights_of(self._main)

    @cached_property
    def quantile_weights(self) -> Any:
        """The same for the quantiles, or for the bounds of the experts' intervals, by level."""
        return self._weights_of(self._quantiles)

    @cached_property
    def view(self) -> View:
        """The run as Polars columns under standard names, whatever the table was."""
        return view_of(self._output, self._main, self._added)

    def scores(self, by: Any = None, oracles: bool = True) -> Any:
        """The mean loss of the combination, the plain mean and median, each expert and oracles.

        Args:
            by: A column or several to score separately, or `"horizon"`. On a table with interval
                columns, `"quantile"` scores their bounds.
            oracles: Whether to add the best combinations in hindsight, which take the longest.
        """
        if QUANTILE in as_names(by) and self._quantiles != self._main:
            view = view_of(self._output, self._quantiles, self._added)
        else:
            view = self.view
        return like(self._table, view.scores(by, oracles))

    def report(
        self,
        path: Destination,
        baseline: str | None = None,
        series: Any = None,
        *,
        reference: str | None = None,
        actuals: Any = None,
        title: str | None = None,
    ) -> Path:
        """Write one HTML page, which works offline, on whether combining helped. Returns its path.

        Args:
            path: The file to write.
            baseline: A further model to beat, such as the one in use today.
            series: Series to include, where a panel has more than the page can hold.
            reference: What the verdict and the ratios refer to: "mean", "median" or a model. By
                default, the better of the first two.
            actuals: A table of final outcomes, by series and time, to score against.
            title: The page's name.
        """
        from hedgerow.report.final import with_actuals
        from hedgerow.report.page import write_report

        view, outcomes = self.view, ""
        if actuals is not None:
            rows = self._output.played[self._main].rows
            view, outcomes = with_actuals(view, rows, self._output.layout, actuals)
        options = {"reference": reference, "title": title, "outcomes": outcomes}
        return write_report(view, path, baseline, series, **options)

    def __repr__(self) -> str:
        return repr(self.summary)

    @cached_property
    def _added(self) -> pl.DataFrame:
        return self._output.added()

    @property
    def _quantiles(self) -> str:
        if QUANTILES not in self._output.played:
            raise InputError("The table has no `quantile` column and no interval columns.")
        return QUANTILES

    def _weights_of(self, kind: str) -> Any:
        layout, played = self._output.layout, self._output.played[kind]
        settings, columns = layout.settings, played.weights(layout.experts[kind])
        names = (*settings.id_col, settings.time_col, settings.cutoff_col, QUANTILE, CLASS)
        keys = [name for name in dict.fromkeys(names) if name in layout.frame]
        if played.rows.quantile is not None and QUANTILE not in keys:
            columns.insert(0, pl.Series(QUANTILE, played.rows.quantile))
        return beside(self._table, pl.DataFrame(columns), keys, played.rows.number)
