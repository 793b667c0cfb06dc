"""Which outcomes each forecast uses, and which learner makes it."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hedgerow as hr
from hedgerow.panel.learn import blocks
from hedgerow.panel.learn.schedule import build_schedule
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import Rows, by_series
from tests.reference.tables import naive_backtest, panel

TABLE = panel(empty=0.2).with_columns(
    region=pl.when(pl.col("unique_id") == "s1").then(pl.lit("north")).otherwise(pl.lit("south")),
    odd=pl.col("ds") % 2 == 1,
    y=pl.when(pl.col("ds") != 5).then("y"),
)
OPTIONS = [
    ({}, ["unique_id"]),
    ({"by": "odd"}, ["unique_id", "odd"]),
    ({"by": ["odd", "horizon"]}, ["unique_id", "odd", "steps"]),
    ({"pool": True}, []),
    ({"pool": "region", "by": "horizon"}, ["region", "steps"]),
]


def combined(table, **options):
    return hr.backtest(table, rule="mlpoly", **options).forecasts["Combined"].to_numpy()


@pytest.mark.parametrize(("options", "lane"), OPTIONS)
def test_forecasts_follow_the_timing_rule(options, lane):
    expected = naive_backtest(TABLE.with_columns(steps=pl.col("ds") - pl.col("cutoff")), lane)
    assert_allclose(combined(TABLE, **options), expected, rtol=1e-10)


@pytest.mark.parametrize(("options", "lane"), OPTIONS)
def test_order_of_rows_and_columns_and_size_of_blocks_do_not_matter(options, lane, monkeypatch):
    expected = hr.backtest(TABLE, **options)
    monkeypatch.setattr(blocks, "_MOST_EVENTS", 7)
    monkeypatch.setenv("HEDGEROW_THREADS", "3")
    rows = np.random.default_rng(0).permutation(len(TABLE))
    shuffled = hr.backtest(TABLE[rows].select(TABLE.columns[::-1]), **options)
    assert shuffled.forecasts["Combined"].equals(expected.forecasts["Combined"][rows])
    assert shuffled.weights.equals(expected.weights[rows])


def test_delay():
    expected = naive_backtest(TABLE.with_columns(known=pl.col("ds") + 2), known="known")
    assert_allclose(combined(TABLE, delay=2), expected, rtol=1e-10)


def test_a_column_of_known_times():
    table = TABLE.with_columns(
        known=pl.when(pl.col("y").is_not_null()).then(pl.col("ds") * 7 % 5 + pl.col("ds"))
    )
    assert_allclose(combined(table, known_col="known"), naive_backtest(table, known="known"))
    with pytest.raises(hr.InputError, match=r"'known' is empty in row 0"):
        combined(table.with_columns(known=None), known_col="known")


def test_horizon_counts_each_series_own_times():
    table = panel(horizons=[1]).drop("cutoff").sample(fraction=0.8, seed=1, shuffle=True)
    earlier = pl.col("ds").shift(3).over("unique_id", order_by="ds").fill_null(-1)
    assert_allclose(combined(table, horizon=3), naive_backtest(table.with_columns(cutoff=earlier)))


def test_a_horizon_is_never_assumed():
    with pytest.raises(hr.InputError, match="horizon=N"):
        combined(TABLE.drop("cutoff"))


def test_an_outcome_beside_one_forecast_serves_all_of_its_time():
    sparse = TABLE.with_columns(
        y=pl.when(pl.struct("unique_id", "ds").is_last_distinct()).then("y")
    )
    assert_array_equal(combined(sparse), combined(TABLE))


@given(
    seed=st.integers(0, 999),
    now=st.integers(0, 11),
    delay=st.integers(0, 3),
    case=st.sampled_from(OPTIONS),
)
def test_outcomes_that_are_not_yet_known_change_nothing(seed, now, delay, case):
    table = TABLE.sample(fraction=0.7, seed=seed, shuffle=True)
    unknown = pl.col("ds") + delay > now
    changed = table.with_columns(y=pl.when(unknown).then(pl.col("ds") * -50.0).otherwise("y"))
    before, after = (hr.backtest(t, delay=delay, accept=True, **case[0]) for t in (table, changed))
    issued = table["cutoff"] <= now
    assert (
        before.forecasts["Combined"]
        .filter(issued)
        .equals(after.forecasts["Combined"].filter(issued))
    )
    assert before.weights.filter(issued).equals(after.weights.filter(issued))


def test_nothing_is_learned_before_the_first_outcome_is_known():
    table = panel(series=1, horizons=range(8, 15))
    is_mean = np.isclose(combined(table), table.select(pl.mean_horizontal("a", "b", "c"))[:, 0])
    assert_array_equal(is_mean, table["cutoff"] < 8)


def test_two_series_with_opposite_winners():
    table = panel(series=2, horizons=[1]).with_columns(
        a=pl.col("y") + (pl.col("unique_id") == "s1") * 5,
        b=pl.col("y") + (pl.col("unique_id") == "s0") * 5,
    )
    last = hr.backtest(table.drop("c"), rule="mlpoly").weights.filter(cutoff=11)
    assert last.select("a", "b").rows() == [(1, 0), (0, 1)]


def test_a_pool_learns_in_the_order_known_time_cutoff_series():
    rng = np.random.default_rng(0)
    keys = np.unique(rng.integers(0, 4, (100, 3)), axis=0)
    series, cutoff, time = np.ascontiguousarray(rng.permutation(keys).T)
    known, lane, rank = cutoff + rng.integers(1, 3, len(keys)), series * 0, np.array([2, 0, 3, 1])
    schedule = build_schedule(
        replace(by_series(Rows(time, known, np.zeros(len(keys))), cutoff, series), lane=lane),
        np.ones(len(keys), bool),
        Order(series, cutoff, time),
        rank,
        is_split=False,
    )
    learning = [(known[i], 0, time[i], cutoff[i], rank[series[i]], ~i) for i in range(len(keys))]
    issuing = [(cutoff[i], 1, time[i], 0, rank[series[i]], i) for i in range(len(keys))]
    assert schedule.events.tolist() == [event[-1] for event in sorted(learning + issuing)]


SPRING, AUTUMN = datetime(2024, 3, 30, 22, tzinfo=UTC), datetime(2024, 10, 26, 20, tzinfo=UTC)
HOURS = pl.Series([start + timedelta(hours=h) for start in (SPRING, AUTUMN) for h in range(8)])
PARIS = HOURS.dt.convert_time_zone("Europe/Paris")
MONTH_ENDS = pl.date_range(date(2023, 1, 1), date(2024, 4, 1), "1mo", eager=True).dt.month_end()
CALENDARS = {
    "summer time": PARIS,
    "offsets": PARIS.dt.to_string("%Y-%m-%dT%H:%M:%S%:z"),
    "Z": HOURS.dt.to_string("%Y-%m-%d %H:%MZ"),
    "naive text": HOURS.dt.to_string("%Y-%m-%d %H:%M:%S.250"),
    "nanoseconds": HOURS.dt.replace_time_zone(None).dt.cast_time_unit("ns"),
    "month ends": MONTH_ENDS,
    "date text": MONTH_ENDS.cast(pl.String),
    "month text": MONTH_ENDS.dt.to_string("%Y-%m"),
    "gaps": pl.Series(np.arange(-5, 11) ** 3, dtype=pl.Int16),
    "integer text": pl.Series(np.arange(16)).cast(pl.String),
    "whole floats": pl.Series(np.arange(16.0)),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_every_kind_of_time(name):
    calendar = CALENDARS[name]
    table = TABLE.with_columns(ds=calendar[TABLE["ds"]], cutoff=calendar[TABLE["cutoff"]])
    assert_array_equal(combined(table, by="horizon"), combined(TABLE, by="horizon"))
    assert hr.backtest(table).forecasts.drop("Combined").equals(table)


@pytest.mark.parametrize("delay", ["2d", "36h", timedelta(days=2), np.timedelta64(2, "D")])
def test_delay_on_dates(delay):
    days = pl.date_range(date(2024, 2, 20), date(2024, 3, 20), eager=True)
    table = TABLE.with_columns(ds=days[TABLE["ds"]], cutoff=days[TABLE["cutoff"]])
    assert_array_equal(combined(table, delay=delay), combined(TABLE, delay=2))


@pytest.mark.parametrize("start", [date(2024, 3, 25), date(2024, 10, 21)])
def test_a_delay_of_a_day_follows_summer_time(start):
    noons = pl.datetime_range(start, start + timedelta(20), "1d", eager=True).dt.offset_by("12h")
    noons = noons.dt.replace_time_zone("Europe/Paris")
    table = TABLE.with_columns(ds=noons[TABLE["ds"]], cutoff=noons[TABLE["cutoff"]])
    assert_array_equal(combined(table, delay="1d"), combined(TABLE, delay=1))


def test_a_delay_may_end_in_an_hour_that_is_skipped_or_repeated():
    eve = PARIS.dt.offset_by("-24h")
    table = TABLE.with_columns(ds=eve[TABLE["ds"]], cutoff=eve[TABLE["cutoff"]])
    in_spring = pl.when(pl.col("ds") < 8).then(8).otherwise(99)
    expected = naive_backtest(TABLE.with_columns(known=in_spring), known="known")
    assert_allclose(combined(table, delay="1d"), expected)
