"""What every layout provides: the table's rows as rounds, and the answers as columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.options import CLASSES, POINTS, QUANTILES, Settings
from hedgerow.panel.blocks import Answers
from hedgerow.panel.columns import as_array, as_numbers
from hedgerow.panel.sheet import Sheet

# The advice and the weights, each (experts, rounds), and each round's row, in the order settled.
Explain = Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]]


class Part(NamedTuple):
    """The rounds that a table holds for one track.

    Attributes:
        experts: Their names, sorted.
        advice: An expert's advice by round, asked for one expert at a time to save memory.
        rows: The table's row for each round, or None if each row is a round.
        quantiles: Each round's pinball level, or None for point forecasts.
        settle: Reconciles, in place, the forecasts that share a series, cutoff and time. They
            come together, by rising level, with a mask that is False for the first of them.
        classes: The code of the class that each round gives the probability of, or None.
        has_offset: False for labels, which are chosen rather than summed.
    """

    experts: tuple[str, ...]
    advice: Callable[[str], pl.Series]
    rows: np.ndarray | None = None
    quantiles: np.ndarray | None = None
    settle: Callable[[np.ndarray, np.ndarray, Explain], None] | None = None
    classes: np.ndarray | None = None
    has_offset: bool = True

    @property
    def kind(self) -> str:
        if self.classes is not None:
            return CLASSES
        return POINTS if self.quantiles is None else QUANTILES


class Played(NamedTuple):
    """A part, and what came of it."""

    part: Part
    sheet: Sheet  # by round, with its cutoffs and all the outcomes on hand
    experts: tuple[str, ...]  # the track's, one for each row of `answers.cells`
    answers: Answers


class Layout(ABC):
    """One way of laying out forecasts in a table. `advice` names the experts' columns."""

    def __init__(self, frame: pl.DataFrame, advice: Sequence[str], settings: Settings) -> None:
        self.frame, self.advice, self.settings = frame, tuple(advice), settings

    @abstractmethod
    def parts(self) -> dict[str, Part]:
        """The rounds by track. The first is the one that a result's weights and scores are of."""

    @abstractmethod
    def columns(self, played: Mapping[str, Played]) -> list[pl.Series]:
        """The columns to add to the table."""

    def reconcile(self, played: Mapping[str, Played]) -> None:  # noqa: B027  # optional
        """Make the answers of several parts agree, in place."""

    @property
    def label_texts(self) -> list[str]:
        """The labels met so far that are not their own code."""
        return []

    def numbers(self, name: str) -> pl.Series:
        """The advice in one column. The engine checks that it is finite."""
        return as_numbers(self.frame.get_column(name))

    def decode(self, outcomes: pl.Series) -> np.ndarray:
        """A column of outcomes as the numbers that the loss takes, with NaN for none."""
        return as_array(outcomes)


def column(name: str, values: np.ndarray) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True)
