"""Squint, AdaNormalHedge, Adapt-ML-Prod and ridge, written from the formulas.

Each rule is a generator: it yields weights on any scale, and is sent the round's regrets.
"""

import numpy as np

_NODES, _SHARES = np.polynomial.legendre.leggauss(200)


def log_integral(regret, squares):
    """ln of Squint's integral, by quadrature."""
    eta = (_NODES + 1) / 4
    exponents = np.multiply.outer(regret, eta) - np.multiply.outer(squares, eta**2)
    top = exponents.max(axis=-1)
    return top + np.log(np.exp(exponents - top[..., None]) @ _SHARES / 4)


def squint(prior):
    total, squares = np.zeros((2, len(prior)))
    while True:
        r = yield prior * np.exp(log_integral(total, squares))
        total, squares = total + r, squares + r * r


def adanormalhedge(prior):
    total, sizes = np.zeros((2, len(prior)))
    while True:
        above, below = (np.maximum(total + step, 0) ** 2 / (3 * sizes + 3) for step in (1, -1))
        r = yield prior * np.exp(below) * np.expm1(above - below)
        total, sizes = total + r, sizes + np.abs(r)


def mlprod(prior):
    weights, squares, eta = prior, 0.0, 0.5
    while True:
        r = yield eta * weights
        squares = squares + r * r
        before, eta = eta, np.minimum(0.5, np.sqrt(np.log(len(prior)) / (1 + squares)))
        weights = (weights * (1 + before * r)) ** (eta / before)


def on_gradients(learner):
    """A learner of points on the simplex, as a rule."""
    point = next(learner)
    while True:
        point = learner.send(-(yield point))


def weights_of(rule, losses, prior, awake):
    """The weights that a rule plays, with confidences `awake`."""
    played, base = [], next(rule)
    for row, confidence in zip(losses, awake, strict=True):
        w = confidence * (base if base @ confidence > 0 else prior)
        played.append(w := w / w.sum())
        base = rule.send(confidence * (w @ row - row))
    return np.array(played)


def ridge(advice, outcomes, prior, penalty=None, horizon=1):
    """Forecasts from a fresh least-squares fit each round; a sleeper repeats the awake's mean."""
    shares = prior * ~np.isnan(advice)
    shares /= shares.sum(axis=1, keepdims=True)
    means = np.nansum(shares * advice, axis=1)
    filled = np.where(np.isnan(advice), means[:, None], advice)
    errors = (shares * (filled - outcomes[:, None]) ** 2).sum(axis=1)
    trust = np.sqrt(np.arange(1, len(errors) + 1) / errors.cumsum())
    if penalty:
        trust[:] = 1
    pull = np.diag(np.sqrt(np.full(len(prior), penalty) if penalty else 1 / prior))
    forecasts = []
    for t, row in enumerate(filled):
        known = slice(max(t - horizon + 1, 0))
        system = np.vstack([pull, trust[known, None] * filled[known]])
        targets = np.concatenate([pull @ prior, trust[known] * outcomes[known]])
        forecasts.append(row @ np.linalg.lstsq(system, targets)[0])
    return np.array(forecasts)
