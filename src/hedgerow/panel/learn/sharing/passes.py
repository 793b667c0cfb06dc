"""Play a rule whose series learn together: each alone, then the shared layer, then each again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow._engine.driver import Schedule
from hedgerow.forecasters.auto import cells
from hedgerow.forecasters.bank import Bank
from hedgerow.forecasters.sharing.guarded import TRUST
from hedgerow.forecasters.sharing.lessons import share_contexts
from hedgerow.forecasters.sharing.members import Spelling
from hedgerow.io.times import NEVER
from hedgerow.panel.answers import Answers
from hedgerow.panel.learn import blocks
from hedgerow.panel.learn.banks import lane_quantiles
from hedgerow.panel.learn.blocks import Carried, Stage
from hedgerow.panel.learn.sharing.circle import Circle
from hedgerow.panel.learn.sharing.exchange import CUTOFFS, EXPERTS, MEMBERS, ByName, Exchange
from hedgerow.panel.learn.sharing.notices import Notices, Run, circles


def play(
    run: Run,
    told: Notices,
    bank: Bank,
    events: Schedule,
    answers: Answers,
    exchange: Exchange,
    advance: Callable[[int], None],
) -> tuple[np.ndarray, Carried, dict[str, Any]]:
    """As `blocks.play`, and also the track's next `commons`."""
    track, queue, waiting = run.track, run.queue, len(run.track.pending)
    exchange = Exchange() if run.settings.pool_columns else exchange  # A pool is in one shard.
    notices, quantiles = exchange.total(CUTOFFS, told), lane_quantiles(track)
    own, last = bank.stages()
    memo = track.pending.memo[:] if waiting else np.empty((0, bank.memo_size))
    of_last, of_own = (replace(track.pending, memo=m) for m in np.split(memo, [last.memo_size], 1))
    if notices.since == NEVER and not bank.recipe.levels:
        carried, kept = blocks.play(own, events, queue, of_own, answers, quantiles, advance)
        memo = np.hstack([np.zeros((len(carried), last.memo_size)), kept.memo])
        return carried, kept._replace(memo=memo), dict(track.commons)

    advice, size = answers.weights.copy(), blocks.size_for(bank)
    notes = np.empty((len(queue), cells.SIZE + 2 * bank.recipe.features))
    notes[:waiting] = of_own.memo[:, : notes.shape[1]]
    first, stage = answers._replace(bounds=answers.bounds[:0]), Stage(size, advice, notes[waiting:])
    carried, kept = blocks.play(own, events, queue, of_own, first, quantiles, advance, stage)
    if queue.features is not None:
        share_contexts(queue.features, notes[:, cells.SIZE :: 2])

    rows, loss = circles(run), bank.loss_by_lane(quantiles)
    found = {
        name: Circle(run, name, rows.get(name, carried[:0]), notice, notices.since, advice, notes)
        for name, notice in notices.circles.items()
        if notices.since < NEVER
    }
    sums = ByName({name: circle.sum_experts(loss) for name, circle in found.items()})
    for name, total in exchange.total(EXPERTS, sums).items():
        found[name].propose(total, bank.prior)
    sums = ByName({name: circle.sum_members(loss) for name, circle in found.items()})
    for name, total in exchange.total(MEMBERS, sums).items():
        found[name].agree(total)

    trust = np.empty((len(answers.forecasts), 1))
    stage = Stage(size, advice, trust, last.first_cell("sharing") + TRUST, {"notes": notes})
    final = answers._replace(weights=advice[:0], offsets=answers.offsets[:0])
    issued = blocks.play(last, events, queue, of_last, final, quantiles, lambda _: None, stage)[1]
    is_convex, (forecasts, offsets, weights, *_) = bank.recipe.rule.convex, answers
    for circle in found.values():
        circle.spell_out(Spelling(is_convex, forecasts, trust[:, 0], weights, offsets))
        if len(answers.of_features):
            circle.mix_feature_offsets(trust[:, 0], answers.of_features)
    kept.memo[:, : cells.SIZE] = notes[carried, : cells.SIZE]
    commons = {**track.commons, **{name: each.commons.arrays() for name, each in found.items()}}
    return carried, issued._replace(memo=np.hstack([issued.memo, kept.memo])), commons
