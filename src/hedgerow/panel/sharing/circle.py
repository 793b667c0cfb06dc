"""One circle's part of a run: its rows are dealt to periods, summed, and given shared forecasts."""

from functools import reduce
from typing import Any

import numpy as np

from hedgerow import options
from hedgerow._engine.threads import in_threads, thread_count
from hedgerow.forecasters.auto import cells
from hedgerow.forecasters.sharing import commons, lessons, members
from hedgerow.forecasters.sharing.lessons import Lessons, Sums
from hedgerow.panel.schedule import is_usable
from hedgerow.panel.sharing.notices import Notice, Run

_ROWS_FOR_A_THREAD = 1 << 14


class Circle:
    """`rows` are its own of the queue, whose `notes` it fills. `advice` is that of the new rows."""

    def __init__(
        self,
        run: Run,
        name: str,
        rows: np.ndarray,
        notice: Notice,
        since: int,
        advice: np.ndarray,
        notes: np.ndarray,
    ) -> None:
        queue, waiting, self._features = (
            run.queue,
            len(run.track.pending),
            len(run.settings.features),
        )
        old = commons.restored(run.track.commons.get(name), len(advice), self._features)
        cutoffs = notice.cutoffs[notice.cutoffs >= since]
        dial, refits, self._lengths = old.dial.turned(cutoffs, notice.reached)
        self.commons = old._replace(dial=dial)
        self._priors = commons.QUANTILES if run.kind == options.QUANTILES else commons.POINTS

        # Rows that the circle has passed, such as a new series' history, must do without it.
        new = rows[rows.searchsorted(waiting) :]
        has_answer = ~np.isnan(notes[new, cells.FORECAST])
        new = new[(queue.cutoff[new] >= max(old.dial.refit, since)) & has_answer]
        notes[new, cells.IS_UNTAUGHT] = 1
        periods = refits.searchsorted(queue.cutoff[new], "right")
        self._issue = members.Issue(new - waiting, periods, advice, notes[waiting:])

        is_due = (queue.known[rows] <= dial.reached) & (notes[rows, cells.IS_UNTAUGHT] == 1)
        due = rows[is_due & is_usable(queue, rows)]
        notes[due, cells.IS_UNTAUGHT] = 0

        def taught(some: np.ndarray, places: np.ndarray, source: np.ndarray) -> Lessons:
            periods = refits.searchsorted(queue.known[some])
            return Lessons(some, places, periods, source, notes, queue.lane, queue.outcome)

        before, now = np.split(due, [due.searchsorted(waiting)])
        self._lessons = [taught(now, now - waiting, advice)] if len(now) else []
        if len(before):
            earlier = run.track.pending.advice[before].T.copy()
            self._lessons.append(taught(before, np.arange(len(before)), earlier))

    def sum_experts(self, loss: Any) -> Sums:
        return self._sums(lessons.add_experts, loss, len(self._issue.advice), self._features)

    def propose(self, total: Sums, prior: np.ndarray) -> None:
        kept, fit = commons.fit_experts(self.commons.experts, total, self._lengths, self._priors)
        self.commons = self.commons._replace(experts=kept)
        self._issue = self._issue._replace(fit=fit._replace(voices=fit.voices * prior))
        self._for_each_row(members.propose)

    def sum_members(self, loss: Any) -> Sums:
        return self._sums(lessons.add_members, loss, None, 0)

    def agree(self, total: Sums) -> None:
        kept, shares = commons.fit_members(self.commons.members, total, self._lengths, self._priors)
        self.commons = self.commons._replace(members=kept)
        self._issue = self._issue._replace(shares=shares)
        self._for_each_row(members.agree)

    def spell_out(self, answers: members.Spelling) -> None:
        self._for_each_row(members.spell_out, answers)

    def _sums(self, add: Any, loss: Any, experts: int | None, features: int) -> Sums:
        count = _threads(sum(len(each.rows) for each in self._lessons))

        def of_part(number: int) -> Sums:
            sums = lessons.no_sums(len(self._lengths) + 1, experts, features)
            for each in self._lessons:
                add(
                    loss, _part(each, 3, number, count), sums, np.empty((2, sums.products.shape[1]))
                )
            return sums

        return reduce(Sums.plus, in_threads(of_part, range(count)))

    def _for_each_row(self, work: Any, *more: Any) -> None:
        issue, count = self._issue, _threads(len(self._issue.rows))
        room = (5, len(issue.advice))
        in_threads(lambda n: work(_part(issue, 2, n, count), *more, np.empty(room)), range(count))


def _threads(rows: int) -> int:
    return max(min(thread_count(), rows // _ROWS_FOR_A_THREAD), 1)


def _part(record: Any, fields: int, number: int, count: int) -> Any:
    """One of `count` parts of a record, whose first `fields` are by row."""
    size = len(record[0])
    part = slice(number * size // count, (number + 1) * size // count)
    return type(record)(*(each[part] for each in record[:fields]), *record[fields:])
