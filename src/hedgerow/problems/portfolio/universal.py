"""Cover's universal portfolio, on a sample of the constant rebalancings."""

from dataclasses import dataclass

import numpy as np

from hedgerow._engine import kernel
from hedgerow._engine.experts import everyone
from hedgerow.arrays.inputs import whole_number
from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Feedback, Setting
from hedgerow.rules.helpers.exponential import ExponentialWeights, exponential_weights
from hedgerow.rules.helpers.special import log

_DAYS_AT_ONCE = 32  # so many of the largest moves allowed cannot overflow
_MOST_NUMBERS = 200_000_000


@dataclass(frozen=True)
class Universal:
    """Splits the cash evenly over `samples` constant rebalancings, and leaves each to grow.

    They are drawn from the Dirichlet distribution of this `concentration`: 1 is uniform, and less
    favours few assets (Cover 1991; Blum and Kalai 1999). Wealth is exactly the mean of theirs, so
    at least the best one's over `samples`. Among many assets, no sample is near the best of all.
    """

    samples: int = 10_000
    concentration: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        whole_number(self.samples, "samples")
        if not 0.01 <= self.concentration <= 1e6:
            raise InputError(f"concentration is {self.concentration}; it must be from 0.01 to 1e6.")
        whole_number(self.seed, "seed", least=0)

    def portfolios(self, assets: int) -> np.ndarray:
        """The sample, with a row per rebalancing."""
        if self.samples * (assets + _DAYS_AT_ONCE) > _MOST_NUMBERS:
            most = _MOST_NUMBERS // (assets + _DAYS_AT_ONCE)
            raise InputError(f"With {assets} assets, at most {most} samples fit; ask for fewer.")
        rng = np.random.default_rng(self.seed)
        return rng.dirichlet(np.full(assets, self.concentration), self.samples)

    def weights(self, relatives: np.ndarray) -> np.ndarray:
        """The portfolio of each day, and of the day after."""
        portfolios = self.portfolios(relatives.shape[1])
        experts = everyone(np.ones(self.samples))
        core = exponential_weights(Setting(np.array(experts.prior)), 1.0)
        weights = np.empty((len(relatives) + 1, relatives.shape[1]))
        buffer, gains = np.empty((_DAYS_AT_ONCE, self.samples)), np.empty(self.samples)
        # Taking days in blocks turns nearly all the work into two matrix products.
        for first in range(0, len(relatives), _DAYS_AT_ONCE):
            days = relatives[first : first + _DAYS_AT_ONCE]
            block = np.matmul(days, portfolios.T, out=buffer[: len(days)])
            _compound(core, experts, block, gains)
            np.matmul(block, portfolios, out=weights[first : first + len(days)])
        weights[-1] = core.weights @ portfolios
        weights /= weights.sum(axis=1, keepdims=True)
        return weights


@kernel
def _compound(
    core: ExponentialWeights, experts: Experts, block: np.ndarray, gains: np.ndarray
) -> None:
    """Replace each day's growth of each sample by its wealth before that day, on any scale."""
    for n in range(len(gains)):
        gains[n] = 1.0
    for t in range(len(block)):
        day = block[t]
        for n in range(len(gains)):
            day[n], gains[n] = core.weights[n] * gains[n], gains[n] * day[n]
    for n in range(len(gains)):
        gains[n] = -log(gains[n])
    core.add(experts, Feedback(gains, 0.0, 0.0))
    core.reweigh(experts, 1.0)
