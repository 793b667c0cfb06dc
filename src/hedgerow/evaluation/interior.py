"""Mehrotra's primal-dual interior-point method, for the linear program of one pinball fit.

A residual is split as `above - below`, and its loss is the largest `slope * residual` over the
slopes from level - 1 to level. Slopes that no change of weights can profit from give a lower bound
on the loss, and the gap to that bound certifies the fit.
"""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmax, inline
from hedgerow.rules.helpers.quadratic import dot

AIMED_GAP = 1e-10  # as a share of the loss
_NO_LOSS = 1e-4  # of the best expert's; below this, gaps are shares of that much
_MOST_STEPS = 200
_TO_THE_EDGE = 0.999
_TILE = 256  # rows whose products are summed at a time, so that they stay in the cache


class Work(NamedTuple):
    enlisted: np.ndarray
    columns: np.ndarray  # one for each expert, and then the target
    sizes: np.ndarray  # what each was divided by
    shares: np.ndarray  # convex weights satisfy shares . weights = 1
    triangle: np.ndarray  # from making the columns orthogonal
    factor: np.ndarray  # Cholesky's, of the Newton system, with reciprocals on the diagonal
    # Pairs whose products go to zero: `above`, `below`, and any convex weights; and their slacks.
    primal: np.ndarray
    dual: np.ndarray
    primal_move: np.ndarray
    dual_move: np.ndarray
    aim: np.ndarray  # the change that a step seeks in each product
    # By row.
    residual: np.ndarray
    stiffness: np.ndarray
    spare: np.ndarray
    # By expert.
    weights: np.ndarray
    best: np.ndarray
    imbalance: np.ndarray  # how far the slopes are from proving their bound
    moves: np.ndarray  # the free move of the weights, and that which restores their sum


def work_for(size: int, rows: int) -> Work:
    """Room for `size` columns, the target included, of so many `rows`."""
    shapes: dict[str, Any] = {"columns": (size, rows), "moves": (2, size)}
    shapes |= dict.fromkeys(("triangle", "factor"), (size, size))
    shapes |= dict.fromkeys(("primal", "dual", "primal_move", "dual_move", "aim"), 2 * rows + size)
    shapes |= dict.fromkeys(("residual", "stiffness", "spare"), rows)
    arrays = (np.empty(shapes.get(name, size)) for name in Work._fields[1:])
    return Work(np.empty(size, np.int64), *arrays)


@inline
def minimise(rows: int, count: int, convex: bool, level: float, work: Work) -> float:
    """Leave the weights in `work.best`, and return their gap."""
    primal, dual, primal_move, dual_move = work.primal, work.dual, work.primal_move, work.dual_move
    pairs, least = 2 * rows + (count if convex else 0), np.inf
    price = _start(rows, count, convex, level, work)  # the multiplier of the weights' sum
    for _ in range(_MOST_STEPS):
        loss, gap = _assess(rows, count, convex, level, price, work)
        loss = fmax(loss, _NO_LOSS * rows * level * (1 - level))
        if gap / loss < least:
            least = gap / loss
            for j in range(count):
                work.best[j] = work.weights[j]
        products = dot(primal, dual, pairs)
        if least <= AIMED_GAP or not products > 1e-3 * AIMED_GAP * loss:
            break
        _factorise(rows, count, convex, work)
        for k in range(pairs):
            work.aim[k] = -primal[k] * dual[k]
        price_move, forth, back = 0.0, 0.0, 0.0
        for is_trial in (True, False):
            price_move = _direct(rows, count, convex, work)
            forth, back = _reach(primal, primal_move, pairs), _reach(dual, dual_move, pairs)
            if is_trial:  # The further it gets, the less the real step needs to keep to the centre.
                left = 0.0
                for k in range(pairs):
                    left += (primal[k] + forth * primal_move[k]) * (dual[k] + back * dual_move[k])
                centre = (left / products) ** 3 * products / pairs
                bend = forth * back if forth * back < 0.01 else 1.0
                for k in range(pairs):
                    work.aim[k] += centre - bend * primal_move[k] * dual_move[k]
        for k in range(pairs):
            primal[k] += forth * primal_move[k]
            dual[k] += back * dual_move[k]
        for j in range(count):
            work.weights[j] += forth * work.moves[0, j]
        price += back * price_move
    return least


@inline
def _start(rows: int, count: int, convex: bool, level: float, work: Work) -> float:
    total, slack = 0.0, level * (1 - level)
    for j in range(count):
        total += work.shares[j]
    for j in range(count):
        work.weights[j] = work.primal[2 * rows + j] = 1 / total if convex else 0.0
        work.dual[2 * rows + j] = slack * np.sqrt(rows) * total
    _subtract(work.columns[count], work.weights, rows, count, work, work.residual)
    for row in range(rows):
        work.primal[row] = fmax(work.residual[row], 0.0) + (1 - level)
        work.primal[rows + row] = fmax(-work.residual[row], 0.0) + level
        work.dual[row], work.dual[rows + row] = level, 1 - level
    return -work.dual[2 * rows] if convex else 0.0


@inline
def _subtract(
    target: np.ndarray, weights: np.ndarray, rows: int, count: int, work: Work, left: np.ndarray
) -> None:
    for row in range(rows):
        left[row] = target[row]
    for j in range(count):
        column, weight = work.columns[j], weights[j]
        for row in range(rows):
            left[row] -= weight * column[row]


@inline
def _assess(
    rows: int, count: int, convex: bool, level: float, price: float, work: Work
) -> tuple[float, float]:
    """The loss, and by how much it may exceed the least."""
    target, residual, slopes, loss = work.columns[count], work.residual, work.spare, 0.0
    _subtract(target, work.weights, rows, count, work, residual)
    for row in range(rows):
        slopes[row] = level - work.dual[row]
        loss += residual[row] * (level - (residual[row] < 0))
    gap = loss - dot(target, slopes, rows) - price
    for j in range(count):
        held = price * work.shares[j] + work.dual[2 * rows + j] if convex else 0.0
        work.imbalance[j] = dot(work.columns[j], slopes, rows) + held
        gap += abs(work.imbalance[j]) * (abs(work.weights[j]) + loss / rows)
    return loss, gap


@inline
def _factorise(rows: int, count: int, convex: bool, work: Work) -> None:
    factor, stiffness, primal, dual = work.factor, work.stiffness, work.primal, work.dual
    below, below_slack = primal[rows:], dual[rows:]
    for row in range(rows):
        crossed = primal[row] * below_slack[row] + below[row] * dual[row]
        stiffness[row] = dual[row] * below_slack[row] / crossed
    for i in range(count):
        for j in range(i + 1):
            factor[i, j] = 0.0
    for first in range(0, rows, _TILE):
        size, scales = min(_TILE, rows - first), stiffness[first:]
        for i in range(count):
            column = work.columns[i][first:]
            for row in range(size):
                work.spare[row] = scales[row] * column[row]
            for j in range(i + 1):
                factor[i, j] += dot(work.spare, work.columns[j][first:], size)
    # Moves keep the weights' sum, so a penalty on it changes none, and makes the system regular.
    penalty = 0.0
    for i in range(count):
        penalty = fmax(penalty, factor[i, i])
    for i in range(count):
        line = factor[i]
        line[i] += dual[2 * rows + i] / primal[2 * rows + i] if convex else 0.0
        for j in range(i + 1):
            entry = line[j] + penalty * work.shares[i] * work.shares[j]
            left = entry - dot(line, factor[j], j)
            if j < i:
                line[j] = left * factor[j, j]
            else:
                line[i] = 1 / np.sqrt(left) if left > 1e-15 * entry else 0.0


@inline
def _direct(rows: int, count: int, convex: bool, work: Work) -> float:
    """Newton's moves towards `work.aim`. Returns that of the price."""
    above, above_slack, above_aim = work.primal, work.dual, work.aim
    below, below_slack, below_aim = above[rows:], above_slack[rows:], above_aim[rows:]
    wanted = work.primal_move  # free until the last loop
    above_slack_move, below_slack_move = work.dual_move, work.dual_move[rows:]
    pull, move, restoring = work.spare, work.moves[0], work.moves[1]
    for row in range(rows):
        shift = below_aim[row] / below_slack[row] - above_aim[row] / above_slack[row]
        wanted[row] = work.residual[row] - above[row] + below[row] + shift
        pull[row] = work.stiffness[row] * wanted[row]
    for j in range(count):
        move[j] = dot(work.columns[j], pull, rows) + work.imbalance[j]
        move[j] += work.aim[2 * rows + j] / work.primal[2 * rows + j] if convex else 0.0
        restoring[j] = work.shares[j]
    for k in range(2 if convex else 1):
        _solve(work.factor, count, work.moves[k])
    price_move = 0.0
    if convex:
        price_move = -dot(work.shares, move, count) / dot(work.shares, restoring, count)
        for j in range(count):
            k = 2 * rows + j
            move[j] = work.primal_move[k] = move[j] + price_move * restoring[j]
            work.dual_move[k] = (work.aim[k] - work.dual[k] * move[j]) / work.primal[k]
    _subtract(wanted, move, rows, count, work, pull)
    for row in range(rows):
        slope = work.stiffness[row] * pull[row]
        above_slack_move[row], below_slack_move[row] = -slope, slope
    for k in range(2 * rows):
        work.primal_move[k] = (work.aim[k] - work.primal[k] * work.dual_move[k]) / work.dual[k]
    return price_move


@inline
def _solve(factor: np.ndarray, count: int, values: np.ndarray) -> None:
    for i in range(count):
        values[i] = (values[i] - dot(factor[i], values, i)) * factor[i, i]
    for i in range(count - 1, -1, -1):
        values[i] *= factor[i, i]
        for j in range(i):
            values[j] -= factor[i, j] * values[i]


@inline
def _reach(values: np.ndarray, moves: np.ndarray, size: int) -> float:
    """How much of the moves, all at most, keeps the values positive."""
    step = 1 / _TO_THE_EDGE
    for k in range(size):
        if values[k] + step * moves[k] < 0:
            step = -values[k] / moves[k]
    return step * _TO_THE_EDGE
