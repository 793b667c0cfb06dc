"""From the sums of a set of series to what they say in each period.

The rows of one period tend to miss together, so a few periods are only a few observations, however
many series they hold. Whatever corrects a forecast therefore starts cautiously: with `maturity`
n / (n + 6) after n periods.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from hedgerow.forecasters.sharing.commons import LASTING, Commons, totals_of
from hedgerow.forecasters.sharing.lessons import SIGNALS, WIDENINGS, Sums

_YOUTH, _AGE = 6.0, 60.0  # in periods, as are the memories below
_EXPERT_PRIOR = 0.25  # the sum of the variances of the experts' coefficients
_PRIOR_ROWS = 10.0  # that say that a context is like the others
_LATELY = 1.5  # the memory by which a member is found to be contradicted
_WIDENING_PRIOR = 45.0
_FIRST_WIDENINGS = np.array([0.35, 0.0, 0.35, 0.0])  # The models' own are mostly too narrow.


class Priors(NamedTuple):
    signals: np.ndarray  # the variances of their coefficients
    members: np.ndarray
    caution: np.ndarray  # the power of the maturity, in each member's prior
    middles: tuple[float, float]  # the share of the voices that are averaged: at first, and later
    slack: float  # a member's loss of late over the best one's, from which it is dropped
    memory: float  # of the voices
    loss: float  # what every model is charged before the first period, in usual losses


POINTS = Priors(
    signals=np.array([0.006, 0.075, 0.015]),
    members=np.array([3.0, 2.0, 2.5, 2.5]),
    caution=np.array([0.25, 0.75, 0.0, 0.5]),
    middles=(0.83, 0.2),
    slack=1.25,
    memory=2.25,
    loss=2.5,
)
# An offset that suits one level seldom suits the others, and medians keep a model's levels in step.
QUANTILES = Priors(
    signals=POINTS.signals / 30,
    members=np.array([6.0, 0.7, 12.0, 2.0]),
    caution=np.array([0.0, 0.75, 0.0, 0.0]),
    middles=(0.1, 0.1),
    slack=1.08,
    memory=2.0,
    loss=1.0,
)


class Fit(NamedTuple):
    """By period."""

    voices: np.ndarray  # of the experts, in the trimmed mean
    middles: np.ndarray  # the share of the voices that it averages
    coefficients: np.ndarray  # of the blend
    records: np.ndarray  # of the experts' departures
    tilts: np.ndarray  # by feature and context: factors on the voices,
    shifts: np.ndarray  # and shifts of the blend, in expected errors


def fit_experts(
    commons: Commons, new: Sums, lengths: np.ndarray, priors: Priors
) -> tuple[Commons, Fit]:
    """`commons` with the `new` sums, and what they say in each period."""
    kept, totals = totals_of(commons.experts, new, lengths, priors.memory)
    maturity, (first, later) = _maturity(totals), priors.middles
    coefficients = _coefficients(totals.products, priors)
    coefficients[:, SIGNALS:] *= maturity[:, None]
    fit = Fit(
        _voices(totals.losses, 4, priors.loss),
        first + (later - first) * maturity,
        coefficients,
        totals.departures,
        *_by_context(totals.contexts),
    )
    return commons._replace(experts=kept), fit


def fit_members(
    commons: Commons, new: Sums, lengths: np.ndarray, priors: Priors
) -> tuple[Commons, np.ndarray, np.ndarray]:
    """`commons` with the `new` sums; for each period the members' shares, and the widening."""
    members, totals = totals_of(commons.members, new, lengths, LASTING)
    lately, recent = totals_of(commons.lately, new, lengths, _LATELY, evens_shocks=False)
    # Whatever a member's past, it is dropped at once when many series contradict it.
    skill = _voices(recent.losses, 0, 0.2)
    standing = _squared(np.minimum(priors.slack * skill / skill.max(axis=1)[:, None], 1), 5)
    # With age, the prior counts for less and a small lead for more.
    age = 1 + totals.rows[:, None] / _AGE
    prior = priors.members ** (1 / age) * _maturity(totals)[:, None] ** priors.caution
    shares = prior * (_voices(totals.losses, 4) * standing).clip(1e-90, 1e90) ** np.minimum(age, 3)
    shares /= reduce(np.add, shares.T)[:, None]
    widenings = reduce(np.add, (shares * _widenings(totals)).T)
    return commons._replace(members=members, lately=lately), shares, widenings


def _maturity(totals: Sums) -> np.ndarray:
    return (totals.rows + 0.02) / (totals.rows + _YOUTH)


def _voices(losses: np.ndarray, squarings: int, prior_loss: float = 1.0) -> np.ndarray:
    """As in a `Jury`. A sum over many rows is less noisy, and can take a higher power."""
    own = losses[..., :1] + prior_loss
    return _squared(own / np.maximum(own + losses[..., 1:], prior_loss), squarings)


def _squared(values: np.ndarray, times: int) -> np.ndarray:
    for _ in range(times):
        values = values * values
    return np.clip(values, 1e-100, 1e100)


def _coefficients(products: np.ndarray, priors: Priors) -> np.ndarray:
    """A ridge regression of the series' own errors."""
    lower = products[:, 1:, 1:]
    squares, normal = np.einsum("pii->pi", lower), lower + lower.transpose(0, 2, 1)
    seen = np.maximum(np.count_nonzero(squares[:, SIGNALS:], axis=1), 1)
    diagonal = np.einsum("pii->pi", normal)
    diagonal[:, :SIGNALS] = squares[:, :SIGNALS] + 1 / priors.signals
    diagonal[:, SIGNALS:] = squares[:, SIGNALS:] + seen[:, None] / _EXPERT_PRIOR
    return np.ascontiguousarray(np.linalg.solve(normal, products[:, 1:, :1])[..., 0])


def _widenings(totals: Sums) -> np.ndarray:
    """For each member, the widening at which its misses are as many as allowed.

    Both tails count together, and slowly: one season says little of the next.
    """
    narrower, wider = totals.misses[..., :-1], totals.misses[..., 1:]
    parts = np.clip(narrower / np.maximum(narrower - wider, 1e-9), 0, 1) * np.diff(WIDENINGS)
    found = WIDENINGS[0] + reduce(np.add, np.moveaxis(parts, 2, 0))
    evidence = np.square(totals.rows[:, None] / _WIDENING_PRIOR)
    return (_FIRST_WIDENINGS + evidence * found) / (1 + evidence)


def _by_context(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How each context differs from the feature's average, beyond what chance would give."""
    whole = reduce(np.add, np.moveaxis(sums, 2, 0))[:, :, None]
    rows = sums[..., 0] + _PRIOR_ROWS
    tilts = _voices(sums[..., 2:], 3) / _voices(whole[..., 2:], 3)
    tilts **= sums[..., :1] / rows[..., None]
    shifts = (sums[..., 1] - sums[..., 0] * whole[..., 1] / (whole[..., 0] + 1)) / rows
    return tilts, np.sign(shifts) * np.maximum(np.abs(shifts) - 2 / np.sqrt(rows), 0)
