"""The best convex and linear weights under pinball loss, for many series in one compiled pass.

Each fit is a linear program for `interior`. It is posed in differences from the best expert and
scaled column by column, so that the weights depend neither on the unit nor on how far the data lie
from zero.
"""

import numpy as np

from hedgerow._engine import inline, kernel
from hedgerow.evaluation.interior import Work, minimise, work_for
from hedgerow.evaluation.least_squares import DEPENDENT, enlist
from hedgerow.rules.helpers.quadratic import dot

LARGEST_GAP = 1e-6  # as a share of the loss


def pinball_weights(
    advice: np.ndarray,
    outcomes: np.ndarray,
    edges: np.ndarray,
    present: np.ndarray,
    wanted: np.ndarray,
    levels: np.ndarray,
) -> np.ndarray:
    """As `least_squares_weights`, with a level for each stretch. An uncertified fit is NaN."""
    size, rows = int(present.sum(axis=1).max()) + 1, int(np.diff(edges).max())
    work = work_for(size, rows)
    weights = np.zeros((len(present), 2, advice.shape[1]))
    _fit(advice, outcomes, edges, present, wanted, levels, work, weights)
    return weights


@kernel
def _fit(
    advice: np.ndarray,
    outcomes: np.ndarray,
    edges: np.ndarray,
    present: np.ndarray,
    wanted: np.ndarray,
    levels: np.ndarray,
    work: Work,
    weights: np.ndarray,
) -> None:
    for stretch in range(len(edges) - 1):
        start, end = edges[stretch], edges[stretch + 1]
        x, y = advice[start:end], outcomes[start:end]
        count = enlist(x, y, present[stretch], work.enlisted)
        for kind in range(2):
            if not wanted[stretch, kind]:
                continue
            convex, found, gap = kind == 0, weights[stretch, kind], 0.0
            found[work.enlisted[0]] = 1.0
            if _pose(x, y, count, convex, work):
                if not convex:
                    _orthogonalise(len(y), count, work)
                gap = minimise(len(y), count, convex, levels[stretch], work)
                _recover(count, convex, work, found)
            if not gap <= LARGEST_GAP:
                found[0] = np.nan


@inline
def _pose(x: np.ndarray, y: np.ndarray, count: int, convex: bool, work: Work) -> bool:
    """Whether there is anything to fit, which a perfect expert leaves not."""
    anchor = work.enlisted[0]
    for j in range(count + 1):
        column, size, expert = work.columns[j], 0.0, work.enlisted[j if j < count else 0]
        for row in range(len(y)):
            value = x[row, expert] if j < count else y[row]
            column[row] = value - x[row, anchor] if j or convex else value
            size += abs(x[row, expert] - y[row]) if convex else abs(column[row])
        work.sizes[j] = size / len(y)
        scale = len(y) / size if size > 0 else 0.0
        for row in range(len(y)):
            column[row] *= scale
    for j in range(count):
        work.shares[j] = work.sizes[count] / work.sizes[j] if convex and work.sizes[j] else 0.0
    return work.sizes[count] > 0


@inline
def _orthogonalise(rows: int, count: int, work: Work) -> None:
    """Gram-Schmidt, since experts are nearly collinear. A dependent column becomes zero."""
    for j in range(count):
        column = work.columns[j]
        whole = dot(column, column, rows)
        for i in range(j):
            earlier = work.columns[i]
            part = work.triangle[j, i] = dot(column, earlier, rows) / rows
            for row in range(rows):
                column[row] -= part * earlier[row]
        left = dot(column, column, rows)
        scale = np.sqrt(rows / left) if left > DEPENDENT**2 * whole else 0.0
        work.triangle[j, j] = scale
        for row in range(rows):
            column[row] *= scale


@inline
def _recover(count: int, convex: bool, work: Work, found: np.ndarray) -> None:
    """The weights of the experts themselves."""
    best, total = work.best, 0.0
    for j in range(count - 1, -1, -1):
        if not convex:
            best[j] *= work.triangle[j, j]
            for i in range(j):
                best[i] -= work.triangle[j, i] * best[j]
        weight = best[j] * work.sizes[count] / work.sizes[j] if work.sizes[j] else 0.0
        found[work.enlisted[j]] = weight if j or convex else 1 + weight - total
        total += weight
    for j in range(count if convex else 0):
        found[work.enlisted[j]] /= total
