"""What the charts and the verdict share about one run, each part worked out once."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError
from hedgerow.evaluation.baselines import baseline_names
from hedgerow.evaluation.significance import Comparison, diebold_mariano
from hedgerow.evaluation.tally import Tally, losses_of
from hedgerow.losses import ClassBrier, ClassLog, ZeroOne
from hedgerow.panel.answers import column
from hedgerow.panel.scoring.request import Request
from hedgerow.panel.scoring.sums import ScoreSums, field_of, sums_of, table_of
from hedgerow.panel.scoring.view import View
from hedgerow.report.counting import Counted, counted_once
from hedgerow.report.plots import COLOURS, DASHED, GREY, PALE, Axis, Pen, short_names
from hedgerow.report.standings import Standing, standings
from hedgerow.report.timeline import Timeline, totals

MOST_MAJOR_EXPERTS = len(COLOURS)


class Series(NamedTuple):
    names: pl.Series  # sorted, as text
    of_row: np.ndarray


class Rival(NamedTuple):
    """A forecast to compare the combination with."""

    label: str
    is_model: bool  # and no average of the models
    forecasts: np.ndarray
    losses: np.ndarray

    def __str__(self) -> str:
        return self.label if self.is_model else f"the {self.label}"

    @property
    def pen(self) -> Pen:
        return Pen(self.label, GREY, DASHED, 2)


class Study:
    """A run, and what is derived from it. In its arrays, whatever is empty is NaN.

    Args:
        view: The run.
        oracles: Whether `standings` includes them.
        reference: What ratios refer to: "mean", "median", a model, or None for the better average.
    """

    def __init__(self, view: View, oracles: bool = False, reference: str | None = "mean") -> None:
        if view.keys.is_empty():
            raise InputError("This run made no forecasts, so there is nothing to show.")
        if view.weight is not None:
            outcome = column("y", view.counting(view.outcome.to_numpy()))
            view = dataclasses.replace(view, outcome=outcome)
        self.view, self.oracles, self._reference = view, oracles, reference
        self.experts = view.advice.columns
        self.outcomes = view.outcome.to_numpy()
        self.quantiles, self.row_weights = view.quantiles, view.row_weights
        self.has_labels = isinstance(view.loss, ZeroOne)
        self.has_classes = isinstance(view.loss, ClassLog | ClassBrier)
        self.labels = short_names(self.experts)
        self._averages = baseline_names(view.loss)
        self.counted = Counted()

    def only(self, series: Any, oracles: bool = False) -> "Study":
        """The study of one series."""
        rows = np.flatnonzero(self.series.of_row == self.place_of(series))
        return Study(self.view.take(rows), oracles, self._reference)

    def once(self) -> "Study":
        """The study for a verdict, which has no total beside its parts. It sets the reference."""
        counted = counted_once(self.view)
        if counted.rows is None:
            return self
        study = Study(self.view.take(counted.rows), self.oracles, self._reference)
        study.counted = counted
        self._reference, self.oracles = study.reference_name, False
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
        known, slots = self.view.coded_series
        return Series(known.to_series().cast(pl.String).fill_null(""), slots)

    @property
    def is_panel(self) -> bool:
        return len(self.series.names) > 1

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.view.keys)

    @property
    def time_axis(self) -> Axis:
        return Axis("dates" if self.timeline.is_dated else "whole", is_time=True)

    @cached_property
    def has_chances(self) -> bool:
        """Whether the forecasts are probabilities, by the loss or by the look of the data."""
        if hasattr(self.view.loss, "accept_advice"):
            return True
        if self.has_labels or self.quantiles is not None or not self.is_scored:
            return False
        outcome = self.view.outcome
        is_binary = (outcome.min(), outcome.max()) == (0, 1) and outcome.is_in([0.0, 1.0]).all()
        return is_binary and all(each.is_between(0, 1).all() for each in self.view.advice)

    @property
    def has_events(self) -> bool:
        """Whether outcomes are labels or events, which have no unit."""
        return self.has_labels or self.has_chances

    @cached_property
    def has_offset(self) -> bool:
        """Whether the offsets are more than rounding."""
        offsets, forecasts = self.view.offset.abs().sum(), self.view.combined.abs().sum()
        return not self.has_labels and float(offsets) > 1e-9 * float(forecasts)

    @cached_property
    def sums(self) -> ScoreSums:
        request = Request(oracles=self.oracles and self.is_scored, reference=self.reference_name)
        return sums_of(self.view, field_of(self.view, request))

    @cached_property
    def scores(self) -> pl.DataFrame:
        return table_of(self.sums)

    @cached_property
    def standings(self) -> list[Standing]:
        own, reference = self.combined_losses, self.reference.losses
        return standings(self.view, self.sums, own, reference, lambda name: self.model(name).losses)

    @cached_property
    def is_scored(self) -> bool:
        return (self.view.outcome.is_not_null() & self.view.combined.is_not_null()).any()

    @cached_property
    def best(self) -> str | None:
        """The best expert in hindsight."""
        if not self.is_scored:
            return None
        return str(self.scores.filter("best")["name"][0])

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

    def pen(self, expert: str) -> Pen:
        colour = COLOURS[self.majors.index(expert)] if expert in self.majors else PALE
        return Pen(self.labels[expert], colour)

    @cached_property
    def averages(self) -> dict[str, Rival]:
        """The mean and the median of the experts awake in each row; for labels, their vote."""
        return {
            name: Rival(name.replace("mean", "plain mean"), False, values, self.losses_of(values))
            for name, values in self.view.averages.items()
        }

    @property
    def plain(self) -> Rival:
        return self.averages[self._averages[0]]

    @cached_property
    def better_average(self) -> Rival:
        """The median if its loss is lower by more than rounding, and otherwise the mean."""
        other = self.averages[self._averages[-1]]
        is_lower = self.totals(other.losses, self.plain.losses).ratios()[0, 0] < 1 - 1e-9
        return other if is_lower else self.plain

    @cached_property
    def reference_name(self) -> str:
        if self._reference is not None:
            return self._reference
        return next(name for name, each in self.averages.items() if each is self.better_average)

    @cached_property
    def reference(self) -> Rival:
        name = self.reference_name
        if name == "mean" or name in self._averages:
            return self.averages.get(name, self.plain)
        return self.model(name, "reference", *self._averages)

    def model(self, name: str, role: str = "model", *others: str) -> Rival:
        values = self.view.model(name, role, *others)
        return Rival(self.labels.get(name, name), True, values, self.losses_of(values))

    def losses_of(self, forecasts: np.ndarray | pl.Series) -> np.ndarray:
        values = np.asarray(forecasts, np.float64)[:, None]
        return losses_of(self.view.loss, values, self.outcomes, self.quantiles)[:, 0]

    def totals(
        self, own: np.ndarray, other: np.ndarray, groups: np.ndarray | None = None, count: int = 1
    ) -> Tally:
        """The sums of two values of each row, which count by the rows' weights."""
        groups = np.zeros(len(own), np.int64) if groups is None else groups
        return totals(own, other, groups, count, self.row_weights)

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.row_weights is None else self.row_weights[rows]

    @cached_property
    def combined_losses(self) -> np.ndarray:
        return self.losses_of(self.view.combined)

    def against(self, rival_losses: np.ndarray, scales: np.ndarray | None = None) -> Comparison:
        own = self.combined_losses
        if scales is not None:
            own, rival_losses = own * scales, rival_losses * scales
        timeline = self.timeline
        return diebold_mariano(
            own, rival_losses, timeline.ranks, timeline.overlap, self.row_weights
        )

    @cached_property
    def by_series(self) -> Tally:
        """The combination's loss beside the reference's."""
        return self.by_series_against(self.reference.losses)

    def by_series_against(self, rival_losses: np.ndarray) -> Tally:
        names, of_row = self.series
        return self.totals(self.combined_losses, rival_losses, of_row, len(names))

    @cached_property
    def ranking(self) -> np.ndarray:
        """The scored series, from the one in which combining did worst."""
        ratios = self.by_series.ratios()[:, 0]
        return np.argsort(-ratios)[: np.count_nonzero(~np.isnan(ratios))]

    @property
    def median_ratio(self) -> float:
        """The combination's loss over the reference's, in the median series."""
        scored = len(self.ranking)
        return float(self.by_series.ratios()[self.ranking[[(scored - 1) // 2, scored // 2]]].mean())

    def scaled(self, losses: np.ndarray) -> np.ndarray:
        """In a panel, `losses` in units of each series' typical loss, so that all count alike."""
        return losses * self._scales if self.is_panel else losses

    @cached_property
    def _scales(self) -> np.ndarray:
        return _per_typical_loss(self.by_series)[self.series.of_row]

    def scales(self, by_series: Tally, alike: float) -> np.ndarray:
        """What to multiply each row's loss by. `alike` is 0 for no change, and 1 for all series to
        count alike. Between, so much of the whole loss is shared out equally."""
        scales, sizes = _per_typical_loss(by_series), (by_series.total + by_series.baseline)[:, 0]
        unit = sizes.sum() / (sizes @ scales) if sizes.any() else 1.0
        return (1 - alike + alike * unit * scales)[self.series.of_row]

    def prepare(self) -> None:
        """Work out the costly parts side by side, for a caller that will need them all."""
        first = ("reference", "timeline", "series", "by_weight", "combined_losses")
        for parts in (first, ("standings", "by_series", "has_offset", "has_chances")):
            in_threads(lambda name: getattr(self, name), parts)


def _per_typical_loss(by_series: Tally) -> np.ndarray:
    # The mean of two losses, so that no series explodes where one of them is near zero.
    typical = (by_series.total[:, 0] + by_series.baseline[:, 0]) / 2
    return np.divide(by_series.rows[:, 0], typical, np.zeros(len(typical)), where=typical > 0)


def improved(ratios: np.ndarray) -> tuple[int, int]:
    """How many series have a lower loss, by more than rounding, and how many were scored."""
    return int(np.count_nonzero(ratios < 1 - 1e-9)), int(np.count_nonzero(~np.isnan(ratios)))


def frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(dict(columns), nan_to_null=True)
