"""`features=`: weights and an offset that depend on columns known at the cutoff."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.forecasters.auto.contexts import CELLS
from hedgerow.forecasters.sharing import bins
from tests.reference.demand import combined, demand, squared_error, with_features

col = pl.col
TABLE = with_features(demand(3, 100))
BOTH = ["heat", "store"]


def decided(series, cutoffs, threshold=0.0, seed=0):
    """Model a is right where x is above the threshold, and b elsewhere."""
    rng, table = np.random.default_rng(seed), demand(series, cutoffs, noise=[1], seed=seed)
    x, small, large = rng.normal(size=(3, len(table))) * [[1], [1], [10]]
    a, b = (
        col("y") + np.where(is_right, small, large) for is_right in (x > threshold, x <= threshold)
    )
    return table.with_columns(x=x, a=a, b=b)


def gain(table, feature="x", **options):
    informed, blind = ({way: feature} | options for way in ("features", "ignore"))
    errors = [squared_error(combined(table, **each), table) for each in (informed, blind)]
    return errors[0] / errors[1]


@pytest.mark.parametrize("rule", ["auto", "convex"])
@pytest.mark.parametrize(("series", "cutoffs"), [(1, 1000), (10, 300)])
@pytest.mark.parametrize("threshold", [0.0, 0.5])
def test_a_threshold_that_decides_halves_the_error(rule, series, cutoffs, threshold):
    assert gain(decided(series, cutoffs, threshold), rule=rule) < 0.5


SPELLINGS = {
    "text": pl.when(col("x") > 0).then(pl.lit("hot")).otherwise(pl.lit("cold")),
    "category": (col("x") > 0).cast(pl.String).cast(pl.Categorical),
    "boolean": col("x") > 0,
    "0 or 1": (col("x") > 0).cast(pl.Int8),
    "skewed": col("x").exp(),
    "huge": 1e12 + col("x") * 1e6,
    "with empty cells": pl.when(col("ds") % 10 > 0).then("x"),
    "with NaN": pl.when(col("ds") % 10 > 0).then("x").otherwise(np.nan),
    "text with empty cells": pl.when(col("ds") % 10 > 0).then((col("x") > 0).cast(pl.String)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_the_feature_serves(spelling):
    assert gain(decided(1, 1000).with_columns(x=SPELLINGS[spelling])) < 0.5


def test_one_code_does_not_spoil_a_feature():
    table = decided(1, 1000).with_columns(x=pl.when(col("ds") == 20).then(-99999).otherwise("x"))
    assert gain(table) < 0.5


@pytest.mark.parametrize(
    ("spelling", "cutoffs"),
    [
        ("boolean", 5),
        ("text", 20),
        ("0 or 1", 5),
        ("huge", 20),
    ],
)
def test_short_series_learn_a_feature_together(spelling, cutoffs):
    assert gain(decided(300, cutoffs).with_columns(x=SPELLINGS[spelling])) < 0.5


NUMBER = col("unique_id").str.slice(1).cast(int)


@pytest.mark.parametrize(
    ("spelling", "most"),
    [
        (col("x") + 5 * NUMBER, 1),
        (col("x") * 2.0 ** (NUMBER % 6), 1),
        (col("x") + col("cutoff") / 10, 1),
        (pl.when(NUMBER == 7, col("cutoff") == 1).then(-99999).otherwise("x"), 0.7),
    ],
    ids=["levels", "scales", "drift", "a stray code"],
)
def test_common_bins_are_no_worse_than_a_series_own(spelling, most, monkeypatch):
    table = decided(200, 12).with_columns(x=spelling)
    common = squared_error(combined(table, features="x"), table)
    monkeypatch.setattr(bins, "_FEWEST_PAIRS", np.inf)
    assert common <= most * squared_error(combined(table, features="x"), table)


def test_common_bins_depend_on_no_order_unit_or_later_value():
    table, early = decided(100, 8), col("cutoff") < 4
    expected = hr.backtest(table, features="x").forecasts.filter(early)["Combined"]
    changed = table.with_columns(x=pl.when(early).then(col("x") * 1.8 + 32).otherwise("x"))
    found = hr.backtest(changed.reverse(), features="x").forecasts.filter(early)["Combined"]
    np.testing.assert_allclose(found.reverse(), expected)


@pytest.mark.parametrize(("series", "cutoffs"), [(1, 3000), (30, 100)])
def test_more_categories_than_seats(series, cutoffs):
    names = ((col("x") > 0) + 2 * (col("ds") % (CELLS * 2 // 3))).cast(pl.String)
    assert gain(decided(series, cutoffs).with_columns(x=names)) < 0.7


@pytest.mark.parametrize(
    ("series", "cutoffs", "horizons"), [(1, 1000, 1), (1, 200, 7), (20, 100, 1), (200, 5, 3)]
)
@pytest.mark.parametrize("seed", range(3))
def test_noise_costs_at_most_one_percent(series, cutoffs, horizons, seed):
    table = demand(series, cutoffs, range(1, horizons + 1), (2, 4, 6, 9), 2, seed)
    rng, size = np.random.default_rng(seed + 10), len(table)
    noise = {"u": rng.normal(size=size), "v": rng.random(size) < 0.3}
    noise["w"] = rng.integers(0, 10, size).astype(str)
    assert gain(table.with_columns(**noise), list(noise)) < 1.01


@pytest.mark.parametrize("value", [None, 7.0, "same"])
def test_a_feature_that_says_nothing_changes_little(value):
    assert gain(demand(3, 200).with_columns(x=pl.lit(value))) == pytest.approx(1, abs=0.01)


def test_the_order_and_the_unit_of_features_do_not_matter():
    expected = combined(TABLE, features=BOTH)
    np.testing.assert_array_equal(combined(TABLE, features=BOTH[::-1]), expected)
    fahrenheit = TABLE.with_columns(col("heat") * 1.8 + 32)
    np.testing.assert_allclose(combined(fahrenheit, features=BOTH), expected)
    np.testing.assert_array_equal(combined(TABLE.to_pandas(), features=BOTH), expected)


def test_a_feature_is_no_model_and_is_carried_along():
    result = hr.backtest(TABLE, features=BOTH)
    assert result.experts == ("a", "b", "c", "d")
    assert result.forecasts[BOTH].equals(TABLE[BOTH])


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (TABLE, {"features": ["heat", "rain"]}, "rain"),
        (TABLE, {"features": "heat", "rule": "mlpoly"}, "auto and convex"),
        (TABLE, {"features": ["heat", "y"]}, "not known"),
        (TABLE, {"features": "heat", "experts": ["a", "heat"]}, "no model"),
        (TABLE.with_columns(heat=np.inf), {"features": "heat"}, "'heat' has inf"),
        (TABLE.with_columns(heat=pl.lit([1, 2])), {"features": "heat"}, "number or a category"),
    ],
)
def test_refusals(table, options, words):
    with pytest.raises(hr.InputError, match=words):
        hr.backtest(table, **options)


def test_a_later_day_without_the_column_is_refused():
    combiner = hr.Combiner(features=BOTH)
    combiner.run(TABLE.filter(col("cutoff") < 50))
    with pytest.raises(hr.InputError, match="heat"):
        combiner.run(TABLE.filter(cutoff=50).drop("heat"))


def test_the_command_line(tmp_path):
    table = TABLE.with_columns(promo=col("heat") > 0)
    table.write_csv(source := tmp_path / "in.csv")
    output = tmp_path / "out.parquet"
    with pytest.raises(SystemExit) as stop:
        main(["backtest", str(source), "--features", "heat,store,promo", "-o", str(output)])
    assert not stop.value.code
    expected = combined(table, features=[*BOTH, "promo"])
    np.testing.assert_array_equal(pl.read_parquet(output)["Combined"], expected)
