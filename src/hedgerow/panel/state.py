"""All that a combiner carries from one run to the next: plain records, never changed in place.

Its size grows with the series, the experts and the pending forecasts, and not with the history.
The names of the fields are those of the stored format (see `store.learned`).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from hedgerow.panel.edits import Edits
from hedgerow.panel.rows import NONE_PENDING, Pending


def _empty(*shape: int, dtype: type = np.int64) -> Any:
    return field(default_factory=lambda: np.empty((0, *shape), dtype))


@dataclass(frozen=True, eq=False)
class Track:
    """The learners of one kind of forecast: points, quantiles or classes."""

    experts: tuple[str, ...] = ()  # sorted by the name that each first had
    seen: frozenset[str] = frozenset()  # the experts that were ever awake
    bank: Mapping[str, np.ndarray] = field(default_factory=dict)
    versions: Mapping[str, int] | None = None  # of the bank's parts; None if it is in format 1
    commons: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)  # by circle
    pending: Pending = NONE_PENDING  # the forecasts that were issued, and not yet learned from

    # What each slot stands for: row `i` describes slot `i`.
    series: pl.DataFrame = field(default_factory=pl.DataFrame)
    pools: pl.DataFrame = field(default_factory=pl.DataFrame)
    splits: pl.DataFrame = field(default_factory=pl.DataFrame)  # `by` values, and the quantile
    lanes: np.ndarray = _empty(2)  # (group, split), if there are splits
    seats: np.ndarray = _empty(2)  # (lane, series), if pooled
    horizons: np.ndarray = _empty(2)  # (lane, horizon rank)

    last_cutoff: np.ndarray = _empty()  # by series
    clock: np.ndarray = _empty()  # by group: all that was known by then is learned
    recent: np.ndarray = _empty(2)  # (series, time), for `horizon=N`
    dropped: np.ndarray = _empty()  # the series that an edit retired, until they return

    errors: np.ndarray = _empty(3, dtype=float)  # by series (see `variances`)
    misfits: np.ndarray = _empty(3, dtype=float)  # by series (see `variances`)
    usual_weights: np.ndarray = _empty(2, dtype=float)  # by series (see `weighting`)
    pool_weights: np.ndarray = _empty(2, dtype=float)  # the same by pool

    # For alerts, by series (see `watch`).
    sizes: np.ndarray = _empty(5, dtype=float)
    watched: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def is_pooled(self) -> bool:
        return len(self.pools) > 0

    @property
    def is_split(self) -> bool:
        return len(self.lanes) > 0


@dataclass(frozen=True, eq=False)
class State:
    time_kind: str | None = None
    ignored: frozenset[str] = frozenset()  # numeric columns that were taken for no model
    tracks: Mapping[str, Track] = field(default_factory=dict)
    edits: Edits = field(default_factory=Edits)

    @property
    def experts(self) -> set[str]:
        return {name for track in self.tracks.values() for name in track.experts}

    @property
    def seen(self) -> set[str]:
        return {name for track in self.tracks.values() for name in track.seen}

    @property
    def pending(self) -> int:
        return sum(len(track.pending) for track in self.tracks.values())


def padded(values: np.ndarray, size: int, fill: Any) -> np.ndarray:
    """A copy of an array by slot, with `fill` in the slots that are new."""
    return np.concatenate(
        [values, np.full((size - len(values), *values.shape[1:]), fill, values.dtype)]
    )
