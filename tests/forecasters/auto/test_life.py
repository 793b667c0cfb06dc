"""Surprises that are true, each beside the accident that looks like it."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests.reference.demand import combined

col = pl.col
KEYS = ("unique_id", "ds", "cutoff", "y")
rules = pytest.mark.parametrize("rule", ["auto", "convex"])
sizes = pytest.mark.parametrize("series", [1, 12])
kinds = pytest.mark.parametrize("kind", ["points", "quantiles"])


def table_of(y, **models):
    """One-step forecasts, from arrays of series by time."""
    series, time = np.indices(y.shape).reshape(2, -1)
    values = {name: each.ravel() for name, each in {"y": y, **models}.items()}
    return pl.DataFrame({"unique_id": series, "ds": time, "cutoff": time - 1, **values})


def noise(series, steps, seed=0):
    """A function that gives series of different sizes, at a level and with a relative noise."""
    rng, size = np.random.default_rng(seed), 100 * 2.0 ** np.arange(series)[:, None] % 997
    return lambda level, sd: size * level * rng.normal(1, sd, (series, steps))


def events(series, factors, steps=120, others="abc"):
    """The demand is `factors[t]` times the usual at time t, and only `aware` knows."""
    near, level = noise(series, steps), np.ones(steps)
    level[list(factors)] = list(factors.values())
    rest = {name: near(1, 0.04) for name in others}
    return table_of(near(level, 0.05), aware=near(level, 0.03), **rest)


def textbook(y):
    """With models that only see the past outcomes."""
    past = col("y").shift().over("unique_id")
    means = {f"mean{n}": past.rolling_mean(n, min_samples=1).over("unique_id") for n in (4, 13, 99)}
    smooth = past.ewm_mean(alpha=0.2).over("unique_id")
    return table_of(y).with_columns(naive=past, smooth=smooth, **means).filter(col("ds") >= 13)


def play(table, kind="points", **options):
    """With `Combined` and `mean`. Of quantiles, that is their middle level."""
    models = [name for name in table.columns if name not in KEYS]
    table = table.with_columns(mean=pl.mean_horizontal(models))
    if kind == "quantiles":
        table = table.join(pl.DataFrame({"quantile": [0.1, 0.5, 0.9]}), how="cross")
        table = table.with_columns(col(models) * (1 + 0.16 * (col("quantile") - 0.5)))
    rows = hr.backtest(table, experts=models, ignore="mean", **options).forecasts
    return rows.filter(quantile=0.5) if kind == "quantiles" else rows


def over_mean(rows, first, last=999):
    errors = (col("Combined", "mean") - col("y")) ** 2
    ours, mean = rows.filter(col("ds").is_between(first, last)).select(errors.sum()).row(0)
    return ours / mean


def times_usual(rows, time):
    """The forecast at that time, over the model that knows of no event."""
    return rows.filter(ds=time).select(col("Combined").sum() / col("a").sum()).item()


def scaled(table, names, factor, first, last):
    hit = col("ds").is_between(first, last)
    return table.with_columns(col(names) * pl.when(hit).then(factor).otherwise(1))


@rules
@sizes
@pytest.mark.parametrize(
    ("kind", "factor"),
    [("points", 0.3), *((kind, f) for kind in ("points", "quantiles") for f in (0, 2, 3, 20))],
)
def test_an_event_that_one_model_foresees_is_followed_from_the_second_time(
    rule, series, kind, factor
):
    rows = play(events(series, {30: factor, 110: factor}), kind, rule=rule)
    assert abs(times_usual(rows, 30) - 1) < 0.3 * abs(factor - 1)
    assert abs(times_usual(rows, 110) - factor) < 0.25 * abs(factor - 1)


@sizes
@pytest.mark.parametrize("others", ["a", "ab", "abcdefghijklmnopqrst"])
def test_that_holds_among_few_models_and_many(series, others):
    rows = play(events(series, {30: 3, 110: 3}, others=others))
    assert times_usual(rows, 110) == pytest.approx(3, abs=0.5)


def test_a_record_outlasts_the_year():
    assert times_usual(play(events(1, {30: 0, 760: 0}, steps=761)), 760) < 0.1


@sizes
@kinds
@pytest.mark.parametrize("factor", [0, 3])
def test_a_model_that_cried_wolf_is_not_followed(series, kind, factor):
    table = scaled(scaled(events(series, {}), "aware", factor, 30, 30), "aware", factor, 110, 110)
    assert times_usual(play(table, kind), 110) == pytest.approx(1, abs=0.1)


@sizes
@pytest.mark.parametrize("factor", [0, -1, 1000, 1e10])
def test_a_record_of_promotions_does_not_excuse_a_broken_feed(series, factor):
    rows = play(scaled(events(series, {20: 3, 40: 3, 110: 3}), "aware", factor, 60, 66))
    assert all(abs(times_usual(rows, time) - 1) < 0.2 for time in range(60, 67))
    assert times_usual(rows, 110) == pytest.approx(3, abs=0.5)


@sizes
def test_a_model_that_knew_closed_days_and_then_sends_zeros_is_soon_dropped(series):
    rows = play(scaled(events(series, {20: 0, 40: 0}), "aware", 0, 60, 80))
    assert all(times_usual(rows, time) > 0.8 for time in range(64, 81))


@rules
@kinds
def test_a_series_first_promotion_is_followed_once_other_series_have_shown_it(rule, kind):
    table = events(12, {})
    for first, time in [(0, 30), (3, 40), (6, 50)]:
        is_on = (col("ds") == time) & col("unique_id").is_between(first, first + 2)
        table = table.with_columns(col("y", "aware") * pl.when(is_on).then(3).otherwise(1))
    rows = play(table, kind, rule=rule).filter(col("unique_id").is_between(6, 8))
    assert times_usual(rows, 50) == pytest.approx(3, abs=0.5)


@rules
def test_the_interval_follows_a_promotion_and_is_as_before_after_it(rule):
    tables = events(12, dict.fromkeys(range(20, 120, 20), 3)), events(12, {})
    rows, calm = (play(table, rule=rule, level=80) for table in tables)
    low, high = col("Combined-lo-80"), col("Combined-hi-80")
    on = rows.filter(col("ds") % 20 == 0, col("ds") > 20)
    assert on.select((low > 2 * col("a")).all()).item()
    assert on.select(col("y").is_between(low, high).mean()).item() > 0.65
    after, before = (t.filter(ds=105).select((high - low).sum()).item() for t in (rows, calm))
    assert after < 1.3 * before


@rules
@pytest.mark.parametrize("lumpy", [False, True])
@pytest.mark.parametrize(("series", "windows", "length"), [(400, 5, 28), (100, 300, 1)])
def test_rare_sales_are_forecast_in_full(rule, lumpy, series, windows, length):
    rng, shape = np.random.default_rng(0), (series, windows * length)
    rate = rng.uniform(0.03, 0.5, (series, 1))
    y = rng.poisson(rate, shape) * (rng.gamma(2, 0.5, shape) if lumpy else 1.0)
    table = table_of(y, **{name: rate * rng.normal(1, 0.1, shape) for name in "abcde"})
    result = hr.backtest(table.with_columns(cutoff=col("ds") // length * length - 1), rule=rule)
    assert result.forecasts["Combined"].sum() / y.sum() == pytest.approx(1, abs=0.05)
    assert result.summary.doubted < 0.005 * np.count_nonzero(y)


def test_upsets_at_long_odds_are_learned_from():
    rng = np.random.default_rng(0)
    advice, wins = rng.normal(0.99, 0.003, (3000, 3)), rng.random(3000) < 0.95
    forecasts = hr.combine(advice, 1.0 * wins, "auto").predictions
    assert forecasts[1000:].mean() == pytest.approx(0.95, abs=0.015)


@rules
@sizes
@kinds
@pytest.mark.parametrize("factor", [0, 0.2, 2, 5])
def test_a_lasting_change_that_the_models_catch_up_with(rule, series, kind, factor):
    y = noise(series, 100)(np.where(np.arange(100) < 60, 1, factor), 0.05)
    assert over_mean(play(textbook(y), kind, rule=rule), 61, 80) < 1


@sizes
def test_a_doubling_that_no_model_follows_is_corrected_in_the_end(series):
    rows = play(scaled(events(series, {}, steps=300), "y", 2, 100, 999))
    assert times_usual(rows, 107) == pytest.approx(1, abs=0.15)
    assert over_mean(rows, 200) < 0.1


@rules
@sizes
@pytest.mark.parametrize("days", [1, 2])
def test_a_promotion_that_nobody_foresaw_is_not_chased(rule, series, days):
    level = np.where((np.arange(100) >= 60) & (np.arange(100) < 60 + days), 3, 1)
    rows = play(textbook(noise(series, 100)(level, 0.05)), rule=rule, level=80)
    assert over_mean(rows, 60 + days, 70) < 1.1
    after = rows.filter(col("ds").is_between(61 + days, 70))
    assert after.select(col("y").is_between("Combined-lo-80", "Combined-hi-80").mean()).item() > 0.7


@rules
@sizes
@kinds
def test_the_offset_and_the_intervals_fall_with_the_level_at_once(rule, series, kind):
    near, level = noise(series, 140), np.where(np.arange(140) < 120, 1, 0.01)
    table = table_of(near(level, 0.05), **{name: near(0.9 * level, 0.03) for name in "abc"})
    rows = play(table, kind, rule=rule, **({"level": 80} if kind == "points" else {}))
    assert over_mean(rows, 120) < 1.1
    if kind == "points":
        widths = (col("Combined-hi-80") - col("Combined-lo-80")) / col("y")
        assert rows.filter(col("ds") >= 120).select(widths.max()).item() < 1


@rules
@sizes
@kinds
@pytest.mark.parametrize("weeks", [2, 8])
def test_a_new_product_that_sells_nothing_at_first(rule, series, kind, weeks):
    first = 7 * weeks
    zeros, empty = (
        over_mean(play(table, kind, rule=rule), first, first + 13)
        for table in (scaled(events(series, {}), "y", f, 0, first - 1) for f in (0, np.nan))
    )
    assert zeros < 1.1 * empty
    assert zeros < 1.25 or kind == "quantiles"  # A lone quantile learns noisily at any start.


@rules
@kinds
@pytest.mark.parametrize(("first", "last"), [(0, 59), (60, 999)], ids=["loses", "gains"])
def test_a_retrained_model_loses_its_bias_or_gains_one(rule, kind, first, last):
    near = noise(40, 75)
    level = np.random.default_rng(1).normal(1, 0.2, (40, 75))
    others = {name: near(level, 0.12) for name in "abc"}
    table = table_of(near(level, 0.05), best=near(level, 0.02), **others)
    rows = play(scaled(table, "best", 1.25, first, last), kind, rule=rule)
    if kind == "quantiles":  # Their plain rival is the median.
        rows = rows.with_columns(mean=pl.concat_list("best", *"abc").list.median())
    assert over_mean(rows, 63, 72) < 1


@rules
@sizes
@kinds
@pytest.mark.parametrize("factor", [0, 0.001, 30, 1000])
def test_the_forecast_stays_with_the_past_if_most_models_are_wild(rule, series, kind, factor):
    rows = play(scaled(events(series, {}), ["aware", "b", "c"], factor, 60, 60), kind, rule=rule)
    assert times_usual(rows, 60) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("factor", [0, 30])
def test_but_not_if_all_models_say_so(factor):
    table = scaled(events(1, {}), ["y", "aware", "a", "b", "c"], factor, 60, 60)
    assert combined(table)[60] == pytest.approx(100 * factor, rel=0.1)
