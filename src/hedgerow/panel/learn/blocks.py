"""Play a schedule in cache-sized blocks, on several threads.

Tables are stored by column and the engine reads by row. So each block of events gathers its rows
into a small array, plays them and scatters the results. The weights overwrite the advice that
they belong to, and only a row that outlives its block is carried in full.
"""

import threading
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import driver, kernel
from hedgerow._engine.driver import NO_SLOTS, Audit, Outputs, Rounds, Schedule
from hedgerow._engine.packing import Packed
from hedgerow._engine.threads import in_threads, stop_if_abandoned
from hedgerow.errors import RoundError
from hedgerow.forecasters.auto.stack import OF_FEATURES
from hedgerow.forecasters.bank import Bank
from hedgerow.panel.answers import Answers
from hedgerow.panel.rows import Pending, Placed

_BLOCK_CELLS = 1 << 19
_FEWEST_EVENTS, _MOST_EVENTS = 1 << 10, 1 << 15
_MOST_JOBS = 64
_TILE = 256


class Carried(NamedTuple):
    """The rows that outlive their block."""

    advice: np.ndarray
    forecast: np.ndarray
    memo: np.ndarray


class Stage(NamedTuple):
    """For a run in several passes, which must have blocks of one `size`."""

    size: int
    advice: np.ndarray  # (experts, rows)
    notes: np.ndarray = np.empty((0, 0))  # (rows, cells): gets each memo's cells from `first_note`
    first_note: int = 0
    inputs: Mapping[str, np.ndarray] = {}  # beside the queue's own columns


class _Table(NamedTuple):
    """What a block reads about a row. The first `waiting` rows are pending from earlier runs."""

    outcomes: np.ndarray
    seats: np.ndarray
    horizons: np.ndarray
    places: np.ndarray  # a carried row's place in the store; for the others, ~(place in its block)
    waiting: int
    advice: np.ndarray
    notes: np.ndarray
    first_note: int


def size_for(bank: Bank) -> int:
    """How many events a block has."""
    return min(
        max(_BLOCK_CELLS // (len(bank.prior) + bank.memo_size), _FEWEST_EVENTS), _MOST_EVENTS
    )


def play(
    bank: Bank,
    schedule: Schedule,
    queue: Placed,
    pending: Pending,
    answers: Answers,
    quantiles: np.ndarray | None,
    advance: Callable[[int], None],
    stage: Stage | None = None,
) -> tuple[np.ndarray, Carried]:
    """Fill `answers`. Returns the carried rows of `queue`, which include all that stay pending."""
    size, source, notes, first_note, more = stage or Stage(size_for(bank), answers.weights)
    experts, events = len(source), schedule.events
    assert len(answers.bounds) <= bank.memo_size, "the memo must begin with the intervals"
    # A job holds whole lanes, so that no two threads touch one learner.
    targets = np.arange(0, len(events), max(size, len(events) // _MOST_JOBS))
    edges = np.unique(
        np.append(schedule.edges[np.searchsorted(schedule.edges, targets)], len(events))
    )
    jobs = [[*range(start, stop, size), stop] for start, stop in pairwise(edges.tolist())]

    places = np.zeros(len(queue), np.int64)
    _mark_short_lived(events, np.array([cut for job in jobs for cut in job[1:]], np.int64), places)
    carried = np.flatnonzero(places >= 0)
    places[carried] = np.arange(len(carried))
    store = Carried(*(np.empty((len(carried), *n)) for n in ([experts], [], [bank.memo_size])))
    for name, kept in store._asdict().items() if len(pending) else ():
        kept[: len(pending)] = getattr(pending, name)
    slots = NO_SLOTS if queue.horizon is None else queue.horizon
    table = _Table(
        queue.scored(), queue.seat, slots, places, len(pending), source, notes, first_note
    )
    given = {name: getattr(queue, name, more.get(name)) for name in bank.inputs}
    wanted = {name: np.asarray(each, float) for name, each in given.items() if each is not None}

    most, desks = min(size, len(events)), threading.local()
    # Packing holds the GIL, so what several calls share is packed once.
    lasting: Any = [Packed(each) for each in (table, store, Audit(), answers)]
    packed_table, packed_store, audit, packed_answers = lasting

    def run_job(cuts: list[int]) -> None:
        if not hasattr(desks, "room"):
            inputs = {name: np.empty((most, *each.shape[1:])) for name, each in wanted.items()}
            desks.room = (
                np.empty((4, most), np.int64),
                np.empty((2, most, experts)),
                np.empty((3, most)),
                np.empty((most, bank.memo_size)),
                inputs,
                bank.packed(quantiles, inputs),
            )
        numbers, (advice, weights), values, memos, inputs, learners = desks.room
        (rows, local, seats, horizons), (block_outcomes, forecasts, offsets) = numbers, values
        for start, stop in pairwise(cuts):
            stop_if_abandoned()
            issued = int(np.count_nonzero(events[start:stop] >= 0))
            count = _localise(events[start:stop], issued, table.places, rows, local)
            rounds = Rounds(
                advice[:count],
                block_outcomes[:count],
                seats[:count],
                horizons[: count if len(slots) else 0],
            )
            spelled = slice(count if len(answers.weights) else 0)
            outputs = Outputs(forecasts[:count], memos[:count], weights[spelled], offsets[spelled])
            block: Any = Packed(rounds), Packed(outputs)
            _gather(rows, issued, packed_table, packed_store, *block)
            window = _window(schedule, start, stop, local)
            for name, each in wanted.items():
                np.take(each, rows[:count], 0, inputs[name][:count], "clip")
            try:
                driver.play(learners, block[0], window, block[1], audit)
            except RoundError as error:
                raise RoundError(error.reason, int(rows[error.round])) from None
            _scatter(rows, issued, packed_table, packed_answers, packed_store, *block)
            if len(answers.of_features) and len(answers.weights):
                answers.of_features[rows[:issued] - len(pending)] = memos[:issued, OF_FEATURES]
            advance(issued)

    in_threads(run_job, jobs)
    return carried, store


def _window(schedule: Schedule, start: int, stop: int, events: np.ndarray) -> Schedule:
    """The part of `schedule` between two events, with `events` in place of its own."""
    first = schedule.edges.searchsorted(start, "right") - 1
    last = schedule.edges.searchsorted(stop, "left")
    edges = schedule.edges[first : last + 1] - start
    edges[0], edges[-1] = 0, stop - start
    return Schedule(schedule.lanes[first:last], edges, events[: stop - start])


@kernel
def _mark_short_lived(events: np.ndarray, stops: np.ndarray, marks: np.ndarray) -> None:
    """Mark with -1 the rows that are issued and learned within one block."""
    start = 0
    for stop in stops:
        for i in range(start, stop):
            if events[i] >= 0:
                marks[events[i]] = stop
            elif marks[~events[i]] == stop:
                marks[~events[i]] = -1
        start = stop


@kernel
def _localise(
    events: np.ndarray, issued: int, places: np.ndarray, rows: np.ndarray, local: np.ndarray
) -> int:
    """Number a block's rows from 0: first those that it issues, then those that it only learns."""
    fresh, count = 0, issued
    for i in range(len(events)):
        if events[i] >= 0:
            rows[fresh], local[i] = events[i], fresh
            if places[events[i]] < 0:
                places[events[i]] = ~fresh
            fresh += 1
        elif places[~events[i]] < 0:
            local[i] = places[~events[i]]
        else:
            rows[count], local[i] = ~events[i], ~count
            count += 1
    return count


@kernel
def _gather(
    rows: np.ndarray,
    issued: int,
    table: _Table,
    store: Carried,
    rounds: Rounds,
    outputs: Outputs,
) -> None:
    count, experts = rounds.advice.shape
    for i in range(count):
        rounds.outcomes[i] = table.outcomes[rows[i]]
        rounds.series[i] = table.seats[rows[i]]
    for i in range(len(rounds.horizons)):
        rounds.horizons[i] = table.horizons[rows[i]]
    for tile in range(0, issued, _TILE):
        for k in range(experts):
            column = table.advice[k]
            for i in range(tile, min(tile + _TILE, issued)):
                rounds.advice[i, k] = column[rows[i] - table.waiting]
    for i in range(issued, count):
        place = table.places[rows[i]]
        outputs.forecasts[i] = store.forecast[place]
        for k in range(experts):
            rounds.advice[i, k] = store.advice[place, k]
        for m in range(store.memo.shape[1]):
            outputs.memos[i, m] = store.memo[place, m]


@kernel
def _scatter(
    rows: np.ndarray,
    issued: int,
    table: _Table,
    answers: Answers,
    store: Carried,
    rounds: Rounds,
    outputs: Outputs,
) -> None:
    experts = rounds.advice.shape[1]
    for tile in range(0, issued, _TILE):
        for k in range(len(answers.weights)):
            column = answers.weights[k]
            for i in range(tile, min(tile + _TILE, issued)):
                column[rows[i] - table.waiting] = outputs.weights[i, k]
    for i in range(issued):
        row, place, forecast = rows[i] - table.waiting, table.places[rows[i]], outputs.forecasts[i]
        answers.forecasts[row] = forecast
        if len(answers.weights):
            answers.offsets[row] = outputs.offsets[i]
        for m in range(table.notes.shape[1]):
            table.notes[row, m] = outputs.memos[i, table.first_note + m]
        for m in range(len(answers.bounds)):
            answers.bounds[m, row] = outputs.memos[i, m] if forecast == forecast else np.nan
        if place >= 0:
            store.forecast[place] = forecast
            for k in range(experts):
                store.advice[place, k] = rounds.advice[i, k]
            for m in range(store.memo.shape[1]):
                store.memo[place, m] = outputs.memos[i, m]
