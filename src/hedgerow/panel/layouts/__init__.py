"""The ways in which a table can hold forecasts, one to a file."""

from collections.abc import Collection, Sequence

import polars as pl

from hedgerow import losses
from hedgerow.options import CLASS, CLASSES, QUANTILE, Settings
from hedgerow.panel.columns import role_of
from hedgerow.panel.layouts.base import Layout
from hedgerow.panel.layouts.classes import Classes
from hedgerow.panel.layouts.intervals import Intervals
from hedgerow.panel.layouts.labels import Votes
from hedgerow.panel.layouts.points import Points
from hedgerow.panel.layouts.quantiles import Quantiles


def choose_layout(
    frame: pl.DataFrame, advice: Sequence[str], settings: Settings, tracks: Collection[str] = ()
) -> Layout:
    """`tracks` are the kinds of forecast that earlier runs had."""
    if isinstance(losses.resolve(settings.loss), losses.ZeroOne):
        return Votes(frame, advice, settings)
    if CLASSES in tracks or (CLASS in frame and settings.reads_classes):
        return Classes(frame, advice, settings)
    if QUANTILE in frame:
        return Quantiles(frame, advice, settings)
    if any(role_of(name).suffix for name in advice):
        return Intervals(frame, advice, settings)
    return Points(frame, advice, settings)
