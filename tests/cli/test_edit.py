import json

import polars as pl
import pytest

from tests.reference.days import ACTUALS, TABLE, files_in, forecasts_of


@pytest.fixture
def state(hedgerow, tmp_path):
    TABLE.filter(pl.col("cutoff") < 6).write_csv("past.csv")
    hedgerow("backtest", "past.csv", "--rule", "mlpoly", "--experts", "a,b,c", "--save", "state")
    return tmp_path / "state"


def status(hedgerow):
    return json.loads(hedgerow("status", "state", "--json").out)


def test_edits_hold_for_the_next_run_and_are_undone(hedgerow, state):
    before = status(hedgerow)
    edits = "--ban", "b", "--pin", "z", "--rename-models", "a=z", "--rename-series", "s0=t"
    shown = hedgerow("edit", state, *edits, "--drop-series", "s2").out
    assert all(line in shown for line in ("Banned: b", "Pinned: z", "a to z", "Dropped series: s2"))
    forecasts_of(6).with_columns(a=10.5, b=pl.lit("oops")).write_csv("today.csv")
    done = hedgerow("run", state, "today.csv", "--cutoff", 6, "-o", "out.csv")
    assert done.status == 0, done.err
    assert set(pl.read_csv("out.csv")["Combined"]) == {10.5}
    assert (
        "Would take back the forecasts up to cutoff 6" in hedgerow("undo", state, "--dry-run").out
    )
    hedgerow("undo", state)
    assert json.loads(hedgerow("undo", state, "--json").out)["undone"].startswith("an edit (ban")
    assert status(hedgerow) == before


def test_a_rebuild_changes_and_resets_options_and_withdraws(hedgerow, state):
    ACTUALS.filter(ds=2).drop("y").write_csv("gone.csv")
    hedgerow("rebuild", state, "--rule", "boa", "--withdraw", "gone.csv", "--reset", "experts")
    found = status(hedgerow)
    assert (found["options"], found["withdrawn"]) == ({"rule": "boa", "loss": "square"}, 3)


@pytest.mark.parametrize("words", ["--rename-models a=b", "--rename-series s0", "--pin a,b", ""])
def test_a_bad_edit_leaves_the_files_alone(hedgerow, state, words):
    files, done = files_in(state), hedgerow("edit", state, *words.split())
    assert (done.status, done.err[:6], files_in(state)) == (1, "Error:", files)
