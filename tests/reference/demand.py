"""Seeded tables of a weekly demand near 100, and accidents to put in them."""

import numpy as np
import polars as pl

import hedgerow as hr

MODELS = ["a", "b", "c", "d"]
KEYS = ["unique_id", "cutoff", "ds"]


def demand(series=1, cutoffs=120, horizons=(1,), noise=(4, 4, 4, 4), bias=0.0, seed=0):
    """Models a, b, ... miss the cycle by `noise`, and the outcome by 5. Sorted by `KEYS`."""
    rng = np.random.default_rng(seed)
    number, cutoff, step = (axis.ravel() for axis in np.indices((series, cutoffs, len(horizons))))
    ds = cutoff + np.array(horizons)[step]
    cycle = 100 + 20 * np.sin(2 * np.pi * (ds + number) / 7)
    y = cycle + rng.normal(0, 5, (series, ds.max() + 1))[number, ds]
    advice = cycle[:, None] + bias + rng.normal(size=(len(ds), len(noise))) * noise
    names = [chr(ord("a") + k) if k < 24 else f"m{k}" for k in range(len(noise))]
    keys = {"unique_id": [f"s{n}" for n in number], "cutoff": cutoff, "ds": ds, "y": y}
    return pl.DataFrame(keys | dict(zip(names, advice.T, strict=True)))


def spoiled(table, names, first, last, value, series=None):
    """`value` is a number, or a function of the column. It stands at the times first to last."""
    hit = pl.col("ds").is_between(first, last)
    hit &= pl.col("unique_id").is_in(series) if series else True
    return table.with_columns(
        pl.when(hit)
        .then(value(pl.col(name)) if callable(value) else value)
        .otherwise(name)
        .alias(name)
        for name in names
    )


def with_gaps(table, share=0.1, seed=0):
    """Empty advice and outcomes, and a column `known` by which some outcomes come late."""
    rng = np.random.default_rng(seed)
    _, pair = np.unique(table["unique_id"] + table["ds"].cast(str), return_inverse=True)
    lost, late = rng.random(len(table))[pair] < share / 2, rng.geometric(0.7, len(table))[pair] - 1
    holes = {name: rng.random(len(table)) < share for name in MODELS if name in table}
    return table.with_columns(
        *(table[name].set(pl.Series(hole), None) for name, hole in (holes | {"y": lost}).items()),
        known=pl.col("ds") + late,
    )


def with_promotions(table, delay=0):
    """Model a foresees lifts of several sizes and a closing day. Some lifts do not come."""
    ds = pl.col("ds") - delay
    lift = pl.when(ds % 9 == 8).then(2.2 + ds % 4 * 0.6).when(ds % 23 == 15).then(0.0).otherwise(1)
    came = pl.when(ds % 45 == 35).then(1).when(ds % 27 == 26).then(0.75 * lift).otherwise(lift)
    return table.with_columns(pl.col("a") * lift, pl.col("y") * came)


def with_surprises(table):
    """Spikes of one step and of three, which d echoes a step later, and a jump that lasts."""
    ds = pl.col("ds")

    def spikes(ds):
        return 300 * ((ds == 14) | ds.is_between(25, 27))

    return table.with_columns(
        pl.col("y") + spikes(ds) + 400 * (ds >= 45), pl.col("d") + spikes(ds - 1)
    )


def with_levels(table, levels=(0.1, 0.5, 0.9), width=13.0):
    table = table.join(pl.DataFrame({"quantile": levels}), how="cross", maintain_order="left_right")
    return table.with_columns(pl.col(MODELS) + width * (pl.col("quantile") - 0.5))


def with_features(table, seed=0):
    """Model a is off where `heat` is above 0, and b in one kind of `store`."""
    rng = np.random.default_rng(seed)
    heat, store = rng.normal(size=len(table)), rng.choice(["x", "y", "z"], len(table))
    holes = [pl.Series(rng.random(len(table)) < 0.05) for _ in range(2)]
    return table.with_columns(
        a=pl.col("a") + 15 * (heat > 0),
        b=pl.col("b") - 15 * (store == "x"),
        heat=pl.Series(heat).set(holes[0], None),
        store=pl.Series(store).set(holes[1], None),
    )


def combined(table, **options):
    return hr.backtest(table, **options).forecasts["Combined"].to_numpy()


def squared_error(forecasts, table, where=True):
    """Against the outcomes of `table`, in the rows `where`."""
    errors = table.with_columns(error=(pl.col("y") - forecasts) ** 2)
    return errors.filter(where)["error"].mean()
