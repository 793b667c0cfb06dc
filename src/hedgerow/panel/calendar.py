"""What a run's cutoffs say, beside those of the runs before: a leap, or a period still open."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.errors import InputError
from hedgerow.io import times
from hedgerow.panel.run import Batch, Reading
from hedgerow.panel.summary import Alert

_DAY = 86_400_000_000
_MOST_ROWS, _KEPT_TIMES = 1 << 14, 12
# From the longest: its name, its length for Polars, and the fewest days that it has.
_PERIODS = [("year", "1y", 365), ("quarter", "1q", 90), ("month", "1mo", 28), ("day", "1d", 1)]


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


def dates_of(reading: Reading, batch: Batch) -> Dates:
    rows, order, queue = batch.rows, batch.order, batch.queue
    last = order.row_at(np.arange(max(order.size - _MOST_ROWS, 0), order.size))
    if len(last):
        last = np.append(last, order.lasts[rows.cutoff[order.lasts].argmax()])
    cutoffs = rows.cutoff[last] if reading.now is None else np.array([reading.now])
    marks = rows.time[last] if reading.rows.cutoff is None else cutoffs
    outcomes = np.append(queue.time[batch.arrivals], rows.time[last][~np.isnan(rows.outcome[last])])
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
    if before.step and len(steps):
        # Models that were last cross-validated a whole horizon ago have not leapt.
        leaps = marks[1:] - np.maximum(marks[:-1], observed) > _longest_gap(before.step, kind)
        if leaps.any():
            since, until = (times.show(marks[leaps.argmax() + n], kind, zone) for n in (0, 1))
            message = (
                f"The run leaps from {since} to {until}, which is "
                f"{steps[leaps.argmax()] / before.step:,.0f} times the longest step so far."
            )
            alerts, steps = [Alert("leap", message, stops=True)], steps[~leaps]
    latest, recent = marks[-1:].tolist() or [None], np.union1d(before.times, dates.times)
    step = max(before.step, int(steps.max(initial=0)))
    return Calendar(latest[0], step, [int(time) for time in recent[-_KEPT_TIMES:]]), alerts


def refuse_open_periods(
    dates: Dates, earlier: Sequence[int], kind: str, zone: str | None, *more: str
) -> None:
    """If times name periods by their start, a period's total is not known until it is over.

    `more` are remedies.
    """
    ticks = np.union1d(dates.times, np.array(earlier, np.int64))
    inside = np.setdiff1d(dates.cutoffs, ticks, True)
    if kind == times.INTEGERS or len(ticks) < 2 or not len(inside) or not len(dates.outcomes):
        return
    starts, cutoffs = (times.from_ticks("", each, kind, zone) for each in (ticks, inside))
    for period, length, days in _PERIODS:
        if not (starts.dt.truncate(length) == starts).all():
            continue
        began = cutoffs.dt.truncate(length)
        left = times.ticks(times.later(began, length, "delay"), kind) - inside
        # A period's last day or minute means all of it. So does a whole step of fixed length.
        is_open = (left > (_DAY if days > 1 else 60_000_000)) & (left != days * _DAY)
        is_open &= (cutoffs != began).to_numpy() & np.isin(times.ticks(began, kind), dates.outcomes)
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
                given=times.show(inside[is_open.argmax()], kind, zone),
                began=times.show(times.ticks(began, kind)[is_open.argmax()], kind, zone),
            )
        return


def _longest_gap(step: int, kind: str) -> int:
    """Many steps. But a long weekend is no leap, and a year is one even for monthly runs."""
    if kind == times.INTEGERS:
        return 40 * step
    return max(min(40 * step, 300 * _DAY), 10 * step, 5 * _DAY)
