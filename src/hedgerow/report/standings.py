"""The score table as charts and the page need it: beside the reference, on common rows."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hedgerow._engine.threads import in_threads
from hedgerow.evaluation.tally import Tally

if TYPE_CHECKING:
    from hedgerow.report.study import Study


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


def standings(study: "Study") -> list[Standing]:
    """The combination, the averages, the experts from the best, and the oracles."""
    scores, compared = study.scores.to_dicts(), study.sums.loss.beside.rows[0].tolist()
    reference, own = study.reference.losses, study.combined_losses
    is_shared = shared_rows(study)
    has_shared = is_shared.any() and not is_shared[~np.isnan(own)].all()
    groups = is_shared.astype(np.int64)
    most = max(rows for s, rows in zip(scores, compared, strict=True) if s["kind"] == "expert")

    def mean(tally: Tally) -> float | None:
        return _figure(tally.means() * study.view.rows_per_forecast)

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
        losses = study.model(standing.name).losses
        return standing._replace(
            combined_loss=mean(study.totals(own, losses)),
            combined_ratio=_figure(study.totals(own + 0 * losses, reference).ratios()),
            shared_loss=mean(study.totals(losses, own, groups, 2)) if has_shared else None,
        )

    found = in_threads(measure, range(len(scores)))
    experts = [each for each in found if each.kind == "expert"]
    experts.sort(key=lambda e: (not e.is_best, e.is_rare, e.ratio is None, e.ratio or 0))
    first = [each for each in found if each.kind in ("combined", "baseline")]
    return first + experts + [each for each in found if each.kind == "oracle" and each.rows]


def shared_rows(study: "Study") -> np.ndarray:
    """The scored rows that no expert missed, apart from those who missed all."""
    is_shared = ~np.isnan(study.combined_losses)
    for expert in study.view.advice:
        if expert.has_nulls() and expert.count():
            is_shared &= expert.is_not_null().to_numpy()
    return is_shared


def _figure(values: np.ndarray) -> float | None:
    """That of a tally's last group."""
    return None if np.isnan(values[-1, 0]) else float(values[-1, 0])
