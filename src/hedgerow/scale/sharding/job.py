"""The work on one shard. It changes nothing, so an engine may run it as often as it likes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl
import polars.selectors as cs

from hedgerow.errors import InputError
from hedgerow.io import times
from hedgerow.io.frames import pick, require, to_polars
from hedgerow.options import Settings
from hedgerow.panel.columns import find_advice, role_of
from hedgerow.panel.keys import encode
from hedgerow.panel.layouts import choose_layout
from hedgerow.panel.learners import open_bank
from hedgerow.panel.run import TableRun, play_reading, read_input, run_table
from hedgerow.panel.sheet import read_sheet
from hedgerow.panel.state import State, Track
from hedgerow.panel.timing import cutoffs_from_horizon
from hedgerow.scale.sharding import counters
from hedgerow.scale.sharding.folder import Generation, read_shard


class Shard(NamedTuple):
    """All the rows of some series, as pandas, Polars or Arrow tables. There may be none."""

    number: int
    forecasts: Any
    actuals: Any = None


# Runs a function on every shard, and returns what it gave.
Collect = Callable[[Callable[[Shard], Any]], list[Any]]


@dataclass(frozen=True, eq=False)
class Job:
    """What all shards of a run have in common.

    Attributes:
        header: The table of forecasts without its rows.
        wrap: Makes a result of a table and its run.
        base: The state that the run starts from, in `folder`.
        advice, counters: The experts' columns, and the integer columns that are none.
        opening: The first cutoff in any shard, from which an absent series knows the actuals.
    """

    settings: Settings
    header: pl.DataFrame
    wrap: Callable[[Any, TableRun], Any]
    cutoff: Any = None
    folder: Path | None = None
    base: Generation = Generation()  # noqa: RUF009  # immutable
    advice: Sequence[str] = ()
    counters: Sequence[str] = ()
    opening: int | None = None

    def with_experts(self, collect: Collect) -> Self:
        """Decide once which columns are experts. Only new integer columns need a look at rows."""
        settings, header, known = self.settings, self.header, self.base.experts
        require(header, settings.time_col, "time_col")
        # Only a table with rows must have an expert, and a first run must have rows.
        advice, _ = find_advice(
            header.clear(0 if known else 1), settings, known, self.base.counters
        )
        doubtful = [
            name
            for name in advice
            if header.schema[name].is_integer()
            and not (settings.experts or role_of(name).expert in known)
        ]

        def look(shard: Shard) -> list[counters.Evidence | None]:
            frame = self._frame(shard)
            return [counters.evidence(frame, name, settings) for name in doubtful if len(frame)]

        findings = zip(*filter(None, collect(look)), strict=True) if doubtful else ()
        found = {
            n for n, each in zip(doubtful, findings, strict=False) if counters.is_counter(each)
        }
        advice = [name for name in advice if name not in found]
        return replace(self, advice=advice, counters=sorted({*found, *self.base.counters}))

    def tracks(self) -> dict[str, list[str]]:
        """The experts of each kind of forecast, after this run."""
        parts = choose_layout(self.header, self.advice, self.settings, self.base.tracks).parts()
        before = self.base.tracks
        return {name: list(experts) for name, experts in before.items()} | {
            name: sorted({*part.experts, *before.get(name, ())})
            for name, part in parts.items()
            if part.experts
        }

    def play(self, shard: Shard) -> tuple[State, TableRun | None]:
        """The shard's state before, and its run; None if it has never had a forecast."""
        settings, frame = self.settings, self._frame(shard)
        before = read_shard(self.folder, self.base, shard.number)
        if frame.is_empty() and not before.tracks:
            return before, None
        # A shard that starts late still gets the retired experts, whose priors affect rounding.
        state = before if frame.is_empty() else self._with_tracks(before, self.base.tracks)
        actuals = None if shard.actuals is None else to_polars(shard.actuals, settings.key_columns)
        if actuals is not None and settings.target_col not in frame:
            frame = frame.with_columns(pl.lit(None, pl.Float64).alias(settings.target_col))
        # The choice is made, but numbers in a text column and the like are still refused.
        chosen = self.base.experts | {role_of(name).expert for name in self.advice}
        find_advice(frame, settings, chosen, self.counters)
        settings = replace(settings, experts=tuple(self.advice))
        reading = read_input(state, settings, frame, actuals, self.cutoff)
        return before, play_reading(state, reading._replace(opening=self.opening))

    def result(self, shard: Shard) -> Any:
        run = self.play(shard)[1]
        return self.blank(shard.forecasts) if run is None else self.wrap(shard.forecasts, run)

    def blank(self, table: Any) -> Any:
        """The result for a `table` without rows, which shows the columns of every other."""
        state = self._with_tracks(State(), self.tracks())
        settings = replace(self.settings, experts=tuple(self.advice), prior={})
        return self.wrap(table, run_table(state, settings, self.header))

    def mark(self, shard: Shard) -> tuple[int | None, int]:
        """The shard's first cutoff (or time, without cutoffs), and a digest of its rows."""
        settings, frame, day = self.settings, self._frame(shard), None
        if len(frame):
            name = settings.cutoff_col if settings.cutoff_col in frame else settings.time_col
            column = times.parse(frame.get_column(name))
            day = int(times.ticks(column, times.kind_of(column)).min())
        actuals = None if shard.actuals is None else to_polars(shard.actuals, settings.key_columns)
        return day, _digest(frame) + _digest(actuals)

    def first_cutoff(self, shard: Shard) -> int | None:
        """The shard's first cutoff under `horizon=N`, where cutoffs follow from the state."""
        if (frame := self._frame(shard)).is_empty():
            return None
        settings, state = self.settings, read_shard(self.folder, self.base, shard.number)
        decode = choose_layout(self.header, self.advice, settings, self.base.tracks).decode
        sheet = read_sheet(frame, settings, None, state.time_kind, decode)
        assert settings.horizon is not None
        track = next(iter(state.tracks.values()), Track())
        series = encode(track.keys.series, sheet.ids)[1]
        return int(
            cutoffs_from_horizon(series, sheet.time, settings.horizon, track.recent)[0].min()
        )

    def _frame(self, shard: Shard) -> pl.DataFrame:
        if not len(shard.forecasts):
            return self.header
        return to_polars(shard.forecasts, self.settings.key_columns)

    def _with_tracks(self, state: State, wanted: Mapping[str, Sequence[str]]) -> State:
        """`state`, with an unused track of these experts for each one that it lacks."""
        tracks = dict(state.tracks)
        for name, experts in wanted.items():
            if name not in tracks:
                bank = open_bank(Track(), experts, self.settings, name)
                tracks[name] = Track(tuple(experts), bank=bank.arrays())
        return replace(state, tracks=tracks)


def placed(task: Callable[[Shard], Any], shard: Shard) -> Any:
    """`task(shard)`, with errors that say what their row numbers mean."""
    try:
        return task(shard)
    except InputError as error:
        raise InputError(f"{error}\n(In shard {shard.number}, whose rows count from 0.)") from None


def _digest(frame: pl.DataFrame | None) -> int:
    """The same in any order of rows and columns."""
    if frame is None or frame.is_empty():
        return 0
    frame = pick(frame, sorted(frame.columns)).cast({cs.categorical(): pl.String})
    return int(frame.hash_rows().to_numpy().sum())
