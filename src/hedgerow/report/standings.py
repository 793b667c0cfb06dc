"""The score table as charts and the page need it: beside the reference, on common rows."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hedgerow._engine.threads import in_threads
from hedgerow.evaluation.tally import Tally
from hedgerow.report.timeline import totals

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
    reference, own = study.reference.losses, study.combined_losses
    is_shared = shared_rows(study)
    groups, whole = is_shared.astype(np.int64), np.zeros(len(own), np.int64)
    has_shared = is_shared.any() and not is_shared[~np.isnan(own)].all()
    overall = totals(own, reference, whole, 1)

    def mean(tally: Tally) -> float | None:
        return _figure(tally.means() * study.rows_per_forecast)

    def measure(score: dict[str, Any]) -> tuple[Standing, Tally]:
        name, kind, rows, loss = (score[key] for key in ("name", "kind", "rows", "loss"))
        standing, tally = Standing(name, kind, rows, loss, None), Tally(1, 1)
        is_whole = 0 < rows == overall.rows[0, 0] == study.scores["rows"][0]
        if is_whole and not (has_shared and kind == "expert"):  # The scores have all that it takes.
            tally.rows[:], tally.baseline[:] = rows, overall.baseline
            tally.total[:] = loss * rows / study.rows_per_forecast
            ratio = _figure(tally.ratios())
            return standing._replace(ratio=ratio, combined_loss=mean(overall)), tally
        if kind == "oracle":  # Its forecasts are not kept, so it cannot be set beside another.
            ratio = score["ratio"] if study.reference is study.plain else None
            return standing._replace(ratio=ratio), tally
        losses = own
        if kind != "combined":
            losses = (study.averages[name] if kind == "baseline" else study.model(name)).losses
        tally = totals(losses, reference, whole, 1)
        return standing._replace(
            ratio=_figure(tally.ratios()),
            combined_loss=mean(totals(own, losses, whole, 1)),
            combined_ratio=_figure(totals(own + 0 * losses, reference, whole, 1).ratios()),
            shared_loss=mean(totals(losses, own, groups, 2)) if has_shared else None,
            is_partial=bool(tally.rows[0, 0] < overall.rows[0, 0]),
        ), tally

    measured = in_threads(measure, study.scores.to_dicts())
    found, field = [standing for standing, _ in measured], Tally(1, len(study.experts))
    tallies = [tally for standing, tally in measured if standing.kind == "expert"]
    for part in ("rows", "total", "baseline"):
        getattr(field, part)[:] = np.hstack([getattr(tally, part) for tally in tallies])
    rows, best = field.rows[0], field.best()[0]
    experts = [
        each._replace(is_rare=bool(2 * rows[k] < rows.max()), is_best=bool(k == best))
        for k, each in enumerate(each for each in found if each.kind == "expert")
    ]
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
