"""What is usual for one series: the size of its errors, its forecasts, and its experts' spread."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax, fmin, inline
from hedgerow.forecasters.tracking import towards
from hedgerow.rules.base import Experts

_SHORT, _MEDIUM, _LONG = 10.0, 100.0, 1000.0  # memories, in outcomes
_WILD = 10.0  # an error so many times the usual one is wild, and one so many times less is faint
_PROOF = 3  # so many errors in a row make a run, and so many end it
_REACH = 3.0  # an expert is wild beyond so many usual errors and spreads from the forecast
_NEGLIGIBLE = 0.001  # of the usual error: keeps rounding out of the ratios below

# All errors; those since a wild one; the run of wild ones, or below 0 of faint ones; its size.
_AGE, _CALM, _RUN, _SURGE = range(4)
_SEEN, _RECENT, _MIDDLE, _LASTING, _LEVEL, _SWING, _SPREAD, _CELLS = range(4, 12)


class Usual(NamedTuple):
    cells: np.ndarray

    def seen(self) -> float:
        return self.cells[_SEEN]

    def error(self) -> float:
        """The mean absolute error, with the contexts' factors divided out."""
        return (self.cells[_RECENT] + self.cells[_MIDDLE] + self.cells[_LASTING]) / 3

    def settled_error(self) -> float:
        """The same by the longest memory alone: the others hide a season by following it."""
        return self.cells[_LASTING]

    def surge(self) -> float:
        """The size of the errors in a run of wild ones, or 0. Two may be one outlier's echo."""
        return self.cells[_SURGE] if self.cells[_RUN] >= _PROOF else 0.0

    def spread(self, experts: Experts, advice: np.ndarray, forecast: float) -> float:
        """The experts' mean distance from the forecast, without a minority that is far off."""
        reach = _REACH * (self.error() + self.cells[_SPREAD])
        if reach == 0:  # Counts would tie with a round multiple, and the unit would decide.
            reach = (_WILD + _NEGLIGIBLE) * _median_distance(experts, advice, forecast)
        total = near = awake = 0.0
        for k in range(len(advice)):
            distance, is_awake = abs(advice[k] - forecast), experts.awake[k] > 0
            total += distance if is_awake & (distance <= reach) else 0.0
            near += 1.0 if is_awake & (distance <= reach) else 0.0
            awake += 1.0 if is_awake else 0.0
        return total / near if 2 * near >= awake else reach

    def discord(self, spread: float) -> float:
        """`spread` over the usual one, up to 5."""
        least = _NEGLIGIBLE * self.error()
        return fmin((spread + least) / (self.cells[_SPREAD] + least), 5.0) if least > 0 else 1.0

    def height(self, forecast: float) -> float:
        """From 0 to 1: how high the forecast is, among those of the series."""
        gap, least = forecast - self.cells[_LEVEL], _NEGLIGIBLE * self.error() + 1e-300
        return 0.5 + 0.5 * gap / (abs(gap) + self.cells[_SWING] + least)

    def is_accident(self, error: float, factor: float) -> bool:
        """Note an error, and say whether it goes on with a run of wild ones, which teach nothing.

        A wild or faint run that lasts, or is most of the series' life, replaces the past.
        """
        cells, usual = self.cells, self.error()
        cells[_AGE] += 1
        cells[_CALM] = 0.0 if error > _WILD * usual * fmax(factor, 1.0) > 0 else cells[_CALM] + 1
        if cells[_CALM] < (_PROOF if cells[_RUN] >= _PROOF else 1):
            cells[_RUN] = fmax(cells[_RUN], 0.0) + 1
            cells[_SURGE] = towards(cells[_SURGE], error, cells[_RUN], _SHORT)
        elif 1e-9 * usual < error < cells[_LASTING] / _WILD:  # An exact hit is common in counts.
            cells[_RUN] = fmin(cells[_RUN], 0.0) - 1
        else:
            cells[_RUN] = 0.0
        if abs(cells[_RUN]) >= _PROOF and abs(cells[_RUN]) > fmin(cells[_AGE] / 2, _LONG):
            for i in range(_RUN, _CELLS):
                cells[i] = 0.0
        return cells[_RUN] > 1 and cells[_SEEN] >= 2 * _SHORT

    def learn(self, error: float, weight: float, forecast: float, spread: float) -> None:
        cells, usual = self.cells, self.error()
        if cells[_SEEN] >= _SHORT and usual > 0:
            error, reach = fmin(error, _WILD * usual), _WILD * (cells[_SWING] + usual)
            forecast = fmin(fmax(forecast, cells[_LEVEL] - reach), cells[_LEVEL] + reach)
        cells[_SEEN] = seen = cells[_SEEN] + weight
        for i, memory in ((_RECENT, _SHORT), (_MIDDLE, _MEDIUM), (_LASTING, _LONG)):
            cells[i] += (error - cells[i]) * weight / fmin(seen, memory)
        count = fmax(seen, 1.0)
        cells[_LEVEL] = towards(cells[_LEVEL], forecast, count, _MEDIUM)
        cells[_SWING] = towards(cells[_SWING], abs(forecast - cells[_LEVEL]), count, _MEDIUM)
        cells[_SPREAD] = towards(cells[_SPREAD], spread, count, _MEDIUM)


@inline
def _median_distance(experts: Experts, advice: np.ndarray, forecast: float) -> float:
    """The lower median over the experts that differ from the forecast. Slow, but seldom needed."""
    for j in range(len(advice)):
        candidate = abs(advice[j] - forecast)
        if experts.awake[j] > 0 and candidate > 0:
            nearer = farther = count = 0
            for k in range(len(advice)):
                distance = abs(advice[k] - forecast) if experts.awake[k] > 0 else 0.0
                count += distance > 0
                nearer += 0 < distance < candidate
                farther += distance > candidate
            if 2 * nearer < count and 2 * farther <= count:
                return candidate
    return 0.0


def nothing_usual() -> Usual:
    return Usual(np.zeros(_CELLS))
