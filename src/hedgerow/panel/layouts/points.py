"""A column per expert, and one forecast per row."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from hedgerow.options import COMBINED, POINTS, Settings
from hedgerow.panel.columns import bound_suffix
from hedgerow.panel.layouts.base import Layout, Part, Played, column


class Points(Layout):
    def parts(self) -> dict[str, Part]:
        return {POINTS: Part(self.advice, self.numbers)}

    def columns(self, played: Mapping[str, Played]) -> list[pl.Series]:
        bounds = bounds_by_suffix(played[POINTS], self.settings)
        return [
            column(COMBINED, played[POINTS].answers.forecasts),
            *(column(COMBINED + suffix, values) for suffix, values in bounds.items()),
        ]


def bounds_by_suffix(played: Played, settings: Settings) -> dict[str, np.ndarray]:
    """The intervals that `level=` asked for."""
    suffixes = [bound_suffix(side, level) for level in settings.level for side in ("lo", "hi")]
    return dict(zip(suffixes, played.answers.bounds, strict=True))
