"""The scores of a whole run, from the sums of its shards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.evaluation.tally import Tally
from hedgerow.panel.view import View


def score_sums(view: View) -> pl.DataFrame:
    """Each forecast's scored rows, its total loss, and the baseline's on those rows."""
    scores = _with_totals(view.scores(oracles=False))
    sums = []
    for name, kind, total, ratio in scores.select("name", "kind", "total", "ratio").rows():
        if ratio == 0:  # A perfect forecast's ratio does not tell the baseline's loss.
            forecast = view.advice.get_column(name) if kind == "expert" else view.combined
            by_awake = replace(view, labels=forecast.is_not_null().to_frame("awake"))
            plain = _with_totals(by_awake.scores("awake", oracles=False))
            sums.append(plain.filter("awake", kind="baseline")["total"][0])
        else:
            sums.append(total / ratio if ratio else 0.0)
    return scores.select("name", "kind", "rows", "total", baseline=pl.Series(sums))


def total_scores(sums: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The table of `Result.scores(oracles=False)`, up to rounding."""
    if not sums:
        raise InputError("This run made no forecasts, so it has no scores.")
    totals = pl.concat(sums).group_by("name", "kind", maintain_order=True).sum()

    def tally(part: pl.DataFrame) -> Tally:
        found = Tally(1, len(part))
        found.rows[0], found.total[0], found.baseline[0] = part["rows", "total", "baseline"]
        return found

    everyone, experts = tally(totals), np.flatnonzero(totals["kind"] == "expert")
    is_best = np.zeros(len(totals), bool)
    is_best[experts] = np.arange(len(experts)) == tally(totals[experts]).best()
    return totals.select(
        "name",
        "kind",
        "rows",
        loss=pl.Series(everyone.means()[0], nan_to_null=True),
        ratio=pl.Series(everyone.ratios()[0], nan_to_null=True),
        best=is_best,
    )


def _with_totals(scores: pl.DataFrame) -> pl.DataFrame:
    return scores.with_columns(total=(pl.col("loss") * pl.col("rows")).fill_null(0.0))
