"""`predict` gives the numbers of a backtest that holds the window."""

import pickle
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.reference.tables import EXPERTS, naive_backtest, panel

col = pl.col
# Windows of three steps that follow each other, as cross-validation makes them.
TABLE = panel(series=4, cutoffs=46, empty=0.05).filter(col("cutoff") % 3 == 0)
IS_LAST = col("cutoff") == col("cutoff").max().over("unique_id")


def split(table):
    future = table.filter(IS_LAST).drop("cutoff", "y", "published", strict=False)
    return table.filter(~IS_LAST), future


def combined(table):
    return table.select("^Combined.*$")


def assert_as_backtest(table, **options):
    past, future = split(table)
    predicted = hr.backtest(past, **options).predict(future)
    unknown = table.with_columns(y=pl.when(~IS_LAST).then("y"))
    held = hr.backtest(unknown, **options).forecasts.filter(IS_LAST)
    assert_frame_equal(predicted, future.hstack(combined(held)), rel_tol=1e-10)


def as_times(table, first, step):
    return table.with_columns(
        (first + step * col(name)).alias(name) for name in ("ds", "cutoff") if name in table
    )


def with_bounds(table):
    ends = [(col(EXPERTS) + shift).name.suffix(n) for n, shift in (("-lo-80", -1), ("-hi-80", 1))]
    return table.with_columns(ends)


def with_levels(table):
    levels = table.join(pl.DataFrame({"quantile": [0.1, 0.5, 0.9]}), how="cross")
    return levels.with_columns(col(EXPERTS) + 2 * col("quantile") - 1)


def with_total(table):
    total = table.group_by("ds", "cutoff").agg(col("y", *EXPERTS).sum(), unique_id=pl.lit("all"))
    return pl.concat([table, total.sort("ds").select(table.columns)])


def ragged(table):
    return table.filter((col("unique_id") != "s1") | (col("cutoff") < 30))


CASES = {
    "plain": (TABLE, {}),
    "intervals": (TABLE, {"level": [80, 95]}),
    "bounds": (with_bounds(TABLE), {}),
    "quantiles": (with_levels(TABLE), {}),
    "by": (TABLE.with_columns(odd=col("ds") % 2), {"by": ["odd", "horizon"]}),
    "features": (TABLE.with_columns(odd=col("ds") % 2), {"features": "odd"}),
    "pool": (TABLE, {"pool": True}),
    "hierarchy": (with_total(TABLE), {"hierarchy": {"all": ["s0", "s1", "s2", "s3"]}}),
    "delay": (TABLE, {"delay": 2}),
    "long delay": (TABLE, {"delay": 7, "expire": 9}),
    "known": (TABLE.with_columns(published=col("ds") + col("ds") % 5), {"known_col": "published"}),
    "one series": (TABLE.filter(unique_id="s0").drop("unique_id"), {}),
    "dates": (as_times(TABLE, date(2024, 1, 7), timedelta(weeks=1)), {"level": 80}),
    "two calendars": (
        as_times(TABLE, date(2024, 1, 7), timedelta(weeks=1)).with_columns(
            col("ds", "cutoff") + pl.duration(days=(col("unique_id") > "s1").cast(int))
        ),
        {},
    ),
    "a pause": (TABLE.with_columns(col("ds", "cutoff") + 900 * IS_LAST), {}),
    "ragged": (ragged(TABLE), {"level": 80}),
    "ragged pool": (as_times(ragged(TABLE), date(2024, 1, 1), timedelta(1)), {"pool": True}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_numbers_of_a_backtest(case, monkeypatch):
    table, options = CASES[case]
    if "unique_id" not in table:
        monkeypatch.setitem(globals(), "IS_LAST", col("cutoff") == col("cutoff").max())
    assert_as_backtest(table, **options)


def test_against_the_timing_rule():
    past, future = split(TABLE)
    expected = naive_backtest(TABLE)[TABLE.select(IS_LAST).to_series()]
    predicted = hr.backtest(past, rule="mlpoly").predict(future)
    np.testing.assert_allclose(predicted["Combined"], expected)


def test_outcomes_of_the_window_are_not_used():
    past, future = split(TABLE)
    actuals = TABLE.select("unique_id", "ds", "y")
    told = hr.backtest(past.drop("y"), actuals=actuals).predict(
        future.with_columns(y=0.0, cutoff=None)
    )
    assert_frame_equal(combined(told), combined(hr.backtest(past).predict(future)))


@pytest.mark.parametrize("horizon", [1, 3])
def test_cutoffs_from_a_horizon(horizon):
    past, future = split(TABLE)
    held = hr.backtest(pl.concat([past.drop("cutoff"), future], how="diagonal"), horizon=horizon)
    predicted = hr.backtest(past.drop("cutoff"), horizon=horizon).predict(future)
    assert_frame_equal(combined(predicted), combined(held.forecasts.tail(len(future))))


def test_a_cutoff_of_its_own():
    past, future = split(TABLE)
    early, result = future.with_columns(cutoff=43), hr.backtest(past)
    held = hr.backtest(pl.concat([past, early], how="diagonal_relaxed")).forecasts.tail(len(future))
    for predicted in (result.predict(early), result.predict(future, cutoff=43)):
        assert_frame_equal(combined(predicted), combined(held))
    assert not combined(result.predict(future)).equals(combined(held))


def test_a_cutoff_inside_a_period():
    past, future = split(CASES["dates"][0])
    with pytest.raises(hr.InputError, match=r"inside the period.*Backtest with delay="):
        hr.backtest(past).predict(future, cutoff=future["ds"].min() - timedelta(4))


def test_nothing_changes():
    (past, future), combiner = split(TABLE), hr.Combiner()
    result, today = combiner.run(past), TABLE.filter(IS_LAST)
    first = result.predict(future)
    result.predict(future.with_columns(col("ds") + 5, col("a") + 1))
    daily = combiner.run(today)
    assert daily.summary.repeated == 0
    assert_frame_equal(combined(daily.forecasts), combined(first))
    assert_frame_equal(pickle.loads(pickle.dumps(result)).predict(future), first)
    later = future.with_columns(col("ds") + 3)
    assert_frame_equal(daily.predict(later), combiner.history().predict(later))


def test_the_kind_of_table_is_that_of_the_window():
    past, future = split(as_times(TABLE, datetime(2024, 3, 30), timedelta(hours=1)))
    zoned = col(pl.Datetime).dt.convert_time_zone("Europe/Berlin")
    result, future = hr.backtest(past.with_columns(zoned)), future.with_columns(zoned)
    expected = result.predict(future)["Combined"].to_list()
    indexed = future.to_pandas().set_index(["unique_id", "ds"])
    assert result.predict(indexed).index.equals(indexed.index)
    assert result.predict(indexed)["Combined"].tolist() == expected
    assert result.predict(future.to_arrow())["Combined"].to_pylist() == expected


def test_dask():
    frames = pytest.importorskip("dask.dataframe")
    past, future = split(TABLE)
    lazy = [frames.from_pandas(table.to_pandas(), npartitions=2) for table in (past, future)]
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        predicted = hr.backtest(lazy[0], level=80).predict(lazy[1]).compute()
    expected = combined(hr.backtest(past, level=80).predict(future))
    np.testing.assert_allclose(predicted[expected.columns], expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.with_columns(col("ds") - 9), "already forecast at the cutoff 42"),
        (lambda t: t.rename({name: f"my {name}" for name in EXPERTS}), "the same name"),
        (lambda t: t.filter(unique_id="s0").drop("unique_id"), "no column 'unique_id'"),
        (lambda t: t.clear(), "no rows"),
    ],
)
def test_a_window_that_does_not_fit(change, message):
    past, future = split(TABLE)
    with pytest.raises(hr.InputError, match=message):
        hr.backtest(past).predict(change(future))


def test_other_names_are_pointed_out(caplog):
    past, future = split(TABLE)
    result = hr.backtest(past)
    result.predict(future.drop("a").filter(col("unique_id") != "s0"))
    assert not caplog.messages
    result.predict(future.rename({"a": "A"}).with_columns(col("unique_id").str.to_uppercase()))
    assert "about A. The window lacks a." in caplog.text
    assert "All series of the window are new" in caplog.text
