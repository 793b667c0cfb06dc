"""Plain twins of the rules for games, and equilibria checked from their definitions."""

import itertools

import numpy as np
from scipy.optimize import linprog
from scipy.special import logsumexp, softmax


def predictive_weights(losses):
    credit = regret = np.zeros(losses.shape[1])
    played = []
    for loss in losses:
        hope = np.maximum(credit + regret, 0)
        played.append(hope / hope.sum() if hope.any() else np.full(len(loss), 1 / len(loss)))
        regret = played[-1] @ loss - loss
        credit = np.maximum(credit + regret, 0)
    return np.array(played)


def optimistic_weights(losses):
    """Optimistic Hedge at the adaptive rate. The first round must not be constant."""
    size = losses.shape[1]
    played, gap = [np.full(size, 1 / size)], losses[0].mean() - losses[0].min()
    for t in range(1, len(losses)):
        eta, change = np.log(size) / gap, losses[t] - losses[t - 1]
        played.append(softmax(-eta * (losses[:t].sum(axis=0) + losses[t - 1])))
        gap += played[-1] @ change + logsumexp(-eta * change, b=played[-1]) / eta
    return np.array(played)


def value_by_linear_program(payoffs, method="highs"):
    rows, columns = payoffs.shape
    found = linprog(
        c=np.append(np.zeros(rows), -1),
        A_ub=np.column_stack([-payoffs.T, np.ones(columns)]),
        b_ub=np.zeros(columns),
        A_eq=[np.append(np.ones(rows), 0)],
        b_eq=[1],
        bounds=[(0, None)] * rows + [(None, None)],
        method=method,
    )
    return -found.fun


def best_deviation(payoffs, distribution, swap):
    """The most that a player gains by a fixed action, or with `swap` by any map of actions."""
    best = 0.0
    for player, size in enumerate(distribution.shape):
        constant = ([action] * size for action in range(size))
        for mapping in itertools.product(range(size), repeat=size) if swap else constant:
            deviated = np.take(payoffs[player], mapping, axis=player)
            best = max(best, (distribution * (deviated - payoffs[player])).sum())
    return best
