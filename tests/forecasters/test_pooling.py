"""Series of different sizes that share one learner."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr

RULES = ["mlpoly", "ridge", "auto"]
SERIES, ROUNDS = 20, 40


def panel(units):
    """Expert "good" is the best everywhere. Series 0 starts three rounds before the end."""
    rng = np.random.default_rng(0)
    series, ds = np.divmod(np.arange(SERIES * ROUNDS), ROUNDS)
    level = 50 + 5 * rng.normal(size=len(ds))
    noises = {"y": 0.3, "good": 0.3, "poor": 3, "bad": 4, "worse": 5}
    columns = {
        name: (level + noise * rng.normal(size=len(ds))) * units[series]
        for name, noise in noises.items()
    }
    table = pl.DataFrame({"unique_id": series, "ds": ds, "cutoff": ds - 1, **columns})
    return table.filter((pl.col("unique_id") > 0) | (pl.col("ds") >= ROUNDS - 3))


@pytest.mark.parametrize("rule", RULES)
def test_no_series_speaks_louder_for_its_unit(rule):
    plain, mixed = (
        hr.backtest(panel(units), rule=rule, pool=True).weights["good"]
        for units in (np.ones(SERIES), np.logspace(-6, 6, SERIES))
    )
    np.testing.assert_allclose(mixed, plain, atol=1e-6)


@pytest.mark.parametrize("rule", RULES)
def test_a_new_series_gains_from_the_others(rule):
    table = panel(np.logspace(-6, 6, SERIES))

    def newcomers_error(pool):
        forecasts = hr.backtest(table, rule=rule, pool=pool).forecasts.filter(unique_id=0)
        return ((forecasts["Combined"] - forecasts["y"]) ** 2).mean()

    assert newcomers_error(True) < 0.5 * newcomers_error(False)


def test_auto_keeps_a_bias_for_each_series_of_a_pool():
    bias = 6 * (pl.col("unique_id") % 2) - 3
    table = panel(np.ones(SERIES)).with_columns(y=pl.col("y") + bias)
    forecasts = hr.backtest(table, rule="auto", pool=True).forecasts
    late = forecasts.filter(pl.col("ds") >= 30, pl.col("unique_id") > 0)
    assert ((late["Combined"] - late["y"]) ** 2).mean() < 3**2 / 2
