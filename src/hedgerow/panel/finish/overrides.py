"""How a ban and a pin act on a run: one before the learners play, and the other after."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from hedgerow.panel.read.layouts.points import Layout, Played, widen


def asleep(layout: Layout, banned: Collection[str]) -> Layout:
    """`layout` with the columns of the `banned` models empty."""
    if not (names := [name for name, role in layout.roles.items() if role.expert in banned]):
        return layout
    frame = layout.frame
    empty = [pl.Series(name, dtype=pl.Float64).clear(len(frame)) for name in names]
    return type(layout)(frame.with_columns(empty), layout.roles, layout.settings)


def pin(layout: Layout, played: Mapping[str, Played], model: str | None) -> None:
    """Answer with `model`'s forecast wherever it has one, in place. Learning does not notice."""
    for kind, each in played.items():
        if model is None or model not in layout.experts[kind]:
            continue
        answers, advice = each.answers, layout.advice(kind, model).cast(pl.Float64).to_numpy()
        rows = np.flatnonzero(~np.isnan(advice))
        answers.forecasts[rows], answers.weights[:, rows] = advice[rows], 0.0
        answers.weights[each.experts.index(model), rows] = 1.0
        for amounts in (answers.offsets, *each.parts.values()):
            amounts[rows] = 0.0
        widen(each, rows)
