"""Tables for the tests of charts and reports."""

import numpy as np
import polars as pl


def panel(series=3, steps=80, noise=(1.0, 2.0, 4.0), names=("a", "b", "c"), seed=0):
    """Daily series of very different sizes, each forecast one day ahead."""
    rng = np.random.default_rng(seed)
    step, number = np.tile(np.arange(steps), series), np.repeat(np.arange(series), steps)
    size = 10.0 ** (number % 3)
    y = size * (50 + 10 * np.sin(step / 5))
    days = np.datetime64("2024-01-01") + step
    keys = {"unique_id": "s" + pl.Series(number).cast(pl.String), "ds": days, "cutoff": days - 1}
    advice = {
        name: y + size * rng.normal(0, spread, len(y))
        for name, spread in zip(names, noise, strict=True)
    }
    return pl.DataFrame(keys | {"y": y} | advice)


def states():
    names = {"s0": "Arkansas", "s1": "Kansas City", "s2": "Kansas", "s3": "Texas", "s4": "Ohio"}
    return panel(series=5).with_columns(pl.col("unique_id").replace(names))


def quantiles():
    shifted = (
        panel().with_columns(pl.col("a", "b", "c") * (0.9 + level / 5), quantile=level)
        for level in (0.1, 0.5, 0.9)
    )
    return pl.concat(shifted)


def labels():
    is_high = pl.col("y", "a", "b", "c") > 50
    words = pl.when(is_high).then(pl.lit("high")).otherwise(pl.lit("low")).name.keep()
    return panel(series=1).with_columns(words)


def classes():
    high = panel(series=1).with_columns(
        ((pl.col("a", "b", "c") - 30) / 40).clip(0.01, 0.99), y=labels()["y"]
    )
    low = high.with_columns(-pl.col("a", "b", "c") + 1)
    parts = {"high": high, "low": low}
    return pl.concat(part.with_columns(pl.lit(name).alias("class")) for name, part in parts.items())


def chances(steps=600):
    """Events that happen as often as "a" says. "b" is a little off."""
    rng = np.random.default_rng(0)
    chance, step = rng.uniform(0.1, 0.9, steps), np.arange(steps)
    advice = {"a": chance, "b": chance + rng.uniform(-0.05, 0.05, steps)}
    return pl.DataFrame({"ds": step, "cutoff": step - 1, "y": rng.binomial(1, chance)} | advice)


def hourly(steps, names=("a", "b", "c")):
    """One series from Monday 4 January 2016, with a spike that no model saw on 8 May at 14:00."""
    table = panel(1, steps, np.linspace(1, 4, len(names)), names).drop("unique_id")
    hours = np.datetime64("2016-01-04", "ms") + np.arange(steps) * np.timedelta64(1, "h")
    table = table.with_columns(ds=hours, cutoff=hours - np.timedelta64(1, "h"))
    table[125 * 24 + 14, "y"] = -130.09
    return table


def sleepers(models=30):
    """Models with one long prefix. Each joins later than the last, and the latest is lucky."""
    names = [f"forecasts/production/retail/daily/gradient_boosting_{k:02}" for k in range(models)]
    table = panel(1, 3 * models, [*np.linspace(1, 3, models - 1), 0.01], names)
    row = pl.int_range(pl.len())
    return table.with_columns(pl.when(row >= 3 * k).then(name) for k, name in enumerate(names))
