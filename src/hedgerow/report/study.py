"""What the charts and the verdict share about one run, each part worked out once."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError
from hedgerow.evaluation.baselines import baseline_forecasts
from hedgerow.evaluation.significance import Comparison, diebold_mariano
from hedgerow.evaluation.tally import Tally, losses_of
from hedgerow.losses import ZeroOne
from hedgerow.options import QUANTILE
from hedgerow.panel.keys import encode
from hedgerow.panel.view import View
from hedgerow.report.timeline import Timeline

MOST_MAJOR_EXPERTS = 8


class Series(NamedTuple):
    names: pl.Series  # sorted, as text
    of_row: np.ndarray


class Study:
    """A run, and what is derived from it. In its arrays, whatever is empty is NaN.

    Args:
        view: The run.
        oracles: Whether `scores` includes them.
    """

    def __init__(self, view: View, oracles: bool = False) -> None:
        if view.keys.is_empty():
            raise InputError("This run made no forecasts, so there is nothing to show.")
        self.view, self.oracles = view, oracles
        self.experts = view.advice.columns
        self.outcomes = view.outcome.to_numpy()
        self.levels = view.keys[QUANTILE].to_numpy() if QUANTILE in view.keys else None
        self.has_labels = isinstance(view.loss, ZeroOne)
        self.plain_name = "majority vote" if self.has_labels else "plain mean"
        self.weight_sums: dict[tuple[str, int], np.ndarray] = {}  # by expert and number of bins

    def only(self, series: Any, oracles: bool = False) -> "Study":
        """The study of one series, in which the experts keep their colours."""
        rows, view = np.flatnonzero(self.series.of_row == self.place_of(series)), self.view
        parts = ("keys", "outcome", "combined", "advice", "weights", "offset")
        columns = {name: getattr(view, name)[rows] for name in parts}
        bounds = {level: (low[rows], high[rows]) for level, (low, high) in view.intervals.items()}
        view = dataclasses.replace(view, intervals=bounds, labels=pl.DataFrame(), **columns)
        study = Study(view, oracles)
        study.majors = self.majors
        return study

    def place_of(self, series: Any) -> int:
        if "unique_id" not in self.view.keys:
            raise InputError("This run has one series, without a name.", "leave out {series}")
        place = self.series.names.index_of(str(series))
        if place is None:
            some = ", ".join(map(repr, self.series.names.head(5)))
            raise InputError(f"There is no series {series!r}. The first are {some}.")
        return place

    @cached_property
    def series(self) -> Series:
        keys = self.view.keys
        if "unique_id" not in keys:
            return Series(pl.Series([""]), np.zeros(len(keys), np.int64))
        known, slots = encode(None, keys[["unique_id"]])
        return Series(known.to_series().cast(pl.String).fill_null(""), slots)

    @property
    def is_panel(self) -> bool:
        return len(self.series.names) > 1

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.view.keys)

    @cached_property
    def scores(self) -> pl.DataFrame:
        return self.view.scores(oracles=self.oracles and self.is_scored)

    @cached_property
    def is_scored(self) -> bool:
        return (self.view.outcome.is_not_null() & self.view.combined.is_not_null()).any()

    @cached_property
    def best(self) -> str | None:
        """The best expert in hindsight."""
        if not self.is_scored:
            return None
        return self.scores["name"][self.scores["best"].index_of(True) or 0]

    @cached_property
    def by_weight(self) -> list[str]:
        """The experts, from the one that was given the most weight, of either sign."""
        totals = {each.name: each.abs().sum() for each in self.view.weights}
        return sorted(self.experts, key=lambda name: -totals[name])

    @cached_property
    def majors(self) -> list[str]:
        """The experts that get a colour of their own: the heaviest, and always the best."""
        heaviest = self.by_weight[:MOST_MAJOR_EXPERTS]
        if len(heaviest) == len(self.experts) or self.best in (None, *heaviest):
            return heaviest
        return [*heaviest[:-1], str(self.best)]

    @cached_property
    def plain(self) -> np.ndarray:
        """The plain mean of the experts awake in each row; for labels, their vote."""
        if self.has_labels:
            return baseline_forecasts(self.view.loss, self.view.advice.to_numpy(order="c"))[:, 0]
        # Clipping makes it exact where the experts agree, as it is in the scores.
        ends = pl.min_horizontal(pl.all()), pl.max_horizontal(pl.all())
        return (
            self.view.advice.select(pl.mean_horizontal(pl.all()).clip(*ends)).to_series().to_numpy()
        )

    def losses_of(self, forecasts: np.ndarray | pl.Series) -> np.ndarray:
        column = np.asarray(forecasts, np.float64)[:, None]
        return losses_of(self.view.loss, column, self.outcomes, self.levels)[:, 0]

    @cached_property
    def combined_losses(self) -> np.ndarray:
        return self.losses_of(self.view.combined)

    @cached_property
    def plain_losses(self) -> np.ndarray:
        return self.losses_of(self.plain)

    def against(self, rival_losses: np.ndarray, scaled: bool = False) -> Comparison:
        own = self.combined_losses
        if scaled:
            own, rival_losses = self.scaled(own), self.scaled(rival_losses)
        return diebold_mariano(own, rival_losses, self.timeline.ranks, self.timeline.overlap)

    @cached_property
    def by_series(self) -> Tally:
        """The combination's loss beside the plain mean's."""
        return self.by_series_against(self.plain_losses)

    def by_series_against(self, rival_losses: np.ndarray) -> Tally:
        names, of_row = self.series
        return totals(self.combined_losses, rival_losses, of_row, len(names))

    @cached_property
    def ranking(self) -> np.ndarray:
        """The scored series, from the one in which combining did worst."""
        ratios = self.by_series.ratios()[:, 0]
        return np.argsort(-ratios)[: np.count_nonzero(~np.isnan(ratios))]

    @property
    def median_ratio(self) -> float:
        """The combination's loss over the plain mean's, in the median series."""
        scored = len(self.ranking)
        return float(self.by_series.ratios()[self.ranking[[(scored - 1) // 2, scored // 2]]].mean())

    def scaled(self, losses: np.ndarray) -> np.ndarray:
        """In a panel, `losses` in units of each series' typical loss, so that all count alike."""
        return losses * self._scales if self.is_panel else losses

    @cached_property
    def _scales(self) -> np.ndarray:
        tally = self.by_series
        # The mean of two losses, so that no series explodes where one of them is near zero.
        typical = (tally.total[:, 0] + tally.baseline[:, 0]) / 2
        scales = np.divide(tally.rows[:, 0], typical, np.zeros(len(typical)), where=typical > 0)
        return scales[self.series.of_row]

    def prepare(self) -> None:
        """Work out the costly parts side by side, for a caller that will need them all."""
        parts = ("scores", "timeline", "series", "by_weight", "combined_losses", "plain_losses")
        in_threads(lambda name: getattr(self, name), parts)


def totals(values: np.ndarray, beside: np.ndarray, groups: np.ndarray, count: int) -> Tally:
    """Per group, over the rows that have both: their number, and the sums of each."""
    tally = Tally(count, 1)
    tally.add(values[:, None], beside, groups)
    return tally


def frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(dict(columns), nan_to_null=True)
