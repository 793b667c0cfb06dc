from datetime import datetime

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from benchmarks.intervals import assess, data_sets
from tests.reference import intervals as twin
from tests.reference.demand import spoiled, with_promotions, with_surprises

col = pl.col
BOUNDS = ["Combined-lo-95", "Combined-lo-80", "Combined", "Combined-hi-80", "Combined-hi-95"]


def table_of(errors, lag=1, level=0.0):
    rng, steps = np.random.default_rng(1), np.arange(len(errors))
    advice = {name: level + rng.normal(0, 0.1, len(errors)) for name in "ab"}
    return pl.DataFrame({"ds": steps, "cutoff": steps - lag, "y": level + errors, **advice})


def panel(sizes, series=10, level=100.0, spread=1.0, horizons=1, block=1):
    """Four models of `level`, and normal errors of these `sizes`, which are kept in `size`."""
    rng, shape = np.random.default_rng(0), (series, len(sizes))
    ids, times = np.indices(shape)
    columns = {"unique_id": ids, "ds": times, "y": level + sizes * rng.normal(size=shape)}
    columns |= {name: level + spread * rng.normal(size=shape) for name in "abcd"}
    table = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    table = table.with_columns(size=np.tile(sizes, series), step=times.ravel())
    first = col("ds") // block * block
    return pl.concat(table.with_columns(cutoff=first - h) for h in range(1, horizons + 1))


def issued(table, rule="mean", level=80, **options):
    experts = [name for name in "abcd" if name in table]
    return hr.backtest(
        table, rule=rule, level=level, experts=experts, accept=True, **options
    ).forecasts


def widths(table, **options):
    return issued(table, **options).select(col("Combined-hi-80") - col("Combined-lo-80"))[:, 0]


def assert_each_size_is_covered(table, **options):
    """Over the second half, since a pattern must be seen before it is known."""
    late = issued(table, **options).filter(col("step") >= col("step").max() // 2, col("size") > 0)
    for _, rows in late.group_by("size"):
        assert covered(rows, 80) == pytest.approx(80, abs=6)


def covered(forecasts, level):
    low, high = (forecasts[f"Combined-{side}-{level}"] for side in ("lo", "hi"))
    return 100 * ((low <= forecasts["y"]) & (forecasts["y"] <= high)).mean()


ERRORS = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "heavy tails": lambda rng, n: rng.standard_t(2, n),
    "skewed": lambda rng, n: rng.exponential(1, n) - 1,
    "growing": lambda rng, n: rng.standard_normal(n) * np.geomspace(1, 100, n),
    "regimes": lambda rng, n: rng.standard_normal(n) * (1 + 9 * (np.arange(n) // 200 % 2)),
}


@pytest.mark.parametrize("lag", [1, 14])
@pytest.mark.parametrize("kind", ERRORS)
def test_coverage_is_within_two_points_and_bounds_nest(kind, lag):
    table = table_of(ERRORS[kind](np.random.default_rng(0), 1500), lag)
    forecasts = hr.backtest(table, rule="mean", level=[80, 95]).forecasts
    assert covered(forecasts, 80) == pytest.approx(80, abs=2)
    assert covered(forecasts, 95) == pytest.approx(95, abs=2)
    assert (np.diff(forecasts.select(BOUNDS).to_numpy()) >= 0).all()
    assert forecasts["Combined"].equals(hr.backtest(table, rule="mean").forecasts["Combined"])


def test_each_horizon_gets_its_own_width():
    horizon = np.tile([1, 2, 3], 800)
    table = table_of(np.random.default_rng(0).standard_normal(2400) * horizon**2)
    table = table.with_columns(cutoff=col("ds") - horizon)
    forecasts = hr.backtest(table, rule="mean", level=80).forecasts
    for step in (1, 2, 3):
        assert covered(forecasts.filter(horizon == step), 80) == pytest.approx(80, abs=4)


def test_bounds_use_no_later_outcome_and_no_unit():
    table = table_of(np.random.default_rng(0).standard_normal(200), lag=5)

    def bounds(changed):
        return issued(changed, level=[80, 95]).select(BOUNDS).to_numpy()

    later = table.with_columns(y=pl.when(col("ds") >= 100).then(1e3).otherwise("y"))
    np.testing.assert_array_equal(bounds(later)[:105], bounds(table)[:105])
    scaled = table.with_columns(col("y", "a", "b") * 1e8)
    np.testing.assert_allclose(bounds(scaled) / 1e8, bounds(table), atol=1e-6)


def test_positive_data_get_no_negative_bound():
    errors = np.random.default_rng(0).poisson(1, 300) - 1.0
    forecasts = issued(table_of(errors, level=1.0), level=95)
    assert forecasts["Combined-lo-95"][1:].min() == 0


def test_real_data_are_covered_and_beat_a_rolling_window(data_folder):
    figures = [assess(table) for _, table in data_sets(data_folder)]
    assert len(figures) == 6
    for by_level in figures:
        for level, (coverage, score) in by_level.items():
            assert coverage == pytest.approx(level, abs=2)
            assert score < 1


@pytest.mark.parametrize(
    ("advice", "floor", "ceiling"),
    [((4.0, 0.5), 0, np.inf), ((0.1, 0.9), 0, 1), ((4.0, -0.5), -np.inf, np.inf)],
)
def test_the_first_interval_keeps_to_the_range_of_the_advice(advice, floor, ceiling):
    table = pl.DataFrame({"ds": [1], "cutoff": [0], "y": [-5.0], "a": advice[0], "b": advice[1]})
    bounds = hr.backtest(table, rule="mean", level=80).forecasts.select("^Combined-.*$").row(0)
    # Three times the spread stands in for the mean absolute error of normal errors.
    half = 1.5 * np.ptp(advice) * np.sqrt(np.pi / 2) * 1.2815515655
    assert bounds == pytest.approx(
        np.clip(np.mean(advice) + half * np.array([-1, 1]), floor, ceiling)
    )


@pytest.mark.parametrize("block", [1, 6])
@pytest.mark.parametrize(
    "kind", ["weekly", "accidents", "counts", "surprises", "a fall", "promotions"]
)
def test_bounds_equal_those_of_the_plain_twin(kind, block):
    times = np.arange(600)
    table = panel(np.where(times % 7 == 3, 4.0, 1.0), 1, 100 + 9 * np.sin(times), block=block)
    if kind == "accidents":
        table = table.with_columns(
            y=pl.when(col("ds") % 200 < 7).then(-999).otherwise("y"),
            a=pl.when(col("ds") % 150 == 0).then(0).otherwise("a"),
        )
    if kind == "counts":
        sales = np.random.default_rng(0).poisson(0.3, 600) - 3.0 * (times == 20)
        table = table.with_columns(col("a", "b", "c", "d") / 300, y=sales)
    if kind == "surprises":
        table = with_surprises(table.with_columns(col(*"abcdy") + 1000))
    if kind == "a fall":
        table = spoiled(table, "abcdy", 300, 450, lambda x: x / 9)
    if kind == "promotions":
        table = with_promotions(table.head(150))
    rule = "auto" if kind == "promotions" else "median"
    found = issued(table, rule=rule).select("^Combined-.*$").to_numpy()
    expected = [row.bounds for row in twin.play(table, "abcd", 80, rule)]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


# The number of steps, and which of them have errors three times as large.
PATTERNS = {
    "a weekday": (700, lambda t: t % 7 == 5),
    "all but a weekday": (700, lambda t: t % 7 != 5),
    "daylight": (2400, lambda t: (t % 24 > 6) & (t % 24 < 19)),
    "daylight by half hours": (4800, lambda t: (t % 48 > 13) & (t % 48 < 38)),
    "a weekday by hours": (4200, lambda t: t // 24 % 7 == 2),
    "a season of months": (360, lambda t: t % 12 >= 9),
    "a season of weeks": (624, lambda t: t % 52 < 13),
    "a season of days": (2190, lambda t: t % 365 < 91),
}


@pytest.mark.parametrize("timing", [{}, {"horizons": 4}, {"block": 12}], ids=str)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_cycles_of_integer_times_are_covered_throughout(pattern, timing):
    steps, is_large = PATTERNS[pattern]
    assert_each_size_is_covered(panel(1.0 + 2 * is_large(np.arange(steps)), 20, **timing))


@pytest.mark.parametrize(
    ("every", "zone", "steps", "is_large"),
    [
        ("1d", None, 700, col("ds").dt.weekday() == 6),
        ("1d", "Europe/London", 700, col("ds").dt.weekday() == 6),
        ("1h", "Australia/Sydney", 5000, col("ds").dt.weekday() == 7),
        ("1h", "America/Denver", 5000, col("ds").dt.hour().is_between(7, 9)),
        ("1d", None, 2190, col("ds").dt.month().is_between(6, 8)),
        ("1mo", None, 360, col("ds").dt.month() <= 2),
    ],
)
def test_cycles_of_the_local_calendar_are_covered_throughout(every, zone, steps, is_large):
    first = pl.Series([datetime(2001, 1, 1)]).dt.replace_time_zone(zone)
    last = first.dt.offset_by(f"{steps}{every[1:]}")
    times = pl.datetime_range(first[0], last[0], every, eager=True)
    table = panel(1.0 + 2 * times[1:].to_frame("ds").select(is_large)[:, 0].to_numpy(), 20)
    dated = {name: times[table[name] + 1] for name in ("ds", "cutoff")}
    assert_each_size_is_covered(table.with_columns(**dated))


@pytest.mark.parametrize("sign", ["level", "spread"])
def test_errors_that_only_the_models_foretell_are_covered(sign):
    is_large = np.random.default_rng(1).random(700) < 0.3
    signs = {"level": 100 + 50 * is_large, "spread": 0.1 + is_large}
    assert_each_size_is_covered(panel(1.0 + 2 * is_large, **{sign: signs[sign]}))


@pytest.mark.parametrize("pool", [False, True])
def test_nights_without_any_error_do_not_narrow_the_days(pool):
    sun = 100 * np.maximum(np.sin(2 * np.pi * (np.arange(2400) - 6) / 24), 0).round(9)
    assert_each_size_is_covered(panel(sun / 5, level=sun, spread=sun / 10, block=24), pool=pool)


def test_contexts_that_do_not_matter_leave_a_short_series_alone():
    table = panel(np.ones(60), 200)
    shuffled_phases = table.with_columns(col("ds", "cutoff") * 1009)
    assert (widths(table) / widths(shuffled_phases)).log().abs().mean() < 0.02


@pytest.mark.parametrize("times", [1e3, 0, 1e-3])
@pytest.mark.parametrize("rows", [col("ds") == 0, col("ds") == 200, col("ds") >= 200], ids=str)
def test_a_wild_model_does_not_widen_the_interval(rows, times):
    table = panel(np.full(300, 5.0), 30, spread=4.0).with_columns(wild=rows)
    wild = table.with_columns(a=pl.when("wild").then(col("a") * times).otherwise("a"))
    ratios = widths(wild, rule="median") / widths(table, rule="median")
    assert ratios.filter(table["wild"]).median() < 1.15
    assert ratios.filter(table["ds"] > 5).mean() < 1.05


ACCIDENTS = {
    "a code for missing": {"y": pl.lit(-999)},
    "a dead meter": {"y": pl.lit(0)},
    "outcomes in another unit": {"y": col("y") * 1000},
    "all in a smaller unit": {name: col(name) * 1000 for name in "yabcd"},
    "all in a larger unit": {name: col(name) / 1000 for name in "yabcd"},
}


@pytest.mark.parametrize(("start", "soon"), [(0, 30), (200, 10)])
@pytest.mark.parametrize("horizons", [1, 7])
@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_week_of_nonsense_is_soon_forgotten(accident, horizons, start, soon):
    table = panel(np.ones(300), 20, horizons=horizons)
    during = col("ds").is_between(start, start + 6)
    spoiled = table.with_columns(
        pl.when(during).then(value).otherwise(name).alias(name)
        for name, value in ACCIDENTS[accident].items()
    )
    after = table["cutoff"].is_between(start + 7 + soon, start + 27 + soon)
    assert 0.75 < (widths(spoiled) / widths(table)).filter(after).mean() < 1.3


def test_errors_that_stay_far_larger_are_followed():
    rows = issued(panel(np.where(np.arange(600) < 400, 0.1, 100), spread=0.1))
    assert covered(rows.filter(col("ds").is_between(404, 450)), 80) > 65
    assert covered(rows.filter(col("ds") > 450), 80) == pytest.approx(80, abs=6)


@pytest.mark.parametrize("exception", [-1.0, 2.0])
def test_one_old_exception_does_not_end_the_natural_range(exception):
    shares = np.random.default_rng(0).uniform(size=300)
    table = panel(np.ones(300), 1, 0.5, 0.05).with_columns(y=np.r_[0.0, exception, shares[2:]])
    bounds = issued(table, level=99).select("^Combined-.*$").to_numpy()
    assert bounds[2:201].max() > 1
    assert (bounds[202:].min(), bounds[202:].max()) == (0, 1)


def test_data_that_is_negative_each_winter_is_not_clipped_in_between():
    temperature = 9 - 10 * np.cos(2 * np.pi * np.arange(1000) / 365)
    rows = issued(panel(np.ones(1000), 1, temperature, 0.1), level=99)
    assert (rows["Combined-lo-99"] != 0).all()


def test_the_order_of_rows_and_columns_and_days_do_not_matter():
    table = panel(np.where(np.arange(120) % 7 == 3, 4.0, 1.0), 3, horizons=3).drop("size", "step")
    days = pl.datetime_range(datetime(2024, 2, 1), datetime(2024, 7, 1), eager=True)
    days = days.dt.replace_time_zone("Europe/London")
    table = table.with_columns(days[table[name] + 3].alias(name) for name in ("ds", "cutoff"))
    options, keys = (
        {"rule": "mlpoly", "level": [80, 95], "pool": True},
        ["cutoff", "ds", "unique_id"],
    )
    whole = hr.backtest(table, **options).forecasts.sort(keys).select(BOUNDS)
    mixed = table.sample(fraction=1, shuffle=True, seed=0).select(table.columns[::-1])
    assert hr.backtest(mixed, **options).forecasts.sort(keys).select(BOUNDS).equals(whole)
    combiner, outcomes = hr.Combiner(**options), table.select("unique_id", "ds", "y").unique()
    runs = [
        combiner.run(rows.drop("y"), outcomes.filter(col("ds") == cutoff)).forecasts
        for (cutoff,), rows in table.sort(keys).group_by("cutoff", maintain_order=True)
    ]
    assert pl.concat(runs).select(BOUNDS).equals(whole)


@pytest.mark.parametrize("value", [0.0, 0.1, 7e9])
def test_a_series_without_errors_has_no_width(value):
    table = panel(np.zeros(50), 1, value, 0.0)
    assert widths(table)[1:].to_numpy() == pytest.approx(0, abs=1e-12 * value)


def test_a_pool_does_not_swing_from_window_to_window():
    rows = issued(panel(np.ones(72), 150, block=6), pool=True).filter(col("cutoff") > 6)
    for _, window in rows.group_by("cutoff"):
        assert covered(window, 80) == pytest.approx(80, abs=5)
