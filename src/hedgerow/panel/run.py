"""One run over a table, as a function from a state to the next. A backtest is one such run."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.io import times
from hedgerow.io.frames import require
from hedgerow.options import QUANTILES, Settings
from hedgerow.panel.blocks import Answers
from hedgerow.panel.columns import find_advice
from hedgerow.panel.layouts import choose_layout
from hedgerow.panel.layouts.base import Layout, Part, Played
from hedgerow.panel.sheet import NO_KEY, Actuals, Sheet, read_actuals, read_sheet
from hedgerow.panel.state import State, Track
from hedgerow.panel.summary import Summary
from hedgerow.panel.track import Step, run_track

Progress = Callable[[int, int], None]


class TableRun(NamedTuple):
    state: State
    layout: Layout
    played: Mapping[str, Played]  # by track, in the order of `layout.parts()`
    summary: Summary
    published: pl.DataFrame | None = None  # the added columns, if they come from the log

    def added(self) -> pl.DataFrame:
        """The columns that the run adds to its table."""
        if self.published is not None:
            return self.published
        return pl.DataFrame(self.layout.columns(self.played))


class Reading(NamedTuple):
    """A run's input, checked as far as it can be without playing it."""

    layout: Layout
    sheet: Sheet
    actuals: Actuals | None
    now: int | None  # the cutoff that the caller gave
    ignored: list[str]
    opening: int | None = None  # for one shard of a table: the first cutoff in any of them


def run_table(
    state: State,
    settings: Settings,
    frame: pl.DataFrame,
    actuals: pl.DataFrame | None = None,
    cutoff: Any = None,
    progress: Progress | None = None,
) -> TableRun:
    """One run without a log, so that a repeated day is an error."""
    return play_reading(state, read_input(state, settings, frame, actuals, cutoff), progress)


def read_input(
    state: State, settings: Settings, frame: pl.DataFrame, actuals: pl.DataFrame | None, cutoff: Any
) -> Reading:
    if frame.is_empty() and not state.tracks:
        raise InputError("The table of forecasts has no rows.")
    require(frame, settings.time_col, "time_col")
    advice, ignored = find_advice(frame, settings, state.experts, state.ignored)
    layout = choose_layout(frame, advice, settings, state.tracks)
    given = None if cutoff is None else times.scalar(cutoff, "cutoff")
    sheet = read_sheet(frame, settings, given, state.time_kind, layout.decode)
    now = None if given is None else int(times.ticks(given, sheet.kind)[0])
    outcomes = None
    if actuals is not None and not actuals.is_empty():
        outcomes = read_actuals(actuals, settings, sheet.kind, layout.decode)
    elif settings.target_col not in frame and not state.tracks and _spans_cutoffs(sheet):
        # Under another name, the outcomes would pass for a perfect expert.
        require(frame, settings.target_col, "target_col")
    return Reading(layout, sheet, outcomes, now, ignored)


def play_reading(state: State, reading: Reading, progress: Progress | None = None) -> TableRun:
    layout, sheet, outcomes, now, ignored, opening = reading
    frame, settings = layout.frame, layout.settings
    parts = layout.parts()
    total = sum(len(sheet if part.rows is None else part.rows) for part in parts.values())
    advance = _counter(progress, total)
    idle = {name: _no_rounds(name) for name in state.tracks if name not in parts}
    steps = {
        name: run_track(
            state.tracks.get(name, Track()), part, sheet, outcomes, settings, now, opening, advance
        )
        for name, part in (parts | idle).items()
        if total or name in state.tracks
    }
    counters = {name for name in ignored if frame.get_column(name).dtype.is_integer()}
    after = State(sheet.kind, state.ignored | counters, {n: s.track for n, s in steps.items()})
    played = {
        name: steps[name].played if total else _unplayed(part, sheet, settings)
        for name, part in parts.items()
    }
    layout.reconcile(played)
    return TableRun(after, layout, played, _summarise(state, parts, steps, ignored))


def _spans_cutoffs(sheet: Sheet) -> bool:
    ticks = sheet.time if sheet.cutoff is None else sheet.cutoff
    return bool((ticks != ticks[0]).any())


def _no_rounds(track: str) -> Part:
    levels = np.empty(0) if track == QUANTILES else None
    return Part((), pl.Series, rows=np.empty(0, np.int64), quantiles=levels)


def _unplayed(part: Part, sheet: Sheet, settings: Settings) -> Played:
    """The answers to a table without rows."""
    cells, bounds = np.empty((len(part.experts), 0)), np.empty((2 * len(settings.level), 0))
    return Played(part, sheet, part.experts, Answers(np.empty(0), np.empty(0), cells, bounds))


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


def _summarise(
    before: State, parts: Mapping[str, Part], steps: Mapping[str, Step], ignored: list[str]
) -> Summary:
    name, main = next(iter(steps.items()))
    series = main.track.keys.series
    assert series is not None
    known = len(before.tracks.get(name, Track()).last_cutoff)
    absent = np.ones(len(series), bool)
    absent[main.present] = False
    awake = {expert for step in steps.values() for expert in step.awake}
    forecasts = [step.played.answers.forecasts for step in steps.values()]
    pending = [step.track.pending for step in steps.values()]
    return Summary(
        issued=sum(map(len, forecasts)),
        unanswered=sum(int(np.isnan(each).sum()) for each in forecasts),
        learned=sum(step.learned for step in steps.values()),
        pending=sum(len(each.issued.forecast) for each in pending if each is not None),
        expired=sum(step.expired for step in steps.values()),
        revised=max(step.oddities.revised for step in steps.values()),
        unmatched=main.oddities.unmatched,
        experts=tuple(sorted({expert for part in parts.values() for expert in part.experts})),
        new_experts=tuple(sorted(awake - before.seen)),
        absent_experts=tuple(sorted(before.seen - awake)),
        new_series=_names(series[known:]),
        absent_series=_names(series[np.flatnonzero(absent)]),
        ignored_columns=tuple(ignored),
    )


def _names(series: pl.DataFrame) -> tuple[Any, ...]:
    if NO_KEY in series:
        return ()
    return tuple(series.rows() if series.width > 1 else series.to_series().to_list())
