"""How often a planted column is refused: python benchmarks/columns.py FOLDER."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from hedgerow import InputError
from hedgerow.panel.check.screening import refuse_non_forecasts, take_sample
from hedgerow.panel.ordering import Order

KEYS = ("unique_id", "cutoff", "ds", "quantile")


def planted(table, model):
    """(kind, name, values) for each column to try."""
    rng, rows, y = np.random.default_rng(0), len(table), pl.col("y")
    covariates = {
        "price": pl.Series(rng.uniform(5, 9, rows)),
        "promo": pl.Series(rng.integers(0, 2, rows)),
        "year": pl.lit(2024),
        "month": pl.col("ds").rank("dense") % 12 + 1,
        "store": pl.col("unique_id").rank("dense") % 50 + 1,
        "temperature": pl.Series(rng.normal(15, 8, rows)),
    }
    for name, values in covariates.items():
        yield "a covariate under its usual name", name, values
        yield "a covariate under another name", "x", values
    sometimes, error = pl.when(pl.Series(rng.random(rows) < 0.2)), y - model
    kinds = {
        "a copy": [y, y.round(), y.round(1), y.cast(pl.Float32), sometimes.then(y)],
        "an error": [error, -error, error.round(2), error.abs(), error**2, 100 * error.abs() / y],
        "the outcome, scaled or logged": [y / 1000, y.log1p()],
        "a model in another unit": [model * 10, model * 1000, model / 1000],
        "a poor model": [model / 2, model * 2, y.mean(), sometimes.then(1e9).otherwise(model)],
    }
    yield from ((kind, "x", values) for kind, each in kinds.items() for values in each)


def refused(order, outcome, columns):
    try:
        refuse_non_forecasts([take_sample(order, outcome, columns)], columns, labels=False)
    except InputError as error:
        return error.facts["columns"]
    return []


def main(folder):
    found = defaultdict(list)
    for path in sorted(Path(folder).glob("*.parquet")):
        table = pl.read_parquet(path)
        if not {"cutoff", "y"} < set(table.columns):
            continue
        table = table if "unique_id" in table else table.with_columns(unique_id=0)
        order = Order(
            *(table[key].rank("dense").cast(int).to_numpy() for key in KEYS if key in table)
        )
        outcome = table["y"].cast(float).to_numpy()
        models = table.drop(*KEYS, "y", "as_of", strict=False).cast(pl.Float64).to_dict()
        found["nothing"].append(bool(refused(order, outcome, models)))
        fullest = min(models, key=lambda name: models[name].null_count())
        for kind, name, values in planted(table, pl.col(fullest).cast(float)):
            column = table.with_columns(x=values)["x"]
            found[kind].append(name in refused(order, outcome, models | {name: column}))
    for kind, verdicts in found.items():
        print(f"| {kind} | {sum(verdicts)} of {len(verdicts)} |")


if __name__ == "__main__":
    main(sys.argv[1])
