"""A period's total is not known on its first day."""

import copy
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import hedgerow as hr

# A period, and how far into it the next one is forecast.
PERIODS = {"1d": "12h", "1w": "2d", "1mo": "14d", "1q": "1mo", "1y": "6mo"}


def totals(period, into, zone=None):
    rng, first = np.random.default_rng(0), pl.Series([datetime(2001, 1, 1)] * 20)
    starts = first.dt.offset_by(pl.Series([f"{n}{period[1:]}" for n in range(20)]))
    starts, y = starts.dt.replace_time_zone(zone), 100 + rng.normal(0, 5, 19).cumsum()
    models = {name: y + rng.normal(0, 3, 19) for name in "ab"}
    times = {"ds": starts[1:], "cutoff": starts[:-1].dt.offset_by(into)}
    return pl.DataFrame({**times, "y": y, **models})


def forecasts(table, **options):
    return hr.backtest(table, rule="mlpoly", **options).forecasts["Combined"]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("period", PERIODS)
def test_a_cutoff_inside_a_period_needs_a_delay(period, zone):
    table = totals(period, PERIODS[period], zone)
    with pytest.raises(hr.InputError, match=f'delay="{period}".*delay=0') as caught:
        forecasts(table)
    assert caught.value.option == "delay"
    by_steps = table.drop("cutoff")
    assert forecasts(table, delay=period).equals(forecasts(by_steps, horizon=2))
    assert forecasts(table, delay=0).equals(forecasts(by_steps, horizon=1))


def test_a_daily_run_inside_a_period():
    table, combiner = totals("1mo", "0d"), hr.Combiner("mlpoly")
    combiner.run(table[:10].with_columns(y=table["y"][:9].extend_constant(None, 1)))
    today, now = table[10].drop("y", "cutoff"), table["cutoff"][10] + timedelta(14)
    with pytest.raises(hr.InputError, match=r"inside the month.*Leave out the outcomes") as caught:
        combiner.run(today, table[:10]["ds", "y"], now)
    assert caught.value.options() == ["accept"]  # The state has its delay for good.
    accepted = copy.copy(combiner).run(today, table[:10]["ds", "y"], now, accept=True)
    assert accepted.summary.learned == 1
    assert combiner.run(today, table[:9]["ds", "y"], now).summary.learned == 0


@pytest.mark.parametrize("last", ["-1d", "-1s"])
def test_the_end_of_a_period_means_all_of_it(last):
    table = totals("1mo", "0d").with_columns(cutoff=pl.col("ds").dt.offset_by(last))
    assert forecasts(table).equals(forecasts(table.drop("cutoff"), horizon=1))


def test_times_that_do_not_start_periods_need_nothing():
    table = totals("1mo", "14d").with_columns(pl.col("ds").dt.month_end().cast(pl.Date))
    table = table.with_columns(pl.col("cutoff").cast(pl.Date))
    assert table["ds"][0] == date(2001, 2, 28)
    assert forecasts(table).equals(forecasts(table.drop("cutoff"), horizon=2))


@pytest.mark.parametrize("into", ["14d", "3d"])
def test_a_total_that_came_in_an_earlier_run(into):
    table, combiner = totals("1mo", into), hr.Combiner("mlpoly")
    with pytest.raises(hr.InputError, match="inside the month"):
        for row in range(3):
            combiner.run(table[row])


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/New_York"])
def test_text_with_offsets(zone, tmp_path):
    for into in ("0d", "14d"):
        totals("1mo", into, zone).write_csv(tmp_path / f"{into}.csv")
    assert forecasts(hr.read_table(tmp_path / "0d.csv")).equals(forecasts(totals("1mo", "0d")))
    with pytest.raises(hr.InputError, match="inside the month"):
        forecasts(hr.read_table(tmp_path / "14d.csv"))


@pytest.mark.parametrize("back", ["-1d", "-2d"])
def test_weeks_that_are_named_by_their_end(back):
    table = totals("1w", "4d").with_columns(pl.col("ds", "cutoff").dt.offset_by(back))
    assert forecasts(table).equals(forecasts(table.drop("cutoff"), horizon=1))
