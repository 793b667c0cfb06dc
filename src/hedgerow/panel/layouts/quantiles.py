"""A column per expert, and a `quantile` column that gives each row's level."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from hedgerow import losses
from hedgerow._engine import kernel
from hedgerow.errors import InputError
from hedgerow.io.frames import first_true
from hedgerow.options import COMBINED, QUANTILE, QUANTILES
from hedgerow.panel.columns import LEVEL_DECIMALS, as_array, role_of
from hedgerow.panel.layouts.base import Explain, Layout, Part, Played, column


class Quantiles(Layout):
    def parts(self) -> dict[str, Part]:
        self._check_options()
        levels = as_array(self.frame.get_column(QUANTILE)).round(LEVEL_DECIMALS)
        if (outside := ~((levels > 0) & (levels < 1))).any():
            row = first_true(outside)
            raise InputError(
                f"Column {QUANTILE!r} has {self.frame[row, QUANTILE]} in row {row}. "
                "Give each row a level between 0 and 1, such as 0.9."
            )
        return {QUANTILES: Part(self.advice, self.numbers, quantiles=levels, settle=uncross)}

    def columns(self, played: Mapping[str, Played]) -> list[pl.Series]:
        return [column(COMBINED, played[QUANTILES].answers.forecasts)]

    def _check_options(self) -> None:
        because = f"Column {QUANTILE!r} gives each row its own level"
        if self.settings.level:
            raise InputError(f"{because}. Leave out level=.")
        # The square loss is what a user gets who chose none.
        if not isinstance(losses.resolve(self.settings.loss), losses.Square | losses.Pinball):
            raise InputError(f"{because}, to be scored by the pinball loss. Leave out loss=.")
        for name in self.advice:
            if role_of(name).suffix:
                raise InputError(f"{because}, and so does the name {name!r}. Drop one of the two.")


def uncross(forecasts: np.ndarray, continues: np.ndarray, explain: Explain) -> None:
    """Sort each set of quantiles, leaving empty ones in place. This never adds pinball loss."""
    _sort_sets(forecasts, continues)


@kernel
def _sort_sets(forecasts: np.ndarray, continues: np.ndarray) -> None:
    start = 0
    for i in range(len(forecasts)):
        if not continues[i]:
            start = i
        value, place = forecasts[i], i
        if value != value:
            continue
        for j in range(i - 1, start - 1, -1):
            if forecasts[j] <= value:
                break
            if forecasts[j] > value:
                forecasts[place], place = forecasts[j], j
        forecasts[place] = value
