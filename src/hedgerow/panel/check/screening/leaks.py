"""Columns that were worked out from the outcome."""

import re

import numpy as np

from hedgerow.panel.check.screening.sample import HANDFUL, Sample, median, resolution

_COPY_BITS = 40  # of surprise in the changes of outcome that a copy gets right
_MOSTLY = 0.95
_PAIRS = 1 << 16


def find_copies(sample: Sample, suspects: set[str], labels: bool) -> dict[str, str]:
    series, y, previous, *_ = sample
    long = len(np.unique(series)) < len(series)
    return {
        name: "is a copy of it"
        for name, x in zip(sample.names, sample.table, strict=True)
        if name in suspects
        and (_is_copy(x, y, previous, labels) or (not labels and _is_patched(x, y, previous, long)))
    }


def find_formulas(sample: Sample, suspects: set[str], labels: bool) -> dict[str, str]:
    """The outcome on another scale, and the models' errors."""
    _, y, _, names, table = sample
    reasons, pairs = {}, []
    # Each is tried against every other column, so among hundreds only the worst are.
    worst = np.argsort(-np.nansum(np.abs(table - y), axis=1), kind="stable")
    for k in [k for k in worst if names[k] in suspects and not labels][: _PAIRS // len(names)]:
        x = table[k]
        rows = np.flatnonzero(np.abs(x * y) > 0)
        few = rows[:: max(len(rows) // (2 * HANDFUL), 1)]
        if len(few) < HANDFUL / 2:
            continue
        fits = _erring(x[few], y[few], table[:, few], 1)  # A model may well be 0 in most of them.
        if _is_rescaled(x[few], y[few]) and _is_rescaled(x[rows], y[rows]):
            reasons[names[k]] = "is the outcome on another scale"
        # A few values fit a formula by chance, but forecasts of small counts have one sign.
        elif len(fits) and (len(set(x[rows])) > 4 or np.nanmin(x) < 0 <= np.nanmin(y)):
            pairs += [(k, model) for model in fits[_erring(x, y, table[fits])][:1]]
    if not pairs:
        return reasons
    # If e = y - m, then m = y - e. The names tell which is the model, or else the other models.
    others = np.delete(table, np.ravel(pairs), axis=0)
    centre = median(others) if len(others) else y

    def oddness(k: int, other: int) -> tuple[bool, bool, float]:
        telling = rf"err|resid|diff|(^|[\W_]){re.escape(names[other])}($|[\W_])"
        distance = np.nansum(np.sqrt(np.abs(table[k] - centre)))
        return names[k] in suspects, bool(re.search(telling, names[k], re.I)), distance

    for k, model in pairs:
        if oddness(k, model) < oddness(model, k) and len(_erring(table[model], y, table[[k]])):
            k, model = model, k
        reasons[names[k]] = f"is the error of {names[model]!r}"
    return reasons


def _is_copy(x: np.ndarray, y: np.ndarray, previous: np.ndarray, labels: bool) -> bool:
    """Only changes are evidence: a naive model is right wherever the outcome stays as it was."""
    both = ~np.isnan(x - y)
    x, y, previous = x[both], y[both], previous[both]
    changes = np.abs(y - previous)[np.abs(y - previous) > 0]
    if labels or not len(changes):
        return bool((x == y).all() and len(changes) >= _COPY_BITS)
    step = resolution(x)
    slack = np.minimum(1e-7 * np.abs(y), 1e-3 * changes.mean())  # for float32
    rounded = np.abs(x - y) <= step / 2 + slack
    cut_off = (np.abs(x) <= np.abs(y)) & (np.abs(x - y) < step - slack)
    hits = max(rounded, cut_off, key=np.count_nonzero)
    if np.count_nonzero(hits) < _MOSTLY * len(hits):
        return False
    if len(set(x)) < 5 and (x != y).any():  # on or off as planned, which only looks like rounding
        return False
    unit = max(step, slack.max())
    bits = np.log2(1 + np.abs(np.round(y / unit) - np.round(previous / unit)))
    changed = bits > 0
    if bits[changed].sum() < _COPY_BITS:
        return False
    # A good model often hits a small count, so there a copy must never miss.
    return bool(hits[changed].mean() >= _MOSTLY if bits[changed].mean() > 5 else hits.all())


def _is_patched(x: np.ndarray, y: np.ndarray, previous: np.ndarray, long: bool) -> bool:
    """A copy whose gaps were filled with one value, or another vintage of the outcome.

    Only if the series are `long` does `previous` show what a naive model would get right.
    """
    changed = np.abs(y - previous) > 0
    hits = changed & (np.abs(x - y) <= 1e-7 * np.abs(y - previous))
    values, misses = np.unique(y[hits]), x[changed & ~hits & ~np.isnan(x)]
    if len(values) < 5 or not len(misses):
        return False
    if _is_copy(np.where(x == median(misses), np.nan, x), y, previous, False):
        return True
    # A seasonal naive model can hit a timetable, but that has few values.
    is_varied = 4 * len(values) >= hits.sum()
    is_hard = median(np.abs(y - previous)[hits]) >= HANDFUL * resolution(y)
    return bool(long and is_varied and is_hard and hits.sum() >= 2 * max(len(misses), HANDFUL))


def _is_rescaled(x: np.ndarray, y: np.ndarray) -> bool:
    """A multiple of the outcome's logarithm, or of the outcome beyond what a bias explains."""
    factors = x / np.array([y, np.log(y), np.log1p(y)])
    exact = np.ptp(factors, axis=1) / np.abs(factors[:, 0]) < 1e-3 * np.ptp(x) / np.abs(x).max()
    return bool(not 1 / 3 < factors[0, 0] < 3 if exact[0] else exact.any())


def _erring(
    x: np.ndarray, y: np.ndarray, models: np.ndarray, fewest: int = HANDFUL // 2
) -> np.ndarray:
    """Those of `models` whose plain, squared or percentage error `x` is, whatever its sign."""
    size, miss = np.abs(x), np.abs(models - y)
    forms = np.array([miss, miss**2, miss / np.abs(y), 100 * miss / np.abs(y)])
    # Room for rounding, but not so much that a good model is the error of one that is near 0.
    slack = 0.02 * np.minimum(size, np.abs(size - np.abs(y)))
    slack = np.minimum(slack, 1.5 * resolution(x) + 1e-3 * size)
    tells = (np.abs(x * models) > 0) & (models != x)
    fits = np.abs(forms - size) <= slack
    # Where the outcome is 0, a model's twin fits too: such rows can only speak against.
    hits, misses = (tells & fits & (y != 0)).sum(axis=2), (tells & ~fits).sum(axis=2)
    return np.flatnonzero((hits >= np.maximum(3 * misses, fewest)).any(axis=0))
