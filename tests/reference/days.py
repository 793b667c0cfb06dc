"""A small daily job, for the tests of the log, the store and the commands."""

import polars as pl

from tests.reference.tables import panel

TABLE = panel(cutoffs=30, empty=0.1).sort("cutoff", maintain_order=True)
ACTUALS = TABLE.select("unique_id", "ds", "y").unique(maintain_order=True)
# The plainest learner, and the one with the most state.
OPTIONS = {
    "mlpoly": {"rule": "mlpoly"},
    "auto": {"rule": "auto", "level": [80, 95], "pool": True},
}


def forecasts_of(day, table=TABLE):
    return table.filter(cutoff=day).drop("y", "cutoff")


def play(combiner, days, table=TABLE, actuals_on=lambda day: ACTUALS.filter(ds=day)):
    return [combiner.run(forecasts_of(day, table), actuals_on(day), cutoff=day) for day in days]


def combined(*results):
    """The added columns of some results, end to end."""
    return pl.concat(result.forecasts.select("^Combined.*$") for result in results)


def files_in(folder):
    """All that a folder holds, to compare before and after."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}
