"""One run over a table, as a function from a state to the next. A backtest is one such run.

It has three steps: `read_input`, `prepare` and `play`. All that can be checked without learning
is checked by the first two.
"""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow import losses
from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError, RoundError
from hedgerow.forecasters.bank import Bank
from hedgerow.io import times
from hedgerow.io.frames import require
from hedgerow.options import FEATURES, POINTS, Settings
from hedgerow.panel import (
    blocks,
    bounds,
    hierarchy,
    learners,
    overrides,
    pending,
    schedule,
    screened,
    watch,
    weighting,
)
from hedgerow.panel.columns import Columns, check_columns, check_finite
from hedgerow.panel.edits import Edits
from hedgerow.panel.keys import check_series, ranks
from hedgerow.panel.layouts import choose_layout
from hedgerow.panel.layouts.points import Layout, Played
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import NO_ROWS, Rows, read_actuals, read_ids, read_rows, stack
from hedgerow.panel.sharing import notices, passes
from hedgerow.panel.sharing.exchange import Exchange
from hedgerow.panel.state import State, Track
from hedgerow.panel.summary import Summary, series_names

Progress = Callable[[int, int], None]
_FEWEST_ROWS_FOR_THREADS = 1 << 16  # a shorter column is copied sooner than it is handed over


class Reading(NamedTuple):
    """A run's input."""

    layout: Layout
    rows: Rows
    actuals: Rows
    now: int | None  # the cutoff that the caller gave
    ignored: tuple[str, ...]
    named: tuple[str, ...] = ()  # what this run says are models,
    banned: tuple[str, ...] = ()  # and are none, even if they are not in the table


class Batch(NamedTuple):
    """One kind of forecast, ready to be played."""

    kind: str
    track: Track  # with any new keys and experts
    bank: Bank
    rows: Rows  # the new rounds, with their slots and all the outcomes on hand
    order: Order  # of `rows`: by series, cutoff, time and level
    queue: Rows  # the pending forecasts, and then `rows`
    advice: np.ndarray  # (the track's experts, rows)
    awake: frozenset[str]
    matched: int  # how many of the queue got their outcome from the actuals
    silenced: np.ndarray  # for each expert, the cells of `advice` that were emptied as wild
    edits: Edits

    @property
    def arrivals(self) -> np.ndarray:
        """The pending forecasts whose outcome this run brings, or changes."""
        outcome = self.queue.outcome[: len(self.track.pending)]
        return np.flatnonzero((outcome != self.track.pending.outcome) & ~np.isnan(outcome))

    def clocks(self, opening: int | None, now: int | None) -> schedule.Clocks:
        return schedule.advance_clocks(self.track.clock, self.rows, self.order, opening, now)

    @property
    def unlearned(self) -> np.ndarray:
        """The pending forecasts that have an outcome, from this run or an earlier one."""
        return np.flatnonzero(~np.isnan(self.queue.outcome[: len(self.track.pending)]))


class Output(NamedTuple):
    """What a run gives back, apart from the next state."""

    layout: Layout
    played: Mapping[str, Played]  # by kind, in the order of `layout.experts`
    summary: Summary
    published: pl.DataFrame | None = None  # the added columns, if they come from the log

    def added(self) -> pl.DataFrame:
        """The columns that the run adds to its table."""
        is_fresh = self.published is None
        return pl.DataFrame(self.layout.columns(self.played) if is_fresh else self.published)


def read_input(
    state: State,
    settings: Settings,
    columns: Columns,
    frame: pl.DataFrame,
    actuals: pl.DataFrame | None = None,
    cutoff: pl.Series | None = None,
) -> Reading:
    require(frame, settings.time_col, "time_col")
    check_series(read_ids(frame, settings))
    check_columns(frame, columns)
    layout, kind = choose_layout(frame, columns.advice, settings, state.tracks), state.time_kind
    bounds.check_layout(layout)
    outcomes = NO_ROWS
    if frame.is_empty() and cutoff is not None:
        kind = kind or times.kind_of(cutoff)
    rows = read_rows(frame, settings, cutoff, kind, layout.decode)
    if actuals is not None and len(actuals):
        outcomes = read_actuals(actuals, settings, rows.kind if len(rows) else kind, layout.decode)
    now = None if cutoff is None else int(times.ticks(cutoff, rows.kind)[0])
    return Reading(layout, rows, outcomes, now, columns.ignored, columns.named, columns.banned)


def prepare(state: State, reading: Reading) -> dict[str, Batch]:
    """A batch for each kind of forecast that the table has, and then for the state's others."""
    kinds = [kind for kind, experts in reading.layout.experts.items() if experts]
    if not kinds and not state.tracks:
        raise InputError("The table of forecasts has no rows, or no column of forecasts.")
    reading = reading._replace(layout=overrides.asleep(reading.layout, state.edits.banned))
    return {
        kind: _batch(state.tracks.get(kind, Track()), reading, kind, state.edits)
        for kind in dict.fromkeys([*kinds, *state.tracks])
    }


def first_cutoff(batches: Mapping[str, Batch]) -> int | None:
    firsts = [each.rows.cutoff[each.order.firsts] for each in batches.values() if len(each.rows)]
    return int(firsts[0].min()) if firsts else None


def announce(reading: Reading, batches: Mapping[str, Batch]) -> list[Any]:
    """What `play` would first bring to its exchange."""
    opening, settings = first_cutoff(batches), reading.layout.settings
    return [
        notices.announce(
            notices.Run(b.kind, b.track, b.queue, b.order, b.clocks(opening, reading.now), settings)
        )
        for b in batches.values()
        if b.bank.recipe.shared
    ]


def play(
    state: State,
    reading: Reading,
    batches: Mapping[str, Batch],
    opening: int | None,
    exchange: Exchange,
    progress: Progress | None = None,
) -> tuple[State, Output]:
    """Use up `batches`. `opening` is the run's first cutoff, in any shard; None without one."""
    layout, settings = reading.layout, reading.layout.settings
    advance = _counter(progress, sum(len(batch.rows) for batch in batches.values()))
    played = {} if len(reading.rows) else dict(unplayed(reading).played)
    tracks, summary = {}, Summary()
    for kind, batch in batches.items():
        clocks = batch.clocks(opening, reading.now)
        answers, parts = _room(batch.advice, len(batch.bank.recipe.levels)), {}
        if settings.features and not batch.bank.recipe.rule.convex:
            parts[FEATURES] = np.empty(len(batch.rows))
            answers = answers._replace(of_features=parts[FEATURES])
        fresh = Played(batch.rows, batch.track.experts, answers, parts)
        try:
            tracks[kind], counts = _play(batch, fresh, settings, clocks, exchange, advance)
        except RoundError as error:
            raise _refusal(error, layout, kind, batch) from None
        if len(batch.rows):
            played[kind] = fresh
        summary = summary.plus(counts)
    if len(reading.rows):
        overrides.pin(layout, played, state.edits.pinned)
        orders = {kind: batch.order for kind, batch in batches.items()}
        overrides.asleep(layout, state.edits.banned).settle(played, orders)
        for each in played.values():
            bounds.keep_within(each)

    kind, main = next(iter(batches.items()))
    if layout.has_sizes:
        issued = played[kind].answers.forecasts if len(main.rows) else np.empty(0)
        tracks[kind] = watch.remember(tracks[kind], main.queue, main.order, issued)
    numeric = {name for name in reading.ignored if layout.frame.schema[name].is_numeric()}
    used = {*layout.roles, *reading.named}
    ignored = state.ignored.union(numeric, reading.banned).difference(used)
    after = State(state.time_kind or reading.rows.kind, ignored, tracks, state.edits)
    known, awake = len(state.tracks.get(kind, Track()).series), after.seen - state.seen
    absent = np.setdiff1d(np.arange(known), main.rows.series[main.order.firsts], True)
    absent = np.setdiff1d(absent, main.track.dropped, True)
    summary = replace(
        summary,
        experts=tuple(sorted({name for names in layout.experts.values() for name in names})),
        new_experts=tuple(sorted(awake)),
        absent_experts=tuple(sorted(state.seen.difference(*(b.awake for b in batches.values())))),
        new_series=series_names(main.track.series[known:]),
        absent_series=series_names(main.track.series[absent]),
        ignored_columns=reading.ignored,
    )
    return after, Output(layout, played, summary)


def _batch(track: Track, reading: Reading, kind: str, edits: Edits) -> Batch:
    layout, settings = reading.layout, reading.layout.settings
    names, has_past = layout.experts.get(kind, ()), len(track.clock)
    rows = layout.rounds(kind, reading.rows) if names else reading.rows.take(np.arange(0))
    track, bank = learners.open_track(track, names, settings, kind, edits)
    track, rows, order = learners.place_rows(track, rows, settings, bank)
    if has_past:
        schedule.refuse_passed(rows, track.last_cutoff, track.clock)
    waiting, matched = len(track.pending), 0
    queue = replace(stack([track.pending, rows]), kind=rows.kind, zone=rows.zone)
    if len(queue) and (waiting or len(reading.actuals) or not order.rises(rows.time)):
        queue, matched = pending.attach_outcomes(
            queue, rows, reading.actuals, track.series, settings
        )
    weighting.check_weights(queue, track, bank, settings)
    pending.refuse_unlisted(queue)
    weight = None if queue.weight is None else queue.weight[waiting:]
    rows = replace(
        rows, outcome=queue.outcome[waiting:], known=queue.known[waiting:], weight=weight
    )
    schedule.refuse_hindsight(rows, settings)

    advice = np.empty((len(track.experts), len(rows)))
    places = dict(zip(names, learners.positions(names, track.experts), strict=True))
    advice[[name not in places for name in track.experts]] = np.nan

    def copy(name: str) -> bool:
        values = advice[places[name]]
        values[:] = layout.advice(kind, name).to_numpy()
        return len(rows) > 0 and not (np.isnan(values[0]) and np.isnan(values).all())

    gives = (in_threads if len(rows) >= _FEWEST_ROWS_FOR_THREADS else map)(copy, names)
    awake = frozenset(name for name, given in zip(names, gives, strict=True) if given)
    if layout.has_sizes:
        track = watch.note_levels(track, rows, order, advice)
    silenced = screened.across_levels(bank, rows, order, advice)
    return Batch(kind, track, bank, rows, order, queue, advice, awake, matched, silenced, edits)


def _play(
    batch: Batch,
    played: Played,
    settings: Settings,
    clocks: schedule.Clocks,
    exchange: Exchange,
    advance: Callable[[int], None],
) -> tuple[Track, Summary]:
    track, rows, order, answers = batch.track, batch.rows, batch.order, played.answers
    queue = schedule.date_arrivals(batch.queue, batch.arrivals, clocks, bool(settings.known_col))
    bank, quantiles = learners.grown(batch.bank, track), learners.lane_quantiles(track)
    whole = notices.Run(batch.kind, track, queue, order, clocks, settings)
    queue, idle = pending.without_idle(queue, len(track.pending))
    earlier = len(queue) - len(rows)
    old = track.pending.take(queue.number[:earlier]) if len(idle) else track.pending
    due = schedule.is_due(queue, clocks)
    has_ties = settings.pool and len(queue)
    ties = ranks(batch.edits.series.at_first(track.series)) if has_ties else None
    events = schedule.build_schedule(queue, due, order, ties)
    taught, say, track = weighting.as_taught(queue, due, track, bank)
    try:
        if bank.recipe.shared:
            part = whole._replace(track=replace(track, pending=old), queue=taught, say=say)
            told = notices.announce(whole)
            carried, issued, commons = passes.play(
                part, told, bank, events, answers, exchange, advance
            )
            track = replace(track, commons=commons)
        else:
            carried, issued = blocks.play(bank, events, taught, old, answers, quantiles, advance)
    except RoundError as error:
        row = queue.number[error.round] if len(idle) else error.round
        raise RoundError(error.reason, int(row)) from None
    if settings.hierarchy and batch.kind == POINTS and len(queue):
        if queue.lane is not queue.series:
            events = schedule.build_schedule(replace(queue, lane=queue.series), due, order, None)
        track = hierarchy.reconcile(played, track, taught, old, events, settings)
    queue = queue if len(idle) else replace(queue, number=None)
    waiting, places, expired = pending.still_waiting(queue, carried, issued, due, clocks)
    if track.bank and isinstance(bank.recipe.loss, losses.Percentage):  # 0 is a placeholder here.
        waiting = replace(waiting, outcome=np.where(waiting.outcome, waiting.outcome, np.nan))
    if hasattr(bank.recipe.loss, "accept"):
        try:  # An outcome that the loss refuses must not get into the state, and block later runs.
            losses.evaluate(bank.recipe.loss, issued.forecast[places], waiting.counted)
        except RoundError as error:
            raise RoundError(error.reason, int(waiting.number[error.round])) from None
    kept = idle[pending.is_in_time(whole.queue, idle, clocks)]
    waiting = pending.joined(track.pending, kept, waiting, issued, places)
    expired += len(idle) - len(kept)

    last_cutoff, empty = track.last_cutoff.copy(), np.isnan(answers.forecasts)
    last_cutoff[rows.series[order.lasts]] = rows.cutoff[order.lasts]
    after = replace(
        track,
        seen=track.seen | batch.awake,
        bank=bank.arrays(),
        versions=bank.versions,
        pending=waiting,
        last_cutoff=last_cutoff,
        clock=clocks.after,
        dropped=np.setdiff1d(track.dropped, rows.series[order.lasts], True),
    )
    wild, doubted = screened.since(batch.bank, bank)
    if queue.weight is not None:
        due = due & (queue.weight > 0)
    learned = np.count_nonzero(due) - np.count_nonzero(due[earlier:] & empty)
    return after, Summary(
        len(rows),
        int(np.count_nonzero(empty)),
        int(learned),
        len(waiting),
        expired,
        doubted=doubted,
        left_out={
            n: int(c) for n, c in zip(track.experts, wild + batch.silenced, strict=True) if c
        },
    )


def _room(advice: np.ndarray, intervals: int) -> blocks.Answers:
    rows = advice.shape[1]
    return blocks.Answers(np.empty(rows), np.empty(rows), advice, np.empty((2 * intervals, rows)))


def unplayed(reading: Reading) -> Output:
    """The answers to a table without rows, which show the columns of any other's."""
    layout, played = reading.layout, {}
    for kind, experts in layout.experts.items():
        answers = _room(np.empty((len(experts), 0)), len(layout.settings.level) * (kind == POINTS))
        played[kind] = Played(layout.rounds(kind, reading.rows), experts, answers, {})
    return Output(layout, played, Summary())


def _refusal(error: RoundError, layout: Layout, kind: str, batch: Batch) -> InputError:
    # The engine checks the advice at no cost, but cannot name the column.
    for name in layout.experts.get(kind, ()):
        check_finite(layout.advice(kind, name))
    queue, row, waiting = batch.queue, error.round, len(batch.track.pending)
    if row >= waiting:
        return InputError("In {row}: {why}", row=batch.rows.row(row - waiting), why=error.reason)
    place = queue.about(batch.track.series, queue.series[row], queue.time[row])
    return InputError(f"In the pending forecast for {place}: {error.reason}")


def _counter(progress: Progress | None, total: int) -> Callable[[int], None]:
    if progress is None:
        return lambda count: None
    lock, done = threading.Lock(), 0

    def advance(count: int) -> None:
        nonlocal done
        with lock:
            done += count
            progress(done, total)

    progress(0, total)
    return advance
