"""The ways in which a table can hold forecasts, one to a file."""

from collections.abc import Collection, Mapping

import polars as pl

from hedgerow.io.conventions import Role
from hedgerow.options import CLASS, CLASSES, QUANTILE, Settings
from hedgerow.panel.read.columns import takes_labels
from hedgerow.panel.read.layouts.classes import Classes
from hedgerow.panel.read.layouts.intervals import Intervals
from hedgerow.panel.read.layouts.labels import Votes
from hedgerow.panel.read.layouts.points import Layout
from hedgerow.panel.read.layouts.quantiles import Quantiles


def choose_layout(
    frame: pl.DataFrame, roles: Mapping[str, Role], settings: Settings, tracks: Collection[str]
) -> Layout:
    """`roles` are those of the experts' columns, and `tracks` the kinds that earlier runs had."""
    if takes_labels(settings):
        return Votes(frame, roles, settings)
    if CLASSES in tracks or (CLASS in frame and settings.reads_classes):
        return Classes(frame, roles, settings)
    if QUANTILE in frame:
        return Quantiles(frame, roles, settings)
    has_bounds = any(role.suffix for role in roles.values())
    return (Intervals if has_bounds else Layout)(frame, roles, settings)
