from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr

WEEK = timedelta(weeks=1)
ROUNDS = [date(2024, 1, 6) + number * WEEK for number in range(4)]
COLUMNS = ["reference_date", "target", "horizon", "target_end_date", "location"]
COLUMNS += ["output_type", "output_type_id", "value"]
ADMISSIONS = {"lag": 7, "target": "admissions", "horizons": [0, 1]}


def submission(day, base):
    rows = [
        (day, "admissions", horizon, day + horizon * WEEK, place, "quantile", level, base + spread)
        for horizon in (-1, 0, 1)
        for place in ("01", "02")
        for level, spread in (("0.25", -5.0), ("0.75", 5.0))
    ]
    rows += [(day, "trend", 0, day, "01", "pmf", name, 0.5) for name in ("up", "down")]
    rows += [(day, "peak", None, None, "01", "quantile", "0.5", base)]
    return pl.DataFrame(rows, schema=COLUMNS, orient="row")


@pytest.fixture
def hub(tmp_path):
    for model in ("a-low", "b-high"):
        (tmp_path / "model-output" / model).mkdir(parents=True)
    for day in ROUNDS:
        low, high = (tmp_path / "model-output" / m / f"{day}-{m}" for m in ("a-low", "b-high"))
        submission(day, 100).write_csv(low.with_suffix(".csv"), null_value="NA")
        if day != ROUNDS[0]:
            submission(day, 200).select(COLUMNS[::-1]).write_parquet(high.with_suffix(".parquet"))
    return tmp_path


def observations(late_value=110.0):
    rows = [
        (day, place, day + versions * WEEK, value)
        for day in ROUNDS
        for place in ("01", "02")
        for versions, value in ((3, 999.0), (1, 110.0 if day < ROUNDS[2] else late_value))
    ]
    return pl.DataFrame(rows, ["target_end_date", "location", "as_of", "observation"], orient="row")


def test_a_hub_becomes_a_wide_table(hub):
    observations().write_csv(hub / "time-series.csv")
    table = hr.read_hubverse(hub, hub / "time-series.csv", **ADMISSIONS)
    assert table.height == 4 * 2 * 2 * 2
    rows = table.filter(unique_id="01/admissions", ds=ROUNDS[1], quantile=0.75)
    assert rows.select("cutoff", "y", "a-low", "b-high").rows() == [
        (ROUNDS[0] - WEEK, 110.0, 105.0, None),
        (ROUNDS[0], 110.0, 105.0, 205.0),
    ]


def test_what_is_written_is_a_valid_submission(hub):
    table = hr.read_hubverse(hub, observations(), **ADMISSIONS)
    paths = hr.write_hubverse(table, hub / "out", "our-blend", column="b-high")
    assert paths == [hub / "out" / "our-blend" / f"{day}-our-blend.csv" for day in ROUNDS[1:]]
    expected = submission(ROUNDS[1], 200).filter(pl.col("horizon") >= 0, target="admissions")
    written = pl.read_csv(paths[0], schema_overrides=expected.schema)
    assert_frame_equal(written, expected, check_column_order=False)


def test_categories_take_their_label_from_the_oracle(hub):
    oracle = submission(ROUNDS[0], 0).filter(target="trend").drop("reference_date", "value")
    oracle = oracle.with_columns(oracle_value=pl.Series([0, 1]))
    table = hr.read_hubverse(hub, oracle, lag=7, output_type="pmf")
    assert table.select("class", "y").rows()[:3] == [("up", "down"), ("down", "down"), ("up", None)]


def test_a_backtest_does_not_know_the_week_of_the_reference_date(hub):
    def combined(late_value):
        table = hr.read_hubverse(hub, observations(late_value), **ADMISSIONS)
        result = hr.backtest(table, rule="mlpoly", loss="pinball")
        assert list(result.experts) == ["a-low", "b-high"]
        assert len(hr.write_hubverse(result.forecasts, hub / "out", "our-blend")) == 4
        return result.forecasts.partition_by("reference_date")

    usual, surge = combined(110.0), combined(300.0)
    assert usual[2]["Combined"].equals(surge[2]["Combined"])
    assert not usual[3]["Combined"].equals(surge[3]["Combined"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "admissions"}, "already known.*horizons="),
        ({}, "no target_end_date.*target="),
        ({"target": "deaths"}, "No forecast matches"),
        ({"output_type": "sample"}, "one of quantile"),
    ],
)
def test_faults_are_explained(hub, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.read_hubverse(hub, lag=7, **options)
