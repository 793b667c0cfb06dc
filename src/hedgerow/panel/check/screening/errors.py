"""Columns that hold a model's error."""

import re

import numpy as np

from hedgerow.panel.check.screening.sample import HANDFUL, Sample, median, resolution

_PAIRS = 1 << 16


def find_errors(sample: Sample, suspects: set[str], labels: bool) -> dict[str, str]:
    _, y, _, names, table = sample
    reasons: dict[str, str] = {}
    pairs = []
    # Each is tried against every other column, so among hundreds only the worst are.
    worst = np.argsort(-np.nansum(np.abs(table - y), axis=1), kind="stable")
    for k in [k for k in worst if names[k] in suspects and not labels][: _PAIRS // len(names)]:
        x = table[k]
        rows = np.flatnonzero(np.abs(x * y) > 0)
        few = rows[:: max(len(rows) // (2 * HANDFUL), 1)]
        if len(few) < HANDFUL / 2:
            continue
        fits = _erring(x[few], y[few], table[:, few], 1)  # A model may well be 0 in most of them.
        # A few values fit a formula by chance, but forecasts of small counts have one sign.
        if len(fits) and (len(set(x[rows])) > 4 or np.nanmin(x) < 0 <= np.nanmin(y)):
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
