import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from benchmarks.intervals import assess, data_sets

BOUNDS = ["Combined-lo-95", "Combined-lo-80", "Combined", "Combined-hi-80", "Combined-hi-95"]


def table_of(errors, lag=1, level=0.0):
    rng, steps = np.random.default_rng(1), np.arange(len(errors))
    advice = {name: level + rng.normal(0, 0.1, len(errors)) for name in "ab"}
    return pl.DataFrame({"ds": steps, "cutoff": steps - lag, "y": level + errors, **advice})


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
    forecasts = hr.backtest(table, level=[80, 95]).forecasts
    assert covered(forecasts, 80) == pytest.approx(80, abs=2)
    assert covered(forecasts, 95) == pytest.approx(95, abs=2)
    assert (np.diff(forecasts.select(BOUNDS).to_numpy()) >= 0).all()
    assert forecasts["Combined"].equals(hr.backtest(table).forecasts["Combined"])


def test_each_horizon_gets_its_own_width():
    horizon = np.tile([1, 2, 3], 800)
    table = table_of(np.random.default_rng(0).standard_normal(2400) * horizon**2)
    table = table.with_columns(cutoff=pl.col("ds") - horizon)
    forecasts = hr.backtest(table, level=80).forecasts
    for step in (1, 2, 3):
        assert covered(forecasts.filter(horizon == step), 80) == pytest.approx(80, abs=4)


def test_bounds_use_no_later_outcome_and_no_unit():
    table = table_of(np.random.default_rng(0).standard_normal(200), lag=5)

    def bounds(changed):
        return hr.backtest(changed, level=[80, 95], accept=True).forecasts.select(BOUNDS).to_numpy()

    later = table.with_columns(y=pl.when(pl.col("ds") >= 100).then(1e3).otherwise("y"))
    np.testing.assert_array_equal(bounds(later)[:105], bounds(table)[:105])
    scaled = table.with_columns(pl.col("y", "a", "b") * 1e8)
    np.testing.assert_allclose(bounds(scaled) / 1e8, bounds(table), atol=1e-6)


def test_positive_data_get_no_negative_bound():
    errors = np.random.default_rng(0).poisson(1, 300) - 1.0
    forecasts = hr.backtest(table_of(errors, level=1.0), level=95).forecasts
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
    # The range stands in for the mean absolute error of normal errors.
    half = np.ptp(advice) * np.sqrt(np.pi / 2) * 1.2815515655
    assert bounds == pytest.approx(
        np.clip(np.mean(advice) + half * np.array([-1, 1]), floor, ceiling)
    )
