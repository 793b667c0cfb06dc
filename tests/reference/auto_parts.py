"""A plain twin of each part of `auto`. Advice is an array with NaN for who sleeps or is left out.

Constants that the source names are read from it. The others stand at the top of their twin.
"""

from importlib import import_module
from statistics import NormalDist

import numpy as np

# The package's own attributes of these names are functions.
belief, clock, contexts, history, jury, screen, tracking = (
    import_module(f"hedgerow.forecasters.{name}")
    for name in (
        *("auto.belief", "auto.clock", "auto.contexts", "auto.history", "auto.jury"),
        *("auto.screen", "tracking"),
    )
)


def moved(mean, value, count, memory):
    share = 1 / min(count, memory)
    return (1 - share) * mean + share * value


def average(advice, weights):
    awake = ~np.isnan(advice)
    mean = np.average(advice[awake], weights=np.broadcast_to(weights, advice.shape)[awake])
    return np.clip(mean, advice[awake].min(), advice[awake].max())


def between(advice, low, high):
    return np.where((low <= advice) & (advice <= high), advice, np.nan)


class Clock:
    """A step is the outcomes that come between two forecasts."""

    def __init__(self):
        self.steps, self.has_issued = [0], False

    def issue(self):
        self.has_issued = True
        return sum(self.steps)

    def tick(self, issued):
        """The batch and the crowd."""
        self.steps += [0] * self.has_issued
        self.steps[-1] += 1
        self.has_issued, batch = False, max(self.steps[-2:])
        return batch, max(batch, 1 + clock._OVERLAP * (sum(self.steps[:-1]) - issued))


class Jury:
    POWER = 4

    def __init__(self, size):
        self.losses, self.ages = np.zeros((0, size)), np.zeros(0)

    def weights(self, prior):
        return prior / (jury.PRIOR_LOSS + self.ages @ self.losses) ** self.POWER

    def learn(self, losses, own, batch):
        self.losses = np.vstack([self.losses, np.where(np.isnan(losses), own, losses)])
        self.ages = np.append(self.ages * (1 - 1 / (jury.MEMORY * batch)), 1)


class Guard:
    def __init__(self, rate, prior):
        self.rate, self.prior = rate, np.divide(prior, np.sum(prior))
        self.regrets, self.crowds = np.zeros((0, len(prior))), np.zeros(0)

    def squares(self):
        return self.crowds @ np.square(self.regrets).max(axis=1)

    def weights(self):
        exponents = self.rate * self.regrets.sum(axis=0) / np.sqrt(self.squares() or 1)
        weights = self.prior * np.exp(exponents - exponents.max())
        return weights / weights.sum()

    def learn(self, loss, values, forecast, outcome, crowd, weight=1):
        regrets = weight * (loss.value(forecast, outcome) - loss.value(values, outcome))
        regrets[np.isclose(values, forecast, rtol=1e-14, atol=0)] = 0
        self.regrets = np.vstack([self.regrets, regrets])
        self.crowds = np.append(self.crowds, crowd)


class Regression:
    """Bayes' rule in full. Then all is forgotten of how the last `apart` covary with any other."""

    def __init__(self, memory, prior, apart=0):
        self.memory, self.prior = memory, np.diag(prior)
        self.mean, self.covariance = np.zeros(len(prior)), self.prior
        is_joint = np.arange(len(prior)) < len(prior) - apart
        self.kept = np.outer(is_joint, is_joint) | np.eye(len(prior), dtype=bool)

    def learn(self, x, residual, noise, batch):
        posterior = np.linalg.inv(np.linalg.inv(self.covariance) + np.outer(x, x) / noise)
        self.mean = self.mean + posterior @ x * residual / noise
        self.covariance = moved(posterior * self.kept, self.prior, np.inf, self.memory * batch)


class MLPoly:
    def __init__(self, size):
        self.regrets = np.zeros((1, size))

    def forecast(self, advice, voices):
        squares = np.square(self.regrets)
        rates = 1 / (squares.sum(axis=0) + (squares.max() or 1))
        weights = voices * rates * self.regrets.sum(axis=0).clip(0)
        return average(advice, weights if weights[~np.isnan(advice)].any() else voices)

    def learn(self, loss, advice, forecast, outcome, weight=1):
        regrets = np.nan_to_num(weight * loss.slope(forecast, outcome) * (forecast - advice))
        self.regrets = np.vstack([self.regrets, regrets])


class Contexts:
    """A feature's value is a number, a text, or None."""

    def __init__(self, features, experts):
        self.prior = [contexts._BIAS_PRIOR, *[contexts._EXPERT_PRIOR] * experts]
        self.seen, self.cells = [[] for _ in range(features)], {}
        self.slopes, self.precisions = np.zeros(features), np.full(features, 1.0)
        self.precisions /= contexts._GATE_PRIOR

    def place(self, values):
        return [self._cell(seen, value) for seen, value in zip(self.seen, values, strict=True)]

    def _cell(self, seen, value):
        if value is None:
            return None
        if not isinstance(value, str) and len(seen) >= contexts.BINS and np.ptp(seen):
            reach = contexts._FURTHEST * np.std(seen)
            value = np.clip(value, np.mean(seen) - reach, np.mean(seen) + reach)
        seen.append(value)
        if isinstance(value, str):
            return value if value in list(dict.fromkeys(seen))[: contexts.CELLS] else None
        score = (value - np.mean(seen)) / np.std(seen) if np.ptp(seen) else -np.inf
        return max(int(np.ceil(NormalDist().cdf(score) * contexts.BINS)) - 1, 0)

    def _model(self, feature, cell):
        fresh = Regression(contexts._MEMORY, self.prior, len(self.prior))
        return self.cells.setdefault((feature, cell), fresh)

    def gates(self):
        return np.clip(self.slopes / self.precisions - self.precisions**-0.5, 0, 1)

    def corrections(self, cells, advice, base, error):
        x = np.append(error, np.nan_to_num(advice - base))
        return np.array([self._model(*each).mean @ x for each in enumerate(cells)])

    def offset(self, cells, error):
        return self.gates() @ [self._model(*each).mean[0] * error for each in enumerate(cells)]

    def learn(self, cells, issued, advice, base, error, residual, batch, weight=1):
        x = np.append(error, np.nan_to_num(advice - base))
        noise = np.pi / 2 * error**2 * batch / weight
        gated = self.gates() * issued
        for f, cell in enumerate(cells):
            if cell is not None:
                others, model = base + np.delete(gated, f).sum(), self._model(f, cell)
                self.slopes[f] += issued[f] * residual(others) / noise
                self.precisions[f] += issued[f] ** 2 / noise
                model.learn(x, residual(others + model.mean @ x), noise, batch)


class Belief:
    NEW, FORESEEN_FALLS, SPARSE, SAME_UNIT, NEARER, WIDENING = 3, 2, 10, 0.9, 4, 2

    def __init__(self):
        self.log, self.window, self.age = [], 0, 0.0  # (window, miss, size, is a foreseen fall)
        self.seen = self.last = self.size = self.wary = self.repeats = 0
        self.reported, self.doubted = 0.0, [0.0]

    def of_late(self):
        """The largest miss, the largest median, and the most foreseen falls in a window."""
        log = np.array([(self.window, 0, 0, 0), *self.log], float)
        log = log[log[:, 0] >= self.window - 1]
        return *log[:, 1:3].max(axis=0), np.bincount(log[:, 0].astype(int), log[:, 3]).max()

    def is_new(self):
        return self.seen < self.NEW

    def dead(self, median, lowest, error):
        """Advice below this is that of a model which has stopped."""
        is_odd = self.size > belief._CLEAR * error and self.of_late()[2] < self.FORESEEN_FALLS
        limit = belief._DEAD * median
        return limit if abs(lowest) < limit and is_odd and not self.is_new() else -np.inf

    def expected(self, trusted, spread, error, is_never_negative):
        """The range of the outcomes that will be believed."""
        lowest, median, highest = np.nanmin(trusted), np.nanmedian(trusted), np.nanmax(trusted)
        (record, peak, _), size = self.of_late(), abs(median)
        scale, clear = max(record, spread), belief._CLEAR * error
        if scale == 0 and (median == 0 or self.seen):
            return -np.inf, np.inf
        usual = belief._ERRORS * error or np.inf
        reach = np.clip(usual, belief._FEWEST_RECORDS * scale, belief._RECORDS * scale)
        reach = max(reach, size if self.is_new() else size / 2)
        is_sparse = self.seen and self.last == 0
        least, most = lowest - reach, highest + reach * (self.SPARSE if is_sparse else 1)
        if self.is_new():
            return least, most
        if size > belief._LEAP * max(peak, record) > 0:
            return median - self.SAME_UNIT * size, median + self.SAME_UNIT * size
        if median > 0 and self.size > clear:
            far = belief._FEWEST_RECORDS * record
            floor = max(belief._DEAD * median, min(median / belief._FOLD, median - far))
            least = max(least, min(floor, lowest, median - record))
            if highest < self.size / belief._FOLD:
                most = min(most, max(belief._FOLD * highest, highest + belief._STUCK * error))
        elif is_never_negative:
            least = max(least, min(-clear, lowest, median - record))
        if np.nanmax(np.abs(trusted)) < belief._DEAD * self.size / 2 and not is_sparse:
            return max(least, -clear), min(most, highest + clear)
        return least, most

    def judge(self, advice, trusted, expected, outcome, error, batch):
        """Whether the outcome is believed. If so it is added."""
        median, (record, peak, _) = np.nanmedian(trusted), self.of_late()
        size, miss = abs(median), abs(outcome - median)
        has_leapt, is_settled = size > belief._LEAP * peak, not self.is_new()
        self.repeats = self.repeats + 1 if outcome == self.reported else 0
        doubts = [
            not expected[0] <= outcome <= expected[1],
            has_leapt and 0 < abs(outcome) < size / belief.DWARFED,
            not has_leapt
            and is_settled
            and self.repeats >= batch
            and miss > belief._STUCK * error > 0,
            self.wary and is_settled and miss > max(record, size / 2),
        ]
        is_foreseen = (np.abs(advice - outcome)[np.isnan(trusted)] < miss / self.NEARER).any()
        is_foreseen &= not (self.wary and outcome == self.doubted[-1])
        self.reported = outcome
        if any(doubts) and not is_foreseen:
            if not self.wary and outcome != self.doubted[-1]:
                self.log.append((self.window, min(self.WIDENING * record, miss), 0, 0))
            self.doubted.append(outcome)
            self.wary = batch
            return False
        self.wary, self.seen, self.last = max(self.wary - 1, 0), self.seen + 1, outcome
        self.size = moved(self.size, size, self.seen, belief._WINDOW * batch)
        self.age += 1 / batch
        if self.age > belief._WINDOW:
            self.window, self.age = self.window + 1, 0.0
        has_fallen = max(abs(outcome), abs(np.nanmin(advice))) < belief._DEAD * median
        self.log.append((self.window, miss, size, has_fallen))
        return True


class Screen:
    NEARER = 4

    def __init__(self, size):
        self.lead, self.leaders, self.wild = 0.0, np.zeros(size, bool), np.zeros(size)

    def trust(self, believed, advice, error):
        trusted = between(advice, *self._band(believed, advice, error))
        median = np.nanmedian(trusted)
        if not believed.is_new():
            self.wild += np.isnan(trusted) & (np.abs(advice - median) > abs(median) / 2)
        return trusted

    def _band(self, believed, advice, error):
        awake = np.sort(advice[~np.isnan(advice)])
        centre = np.median(awake)
        limit = max(screen._RECORDS * believed.of_late()[0], screen._ERRORS * error)
        is_alive = believed.dead(centre, awake[0], error) == -np.inf
        if np.ptp(awake) <= limit and is_alive and not self.lead:
            return -np.inf, np.inf
        is_split = np.abs(awake - centre).min() > limit and not believed.is_new()
        has_camps = len(awake) <= 2 or is_split
        scatter = np.quantile(np.abs(awake - centre), 0.5, method="higher") * (not has_camps)
        scatter *= screen._SCATTERS
        leads = (advice - centre)[self.leaders & ~np.isnan(advice)]
        lead = min(leads, key=abs, default=0.0)
        is_alike = self.lead and 1 / screen._ALIKE < lead / self.lead < screen._ALIKE
        is_far = abs(lead) > max(screen._ERRORS * error, scatter / screen._ALIKE)
        self.lead = lead if is_alike and is_far else 0.0
        if self.lead:
            return centre + lead - abs(lead) / 2, centre + lead + abs(lead) / 2
        if has_camps:
            centre = min(awake[::-1], key=lambda x: abs(x - believed.last))
            if believed.is_new():
                scatter = belief.DWARFED * abs(centre) or np.inf
        limit = max(limit, scatter) or belief.DWARFED * abs(centre)
        return max(centre - limit, believed.dead(centre, awake[0], error)), centre + limit

    def promote(self, advice, trusted, outcome, error):
        """Whether only experts who were left out foresaw the outcome. They then lead."""
        miss = abs(outcome - np.clip(outcome, np.nanmin(trusted), np.nanmax(trusted)))
        near = np.abs(advice - outcome) < miss / self.NEARER
        is_surprise, were_trusted = miss > screen._ERRORS * error > 0, ~np.isnan(trusted)
        is_near = abs(outcome - np.nanmedian(trusted)) < abs(self.lead) / screen._ALIKE
        if not is_surprise and is_near and self.leaders[were_trusted].mean() < 0.5:
            self.lead = 0.0
        if not (is_surprise and near.any()):
            return False
        self.leaders, self.lead = near, self.lead or outcome - np.nanmedian(trusted)
        return True

    def retrust(self, advice, trusted, outcome):
        half = abs(outcome - np.nanmedian(trusted)) / 2
        ends = np.append(trusted, [outcome - half, outcome + half])
        return between(advice, np.nanmin(ends), np.nanmax(ends))


class History:
    LEAST_ERROR, UNCLIPPED, LEAST_RATIO, LARGEST_RATIO = 0.01, 3, 0.02, 10

    def __init__(self):
        self.seen = self.error = self.spread = self.last = self.level = 0
        self.waits, self.ratios, self.counts = np.zeros(2), {}, {}

    def usual(self, horizon):
        least = self.spread * max(self.LEAST_ERROR, 1 / (1 + self.seen))
        return max(self.error, least) * self.ratios.get(horizon, 1)

    def expected(self, horizon, spread):
        usual = self.spread * self.ratios.get(horizon, 1)
        factor = moved(1, spread / usual, np.inf, 1 / history._DISAGREEMENT) if usual else 1
        return self.usual(horizon) * factor if self.usual(horizon) else spread

    def limits(self, advice):
        lowest, highest = np.nanmin(advice), np.nanmax(advice)
        if self.waits[0] or lowest < 0:
            return -np.inf, np.inf
        is_open = self.waits[1] or highest > 1
        return history._MARGIN * lowest, np.inf if is_open else 1 - history._MARGIN * (1 - highest)

    def features(self, horizon, forecast, spread):
        limit = history._LARGEST_FEATURE * max(self.usual(horizon), spread) * (self.seen > 0)
        change, persistence = np.clip([forecast - self.level, self.last - forecast], -limit, limit)
        return np.array([change, self.usual(horizon), persistence, spread])

    def add(self, horizon, advice, forecast, spread, outcome, batch):
        values = np.append(advice[~np.isnan(advice)], outcome)
        beyond = np.array([values.min() < 0, values.max() > 1])
        self.waits = (self.waits - 1).clip(0) + tracking._REMEMBERED * beyond
        self.seen, self.last = self.seen + 1, outcome
        self.level = moved(self.level, outcome, self.seen, history._LEVEL_MEMORY * batch)
        if not np.ptp(values):
            return
        error, ratio = abs(outcome - forecast), self.ratios.get(horizon, 1)
        if self.seen > self.UNCLIPPED and self.error:
            error = min(error, history._LARGEST_ERROR * self.usual(horizon))
        if batch > 1 and self.error:
            self.counts[horizon] = self.counts.get(horizon, history._HORIZON_PRIOR) + 1
            found = min(error / self.error, self.LARGEST_RATIO)
            found = moved(ratio, found, self.counts[horizon], history._HORIZON_MEMORY)
            self.ratios[horizon] = max(found, self.LEAST_RATIO)
        memory = history._SCALE_MEMORY * batch
        self.error = moved(self.error, error / ratio, self.seen, memory)
        self.spread = moved(self.spread, spread / ratio, self.seen, memory)
