"""What an upgrade costs a state without a log: `python benchmarks/upgrade.py OLD [DATA]`.

OLD is the `src` folder of an earlier release, and DATA the folder that `accuracy.py` reads. That
release learns the start of each table, saves, and goes on. Today's opens what it saved, without the
log, and goes on too. Each figure is today's over the old one's, for the next 10 and 100 cutoffs:
the squared or pinball loss, and the width of the 80% interval. "relearned" is the same loss for a
state that has its log, and "aside" counts the outcomes that are set aside in the first 10 cutoffs.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr

STEPS, LIMIT = (10, 100), 1.5
MOST_SERIES, LONGEST_PAST = 40, 400
KEYS = ("unique_id", "ds", "cutoff", "quantile", "y", "as_of")
REAL = (
    *("epf_de", "epex_by_hour", "fr_load_national", "fr_load_regions", "temp_pnw_stations"),
    *("temp_innsbruck", "uk_electricity_monthly", "flusight_median", "spf_unemployment"),
    *("tourism", "retail", "pbs", "carparts", "vic_elec", "solar_ghi", "rain_northwest"),
    *("streamflow", "boe", "walmart_weekly", "online_retail_daily", "pm10_daily"),
    *("flusight_quantile", "fr_load_quantile", "wind_quantiles"),
)
VARIANTS = {
    "auto": {"rule": "auto", "level": 80},
    "convex": {"rule": "convex", "level": 80},
    "pool": {"rule": "auto", "level": 80, "pool": True},
    "mlpoly": {"rule": "mlpoly", "level": 80},
}


def synthetic(biases, noises, common=0.0, sizes=(1.0,), horizons=1, jump=0.0):
    """Models with these biases and noises, of which all but the first miss a late `jump`."""
    rng, steps, tables = np.random.default_rng(0), 300, []
    cutoff, ahead = (axis.ravel() for axis in np.indices((steps, horizons)))
    ds = cutoff + ahead + 1
    for series, size in enumerate(sizes):
        expected = 100 + 10 * np.sin(np.arange(steps + horizons + 1) / 7 + series)
        y = expected + rng.normal(size=len(expected))
        errors = rng.normal(size=(len(ds), len(noises))) + common * rng.normal(size=(len(ds), 1))
        advice = expected[ds, None] + biases + errors * noises * np.sqrt(1 + ahead)[:, None]
        advice[:, 0] += (late := jump * (ds > 190))
        keys = {"unique_id": f"s{series}", "ds": ds, "cutoff": cutoff, "y": size * (y[ds] + late)}
        tables.append(pl.DataFrame(keys | {f"m{k}": size * x for k, x in enumerate(advice.T)}))
    return pl.concat(tables)


def tables(data):
    sizes = 10.0 ** np.arange(-3, 5)
    yield "shared bias", synthetic([20] * 4, [1] * 4)
    yield "far too low", synthetic([-80, -85, -90], [0.3] * 3, sizes=sizes)
    yield "biases, horizons", synthetic([10, 20, 35], [1, 2, 1], sizes=sizes, horizons=4)
    yield "unequal", synthetic([0] * 5, [0.3, 3, 5, 8, 12], sizes=sizes)
    yield "correlated", synthetic([0] * 3, [1, 2, 3], common=10, sizes=sizes)
    yield "one is right", synthetic([0] + [40] * 9, [1] * 10, sizes=sizes[:3])
    yield "one saw a jump", synthetic([0] * 5, [1] * 5, jump=100, sizes=sizes[:3])
    yield "many models", synthetic(np.linspace(5, 15, 20), np.linspace(1, 6, 20), sizes=sizes[:3])
    for name in REAL if data else ():
        table = pl.read_parquet(data / f"{name}.parquet").drop("as_of", strict=False)
        if "unique_id" not in table.columns:
            table = table.with_columns(unique_id=pl.lit("one"))
        ids = table["unique_id"].unique().sort()
        ids = ids.gather_every(-(-len(ids) // MOST_SERIES))
        yield name, table.filter(pl.col("unique_id").is_in(ids.implode()))


def parted(table):
    """The rows before the upgrade, and those after it."""
    cutoffs = table["cutoff"].unique().sort()
    at = max(len(cutoffs) - max(STEPS), len(cutoffs) // 2)
    times = cutoffs[max(at - LONGEST_PAST, 0) : at], cutoffs[at : at + max(STEPS)]
    return [table.filter(pl.col("cutoff").is_in(each.implode())) for each in times]


def cases(data):
    """A name, the options, and the two parts of a table. A `Mixture` gets one series."""
    for name, table in tables(data):
        for variant, options in VARIANTS.items():
            if "quantile" not in table.columns:
                yield f"{name}, {variant}", options, *parted(table)
            elif variant != "mlpoly":
                yield f"{name}, {variant}", options | {"level": ()}, *parted(table)
        if "quantile" not in table.columns:
            one = table.filter(unique_id=table["unique_id"].max()).drop_nulls("y").sort("ds")
            yield f"{name}, Mixture", None, *parted(one.unique("cutoff", keep="first"))


def feed(mixture, rows, waiting):
    """Each outcome comes two rounds late. `waiting` holds those of the pending rounds."""
    rows, forecasts = rows.sort("cutoff"), []
    advice = rows.drop(KEYS, strict=False).cast(float).to_numpy()
    for each, outcome in zip(advice, rows["y"], strict=True):
        if len(waiting) == 2:
            mixture.update(waiting.pop(0))
        forecasts.append(mixture.predict(each))
        waiting.append(outcome)
    return rows.with_columns(Combined=np.array(forecasts))


def new_mixture(rows):
    return hr.Mixture(rows.drop(KEYS, strict=False).width, "auto")


def as_the_old_release(data, folder):
    for name, options, before, after in cases(data):
        if (folder / f"{name}.parquet").exists():
            continue
        if options is None:
            feed(mixture := new_mixture(before), before, waiting := [])
            mixture.save(folder / name)
            forecasts = feed(mixture, after, waiting)
        else:
            (combiner := hr.Combiner(**options)).run(before)
            combiner.save(folder / name)
            forecasts = combiner.run(after).forecasts
        forecasts.write_parquet(folder / f"{name}.parquet")


def both(folder):
    """The saved state without its log, as a sharded one of format 1 is, and with it."""
    from hedgerow.history.log import Log

    (ledger,) = (combiner := hr.Combiner.load(folder)).ledgers
    ledger = replace(ledger, log=Log(), origin=ledger.current, before=ledger.current)
    return hr.Combiner.from_ledgers([ledger]), combiner


def first(rows, steps):
    return rows.filter(pl.col("cutoff").rank("dense") <= steps)


def loss(rows):
    error = pl.col("Combined") - pl.col("y")
    pinball = ((error > 0).cast(float) - pl.col("quantile")) * error
    return rows.select((pinball if "quantile" in rows.columns else error**2).fill_nan(None).sum())


def width(rows):
    return rows.select((pl.col("Combined-hi-80") - pl.col("Combined-lo-80")).fill_nan(None).sum())


def ratios(measure, new, old):
    return [measure(first(new, n)).item() / measure(first(old, n)).item() for n in STEPS]


def doubted(combiner, rows):
    return combiner.run(first(rows, STEPS[0])).summary.doubted


def compare(data, folder, only):
    print("case | loss, 10 | 100 | relearned, 10 | 100 | width, 10 | 100 | aside | relearned")
    found = {}
    for name, options, before, after in cases(data):
        if only not in name:
            continue
        old, more = pl.read_parquet(folder / f"{name}.parquet"), []
        if options is None:
            feed(mixture := new_mixture(before), before, waiting := [])
            new = feed(hr.Mixture.load(folder / name), after, list(waiting))
            relearned = feed(mixture, after, waiting)
        else:
            new, relearned = (each.run(after).forecasts for each in both(folder / name))
            more = ratios(width, new, old) if options["level"] else [np.nan] * 2
            more += [doubted(each, after) for each in both(folder / name)]
        found[name] = ratios(loss, new, old)
        figures = [*found[name], *ratios(loss, relearned, old), *more]
        print(name, *(f"{each:.2f}" for each in figures), sep=" | ", flush=True)
    print("geometric means:", np.exp(np.log(list(found.values())).mean(axis=0)).round(3))
    over = [name for name, each in found.items() if not max(each) <= LIMIT]
    print(f"{len(over)} of {len(found)} are over {LIMIT}:", "; ".join(over))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--keep", type=Path, help="a folder for the old states, to use again")
    parser.add_argument("--only", default="", help="a part of the cases' names")
    arguments = parser.parse_args()
    logging.getLogger("hedgerow").setLevel(logging.ERROR)
    if Path(hr.__file__).resolve().is_relative_to(arguments.old.resolve()):
        return as_the_old_release(arguments.data, arguments.keep)
    with tempfile.TemporaryDirectory() as temporary:
        (folder := arguments.keep or Path(temporary)).mkdir(exist_ok=True)
        command = [sys.executable, *sys.argv, "--keep", folder]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(arguments.old)}, check=True)
        return compare(arguments.data, folder, arguments.only)


if __name__ == "__main__":
    main()
