"""Small hubs for the tests. Rounds are Saturdays, due on the Wednesday before."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl

import hedgerow as hr

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)
ROUNDS = [date(2024, 1, 6) + number * WEEK for number in range(7)]
DATES = [ROUNDS[0] + number * WEEK for number in range(-2, 10)]
PLACES, HORIZONS, LEVELS = ["01", "02", "US"], [-1, 0, 1], [0.05, 0.25, 0.5, 0.75, 0.95]
BIASES = {"a-low": -20.0, "b-fair": 3.0, "c-high": 40.0}
SCALES = {"admissions": 1.0, "visits": 1e-4}
KEYS = ["target_end_date", "location", "horizon", "output_type_id"]


def truth(day, place):
    return 200.0 + 100 * PLACES.index(place) + 30 * np.sin(day.toordinal() / 9)


def optional(values):
    return {"required": None, "optional": [str(v) if isinstance(v, date) else v for v in values]}


class Hub:
    """Three models and two targets. Each Wednesday has a vintage, which revises the last ones."""

    def __init__(self, folder, levels=LEVELS):
        self.folder = folder
        self.task = {
            "task_ids": {
                "reference_date": optional(ROUNDS),
                "target": optional(SCALES),
                "horizon": optional(HORIZONS),
                "target_end_date": optional(DATES),
                "location": optional(PLACES),
            },
            "output_type": {
                "quantile": {
                    "output_type_id": {"required": levels},
                    "is_required": True,
                    "value": {"type": "double", "minimum": 0},
                }
            },
            "target_metadata": [
                {"target_id": name, "target_keys": {"target": name}, "time_unit": "week"}
                for name in SCALES
            ],
        }
        self.entry = {
            "round_id_from_variable": True,
            "round_id": "reference_date",
            "model_tasks": [self.task],
            "submissions_due": {"relative_to": "reference_date", "start": -6, "end": -3},
        }
        self.config, self.admin = {"rounds": [self.entry]}, {"file_format": ["csv"]}
        rng = np.random.default_rng(0)
        self.files = {
            (model, day): pl.DataFrame(
                {
                    "reference_date": day,
                    "target": target,
                    "horizon": horizon,
                    "target_end_date": day + horizon * WEEK,
                    "location": place,
                    "output_type": "quantile",
                    "output_type_id": float(level),
                    "value": scale * (centre + 60 * (level - 0.5)),
                }
                for target, scale in SCALES.items()
                for horizon in HORIZONS
                for place in PLACES
                for centre in [truth(day + horizon * WEEK, place) + bias + rng.normal(0, 5)]
                for level in levels
            )
            for model, bias in BIASES.items()
            for day in ROUNDS
        }
        self.observed = pl.DataFrame(
            {
                "as_of": week + 4 * DAY,
                "target": target,
                "target_end_date": day,
                "location": place,
                "observation": scale * truth(day, place) * (0.9 if day == week else 1),
            }
            for week in DATES
            for day in DATES
            for place in PLACES
            for target, scale in SCALES.items()
            if day <= week
        )

    @property
    def final(self):
        return self.observed.filter(pl.col("as_of") == pl.col("as_of").max()).drop("as_of")

    def change(self, edit, model=None, day=None):
        for key, table in self.files.items():
            if model in (None, key[0]) and day in (None, key[1]):
                self.files[key] = edit(table)

    def path(self, model, day, suffix="csv"):
        home = self.admin.get("model_output_dir", "model-output")
        return self.folder / home / model / f"{day}-{model}.{suffix}"

    def put(self, name, table):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(table, dict):
            path.write_text(json.dumps(table))
        elif path.suffix == ".csv":
            table.write_csv(path, null_value="NA")
        else:
            (table.write_parquet if path.suffix == ".parquet" else table.write_ipc)(path)
        return path

    def save(self):
        self.put("hub-config/tasks.json", self.config)
        self.put("hub-config/admin.json", self.admin)
        for (model, day), table in self.files.items():
            self.put(self.path(model, day), table)
        if self.observed is not None:
            self.put("target-data/time-series.csv", self.observed)
        return self

    def run(self, **options):
        usual = {"model": "our-blend", "target": "admissions", "rule": "mlpoly"}
        return hr.hub(self.folder, **usual | options)


def doubled(table, where, column="observation"):
    return table.with_columns(pl.col(column) * pl.when(where).then(2).otherwise(1))
