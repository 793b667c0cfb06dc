"""`--memory` against the same command in memory, with a cap that makes many shards."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hedgerow.history.job import Job
from hedgerow.scale.parquet import budget
from tests.scale.panels import actuals_until, panel

TABLE = panel(series=400, days=10).with_columns(serial=pl.int_range(pl.len()))
CAP = ("--memory", "1MB")


@pytest.fixture(autouse=True)
def no_reserve(monkeypatch):
    monkeypatch.setattr(budget, "RESERVED", 0)


def assert_same_as_in_memory(hedgerow, source, *options, ending="parquet"):
    outputs = ("-o", f"out.{ending}", "--weights", f"weights.{ending}")
    read = pl.read_parquet if ending == "parquet" else Path.read_bytes
    expected = hedgerow("backtest", "in.parquet", *outputs, *options)
    tables = [read(Path(name)) for name in outputs[1::2]]
    found = hedgerow("backtest", source, *outputs, *options, *CAP)
    summary, scores, _verdict, written = expected.out.split("\n\n")
    assert (found.status, found.out) == (0, f"{summary}\n\n{scores}\n\n{written}"), found.err
    for name, table in zip(outputs[1::2], tables, strict=True):
        if ending == "parquet":
            assert_frame_equal(read(name), table, check_exact=True)
        else:
            assert read(Path(name)) == table
    assert not list(Path().glob(".hedgerow-*"))


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_a_file_gives_the_same_output_and_scores(hedgerow, monkeypatch, ending):
    sizes, read = [], Job.read

    def counted(job, shard, state):
        sizes.append(len(shard.forecasts))
        return read(job, shard, state)

    monkeypatch.setattr(Job, "read", counted)
    TABLE.write_parquet("in.parquet")
    assert_same_as_in_memory(hedgerow, "in.parquet", ending=ending)
    in_memory, *parts = sizes
    assert sum(parts) % in_memory == 0 and in_memory > 8 * max(parts)


def test_metrics_and_final_data_are_scored_as_in_memory(hedgerow):
    TABLE.write_parquet("in.parquet")
    actuals_until(TABLE, 8).with_columns(pl.col("y") + 1).write_parquet("past.parquet")
    scoring = "--metrics wape,rmsse --reference median --train past.parquet --season 2"
    assert_same_as_in_memory(hedgerow, "in.parquet", *scoring.split(), "--final", "past.parquet")


def test_a_folder_with_actuals_and_an_expert_that_is_perfect_in_places(hedgerow):
    table = TABLE.drop("y").rename({"ds": "DS"})
    table.write_parquet("in.parquet")
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for number, part in enumerate(table.iter_slices(3000)):
        part.write_parquet(f"parts/{number}.parquet")
    actuals_until(TABLE, 8).filter(region="r0").write_parquet("actuals.parquet")
    assert_same_as_in_memory(hedgerow, "parts", "--actuals", "actuals.parquet", "--level", "80")


def test_short_series_with_large_states_and_bounds_alone(hedgerow):
    table = panel(series=300, days=2, horizons=1)
    table = table.rename({"arima": "a-lo-80", "ets.v2": "a-hi-80", "naive": "b-hi-80"})
    table.write_parquet("in.parquet")
    assert_same_as_in_memory(hedgerow, "in.parquet", "--rule", "llr")


def test_folders_name_the_series_and_a_file_lacks_a_model(hedgerow):
    for name, drop in (("01", []), ("1", ["naive"])):
        Path(f"parts/unique_id={name}").mkdir(parents=True)
        part = TABLE.filter(unique_id="shop 1").drop("unique_id", "serial", *drop)
        part.write_parquet(f"parts/unique_id={name}/0.parquet")
    assert hedgerow("backtest", "parts", "-o", "out.parquet").status == 0
    counts = pl.read_parquet("out.parquet").group_by("unique_id").agg(pl.len(), pl.count("naive"))
    assert dict(counts["unique_id", "len"].rows()) == {"01": 20, "1": 20}
    assert counts.filter(unique_id="1")["naive"].item() == 0
    assert "part of the input" in hedgerow("backtest", "parts", "-o", "parts/out.parquet").err


def test_an_error_names_the_row_of_the_input_and_keeps_the_output(hedgerow):
    TABLE.with_columns(TABLE["arima"].clone().scatter(7001, float("inf"))).write_parquet(
        "in.parquet"
    )
    Path("out.csv").write_text("old")
    found = hedgerow("backtest", "in.parquet", "-o", "out.csv", *CAP)
    assert found.status == 1
    assert "'arima' has inf in row 7001" in found.err
    assert sorted(path.name for path in Path().iterdir()) == ["in.parquet", "out.csv"]
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("in.parquet", "--pool", *CAP), "all series learn together"),
        (("in.parquet", "--pool-by", "region", *CAP), "Allow more"),
        (("in.parquet", "--save", "state", *CAP), "does not go with --memory"),
        (("in.parquet", "-o", "out.xlsx", *CAP), "write .parquet"),
        (("in.parquet", "--memory", "lots"), "no amount of memory"),
        (("in.csv", *CAP), "not Parquet"),
    ],
)
def test_refusals(hedgerow, arguments, message):
    TABLE.write_parquet("in.parquet")
    TABLE.head().write_csv("in.csv")
    found = hedgerow("backtest", *arguments)
    assert found.status == 1
    assert message in found.err


def test_actuals_that_name_another_pool_are_not_lost(hedgerow):
    table = TABLE.with_columns(region=pl.col("unique_id"))
    table.drop("y").write_parquet("in.parquet")
    actuals_until(table, 8).with_columns(region=pl.col("region") + "?").write_parquet("y.parquet")
    found = hedgerow(
        "backtest", "in.parquet", "--actuals", "y.parquet", "--pool-by", "region", *CAP
    )
    assert found.status == 1
    assert "has several values of 'region'" in found.err
