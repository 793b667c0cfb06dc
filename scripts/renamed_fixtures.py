"""Store states whose models and series were renamed: python -m scripts.renamed_fixtures

One began in format 1, which had no edits. Both go on like the plain state `mlpoly`.
"""

import shutil

import polars as pl

import hedgerow as hr
from hedgerow.places import FORMAT
from scripts.make_fixture import FIXTURES, STORED_DAYS, run_day, table

MODELS, SERIES = {"a": "z"}, {"north": "up north"}


def renamed(rows):
    return rows.with_columns(pl.col("unique_id").replace(SERIES)).rename(MODELS)


def main():
    folder = FIXTURES / f"format-{FORMAT}"
    fresh = hr.Combiner("mlpoly")
    fresh.run(table().filter(pl.col("cutoff") < STORED_DAYS))
    old = shutil.copytree(FIXTURES / "format-1" / "mlpoly", folder / "renamed-from-1")
    for combiner, place in ((fresh, folder / "renamed"), (hr.Combiner.load(old), old)):
        combiner.edit(rename_models={"a": "a2"}, rename_series=SERIES)
        run_day(combiner, STORED_DAYS)
        combiner.edit(rename_models={"a2": "z"})
        combiner.save(place)
        (place / "hedgerow.lock").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
