"""The close view: as many series and times as the page has room for, with all behind each time.

A *point* is one time of one series. Where points must be left out, those of the worst periods
stay, and the loss of each that goes is added to the next that stays.
"""

from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from hedgerow.report import forecasts, wording
from hedgerow.report.forecasts import Line
from hedgerow.report.page.figures import data, packed
from hedgerow.report.page.sections import WORST
from hedgerow.report.plots import OUTCOME_PEN
from hedgerow.report.study import Study
from hedgerow.report.timeline import thin, totals

MOST_SERIES = 1000
MOST_MODELS = 250
WORST_PERIODS = 5  # of each kind
LONGEST_PERIOD = 168  # times: a week of hours
_OPENING = 200  # a longer series opens on so many of its last times
_FEWEST_POINTS = 500  # series are left out before any has fewer
_SERIES_BYTES = 400  # for all but its points


class Plan(NamedTuple):
    series: np.ndarray
    models: list[str]
    points: int  # the most in one series


class Kept(NamedTuple):
    """What stays of one series. The numbers are places among all of its points."""

    points: np.ndarray
    worst: dict[str, np.ndarray]  # by kind: the first and last point of each period
    opening: int


def section(study: Study, wanted: list[int], room: int) -> Markup:
    """At most `room` bytes, unless the series that the user named need more."""
    frame, allowed = Markup(Path(__file__).with_suffix(".html").read_text("utf-8")), float(room)
    while True:
        # Long names and numbers that need eight bytes are known only once they are packed.
        whole = frame + data(_content(study, _plan(study, wanted, allowed)), id="series")
        if len(whole) <= room or allowed < room / 8:
            return whole
        allowed *= 0.95 * room / len(whole)


def _plan(study: Study, wanted: list[int], room: float) -> Plan:
    total = len(study.series.names)
    levels = 1 if study.levels is None else study.view.keys["quantile"].n_unique()
    lengths = np.minimum(-(-np.bincount(study.series.of_row) // levels), len(study.timeline))
    musts = np.arange(total)
    pool = study.ranking if len(study.ranking) else musts
    if total > 3 * WORST:
        excess = (study.by_series.total - study.by_series.baseline)[:, 0]
        costly = np.argpartition(-np.nan_to_num(excess), WORST)[:WORST]
        middle = pool[len(pool) // 2]
        musts = np.unique([*wanted, *pool[:WORST], *pool[-WORST:], *costly, middle])

    # Numbers take four bytes, and a third more as Base64. A model has a forecast and a weight.
    bands = forecasts.MOST_BANDS if study.levels is not None else len(study.view.intervals)
    numbers = room * 3 / 16
    fixed = 9 + (study.reference is not study.plain) + 2 * min(bands, forecasts.MOST_BANDS)
    fewest = np.minimum(lengths, _FEWEST_POINTS)
    count = min(int((numbers / fewest[musts].sum() - fixed) / 2), MOST_MODELS)
    ranked = list(dict.fromkeys([*study.majors, *study.by_weight]))
    models = ranked[: max(count, len(study.majors))]
    width, overhead = fixed + 2 * len(models), _SERIES_BYTES * 3 / 16

    fitting = min(int(numbers / (fewest.mean() * width + overhead)), MOST_SERIES)
    chosen = np.arange(total)
    if total > fitting:
        spread = np.linspace(0, len(pool) - 1, max(fitting - len(musts), 0)).astype(np.int64)
        chosen = np.union1d(musts, pool[spread])
    # The short series stay whole, and the long ones share the rest equally.
    sizes, points = np.sort(lengths[chosen]), (numbers - overhead * len(chosen)) / width
    if sizes.sum() <= points:
        return Plan(chosen, models, len(study.timeline))
    shares = (points - np.cumsum(sizes) + sizes) / np.arange(len(sizes), 0, -1)
    most = shares[np.argmax(sizes > shares)] * width / (width + 1)
    return Plan(chosen, models, max(int(most), 10 * WORST_PERIODS))


def _content(study: Study, plan: Plan) -> dict[str, Any]:
    is_chosen = np.zeros(len(study.series.names), bool)
    is_chosen[plan.series] = True
    wanted = is_chosen[study.series.of_row]
    # Of several classes, the one that came true is shown.
    is_shown = wanted & (study.outcomes != 0) if study.has_classes else wanted
    line = forecasts.line_of(study, is_shown)
    losses = _losses(study, line, wanted)
    outcomes, combined = study.outcomes[line.rows], study.view.combined.to_numpy()[line.rows]
    edges = np.searchsorted(line.keys, plan.series * len(study.timeline))
    ends = pairwise([*edges.tolist(), len(line.rows)])
    parts = {s: slice(a, b) for s, (a, b) in zip(plan.series.tolist(), ends, strict=True) if a < b}
    kept = {
        series: _keep([outcomes[part], combined[part]], losses[:, part], plan.points)
        for series, part in parts.items()
    }
    points = np.concatenate([parts[series].start + each.points for series, each in kept.items()])
    names, values = _columns(study, plan, line, points)
    times = study.timeline.clock[line.keys[points] % len(study.timeline)]
    ratios = study.by_series.ratios()[:, 0]

    blocks, start = [], 0
    for series, each in kept.items():
        part, own = parts[series], slice(start, start + len(each.points))
        start, sums = (
            own.stop,
            np.add.reduceat(losses[:, part], np.append(0, each.points[:-1] + 1), 1),
        )
        block = _block(np.vstack([sums, values[:, own]]), len(names) + 2, each)
        blocks.append(
            block
            | {
                "name": study.series.names[series],
                "gain": ""
                if np.isnan(ratios[series])
                else f"loss {wording.change(ratios[series])}",
                "times": packed(times[own]),
                "shading": line.shading(outcomes[part], "all the series'", part),
            }
        )
    middle = study.ranking[len(study.ranking) // 2] if len(study.ranking) else None
    return _legend(study, plan, line) | {
        "columns": ["loss", "referenceLoss", *names],
        "series": blocks,
        "first": list(kept).index(middle) if middle in kept else 0,
    }


def _legend(study: Study, plan: Plan, line: Line) -> dict[str, Any]:
    """What is the same for all series."""
    kind = "labels" if study.has_labels else "classes" if study.has_classes else "numbers"
    return {
        "kind": "chances" if study.has_chances and kind == "numbers" else kind,
        "x": study.time_axis._asdict(),
        "letters": study.timeline.letters,
        "step": study.timeline.step,
        "allSeries": len(study.series.names),
        "allModels": len(study.experts),
        "isOverlapping": forecasts.is_overlapping(study),
        "hasOffset": study.has_offset,
        "loss": wording.loss_name(study),
        "reference": str(study.reference),
        "labels": {
            "combined": line.label,
            "plain": study.plain.label,
            "reference": study.reference.label,
        },
        "outcome": OUTCOME_PEN._asdict(),
        "bands": [f"{band.level:g}% interval" for band in line.bands],
        "majors": len(study.majors),
        "models": [study.pen(name)._asdict() for name in plan.models],
    }


def _losses(study: Study, line: Line, wanted: np.ndarray) -> np.ndarray:
    """Each point's loss and the reference's, over all cutoffs, levels and classes."""
    own, reference = study.combined_losses, study.reference.losses
    if np.count_nonzero(wanted) == len(line.rows):
        pair = np.array([own[line.rows], reference[line.rows]])
        pair[:, np.isnan(pair[0] + pair[1])] = 0
        return pair
    rows = np.flatnonzero(wanted)
    keys = forecasts.keys_of(study, rows)
    points = np.minimum(np.searchsorted(line.keys, keys), len(line.keys) - 1)
    own = np.where(line.keys[points] == keys, own[rows], np.nan)
    tally = totals(own, reference[rows], points, len(line.keys))
    return np.array([tally.total[:, 0], tally.baseline[:, 0]])


def _keep(curves: list[np.ndarray], losses: np.ndarray, most: int) -> Kept:
    size = losses.shape[1]
    is_whole = size <= most
    # If some points must go, the worst periods get up to half of those that stay.
    length = min(size // 12, LONGEST_PERIOD, size if is_whole else most // (4 * WORST_PERIODS))
    starts = np.arange(0, size, max(length, 1))
    own, reference = np.add.reduceat(losses, starts, 1)
    periods = np.column_stack([starts, np.append(starts[1:], size) - 1])
    worst = {}
    for kind, harm in {"largest": own, "behind": own - reference * (1 + 1e-9)}.items():
        order = np.argsort(-harm, kind="stable")[:WORST_PERIODS]
        worst[kind] = periods[order[harm[order] > 0]]
    opening = 0 if size <= 2 * _OPENING else size - min(_OPENING, size if is_whole else most // 8)
    if is_whole:
        return Kept(np.arange(size), worst, opening)
    spans = [*worst["largest"], *worst["behind"], (opening or size - 1, size - 1)]
    # The point before a span takes the losses of those that go, so the span's total is its own.
    whole = np.unique(np.concatenate([np.arange(max(a - 1, 0), b + 1) for a, b in spans]))
    return Kept(np.union1d(whole, thin(curves, most - len(whole))), worst, opening)


def _columns(
    study: Study, plan: Plan, line: Line, points: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """A row for each name, and then each model's forecasts and weights."""
    view, rows = study.view, line.rows[points]
    shown = {
        "outcome": study.outcomes[rows],
        "combined": view.combined[rows].to_numpy(),
        "plain": study.plain.forecasts[rows],
    }
    if study.reference is not study.plain:
        shown["reference"] = study.reference.forecasts[rows]
    advice = np.array([view.advice[name][rows].to_numpy() for name in plan.models])
    if study.has_labels:  # Their codes mean nothing, but being right does.
        truth = shown["outcome"]
        advice, *marks = (
            np.where(np.isnan(each + truth), np.nan, each == truth)
            for each in (advice, *shown.values())
        )
        shown = dict(zip(shown, marks, strict=True))
    shown["offset"] = view.offset[rows].to_numpy()
    for number, (_, low, high) in enumerate(line.bands):
        shown |= {f"low{number}": low[points], f"high{number}": high[points]}
    weights = view.weights[rows]
    if rest := sorted(set(study.experts) - set(plan.models)):
        shown["rest"] = sum(weights[name].fill_null(0).to_numpy() for name in rest)
    pairs = np.stack([advice, [weights[name].to_numpy() for name in plan.models]], axis=1)
    return list(shown), np.vstack([*shown.values(), pairs.reshape(-1, len(rows))])


def _block(values: np.ndarray, fixed: int, kept: Kept) -> dict[str, Any]:
    """One series' numbers, without the models that never forecast it."""
    has_data = ~np.isnan(values[fixed::2]).all(axis=1) | np.nan_to_num(values[fixed + 1 :: 2]).any(
        1
    )
    values = values[np.append(np.ones(fixed, bool), has_data.repeat(2))]
    block = {
        "models": np.flatnonzero(has_data).tolist(),
        "values": packed(values.astype(np.float32) if _fits_four_bytes(values) else values),
        "worst": {k: np.searchsorted(kept.points, ends).tolist() for k, ends in kept.worst.items()},
        "opening": int(np.searchsorted(kept.points, kept.opening)),
    }
    if len(kept.points) <= kept.points[-1]:
        block["places"] = packed(kept.points.astype(np.uint32))
    return block


def _fits_four_bytes(values: np.ndarray) -> bool:
    """Whether six digits show the outcomes and forecasts, and nothing overflows or vanishes."""
    drawn = values[2:4][~np.isnan(values[2:4])]
    if not len(drawn):
        return True
    size, spread = np.abs(drawn).max(), np.ptp(drawn)
    is_in_range = (size == 0 or 1e-12 < size < 2**24) and np.nanmax(np.abs(values)) < 1e38
    return bool(is_in_range and (spread == 0 or spread > 1e-3 * size))
