"""What the learners give for each row, and how that may be changed and still be explained."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.options import OFFSET
from hedgerow.panel.keys import positions
from hedgerow.panel.rows import Placed


class Answers(NamedTuple):
    """The results for the new rows, by column."""

    forecasts: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray  # (experts, rows); to save memory, it holds the advice at first
    intervals: np.ndarray  # (2 * levels, rows): the lower and the upper end at each level
    of_features: np.ndarray = np.empty(0)  # their part of the offsets, if that is wanted

    def columns(self) -> list[np.ndarray]:
        return [self.forecasts, self.offsets, *self.weights, *self.intervals, self.of_features]


class Played(NamedTuple):
    """The rounds of one kind of forecast, and what came of them."""

    rows: Placed  # with all the outcomes on hand
    experts: tuple[str, ...]  # one for each row of `answers.weights`
    answers: Answers
    parts: dict[str, np.ndarray]  # of the offsets, by their cause; the rest is the rule's own

    def weights(self, names: tuple[str, ...]) -> list[pl.Series]:
        """A column for each of these experts, and last the offset."""
        by_expert = (self.answers.weights[k] for k in positions(names, self.experts))
        return [*map(column, names, by_expert), column(OFFSET, self.answers.offsets)]


def room(advice: np.ndarray, levels: int) -> Answers:
    """Answers that are yet to be filled in."""
    rows = advice.shape[1]
    return Answers(np.empty(rows), np.empty(rows), advice, np.empty((2 * levels, rows)))


def column(name: str, values: np.ndarray) -> pl.Series:
    return pl.Series(name, np.ascontiguousarray(values), nan_to_null=True)


def move(played: Played, cause: str, forecasts: np.ndarray) -> None:
    """The change goes to the offset, so that the weights still explain the forecast."""
    answers = played.answers
    change = forecasts - answers.forecasts
    played.parts[cause] = played.parts[cause] + change if cause in played.parts else change
    answers.offsets[:] += change
    answers.forecasts[:] = forecasts


def widen(played: Played, rows: np.ndarray) -> None:
    """Let these rows' intervals hold their forecasts. They only grow, and so keep coverage."""
    forecasts, intervals = played.answers.forecasts, played.answers.intervals
    for ends, outer in ((intervals[::2], np.minimum), (intervals[1::2], np.maximum)):
        ends[:, rows] = outer(ends[:, rows], forecasts[rows])
