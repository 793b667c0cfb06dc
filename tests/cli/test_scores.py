import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.reference.tables import panel

TABLE = panel()
PAST = TABLE.select("unique_id", "ds", pl.col("y") + 1).unique()
SCORING = ["--metrics", "wape,MASE", "--reference", "median", "--train", "past.csv", "--season", 2]


@pytest.fixture
def backtest(hedgerow):
    TABLE.write_csv("in.csv")
    PAST.write_csv("past.csv")
    return lambda *options: hedgerow("backtest", "in.csv", "--rule", "mlpoly", *options)


def test_the_commands_give_the_scores_of_the_library(hedgerow, backtest):
    out = backtest("--save", "state", *SCORING, "--final", "past.csv").out
    asked = {"metrics": ["wape", "mase"], "reference": "median", "train": PAST, "season": 2}
    scores = hr.backtest(TABLE, rule="mlpoly").scores
    first = scores(actuals=PAST, **asked).row(0, named=True)
    line = next(line for line in out.splitlines() if line.startswith("Combined "))
    assert line.split()[3:5] == [f"{first['ratio']:.3f}", f"{first['wape']:.1%}"]
    assert "vs median" in out

    options = [*SCORING, "--actuals", "past.csv", "--by", "horizon", "--oracles"]
    expected = scores("horizon", oracles=True, actuals=PAST, **asked)
    assert "best convex" in hedgerow("scores", "state", *options, "-o", "scores.parquet").out
    assert_frame_equal(pl.read_parquet("scores.parquet"), expected)
    printed = json.loads(hedgerow("scores", "state", *options, "--json").out)
    assert_frame_equal(pl.DataFrame(printed["scores"]), expected)


def test_only_outcomes_that_look_like_placeholders_are_pointed_out(hedgerow, backtest):
    assert "not yet due" not in backtest().out
    is_late = pl.col("ds") > 11
    TABLE.with_columns(y=pl.when(is_late).then(0.0).otherwise("y")).write_csv("in.csv")
    line = f"The outcomes of {len(TABLE.filter(is_late))} rows were not yet due"
    assert line in backtest("--save", "state").out
    assert line in hedgerow("scores", "state", "--by", "unique_id").out


def test_importance_is_that_of_the_library(hedgerow, backtest):
    expected = hr.backtest(TABLE, rule="mlpoly").importance()
    backtest("--save", "state")
    for source in (["state"], ["in.csv", "--rule", "mlpoly"]):
        out = hedgerow("importance", *source, "-o", "found.parquet").out
        assert_frame_equal(pl.read_parquet("found.parquet"), expected)
        assert out.splitlines()[1].split()[:2] == [
            expected["name"][0],
            f"{expected['ratio'][0]:.3f}",
        ]
    assert "a sample: 1 of the" in hedgerow("importance", "state", "--sample", 1).err
    assert "its own options" in hedgerow("importance", "state", "--rule", "boa").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metrics", "mape"], "no metric 'mape'"),
        (["--metrics", "mase"], "with --train"),
        (["--metrics", "wis"], "--level 80"),
        (["--reference", "typo"], "no model 'typo'"),
        (["--final", "out.csv"], "named twice"),
    ],
)
def test_refused_scores_leave_nothing_behind(backtest, options, message):
    status, _, error = backtest("-o", "out.csv", "--save", "state", *options)
    assert status == 1 and message in error
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "past.csv"]
