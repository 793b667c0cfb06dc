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
