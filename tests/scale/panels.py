"""Tables of many series, and their comparison bit for bit."""

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

KEYS = ["unique_id", "ds", "cutoff"]


def panel(series=12, days=14, horizons=2, seed=0):
    """Shuffled rows, with three models of which one has gaps, and a region for each series."""
    rng = np.random.default_rng(seed)
    which, cutoff, step = (grid.ravel() for grid in np.indices((series, days, horizons)))
    ds, rows = cutoff + step + 1, len(which)
    y = 10 * (which + 1) + np.sin(ds + which)
    table = pl.DataFrame(
        {
            "unique_id": [f"shop {number}" for number in which],
            "region": [f"r{number % 5}" for number in which],
            "ds": ds,
            "cutoff": cutoff,
            "y": y,
            "arima": y + rng.normal(0, 1, rows) * (which % 3),
            "ets.v2": y + rng.normal(0.5, 1, rows),
            "naive": np.where(rng.random(rows) < 0.2, np.nan, y + rng.normal(0, 2, rows)),
        },
        nan_to_null=True,
    )
    return table[rng.permutation(rows)]


def actuals_until(table, day):
    known = table.filter(pl.col("ds") <= day)
    return known.select("unique_id", "region", "ds", "y").unique(maintain_order=True)


def assert_same_rows(found, expected):
    """The same bits, in any order of rows. `found` may be pandas or Arrow."""
    found = pl.DataFrame(found)
    keys = [name for name in (*KEYS, "quantile", "class") if name in expected]
    assert_frame_equal(found.sort(keys), expected.sort(keys), check_exact=True, check_dtypes=False)
