"""One series' `auto`, put together from the twins of its parts, and played over a table."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from hedgerow.forecasters.auto import _GUARD_RATE
from hedgerow.forecasters.auto.averages import _PROBATION
from hedgerow.forecasters.auto.corrections import _FEATURE_PRIOR, SEATS
from hedgerow.forecasters.auto.stack import _LARGEST_STEP, MEMBERS
from hedgerow.forecasters.tempered import _HEAVIEST
from hedgerow.losses import Pinball, Square
from tests.reference import auto_parts as parts
from tests.reference.auto_parts import average

AVERAGE_PRIOR = np.array([1, 2, 1, 1])  # mean, median, ML-Poly, inverse loss
CANDIDATE_PRIOR = np.array([1, 3, 1, 1, 1])  # the consensus, and then as in REGRESSIONS
GUARD_PRIOR = [{"mean": 0.1, "median": 0.1, "contexts": 1.0}.get(name, 0.01) for name in MEMBERS]
REGRESSIONS = {  # the memory, the factor on the features' prior, and each expert's prior
    "covariance": (2500, 1, 2.5),
    "drift": (50, 2.5, 0.4),
    "horizon": (50, 1, None),
    "series": (400, 7.5, None),
}


def slopes(loss, level, error):
    return np.abs([loss.slope(level + error, level), loss.slope(level - error, level)])


def usual_slope(loss, level, error):
    return 2 / np.sum(1 / slopes(loss, level, error)) if error else 0.0


def in_usual_losses(loss, usual, forecast, outcome, weight):
    unit = max(usual, loss.value(forecast, outcome) / _HEAVIEST)
    return lambda values: weight * loss.value(values, outcome) / unit


def regression(name, size):
    memory, factor, expert = REGRESSIONS[name]
    prior = np.append(factor * _FEATURE_PRIOR, [expert] * size if expert else [])
    return parts.Regression(memory, prior, size * (name == "drift"))


class Series:
    """`issue` writes into a row all that it works out, and `learn` reads it."""

    def __init__(self, size, loss, convex=False, features=0):
        self.loss, self.convex = loss, convex
        self.seen, self.tenure = np.zeros(size, bool), np.zeros(size)
        self.clock, self.belief, self.history = parts.Clock(), parts.Belief(), parts.History()
        self.screen, self.mlpoly = parts.Screen(size), parts.MLPoly(size)
        self.of_experts, self.of_averages, self.of_candidates = map(parts.Jury, (size, 4, 5))
        self.models = {name: regression(name, size) for name in REGRESSIONS}
        self.horizons = defaultdict(lambda: regression("horizon", size))
        self.contexts = parts.Contexts(features, size)
        self.guard = parts.Guard(_GUARD_RATE, GUARD_PRIOR)

    def regressions(self, row, advice, features):
        """Each one, with the forecast that it corrects and its inputs."""
        seated = np.nan_to_num(advice - row.mean) * (self.seen.sum() <= SEATS)
        deviations = np.nan_to_num(advice - row.consensus)
        return [
            (self.models["covariance"], row.mean, np.append(features, seated)),
            (self.models["drift"], row.consensus, np.append(features, deviations)),
            (self.horizons[row.horizon], row.consensus, features),
            (self.models["series"], row.mean, features),
        ]

    def issue(self, row):
        self.seen |= ~np.isnan(row.advice)
        row.issued, error = self.clock.issue(), self.history.usual(row.horizon)
        row.trusted = advice = self.screen.trust(self.belief, row.advice, error)
        voices, ends = 1 + self.tenure, (np.nanmin(advice), np.nanmax(advice))
        row.mean, row.median = average(advice, voices), np.nanmedian(advice)
        skilled = average(advice, self.of_experts.weights(voices))
        row.averages = np.array(
            [row.mean, row.median, self.mlpoly.forecast(advice, voices), skilled]
        )
        row.consensus = average(row.averages, self.of_averages.weights(AVERAGE_PRIOR))

        row.spread = np.nanmean(np.abs(advice - row.mean))
        row.described = self.history.features(row.horizon, row.consensus, row.spread)
        row.scale, row.limits = (
            self.history.expected(row.horizon, row.spread),
            self.history.limits(advice),
        )
        row.believed = self.belief.expected(advice, row.spread, error, row.limits[0] >= 0)
        if self.convex or np.count_nonzero(advice == ends[1]) > 1 > np.any(advice < ends[1]):
            row.limits = ends

        corrected = [b + m.mean @ x for m, b, x in self.regressions(row, advice, row.described)]
        row.candidates = np.append(row.consensus, np.clip(corrected, *row.limits))
        row.verdict = average(row.candidates, self.of_candidates.weights(CANDIDATE_PRIOR))
        row.cells = self.contexts.place(row.features)
        row.shifts = self.contexts.corrections(row.cells, advice, row.verdict, row.scale)
        informed = np.clip(row.verdict + self.contexts.gates() @ row.shifts, *row.limits)
        row.members = np.array([*row.averages, *row.candidates, row.verdict, informed])
        row.own = row.forecast = average(row.members, self.guard.weights())
        row.of_features = self.guard.weights()[-1] * self.contexts.offset(row.cells, row.scale)

    def learn(self, row):
        loss, y, error = self.loss, row.y, self.history.usual(row.horizon)
        batch, crowd = self.clock.tick(row.issued)
        if not self.belief.judge(row.advice, row.trusted, row.believed, y, error, batch):
            return
        is_jump = self.screen.promote(row.advice, row.trusted, y, error)
        advice = self.screen.retrust(row.advice, row.trusted, y)
        if not is_jump:
            self.guard.learn(loss, row.members, row.own, y, crowd, row.weight)
            self.history.add(row.horizon, advice, row.consensus, row.spread, y, batch)
        error = self.history.expected(row.horizon, row.spread)
        slope = usual_slope(loss, row.consensus, error)
        if not slope or np.nanmax(np.abs(advice - y)) == 0:
            return

        charge = in_usual_losses(loss, error * slope, row.consensus, y, row.weight)
        self.tenure = np.minimum(self.tenure + ~np.isnan(advice) / batch, _PROBATION)
        self.mlpoly.learn(loss, advice, row.averages[2], y, row.weight)
        self.of_experts.learn(charge(advice), charge(row.averages[3]), batch)
        if is_jump:
            return
        self.of_averages.learn(charge(row.averages), charge(row.consensus), batch)
        self.of_candidates.learn(charge(row.candidates), charge(row.verdict), batch)
        if row.spread == 0 and np.nanmin(row.advice) < np.nanmax(row.advice):
            return

        def residual(forecast):
            allowed = np.clip(forecast, *self.history.limits(advice))
            step = 0 if np.isclose(allowed, y, 5e-14, 0) else -loss.slope(allowed, y) / slope
            return allowed + error * np.clip(step, -_LARGEST_STEP, _LARGEST_STEP) - forecast

        features, noise = row.described.copy(), np.pi / 2 * error**2 * crowd / row.weight
        features[1] = self.history.usual(row.horizon)
        for model, base, x in self.regressions(row, advice, features):
            steps = batch if model is self.horizons[row.horizon] else 1  # It has one row of each.
            model.learn(x, residual(base + model.mean @ x), noise / steps, batch / steps)
        self.contexts.learn(
            row.cells, row.shifts, advice, row.verdict, error, residual, batch, row.weight
        )


def read(table, experts, features=(), known="ds"):
    """A record for each row. A lane is a series at one quantile level."""
    rows, times = [], defaultdict(set)
    for cells in table.to_dicts():
        series, level = cells.get("unique_id"), cells.get("quantile")
        times[series, cells["cutoff"]].add(cells["ds"])
        row = SimpleNamespace(series=series, lane=(series, level), known=cells[known])
        row.ds, row.cutoff, row.y, row.forecast = cells["ds"], cells["cutoff"], cells["y"], np.nan
        row.advice = np.array([cells[name] for name in experts], float)
        row.features = [cells[name] for name in sorted(features)]
        row.loss = Square() if level is None else Pinball(level)
        row.given = cells.get("weight", 1)
        row.y = row.y if row.given else None
        rows.append(row)
    for row in rows:
        row.weight = relative_weight(row, rows) if "weight" in table and row.y is not None else 1
        row.horizon = sorted(times[row.series, row.cutoff]).index(row.ds)
    return rows


def relative_weight(row, rows):
    known = (r for r in rows if r.series == row.series and (r.known, r.ds) <= (row.known, row.ds))
    return row.given / np.mean([r.given for r in known if r.y is not None])


def play(rows, start):
    """Issue and learn in the order of time. Returns each lane's learner, made by `start(row)`."""
    rows = [row for row in rows if not np.isnan(row.advice).all()]
    events = [((row.cutoff, 1, row.ds), "issue", row) for row in rows]
    events += [((r.known, 0, r.ds, r.cutoff), "learn", r) for r in rows if r.y is not None]
    ends = {row.lane: row.cutoff for row in sorted(rows, key=lambda row: row.cutoff)}
    learners = {}
    for (time, *_), action, row in sorted(events, key=lambda event: event[0]):
        if row.lane not in learners:
            learners[row.lane] = start(row)
        if time <= ends[row.lane]:
            getattr(learners[row.lane], action)(row)
    return learners


def play_alone(rows, convex=False):
    return play(rows, lambda row: Series(len(row.advice), row.loss, convex, len(row.features)))
