"""Quantile forecasts, in a `quantile` column or in interval columns."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hedgerow as hr
from tests.reference.tables import EXPERTS, naive_backtest, panel, pinball_slope

POINTS = panel(series=2, horizons=(1, 2))
SHIFTS = {0.1: -0.3, 0.5: 0.0, 0.9: 0.3}
SUFFIXES = {0.1: "-lo-80", 0.5: "-median", 0.9: "-hi-80"}
LONG = POINTS.join(
    pl.DataFrame({"quantile": list(SHIFTS)}), how="cross", maintain_order="left_right"
)
LONG = LONG.with_columns(pl.col(EXPERTS) + pl.col("quantile").replace_strict(SHIFTS))
WIDE = POINTS.with_columns((pl.col(EXPERTS) + SHIFTS[q]).name.suffix(SUFFIXES[q]) for q in SHIFTS)


def test_each_level_learns_under_its_own_loss_and_then_they_are_sorted():
    raw = naive_backtest(LONG, ("unique_id", "quantile"), slope=pinball_slope).reshape(-1, 3)
    assert (np.diff(raw) < 0).any()
    rows = np.random.default_rng(0).permutation(len(LONG))
    result = hr.backtest(LONG[rows], rule="mlpoly")
    assert_allclose(result.forecasts["Combined"], np.sort(raw).ravel()[rows])
    assert_allclose(result.weights["offset"], (np.sort(raw) - raw).ravel()[rows], atol=1e-12)


def test_interval_columns_are_the_same_quantiles_beside_the_same_points():
    wide, long = hr.backtest(WIDE), hr.backtest(LONG)
    bounds = wide.forecasts.select("Combined" + suffix for suffix in SUFFIXES.values())
    assert wide.experts == tuple(EXPERTS)
    point = wide.forecasts["Combined"].to_numpy()
    low, median, high = long.forecasts["Combined"].to_numpy().reshape(-1, 3).T
    assert ((low > point) | (high < point)).any()
    widened = np.column_stack([np.minimum(low, point), median, np.maximum(high, point)])
    assert_array_equal(bounds.to_numpy(), widened)
    assert wide.quantile_weights.drop("offset").equals(long.weights.drop("offset"))
    moved = wide.quantile_weights["offset"] - long.weights["offset"]
    assert_allclose(moved, widened.ravel() - long.forecasts["Combined"], atol=1e-12)
    assert wide.scores(by="quantile")[1].equals(long.scores(by="quantile")[1])
    assert wide.weights.equals(hr.backtest(POINTS).weights)
    assert wide.view.intervals[80][1].equals(bounds["Combined-hi-80"])


def test_only_some_models_have_intervals_or_a_level():
    table = WIDE.drop("a-lo-80", "a-hi-80", "a-median", "b-hi-80", "c")
    table = table.with_columns(pl.when(pl.col("ds") != 4).then(pl.col("^.*-median$")))
    result = hr.backtest(table.to_pandas())
    forecasts = result.forecasts
    assert (forecasts["Combined-lo-80"] <= forecasts["Combined-hi-80"]).all()
    assert (forecasts["Combined-median"].isna() == (forecasts["ds"] == 4)).all()
    assert list(result.quantile_weights.index) == list(np.repeat(forecasts.index, 3))


def test_bounds_alone_give_bounds_alone():
    table = WIDE.drop(*EXPERTS, "^.*-median$")
    assert hr.backtest(table).forecasts.columns[table.width :] == [
        "Combined-lo-80",
        "Combined-hi-80",
    ]


def test_five_copies_of_a_model_give_its_interval():
    copies = (
        pl.col(f"a{end}").alias(f"m{i}{end}") for i in range(5) for end in ("", "-lo-80", "-hi-80")
    )
    table = WIDE.select("unique_id", "ds", "cutoff", "y", *copies)
    forecasts = hr.backtest(table, rule="mlpoly").forecasts
    assert_array_equal(forecasts["Combined-lo-80"], WIDE["a-lo-80"])
    assert_array_equal(forecasts["Combined-hi-80"], WIDE["a-hi-80"])


def test_level_adds_nested_bounds_to_points():
    table = panel(series=1, cutoffs=80, horizons=(1, 2))
    result = hr.backtest(table, rule="mlpoly", level=[95, 80])
    assert result.forecasts["Combined"].equals(
        hr.backtest(table, rule="mlpoly").forecasts["Combined"]
    )
    bounds = result.forecasts.select(
        f"Combined-{end}" for end in ("lo-95", "lo-80", "hi-80", "hi-95")
    )
    assert (np.diff(bounds.tail(40).to_numpy()) >= 0).all()
    assert list(result.view.intervals) == [80, 95]

    combiner = hr.Combiner(rule="mlpoly", level=[80, 95])
    halves = [combiner.run(half).forecasts for half in table.iter_slices(100)]
    assert pl.concat(halves).equals(result.forecasts)


def test_level_does_not_replace_or_cross_the_experts_own_bounds():
    table = panel(series=1, cutoffs=80, horizons=[1])
    table = table.with_columns(**{"a-lo-80": pl.col("a") - 50, "a-hi-80": pl.col("a") + 50})
    late = hr.backtest(table, rule="mlpoly", level=[80, 95]).forecasts.tail(20)
    assert_array_equal(late["Combined-lo-80"], late["a-lo-80"])
    assert_array_equal(late["Combined-hi-95"], late["a-hi-80"])


def test_levels_that_differ_by_rounding_are_one():
    noisy = LONG.with_columns(pl.col("quantile") + pl.col("cutoff") % 2 * 2e-16)
    assert noisy["quantile"].n_unique() == 6
    assert hr.backtest(noisy).forecasts["Combined"].equals(hr.backtest(LONG).forecasts["Combined"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LONG.with_columns(pl.col("quantile") * 100), {}, "has 10.0 in row 0"),
        (LONG, {"level": 80}, "Leave out level="),
        (LONG, {"loss": "absolute"}, "Leave out loss="),
        (LONG.rename({"a": "a-lo-80"}), {}, "'a-lo-80'"),
        (WIDE.rename({"a-lo-80": "a-lo-180"}), {}, "between 0 and 100"),
        (WIDE.rename({"b-lo-80": "a-lo-80.0"}), {}, "one level"),
    ],
)
def test_bad_levels_are_named(table, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.backtest(table, **options)
