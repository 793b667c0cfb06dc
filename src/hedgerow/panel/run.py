"""One run over a table, as a function from a state to the next. A backtest is one such run.

It has three steps: `reading`, `batches`, and `play` here. All that can be checked without learning
is checked by the first two.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow._engine.threads import counter
from hedgerow.errors import RoundError
from hedgerow.options import FEATURES, POINTS
from hedgerow.panel.answers import Played, room
from hedgerow.panel.finish.adjust import adjust
from hedgerow.panel.finish.output import Output, unplayed
from hedgerow.panel.learn import watch
from hedgerow.panel.learn.batches import Batch, first_cutoff
from hedgerow.panel.learn.learning import learn, refusal
from hedgerow.panel.learn.sharing import notices
from hedgerow.panel.learn.sharing.exchange import Exchange
from hedgerow.panel.read.reading import Reading
from hedgerow.panel.state import State, Track
from hedgerow.panel.summary import Summary, series_names

Progress = Callable[[int, int], None]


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
    advance = counter(progress, sum(len(batch.rows) for batch in batches.values()))
    advance(0)
    played = {} if len(reading.rows) else dict(unplayed(reading).played)
    tracks, pasts, summary = {}, {}, Summary()
    for kind, batch in batches.items():
        clocks = batch.clocks(opening, reading.now)
        answers, parts = room(batch.advice, len(batch.bank.recipe.levels)), {}
        if settings.features and not batch.bank.recipe.rule.convex:
            parts[FEATURES] = np.empty(len(batch.rows))
            answers = answers._replace(of_features=parts[FEATURES])
        fresh = Played(batch.rows, batch.track.experts, answers, parts)
        try:
            tracks[kind], counts, pasts[kind] = learn(
                batch, fresh, settings, clocks, exchange, advance
            )
        except RoundError as error:
            raise refusal(error, layout, kind, batch) from None
        if len(batch.rows):
            played[kind] = fresh
        summary = summary.plus(counts)
    if len(reading.rows):
        adjust(layout, played, batches, pasts.get(POINTS), state.edits)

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
    return after, Output(layout, played, summary, None, state.edits, [state.edits.overrides])
