"""The scores of a whole run, from the sums of its shards."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.evaluation.metrics import COVERAGE
from hedgerow.evaluation.scores import Score
from hedgerow.evaluation.tally import Tally
from hedgerow.panel.keys import encode, stack_keys
from hedgerow.panel.scoring.sums import ScoreSums, table_of


def total_scores(parts: Sequence[ScoreSums]) -> pl.DataFrame:
    """The table of `Result.scores`, up to rounding."""
    if not parts:
        raise InputError("This run made no forecasts, so it has no scores.")
    first, labels, codes = parts[0], None, np.zeros(len(parts), np.int64)
    if first.labels is not None:
        labels, codes = encode(None, stack_keys([pl.DataFrame(part.labels) for part in parts]))
    places = np.split(codes, np.cumsum([len(part.early) for part in parts])[:-1])
    shape = int(codes.max()) + 1, len(first.names)

    def total(scores: Sequence[Score | None]) -> Score:
        whole = Score(Tally(*shape), Tally(*shape))
        for score, groups in zip(scores, places, strict=True):
            for tally, part in zip(whole, score or (), strict=False):
                tally.absorb(part, groups)
        return whole

    early = np.zeros(shape, np.int64)
    np.add.at(early, codes, np.concatenate([part.early for part in parts]))
    metrics = {name: total([part.metrics.get(name) for part in parts]) for name in _names(parts)}
    final = None if first.final is None else sum(part.final or 0 for part in parts)
    loss = total([part.loss for part in parts])
    if others := [part.against_median for part in parts if part.against_median]:
        ratio = loss.beside.ratios()[0, first.names.index(("median", "baseline"))]
        if ratio < 1 - 1e-9:
            return total_scores(others)
    return table_of(ScoreSums(labels, first.names, first.reference, loss, early, metrics, final))


def _names(parts: Sequence[ScoreSums]) -> list[str]:
    """The metrics in the order of a run in memory, though shards may differ in their levels."""
    names = dict.fromkeys(name for part in parts for name in part.metrics)
    stems = [name.partition("_")[0] for name in names]

    def place(name: str) -> tuple[int, float]:
        stem, _, width = name.partition("_")
        return stems.index(stem), float(width) if stem == COVERAGE else 0.0

    return sorted(names, key=place)
