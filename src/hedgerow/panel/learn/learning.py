"""One batch through its learners: the answers, the next track, and what stays pending."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hedgerow import losses
from hedgerow.errors import InputError, RoundError
from hedgerow.options import POINTS, Settings
from hedgerow.panel.answers import Played
from hedgerow.panel.keys import ranks
from hedgerow.panel.learn import banks, blocks, pending, schedule, screened, weighting
from hedgerow.panel.learn.batches import Batch
from hedgerow.panel.learn.sharing import notices, passes
from hedgerow.panel.learn.sharing.exchange import Exchange
from hedgerow.panel.learn.variances import Past, follow_errors
from hedgerow.panel.read.columns import check_finite
from hedgerow.panel.read.layouts.points import Layout
from hedgerow.panel.state import Track
from hedgerow.panel.summary import Summary


def learn(
    batch: Batch,
    played: Played,
    settings: Settings,
    clocks: schedule.Clocks,
    exchange: Exchange,
    advance: Callable[[int], None],
) -> tuple[Track, Summary, Past | None]:
    """Fills in the answers. Also gives what a hierarchy needs to know, if there is one."""
    track, rows, order, answers = batch.track, batch.rows, batch.order, played.answers
    queue = schedule.date_arrivals(batch.queue, batch.arrivals, clocks, bool(settings.known_col))
    bank, quantiles = banks.grown(batch.bank, track), banks.lane_quantiles(track)
    whole = notices.Run(batch.kind, track, queue, order, clocks, settings)
    # A column is put in order, and back, far sooner than each step can seek its rows.
    (queue, idle), in_order = pending.to_play(queue, order), order.applied()
    order.apply_to(answers.weights)
    earlier = len(queue) - len(rows)
    old = track.pending.take(queue.numbers[:earlier]) if len(idle) else track.pending
    due = schedule.is_due(queue, clocks)
    ties = ranks(batch.edits.series.at_first(track.series)) if track.is_pooled else None
    events = schedule.build_schedule(queue, due, in_order, ties, track.is_split)
    taught, say = queue, np.empty(0)
    if queue.weight is not None:
        taught, say, track = weighting.as_taught(queue, queue.weight, due, track, bank)
    try:
        if bank.recipe.shared:
            own = replace(track, pending=old)
            part = whole._replace(track=own, queue=taught, order=in_order, say=say)
            told = notices.announce(whole)
            carried, issued, commons = passes.play(
                part, told, bank, events, answers, exchange, advance
            )
            track = replace(track, commons=commons)
        else:
            carried, issued = blocks.play(bank, events, taught, old, answers, quantiles, advance)
    except RoundError as error:
        raise RoundError(error.reason, int(queue.numbers[error.round])) from None
    past = None
    if settings.hierarchy and batch.kind == POINTS and len(queue):
        if track.is_pooled or track.is_split:
            events = schedule.build_schedule(
                replace(queue, lane=queue.series), due, in_order, None, False
            )
        track, past = follow_errors(track, taught, old, answers.forecasts, events)
    waiting, places, expired = pending.still_waiting(queue, carried, issued, due, clocks)
    if track.bank and isinstance(bank.recipe.loss, losses.Percentage):  # 0 is a placeholder here.
        waiting = replace(waiting, outcome=np.where(waiting.outcome, waiting.outcome, np.nan))
    if hasattr(bank.recipe.loss, "accept"):
        try:  # An outcome that the loss refuses must not get into the state, and block later runs.
            losses.evaluate(bank.recipe.loss, issued.forecast[places], waiting.counted)
        except RoundError as error:
            raise RoundError(error.reason, int(waiting.numbers[error.round])) from None
    kept = idle[pending.is_in_time(whole.queue, idle, clocks)]
    after_run = pending.joined(track.pending, kept, waiting, issued, places)
    expired += len(idle) - len(kept)

    last_cutoff, empty = track.last_cutoff.copy(), np.isnan(answers.forecasts)
    order.undo_in([*answers.columns(), *(past or ())])
    last_cutoff[rows.series[order.lasts]] = rows.cutoff[order.lasts]
    after = replace(
        track,
        seen=track.seen | batch.awake,
        bank=bank.arrays(),
        versions=bank.versions,
        pending=after_run,
        last_cutoff=last_cutoff,
        clock=clocks.after,
        dropped=np.setdiff1d(track.dropped, rows.series[order.lasts], True),
    )
    wild, doubted = screened.since(batch.bank, bank)
    if queue.weight is not None:
        due = due & (queue.weight > 0)
    learned = np.count_nonzero(due) - np.count_nonzero(due[earlier:] & empty)
    summary = Summary(
        len(rows),
        int(np.count_nonzero(empty)),
        int(learned),
        len(after_run),
        expired,
        doubted=doubted,
        left_out={
            n: int(c) for n, c in zip(track.experts, wild + batch.silenced, strict=True) if c
        },
    )
    return after, summary, past


def refusal(error: RoundError, layout: Layout, kind: str, batch: Batch) -> InputError:
    # The engine checks the advice at no cost, but cannot name the column.
    for name in layout.experts.get(kind, ()):
        check_finite(layout.advice(kind, name))
    queue, row, waiting = batch.queue, error.round, len(batch.track.pending)
    if row >= waiting:
        return InputError("In {row}: {why}", row=batch.rows.row(row - waiting), why=error.reason)
    place = queue.about(batch.track.series, queue.series[row], queue.time[row])
    return InputError(f"In the pending forecast for {place}: {error.reason}")
