"""Which series, models and times the close view has room for.

A *point* is one time of one series. Where points must go, those of the worst periods stay.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.report import forecasts
from hedgerow.report.page.sections import WORST
from hedgerow.report.study import Study
from hedgerow.report.timeline import thin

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


def plan_for(study: Study, wanted: list[int], room: float) -> Plan:
    """What fits in about `room` bytes, with the `wanted` series among it."""
    total = len(study.series.names)
    levels = 1 if study.quantiles is None else study.view.keys["quantile"].n_unique()
    lengths = np.minimum(-(-np.bincount(study.series.of_row) // levels), len(study.timeline))
    musts = np.arange(total)
    pool = study.ranking if len(study.ranking) else musts
    if total > 3 * WORST:
        excess = (study.by_series.total - study.by_series.baseline)[:, 0]
        costly = np.argpartition(-np.nan_to_num(excess), WORST)[:WORST]
        middle = pool[len(pool) // 2]
        musts = np.unique([*wanted, *pool[:WORST], *pool[-WORST:], *costly, middle])

    # Numbers take four bytes, and a third more as Base64. A model has a forecast and a weight.
    bands = forecasts.MOST_BANDS if study.quantiles is not None else len(study.view.intervals)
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


def keep(curves: list[np.ndarray], losses: np.ndarray, most: int) -> Kept:
    """At most `most` points of a series. `losses` has its own row, and the reference's."""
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
