"""What the page and the terminal both point out beside the verdict."""

import numpy as np

from hedgerow._engine.threads import in_threads
from hedgerow.report.study import Study
from hedgerow.report.wording import counted

_SHORT, _WORSE = 0.8, 3.0  # placeholders: of the forecasts' size, and times the usual loss
_FEWEST_SERIES = 3  # Of two, one always makes most of a loss.
_MOST_NAMED = 5  # models


def placeholders(study: Study) -> str:
    """On the outcomes that were not yet due, if they look like zeros or parts of an open period.

    Those of finished data lie beyond the last cutoff too, but look like any others.
    """
    if study.view.early is None or not (rows := study.scores["not_due"][0]):
        return ""
    own, is_early = study.combined_losses, study.view.early.to_numpy().astype(np.int64)
    losses = study.totals(own, own, is_early, 2)
    sizes = study.totals(np.abs(study.outcomes), study.view.combined.abs().to_numpy(), is_early, 2)
    (usual, early), filled = losses.means()[:, 0], sizes.ratios()[:, 0]
    if not filled[1] < _SHORT * np.fmin(filled[0], 1) or early <= _WORSE * usual:
        return ""
    return (
        f"The outcomes of {counted(rows, 'row')} were not yet due at the latest cutoff, fall short "
        f"of their forecasts, and make up {losses.total[1, 0] / losses.total.sum():.0%} of the "
        "combination's loss. Check that they are final."
    )


def lopsided(study: Study) -> list[str]:
    """A sentence for each series that makes more than half of some models' loss."""
    if len(study.series.names) < _FEWEST_SERIES or not study.is_scored:
        return []

    def largest(name: str) -> tuple[int, float]:
        losses = study.model(name).losses
        tally = study.totals(losses, losses, study.series.of_row, len(study.series.names))
        totals = tally.total[:, 0]
        is_wide = np.count_nonzero(tally.rows) >= _FEWEST_SERIES and totals.sum() > 0
        return int(totals.argmax()), totals.max() / totals.sum() if is_wide else 0.0

    names = study.experts
    found: dict[int, list[str]] = {}
    for name, (series, share) in zip(names, in_threads(largest, names), strict=True):
        if share > 0.5:
            found.setdefault(series, []).append(f"{study.labels[name]} ({share:.0%})")
    return [
        f"One series, {study.series.names[series]}, makes most of the loss of "
        + ", ".join(models[:_MOST_NAMED])
        + f" and {len(models) - _MOST_NAMED} more" * (len(models) > _MOST_NAMED)
        + "."
        for series, models in found.items()
    ]
