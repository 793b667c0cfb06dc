"""What a set of series has learned together: sums over their rows, which fade by period."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fma, kernel
from hedgerow.forecasters.auto.departures import Record
from hedgerow.forecasters.sharing.bins import NO_SAMPLE
from hedgerow.forecasters.sharing.lessons import SIGNALS, Sums, no_sums

Arrays = Mapping[str, np.ndarray]

LASTING = 500.0  # a memory, in periods
_EVERY_CUTOFF = 128  # A period is as long as this goes into the cutoffs so far, or 1.
_SHOCK = 1.5  # in usual losses
_RECORD_MEMORY = 10.0  # in departures
_SUMS = ("experts", "members", "lately")
_LONG_AGO = np.iinfo(np.int64).min


class Dial(NamedTuple):
    """Times are ticks."""

    reached: int = _LONG_AGO  # all that was known by then is in the sums
    latest: int = _LONG_AGO  # the last cutoff that was counted
    refit: int = _LONG_AGO  # the last that began a period
    cutoffs: int = 0  # how many were counted
    waited: int = 0  # cutoffs since `refit`

    def turned(self, cutoffs: np.ndarray, reached: int) -> tuple["Dial", np.ndarray, np.ndarray]:
        """After these sorted `cutoffs`. Also those that begin a period, and the ended lengths."""
        cutoffs = cutoffs[(cutoffs >= self.reached) & (cutoffs > self.latest)]
        places, lengths, last = [], [], -1 - self.waited
        while (place := last + max((self.cutoffs + last + 1) // _EVERY_CUTOFF, 1)) < len(cutoffs):
            places.append(place)
            lengths.append(place - last)
            last = place
        refits = cutoffs[places]
        latest, refit = cutoffs.max(initial=self.latest), refits.max(initial=self.refit)
        count, waited = self.cutoffs + len(cutoffs), len(cutoffs) - 1 - last
        after = Dial(max(self.reached, reached), int(latest), int(refit), count, waited)
        return after, refits, np.array(lengths, float)


class Commons(NamedTuple):
    """Each of the sums has two periods: all that have ended, faded, and the one that is open."""

    dial: Dial
    experts: Sums
    members: Sums
    lately: Sums  # the members' again, with a short memory
    sample: np.ndarray = NO_SAMPLE  # of the features (see `bins`)

    def arrays(self) -> dict[str, np.ndarray]:
        parts = ((part, getattr(self, part)) for part in _SUMS)
        sums = {f"{p}.{n}": array for p, each in parts for n, array in each._asdict().items()}
        return sums | {"dial": np.array(self.dial, np.int64), "sample": self.sample}

    def with_experts(self, places: np.ndarray, count: int) -> "Commons":
        """With `count` experts, of whom the old ones stand at `places`."""
        wide = no_sums(2, count, self.experts.contexts.shape[1])._replace(rows=self.experts.rows)
        wide.contexts[..., np.append([0, 1, 2], 3 + places)] = self.experts.contexts
        wide.losses[:, np.append(0, 1 + places)] = self.experts.losses
        wide.departures[:, places] = self.experts.departures
        terms = np.append(np.arange(1 + SIGNALS), 1 + SIGNALS + places)
        wide.products[np.ix_(np.arange(2), terms, terms)] = self.experts.products
        return self._replace(experts=wide)


def restored(
    arrays: Mapping[str, np.ndarray] | None, experts: int = 0, features: int = 0
) -> Commons:
    if arrays is None:
        return Commons(Dial(), no_sums(2, experts, features), no_sums(2, None), no_sums(2, None))
    sums = {p: Sums(*(arrays[f"{p}.{n}"] for n in Sums._fields)) for p in _SUMS}
    return Commons(Dial(*arrays["dial"].tolist()), **sums, sample=arrays.get("sample", NO_SAMPLE))


def totals_of(
    kept: Sums, new: Sums, lengths: np.ndarray, memory: float, evens_shocks: bool = True
) -> tuple[Sums, Sums]:
    """The sums to keep, and each period's totals so far, of which the first are the old ones.

    `new` has a period for each of `lengths`, and an open one. In a total, `rows` counts the periods
    that had any, and the losses fade by `memory`.

    The rows of one cutoff are alike. For losses they count as the fourth root of their number. The
    products pass through the prior of a regression, and can take more. A shock is a period in which
    all missed by far.
    """
    totals = Sums(*(np.concatenate([old[:1], each]) for old, each in zip(kept, new, strict=True)))
    for total, old in zip(totals, kept, strict=True):
        total[1] += old[1]
    rows = totals.rows[1:-1]
    crowds, is_idle = np.maximum(rows / lengths, 1), rows == 0
    root, lasting = np.sqrt(np.sqrt(crowds)), np.where(is_idle, 1, 1 - 1 / LASTING)
    shock = np.maximum(evens_shocks * totals.losses[1:-1, 0] / np.maximum(rows, 1) / _SHOCK, 1)
    _fade(totals.losses, root / crowds / shock, np.where(is_idle, 1, 1 - 1 / memory))
    _fade(totals.misses.reshape(len(totals.rows), -1), 1 / crowds, lasting)
    for each in (totals.products, totals.contexts):
        _fade(each.reshape(len(each), -1), 1 / np.sqrt(root) / shock, lasting)
    _fade_records(totals.departures.reshape(len(totals.rows), -1, Record.size), len(lengths))
    rows[:] = totals.rows[0] + np.cumsum(~is_idle)
    return Sums(*(each[-2:].copy() for each in totals)), Sums(*(each[:-1] for each in totals))


@kernel
def _fade(sums: np.ndarray, weights: np.ndarray, keeps: np.ndarray) -> None:
    for period in range(len(weights)):
        for j in range(sums.shape[1]):
            faded = sums[period, j] * keeps[period] if abs(sums[period, j]) > 1e-100 else 0.0
            sums[period + 1, j] = fma(weights[period], sums[period + 1, j], faded)


@kernel
def _fade_records(records: np.ndarray, periods: int) -> None:
    """A period's departures count as the root of their number, and only they fade a record."""
    for period in range(periods):
        for j in range(records.shape[1]):
            count = np.sqrt(Record(records[period + 1, j]).count)
            keep, weight = 1 / (1 + count / _RECORD_MEMORY), 1 / max(count, 1.0)
            for c in range(records.shape[2]):
                new = records[period + 1, j, c]
                records[period + 1, j, c] = fma(weight, new, keep * records[period, j, c])
