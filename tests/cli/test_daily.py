"""The daily job from the command line."""

import io
import json
from pathlib import Path

import polars as pl
import pytest

import hedgerow as hr
from tests.reference.days import ACTUALS, OPTIONS, TABLE, files_in, forecasts_of

FLAGS = {"mlpoly": ["--rule", "mlpoly"], "auto": ["--rule", "auto", "--level", "80,95", "--pool"]}
DAY = pl.col("cutoff")


@pytest.fixture
def start(hedgerow):
    def backtest(*flags):
        TABLE.filter(DAY < 3).write_csv("past.csv")
        return hedgerow("backtest", "past.csv", "--save", "state", *(flags or FLAGS["mlpoly"]))

    return backtest


@pytest.fixture
def run(hedgerow):
    def one_day(day, *flags, table=TABLE, actuals=ACTUALS, output="out.csv"):
        forecasts_of(day, table).write_csv("today.csv")
        actuals.filter(pl.col("ds") <= day).write_csv("actuals.csv")
        inputs = ["today.csv", "--actuals", "actuals.csv", "--cutoff", day]
        return hedgerow("run", "state", *inputs, "-o", output, *flags)

    return one_day


def expected(day, table=TABLE, name="mlpoly"):
    forecasts = hr.backtest(table, **OPTIONS[name]).forecasts
    return forecasts.filter(cutoff=day).drop("y", "cutoff")


@pytest.mark.parametrize("name", FLAGS)
def test_days_and_their_repeats_equal_one_backtest(name, start, run):
    assert "Saved the state in state" in start(*FLAGS[name]).out
    for day in (3, 4, 5):
        assert "9 issued, 9 learned from" in run(day).out
        assert pl.read_csv("out.csv").equals(expected(day, name=name))
    state, output = files_in(Path("state")), Path("out.csv").read_bytes()
    assert "returned as stored: 9" in run(5).out
    assert (files_in(Path("state")), Path("out.csv").read_bytes()) == (state, output)


def test_other_forecasts_need_redo(start, run):
    start()
    run(3, table=TABLE.with_columns(a=0.0))
    before = files_in(Path.cwd() / "state"), Path("out.csv").read_bytes()
    refused = run(3)
    assert refused.status == 1 and "row 0, row 1, row 2, row 3, row 4 and 4 more" in refused.err
    assert "with --redo." in refused.err
    assert (files_in(Path("state")), Path("out.csv").read_bytes()) == before
    assert run(3, "--redo").status == 0
    assert pl.read_csv("out.csv").equals(expected(3))


def test_what_only_looks_leaves_the_state_untouched(hedgerow, start, run):
    start()
    before = files_in(Path("state"))
    assert "Dry run" in run(3, "--dry-run").out
    assert pl.read_csv("out.csv").equals(expected(3))
    assert hedgerow("backtest", "past.csv", "--rule", "mlpoly").status == 0
    assert hedgerow("rebuild", "state", "--dry-run").status == 0
    assert "matches its checksum" in hedgerow("status", "state", "--check").out
    refused = start()
    assert refused.status == 1 and "--force" in refused.err
    assert files_in(Path("state")) == before
    assert start("--rule", "mlpoly", "--pool", "--force").status == 0
    assert "pool=True" in hedgerow("status", "state").out


def test_a_report_leaves_the_state_untouched(hedgerow, start):
    start()
    before = files_in(Path("state"))
    assert hedgerow("report", "state", "-o", "page.html").status == 0
    assert files_in(Path("state")) == before


def test_json_status_and_rebuild(hedgerow, start, run):
    start()
    correct = pl.when(ds=1).then(7.0).otherwise("y").alias("y")
    table = TABLE.filter(unique_id="s0").with_columns(d=pl.col("a")).drop("c")
    said = json.loads(run(3, "--json", table=table, actuals=ACTUALS.with_columns(correct)).out)
    assert (said["issued"], said["revised"], said["written"]) == (3, 3, ["out.csv"])
    assert (said["new_experts"], said["absent_experts"]) == (["d"], ["c"])
    assert said["absent_series"] == ["s1", "s2"]
    status = json.loads(hedgerow("status", "state", "--json").out)
    assert (status["runs"], status["latest_cutoff"], status["issued"]) == (2, "3", 30)
    assert (status["pending"], status["unlearned_revisions"]) == (said["pending"], 3)
    ACTUALS.filter(ds=2).with_columns(y=0.0).write_csv("corrections.csv")
    rebuilt = hedgerow("rebuild", "state", "--actuals", "corrections.csv", "--json")
    assert json.loads(rebuilt.out)["revised"] == 6
    assert "6, of which 0 since" in hedgerow("status", "state").out


def test_actuals_alone_and_forecasts_through_pipes(hedgerow, start):
    start()
    today = forecasts_of(5).write_csv().encode()
    piped = hedgerow("run", "state", "-", "--cutoff", 5, "-o", "-", stdin=today)
    assert pl.read_csv(io.StringIO(piped.out)).height == 9 and "9 issued" in piped.err
    ACTUALS.write_parquet("actuals.parquet")
    said = hedgerow("run", "state", "--actuals", "actuals.parquet", "--cutoff", 8)
    assert "0 issued, 9 learned from, 0 pending" in said.out


def test_rebuild_restores_a_damaged_learned_state(hedgerow, start, run):
    start()
    run(3)
    for path in Path("state/learned").iterdir():
        path.write_bytes(b"")
    refused = run(4)
    assert refused.status == 1 and "damaged" in refused.err and "hedgerow rebuild" in refused.err
    assert hedgerow("rebuild", "state", "--actuals", "actuals.csv").status == 0
    run(4)
    assert pl.read_csv("out.csv").equals(expected(4))


def test_mistakes_leave_nothing_behind(hedgerow, start, run):
    assert "There is no state" in run(3).err
    assert not Path("state").exists()
    start()
    before = files_in(Path("state"))
    assert "no folder" in run(3, output="missing/out.csv").err
    assert "--json needs standard output" in run(3, "--json", output="-").err
    assert "--cutoff" in hedgerow("run", "state", "today.csv").err
    assert "Name a file of forecasts" in hedgerow("run", "state").err
    assert "not a hedgerow state" in hedgerow("backtest", "past.csv", "--save", ".").err
    assert files_in(Path("state")) == before and not Path("out.csv").exists()


def test_the_cutoff_is_spelled_as_in_a_file(hedgerow):
    Path("past.csv").write_text("ds,cutoff,y,a,b\n2024-02-01,2024-01-31,1,1.0,3.0\n")
    Path("today.csv").write_text("ds,a,b\n03/02/2024,1.0,3.0\n")
    hedgerow("backtest", "past.csv", "--save", "state", *FLAGS["mlpoly"])
    day = ("run", "state", "today.csv", "--date-order", "dmy")
    assert hedgerow(*day).err.endswith("with --cutoff TIME.\n")
    assert "--cutoff '01/02/2024' is no time" in hedgerow(*day[:3], "--cutoff", "01/02/2024").err
    assert "--cutoff '' is no time" in hedgerow(*day, "--cutoff", "").err
    assert hedgerow(*day, "--cutoff", "01/02/2024").status == 0
    assert "Latest cutoff: 2024-02-01" in hedgerow("status", "state").out


def test_a_missing_column_is_to_be_renamed(hedgerow, start):
    start()
    ACTUALS.rename({"ds": "date"}).write_csv("actuals.csv")
    for command in ("run", "rebuild"):
        assert "Rename the right one" in hedgerow(command, "state", "--actuals", "actuals.csv").err


def test_the_state_and_the_output_need_different_names(hedgerow):
    TABLE.write_csv("past.csv")
    assert "named twice" in hedgerow("backtest", "past.csv", "--save", "a.csv", "-o", "a.csv").err
    assert not Path("a.csv").exists()


def test_a_model_in_another_case_keeps_what_was_learned(hedgerow, start):
    start()
    today, day = forecasts_of(3, TABLE), ("run", "state", "today.csv", "--cutoff", 3, "--dry-run")
    today.write_csv("today.csv")
    clean = hedgerow(*day, "-o", "-")
    today.rename(str.swapcase).write_csv("today.csv")
    assert clean.status == 0
    assert hedgerow(*day, "-o", "-").out == clean.out
