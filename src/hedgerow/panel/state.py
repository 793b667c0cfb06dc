"""All that a combiner carries from one run to the next: plain records, never changed in place.

Times are ticks (see `times`). Its size grows with the series, the experts and the pending
forecasts, and not with the history.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.panel.keys import NO_PAIRS


class Slots(NamedTuple):
    """Where each forecast belongs. With the default options the first four are one array."""

    series: np.ndarray
    group: np.ndarray  # its series or its pool: all of a group shares one clock
    lane: np.ndarray  # its learner: the group, split by `by` and by quantile level
    member: np.ndarray  # its series within the lane
    horizon: np.ndarray  # its horizon within the lane; empty if the rule has no use for it


class Timeline(NamedTuple):
    """When each forecast was made and is judged, and by which outcome."""

    time: np.ndarray
    cutoff: np.ndarray
    known: np.ndarray  # when the outcome is known
    deadline: np.ndarray  # when the forecast stops waiting for it; empty without `expire`
    outcome: np.ndarray  # NaN until it is given
    claim: np.ndarray = np.empty(0)  # the class that a probability is for; else empty

    def scored(self) -> np.ndarray:
        """What the loss takes: the outcome, or for a class whether it came true."""
        return came_true(self.claim, self.outcome) if len(self.claim) else self.outcome


def came_true(classes: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(outcomes), np.nan, classes == outcomes)


class Issued(NamedTuple):
    """What a late outcome is scored against."""

    advice: np.ndarray  # (forecasts, experts)
    forecast: np.ndarray  # as its learner issued it, before quantiles were sorted
    memo: np.ndarray  # (forecasts, the rule's memo size)


class Pending(NamedTuple):
    """The forecasts that were issued, and not yet learned from."""

    slots: Slots
    timeline: Timeline
    issued: Issued


def _integers() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Keys:
    """What each slot stands for: row `i` of a table describes slot `i`."""

    series: pl.DataFrame | None = None
    pools: pl.DataFrame | None = None
    splits: pl.DataFrame | None = None  # the `by` values and the quantile level
    lanes: np.ndarray = field(default_factory=NO_PAIRS.copy)  # (group, split), if there are splits
    members: np.ndarray = field(default_factory=NO_PAIRS.copy)  # (lane, series), if pooled
    horizons: np.ndarray = field(default_factory=NO_PAIRS.copy)  # (lane, horizon rank)


@dataclass(frozen=True, eq=False)
class Track:
    """The learners of one kind of forecast: points, or quantiles."""

    experts: tuple[str, ...] = ()  # sorted by name
    seen: frozenset[str] = frozenset()  # the experts that were ever awake
    bank: Mapping[str, np.ndarray] = field(default_factory=dict)
    keys: Keys = Keys()
    last_cutoff: np.ndarray = field(default_factory=_integers)  # by series
    clock: np.ndarray = field(default_factory=_integers)  # by group: all known by then is learned
    recent: np.ndarray = field(default_factory=NO_PAIRS.copy)  # (series, time), for `horizon=N`
    pending: Pending | None = None


@dataclass(frozen=True, eq=False)
class State:
    time_kind: str | None = None
    ignored: frozenset[str] = frozenset()  # numeric columns that were taken for counters
    tracks: Mapping[str, Track] = field(default_factory=dict)

    @property
    def experts(self) -> set[str]:
        return {name for track in self.tracks.values() for name in track.experts}

    @property
    def seen(self) -> set[str]:
        return {name for track in self.tracks.values() for name in track.seen}
