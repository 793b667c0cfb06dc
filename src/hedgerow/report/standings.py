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
    combined_ratio: float | None = None  # the combination's, on the rows of `ratio`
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
    field = Tally(1, len(study.experts))
    places = {name: place for place, name in enumerate(study.experts)}

    def mean(tally: Tally) -> float | None:
        return _figure(tally.means() * study.rows_per_forecast)

    def measure(score: dict[str, Any]) -> Standing:
        name, kind, rows, loss = (score[key] for key in ("name", "kind", "rows", "loss"))
        if kind == "oracle":
            return Standing(name, kind, rows, loss, _oracle_ratio(study, score, overall))
        losses = own
        if kind != "combined":
            losses = (study.averages[name] if kind == "baseline" else study.model(name)).losses
        tally = totals(losses, reference, whole, 1)
        is_partial = bool(tally.rows[0, 0] < overall.rows[0, 0])
        beside = totals(own + 0 * losses, reference, whole, 1) if is_partial else overall
        if kind == "expert":
            for part in ("rows", "total", "baseline"):
                getattr(field, part)[0, places[name]] = getattr(tally, part)[0, 0]
        return Standing(
            name,
            kind,
            rows,
            loss,
            ratio=_figure(tally.ratios()),
            combined_loss=mean(totals(own, losses, whole, 1)),
            combined_ratio=_figure(beside.ratios()),
            shared_loss=mean(totals(losses, own, groups, 2)) if has_shared else None,
            is_partial=is_partial,
        )

    found = in_threads(measure, study.scores.to_dicts())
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


def _oracle_ratio(study: "Study", score: dict[str, Any], overall: Tally) -> float | None:
    """An oracle's forecasts are not kept, so another reference needs it to have all rows."""
    if study.reference is study.plain:
        return score["ratio"]
    if not score["rows"] == overall.rows[0, 0] == study.scores["rows"][0]:
        return None
    reference = float(overall.baseline[0, 0]) / score["rows"] * study.rows_per_forecast
    return score["loss"] / reference if reference else None


def _figure(values: np.ndarray) -> float | None:
    """That of a tally's last group."""
    return None if np.isnan(values[-1, 0]) else float(values[-1, 0])
