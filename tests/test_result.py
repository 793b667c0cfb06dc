"""Weights, scores and the view, on made-up and on real forecasts."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import hedgerow as hr
from tests.reference.tables import EXPERTS, panel

TABLE = panel(empty=0.1).sample(fraction=1, shuffle=True, seed=0)

# ML-Poly of R's opera 1.2.2, on the sets where every outcome is known one step later.
OPERA = {
    "epex_by_hour": 0.9911,
    "fr_load_national": 0.3551,
    "fr_load_regions": 0.5560,
    "uk_electricity_monthly": 1.0203,
}
OTHERS = [
    "epf_de",
    "epf_fr",
    "epf_np",
    "flusight_median",
    "spf_unemployment",
    "temp_innsbruck",
    "temp_pnw_stations",
    "tennis_odds",
    "flusight_quantile",
    "fr_load_quantile",
]


def assert_weights_explain(result):
    advice, weights = (
        t[list(result.experts)].to_numpy() for t in (result.forecasts, result.weights)
    )
    blend = np.nansum(advice * weights, axis=1) + result.weights["offset"].to_numpy()
    assert_allclose(blend, result.forecasts["Combined"], atol=1e-9)


def test_weights_explain_the_forecast():
    result = hr.backtest(TABLE)
    assert result.weights.columns == ["unique_id", "ds", "cutoff", *EXPERTS, "offset"]
    assert_weights_explain(result)


@pytest.mark.parametrize("by", ["unique_id", "horizon", ["horizon", "unique_id"]])
def test_scores_by_group(by):
    result = hr.backtest(TABLE)
    rows = result.forecasts.with_columns(horizon=pl.col("ds") - pl.col("cutoff"))
    expected = rows.group_by(by).agg(((pl.col("Combined", "b") - pl.col("y")) ** 2).mean()).sort(by)
    for name in ("Combined", "b"):
        scores = result.scores(by, oracles=False).filter(name=name)
        assert scores.select(by).equals(expected.select(by))
        assert_allclose(scores["loss"], expected[name])


def test_scores_do_not_depend_on_the_order_of_rows():
    shuffled, ordered = (hr.backtest(t).scores(oracles=True) for t in (TABLE, panel(empty=0.1)))
    assert "oracle" not in hr.backtest(TABLE).scores()["kind"]
    assert set(shuffled["kind"]) == {"combined", "baseline", "expert", "oracle"}
    assert_allclose(shuffled["loss"], ordered["loss"])


def test_scores_name_the_columns_to_group_by():
    with pytest.raises(hr.InputError, match="Choose from 'unique_id'"):
        hr.backtest(TABLE).scores(by="store")


def test_the_view_has_standard_names():
    table = panel(series=1, cutoffs=4, horizons=[1]).drop("unique_id", "cutoff").rename({"ds": "t"})
    view = hr.backtest(table, time_col="t", horizon=2).view
    assert view.keys.to_dict(as_series=False) == {
        "ds": [1, 2, 3, 4],
        "cutoff": [None, None, 1, 2],
        "horizon": [2, 2, 2, 2],
    }
    assert view.advice.equals(table[EXPERTS])
    assert view.outcome.equals(table["y"])


@pytest.mark.parametrize("name", [*OPERA, *OTHERS])
def test_real_forecasts(name, data_folder):
    table = pl.read_parquet(data_folder / f"{name}.parquet")
    result = hr.backtest(table, rule="mlpoly")
    assert result.summary.ignored_columns == ()
    assert result.summary.unanswered == 0
    assert_weights_explain(result)
    if name in OPERA:
        scores = result.scores("unique_id" if "unique_id" in table else None, oracles=False)
        ratios = scores.filter(kind="combined")["ratio"].to_numpy()
        assert np.exp(np.log(ratios).mean()) == pytest.approx(OPERA[name], abs=5e-5)
