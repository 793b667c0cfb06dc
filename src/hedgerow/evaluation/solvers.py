"""The best fixed weights under any loss that has a solver, for many series at once."""

from itertools import pairwise
from typing import Any

import numpy as np

from hedgerow.evaluation.interior import AIMED_GAP
from hedgerow.evaluation.least_squares import DEPENDENT, least_squares_weights
from hedgerow.evaluation.pinball import pinball_weights
from hedgerow.losses import Absolute, Brier, Percentage, Pinball, Square

QUADRATIC = (Square, Brier)
PIECEWISE_LINEAR = (Absolute, Percentage, Pinball)
CONVEX, LINEAR = 0, 1
_LONG = 3000  # rows, from which it may pay to solve a shorter program


def best_weights(
    loss: Any,
    advice: np.ndarray,
    outcomes: np.ndarray,
    edges: np.ndarray,
    present: np.ndarray,
    wanted: np.ndarray,
    levels: np.ndarray | None = None,
    importance: np.ndarray | None = None,
) -> np.ndarray:
    """As `least_squares_weights`. Rows may have pinball `levels`, and weights in the loss."""
    is_quadratic = levels is None and isinstance(loss, QUADRATIC)
    scales = np.sqrt(importance) if is_quadratic and importance is not None else importance
    if isinstance(loss, Percentage):
        scales = (1 if scales is None else scales) / np.abs(outcomes)
    if scales is not None:
        advice, outcomes = advice * scales[:, None], outcomes * scales
    if is_quadratic:
        return least_squares_weights(advice, outcomes, edges, present, wanted)
    level = loss.level if isinstance(loss, Pinball) else 0.5
    levels = np.full(len(present), level) if levels is None else levels[edges[:-1]]
    is_long = np.diff(edges) >= _LONG
    weights = np.zeros((len(present), 2, advice.shape[1]))
    if not is_long.all():
        short = wanted & ~is_long[:, None]
        weights = pinball_weights(advice, outcomes, edges, present, short, levels)
    spans = list(pairwise(edges)) if is_long.any() else []
    for i, kind in np.argwhere(wanted & is_long[:, None]):
        rows = slice(*spans[i])
        x = advice[rows] if present[i].all() else advice[rows].compress(present[i], axis=1)
        weights[i, kind, present[i]] = _by_sampling(x, outcomes[rows], levels[i], kind)
    return weights


def _by_sampling(x: np.ndarray, y: np.ndarray, level: float, kind: int) -> np.ndarray:
    """Portnoy and Koenker's way to solve a long program in little more than a few passes.

    A fit to a sample shows on which side of the best fit most rows lie. Rows of one side can be
    summed, which never adds loss. So if none has changed sides, the short program's best weights
    are those of the long one.
    """
    size = int((x.size / np.sqrt(4 * level * (1 - level))) ** (2 / 3) / 2)
    while 6 * size < len(y):
        sample = np.random.default_rng(0).choice(len(y), size, replace=False, shuffle=False)
        fitted = x @ _solve(x[sample], y[sample], level, kind)
        is_above, is_kept = y > fitted, np.zeros(len(y), bool)
        is_kept[np.argpartition(_margins(x, y, fitted, sample), 2 * size)[: 2 * size]] = True
        while np.count_nonzero(is_kept) < 4 * size:
            weights = _solve(*_shortened(x, y, is_kept, is_above, 16 * len(y) // size), level, kind)
            if np.isnan(weights).any():
                break
            residuals = y - x @ weights
            has_crossed = ((residuals > 0) != is_above) & (residuals != 0) & ~is_kept
            loss = residuals @ (level - (residuals < 0))
            if np.abs(residuals[has_crossed]).sum() <= AIMED_GAP * loss:
                return weights
            is_kept |= has_crossed
        size *= 2
    return _solve(x, y, level, kind)


def _margins(x: np.ndarray, y: np.ndarray, fitted: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Each residual, over how far other weights could move it."""
    usual = np.abs(x[sample] - fitted[sample, None]).mean(axis=0)
    scales = np.divide(1, usual, np.zeros(len(usual)), where=usual > 0)
    blocks = (slice(start, start + _LONG) for start in range(0, len(y), _LONG))
    reach = np.concatenate([np.abs(x[rows] - fitted[rows, None]) @ scales for rows in blocks])
    return np.divide(np.abs(y - fitted), reach, np.full(len(y), np.inf), where=reach > 0)


def _shortened(
    x: np.ndarray, y: np.ndarray, is_kept: np.ndarray, is_above: np.ndarray, run: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are kept, and each side's sum in every `run`: one sum would dwarf the rest."""
    end = len(y) // run * run
    kept = np.append(np.flatnonzero(is_kept[:end]), np.arange(end, len(y)))
    sides = np.stack(
        [(side & ~is_kept)[:end].reshape(-1, run) for side in (is_above, ~is_above)], 1
    )

    def short(values: np.ndarray) -> np.ndarray:
        sums = sides @ values[:end].reshape(len(sides), run, -1)
        return np.concatenate([values[kept], sums.reshape(-1, *values.shape[1:])])

    return short(x), short(y)


def _solve(x: np.ndarray, y: np.ndarray, level: float, kind: int) -> np.ndarray:
    return pinball_weights(x, y, *whole(x, kind), np.array([level]))[0, kind]


def whole(advice: np.ndarray, kind: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `edges`, `present` and `wanted` of one fit to all of `advice`."""
    wanted = np.array([[kind == CONVEX, kind == LINEAR]])
    return np.array([0, len(advice)]), np.ones((1, advice.shape[1]), bool), wanted


def regression(advice: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """One series' linear weights under square loss, to more digits than a Gram matrix keeps."""
    # Experts are nearly collinear. One good expert and the others' differences from it are not.
    anchor = np.abs(advice - outcomes[:, None]).sum(axis=0).argmin()
    basis = np.column_stack([advice, outcomes]) - advice[:, [anchor]]
    basis[:, anchor] = advice[:, anchor]
    sizes = np.abs(basis).mean(axis=0)
    basis /= np.where(sizes > 0, sizes, 1.0)
    solution = np.linalg.lstsq(basis[:, :-1], basis[:, -1], rcond=DEPENDENT)[0]
    weights = solution * sizes[-1] / np.where(sizes[:-1] > 0, sizes[:-1], np.inf)
    weights[anchor] = 1 + weights[anchor] - np.delete(weights, anchor).sum()
    return weights
