"""Portfolio rules as loops over days, written from the formulas."""

import numpy as np
from scipy import optimize

from tests.reference.convex import Simplex


def exponentiated_gradient(relatives, eta=0.05):
    weights = np.empty_like(relatives)
    w = np.full(relatives.shape[1], 1 / relatives.shape[1])
    for t, x in enumerate(relatives):
        weights[t] = w
        w = w * np.exp(eta * x / (w @ x))
        w /= w.sum()
    return weights


def online_newton_step(relatives, beta=1.0, delta=0.125):
    weights, size = np.empty_like(relatives), relatives.shape[1]
    simplex, metric = Simplex(np.full(size, 1 / size)), np.eye(size)
    w, b = simplex.start, np.zeros(size)
    for t, x in enumerate(relatives):
        weights[t] = w
        g = x / (w @ x)
        metric += np.outer(g, g)
        b += (1 + 1 / beta) * g
        w = simplex.nearest_in(metric, delta * np.linalg.solve(metric, b))
    return weights


def universal(relatives, portfolios):
    weights, shares = np.empty_like(relatives), np.ones(len(portfolios))
    for t, x in enumerate(relatives):
        shares /= shares.sum()
        weights[t] = shares @ portfolios
        shares *= portfolios @ x
    return weights


def wealth(relatives, weights, costs=0.0):
    """Keeps the books in money: the fee is what makes the trades balance."""
    cash, holdings, closes = 1.0, np.zeros(relatives.shape[1]), []
    for x, w in zip(relatives, weights, strict=True):
        total = cash + holdings.sum()

        def surplus(invested, w=w, total=total, holdings=holdings):
            return total - invested - costs * np.abs(invested * w - holdings).sum()

        cash, holdings = 0.0, optimize.brentq(surplus, 0, total, xtol=1e-300) * w * x
        closes.append(holdings.sum())
    return np.array(closes)
