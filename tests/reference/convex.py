"""Gradient descent and MetaGrad on a simplex, a ball and a box, written from the formulas.

Each learner is a generator: it yields a point, and is sent the gradient there.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize


class Simplex(NamedTuple):
    start: np.ndarray
    diameter: float = np.sqrt(2)

    def flat(self, g):
        return g - g.mean()

    def lowest(self, g):
        return g.min()

    def nearest(self, y):
        ranked = np.sort(y)[::-1]
        levels = (ranked.cumsum() - 1) / np.arange(1, len(y) + 1)
        return np.maximum(y - levels[ranked > levels][-1], 0)

    def nearest_in(self, metric, y):
        """The shortest point in the hull of the corners seen from y, by least squares."""
        corners = np.linalg.cholesky(metric).T @ (np.eye(len(y)) - y[:, None])
        system = np.vstack([corners / (np.abs(corners).max() or 1), np.ones(len(y))])
        shares = optimize.nnls(system, np.eye(len(y) + 1)[-1])[0]
        return shares / shares.sum()


class Box(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    start = property(lambda self: (self.low + self.high) / 2)
    diameter = property(lambda self: np.linalg.norm(self.high - self.low))

    def flat(self, g):
        return g

    def lowest(self, g):
        return np.minimum(self.low * g, self.high * g).sum()

    def nearest(self, y):
        return np.clip(y, self.low, self.high)

    def nearest_in(self, metric, y):
        root = np.linalg.cholesky(metric).T
        return optimize.lsq_linear(root, root @ y, (self.low, self.high), "bvls", tol=1e-15).x


class Ball(NamedTuple):
    start: np.ndarray
    radius: float

    diameter = property(lambda self: 2 * self.radius)

    def flat(self, g):
        return g

    def lowest(self, g):
        return self.start @ g - self.radius * np.linalg.norm(g)

    def nearest(self, y):
        return self.start + (y - self.start) / max(1, np.linalg.norm(y - self.start) / self.radius)

    def nearest_in(self, metric, y):
        if np.linalg.norm(y - self.start) <= self.radius:
            return y
        values, vectors = np.linalg.eigh(metric)
        pull = values * (vectors.T @ (y - self.start))

        def excess(multiplier):
            return np.linalg.norm(pull / (values + multiplier)) - self.radius

        multiplier = optimize.brentq(excess, 0, np.linalg.norm(pull) / self.radius, xtol=1e-15)
        return self.start + vectors @ (pull / (values + multiplier))


def descent(domain, eta=None):
    w, squares = domain.start, 0.0
    while True:
        g = domain.flat((yield w))
        squares += g @ g
        if squares:
            w = domain.nearest(w - (eta or domain.diameter / np.sqrt(2 * squares)) * g)


def _newton(domain, u, outer, eta, x, g, sigma):
    metric = np.eye(len(g)) / sigma**2 + 2 * eta**2 * outer
    return domain.nearest_in(metric, u - eta * (1 - 2 * x) * np.linalg.solve(metric, g))


def metagrad_fixed(domain, rounds, limit=1.0, sigma=1.0):
    i = np.arange(np.ceil(np.log2(rounds) / 2) + 1)
    etas, z = 2**-i / (5 * limit), -np.log((i + 1) * (i + 2))
    points, outer = np.tile(domain.start, (len(i), 1)), 0
    while True:
        v = etas * np.exp(z - z.max())
        w = v @ points / v.sum()
        g = yield w
        outer = outer + np.outer(g, g)
        for n, eta in enumerate(etas):
            x = eta * (w - points[n]) @ g
            z[n] += x - x * x
            points[n] = _newton(domain, points[n], outer, eta, x, g, sigma)


def metagrad(domain, sigma=1.0):
    running = {}  # rate -> weight, point, summed outer products
    unit = largest = clipped = ratios = at_reset = 0.0
    while True:
        v = np.array([eta * weight for eta, (weight, _, _) in running.items()])
        w = v @ [u for _, u, _ in running.values()] / v.sum() if running else domain.start
        g = domain.flat((yield w))
        reach = max(w @ g - domain.lowest(g), -w @ g - domain.lowest(-g))
        if reach < 1e-14 * largest or not g.any():
            continue
        unit, before, largest = unit or reach * np.sqrt(2), largest, max(largest, reach)
        clipped, ratios = clipped + min(reach, before), ratios + reach / largest
        moved = {}
        for eta, (weight, u, outer) in running.items():
            x, outer = eta * (w - u) @ g, outer + np.outer(g, g)
            cut = x * before / largest
            u = _newton(domain, u, outer, eta, x, g, sigma) if eta * largest <= 0.5 else None
            moved[eta] = weight * np.exp(cut - cut * cut), u, outer
        total = [sum(entry[0] for entry in entries.values()) for entries in (running, moved)]
        moved = {eta: (p * total[0] / total[1], u, m) for eta, (p, u, m) in moved.items()}
        grid = 2.0 ** np.arange(-80, 2) / unit
        grid = grid[(grid >= 0.5 / (largest + clipped)) & (grid <= 0.5 / largest)][-16:]
        running = {eta: moved.get(eta, (1.0, domain.start, 0)) for eta in grid}
        if largest > at_reset * ratios:
            at_reset, running = largest, {eta: (1.0, u, m) for eta, (_, u, m) in running.items()}


def points_of(learner, gradient, rounds):
    """The points that a learner plays against `gradient(point, round)`."""
    points = [next(learner)]
    for t in range(rounds - 1):
        points.append(learner.send(np.asarray(gradient(points[-1], t), float)))
    return np.array(points)
