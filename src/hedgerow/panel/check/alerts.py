"""What looks wrong in a run's input. Each shard counts its signs, and the sums decide."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.io.times import BEFORE, NEVER
from hedgerow.panel.check.calendar import Grid
from hedgerow.panel.check.screening.sample import CELLS
from hedgerow.panel.keys import look_up
from hedgerow.panel.learn.batches import Batch
from hedgerow.panel.learn.watch import HIGH, PEAK, SWING, WIDEST_SWING
from hedgerow.panel.read.reading import Reading
from hedgerow.panel.state import Track
from hedgerow.panel.summary import Alert, series_names

_ODD, _JUMP = 5.0, 30.0  # times beyond the sizes that a series has had
_STEADY = 4.0  # beyond this swing, the limits soon get very wide
_RARE = 0.2  # so that the probability of a rare event may rise to 1
_WILD = 10.0  # times as far from the models' median as half of them are
_FEWEST_CUTOFFS, _WEEK, _STUCK_RUNS, _FEWEST_OUTCOMES = 3, 7, 3, 8
_EARLY, _CROWD = "early", 8  # Young series' jumps count only if this many, and most, agree.
_MOST_NAMED, _SAMPLE, _NO_SAMPLE = 5, 2048, np.empty((3, 0))

_WHERE = "in {hits:,} of {total:,} series"
_SENTENCES = {
    "empty": "No model has a forecast for {hits:,} of {total:,} rows, in some series",
    "jump": f"The {{}} are over {_JUMP:g} times larger or smaller than usual {_WHERE}",
    "odd": f"The {{}} are far outside their usual range {_WHERE}",
    "wild": f"Model {{!r}} is far from all the others {_WHERE}",
    "stuck": f"Model {{!r}} has stopped changing {_WHERE}",
    "pin": "The pinned model {!r} lacks {hits:,} of {total:,} forecasts, so those are combined",
    "overdue": "Outcomes have stopped coming for {hits:,} series",
    "unmatched": "Some actuals ({hits:,}) are for series that were never forecast",
}


class Count(NamedTuple):
    """How often a sign shows, and of how many chances. `about` is a model, or what jumped."""

    kind: str
    about: str
    hits: int
    total: int
    series: tuple[Any, ...]


class Signs(NamedTuple):
    """What one shard shows."""

    counts: list[Count]
    sample: np.ndarray  # of some rows of a first run: the outcome, and the two middle models
    sent: int  # outcomes in the actuals
    matched: bool  # whether any of them is that of a forecast
    strays: np.ndarray  # if none is: the last times of those that have a known series
    is_logged: bool  # whether the log has any of them
    has_past: bool  # whether it has series from earlier runs
    goes_on: bool  # whether the forecasts, or the actuals behind `strays`, have any of those


def look(reading: Reading, batch: Batch, unknown: pl.DataFrame, is_logged: bool) -> Signs:
    """`unknown` are the ids of actuals without a series; `is_logged` if the log has any actual."""
    track, rows, queue, actuals = batch.track, batch.rows, batch.queue, reading.actuals
    is_first, present = not track.bank, np.sort(rows.series[batch.order.firsts])
    # By series, so that it is the same in any shard.
    now = np.full(len(track.series), NEVER if reading.now is None else reading.now)
    now[rows.series[batch.order.lasts]] = rows.cutoff[batch.order.lasts]
    given, sample, strays = ~np.isnan(actuals.outcome), _NO_SAMPLE, actuals.time[:0]
    is_old = track.last_cutoff > BEFORE
    goes_on = bool(is_old[present].any())
    if (sent := int(np.count_nonzero(given))) and not batch.matched:
        slots = look_up(track.series, actuals.ids)
        strays = np.unique(actuals.time[given & (slots >= 0)])[-_SAMPLE:]
        goes_on |= bool(is_old[slots[given & (slots >= 0)]].any())
    names = series_names(unknown.unique().sort(pl.all()).head(_MOST_NAMED)) if len(unknown) else ()
    counts = [Count("unmatched", "", len(unknown), 0, names)]
    if sent or not is_first:
        missing = np.flatnonzero(np.isnan(queue.outcome))
        due = (queue.time if reading.layout.settings.known_col else queue.known)[missing]
        was_due, series = due <= track.clock[queue.group[missing]], queue.series[missing]
        comes_due = ~was_due & (due <= now[series]) & (now[series] < NEVER)
        overdue = np.intersect1d(series[was_due], series[comes_due])
        counts.append(_count(track, "overdue", "", overdue, 0))
    if not is_first:
        empty = np.isnan(batch.advice).all(axis=0)
        counts.append(_count(track, "empty", "", rows.series[empty], len(rows)))
    if (pinned := batch.edits.pinned) is not None:
        gives = batch.advice[[name == pinned for name in track.experts]]
        counts.append(_count(track, "pin", pinned, rows.series[np.isnan(gives).all(0)], len(rows)))
    if reading.layout.has_sizes and is_first:
        wanted = min(_SAMPLE, 1 + CELLS // max(len(batch.advice), 1))
        some = batch.order.row_at(np.arange(0, len(rows), 1 + len(rows) // wanted))
        sample = np.array([rows.counted[some], *_middle(batch.advice[:, some].T)])
    elif reading.layout.has_sizes:
        # Of the new rows only the first, as a long run may drift far.
        arrivals = np.append(batch.unlearned, len(track.pending) + batch.order.firsts)
        is_due = queue.known[arrivals] <= now[queue.series[arrivals]]
        arrivals = arrivals[is_due & ~np.isnan(queue.counted[arrivals])]
        series, places, many = np.unique(queue.series[arrivals], False, True, True)
        size = np.bincount(places, np.abs(queue.outcome[arrivals])) / many
        counts += _of_sizes(track, "outcomes", series, size, size)
        levels = track.advice_sizes[present]
        lower, upper = _middle(levels)
        # Votes are mostly 0. So a fall is one of all the models that give anything else.
        upper = np.fmax(upper, _middle(np.where(levels > 0, levels, np.nan))[1])
        counts += _of_sizes(track, "forecasts", present, lower, upper)
        counts += _of_models(track, present)
    has_past = bool(is_old.any())
    return Signs(counts, sample, sent, bool(batch.matched), strays, is_logged, has_past, goes_on)


def judge(shards: Sequence[Signs], grid: Grid, is_named: bool) -> list[Alert]:
    """A sign stops a run if it means that the file is wrong, and most of the file shows it.

    `is_named` if the user has named the models, which vouches for their first forecasts.
    """
    alerts = [*_unmatched(shards, grid)]
    alerts += _other_unit(np.hstack([each.sample for each in shards]), not is_named)
    by_sign = defaultdict(list)
    for count in (count for each in shards for count in each.counts):
        by_sign[count.kind, count.about].append(count)
    for (kind, about), counts in sorted(by_sign.items()):
        hits, total = sum(each.hits for each in counts), sum(each.total for each in counts)
        is_most = 2 * hits > total
        if kind == _EARLY and not (is_most and hits >= _CROWD):
            continue
        kind = "jump" if kind == _EARLY else kind
        if hits and (is_most or kind != "stuck"):
            series = tuple(sorted(name for each in counts for name in each.series)[:_MOST_NAMED])
            text = _SENTENCES[kind].format(about, hits=hits, total=total)
            text += f", such as {', '.join(map(repr, series))}." if series else "."
            stops, model = is_most and kind in ("empty", "jump"), kind in ("wild", "stuck", "pin")
            alerts.append(Alert(kind, text, stops, about if model else None, series))
    return alerts


def _count(track: Track, kind: str, about: str, slots: np.ndarray, total: int) -> Count:
    names = series_names(track.series[np.unique(slots)[:_MOST_NAMED]]) if len(slots) else ()
    return Count(kind, about, len(slots), int(total), names)


def _middle(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the upper median of each row, apart from NaN."""
    ordered, counts = np.sort(values, axis=1), np.count_nonzero(~np.isnan(values), axis=1)
    rows = np.arange(len(values))
    return ordered[rows, np.maximum(counts - 1, 0) // 2], ordered[rows, counts // 2]


@np.errstate(all="ignore")
def _of_sizes(
    track: Track, what: str, series: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> list[Count]:
    latest, cutoffs, high, peak, swing = track.sizes[series].T
    judged = (cutoffs >= _FEWEST_CUTOFFS) & (high > 0) & ~np.isnan(lower)
    # A step is judged beside the series' own steps, and a rise also beside all that it has been.
    step = np.minimum(np.fmax(lower / latest, latest / upper), WIDEST_SWING)
    step /= np.maximum((swing / _STEADY) ** 4, 1)
    rise = np.where(cutoffs >= 2 * _FEWEST_CUTOFFS, lower / np.maximum(high, _RARE), 0)
    if what == "outcomes":  # What is hard to forecast, such as a rare sale, dwarfs its forecasts.
        rise[lower <= 2 * _ODD * peak] = 0
        judged &= peak > 0
    factor = np.where(judged, np.fmax(step, rise), 0)
    # Outcomes of 0 are a day off, not another unit. So are forecasts of 0 in the first week.
    jumps = (factor > _JUMP) & ((upper > 0) | ((what == "forecasts") & (cutoffs > _WEEK)))
    early = (cutoffs < _FEWEST_CUTOFFS) & (peak > 0) & (latest * upper > 0) & (step > 2 * _JUMP)
    return [
        _count(track, "jump", what, series[jumps], judged.sum()),
        _count(track, "odd", what, series[(factor > _ODD) & ~jumps], judged.sum()),
        _count(track, _EARLY, what, series[early], len(series)),
    ]


@np.errstate(all="ignore")
def _of_models(track: Track, series: np.ndarray) -> list[Count]:
    levels = track.advice_sizes[series]
    centre, awake = np.mean(_middle(levels), axis=0)[:, None], ~np.isnan(levels)
    distances = np.abs(levels - centre)
    usual = np.maximum(centre, track.sizes[series, HIGH, None])
    limit = np.maximum(_WILD * _middle(distances)[1][:, None], usual / 2)
    wild = (distances > limit) & (centre > 0)
    # Models of rare sales differ manyfold, and none is wild for foreseeing what has happened.
    peak, swing = (track.sizes[series, each, None] for each in (PEAK, SWING))
    wild &= (swing <= _STEADY) | (levels < centre) | (levels > 2 * peak)
    stuck = (track.streaks[series] >= _STUCK_RUNS) & (levels > 0)
    totals, counts = awake.sum(axis=0), []
    for kind, hits in (("wild", wild), ("stuck", stuck)):
        pairs = zip(track.experts, hits.T, totals, strict=True)
        counts += [_count(track, kind, name, series[hit], total) for name, hit, total in pairs]
    return counts


def _unmatched(shards: Sequence[Signs], grid: Grid) -> Iterator[Alert]:
    if not (sent := sum(each.sent for each in shards)) or any(each.matched for each in shards):
        return
    # Outcomes that are published late, or sent again, may well be for times that await none.
    strays = np.concatenate([each.strays for each in shards])
    if not any(each.is_logged for each in shards):
        strays = strays[grid.is_near(strays)]
    # If both tables spell the ids in a new way, the actuals only seem to be new series' history.
    is_respelled = any(each.has_past for each in shards) and not any(e.goes_on for e in shards)
    if is_respelled or not grid.fits(strays).any():
        message = (
            f"Of the actuals ({sent:,}), none has the series and the time of a forecast. The ids, "
            "or the times or their zone, may be spelled in another way."
        )
        yield Alert("unmatched", message, stops=True)


def _other_unit(sample: np.ndarray, stops: bool) -> Iterator[Alert]:
    outcomes, *models = sample = sample[:, np.isfinite(sample).all(axis=0)]
    if len(outcomes) < _FEWEST_OUTCOMES:
        return
    # Large values, as small ones may be all zeros; not the largest, which may be wild.
    outcome, *middle = np.quantile(np.abs(sample), 0.75, axis=1)
    # Where not even the sign can be foreseen, honest forecasts are near 0.
    signs = np.sign(outcomes * models[1])
    count = np.count_nonzero(signs)
    is_foreseen = signs.sum() >= min(count, max(count / 2, 3 * count**0.5))
    above = min(middle) / outcome if outcome else 0
    below = outcome / max(middle) if is_foreseen and max(middle) else 0
    # One spoiled window in three is an accident, and not the table's unit.
    own, theirs = np.abs(sample[:2, sample[:2].all(axis=0)])
    factor, ratios = (above, theirs / own) if above > below else (below, own / theirs)
    if factor > _ODD and np.count_nonzero(ratios > factor**0.5) >= 0.6 * len(ratios):
        message = (
            f"Most models give values near {np.mean(middle):.3g} where the outcomes are near "
            f"{outcome:.3g}, as in another unit."
        )
        yield Alert("jump", message, stops) if factor > _JUMP else Alert("odd", message)
