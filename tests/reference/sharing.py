"""The layer that series share, worked out afresh for each cutoff from the rows known by then.

Only the records are rounded to a grain, and no sum is carried: each is a weighted sum over rows.
"""

import zlib

import numpy as np

from hedgerow.forecasters.sharing import commons, fits, guarded, lessons, members
from hedgerow.losses import Pinball
from tests.reference import auto, auto_judgements, auto_parts
from tests.reference.auto_parts import average

POWER, CONTEXT_POWER, STANDING_POWER, STANDARD_ERRORS, LARGEST_STEP = 16, 8, 32, 2, 32
GUARD_PRIOR = [0.01, 0.01, 1]  # shared, own, and their verdict
WIDENINGS = np.array(lessons.WIDENINGS)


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


def note_leans(forecast):
    """Each level leans away from the middle one, and the more the further out it is."""
    medians = [row.median for row in forecast]
    centre = np.mean([medians[(len(medians) - 1) // 2], medians[len(medians) // 2]])
    for row in forecast:
        side = 2 * row.lane[1] - 1
        row.lean = (row.median - centre) * side**4 * (np.sign(row.median - centre) == np.sign(side))


def study(row):
    """Note what a row teaches, in units of its usual loss and error. False if it is nothing."""
    heavy = lessons._HEAVY if row.peak else lessons._HEAVY_AT_FIRST
    error = max(row.scale, abs(row.y - row.median) / heavy)
    if 0 <= 4 * row.lowest < row.peak < row.ordinary < np.inf:
        error = max(error, row.peak / heavy)
    if not (error and auto_judgements.verdict_on(row).teaches):
        return False
    slopes = auto.slopes(row.loss, row.median, error)
    usual, balance = error * slopes.mean(), slopes.prod() / slopes.mean() ** 2

    def charges(forecasts):
        losses = np.minimum(row.loss.value(forecasts, row.y) / usual, lessons._WORST)
        return np.where(np.isnan(losses), losses[0], losses)

    row.expert_losses = charges(np.append(row.median, row.rest))
    row.member_losses = charges(np.append(row.median, row.proposals))
    share = np.sqrt(balance) / max(error, np.abs(row.terms).max() / heavy)
    slope = 0 if np.isclose(row.own, row.y, 5e-14, 0) else row.loss.slope(row.own, row.y)
    step = -slope / usual * error**2 / balance
    row.x, row.step = share * row.terms, np.clip(share * step, -LARGEST_STEP, LARGEST_STEP)
    row.misses = np.zeros((len(row.proposals), len(WIDENINGS)))
    if row.lean:
        tried = row.proposals[:, None] + WIDENINGS * row.lean
        is_miss = row.y > tried if row.lean > 0 else row.y < tried
        row.misses = is_miss / min(row.lane[1], 1 - row.lane[1]) - 1
    return True


def voices(losses, power, prior_loss=1.0):
    """`losses` are the median's and then each column's."""
    return ((losses[0] + prior_loss) / (losses[1:] + prior_loss)) ** power


def crossing(excess):
    """The widening at which the `excess` of misses, which falls as it grows, comes to 0."""
    if excess[0] <= 1e-9 or excess[-1] > 1e-9:
        return WIDENINGS[0 if excess[0] <= 1e-9 else -1]
    first = np.argmax(excess <= 1e-9)
    return np.interp(0, excess[[first, first - 1]], WIDENINGS[[first, first - 1]])


def records_of(known):
    """A period's departures count as the root of their number, and fade the earlier ones."""
    records = auto_judgements.Records()
    for period in sorted({row.period for row in known}):
        new = auto_judgements.Records()
        for row in known:
            if row.period == period and not auto_judgements.verdict_on(row).doubt:
                new.learn(row)
        for key, sums in new.sums.items():
            if root := np.sqrt(sums[0]):
                records.sums[key] = records.sums[key] / (1 + root / commons._RECORD_MEMORY)
                records.sums[key] += sums / root
    return records


class Fit:
    """What the `known` rows say. `lengths` are the periods', in cutoffs."""

    def __init__(self, known, lengths, size, priors):
        taught = [row for row in known if row.has_lesson]

        def stacked(name, *shape):
            return np.array([getattr(row, name) for row in taught]).reshape(len(taught), *shape)

        self.losses, self.targets = stacked("expert_losses", 1 + size), stacked("step")
        says, member_losses = stacked("weight"), stacked("member_losses", 5)
        self.contexts, self.records = [row.contexts for row in taught], records_of(known)
        periods, of_row = np.unique(stacked("period").astype(int), return_inverse=True)
        counts = np.bincount(of_row, says)
        crowd = np.maximum(counts / lengths[periods], 1)[of_row]
        missed = np.bincount(of_row, says * self.losses[:, 0])
        shock = (missed / counts.clip(1) / commons._SHOCK).clip(1)[of_row]
        recent, lately, lasting = (
            says * (1 - 1 / memory) ** (len(periods) - 1 - of_row)
            for memory in (priors.memory, fits._LATELY, commons.LASTING)
        )
        maturity = (len(periods) + 0.02) / (len(periods) + fits._YOUTH)

        self.voices = voices(recent / crowd**0.75 / shock @ self.losses, POWER, priors.loss)
        self.middle = np.interp(maturity, [0, 1], priors.middles)

        skill = voices(lately / crowd**0.75 @ member_losses, 1, 0.2)
        standing = np.minimum(priors.slack * skill / skill.max(), 1) ** STANDING_POWER
        merit = voices(lasting / crowd**0.75 / shock @ member_losses, POWER) * standing
        age = 1 + len(periods) / fits._AGE
        shares = priors.members ** (1 / age) * maturity**priors.caution * merit ** min(age, 3)
        self.shares = shares / shares.sum()

        excess = np.tensordot(lasting / crowd, stacked("misses", 4, len(WIDENINGS)), 1)
        evidence = (len(periods) / fits._WIDENING_PRIOR) ** 2
        found = [fits._FIRST_WIDENINGS, [crossing(each) for each in excess]]
        self.widening = self.shares @ np.average(found, axis=0, weights=[1, evidence])

        x, self.weights = stacked("x", lessons.SIGNALS + size), lasting / crowd**0.125 / shock
        seen = max(x[:, lessons.SIGNALS :].any(axis=0).sum(), 1)
        penalty = np.diag(1 / np.append(priors.signals, [fits._EXPERT_PRIOR / seen] * size))
        weighted = x.T * self.weights
        self.coefficients = np.linalg.solve(weighted @ x + penalty, weighted @ self.targets)
        self.coefficients[lessons.SIGNALS :] *= maturity

    def in_context(self, feature, context):
        """The factors on the voices, and the shift of the blend."""
        every = self.weights * [each[feature] is not None for each in self.contexts]
        here = self.weights * [each[feature] == context for each in self.contexts]
        rows = here.sum() + fits._PRIOR_ROWS
        tilt = voices(here @ self.losses, CONTEXT_POWER) / voices(
            every @ self.losses, CONTEXT_POWER
        )
        shift = here @ (self.targets - every @ self.targets / (every.sum() + 1)) / rows
        chance = STANDARD_ERRORS / np.sqrt(rows)
        return tilt ** (here.sum() / rows), shift - np.clip(shift, -chance, chance)

    def issue(self, row):
        row.contexts = list(map(context, row.features, row.cells))
        row.terms = np.append(row.signals[1:], np.nan_to_num(row.rest - row.own))
        tilted, blend = self.voices, row.own + self.coefficients @ row.terms
        in_blend = row.of_features * (
            1 - self.coefficients[lessons.SIGNALS :] @ ~np.isnan(row.rest)
        )
        for feature, each in enumerate(row.contexts):
            if each is not None:
                tilt, shift = self.in_context(feature, each)
                tilted, blend = tilted * tilt, blend + shift * row.scale
                in_blend += shift * row.scale
        width = self.middle
        if row.lowest >= 0:  # Advice that nears 0 is skewed.
            width = np.interp(
                row.lowest and row.lowest / row.median, [0, 0.5], [members._NARROW, width]
            )
        weighted = middle(row.rest, tilted, width)
        row.proposals = np.array([row.median, row.own, weighted, np.clip(blend, *row.limits)])
        row.shared = average(row.proposals, self.shares) + self.widening * row.lean
        row.of_shared_features = self.shares @ [0, row.of_features, 0, in_blend]

        target, followed, _ = self.records.lead(row)
        own, others = (1 - row.unproven) * row.followed, row.unproven * followed
        if target == row.target:
            row.followed = own + others
        elif others > own:
            row.target, row.followed = target, others
        else:
            row.followed = own


class LastWord:
    def __init__(self, row):
        self.clock, self.jury = auto_parts.Clock(), auto_parts.Jury(2)
        self.guard = auto_parts.Guard(guarded._RATE, GUARD_PRIOR)

    def choices(self, row, shared, own):
        is_quantile = isinstance(row.loss, Pinball)
        prior = guarded._OWN_PRIOR_OF_QUANTILES if is_quantile else guarded._OWN_PRIOR
        both, weights = np.array([shared, own]), self.jury.weights(1) ** 2 * [1, prior]
        return np.append(both, average(both, weights))

    def issue(self, row):
        row.choices, row.issued = self.choices(row, row.shared, row.own), self.clock.issue()
        row.mixed = np.clip(average(row.choices, self.guard.weights()), *row.limits)
        row.forecast = auto.follow(row, row.mixed)
        offsets = self.choices(row, row.of_shared_features, row.of_features)
        row.of_features = (1 - row.followed) * average(offsets, self.guard.weights())

    def learn(self, row):
        judged = auto_judgements.verdict_on(row)
        if judged.doubt or judged.is_foreseen or not (judged.teaches or judged.is_approached):
            return
        batch, crowd = self.clock.tick(row.issued)
        self.guard.learn(row.loss, row.choices, row.mixed, row.y, crowd, row.weight)
        if usual := row.scale * auto.usual_slope(row.loss, row.mixed, row.scale):
            charge = auto.in_usual_losses(row.loss, usual, row.mixed, row.y, row.weight)
            self.jury.learn(charge(row.choices[:2]), charge(row.choices[2]), batch)


def play_together(rows, convex=False):
    """Sets each row's `forecast`. Points are shared from the second series' first cutoff."""
    auto.play_alone(rows, convex)
    for forecast in auto.forecasts_of(rows):
        note_leans(forecast)
    has_levels = rows[0].lane[1] is not None
    firsts = {row.series: row.cutoff for row in sorted(rows, key=lambda row: -row.cutoff)}
    rows = [row for row in rows if has_levels or row.cutoff >= sorted(firsts.values())[1]]
    cutoffs = np.unique([row.cutoff for row in rows])
    rows = [row for row in rows if not np.isnan(row.forecast)]
    places, priors = period_starts(cutoffs), fits.QUANTILES if has_levels else fits.POINTS
    starts, lengths = cutoffs[places], np.diff(places, prepend=-1)
    resolved = []
    for cutoff in cutoffs:
        start = starts[starts <= cutoff].max()
        known = [row for row in resolved if row.known <= start]
        fit = Fit(known, lengths, len(rows[0].advice), priors)
        for row in (row for row in rows if row.cutoff == cutoff):
            fit.issue(row)
            if row.y is not None:
                row.has_lesson, row.period = study(row), np.count_nonzero(starts < row.known)
                resolved.append(row)
    auto.play(rows, LastWord)
