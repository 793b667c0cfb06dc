"""Small states of `auto` that have learned a large bias, which an upgrade must not lose.

    PYTHONPATH=OLD/src python scripts/biased_fixtures.py tests/fixtures/format-N

It runs on the release that wrote that format, and keeps what that release went on to forecast.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr

STORED_DAYS, DAYS = 60, 70
MODELS = {"a": (3, 15.0), "b": (5, 20.0), "c": (11, 22.0)}  # a stride for the noise, and the bias


def table():
    """Three series of very different sizes, and two horizons."""
    series, cutoff, horizon = (axis.ravel() for axis in np.indices((3, DAYS, 2)))
    ds, size = cutoff + horizon + 1, 100.0 ** (series - 1)
    level = 100 + abs(ds % 14 - 7)
    advice = {
        name: size * (level + bias + ((cutoff * stride + horizon + series) % 13 - 6) / 4)
        for name, (stride, bias) in MODELS.items()
    }
    y = size * (level + (ds * ds * 7 + series) % 17 / 4 - 2)
    keys = {"unique_id": np.array(["x", "y", "z"])[series], "ds": ds, "cutoff": cutoff, "y": y}
    return pl.DataFrame(keys | advice).sort("cutoff", "unique_id", "ds")


def one_series():
    return table().filter(unique_id="y", ds=pl.col("cutoff") + 2)


def feed(mixture, days):
    """The forecasts of these days. Each outcome comes two rounds late."""
    rows, forecasts = one_series(), []
    for day in days:
        if day >= 2:
            mixture.update(rows["y"][day - 2])
        forecasts.append(mixture.predict(rows.select(*MODELS).row(day)))
    return forecasts


def main(folder):
    feed(mixture := hr.Mixture(len(MODELS), "auto"), range(STORED_DAYS))
    mixture.save(folder / "biased.npz")
    is_stored = pl.col("cutoff") < STORED_DAYS
    (combiner := hr.Combiner("auto", level=80, pool=True)).run(table().filter(is_stored))
    combiner.save(folder / "biased")
    (folder / "biased" / "hedgerow.lock").unlink(missing_ok=True)
    later = combiner.run(table().filter(~is_stored)).forecasts.select("^Combined.*$")
    expected = later.to_dict(as_series=False) | {"mixture": feed(mixture, range(STORED_DAYS, DAYS))}
    (folder / "biased.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
