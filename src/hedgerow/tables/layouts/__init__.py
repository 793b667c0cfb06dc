"""The ways in which a table can hold forecasts, one to a file."""

from collections.abc import Sequence

import polars as pl

from hedgerow.tables.columns import role_of
from hedgerow.tables.layouts.base import Layout
from hedgerow.tables.layouts.intervals import Intervals
from hedgerow.tables.layouts.points import Points
from hedgerow.tables.layouts.quantiles import Quantiles
from hedgerow.tables.settings import QUANTILE, Settings


def choose_layout(frame: pl.DataFrame, advice: Sequence[str], settings: Settings) -> Layout:
    if QUANTILE in frame:
        return Quantiles(frame, advice, settings)
    if any(role_of(name).suffix for name in advice):
        return Intervals(frame, advice, settings)
    return Points(frame, advice, settings)
