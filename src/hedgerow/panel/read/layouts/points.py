"""The plain layout, which the others vary: a column per expert, and one forecast per row."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.io.conventions import Role, bound_suffix
from hedgerow.options import COMBINED, OFFSET, POINTS, Settings
from hedgerow.panel.learn.blocks import Answers
from hedgerow.panel.learn.slots import positions
from hedgerow.panel.ordering import Order
from hedgerow.panel.read.columns import as_array, as_numbers
from hedgerow.panel.rows import Placed, SomeRows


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


class Layout:
    """Gives a table's rows as rounds, and the answers as columns.

    Attributes:
        roles: What each of the experts' columns holds.
        experts: Their names, sorted, by kind of forecast. A result's scores are of the first kind.
    """

    kind = POINTS
    has_sizes = True  # False where advice is no amount, and cannot be in a wrong unit

    def __init__(self, frame: pl.DataFrame, roles: Mapping[str, Role], settings: Settings) -> None:
        self.frame, self.roles, self.settings = frame, roles, settings
        self.experts = {self.kind: tuple(sorted(roles))}

    def rounds(self, kind: str, rows: SomeRows) -> SomeRows:
        """The forecasts of one kind that the table's `rows` hold."""
        return rows

    def advice(self, kind: str, expert: str) -> pl.Series:
        """An expert's advice by round. The engine checks that it is finite."""
        return as_numbers(self.frame.get_column(expert))

    def decode(self, values: pl.Series) -> np.ndarray:
        """A column as the numbers that the loss takes, with NaN for none."""
        return as_array(values)

    def settle(self, played: Mapping[str, Played], orders: Mapping[str, Order]) -> None:
        """Make forecasts that belong together agree, in place."""

    def columns(self, played: Mapping[str, Played]) -> list[pl.Series]:
        """The columns to add to the table."""
        return [column(COMBINED + end, each) for end, each in self.outputs(played).items()]

    def outputs(self, played: Mapping[str, Played]) -> dict[str, np.ndarray]:
        """By the ending of its name: the combined forecast, and what `level=` asked for."""
        answers = played[self.kind].answers
        ends = [bound_suffix(side, level) for level in self.settings.level for side in ("lo", "hi")]
        return {"": answers.forecasts} | dict(zip(ends, answers.bounds, strict=True))

    @property
    def label_texts(self) -> list[str]:
        """The labels met so far that are not their own code."""
        return []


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
    forecasts, bounds = played.answers.forecasts, played.answers.bounds
    for ends, outer in ((bounds[::2], np.minimum), (bounds[1::2], np.maximum)):
        ends[:, rows] = outer(ends[:, rows], forecasts[rows])
