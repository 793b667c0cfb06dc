"""Accidents in the outcomes and the advice: what they cost, and what the summary says of them."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests.reference.demand import MODELS, combined, demand, spoiled, squared_error, with_levels

col = pl.col
SHAPES = {
    "one series": demand(cutoffs=220),
    "three models": demand(cutoffs=220, noise=(3, 4, 6), seed=1),
    "horizons": demand(1, 220, range(1, 8), seed=2),
    "panel": demand(6, 220, seed=3),
    "panel with horizons": demand(4, 220, (1, 2, 3), seed=4),
}
shapes = pytest.mark.parametrize("shape", SHAPES)
rules = pytest.mark.parametrize("rule", ["auto", "convex"])
FIRST, LAST = 150, 156


def models(shape):
    return [name for name in MODELS if name in SHAPES[shape]]


def run(table, **options):
    return hr.backtest(table, experts=[name for name in "abcde" if name in table], **options)


@cache
def clean(shape, rule):
    return run(SHAPES[shape], rule=rule).forecasts["Combined"]


def harm(result, shape, rule, where):
    """The squared error on the true outcomes, over the clean run's."""
    both = result.forecasts["Combined"], clean(shape, rule)
    after, before = (squared_error(each, SHAPES[shape], where) for each in both)
    return after / before


def kinds(result):
    return {alert.kind for alert in result.summary.alerts}


@shapes
@rules
def test_healthy_data_raise_no_alert(shape, rule):
    summary = run(SHAPES[shape], rule=rule, fail_on="any").summary
    assert (summary.left_out, summary.doubted, summary.alerts) == ({}, 0, ())


CODES = {
    "-999": -999.0,
    "99999": 99999.0,
    "thousandfold": lambda y: y * 1000,
    "a thousandth": lambda y: y / 1000,
}


@shapes
@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize(("first", "last"), [(FIRST, LAST), (100, 160), (0, 5)])
def test_stays_with_the_models_through_outcomes_that_none_follows(shape, code, first, last):
    result = run(spoiled(SHAPES[shape], "y", first, last, CODES[code]))
    assert harm(result, shape, "auto", col("ds").is_between(first, last + 50)) < 1.25
    assert result.summary.doubted == SHAPES[shape]["ds"].is_between(first, last).sum()
    assert kinds(result) - {"jump"} == {"odd"}


@rules
@pytest.mark.parametrize("horizon", [1, 7])
@pytest.mark.parametrize("code", [-999.0, 99999.0, 0.0])
def test_arrays_learn_nothing_from_a_run_of_codes(rule, horizon, code):
    table = SHAPES["one series"]
    advice, y = table[MODELS].to_numpy(), table["y"].to_numpy()
    hit = (np.arange(len(y)) // 14) == 10
    coded, empty = (
        hr.combine(advice, np.where(hit, value, y), rule, horizon=horizon).predictions
        for value in (code, np.nan)
    )
    np.testing.assert_allclose(coded, empty, atol=2)


@shapes
@rules
def test_one_outcome_that_is_ten_times_too_large(shape, rule):
    result = run(spoiled(SHAPES[shape], "y", FIRST, FIRST, lambda y: 10 * y), rule=rule)
    assert harm(result, shape, rule, col("cutoff") >= FIRST) < 1.1


@shapes
@rules
@pytest.mark.parametrize("accident", ["zeros", "stuck", "thousandfold", "a thousandth"])
def test_is_as_good_as_ever_three_rounds_after(shape, rule, accident):
    if accident in CODES:
        table = spoiled(SHAPES[shape], models(shape), FIRST, LAST, CODES[accident])
    else:
        table = spoiled(SHAPES[shape], "y", LAST - 13, LAST, 160.0 * (accident == "stuck"))
    result = run(table, rule=rule)
    assert harm(result, shape, rule, col("cutoff").is_between(LAST + 3, LAST + 30)) < 1.2


@shapes
@rules
@pytest.mark.parametrize("factor", [0.0, 0.001, 1000.0, -1.0])
@pytest.mark.parametrize("has_past", [False, True])
def test_a_model_that_goes_wild_is_left_out_and_named(shape, rule, factor, has_past):
    table = spoiled(SHAPES[shape], "y", 30, 32 * has_past, lambda y: y * 1000)
    wild, asleep = (
        run(spoiled(table, "b", FIRST, LAST, value), rule=rule, level=80)
        for value in (lambda x: x * factor, None)
    )
    hit = table["ds"].is_between(FIRST, LAST)
    assert wild.summary.left_out == {"b": hit.sum()}
    assert [alert.model for alert in wild.summary.alerts if alert.kind == "wild"] == ["b"]
    assert not wild.weights.filter(hit)["b"].to_numpy().any()
    found, expected = (each.forecasts.select("^Combined.*$") for each in (wild, asleep))
    np.testing.assert_allclose(found, expected, atol=1.0)


@shapes
@rules
def test_one_forecast_of_a_trillion(shape, rule):
    result = run(spoiled(SHAPES[shape], "a", FIRST, FIRST, 1e12), rule=rule)
    assert result.forecasts["Combined"].max() < 150
    assert harm(result, shape, rule, col("ds") > FIRST) < 1.05


@pytest.mark.parametrize(("kind", "column"), [("wild", "a"), ("odd", "y")])
@pytest.mark.parametrize("shards", [None, 2])
def test_fail_on_stops_the_run_and_keeps_the_state(kind, column, shards, request):
    table = spoiled(demand(3, 40), column, 30, 31, 99999.0, ["s1"])
    table = request.getfixturevalue("lazy")(table) if shards else table
    combiner, other = hr.Combiner(), {"wild": "odd", "odd": "wild"}[kind]
    with pytest.raises(hr.InputError, match="far from"):
        combiner.run(table, fail_on=kind, shards=shards)
    assert combiner.run(table, fail_on=other, shards=shards).summary.issued == 120


def test_a_days_summary_counts_only_that_day():
    table = spoiled(spoiled(demand(3, 40), "a", 30, 30, 1e6, ["s1"]), "y", 31, 31, -999.0, ["s2"])
    combiner, found = hr.Combiner(), []
    combiner.run(table.filter(col("cutoff") < 29))
    for day in range(29, 33):
        summary = combiner.run(table.filter(cutoff=day)).summary
        found.append((summary.left_out, summary.doubted))
    assert found == [({"a": 1}, 0), ({}, 0), ({}, 1), ({}, 0)]


@rules
@pytest.mark.parametrize("series", [1, 3])
@pytest.mark.parametrize("levels", [[0.9], [0.1], [0.5, 0.9]], ids=str)
def test_a_model_that_is_wild_at_some_levels_is_left_out_at_all(rule, series, levels):
    table = with_levels(demand(series, 60))
    hit = col("ds").is_in([1, 40]) & (col("unique_id") == "s0")
    wild, asleep = (
        run(table.with_columns(a=pl.when(where).then(value).otherwise("a")), rule=rule)
        for where, value in (
            (hit & col("quantile").is_in(levels), 1e6 * (levels[-1] - 0.5)),
            (hit, None),
        )
    )
    np.testing.assert_allclose(wild.forecasts["Combined"], asleep.forecasts["Combined"], 1e-12)
    assert wild.summary.left_out == {"a": 6}


@shapes
@rules
@pytest.mark.parametrize("factor", [0.8, 1.2])
def test_a_poor_model_that_joins_earns_its_weight(shape, rule, factor):
    table = SHAPES[shape].with_columns(e=pl.when(col("cutoff") >= FIRST).then(col("a") * factor))
    result, week = run(table, rule=rule), col("cutoff").is_between(FIRST, LAST)
    assert result.weights.filter(cutoff=FIRST)["e"].mean() < 0.5 / (len(models(shape)) + 1)
    assert harm(result, shape, rule, week) < 1.3


@rules
@shapes
@pytest.mark.parametrize("factor", [10.0, 0.1])
def test_follows_the_one_model_that_saw_a_jump(shape, rule, factor):
    table = spoiled(SHAPES[shape], "ya", FIRST, 999, lambda x: x * factor, ["s0"])
    forecasts = run(table, rule=rule).forecasts["Combined"]
    later = (col("cutoff") >= FIRST + 3) & (col("unique_id") == "s0")
    assert squared_error(forecasts, table, later) < 1.5 * squared_error(table["a"], table, later)


@pytest.mark.parametrize(
    ("shape", "factor"),
    [
        *((shape, factor) for shape in SHAPES if "horizons" not in shape for factor in (10, 1000)),
        ("horizons", 1000),
        ("panel with horizons", 10),
        ("one series", 0.001),
        ("panel", 0.001),
    ],
)
def test_learns_on_when_outcomes_and_models_change_their_unit_for_good(shape, factor):
    table = spoiled(SHAPES[shape], [*models(shape), "y"], 100, 999, lambda x: x * factor)
    result, later = run(table), col("cutoff") >= 103
    found = squared_error(result.forecasts["Combined"] / factor, SHAPES[shape], later)
    assert found < 1.25 * squared_error(clean(shape, "auto"), SHAPES[shape], later)
    assert result.summary.doubted <= table["ds"].is_between(100, 103).sum()


@pytest.mark.parametrize("shape", ["one series", "panel", "horizons"])
def test_one_large_miss_is_believed(shape):
    table = spoiled(SHAPES[shape], "y", FIRST, FIRST, lambda y: y + 45)
    assert run(table).summary.doubted == 0


def copied(code, shape="one series"):
    """Two weeks of `code`, which model a repeats a day later, as a naive one does."""
    return spoiled(spoiled(SHAPES[shape], "y", 100, 113, code), "a", 101, 114, code)


def test_a_naive_model_does_not_vouch_for_a_code():
    assert run(copied(-999.0)).forecasts["Combined"].min() > 0


@pytest.mark.parametrize(("code", "factor"), [(-999.0, 10.0), (0.0, 0.0)])
def test_an_accident_that_a_naive_model_repeated_leaves_the_screen_on(code, factor):
    table = spoiled(copied(code, "horizons"), "b", 140, 146, lambda x: x * factor)
    assert not run(table).weights.filter(col("ds").is_between(140, 146))["b"].to_numpy().any()


@pytest.mark.parametrize("names", ["y", "abcd"])
def test_a_week_in_a_unit_that_is_ten_times_as_large(names):
    result = run(spoiled(SHAPES["one series"], names, 100, 106, lambda x: x / 10))
    assert harm(result, "one series", "auto", col("cutoff").is_between(109, 140)) < 1.25


@pytest.mark.parametrize("shape", ["one series", "panel"])
def test_a_series_that_starts_with_a_stock_out(shape):
    result = run(spoiled(SHAPES[shape], "y", 0, 7, 0.0))
    assert harm(result, shape, "auto", col("cutoff").is_between(10, 60)) < 1.25


def test_half_of_the_models_in_another_unit():
    result = run(spoiled(SHAPES["one series"], "ab", FIRST, LAST, lambda x: x * 1000))
    assert result.forecasts["Combined"].max() < 150


def test_a_model_that_drops_to_zero_at_one_level_is_left_out_at_all():
    table, hit = with_levels(demand(1, 60)), col("ds") == 40
    table = table.with_columns(a=pl.when(hit & (col("quantile") == 0.1)).then(0).otherwise("a"))
    assert not run(table).weights.filter(hit)["a"].to_numpy().any()


@pytest.mark.parametrize(("series", "horizons"), [(1, 28), (1, 90), (4, 28)])
@pytest.mark.parametrize("seed", range(3))
def test_far_horizons_do_not_spoil_the_near_ones(series, horizons, seed):
    rng, table = np.random.default_rng(seed), demand(series, 200, range(1, horizons + 1), noise=[1])
    walk = pl.Series(1000 + rng.normal(0, 5, 400 * series).cumsum())
    start = 10 + 400 * table["unique_id"].str.slice(1).cast(int)
    means = [walk.rolling_mean(n)[start + table["cutoff"]] for n in (1, 2, 3, 7)]
    table = table.with_columns(y=walk[start + table["ds"]], **dict(zip(MODELS, means, strict=True)))
    near = col("ds") == col("cutoff") + 1
    ours, mean = (squared_error(x, table, near) for x in (combined(table), sum(means) / 4))
    assert ours < 1.1 * mean


@pytest.mark.parametrize("series", [1, 5])
@pytest.mark.parametrize("top", [1.0, np.inf])
@pytest.mark.parametrize("exception", [False, True])
def test_stays_in_the_natural_range(series, top, exception):
    table = demand(series, 400, bias=8).with_columns((col(*MODELS, "y") / 20 - 4.6).clip(0, top))
    table = spoiled(table, "y", 10, 10 * exception, -0.1)
    values = run(table, level=[80, 99]).forecasts.filter(col("cutoff") >= 300 * exception)
    values = values.select("^Combined.*$").to_numpy()
    assert 0 <= np.nanmin(values) <= np.nanmax(values) <= top


@pytest.mark.parametrize("series", [1, 4])
@rules
def test_plain_answers_to_plain_questions(series, rule):
    table = demand(series, 40)

    def forecasts(*changes):
        return run(table.with_columns(*changes), rule=rule).forecasts["Combined"].to_numpy()

    assert (forecasts(col(MODELS) * 0 + 100) == 100).all()
    assert (forecasts(col(*MODELS, "y") * 0) == 0).all()
    assert (forecasts(col("a").alias(name) for name in "bcd") == table["a"].to_numpy()).all()
    assert np.abs(forecasts(col("y") * 0 + 100) - 100).max() < 30
    asleep = run(spoiled(table, MODELS, 20, 21, None), rule=rule)
    assert asleep.forecasts["Combined"].null_count() == asleep.summary.unanswered == 2 * series
