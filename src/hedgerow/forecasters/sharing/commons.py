"""What a set of series has learned together, and the weights that come of it."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fma, kernel
from hedgerow.forecasters.sharing.lessons import FEATURES, Sums, no_sums

Arrays = Mapping[str, np.ndarray]

_EVERY_CUTOFF = 128  # A period is as long as this goes into the cutoffs so far, or 1.
_RECENT, _LASTING, _PRIOR_FADES = 3.0, 500.0, 100.0  # in periods
_PRIOR_LOSS, _SHOCK = 1.0, 1.5  # in usual losses
_PRIOR_ROWS = 10.0  # that say that a context is like the others
_EXPERT_PRIOR = 0.25  # the sum of the variances of the experts' coefficients


class Priors(NamedTuple):
    features: np.ndarray  # the variances of their coefficients
    members: np.ndarray


POINTS = Priors(np.array([0.004, 0.05, 0.01]), np.array([1.5, 1.5, 2.5, 2.0]))
# An offset that suits one level seldom suits the others, and medians keep a model's levels in step.
QUANTILES = Priors(POINTS.features / 4, np.array([6.0, 1.0, 12.0, 2.0]))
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

    def arrays(self) -> dict[str, np.ndarray]:
        parts = {"experts": self.experts, "members": self.members}
        sums = {f"{p}.{n}": a for p, each in parts.items() for n, a in each._asdict().items()}
        return sums | {"dial": np.array(self.dial, np.int64)}

    def with_experts(self, places: np.ndarray, count: int) -> "Commons":
        """With `count` experts, of whom the old ones stand at `places`."""
        wide = no_sums(2, count, self.experts.contexts.shape[1])._replace(rows=self.experts.rows)
        wide.contexts[..., np.append([0, 1, 2], 3 + places)] = self.experts.contexts
        wide.losses[:, np.append(0, 1 + places)] = self.experts.losses
        terms = np.append(np.arange(1 + FEATURES), 1 + FEATURES + places)
        wide.products[np.ix_(np.arange(2), terms, terms)] = self.experts.products
        return self._replace(experts=wide)


def restored(
    arrays: Mapping[str, np.ndarray] | None, experts: int = 0, features: int = 0
) -> Commons:
    if arrays is None:
        return Commons(Dial(), no_sums(2, experts, features), no_sums(2, None))
    parts = (Sums(*(arrays[f"{p}.{n}"] for n in Sums._fields)) for p in ("experts", "members"))
    return Commons(Dial(*arrays["dial"].tolist()), *parts)


class Fit(NamedTuple):
    """By period. The last two are also by feature and context."""

    voices: np.ndarray  # of the experts, in the weighted median
    coefficients: np.ndarray  # of the blend
    tilts: np.ndarray  # factors on the voices
    shifts: np.ndarray  # of the blend, in expected errors


def fit_experts(kept: Sums, new: Sums, lengths: np.ndarray, priors: Priors) -> tuple[Sums, Fit]:
    """The sums to keep, and what they say in each period."""
    kept, totals = _totals(kept, new, lengths, _RECENT)
    products = totals.products[:, 1:, 1:]
    squares = np.einsum("pii->pi", products)
    seen = np.maximum(np.count_nonzero(squares[:, FEATURES:], axis=1), 1)
    normal = products + products.transpose(0, 2, 1)
    diagonal = np.einsum("pii->pi", normal)
    diagonal[:, :FEATURES] = squares[:, :FEATURES] + 1 / priors.features
    diagonal[:, FEATURES:] = squares[:, FEATURES:] + seen[:, None] / _EXPERT_PRIOR
    coefficients = np.linalg.solve(normal, totals.products[:, 1:, :1])
    coefficients = np.ascontiguousarray(coefficients[..., 0])
    return kept, Fit(_voices(totals.losses, 4), coefficients, *_by_context(totals.contexts))


def fit_members(
    kept: Sums, new: Sums, lengths: np.ndarray, priors: Priors
) -> tuple[Sums, np.ndarray]:
    """The sums to keep, and for each period the members' shares."""
    kept, totals = _totals(kept, new, lengths, _LASTING)
    prior = priors.members ** (1 / (1 + totals.rows[:, None] / _PRIOR_FADES))
    shares = _voices(totals.losses, 4) * prior
    return kept, shares / reduce(np.add, shares.T)[:, None]


def _voices(losses: np.ndarray, squarings: int) -> np.ndarray:
    """As in a `Jury`. A sum over many rows is less noisy, and can take a higher power."""
    own = losses[..., :1] + _PRIOR_LOSS
    voices = own / np.maximum(own + losses[..., 1:], _PRIOR_LOSS)
    for _ in range(squarings):
        voices *= voices
    return np.clip(voices, 1e-100, 1e100)


def _by_context(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How each context differs from the feature's average, beyond what chance would give."""
    whole = reduce(np.add, np.moveaxis(sums, 2, 0))[:, :, None]
    rows = sums[..., 0] + _PRIOR_ROWS
    tilts = _voices(sums[..., 2:], 3) / _voices(whole[..., 2:], 3)
    tilts **= sums[..., :1] / rows[..., None]
    shifts = (sums[..., 1] - sums[..., 0] * whole[..., 1] / (whole[..., 0] + 1)) / rows
    return tilts, np.sign(shifts) * np.maximum(np.abs(shifts) - 2 / np.sqrt(rows), 0)


def _totals(kept: Sums, new: Sums, lengths: np.ndarray, memory: float) -> tuple[Sums, Sums]:
    """`new` has a period for each of `lengths`, and an open one. Totals start with the old.

    In a total, `rows` counts the periods that had any.

    The rows of one cutoff are alike. For losses they count as the fourth root of their number. The
    products pass through the prior of a regression, and can take more. A period in which all
    missed by far counts as an ordinary one.
    """
    totals = Sums(*(np.concatenate([old[:1], each]) for old, each in zip(kept, new, strict=True)))
    for total, old in zip(totals, kept, strict=True):
        total[1] += old[1]
    crowds = np.maximum(totals.rows[1:-1] / lengths, 1)
    root, is_idle = np.sqrt(np.sqrt(crowds)), totals.rows[1:-1] == 0
    shock = np.maximum(totals.losses[1:-1, 0] / np.maximum(totals.rows[1:-1], 1) / _SHOCK, 1)
    _fade(totals.losses, root / crowds / shock, np.where(is_idle, 1, 1 - 1 / memory))
    for each in (totals.products, totals.contexts):
        keeps = np.where(is_idle, 1, 1 - 1 / _LASTING)
        _fade(each.reshape(len(each), -1), 1 / root / shock, keeps)
    totals.rows[1:-1] = totals.rows[0] + np.cumsum(~is_idle)
    return Sums(*(each[-2:].copy() for each in totals)), Sums(*(each[:-1] for each in totals))


@kernel
def _fade(sums: np.ndarray, weights: np.ndarray, keeps: np.ndarray) -> None:
    for period in range(len(weights)):
        for j in range(sums.shape[1]):
            faded = sums[period, j] * keeps[period] if abs(sums[period, j]) > 1e-100 else 0.0
            sums[period + 1, j] = fma(weights[period], sums[period + 1, j], faded)
