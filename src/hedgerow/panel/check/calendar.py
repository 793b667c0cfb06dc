"""What a run's cutoffs say, beside those of the runs before: a leap, or a period still open."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.errors import InputError
from hedgerow.io import times
from hedgerow.panel.learn.batches import Batch
from hedgerow.panel.read.reading import Reading
from hedgerow.panel.summary import Alert

_MINUTE, _HOUR, _DAY = 60_000_000, 3_600_000_000, 86_400_000_000
_MOST_ROWS, _KEPT_TIMES = 1 << 14, 12
# From the longest: its name, its length for Polars, and the fewest days that it has.
_PERIODS = [
    ("year", "1y", 365),
    ("quarter", "1q", 90),
    ("month", "1mo", 28),
    ("week", "1w", 7),  # from Monday, as weeks that are named by a Saturday or Sunday end there
    ("day", "1d", 1),
]


class Dates(NamedTuple):
    """The distinct times in a shard's input; of a long table, in its last rows."""

    cutoffs: np.ndarray
    marks: np.ndarray  # what tells one day from the next: the cutoffs if given, else the times
    times: np.ndarray
    outcomes: np.ndarray


class Calendar(NamedTuple):
    """What the runs so far have shown, in plain JSON values."""

    latest: int | None = None  # the latest mark
    step: int = 0  # the longest between two marks that was no leap
    times: Sequence[int] = ()  # the last few that were forecast


class Grid(NamedTuple):
    """Where the times that were forecast of late lie."""

    ticks: np.ndarray
    kind: str
    zone: str | None

    def fits(self, others: np.ndarray) -> np.ndarray:
        """Whether each has all that these have in common, such as the hour or the weekday."""
        fits = np.ones(len(others), bool)
        if len(self.ticks) < 2 or not len(others):
            return fits
        if self.kind == times.INTEGERS:
            return (others - self.ticks[0]) % np.gcd.reduce(np.diff(self.ticks)) == 0
        ours, theirs = (times.from_ticks("", t, self.kind, self.zone) for t in (self.ticks, others))
        for part in ("second", "minute", "hour", "weekday", "day"):
            if (own := getattr(ours.dt, part)()).n_unique() == 1:
                fits &= (getattr(theirs.dt, part)() == own[0]).to_numpy()
        return fits

    def is_near(self, others: np.ndarray) -> np.ndarray:
        if len(self.ticks) < 2:
            return np.ones(len(others), bool)
        first = self.ticks[0] - _longest_gap(int(np.diff(self.ticks).max()), self.kind)
        return (first <= others) & (others <= self.ticks[-1])


def dates_of(reading: Reading, batch: Batch) -> Dates:
    rows, order, queue = batch.rows, batch.order, batch.queue
    last = order.row_at(np.arange(max(order.size - _MOST_ROWS, 0), order.size))
    if len(last):
        last = np.append(last, order.lasts[rows.cutoff[order.lasts].argmax()])
    cutoffs = rows.cutoff[last] if reading.now is None else np.array([reading.now])
    marks = rows.time[last] if reading.rows.cutoff is None else cutoffs
    given = rows.time[last][~np.isnan(rows.outcome[last])]
    outcomes = np.append(queue.time[batch.unlearned], given)
    cutoffs = cutoffs[: 0 if reading.rows.cutoff is None else None]
    return Dates(*map(np.unique, (cutoffs, marks, rows.time[last], outcomes)))


def merged(dates: Sequence[Dates]) -> Dates:
    return Dates(*(np.unique(np.concatenate(each)) for each in zip(*dates, strict=True)))


def go_on(
    before: Calendar, dates: Dates, observed: int, kind: str, zone: str | None
) -> tuple[Calendar, list[Alert]]:
    """The calendar after a run, and its leap if any. `observed` is the latest earlier outcome."""
    marks, alerts = dates.marks, []
    if before.latest is not None:
        marks = np.append(before.latest, marks[marks > before.latest])
    steps = np.diff(marks)
    recent = np.union1d(before.times, dates.times).astype(np.int64)
    if len(before.times) and len(steps) and (before.step or kind != times.INTEGERS):
        # Before a second run, the times show the step, and only most of a year is a leap.
        usual = before.step or max(int(np.diff(recent).min(initial=steps.max())), 8 * _DAY)
        # Models that were last cross-validated a whole horizon ago have not leapt.
        observed = int(dates.outcomes[dates.outcomes <= before.times[-1]].max(initial=observed))
        reached = np.maximum(marks[:-1], min(observed, before.times[-1]))
        leaps = marks[1:] - reached > _longest_gap(usual, kind)
        if leaps.any():
            since, until = (times.show(marks[leaps.argmax() + n], kind, zone) for n in (0, 1))
            message = (
                f"The run leaps from {since} to {until}, which is far more than any step so far."
            )
            alerts, steps = [Alert("leap", message, stops=True)], steps[~leaps]
    latest = marks[-1:].tolist() or [None]
    step = max(before.step, int(steps.max(initial=0)))
    return Calendar(latest[0], step, [int(time) for time in recent[-_KEPT_TIMES:]]), alerts


def refuse_open_periods(dates: Dates, latest: int | None, grid: Grid, *more: str) -> None:
    """If times name periods by their start, a period's total is not known until it is over.

    `latest` is the cutoff of the run before, and `more` are remedies.
    """
    ticks, kind, zone = grid
    if kind == times.INTEGERS or len(ticks) < 2 or not len(dates.outcomes):
        return
    if np.isin(dates.cutoffs[dates.cutoffs > dates.outcomes[0]], ticks).all():
        return
    given, outcomes, periods = dates.cutoffs, dates.outcomes, _PERIODS
    if zone == "UTC" and (ticks % _DAY).any():  # Text has lost its offset, which may be 05:30.
        days = np.rint((ticks - ticks[0]) / _DAY).astype(np.int64) * _DAY
        if np.abs(ticks - ticks[0] - days).max() > _HOUR:
            return
        offset, periods = (ticks[0] + 14 * _HOUR) % _DAY - 14 * _HOUR, _PERIODS[:-1]
        ticks, outcomes = ((t - offset + _HOUR) // _DAY * _DAY for t in (ticks, outcomes))
        given, latest = given - offset, latest and latest - offset
        given = np.where((given + _HOUR) % _DAY <= 2 * _HOUR, (given + _HOUR) // _DAY * _DAY, given)
    every = given if latest is None else np.append(given, latest)
    starts, cutoffs = (times.from_ticks("", each, kind, zone) for each in (ticks, every))
    for period, length, fewest_days in periods:
        if not (starts.dt.truncate(length) == starts).all():
            continue
        began = cutoffs.dt.truncate(length)
        left = times.ticks(times.later(began, length, "delay"), kind) - every
        # A period's last day or minute means all of it. So does a whole step of fixed length.
        is_open = (left > (_DAY if fewest_days > 1 else _MINUTE)) & (cutoffs != began).to_numpy()
        is_open &= np.isin(times.ticks(began, kind), outcomes) & (left != fewest_days * _DAY).any()
        is_open = is_open[: len(given)]
        if is_open.any():
            raise InputError(
                "The times all start a {period}, so each outcome may be a {period}'s total. But "
                "the cutoff {given} lies inside the {period} from {began}, whose total was not "
                "known by then.",
                'pass {delay:"' + length + '"} if outcomes are totals',
                "pass {delay:0} if they are known at their time",
                "leave out the outcomes of each {period} until it is over",
                *more,
                period=period,
                given=times.show(dates.cutoffs[is_open.argmax()], kind, zone),
                began=times.show(times.ticks(began, kind)[is_open.argmax()], kind, zone),
            )
        return


def _longest_gap(step: int, kind: str) -> int:
    """Many steps. But a long weekend is no leap, and a year is one even for monthly runs."""
    if kind == times.INTEGERS:
        return 40 * step
    return max(min(40 * step, 300 * _DAY), 10 * step, 5 * _DAY)
