"""`bounds=`: what is issued is cut to each row's limits. Learners see the forecast as it was."""

import numpy as np

from hedgerow.errors import InputError
from hedgerow.options import BOUNDS, POINTS
from hedgerow.panel.read.layouts.points import Layout, Played, move


def check_layout(layout: Layout) -> None:
    """Refuse forecasts that cannot be cut, or added up."""
    settings = layout.settings
    if settings.bounds and not layout.has_sizes:
        raise InputError("Labels and classes have no bounds.", "leave out {bounds}")
    can_add = layout.has_sizes and POINTS in layout.experts
    if settings.hierarchy and len(layout.frame) and not can_add:
        raise InputError(
            "Only point forecasts add up, and quantiles, labels and classes do not.",
            "leave out {hierarchy}",
        )


def keep_within(played: Played) -> None:
    rows, answers = played.rows, played.answers
    if rows.floor is not None:
        move(played, BOUNDS, np.clip(answers.forecasts, rows.floor, rows.ceiling))
        np.clip(answers.bounds, rows.floor, rows.ceiling, out=answers.bounds)
