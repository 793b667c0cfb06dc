"""Store small states in the current format, and the numbers that they must go on to give.

    python -m scripts.make_fixture

Run this once for each new format. The states of a released format are never made again: they
stand for those on users' disks.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from hedgerow.places import FORMAT

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
OPTIONS = {
    "auto": {"rule": "auto", "level": [80, 95], "pool": True},
    "mlpoly": {"rule": "mlpoly"},
}
STORED_DAYS, DAYS = 24, 28


def table():
    """Two series, two horizons and three models, from arithmetic that no library can change."""
    series, cutoff, horizon = (axis.ravel() for axis in np.indices((2, DAYS, 2)))
    ds = cutoff + horizon + 1
    y = 10.0 + 5 * series + (ds * 7 + series) % 11 / 4
    advice = {
        name: y + ((cutoff * prime + horizon) % 13 - 6) * (1 + (k + series) % 3) / 8
        for k, (name, prime) in enumerate({"a": 3, "b": 5, "c": 11}.items())
    }
    keys = {"unique_id": np.array(["north", "south"])[series], "ds": ds, "cutoff": cutoff, "y": y}
    return pl.DataFrame(keys | advice).sort("cutoff", maintain_order=True)


def rounds():
    one = table().filter(unique_id="north", ds=pl.col("cutoff") + 1)
    return one.select("a", "b", "c").to_numpy(), one["y"].to_numpy()


def run_day(combiner, day):
    rows = table()
    actuals = rows.filter(ds=day).select("unique_id", "ds", "y")
    return combiner.run(rows.filter(cutoff=day).drop("y"), actuals).forecasts


def main():
    folder = FIXTURES / f"format-{FORMAT}"
    shutil.rmtree(folder, ignore_errors=True)
    expected = {}
    for name, options in OPTIONS.items():
        combiner = hr.Combiner(**options)
        combiner.run(table().filter(pl.col("cutoff") < STORED_DAYS - 1))
        run_day(combiner, STORED_DAYS - 1)
        combiner.save(folder / name)
        (folder / name / "hedgerow.lock").unlink(missing_ok=True)
        # From one backtest, so that the numbers owe nothing to saving and loading.
        rest = hr.backtest(table(), **options).forecasts.filter(pl.col("cutoff") >= STORED_DAYS)
        expected[name] = rest.select("^Combined.*$").to_dict(as_series=False)

    mixture, (advice, outcomes) = hr.Mixture(3, "mlpoly"), rounds()
    for t in range(STORED_DAYS):
        if t:
            mixture.update(outcomes[t - 1])
        mixture.predict(advice[t])
    mixture.save(folder / "mixture.npz")
    expected["mixture"] = hr.combine(advice, outcomes, "mlpoly").predictions[STORED_DAYS:].tolist()
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
