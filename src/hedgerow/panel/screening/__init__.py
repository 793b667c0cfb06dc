"""Refuse columns that give the outcome away, or are plainly no forecast of it.

The evidence may hold later outcomes, so it can refuse a table but must never change a forecast.
"""

from collections.abc import Collection, Sequence

import numpy as np

from hedgerow.errors import InputError
from hedgerow.panel.screening.covariates import find_covariates
from hedgerow.panel.screening.leaks import find_copies, find_formulas
from hedgerow.panel.screening.sample import Sample, joined, take_sample

__all__ = ["Sample", "refuse_non_forecasts", "take_sample"]


def refuse_non_forecasts(
    samples: Sequence[Sample], suspects: Collection[str], labels: bool
) -> None:
    """Judge `suspects`, and trust the other columns. With `labels`, values are only codes."""
    sample, left = joined(samples), set(suspects)
    reasons: dict[str, str] = {}
    with np.errstate(all="ignore"):
        for find in (find_copies, find_formulas, find_covariates):
            if left.intersection(sample.names):
                reasons |= find(sample, left, labels)
                sample = sample.without(reasons)
    if names := sorted(reasons):
        raise InputError(
            "Not every column is a forecast of the outcome: {reasons}.",
            "drop {them}",
            "carry {them} along with {ignore}",
            "name the models with {experts}",
            column=names[0],
            columns=names,
            reasons="; ".join(f"{name!r} {reasons[name]}" for name in names),
            them="them" if names[1:] else "it",
        )
