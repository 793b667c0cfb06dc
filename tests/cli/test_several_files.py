import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.io.test_gathering import CV, KEYS, QUANTILES, chronos, named, nixtla

PAST, FUTURE = CV[CV["fold"] < 3], CV[CV["fold"] == 3]
WIDE = pl.DataFrame(CV[[*KEYS, "ets"]].assign(**named(CV, **QUANTILES)))
BACKTEST = ("backtest", "ets.csv", "m.parquet", "--actuals", "sales.csv", "--rule", "ftl")


@pytest.fixture(autouse=True)
def files(hedgerow):
    nixtla(PAST).drop(columns="y").to_csv("ets.csv")
    chronos(PAST).to_parquet("m.parquet")
    named(PAST, unique_id="item_id", ds="Date", y="sales").to_csv("sales.csv", sep=";", decimal=",")
    nixtla(FUTURE).drop(columns="y").to_csv("ets_next.csv", index=False)
    chronos(FUTURE).to_csv("m_next.csv", index=False)
    named(FUTURE, unique_id="unique_id", ds="ds", ets="ets", **QUANTILES).to_csv("wide.csv")


def assert_is_the_next_window(path):
    forecasts = hr.backtest(WIDE, rule="ftl").forecasts.filter(pl.Series(CV["fold"] == 3))
    assert_frame_equal(*(t.select("^Combined.*$") for t in (hr.read_table(path), forecasts)))


@pytest.mark.parametrize(
    "later", [["wide.csv"], ["m_next.csv", "ets_next.csv"], ["m=m_next.csv", "ets=ets_next.csv"]]
)
def test_several_files_and_their_next_window(hedgerow, later):
    options = [word for file in later for word in ("--predict", file)]
    status, out, err = hedgerow(*BACKTEST, *options, "-o", "out.csv")
    assert status == 0, err
    assert ": ets, m\n" in out
    assert_is_the_next_window("out.csv")


def test_a_daily_run_gathers_too(hedgerow):
    assert hedgerow(*BACKTEST, "--save", "state").status == 0
    status, _, err = hedgerow("run", "state", "ets=ets_next.csv", "m=m_next.csv", "-o", "out.csv")
    assert status == 0, err
    assert_is_the_next_window("out.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ets.csv", "m.parquet"], "No file has the outcomes. Pass --actuals"),
        ([*BACKTEST[1:], "--predict", "wide.csv", "--predict", "m_next.csv"], "as in ets=FILE"),
        (["a=ets.csv", "a=m.parquet"], "Two files have one name"),
        (["a=ets.csv", "m.parquet", "-o", "ets.csv"], "would be overwritten"),
        (["m.parquet", "m.parquet", "--memory", "1GB"], "A second file does not go with --memory"),
    ],
)
def test_mistakes(hedgerow, arguments, message):
    status, _, err = hedgerow("backtest", *arguments)
    assert status == 1
    assert message in " ".join(err.split())
