"""A row per class: each expert gives its probability, and the outcome is the true class."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from hedgerow import losses, rules
from hedgerow.arrays.labels import Labels
from hedgerow.errors import InputError
from hedgerow.io.frames import first_true
from hedgerow.options import CLASS, CLASSES, COMBINED, QUANTILE, Settings
from hedgerow.panel.layouts.base import Explain, Layout, Part, Played, column
from hedgerow.panel.layouts.labels import label_codes
from hedgerow.panel.learners import recipe_for

# Rounded probabilities and bookmakers' margins pass; a missing class or percentages do not.
_LEAST_TOTAL, _MOST_TOTAL = 0.8, 1.25


class Classes(Layout):
    def __init__(self, frame: pl.DataFrame, advice: Sequence[str], settings: Settings) -> None:
        super().__init__(frame, advice, settings)
        if QUANTILE in frame or settings.level:
            raise InputError(f"With a column {CLASS!r} there are no quantiles and no level=.")
        self._labels = Labels()

    def parts(self) -> dict[str, Part]:
        if CLASS not in self.frame and not self.frame.is_empty():
            raise InputError(f"Earlier runs had a column {CLASS!r}, and this table has none.")
        classes = self.decode(self.frame[CLASS]) if CLASS in self.frame else np.empty(0)
        if (empty := np.isnan(classes)).any():
            raise InputError(f"Column {CLASS!r} is empty in row {first_true(empty)}. Fill it in.")
        return {CLASSES: Part(self.advice, self.numbers, classes=classes, settle=self._settle)}

    @property
    def label_texts(self) -> list[str]:
        return self._labels.known

    def decode(self, outcomes: pl.Series) -> np.ndarray:
        return label_codes(self._labels, outcomes)

    def columns(self, played: Mapping[str, Played]) -> list[pl.Series]:
        return [column(COMBINED, played[CLASSES].answers.forecasts)]

    def _settle(self, forecasts: np.ndarray, continues: np.ndarray, explain: Explain) -> None:
        """Make each forecast's probabilities sum to one."""
        sets = np.cumsum(~continues) - 1
        advice, weights, rows = explain()
        awake = ~np.isnan(advice)
        mean = np.nansum(advice, axis=0) / np.maximum(awake.sum(axis=0), 1)
        totals = np.bincount(sets, mean)[sets]
        is_odd = awake.any(axis=0) & ((totals < _LEAST_TOTAL) | (totals > _MOST_TOTAL))
        if is_odd.any():
            place = first_true(is_odd)
            raise InputError(
                f"The probabilities for row {rows[place]} and the other classes of its forecast "
                f"sum to {totals[place]:.3g}, not 1. Give a row for every class, or rename "
                f"column {CLASS!r} if it does not hold the possible outcomes."
            )
        recipe = recipe_for(self.settings, CLASSES)
        if isinstance(recipe.loss, losses.ClassBrier) and isinstance(
            recipe.rule, rules.Aggregating
        ):
            forecasts[:] = _substitute(np.nan_to_num(advice), weights, sets)
        given = np.nan_to_num(forecasts)
        # A rule with an offset can push every class down to 0; the experts' mean cannot.
        given = np.where(np.bincount(sets, given)[sets] > 0, given, mean)
        np.divide(given, np.bincount(sets, given)[sets], out=forecasts, where=~np.isnan(forecasts))


def _substitute(advice: np.ndarray, weights: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Vovk and Zhdanov's forecast (s - G)+ / 2, where G is the mix loss if a class comes true."""
    squares = np.array([np.bincount(sets, each**2)[sets] for each in advice])
    mix = -np.log((weights * np.exp(2 * advice - squares - 1)).sum(axis=0))
    used = ~np.isnan(mix)
    while True:
        totals = 2 + np.bincount(sets, np.where(used, mix, 0))
        level = (totals / np.maximum(np.bincount(sets, used), 1))[sets]
        if not (dropped := used & (mix > level)).any():
            return np.maximum(level - mix, 0) / 2
        used &= ~dropped
