"""The layer that series share, worked out afresh for each cutoff from the rows known by then.

Nothing is rounded to a grain, and no sum is carried: each is a weighted sum over rows.
"""

import zlib

import numpy as np

from hedgerow.forecasters.sharing import commons, guarded, lessons, members
from tests.reference import auto, auto_parts
from tests.reference.auto_parts import average

POWER, CONTEXT_POWER, CROWD_ROOT, STANDARD_ERRORS, LARGEST_STEP = 16, 8, 4, 2, 32
JURY_PRIOR, GUARD_PRIOR = np.array([1, 0.02]), [0.01, 0.01, 1]  # shared, own, and their verdict


def period_starts(cutoffs):
    """The places, among the sorted cutoffs, at which the weights are renewed."""
    places = [0]
    while places[-1] < len(cutoffs):
        places.append(places[-1] + max((places[-1] + 1) // commons._EVERY_CUTOFF, 1))
    return np.array(places[:-1])


def middle(advice, voices, width):
    """The mean of the quantile function over its middle `width`."""
    order = np.argsort(advice)[: np.count_nonzero(~np.isnan(advice))]
    edges = np.append(0, np.cumsum(voices[order])) / voices[order].sum()
    return np.diff(edges.clip((1 - width) / 2, (1 + width) / 2)) @ advice[order] / width


def context(value, cell):
    if value in range(lessons.CONTEXTS // 2):
        return lessons.CONTEXTS // 2 + value
    return (1 + zlib.crc32(value.encode())) % lessons.CONTEXTS if isinstance(value, str) else cell


def study(row):
    """Note what a row teaches, in units of its usual loss and error. False if it is nothing."""
    heavy = lessons._HEAVY if row.described[1] else lessons._HEAVY_AT_FIRST
    error = max(row.scale, abs(row.y - row.median) / heavy)
    if not (error and row.believed[0] <= row.y <= row.believed[1]):
        return False
    slopes = auto.slopes(row.loss, row.median, error)
    usual, balance = error * slopes.mean(), slopes.prod() / slopes.mean() ** 2

    def charges(forecasts):
        losses = np.minimum(row.loss.value(forecasts, row.y) / usual, lessons._WORST)
        return np.where(np.isnan(losses), losses[0], losses)

    row.expert_losses = charges(np.append(row.median, row.trusted))
    row.member_losses = charges(np.append(row.median, row.proposals))
    share = np.sqrt(balance) / max(error, np.abs(row.terms).max() / heavy)
    slope = 0 if np.isclose(row.own, row.y, 5e-14, 0) else row.loss.slope(row.own, row.y)
    step = -slope / usual * error**2 / balance
    row.x, row.target = share * row.terms, np.clip(share * step, -LARGEST_STEP, LARGEST_STEP)
    return True


def voices(losses, power):
    """`losses` are the median's and then each column's."""
    return ((losses[0] + commons._PRIOR_LOSS) / (losses[1:] + commons._PRIOR_LOSS)) ** power


class Fit:
    """What the `taught` rows say. `lengths` are the periods', in cutoffs."""

    def __init__(self, taught, lengths, size, priors):
        def stacked(name, *shape):
            return np.array([getattr(row, name) for row in taught]).reshape(len(taught), *shape)

        self.losses, self.targets = stacked("expert_losses", 1 + size), stacked("target")
        says = stacked("weight")
        self.contexts = [row.contexts for row in taught]
        periods, of_row = np.unique(stacked("period").astype(int), return_inverse=True)
        counts = np.bincount(of_row, says)
        crowd = np.maximum(counts / lengths[periods], 1)[of_row]
        missed = np.bincount(of_row, says * self.losses[:, 0])
        shock = (missed / counts / commons._SHOCK).clip(1)[of_row]
        age, root = len(periods) - 1 - of_row, crowd ** (1 / CROWD_ROOT)
        recent, lasting = (
            says * (1 - 1 / m) ** age / shock for m in (commons._RECENT, commons._LASTING)
        )

        self.voices = voices(recent * root / crowd @ self.losses, POWER)
        shares = voices(lasting * root / crowd @ stacked("member_losses", 5), POWER)
        shares *= priors.members ** (1 / (1 + len(periods) / commons._PRIOR_FADES))
        self.shares, self.weights = shares / shares.sum(), lasting / root

        x = stacked("x", lessons.FEATURES + size)
        seen = max(x[:, lessons.FEATURES :].any(axis=0).sum(), 1)
        penalty = np.diag(1 / np.append(priors.features, [commons._EXPERT_PRIOR / seen] * size))
        weighted = x.T * self.weights
        self.coefficients = np.linalg.solve(weighted @ x + penalty, weighted @ self.targets)

    def in_context(self, feature, context):
        """The factors on the voices, and the shift of the blend."""
        every = self.weights * [each[feature] is not None for each in self.contexts]
        here = self.weights * [each[feature] == context for each in self.contexts]
        rows = here.sum() + commons._PRIOR_ROWS
        tilt = voices(here @ self.losses, CONTEXT_POWER) / voices(
            every @ self.losses, CONTEXT_POWER
        )
        shift = here @ (self.targets - every @ self.targets / (every.sum() + 1)) / rows
        chance = STANDARD_ERRORS / np.sqrt(rows)
        return tilt ** (here.sum() / rows), shift - np.clip(shift, -chance, chance)

    def issue(self, row):
        row.contexts = list(map(context, row.features, row.cells))
        row.terms = np.append(row.described[1:], np.nan_to_num(row.trusted - row.own))
        tilted, blend = self.voices, row.own + self.coefficients @ row.terms
        in_blend = row.of_features * (
            1 - self.coefficients[lessons.FEATURES :] @ ~np.isnan(row.trusted)
        )
        for feature, each in enumerate(row.contexts):
            if each is not None:
                tilt, shift = self.in_context(feature, each)
                tilted, blend = tilted * tilt, blend + shift * row.scale
                in_blend += shift * row.scale
        weighted = middle(row.trusted, tilted, members._MIDDLE)
        row.proposals = np.array([row.median, row.own, weighted, np.clip(blend, *row.limits)])
        row.shared = average(row.proposals, self.shares)
        row.of_shared_features = self.shares @ [0, row.of_features, 0, in_blend]


class LastWord:
    def __init__(self, row):
        self.clock, self.jury = auto_parts.Clock(), auto_parts.Jury(2)
        self.guard = auto_parts.Guard(guarded._RATE, GUARD_PRIOR)

    def issue(self, row):
        both, row.issued = np.array([row.shared, row.own]), self.clock.issue()
        row.choices = np.append(both, average(both, self.jury.weights(JURY_PRIOR)))
        row.forecast = average(row.choices, self.guard.weights())
        offsets = np.array([row.of_shared_features, row.of_features])
        offsets = np.append(offsets, average(offsets, self.jury.weights(JURY_PRIOR)))
        row.of_features = average(offsets, self.guard.weights())

    def learn(self, row):
        if not row.believed[0] <= row.y <= row.believed[1]:
            return
        batch, crowd = self.clock.tick(row.issued)
        self.guard.learn(row.loss, row.choices, row.forecast, row.y, crowd, row.weight)
        if usual := row.scale * auto.usual_slope(row.loss, row.forecast, row.scale):
            losses = auto.in_usual_losses(row.loss, usual, row.forecast, row.y, row.weight)(
                row.choices
            )
            self.jury.learn(losses[:2], losses[2], batch)


def play_together(rows, convex=False):
    """Sets each row's `forecast`. Points are shared from the second series' first cutoff."""
    auto.play_alone(rows, convex)
    has_levels = rows[0].lane[1] is not None
    firsts = {row.series: row.cutoff for row in sorted(rows, key=lambda row: -row.cutoff)}
    rows = [row for row in rows if has_levels or row.cutoff >= sorted(firsts.values())[1]]
    cutoffs = np.unique([row.cutoff for row in rows])
    rows = [row for row in rows if not np.isnan(row.forecast)]
    places, priors = period_starts(cutoffs), commons.QUANTILES if has_levels else commons.POINTS
    starts, lengths = cutoffs[places], np.diff(places, prepend=-1)
    taught = []
    for cutoff in cutoffs:
        start = starts[starts <= cutoff].max()
        known = [row for row in taught if row.known <= start]
        fit = Fit(known, lengths, len(rows[0].advice), priors)
        for row in (row for row in rows if row.cutoff == cutoff):
            fit.issue(row)
            if row.y is not None and study(row):
                row.period = np.count_nonzero(starts < row.known)
                taught.append(row)
    auto.play(rows, LastWord)
