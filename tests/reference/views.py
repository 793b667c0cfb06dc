"""A view made straight from arrays, for scores that need no run. The first expert is `Combined`."""

import numpy as np
import polars as pl

from hedgerow.losses import resolve
from hedgerow.options import Settings
from hedgerow.panel.answers import column
from hedgerow.panel.scoring.request import Request
from hedgerow.panel.scoring.sums import field_of, sums_of, table_of
from hedgerow.panel.scoring.view import View


def view_of(x, y, loss="square", series=None, times=None, quantiles=None, names=None, **fields):
    times = np.arange(len(y)) if times is None else times
    keys = {"unique_id": series, "ds": times, "cutoff": times - 1, "quantile": quantiles}
    advice = pl.DataFrame([*map(column, names or [f"e{k}" for k in range(x.shape[1])], x.T)])
    return View(
        keys=pl.DataFrame({name: each for name, each in keys.items() if each is not None}),
        outcome=column("y", y),
        combined=advice.to_series(),
        advice=advice,
        weights=advice,
        offset=column("offset", 0 * y),
        intervals={},
        loss=resolve(loss),
        settings=Settings(),
        **{"labels": pl.DataFrame()} | fields,
    )


def scores_of(view, by=(), oracles=True):
    return table_of(sums_of(view, field_of(view, Request(by, oracles))))
