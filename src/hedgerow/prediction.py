"""`Result.predict`: the next window, as one more run of a combiner that is then thrown away."""

import copy
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import FORECASTS, AlertError, InputError, Row
from hedgerow.io import times
from hedgerow.io.frames import as_lazy_as, beside, collected, first_true, require, to_polars
from hedgerow.options import Settings
from hedgerow.panel.finish.output import Output
from hedgerow.panel.finish.set_aside import MODEL
from hedgerow.panel.keys import encode, look_up
from hedgerow.panel.read.reading import read_ids
from hedgerow.panel.state import State
from hedgerow.panel.summary import few

_logger = logging.getLogger("hedgerow")
# What an error must not offer as a remedy, since `predict` does not take it.
_NO_REMEDIES = frozenset({"accept", "redo", *(option.name for option in fields(Settings))})


class FirstRun(NamedTuple):
    """A backtest, as it takes to make it again. `combiner` is the one that it started from."""

    combiner: Any
    table: Any
    actuals: Any
    cutoff: Any
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Predictor:
    """`combiner` gives one as a run left it. `first` is that run, if none came before it."""

    settings: Settings
    combiner: Callable[[], Any]
    first: FirstRun | None = None

    def predict(self, future: Any, cutoff: Any) -> Any:
        table = collected(future)
        try:
            added = self._added(to_polars(table, self.settings.key_columns), cutoff)
        except InputError as error:
            if "began" in error.facts:  # an open period, for which there is no state to rebuild
                remedies = "backtest with {delay} if outcomes are totals", "with {delay:0} if not"
                raise InputError(error.args[0], *remedies, **error.facts) from None
            error.settled |= _NO_REMEDIES
            raise
        return as_lazy_as(future, beside(table, added))

    def _added(self, window: pl.DataFrame, cutoff: Any) -> pl.DataFrame:
        combiner, settings = self.combiner(), self.settings
        states = [ledger.state for ledger in combiner.ledgers]
        require(window, settings.time_col, "time_col", "table to predict")
        if window.is_empty():
            raise InputError("The table to predict has no rows.")
        keys = {
            name for s in states for track in s.tracks.values() for name in track.series.columns
        }
        for name in sorted(keys.intersection(settings.id_col)):
            require(window, name, "id_col", "table to predict")
        if settings.cutoff_col in window and not window[settings.cutoff_col].count():
            window = window.drop(settings.cutoff_col)  # It was stacked under a table of the past.
        reached = _last_cutoffs(window, settings, states)
        if cutoff is not None:
            window = _with_cutoff(window, settings, cutoff)
        elif settings.cutoff_col not in window and not _counts_steps(states):
            window = window.hstack([_cutoffs_before(window, settings, states, reached)])
        if self.first is not None and _is_behind(window, settings, states, reached):
            result = _backtest_with(window, settings, self.first)
        else:
            result = _run_on(combiner, window)
        _check_names(window, result.experts, states, reached)
        _tell_left_out(result._output, len(window))
        return result._added.tail(len(window))


def _counts_steps(states: Sequence[State]) -> bool:
    """Whether the runs so far took their cutoffs from `horizon=`."""
    return any(len(track.recent) for state in states for track in state.tracks.values())


def _last_cutoffs(window: pl.DataFrame, settings: Settings, states: Sequence[State]) -> np.ndarray:
    """For each row, the latest cutoff that its series has had, or BEFORE."""
    ids, series = encode(None, states[0].edits.series.now(read_ids(window, settings)))
    reached = np.full(len(ids), times.BEFORE)
    for track in (track for state in states for track in state.tracks.values()):
        own = np.append(track.last_cutoff, times.BEFORE)[look_up(track.series, ids)]
        reached = np.maximum(reached, own)
    return reached[series]


def _cutoffs_before(
    window: pl.DataFrame, settings: Settings, states: Sequence[State], reached: np.ndarray
) -> pl.Series:
    """For each row, the last time before its series' first at which an outcome becomes known."""
    time = times.parse(window[settings.time_col])
    kind, zone = states[0].time_kind or times.kind_of(time), times.zone_of(time)
    ticks, (ids, series) = times.ticks(time, kind), encode(None, read_ids(window, settings))
    firsts = np.full(len(ids), times.NEVER)
    np.minimum.at(firsts, series, ticks)
    if (passed := ticks <= reached).any():
        row = first_true(passed)
        raise InputError(
            "The time of {row} is {time}, and its series was already forecast at the cutoff "
            "{reached}.",
            "pass only the rows of the next window",
            "if its outcome is not yet known, say when the forecasts are made with {cutoff:TIME}",
            row=Row(row),
            time=times.show(ticks[row], kind, zone),
            reached=times.show(reached[row], kind, zone),
        )
    # Series that start together share their cutoff, even if one lacks its latest rows.
    starts, start_of = np.unique(firsts, return_inverse=True)
    moments, ids = np.full(len(starts), times.BEFORE), states[0].edits.series.now(ids)
    for track in (t for state in states for t in state.tracks.values() if len(t.pending)):
        own, known = look_up(ids, track.series)[track.pending.series], track.pending.known
        is_before = (own >= 0) & (known < firsts[own])
        np.maximum.at(moments, start_of[own[is_before]], known[is_before])
    cutoffs = moments[start_of[series]]
    # Where nothing has become known since the last cutoff, any later one gives the same.
    cutoffs = np.where(cutoffs > reached, cutoffs, firsts[series] - 1)
    return times.from_ticks(settings.cutoff_col, cutoffs, kind, zone)


def _with_cutoff(table: pl.DataFrame, settings: Settings, cutoff: Any) -> pl.DataFrame:
    if settings.cutoff_col in table:
        cause = "The table has a column {column!r}, and {cutoff} is given too."
        raise InputError(cause, "give the cutoff in one way", column=settings.cutoff_col)
    moment = times.scalar(cutoff, settings.cutoff_col)
    if (zone := times.zone_of(table[settings.time_col])) and times.zone_of(moment):
        moment = moment.dt.convert_time_zone(zone)
    return table.hstack([moment.new_from_index(0, len(table))])


def _is_behind(
    window: pl.DataFrame, settings: Settings, states: Sequence[State], reached: np.ndarray
) -> bool:
    """Whether some series' window may lie in another's past, as where they end on different days.

    What the series have learned together is then too new for it.
    """
    latest = max(t.clock.max(initial=times.BEFORE) for s in states for t in s.tracks.values())
    if settings.cutoff_col not in window:
        return bool((reached < latest).any())
    cutoffs = times.ticks(times.parse(window[settings.cutoff_col]), states[0].time_kind or "")
    return bool((cutoffs < latest).any() and (cutoffs > reached).all())


def _run_on(combiner: Any, window: pl.DataFrame) -> Any:
    """Nothing is kept, so no alert has a state to protect by stopping the run."""
    try:
        return copy.copy(combiner).run(window)
    except AlertError as stop:
        for alert in (each for each in stop.alerts if each.stops and each.kind != "leap"):
            _logger.warning("Alert (%s): %s", alert.kind, alert)
    return copy.copy(combiner).run(window, accept=True)


def _backtest_with(window: pl.DataFrame, settings: Settings, first: FirstRun) -> Any:
    past = to_polars(collected(first.table), settings.key_columns)
    if first.cutoff is not None and settings.cutoff_col not in past:
        past = _with_cutoff(past, settings, first.cutoff)
    both = pl.concat([_comparable(t, settings) for t in (past, window)], how="diagonal_relaxed")
    try:
        return copy.copy(first.combiner).run(both, collected(first.actuals), **first.options)
    except InputError as error:
        error.relabel(
            lambda row: (
                row._replace(number=row.number - len(past))
                if row.table == FORECASTS and row.number >= len(past)
                else row
            )
        )
        raise


def _comparable(table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """`table` with one type for its times and plain text for its categories, to be stacked."""
    columns = table.to_dict()
    zone = times.zone_of(times.parse(table[settings.time_col]))
    for name, column in columns.items():
        if name in (settings.time_col, settings.cutoff_col, settings.known_col):
            parsed = times.parse(column, allow_empty=True)
            ticks = times.ticks(parsed, kind := times.kind_of(parsed))
            columns[name] = times.from_ticks(name, ticks, kind, zone)
        elif column.dtype in (pl.Categorical, pl.Enum):
            columns[name] = column.cast(pl.String)
    return pl.DataFrame(columns)


def _tell_left_out(output: Output, size: int) -> None:
    """The window, which is the last `size` rows of the run, has no `set_aside` to look at."""
    rows = next(iter(output.played.values())).rows
    listed = output.aside.about(rows.take(rows.numbers >= len(output.layout.frame) - size))
    if counts := Counter(listed[MODEL].drop_nulls()).most_common():
        names = few(tuple(f"{name!r} ({count:,})" for name, count in counts))
        _logger.warning("In the window, forecasts far from the others were left out: %s.", names)


def _check_names(
    window: pl.DataFrame, models: Sequence[str], states: Sequence[State], reached: np.ndarray
) -> None:
    """Under other names, the models or the series would pass for new ones, with nothing learned."""
    known = set().union(*(state.seen for state in states))
    new = tuple(sorted(set(models) - known))
    header = "\n".join(window.columns)
    absent = tuple(
        n for n in sorted(known) if not re.search(rf"(?m)^{re.escape(n)}(\W|_|$)", header)
    )
    if new and absent and len(absent) == len(known):
        raise InputError(
            "The table to predict has the models {new}, and all that was learned is about {known}.",
            "give each model the same name in both tables",
            new=few(new),
            known=few(absent),
        )
    if new and absent:
        _logger.warning("Nothing was learned about %s. The window lacks %s.", few(new), few(absent))
    if (reached == times.BEFORE).all():
        _logger.warning(
            "All series of the window are new. Their ids may be spelled in another way."
        )
