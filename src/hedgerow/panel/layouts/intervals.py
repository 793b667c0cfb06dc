"""Several columns per expert: `M`, `M-lo-80`, `M-hi-80`, `M-median`, or any of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.options import COMBINED, POINTS, QUANTILES, Settings
from hedgerow.panel.columns import as_array, role_of
from hedgerow.panel.layouts.base import Layout, Part, Played, column
from hedgerow.panel.layouts.points import bounds_by_suffix
from hedgerow.panel.layouts.quantiles import uncross


class Intervals(Layout):
    """Points are combined under the chosen loss, and each bound under its pinball loss."""

    def __init__(self, frame: pl.DataFrame, advice: Sequence[str], settings: Settings) -> None:
        super().__init__(frame, advice, settings)
        self._points: dict[str, str] = {}
        self._bounds: dict[str, dict[float, str]] = {}
        suffixes = {}
        for name in advice:
            expert, suffix, quantile = role_of(name)
            if quantile is None:
                self._points[expert] = name
                continue
            if (twin := self._bounds.setdefault(expert, {}).setdefault(quantile, name)) != name:
                raise InputError(f"Columns {twin!r} and {name!r} have one level. Drop one.")
            if suffix == "-median":
                self._points.setdefault(expert, name)
            suffixes[quantile] = suffix
        self._suffixes = dict(sorted(suffixes.items()))
        if settings.level and not self._points:
            raise InputError("level= needs point forecasts, and the table has only bounds.")

    def parts(self) -> dict[str, Part]:
        levels, rows = list(self._suffixes), len(self.frame)
        quantiles = Part(
            tuple(sorted(self._bounds)),
            self._quantile_advice,
            rows=np.repeat(np.arange(rows), len(levels)),
            quantiles=np.tile(levels, rows),
            settle=uncross,
        )
        if not self._points:
            return {QUANTILES: quantiles}
        points = Part(tuple(sorted(self._points)), self._point_advice)
        return {POINTS: points, QUANTILES: quantiles}

    def reconcile(self, played: Mapping[str, Played]) -> None:
        """Widen any interval that misses the point forecast, which learned on its own."""
        if POINTS not in played:
            return
        answers, point = played[QUANTILES].answers, played[POINTS].answers.forecasts[:, None]
        levels = np.array(list(self._suffixes))
        bounds = answers.forecasts.reshape(-1, len(levels))
        crosses = ((levels < 0.5) & (bounds > point)) | ((levels > 0.5) & (bounds < point))
        widened = np.where(crosses, point, bounds).ravel()
        answers.offsets[:] += widened - answers.forecasts
        answers.forecasts[:] = widened

    def columns(self, played: Mapping[str, Played]) -> list[pl.Series]:
        by_level = played[QUANTILES].answers.forecasts.reshape(-1, len(self._suffixes)).T
        bounds = dict(zip(self._suffixes.values(), by_level, strict=True))
        if POINTS in played:
            for suffix, values in bounds_by_suffix(played[POINTS], self.settings).items():
                bounds.setdefault(suffix, self._between(_quantile(suffix), values, by_level))
            bounds[""] = played[POINTS].answers.forecasts
        return [
            column(COMBINED + suffix, np.ascontiguousarray(bounds[suffix]))
            for suffix in sorted(bounds, key=_quantile)
        ]

    def _point_advice(self, expert: str) -> pl.Series:
        return self.numbers(self._points[expert])

    def _quantile_advice(self, expert: str) -> pl.Series:
        advice = np.full((len(self.frame), len(self._suffixes)), np.nan)
        for place, level in enumerate(self._suffixes):
            if name := self._bounds[expert].get(level):
                advice[:, place] = as_array(self.frame.get_column(name))
        return pl.Series(expert, advice.ravel())

    def _between(self, quantile: float, values: np.ndarray, by_level: np.ndarray) -> np.ndarray:
        """A bound that no expert gives, kept from crossing those that the experts do give."""
        for level, other in zip(self._suffixes, by_level, strict=True):
            crosses = values < other if level < quantile else values > other
            values = np.where(crosses, other, values)
        return values


def _quantile(suffix: str) -> float:
    """A suffix's level, and 0 for the point forecast's."""
    return role_of(COMBINED + suffix).quantile or 0.0
