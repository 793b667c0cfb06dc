"""Alerts on real forecasts, replayed day by day: `python -m benchmarks.alerts FOLDER [SET ...]`.

Each of a table's first 100 cutoffs is one run, with the outcomes that have become known since the
one before. On some days the run is also tried with an accident, on a copy of the combiner.
"""

import copy
import sys
from collections import Counter
from pathlib import Path

import polars as pl

import hedgerow as hr
from hedgerow.errors import AlertError
from hedgerow.options import ALERTS

KEYS = ("unique_id", "ds", "cutoff", "quantile", "y", "as_of")
MODELS = pl.exclude(KEYS)
ACCIDENTS = {
    "models x 100": lambda table, actuals: (table.with_columns(MODELS * 100), actuals),
    "models / 100": lambda table, actuals: (table.with_columns(MODELS / 100), actuals),
    "outcomes x 100": lambda table, actuals: (table, actuals.with_columns(pl.col("y") * 100)),
    "no forecasts": lambda table, actuals: (table.with_columns(MODELS * None), actuals),
}
TRIALS, MOST_RUNS = 5, 100


def tables(folder):
    for path in sorted(folder.glob("*.parquet")):
        if {"cutoff", "y"} <= set(pl.read_parquet_schema(path)):
            yield path.stem, path


def days(table):
    """Each cutoff's forecasts, and the outcomes that have come since the one before."""
    known = "as_of" if "as_of" in table else "ds"
    names = dict.fromkeys(name for name in ("unique_id", "ds", known, "y") if name in table)
    actuals, sent = table.select(*names).drop_nulls().unique().sort(known), 0
    for today in table.drop("y", "as_of", strict=False).sort("cutoff").partition_by("cutoff"):
        stop = actuals[known].search_sorted(today["cutoff"][:1].cast(actuals[known].dtype), "right")
        yield today, actuals[sent : (sent := stop.item())]


def stops(combiner, table, actuals):
    try:
        copy.copy(combiner).run(table, actuals)
    except AlertError:
        return True
    return False


def replay(table, trials=0):
    """How many runs there were, stopped, had any alert or each, and caught each accident."""
    table = table.filter(pl.col("cutoff").rank("dense") <= MOST_RUNS)
    combiner = hr.Combiner(known_col="as_of" if "as_of" in table else None)
    counts, every = Counter(), table["cutoff"].n_unique() // (trials + 1) + 1
    for number, (today, actuals) in enumerate(days(table)):
        if trials and number % every == every - 1 and number > 3 and len(actuals):
            counts["tried"] += 1
            counts.update(n for n, f in ACCIDENTS.items() if stops(combiner, *f(today, actuals)))
        alerts = combiner.run(today, actuals, accept=True).summary.alerts
        counts.update({"runs", *("stopped" if a.stops else a.kind for a in alerts)})
        counts["any alert"] += bool(alerts)
    return counts


def main(folder, *chosen):
    columns = ["runs", "stopped", "any alert", *ALERTS, "tried", *ACCIDENTS]
    print("| set | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    total = Counter()
    for name, path in tables(Path(folder)):
        if name in chosen or not chosen:
            total += (counts := replay(pl.read_parquet(path), TRIALS))
            print(f"| {name} | " + " | ".join(str(counts[c]) for c in columns) + " |", flush=True)
    print("| **all** | " + " | ".join(str(total[c]) for c in columns) + " |")


if __name__ == "__main__":
    main(*sys.argv[1:])
