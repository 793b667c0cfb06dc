"""The intervals around given forecasts, in plain NumPy: one series, one level, dictionaries."""

from collections import defaultdict
from statistics import NormalDist

import numpy as np

CYCLES = [
    (7, 7),
    (12, 12),
    (24, 24),
    (48, 24),
    (52, 12),
    (52, 13),
    (168, 7),
    (365.25, 12),
    (8766, 12),
]
MEMORIES = np.array([10, 100, 1000])


class Context:
    def __init__(self, confirmed=0.0):
        self.counts, self.means = defaultdict(float), defaultdict(float)
        self.count, self.mean, self.claimed, self.confirmed = 0.0, 0.0, 3.0, confirmed

    def effect(self, cell):
        return (self.means[cell] - self.mean) / (self.mean + 1e-9)

    def claim(self, cell):
        return self.effect(cell) * self.counts[cell] / (self.counts[cell] + 4)

    def factor(self, cell):
        trust = np.interp(self.confirmed / self.claimed, [1 / 6, 5 / 6], [0, 1])
        if trust == 0:
            return 1.0
        doubt = min(1 + self.claim(cell), 1) + 20 * (1 / trust - 1)
        return 1 + self.effect(cell) * self.counts[cell] / (self.counts[cell] + doubt)

    def learn(self, cell, claim, ratio, weight):
        ratio = min(ratio, 6 * max(1 + claim, 1))
        self.counts[cell] = min(self.counts[cell] + weight, 200)
        self.means[cell] += (ratio - self.means[cell]) * weight / self.counts[cell]
        self.count = min(self.count + weight, 2000)
        self.mean += (ratio - self.mean) * weight / self.count
        self.claimed += weight * (claim**2 / (1 + claim) - self.claimed / 2000)
        self.confirmed += weight * (
            claim / (1 + claim) * (ratio / self.mean - 1) - self.confirmed / 2000
        )


class Intervals:
    def __init__(self, level):
        self.allowed = 1 - level / 100
        self.normal = NormalDist().inv_cdf(1 - self.allowed / 2) * np.sqrt(np.pi / 2)
        self.contexts = [Context() for _ in range(11)] + [Context(confirmed=3.0)]
        self.width = self.skew = self.lag = self.learned = self.negative = self.large = 0.0
        self.restart()

    def restart(self):
        self.sizes, self.wild, self.faint = np.zeros(3), [], 0
        self.seen = self.level = self.swing = self.spread = self.surge = 0.0

    def issue(self, forecast, advice, time, horizon):
        usual, distances = self.sizes.mean(), abs(advice - forecast)
        reach = 3 * (usual + self.spread) or 10.001 * np.quantile(distances, 0.5, method="lower")
        near = distances <= reach
        spread = distances[near].mean() if near.mean() >= 0.5 else reach
        least, gap = usual / 1000, forecast - self.level
        discord = min((spread + least) / (self.spread + least), 5) if usual else 1
        shares = [(1 + gap / (abs(gap) + self.swing + least)) / 2, discord / (1 + discord)]
        cells = [int((time + 0.001) % p / p * n) for p, n in CYCLES]
        cells += [int(share * 6.999) for share in shares] + [horizon]
        pairs, presumed = list(zip(self.contexts, cells, strict=True)), (3 + discord) / 4

        error = usual * presumed * np.prod([context.factor(cell) for context, cell in pairs])
        error = max(error, self.surge * (len(self.wild) > 2)) * (1 + 1 / (self.seen + 1))
        half = (error if self.seen else 3 * spread) * self.normal * np.exp(self.width)
        bounds = forecast + half * np.array([-np.exp(-self.skew), np.exp(self.skew)])
        if not (self.negative or advice.min() < 0):
            bounds = bounds.clip(0, np.inf if self.large or advice.max() > 1 else 1)
        claims = [context.claim(cell) for context, cell in pairs]
        settled, then = self.sizes[-1] * presumed, self.learned
        return bounds, (forecast, advice, pairs, claims, presumed, settled, spread, then)

    def learn(self, bounds, note, outcome):
        forecast, advice, pairs, claims, presumed, settled, spread, then = note
        self.lag, self.learned = max(self.learned - then, self.lag - 0.1), self.learned + 1
        factors = np.array([context.factor(cell) for context, cell in pairs])
        error, factor = abs(outcome - forecast), factors.prod()
        if self.is_accident(error, factor):
            return
        if settled:
            for (context, cell), claim, rest in zip(pairs, claims, factor / factors, strict=True):
                weight = min(4 * rest, 1) / np.sqrt(1 + self.lag)
                context.learn(cell, claim, error / settled / rest, weight)
            self.calibrate(int(outcome < bounds[0]), int(outcome > bounds[1]), min(4 * factor, 1))
        self.follow(error / presumed / factor, min(4 * factor, 1), forecast, spread)
        self.negative = max(self.negative - 1, 0) + 200 * (min(outcome, *advice) < 0)
        self.large = max(self.large - 1, 0) + 200 * (max(outcome, *advice) > 1)

    def is_accident(self, error, factor):
        usual = self.sizes.mean()
        self.wild.append(error > 10 * usual * max(factor, 1) > 0)
        if not any(self.wild[-3:] if len(self.wild) > 3 else self.wild[-1:]):
            self.wild = []
        is_faint = 1e-9 * usual < error < self.sizes[-1] / 10 and not self.wild
        self.faint = self.faint + 1 if is_faint else 0
        if self.wild:
            self.surge += (error - self.surge) / min(len(self.wild), 10)
        if max(len(self.wild), self.faint) > np.clip(self.learned / 2, 2, 1000):
            self.restart()
        return len(self.wild) > 1 and self.seen >= 20

    def calibrate(self, below, above, weight):
        pace = max(0.25 / np.sqrt(self.learned + 10), 0.003)
        slowness = np.sqrt(self.allowed * (1 - self.allowed)) / pace + 4 * self.allowed * self.lag
        self.width = np.clip(
            self.width + weight * (below + above - self.allowed) / slowness, -3, 12
        )
        self.skew = np.clip(self.skew + weight * (above - below) / 4 / slowness, -1.5, 1.5)

    def follow(self, error, weight, forecast, spread):
        if self.seen >= 10 and (usual := self.sizes.mean()):
            error, reach = min(error, 10 * usual), 10 * (self.swing + usual)
            forecast = np.clip(forecast, self.level - reach, self.level + reach)
        self.seen += weight
        self.sizes += (error - self.sizes) * weight / np.minimum(self.seen, MEMORIES)
        count = np.clip(self.seen, 1, 100)
        self.level += (forecast - self.level) / count
        self.swing += (abs(forecast - self.level) - self.swing) / count
        self.spread += (spread - self.spread) / count


def bounds_of(forecasts, advice, outcomes, level, block=1):
    """Row t is for time t. Each `block` of rows is issued at once, and then learned."""
    state, bounds = Intervals(level), []
    for start in range(0, len(outcomes), block):
        times = range(start, min(start + block, len(outcomes)))
        issued = [state.issue(forecasts[t], advice[t], t, t - start) for t in times]
        for t, (pair, note) in zip(times, issued, strict=True):
            bounds.append(pair)
            state.learn(pair, note, outcomes[t])
    return np.array(bounds)
