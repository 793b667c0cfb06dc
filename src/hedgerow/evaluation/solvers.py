"""The best fixed weights for one series, by SciPy: NNLS, least squares, or HiGHS.

Solvers have absolute tolerances, so each problem is posed in differences and scaled column by
column. Its solution then depends neither on the unit nor on how far the data lie from zero.
"""

from typing import Any

import numpy as np

from hedgerow.losses import Absolute, Brier, Percentage, Pinball, Square

QUADRATIC = (Square, Brier)
PIECEWISE_LINEAR = (Absolute, Percentage, Pinball)
DEPENDENT = 3e-7  # a column that lies this close to the span of the others adds only rounding noise


def convex_weights(loss: Any, advice: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The best weights that are non-negative and sum to one. Nothing may be missing."""
    errors, sizes = _scaled(_weighted(loss, advice - outcomes[:, None], outcomes))
    if (sizes == 0).any():
        return (sizes == 0) / (sizes == 0).sum()
    shares = sizes.min() / sizes
    if isinstance(loss, QUADRATIC):
        weights = shares * _convex_least_squares(errors, shares)
    else:
        weights = shares * _convex_quantile(errors, shares, _level(loss))
    return weights / weights.sum()


def linear_weights(loss: Any, advice: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The best weights of any sign and sum, with no intercept. Nothing may be missing."""
    # Experts are nearly collinear. One good expert and the others' differences from it are not.
    anchor = np.abs(advice - outcomes[:, None]).sum(axis=0).argmin()
    basis = np.column_stack([advice, outcomes]) - advice[:, [anchor]]
    basis[:, anchor] = advice[:, anchor]
    basis, sizes = _scaled(_weighted(loss, basis, outcomes))
    if isinstance(loss, QUADRATIC):
        solution = np.linalg.lstsq(basis[:, :-1], basis[:, -1], rcond=DEPENDENT)[0]
    else:
        solution = _linear_quantile(basis[:, :-1], basis[:, -1], _level(loss))
    weights = solution * sizes[-1] / np.where(sizes[:-1] > 0, sizes[:-1], np.inf)
    weights[anchor] = 1 + weights[anchor] - np.delete(weights, anchor).sum()
    return weights


def _level(loss: Any) -> float:
    return loss.level if isinstance(loss, Pinball) else 0.5


def _weighted(loss: Any, columns: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return columns / np.abs(outcomes)[:, None] if isinstance(loss, Percentage) else columns


def _scaled(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.abs(columns).mean(axis=0)
    return columns / np.where(sizes > 0, sizes, 1.0), sizes


def _convex_least_squares(errors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls

    # The loss is homogeneous in the weights, so a penalty on their sum moves only their length.
    system = np.vstack([errors / np.sqrt(len(errors)), shares])
    target = np.append(np.zeros(len(errors)), 1.0)
    return nnls(system, target, maxiter=30 * len(shares))[0]


# The pinball loss of a residual r is the largest a * r over a in [level - 1, level]. Solving for
# the a's needs a constraint per expert rather than per round; the weights are their multipliers.


def _convex_quantile(errors: np.ndarray, shares: np.ndarray, level: float) -> np.ndarray:
    solved = _highs(
        np.append(np.zeros(len(errors)), -1.0),
        np.vstack([np.tile([level - 1, level], (len(errors), 1)), [-np.inf, np.inf]]),
        A_ub=np.column_stack([errors.T, shares]),
        b_ub=np.zeros(len(shares)),
    )
    return np.maximum(-solved.ineqlin.marginals, 0.0)


def _linear_quantile(basis: np.ndarray, target: np.ndarray, level: float) -> np.ndarray:
    solved = _highs(-target, (level - 1, level), A_eq=basis.T, b_eq=np.zeros(basis.shape[1]))
    return -solved.eqlin.marginals


def _highs(costs: np.ndarray, bounds: Any, **constraints: np.ndarray) -> Any:
    from scipy.optimize import linprog

    # Presolve finds nothing to remove from a dense problem, and is quadratic in the rounds.
    options = {"presolve": False}
    solved = linprog(costs, bounds=bounds, method="highs-ipm", options=options, **constraints)
    if not solved.success:
        raise ArithmeticError(f"HiGHS found no best weights: {solved.message}")
    return solved
