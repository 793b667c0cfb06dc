import dataclasses
import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.cli.options import CombinerOptions, given
from hedgerow.options import Settings

NOISE = np.random.default_rng(0).normal(size=(3, 40))
TABLE = pl.DataFrame(
    {
        "unique_id": ["01", "1"] * 20,
        "ds": np.arange(40) // 2 + 100,
        "cutoff": np.arange(40) // 2 + 99,
        "y": NOISE[0],
        "good": NOISE[0] + 0.1 * NOISE[1],
        "poor": NOISE[0] + 1 + NOISE[2],
    }
)
BACKTEST = ("backtest", "in.csv", "--rule", "mlpoly")


@pytest.fixture(autouse=True)
def _input_file(hedgerow):
    TABLE.write_csv("in.csv")


@pytest.fixture(scope="module")
def expected():
    return hr.backtest(TABLE, rule="mlpoly")


def test_it_names_the_experts_and_scores_them(hedgerow, expected):
    status, out, _ = hedgerow(*BACKTEST)
    assert status == 0
    assert "Models: good, poor" in out
    lines = {line.split()[0]: line for line in out.splitlines() if line}
    forecasts = expected.forecasts.with_columns(mean=pl.mean_horizontal("good", "poor"))
    for name in ("Combined", "mean", "good", "poor"):
        loss = ((forecasts[name] - forecasts["y"]) ** 2).mean()
        assert float(lines[name].split()[2]) == pytest.approx(loss, rel=1e-4)
        assert ("hindsight" in lines[name]) == (name == "good")


def test_files_hold_what_the_library_gives(hedgerow, expected):
    assert hedgerow(*BACKTEST, "-o", "out.csv", "--weights", "w.parquet").status == 0
    assert_frame_equal(hr.read_table("out.csv"), expected.forecasts, check_exact=True)
    assert_frame_equal(pl.read_parquet("w.parquet"), expected.weights, check_exact=True)


def test_a_pipe_carries_data_alone(hedgerow, expected):
    stdin = Path("in.csv").read_bytes()
    _, out, err = hedgerow("backtest", "-", "--rule", "mlpoly", "-o", "-", stdin=stdin)
    assert_frame_equal(
        pl.read_csv(io.StringIO(out), schema_overrides=TABLE.schema), expected.forecasts
    )
    assert "hindsight" in err


def test_the_long_layout_with_actuals_apart(hedgerow, expected):
    hr.to_long(TABLE.drop("y"), ["good", "poor"], "team", "value").write_csv("in.csv")
    TABLE.select("unique_id", "ds", "y").write_csv("y.csv")
    assert (
        hedgerow(*BACKTEST, "--model-col", "team", "--actuals", "y.csv", "-o", "o.csv").status == 0
    )
    assert hr.read_table("o.csv")["Combined"].equals(expected.forecasts["Combined"])


def test_options_reach_the_combiner(hedgerow):
    table = TABLE.drop("cutoff").rename({"unique_id": "shop", "ds": "week", "y": "sold"})
    table.write_csv("in.csv")
    flags = "--id-col shop --time-col week --target-col sold --horizon 2 --delay 1 --prior poor=3"
    assert hedgerow(*BACKTEST, *flags.split(), "-o", "out.parquet").status == 0
    names = {"id_col": "shop", "time_col": "week", "target_col": "sold"}
    result = hr.backtest(table, rule="mlpoly", horizon=2, delay=1, prior={"poor": 3}, **names)
    assert_frame_equal(pl.read_parquet("out.parquet"), result.forecasts)


def test_every_setting_has_an_option():
    settings, options = (
        {f.name for f in dataclasses.fields(c)} for c in (Settings, CombinerOptions)
    )
    assert settings <= options


def test_lists_and_parameters():
    options = CombinerOptions(
        rule="hedge:eta=0.5", loss="pinball:0.9", level=["80,95"], experts=['"a,b", c', "d"]
    )
    assert given(options) == {
        "rule": "hedge:eta=0.5",
        "loss": "pinball:0.9",
        "level": [80, 95],
        "experts": ["a,b", "c", "d"],
    }


def test_names_are_shown_as_they_are(hedgerow):
    TABLE.rename({"good": "[/bold]:smile:", "poor": "\x1b[2J"}).write_csv("in.csv")
    out = hedgerow(*BACKTEST).out
    assert out.count("[/bold]:smile:") == 3 and out.count("\\x1b[2J") == 2


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("date,y,a\n1,2,3\n", "", "'date', 'y', 'a'.*--time-col"),
        ("ds,cutoff,actual,a\n1,0,2,3\n", "", "'actual', 'a'.*--target-col"),
        ("ds,y,a\n1,2,3\n", "", "--horizon N"),
        ("ds,y,a\n01/02/2024,2,3\n", "", "--date-order dmy or --date-order mdy"),
        ('ds,y,a\n1,"1,234",3\n', "", '--decimal "." or --decimal ","'),
        ("ds,y,a\n1,2,3\n2,3,by=x\n", "", "column 'a', row 3: 'by=x'"),
        ("ds,cutoff,y,a\n1,1,2,3\n", "", "Row 0 is the first below"),
        ("ds,y,a\n", "", "no rows"),
        (None, "--rule best", "best.*mlpoly"),
        (None, "--rule hedge:speed=2", "eta"),
        (None, "--prior good", "--prior needs a number"),
        (None, "--actuals absent.csv", "absent.csv: there is no such file"),
        (None, "--weights in.csv", "would be overwritten"),
        (None, "--weights w.json", "must end in"),
    ],
)
def test_an_error_is_a_message_and_changes_nothing(hedgerow, content, flags, message):
    if content:
        Path("in.csv").write_text(content)
    Path("out.csv").write_text("yesterday")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = hedgerow(*BACKTEST, "-o", "out.csv", *flags.split())
    assert (status, out) == (1, "")
    assert re.search(f"Error: .*{message}", err, re.S)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_parameters_are_never_dropped(hedgerow):
    found = hedgerow("backtest", "-", "--rule", "auto:eta=1")
    assert "does not fit auto's parameters" in found.err


def test_the_long_layout_is_not_taken_for_one_expert(hedgerow):
    rows = b"ds,y,model,value\n1,1,a,1.5\n2,1,b,2.5\n"
    assert "--model-col model" in hedgerow("backtest", "-", "--horizon", 1, stdin=rows).err


def test_predict(hedgerow):
    table = hr.demo_table()
    is_last = pl.col("cutoff") == pl.col("cutoff").max()
    table.filter(~is_last).write_csv("past.csv")
    table.filter(is_last).drop("cutoff", "y").write_csv("future.csv")
    command = "backtest", "past.csv", "--predict", "future.csv", "--level", 80
    assert "Combined-lo-80" in hedgerow(*command).out
    assert hedgerow(*command, "-o", "next.csv").status == 0
    expected = hr.backtest(table).forecasts.filter(is_last)["Combined"]
    assert pl.read_csv("next.csv")["Combined"].to_list() == pytest.approx(expected.to_list())
    table.drop("cutoff").write_csv("future.csv")
    assert "future.csv: The time of row 0" in hedgerow(*command).err
