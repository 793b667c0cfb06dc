"""Reading a hub, against Polars alone: python -m benchmarks.hubs FOLDER TARGET, for a real one."""

import json
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import Figure, best_time
from hedgerow.hubs.config import output_folder, read_question
from hedgerow.hubs.reading import read_hub

LEVELS = [0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99]
TARGETS, HORIZONS = ["admissions", "visits"], [-1, 0, 1, 2, 3]


def make_hub(folder, models, rounds):
    """Files of the size that the hubs of the United States have."""
    days = [date(2024, 1, 6) + timedelta(weeks=week) for week in range(-1, rounds + 3)]
    ids = {
        "reference_date": list(map(str, days[1 : rounds + 1])),
        "target": TARGETS,
        "location": [f"{number:02}" for number in range(1, 54)],
        "horizon": HORIZONS,
        "target_end_date": list(map(str, days)),
    }
    task = {
        "task_ids": {name: {"required": None, "optional": each} for name, each in ids.items()},
        "output_type": {"quantile": {"output_type_id": {"required": LEVELS}, "value": {}}},
        "target_metadata": [{"target_id": name, "time_unit": "week"} for name in TARGETS],
    }
    entry = {"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": [task]}
    entry["submissions_due"] = {"relative_to": "reference_date", "start": -6, "end": -3}
    (folder / "hub-config").mkdir()
    (folder / "hub-config/tasks.json").write_text(json.dumps({"rounds": [entry]}))

    rows, rng = pl.DataFrame({"output_type": ["quantile"]}), np.random.default_rng(0)
    for name in ("target", "location", "horizon", "output_type_id"):
        rows = rows.join(pl.DataFrame({name: ids.get(name, LEVELS)}), how="cross")
    for model in (f"team{number}-model" for number in range(models)):
        (folder / "model-output" / model).mkdir(parents=True)
        for day in days[1 : rounds + 1]:
            rows.with_columns(
                reference_date=day,
                target_end_date=pl.lit(day) + pl.duration(weeks="horizon"),
                value=pl.col("output_type_id") * rng.uniform(50, 150),
            ).write_csv(folder / "model-output" / model / f"{day}-{model}.csv")


def ratio(folder, target):
    """Reading, checking and arranging, over Polars' reading of each file into a table of text."""

    def with_polars():
        home = output_folder(folder)
        tables = [pl.read_csv(path, infer_schema=False) for path in home.glob("*/*.csv")]
        return tables + [pl.read_parquet(path) for path in home.glob("*/*.parquet")]

    def with_hedgerow():
        return read_hub(folder, read_question(folder, target, None), "our-blend")

    return best_time(with_hedgerow, budget=8) / best_time(with_polars, budget=8)


def measure():
    for models, rounds, target in (4, 5, None), (15, 40, 2):
        with tempfile.TemporaryDirectory() as folder:
            make_hub(Path(folder), models, rounds)
            name = f"reading a hub of {models * rounds} files, time over Polars'"
            yield Figure(name, ratio(Path(folder), TARGETS[0]), target, higher_is_better=False)


if __name__ == "__main__":
    print(f"{ratio(Path(sys.argv[1]), sys.argv[2]):.2f} times Polars' time")
