"""What a hierarchy of 42,840 series on 12 levels adds to a backtest."""

from functools import partial

import numpy as np
import polars as pl

import hedgerow as hr
from benchmarks.timing import Figure, best_time
from hedgerow.panel.finish.hierarchy.structure import _structure

# As in the M5 competition: places by row, and goods by column.
PLACES = {"all": [0] * 10, "state": [0, 0, 0, 0, 1, 1, 1, 2, 2, 2], "store": range(10)}
DEPARTMENTS = np.repeat(np.arange(7), [216, 398, 823, 416, 149, 532, 515])
GOODS = {
    "all": DEPARTMENTS * 0,
    "category": np.array([0, 0, 0, 1, 1, 2, 2])[DEPARTMENTS],
    "department": DEPARTMENTS,
    "item": np.arange(len(DEPARTMENTS)),
}


def shops(cutoffs, horizons, models=7, gaps=0.0):
    """Sparse sales, models that miss at each level apart, and the pairs. `gaps` drops rows."""
    rng, steps = np.random.default_rng(0), cutoffs * horizons
    store, item = np.indices((10, len(DEPARTMENTS))).reshape(2, -1)
    rates = rng.lognormal(-0.5, 1.3, len(item))
    sales, leaves = rng.poisson(rates, (steps, len(item))), [*map("{}/{}".format, store, item)]
    step, tables, pairs = np.arange(steps), [], []
    for place, places in PLACES.items():
        for good, goods in GOODS.items():
            codes = np.array(places)[store] * len(goods) + goods[item]
            distinct, owner = np.unique(codes, return_inverse=True)
            names = pl.Series([f"{place}/{good}/{code}" for code in distinct])
            if len(distinct) == len(leaves):
                names = pl.Series(leaves)
            else:
                pairs.append(pl.DataFrame({"unique_id": names[owner], "part": leaves}))
            mean = np.bincount(owner, rates).repeat(steps)
            noise = rng.normal(size=(models, len(mean))) * (0.5 * mean**0.5 + 0.03 * mean)
            columns = {
                "unique_id": names[np.arange(len(names)).repeat(steps)],
                "cutoff": np.tile(step // horizons * horizons, len(names)),
                "ds": np.tile(step + 1, len(names)),
                "y": np.array([np.bincount(owner, each) for each in sales]).T.ravel(),
            }
            advice = {f"m{k}": np.maximum(mean + each, 0) for k, each in enumerate(noise)}
            tables.append(pl.DataFrame(columns | advice))
    table = pl.concat(tables, rechunk=True)
    return table.filter(rng.random(len(table)) >= gaps), pl.concat(pairs)


def reconciled(table, pairs):
    _structure.cache_clear()  # Reading the hierarchy counts too.
    return hr.backtest(table, hierarchy=pairs)


def measure():
    for name, gaps in (("42,840 series on 12 levels", 0.0), ("the same, 1% missing", 0.01)):
        table, pairs = shops(8, 7, gaps=gaps)
        plain = best_time(partial(hr.backtest, table), 3)
        both = best_time(partial(reconciled, table, pairs), 3)
        yield Figure(f"{name}: time with a hierarchy over time without", both / plain, 2, False)
