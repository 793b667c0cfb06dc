"""The score table as charts and the page need it: beside the reference, on common rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hedgerow._engine.threads import in_threads
from hedgerow.evaluation.tally import Tally
from hedgerow.panel.scoring.sums import ScoreSums, table_of
from hedgerow.panel.scoring.view import View
from hedgerow.report.timeline import totals


class Standing(NamedTuple):
    """One row of the scores. A figure that no row supports is None."""

    name: str
    kind: str
    rows: int
    loss: float | None
    ratio: float | None  # over the reference's loss, on the rows that both forecast
    combined_loss: float | None = None  # the combination's, on this forecast's rows
    combined_ratio: float | None = None  # the combination's, on the rows of a partial `ratio`
    shared_loss: float | None = None  # on the rows that every expert forecast, if not all are
    is_partial: bool = False  # whether `ratio` rests on fewer rows than the combination's
    is_rare: bool = False  # an expert with too few rows to count as the best
    is_best: bool = False


def standings(
    view: View,
    sums: ScoreSums,
    own: np.ndarray,
    reference: np.ndarray,
    losses_of: Callable[[str], np.ndarray],
) -> list[Standing]:
    """The combination, the averages, the experts from the best, and the oracles.

    `own` and `reference` are each row's loss, as `losses_of` gives it for an expert.
    """
    scores, compared = table_of(sums).to_dicts(), sums.loss.beside.rows[0].tolist()
    is_shared = shared_rows(view, own)
    has_shared = is_shared.any() and not is_shared[~np.isnan(own)].all()
    most = max(rows for s, rows in zip(scores, compared, strict=True) if s["kind"] == "expert")

    def tally(values: np.ndarray, others: np.ndarray, only_shared: bool = False) -> Tally:
        groups = (is_shared & only_shared).astype(np.int64)
        return totals(values, others, groups, 1 + only_shared, view.row_weights)

    def mean(found: Tally) -> float | None:
        return _figure(found.means() * view.rows_per_forecast)

    def measure(place: int) -> Standing:
        score, kind = scores[place], scores[place]["kind"]
        standing = Standing(*(score[key] for key in ("name", "kind", "rows", "loss", "ratio")))
        if kind in ("oracle", "reference"):
            return standing
        standing = standing._replace(
            is_best=score["best"],
            is_partial=compared[place] < compared[0],
            is_rare=kind == "expert" and 2 * compared[place] < most,
        )
        if kind != "expert" or (standing.rows == scores[0]["rows"] and not has_shared):
            return standing._replace(combined_loss=scores[0]["loss"])
        losses = losses_of(standing.name)
        return standing._replace(
            combined_loss=mean(tally(own, losses)),
            combined_ratio=_figure(tally(own + 0 * losses, reference).ratios()),
            shared_loss=mean(tally(losses, own, only_shared=True)) if has_shared else None,
        )

    found = in_threads(measure, range(len(scores)))
    experts = [each for each in found if each.kind == "expert"]
    experts.sort(key=lambda e: (not e.is_best, e.is_rare, e.ratio is None, e.ratio or 0))
    first = [each for each in found if each.kind in ("combined", "baseline")]
    return first + experts + [each for each in found if each.kind == "oracle" and each.rows]


def shared_rows(view: View, combined_losses: np.ndarray) -> np.ndarray:
    """The scored rows that no expert missed, apart from those who missed all."""
    is_shared = ~np.isnan(combined_losses)
    for expert in view.advice:
        if expert.has_nulls() and expert.count():
            is_shared &= expert.is_not_null().to_numpy()
    return is_shared


def _figure(values: np.ndarray) -> float | None:
    """That of a tally's last group."""
    return None if np.isnan(values[-1, 0]) else float(values[-1, 0])
