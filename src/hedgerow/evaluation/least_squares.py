"""The best convex and linear weights under square loss, for many series in one compiled pass.

Each series is reduced to its Gram matrix and solved by the active-set method of Lawson and Hanson.
It is posed in differences from its best expert, so that data far from zero lose no digits.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import inline, kernel
from hedgerow.rules.helpers.quadratic import dot

DEPENDENT = 3e-7  # a column that lies this close to the span of the others adds only rounding noise
_TILE = 128  # rows that are transposed at a time, so that their products vectorise
_FLAT = 1e-11  # a scaled slope below this is rounding noise


class _Work(NamedTuple):
    enlisted: np.ndarray  # the columns of the experts that take part in this series
    tile: np.ndarray
    moments: np.ndarray
    gram: np.ndarray  # the problem: minimise u . gram u / 2 - target . u
    target: np.ndarray
    solution: np.ndarray
    active: np.ndarray  # the variables that are free to differ from zero, in the factor's order
    factor: np.ndarray  # Cholesky factor of their part of `gram`
    trial: np.ndarray
    tried: np.ndarray


def least_squares_weights(
    advice: np.ndarray,
    outcomes: np.ndarray,
    edges: np.ndarray,
    present: np.ndarray,
    wanted: np.ndarray,
) -> np.ndarray:
    """(stretches, 2, experts): the best convex and the best linear weights. Nothing may be missing.

    `present[i]` marks the experts of the rows `edges[i]:edges[i + 1]`, and `wanted[i]` which of the
    two fits to make. All other weights are 0.
    """
    size = int(present.sum(axis=1).max()) + 1
    work = _Work(
        enlisted=np.empty(size, np.int64),
        tile=np.empty((size, _TILE)),
        moments=np.empty((size, size)),
        gram=np.empty((size, size)),
        target=np.empty(size),
        solution=np.empty(size),
        active=np.empty(size, np.int64),
        factor=np.empty((size, size)),
        trial=np.empty(size),
        tried=np.empty(size, np.bool_),
    )
    weights = np.zeros((len(present), 2, advice.shape[1]))
    _fit(advice, outcomes, edges, present, wanted, work, weights)
    return weights


@kernel
def _fit(
    advice: np.ndarray,
    outcomes: np.ndarray,
    edges: np.ndarray,
    present: np.ndarray,
    wanted: np.ndarray,
    work: _Work,
    weights: np.ndarray,
) -> None:
    for stretch in range(len(edges) - 1):
        start, end = edges[stretch], edges[stretch + 1]
        x, y = advice[start:end], outcomes[start:end]
        count = enlist(x, y, present[stretch], work.enlisted)
        if count == 0:
            continue
        _take_moments(x, y, count, work)
        for kind in range(2):
            if not wanted[stretch, kind]:
                continue
            convex, found = kind == 0, weights[stretch, kind]
            _pose(count, convex, work)
            _minimise(count, convex, work)
            total = 0.0
            for j in range(count):
                total += work.solution[j]
            # A perfect anchor leaves nothing to fit, and every weight zero.
            scale = 1 / total if convex and total > 0 else 1.0
            rest = 0.0
            for j in range(1, count):
                found[work.enlisted[j]] = scale * work.solution[j]
                rest += scale * work.solution[j]
            own = scale * work.solution[0]
            found[work.enlisted[0]] = (own if total > 0 else 1.0) if convex else 1 + own - rest


@inline
def enlist(x: np.ndarray, y: np.ndarray, present: np.ndarray, enlisted: np.ndarray) -> int:
    """List the experts, with the best first: it is the anchor that the others are measured from."""
    count, least = 0, np.inf
    for k in range(len(present)):
        if present[k]:
            total = 0.0
            for row in range(len(y)):
                total += np.square(x[row, k] - y[row])
            enlisted[count] = k
            if total < least:
                least = total
                enlisted[count] = enlisted[0]
                enlisted[0] = k
            count += 1
    return count


@inline
def _take_moments(x: np.ndarray, y: np.ndarray, count: int, work: _Work) -> None:
    """The Gram matrix of: the anchor, the others less the anchor, the outcome less the anchor."""
    tile, moments = work.tile, work.moments
    for i in range(count + 1):
        for j in range(i + 1):
            moments[i, j] = 0.0
    for first in range(0, len(y), _TILE):
        rows = min(_TILE, len(y) - first)
        for row in range(rows):
            anchor = x[first + row, work.enlisted[0]]
            tile[0, row] = anchor
            for j in range(1, count):
                tile[j, row] = x[first + row, work.enlisted[j]] - anchor
            tile[count, row] = y[first + row] - anchor
        for i in range(count + 1):
            for j in range(i + 1):
                moments[i, j] += dot(tile[i], tile[j], rows)


@inline
def _pose(count: int, convex: bool, work: _Work) -> None:
    moments = work.moments
    anchor_loss = moments[count, count]
    for i in range(count):
        work.target[i] = anchor_loss if convex else moments[count, i]
        for j in range(i + 1):
            entry = moments[i, j]
            if convex:
                # Products of the experts' errors, plus a penalty on the weights' sum.
                entry = 2 * anchor_loss - (moments[count, i] if i else 0.0)
                entry += moments[i, j] - moments[count, j] if j else 0.0
            work.gram[i, j] = work.gram[j, i] = entry


@inline
def _minimise(count: int, non_negative: bool, work: _Work) -> None:
    """Free the variable with the steepest slope and solve again, until no slope is left."""
    for j in range(count):
        work.solution[j], work.tried[j] = 0.0, False
    size, flat = 0, _FLAT * np.sqrt(work.moments[count, count])
    for _ in range(30 * count):  # rounding alone could make the method cycle
        entering, steepest = -1, flat
        for j in range(count):
            if not work.tried[j] and work.gram[j, j] > 0:
                slope = work.target[j] - dot(work.gram[j], work.solution, count)
                slope = (slope if non_negative else abs(slope)) / np.sqrt(work.gram[j, j])
                if slope > steepest:
                    entering, steepest = j, slope
        if entering < 0:
            return
        work.tried[entering] = True
        size = _advance(_extend(entering, size, work), count, non_negative, work)


@inline
def _extend(variable: int, size: int, work: _Work) -> int:
    """Add a row to the Cholesky factor, unless the variable depends on those already in it."""
    row = work.factor[size]
    for i in range(size):
        known = dot(row, work.factor[i], i)
        row[i] = (work.gram[variable, work.active[i]] - known) / work.factor[i, i]
    left = work.gram[variable, variable] - dot(row, row, size)
    if left <= DEPENDENT**2 * work.gram[variable, variable]:
        return size
    row[size], work.active[size] = np.sqrt(left), variable
    return size + 1


@inline
def _advance(size: int, count: int, non_negative: bool, work: _Work) -> int:
    """Move to the optimum over the active variables, dropping each that reaches zero on the way."""
    solution, active, trial, factor = work.solution, work.active, work.trial, work.factor
    while True:
        for i in range(size):
            trial[i] = (work.target[active[i]] - dot(factor[i], trial, i)) / factor[i, i]
        for i in range(size - 1, -1, -1):
            trial[i] /= factor[i, i]
            for j in range(i):
                trial[j] -= factor[i, j] * trial[i]
        step, blocking = 1.0, -1
        for i in range(size):
            now = solution[active[i]]
            if non_negative and trial[i] < 0 and now <= step * (now - trial[i]):
                step, blocking = now / (now - trial[i]), i
        for i in range(size):
            solution[active[i]] += step * (trial[i] - solution[active[i]])
        if blocking < 0:
            return size
        solution[active[blocking]] = 0.0
        previous, size = size, blocking
        for i in range(blocking + 1, previous):
            size = _extend(active[i], size, work)
        if step > 0:
            for j in range(count):
                work.tried[j] = False
            for i in range(size):
                work.tried[active[i]] = True
