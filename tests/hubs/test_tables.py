from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.hubs import making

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
        ({"target": "admissions", "lag": 0}, "already known.*horizons="),
        ({}, "no target_end_date.*target="),
        ({"target": "deaths"}, "No forecast matches"),
        ({"output_type": "sample"}, "one of quantile"),
    ],
)
def test_faults_are_explained(hub, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.read_hubverse(hub, **{"lag": 7} | options)


@pytest.fixture
def full(tmp_path):
    return making.Hub(tmp_path / "full")


def read(full, **options):
    return hr.read_hubverse(full.folder, full.folder / "target-data", **{"lag": 7} | options)


def test_observations_without_a_target_never_serve_several(full):
    full.observed = full.observed.filter(target="admissions").drop("target")
    with pytest.raises(hr.InputError, match=r"'admissions', 'visits'.*target="):
        read(full.save())


def test_observations_that_match_nothing_are_refused(full):
    full.observed = full.observed.with_columns(location="x" + pl.col("location"))
    with pytest.raises(hr.InputError, match="No observation matches"):
        read(full.save())


def test_a_second_target_keeps_the_first(full):
    for target in making.SCALES:
        paths = hr.write_hubverse(
            read(full.save(), target=target), full.folder / "out", "x-y", "a-low"
        )
    expected = full.files["a-low", making.ROUNDS[-1]]
    written = pl.read_csv(paths[-1], schema_overrides=expected.schema)
    assert_frame_equal(written, expected, check_row_order=False, check_column_order=False)


@pytest.mark.parametrize(
    "trip",
    [
        lambda table: table.cast({pl.Categorical: pl.String}),
        lambda table: pl.read_csv(table.write_csv().encode()),
        lambda table: pl.read_csv(table.write_csv().encode(), infer_schema=False),
    ],
)
def test_task_columns_are_written_whatever_their_types(full, trip):
    full.change(lambda t: t.filter(pl.col("location") != "US").with_columns(district=pl.lit("007")))
    table = read(full.save(), target="admissions").with_columns(note=pl.lit("checked"), count=5)
    paths = hr.write_hubverse(trip(table), full.folder / "out", "x-y", "a-low")
    expected = full.files["a-low", making.ROUNDS[-1]].filter(target="admissions")
    written = pl.read_csv(paths[-1], schema_overrides=expected.schema)
    assert_frame_equal(written, expected, check_row_order=False, check_column_order=False)


def test_bad_rows_sleep_and_odd_layouts_are_read(tmp_path, caplog):
    full, last = making.Hub(tmp_path, [0, 0.5, 1]), making.ROUNDS[-1]
    full.admin["model_output_dir"] = "forecasts"
    full.change(
        lambda table: table.drop("target_end_date").rename({"reference_date": "origin_date"})
    )
    full.change(lambda table: table.with_columns(value=5e60), "c-high", last)
    full.change(lambda table: table.with_columns(pl.col("location").str.strip_prefix("0")), "a-low")
    full.save().path("a-low", last).unlink()
    full.put(full.path("a-low", last, "arrow"), full.files["a-low", last])
    table = read(full, target="admissions")
    assert table.null_count()["a-low", "b-fair", "c-high", "y"].row(0) == (0, 0, 27, 0)
    assert "c-high sleeps wherever a value is absurdly large" in caplog.text
    paths = hr.write_hubverse(hr.backtest(table, rule="mlpoly").forecasts, tmp_path / "out", "x-y")
    written = pl.read_csv(paths[-1], infer_schema=False)
    assert set(written["output_type_id"]) == {"0", "0.5", "1"} and len(written) == 27
    assert set(written["location"]) == set(making.PLACES)


@pytest.mark.parametrize(("lag", "known_col"), [(7, None), (3, "as_of")])
def test_last_week_is_learned_but_not_by_its_own_forecasts(full, lag, known_col):
    def combined():
        table = read(full.save(), target="admissions", lag=lag)
        rows = hr.backtest(table, rule="mlpoly", known_col=known_col).forecasts
        rows = rows.filter(reference_date=making.ROUNDS[4])
        return [rows.filter(horizon=horizon)["Combined"].to_list() for horizon in ("-1", "0")]

    before = combined()
    full.observed = making.doubled(full.observed, pl.col("target_end_date") == making.ROUNDS[3])
    after = combined()
    assert before[0] == after[0] and before[1] != after[1]


def test_one_table_may_hold_all_models(full):
    long = pl.concat(t.with_columns(model_id=pl.lit(key[0])) for key, t in full.files.items())
    from_table = hr.read_hubverse(long, full.observed, lag=7)
    assert_frame_equal(from_table, read(full.save()), categorical_as_str=True)
