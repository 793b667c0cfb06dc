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
from hedgerow.options import FEATURES, POINTS, Settings
from hedgerow.panel.answers import Played, room
from hedgerow.panel.check import alerts
from hedgerow.panel.finish import hierarchy
from hedgerow.panel.finish.adjust import adjust
from hedgerow.panel.finish.output import Output, unplayed
from hedgerow.panel.finish.set_aside import Found, Listing
from hedgerow.panel.learn.batches import Batch, first_cutoff
from hedgerow.panel.learn.learning import learn, refusal
from hedgerow.panel.learn.sharing import notices
from hedgerow.panel.read.reading import Reading
from hedgerow.panel.state import State, Track
from hedgerow.panel.summary import Summary, series_names

Progress = Callable[[int, int], None]


def announce(reading: Reading, batches: Mapping[str, Batch]) -> list[Any]:
    """What `play` would first bring to its exchange."""
    opening, settings = first_cutoff(batches), reading.layout.settings
    return [
        notices.announce(
            notices.TrackRun(
                b.kind, b.track, b.queue, b.order, b.clocks(opening, reading.now), settings
            )
        )
        for b in batches.values()
        if b.bank.recipe.shared
    ]


def play(
    state: State,
    reading: Reading,
    batches: Mapping[str, Batch],
    opening: int | None,
    progress: Progress | None = None,
) -> tuple[State, Output]:
    """Use up `batches`. `opening` is the run's first cutoff, in any shard; None without one."""
    layout, settings = reading.layout, reading.layout.settings
    advance = counter(progress, sum(len(batch.rows) for batch in batches.values()))
    advance(0)
    played = {} if len(reading.rows) else dict(unplayed(reading).played)
    tracks, pasts, aside, summary, found = {}, {}, {}, Summary(), []
    for kind, batch in batches.items():
        clocks = batch.clocks(opening, reading.now)
        fresh = _unanswered(batch, settings)
        has_totals = bool(settings.hierarchy) and kind == POINTS
        gaps = hierarchy.gaps(batch, settings.hierarchy) if has_totals else None
        try:
            tracks[kind], counts, aside[kind], pasts[kind] = learn(
                batch, fresh.answers, settings, clocks, advance, gaps
            )
        except RoundError as error:
            raise refusal(error, layout, kind, batch) from None
        if len(batch.rows):
            played[kind] = fresh
        summary = summary.plus(counts)
        found.append(Found.of(batch, aside[kind]).table)
    if len(reading.rows):
        adjust(layout, played, batches, pasts.get(POINTS), state.edits)

    kind, main = next(iter(batches.items()))
    issued = played[kind].answers.forecasts if len(main.rows) else np.empty(0)
    tracks[kind], signs = alerts.watched(tracks[kind], reading, main, issued, aside[kind])
    numeric = {name for name in reading.ignored if layout.frame.schema[name].is_numeric()}
    used = {*layout.roles, *reading.named}
    ignored = state.ignored.union(numeric, reading.dismissed).difference(used)
    after = State(state.time_kind or reading.rows.kind, ignored, tracks, state.edits)
    summary = _with_names(summary, state, after, reading, batches)
    edits = state.edits
    return after, Output(
        layout, played, summary, Listing(found), None, edits, [edits.overrides], signs=signs
    )


def _unanswered(batch: Batch, settings: Settings) -> Played:
    answers, parts = room(batch.advice, len(batch.bank.recipe.levels)), {}
    if settings.features and not batch.bank.recipe.rule.convex:
        parts[FEATURES] = np.empty(len(batch.rows))
        answers = answers._replace(of_features=parts[FEATURES])
    return Played(batch.rows, batch.track.experts, answers, parts)


def _with_names(
    summary: Summary, before: State, after: State, reading: Reading, batches: Mapping[str, Batch]
) -> Summary:
    """`summary` with the models and series that are new or absent."""
    kind, main = next(iter(batches.items()))
    known = len(before.tracks.get(kind, Track()).series)
    absent = np.setdiff1d(np.arange(known), main.rows.series[main.order.firsts], True)
    absent = np.setdiff1d(absent, main.track.dropped, True)
    awake = {name for batch in batches.values() for name in batch.awake}
    return replace(
        summary,
        experts=tuple(sorted({n for names in reading.layout.experts.values() for n in names})),
        new_experts=tuple(sorted(after.seen - before.seen)),
        absent_experts=tuple(sorted(before.seen - awake)),
        new_series=series_names(main.track.series[known:]),
        absent_series=series_names(main.track.series[absent]),
        ignored_columns=reading.ignored,
    )
