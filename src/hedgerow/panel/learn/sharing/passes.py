"""Play a rule whose series learn together: each alone, then the shared layer, then each again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow._engine.driver import Schedule
from hedgerow.forecasters.auto.levels import leans
from hedgerow.forecasters.auto.note import SIZE, Note
from hedgerow.forecasters.bank import Bank
from hedgerow.forecasters.sharing.bins import common_bins, sample_of
from hedgerow.forecasters.sharing.commons import restored
from hedgerow.forecasters.sharing.guarded import Memo
from hedgerow.forecasters.sharing.lessons import share_contexts
from hedgerow.forecasters.sharing.members import Spelling
from hedgerow.io.times import NEVER
from hedgerow.panel.answers import Answers
from hedgerow.panel.learn import blocks
from hedgerow.panel.learn.aside import Aside
from hedgerow.panel.learn.banks import lane_quantiles
from hedgerow.panel.learn.blocks import Carried, Stage
from hedgerow.panel.learn.sharing.circle import Circle, Table
from hedgerow.panel.learn.sharing.exchange import EXPERT_SUMS, MEMBER_SUMS, NOTICES, ByName, current
from hedgerow.panel.learn.sharing.notices import Notices, TrackRun, circles
from hedgerow.panel.state import Track


def play(
    run: TrackRun,
    told: Notices,
    bank: Bank,
    events: Schedule,
    answers: Answers,
    advance: Callable[[int], None],
    found: list[Aside] | None,
) -> tuple[np.ndarray, Carried, dict[str, Any]]:
    """As `blocks.play`, and also the track's next `commons`."""
    track, queue, waiting = run.track, run.queue, len(run.track.pending)
    exchange = current()
    notices, quantiles = exchange.total(NOTICES, told), lane_quantiles(track)
    track = _with_samples(run, notices)
    run, (own, last) = run._replace(track=track), bank.stages()
    memo = track.pending.memo[:] if waiting else np.empty((0, bank.memo_size))
    of_last, of_own = (replace(track.pending, memo=m) for m in np.split(memo, [last.memo_size], 1))
    if notices.since == NEVER and not bank.recipe.levels:
        carried, kept = blocks.play(own, events, queue, of_own, answers, quantiles, advance, found)
        memo = np.hstack([np.zeros((len(carried), last.memo_size)), kept.memo])
        return carried, kept._replace(memo=memo), dict(track.commons)

    advice, size = answers.weights.copy(), blocks.size_for(bank)
    notes = np.empty((len(queue), SIZE + 2 * bank.recipe.features))
    notes[:waiting] = of_own.memo[:, : notes.shape[1]]
    first = answers._replace(intervals=answers.intervals[:0])
    stage = Stage(size, advice, notes[waiting:])
    carried, kept = blocks.play(own, events, queue, of_own, first, quantiles, advance, found, stage)
    rows, loss = circles(run), bank.loss_by_lane(quantiles)
    _annotate(run, rows, notes)

    table = Table(notes, advice, answers.weights, bank.rule_state.standings)
    by_name = {
        name: Circle(run, name, rows.get(name, carried[:0]), notice, notices.since, table)
        for name, notice in notices.circles.items()
        if notices.since < NEVER
    }
    sums = ByName({name: circle.sum_experts(loss) for name, circle in by_name.items()})
    for name, total in exchange.total(EXPERT_SUMS, sums).items():
        by_name[name].propose(total, bank.prior)
    sums = ByName({name: circle.sum_members(loss) for name, circle in by_name.items()})
    for name, total in exchange.total(MEMBER_SUMS, sums).items():
        by_name[name].agree(total)

    mixes = np.empty((len(answers.forecasts), 2))  # each row's `trust` and `mixed`
    stage = Stage(
        size, advice, mixes, last.first_cell("sharing") + Memo.place("trust"), {"notes": notes}
    )
    final = answers._replace(weights=advice[:0], offsets=answers.offsets[:0])
    issued = blocks.play(
        last, events, queue, of_last, final, quantiles, lambda _: None, None, stage
    )[1]
    is_convex, (forecasts, offsets, weights, *_) = bank.recipe.rule.convex, answers
    trust, mixed = mixes.T.copy()
    for circle in by_name.values():
        circle.spell_out(Spelling(is_convex, forecasts, trust, mixed, weights, offsets))
        if len(answers.of_features):
            circle.mix_feature_offsets(trust, answers.of_features)
    kept.memo[:, :SIZE] = notes[carried, :SIZE]
    commons = {**track.commons, **{name: each.commons.arrays() for name, each in by_name.items()}}
    return carried, issued._replace(memo=np.hstack([issued.memo, kept.memo])), commons


def _with_samples(run: TrackRun, notices: Notices) -> Track:
    """Even a lone series is sampled, as it would be in one run with those that join it later."""
    track, commons = run.track, dict(run.track.commons)
    for name, notice in notices.circles.items():
        if len(notice.sample):
            old = restored(commons.get(name), len(track.experts), len(run.settings.features))
            commons[name] = old._replace(sample=sample_of(old.sample, notice.sample)).arrays()
    return replace(track, commons=commons)


def _annotate(run: TrackRun, by_circle: dict[str, np.ndarray], notes: np.ndarray) -> None:
    """Add to the queue's notes what no single learner can see."""
    queue, new = run.queue, slice(len(run.track.pending), None)
    if queue.features is not None:
        for name in by_circle.keys() & run.track.commons.keys():
            rows, sample = by_circle[name], restored(run.track.commons[name]).sample
            bins = common_bins(sample, queue.cutoff[rows], queue.features[rows])
            notes[rows, SIZE::2] = np.where(bins >= 0, bins, notes[rows, SIZE::2])
        share_contexts(queue.features, notes[:, SIZE::2])
    if queue.quantile is not None and len(notes[new]):
        edges = run.order.edges_by(queue.cutoff[new], queue.time[new])
        medians = notes[new, Note.place("median")]
        notes[new, Note.place("lean")] = leans(medians, queue.quantile[new], edges)
