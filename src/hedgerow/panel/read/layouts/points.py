"""The plain layout, which the others vary: a column per expert, and one forecast per row."""

from collections.abc import Collection, Mapping
from typing import Self

import numpy as np
import polars as pl

from hedgerow.io.conventions import Role, bound_suffix
from hedgerow.options import COMBINED, POINTS, Settings
from hedgerow.panel.answers import Played, column
from hedgerow.panel.ordering import Order
from hedgerow.panel.read.columns import as_array, as_numbers
from hedgerow.panel.rows import SomeRows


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

    def asleep(self, banned: Collection[str]) -> Self:
        """The same, with the columns of the `banned` models empty."""
        if not (names := [name for name, role in self.roles.items() if role.expert in banned]):
            return self
        empty = [pl.Series(name, dtype=pl.Float64).clear(len(self.frame)) for name in names]
        return type(self)(self.frame.with_columns(empty), self.roles, self.settings)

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
        return {"": answers.forecasts} | dict(zip(ends, answers.intervals, strict=True))

    @property
    def label_texts(self) -> list[str]:
        """The labels met so far that are not their own code."""
        return []
