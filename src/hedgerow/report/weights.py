"""Who was listened to, and when."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError
from hedgerow.report import wording
from hedgerow.report.plots import PALE, Axis, Pen, Plot
from hedgerow.report.study import Study, frame
from hedgerow.report.timeline import Bins, totals

PERIODS = 100


class Shares(NamedTuple):
    """Each expert's part in each period. The arrays are (experts, periods)."""

    bins: Bins
    rows: np.ndarray  # how many a period has
    answered: np.ndarray  # and how many of those have a combined forecast
    awake: np.ndarray
    sums: np.ndarray  # of the weights

    @property
    def means(self) -> np.ndarray:
        """The mean weight, in which being absent counts as 0."""
        return self.sums / np.maximum(self.answered, 1)


def shares_of(study: Study, periods: int = PERIODS) -> Shares:
    view, bins = study.view, study.timeline.bins(periods)
    if view.combined.count() and not view.weights.to_series().count():
        raise InputError("This run kept no weights. Make it with keep_weights=True.")
    count, combined = len(bins.start), view.combined.to_numpy()

    def add_up(name: str) -> np.ndarray:
        weight, advice = view.weights[name].fill_null(0).to_numpy(), view.advice[name].to_numpy()
        tally = totals(weight, advice, bins.of_row, count)
        return np.array([tally.rows[:, 0], tally.total[:, 0]])

    awake, sums = np.stack(in_threads(add_up, study.experts), axis=1)
    answered = totals(combined, combined, bins.of_row, count).rows[:, 0]
    return Shares(bins, np.bincount(bins.of_row), answered, awake, sums)


def weights(study: Study, shares: Shares | None = None) -> Plot:
    shares = shares_of(study) if shares is None else shares
    bins, used = shares.bins, np.flatnonzero(shares.answered)
    means = dict(zip(study.experts, shares.means[:, used], strict=True))
    pens = {f"w{k}": study.pen(name) for k, name in enumerate(study.majors)}
    data = {f"w{k}": means.pop(name) for k, name in enumerate(study.majors)}
    if means:
        label = f"{len(means):,} others" if len(means) > 1 else study.labels[next(iter(means))]
        pens["others"], data["others"] = Pen(label, PALE), np.sum(list(means.values()), axis=0)

    notes = []
    if study.is_panel:
        notes.append("The mean over all series.")
    if study.quantiles is not None:
        notes.append("All quantile levels count alike.")
    if len(bins.start) < len(study.timeline):
        notes.append("Each bar is the mean of its period.")
    if np.min(list(data.values()), initial=0) < -0.005:
        notes.append("Weights below zero subtract a model, to cancel an error that it shares.")
    if study.has_offset:
        notes.append("An offset is added to the weighted sum.")
    data |= {"x": bins.start[used], "end": bins.end[used], "last": bins.last[used]}
    x, y = study.time_axis, Axis(title="weight")
    return Plot("Weights over time", " ".join(notes), frame(data), x, y, stack=pens)


def offset_part(study: Study) -> str:
    """What the offset did, in words; nothing if there is none, or nothing to score it on."""
    if not (study.has_offset and study.is_scored) or study.has_events:
        return ""
    bare = study.losses_of(study.view.combined - study.view.offset)
    own, without = (
        float(study.totals(each, study.reference.losses).ratios()[0, 0])
        for each in (study.combined_losses, bare)
    )
    settings = study.view.settings
    causes = ["the bounds"] * bool(settings.bounds) + ["the hierarchy"] * bool(settings.hierarchy)
    text = (
        "The combination is the weighted sum of the models plus an offset"
        + f", which includes the changes for {' and '.join(causes)}" * bool(causes)
        + ". Without the offset, its loss would have been "
        + wording.change_from(without, f"that of {study.reference}")
    )
    if own < min(without, 1 - wording.ROUNDING):
        part = (without - own) / (1 - own)
        text += f", so the offset gave {'all' if part >= 1 else f'{part:.0%}'} of the gain"
    elif without < own * (1 - wording.ROUNDING):
        text += ", so the offset did harm"
    return f"{text}."
