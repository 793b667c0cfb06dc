"""Each flag that a message names exists for that command, and works. Errors can be JSON."""

import json
import re
import shlex
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

from hedgerow.scale.parquet import budget
from tests.history.test_alerts import MODELS, START, TABLE, TODAY, day
from tests.panel.test_periods import totals
from tests.reference.days import files_in

col = pl.col
PAST = TABLE.filter(col("cutoff") < START + timedelta(TODAY))
PAST = PAST.with_columns(y=pl.when(col("ds") < START + timedelta(TODAY)).then("y"))
FORECASTS, ACTUALS = day(TODAY)
RUN = ("run", "state", "today.csv", "--actuals", "actuals.csv", "-o", "out.csv")


def flags_in(message):
    return set(re.findall(r"--[a-z-]+", message))


def assert_remedies_work(hedgerow, command, remedies):
    """`remedies` are all those with a flag, as a user would fill them in."""
    refused = hedgerow(*command)
    assert refused.status == 1 and not Path("out.csv").exists()
    assert flags_in(refused.err) == {remedy.split()[0] for remedy in remedies}, refused.err
    for remedy in remedies:
        done = hedgerow(*command, *shlex.split(remedy))
        assert done.status == 0, done.err


@pytest.fixture
def state(hedgerow):
    PAST.write_csv("past.csv")
    assert hedgerow("backtest", "past.csv", "--rule", "mlpoly", "--save", "state").status == 0
    FORECASTS.write_csv("today.csv")
    ACTUALS.write_csv("actuals.csv")


BACKTESTS = {
    "a copy": (TABLE.with_columns(y_right="y"), ["--ignore y_right", "--experts a,b"]),
    "another unit": (TABLE.with_columns(MODELS * 1000), ["--accept"]),
    "totals": (totals("1mo", "14d").with_columns(unique_id=1), ["--delay 1mo", "--delay 0"]),
    "no outcome": (TABLE.rename({"y": "sales"}), ["--target-col sales"]),
    "no time": (TABLE.rename({"ds": "day"}), ["--time-col day"]),
    "no cutoff": (
        TABLE.rename({"cutoff": "made"}),
        ["--cutoff-col made", "--horizon 1", "--cutoff 2023-12-31"],
    ),
}


@pytest.mark.parametrize("way", [["in.csv"], ["in.parquet", "--memory", "1GB"]])
@pytest.mark.parametrize("name", BACKTESTS)
def test_backtest(hedgerow, name, way, monkeypatch):
    monkeypatch.setattr(budget, "RESERVED", 0)
    table, remedies = BACKTESTS[name]
    table.write_csv("in.csv")
    table.write_parquet("in.parquet")
    assert_remedies_work(
        hedgerow, ["backtest", *way, "--rule", "mlpoly", "-o", "out.csv"], remedies
    )


def test_the_default_rule_can_take_a_covariate_as_a_feature(hedgerow):
    TABLE.with_columns(year=2024).write_csv("in.csv")
    remedies = ["--ignore year", "--features year", "--experts a,b"]
    assert_remedies_work(hedgerow, ["backtest", "in.csv", "-o", "out.csv"], remedies)


@pytest.mark.parametrize("name", BACKTESTS)
def test_compare(hedgerow, name):
    table, remedies = BACKTESTS[name]
    table.write_csv("in.csv")
    refused = hedgerow("compare", "in.csv", "--rules", "mlpoly")
    named = [remedy for remedy in remedies if remedy.split()[0] in flags_in(refused.err)]
    assert named
    assert_remedies_work(hedgerow, ["compare", "in.csv", "--rules", "mlpoly"], named)


DAYS = {
    "a new column": (FORECASTS.with_columns(promo=0), ["--ignore promo", "--experts promo"]),
    "another unit": (FORECASTS.with_columns(MODELS * 1000), ["--accept"]),
    "a year late": (FORECASTS.with_columns(col("ds", "cutoff") + timedelta(366)), ["--accept"]),
    "no cutoff": (FORECASTS.drop("cutoff"), [f"--cutoff {START + timedelta(TODAY)}"]),
    "yesterday, changed": (day(TODAY - 1)[0].with_columns(MODELS + 1), ["--redo"]),
    # A state has its options for good, and a redo goes back one day only.
    "last week, changed": (day(TODAY - 7)[0].with_columns(MODELS + 1), []),
    "no forecast": (FORECASTS.with_columns(ds="cutoff"), []),
    "no time": (FORECASTS.rename({"ds": "day"}), []),
    "rows twice": (pl.concat([FORECASTS] * 2), []),
}


@pytest.mark.parametrize("name", DAYS)
def test_run(hedgerow, state, name):
    table, remedies = DAYS[name]
    if name.startswith("yesterday"):
        PAST.filter(col("cutoff") < table["cutoff"][0]).write_csv("past.csv")
        hedgerow("backtest", "past.csv", "--rule", "mlpoly", "--save", "state", "--force")
        day(TODAY - 1)[0].write_csv("today.csv")
        assert hedgerow("run", "state", "today.csv").status == 0
    table.write_csv("today.csv")
    files = files_in(Path("state"))
    assert hedgerow(*RUN).status == 1 and files_in(Path("state")) == files
    assert_remedies_work(hedgerow, [*RUN, "--dry-run"], remedies)


def test_alerts_in_json(hedgerow, state):
    FORECASTS.with_columns(b=1e9).write_csv("today.csv")
    strict = hedgerow(*RUN, "--json", "--fail-on", "jump,wild")
    refusal = json.loads(strict.out)
    assert (strict.status, refusal["saved"], refusal["option"]) == (1, False, "accept")
    assert "Alert (wild): Model 'b'" in hedgerow(*RUN, "--dry-run").out
    summary = json.loads(hedgerow(*RUN, "--json").out)
    assert summary["saved"] and summary["alerts"] == refusal["alerts"]
    assert [(alert["kind"], alert["model"]) for alert in summary["alerts"]] == [("wild", "b")]


def test_errors_in_json(hedgerow, state):
    FORECASTS.with_columns(b=pl.Series([1.0] * 3 + [float("inf")] * 5)).write_parquet("in.parquet")
    for command, status, row, column in [
        (("run", "state", "in.parquet"), 1, 3, "b"),
        (("run", "state", "missing.csv"), 1, None, None),
        (("status", "nowhere"), 1, None, None),
        (("rebuild", "state", "--no-such-flag"), 2, None, None),
    ]:
        failed = hedgerow(*command, "--json")
        error = json.loads(failed.out)
        assert (failed.status, error["row"], error["column"]) == (status, row, column)
        assert error["error"] in failed.err and not error["saved"]
