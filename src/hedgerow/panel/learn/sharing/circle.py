"""One circle's part of a run: its rows are dealt to periods, summed, and given shared forecasts."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hedgerow import options
from hedgerow._engine import inline, kernel
from hedgerow._engine.threads import in_threads, threads_for
from hedgerow.forecasters.auto.departures import Standings
from hedgerow.forecasters.auto.note import Note
from hedgerow.forecasters.sharing import commons, fits, lessons, members, shifts
from hedgerow.forecasters.sharing.lessons import Lessons, Sums
from hedgerow.panel.learn.schedule import is_usable
from hedgerow.panel.learn.sharing.notices import Notice, TrackRun


class Table(NamedTuple):
    """What all the circles of a run work on. Each reads and fills only its own rows."""

    notes: np.ndarray  # of the queue
    advice: np.ndarray  # of the new rows, by expert
    weights: np.ndarray  # likewise, as each series gave them
    standings: Standings


class Circle:
    """`rows` are its own of the queue."""

    def __init__(
        self, run: TrackRun, name: str, rows: np.ndarray, notice: Notice, since: int, table: Table
    ) -> None:
        queue, waiting, (notes, advice, weights, standings) = (
            run.queue,
            len(run.track.pending),
            table,
        )
        self._features = len(run.settings.features)
        old = commons.restored(run.track.commons.get(name), len(advice), self._features)
        cutoffs = notice.cutoffs[notice.cutoffs >= since]
        dial, refits, self._lengths = old.dial.turned(cutoffs, notice.reached)
        self.commons = old._replace(dial=dial)
        self._priors = fits.QUANTILES if run.kind == options.QUANTILES else fits.POINTS

        # Rows that the circle has passed, such as a new series' history, must do without it.
        (new, due), counts = np.empty((2, 2, len(rows)), np.int64), np.zeros(2, np.int64)
        times = _Times(queue.cutoff, queue.known, refits)
        start, usable = max(old.dial.refit, since), is_usable(queue, rows)
        _deal(rows, usable, waiting, times, start, dial.reached, notes, new, due, counts)
        self._issue = members.Issue(
            new[0, : counts[0]], new[1, : counts[0]], advice, notes[waiting:], weights, standings
        )

        (due, periods), cut = due[:, : counts[1]], due[0, : counts[1]].searchsorted(waiting)
        facts, now, before = (notes, queue.lane, queue.outcome, run.say), due[cut:], due[:cut]
        self._lessons = [Lessons(now, now - waiting, periods[cut:], advice, *facts)]
        if len(before):
            earlier = run.track.pending.advice[before].T.copy()
            self._lessons.append(Lessons(before, np.arange(cut), periods[:cut], earlier, *facts))

    def sum_experts(self, loss: Any) -> Sums:
        return self._sums(lessons.add_experts, loss, len(self._issue.advice), self._features)

    def propose(self, total: Sums, prior: np.ndarray) -> None:
        self.commons, fit = fits.fit_experts(self.commons, total, self._lengths, self._priors)
        self._issue = self._issue._replace(fit=fit._replace(voices=fit.voices * prior))
        self._for_each_row(members.propose)

    def sum_members(self, loss: Any) -> Sums:
        return self._sums(lessons.add_members, loss, None, 0)

    def agree(self, total: Sums) -> None:
        found = fits.fit_members(self.commons, total, self._lengths, self._priors)
        self.commons, shares, widenings = found
        self._issue = self._issue._replace(shares=shares, widenings=widenings)
        self._for_each_row(members.agree)

    def spell_out(self, answers: members.Spelling) -> None:
        self._for_each_row(members.spell_out, answers)

    def mix_feature_offsets(self, trust: np.ndarray, offsets: np.ndarray) -> None:
        shifts.mix_feature_offsets(self._issue, trust, offsets)

    def _sums(self, add: Any, loss: Any, experts: int | None, features: int) -> Sums:
        count = threads_for(sum(len(each.rows) for each in self._lessons))

        def of_part(number: int) -> Sums:
            sums = lessons.no_sums(len(self._lengths) + 1, experts, features)
            for each in self._lessons:
                add(
                    loss, _part(each, 3, number, count), sums, np.empty((2, sums.products.shape[1]))
                )
            return sums

        return reduce(Sums.plus, in_threads(of_part, range(count)))

    def _for_each_row(self, work: Any, *more: Any) -> None:
        issue, count = self._issue, threads_for(len(self._issue.rows))
        tiles = [members.tile(len(issue.advice)) for _ in range(count)]
        in_threads(lambda n: work(_part(issue, 2, n, count), *more, tiles[n]), range(count))


def _part(record: Any, fields: int, number: int, count: int) -> Any:
    """One of `count` parts of a record, whose first `fields` are by row."""
    size = len(record[0])
    part = slice(number * size // count, (number + 1) * size // count)
    return type(record)(*(each[part] for each in record[:fields]), *record[fields:])


class _Times(NamedTuple):
    cutoff: np.ndarray
    known: np.ndarray
    refits: np.ndarray


@inline
def _period(refits: np.ndarray, time: int, guess: int) -> int:
    """How many `refits` are before `time`. Rows mostly come in order, so the guess is near."""
    for place in range(guess, min(guess + 2, len(refits) + 1)):
        if (place == 0 or refits[place - 1] < time) and (
            place == len(refits) or time <= refits[place]
        ):
            return place
    low, high = 0, len(refits)
    while low < high:
        half = (low + high) >> 1
        low, high = (half + 1, high) if refits[half] < time else (low, half)
    return low


@kernel
def _deal(
    rows: np.ndarray,
    usable: np.ndarray,
    waiting: int,
    times: _Times,
    start: int,
    reached: int,
    notes: np.ndarray,
    new: np.ndarray,
    due: np.ndarray,
    counts: np.ndarray,
) -> None:
    """List the `new` rows that get a shared forecast and those that are `due`, with periods."""
    issued = taught = issued_in = known_in = 0
    for i in range(len(rows)):
        row = rows[i]
        note = Note(notes[row])
        has_answer = note.forecast == note.forecast
        if row >= waiting and times.cutoff[row] >= start and has_answer:
            issued_in = _period(times.refits, times.cutoff[row] + 1, issued_in)
            new[0, issued], new[1, issued], note.is_untaught = row - waiting, issued_in, 1.0
            issued += 1
        if note.is_untaught == 1 and usable[i] and times.known[row] <= reached:
            known_in = _period(times.refits, times.known[row], known_in)
            due[0, taught], due[1, taught], note.is_untaught = row, known_in, 0.0
            taught += 1
    counts[0], counts[1] = issued, taught
