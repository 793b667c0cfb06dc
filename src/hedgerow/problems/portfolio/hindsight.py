"""The best stock and the best constant rebalancing, which nobody could have known at the start."""

from typing import Any

import numpy as np

from hedgerow._engine import kernel
from hedgerow.problems.portfolio.market import Market, market
from hedgerow.problems.portfolio.wealth import Investment, check_costs, settle
from hedgerow.rules.helpers.domains import Simplex, simplex
from hedgerow.rules.helpers.quadratic import Solver, solver

_TOLERANCE = 1e-12  # of the log wealth per day
_NEWCOMERS = 20


def best_stock(
    relatives: Any, costs: float = 0.0, *, prices: bool = False, time_col: str | None = None
) -> Investment:
    """All wealth in the asset that grew most. The arguments are those of `invest`.

    >>> best_stock([[1, 3], [1, 0.5]]).wealth.round(3)
    array([3. , 1.5])
    """
    rate, data = check_costs(costs), market(relatives, prices, time_col)
    return _constant(data, _best_corner(data.relatives), rate)


def best_rebalancing(
    relatives: Any, costs: float = 0.0, *, prices: bool = False, time_col: str | None = None
) -> Investment:
    """The fixed shares, restored every day, that grew most before costs.

    >>> best_rebalancing([[1, 2], [1, 0.5]]).next_weights.round(3)
    array([0.5, 0.5])
    """
    rate, data = check_costs(costs), market(relatives, prices, time_col)
    return _constant(data, _best_shares(data.relatives), rate)


def _constant(data: Market, shares: np.ndarray, costs: float) -> Investment:
    return settle(data, np.tile(shares, (len(data.relatives) + 1, 1)), costs)


def _best_corner(relatives: np.ndarray) -> np.ndarray:
    return np.eye(1, relatives.shape[1], np.log(relatives).sum(axis=0).argmax())[0]


def _best_shares(relatives: np.ndarray) -> np.ndarray:
    """Damped Newton steps, among the assets held and the most promising others.

    Log wealth is concave, so no portfolio gains more than the largest entry of its gradient, less
    the number of days. That gap certifies the result.
    """
    shares = _best_corner(relatives)
    for _ in range(1000):
        growth = relatives @ shares
        gains = (1 / growth) @ relatives - len(relatives)
        if gains.max() <= _TOLERANCE * len(relatives):
            return shares
        chosen = np.union1d(shares.nonzero()[0], gains.argsort()[-_NEWCOMERS:])
        excess = relatives[:, chosen] / growth[:, None] - 1
        metric = excess.T @ excess
        # Assets that move alike make the metric singular.
        metric += np.diag(1e-10 * metric.diagonal() + 1e-3 * min(gains.max(), 1))
        target = shares[chosen]
        _step(simplex(len(chosen)), solver(len(chosen)), metric, -excess.sum(axis=0), target)
        move = target - shares[chosen]
        shares[chosen] += _step_length(excess @ move) * move
    raise ArithmeticError("The best constant rebalancing was not found in 1000 Newton steps.")


def _step_length(changes: np.ndarray) -> float:
    """The longest of 1, 1/2, 1/4, ... that earns a quarter of what the daily `changes` promise."""
    length = 1.0
    while length * changes.min() < -0.1 and (
        length * changes.min() < -0.99
        or np.log1p(length * changes).sum() < length * changes.sum() / 4
    ):
        length /= 2
    return length


@kernel
def _step(
    domain: Simplex, work: Solver, metric: np.ndarray, slope: np.ndarray, point: np.ndarray
) -> None:
    domain.newton_step(work, metric, slope, point)
