import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.problems.portfolio import (
    ExponentiatedGradient,
    OnlineNewtonStep,
    Universal,
    best_rebalancing,
    best_stock,
    invest,
)
from tests.reference import portfolio as twin

FEW = Universal(samples=200, concentration=0.5, seed=3)
RULES = ["eg", "ons", FEW, "uniform", "hold"]


def wild(days=150, assets=6, seed=0, volatility=0.15):
    rng = np.random.default_rng(seed)
    return np.exp(rng.normal(np.linspace(-0.02, 0.02, assets), volatility, (days, assets)))


def test_the_nyse_figures(data_folder):
    table = pl.read_parquet(data_folder / "portfolio_nyse_o.parquet")
    results = best_stock(table), invest(table, "uniform"), invest(table), best_rebalancing(table)
    assert [round(result.wealth[-1], 2) for result in results] == [54.14, 27.08, 27.09, 250.60]


@pytest.mark.parametrize(
    ("rule", "plain"),
    [
        ("eg", twin.exponentiated_gradient),
        (ExponentiatedGradient(2), lambda x: twin.exponentiated_gradient(x, 2)),
        ("ons", twin.online_newton_step),
        (OnlineNewtonStep(0.1, 1), lambda x: twin.online_newton_step(x, 0.1, 1)),
        (FEW, lambda x: twin.universal(x, FEW.portfolios(x.shape[1]))),
        ("hold", lambda x: twin.universal(x, np.eye(x.shape[1]))),
    ],
)
@pytest.mark.parametrize("assets", [1, 2, 21])
def test_equals_its_twin(rule, plain, assets):
    relatives = wild(assets=assets)
    result, expected = invest(relatives[:-1], rule), plain(relatives)
    np.testing.assert_allclose(result.weights, expected[:-1], atol=1e-9)
    np.testing.assert_allclose(result.next_weights, expected[-1], atol=1e-9)
    np.testing.assert_allclose(result.wealth, (expected * relatives).sum(axis=1).cumprod()[:-1])


@pytest.mark.parametrize("rule", RULES)
def test_a_day_does_not_change_its_own_or_earlier_weights(rule):
    relatives, changed = wild(), wild()
    changed[70:] = wild(seed=1)[70:]
    before, after = invest(relatives, rule).weights, invest(changed, rule).weights
    np.testing.assert_array_equal(before[:71], after[:71])


@pytest.mark.parametrize("costs", [0.001, 0.3, 0.99])
def test_costs_equal_books_kept_in_money(costs):
    relatives = wild(40)
    result = invest(relatives, OnlineNewtonStep(0.01, 1), costs)
    np.testing.assert_allclose(result.wealth, twin.wealth(relatives, result.weights, costs))


def test_holding_pays_costs_once():
    relatives = wild()
    free = relatives.cumprod(axis=0)
    np.testing.assert_allclose(invest(relatives, "hold", 0.01).wealth, free.mean(axis=1) / 1.01)
    assert best_stock(relatives, 0.01).wealth[-1] == pytest.approx(free[-1].max() / 1.01)


@pytest.mark.parametrize("relatives", [wild(2000), np.tile([[1, 2], [1, 0.5]], (1000, 1))])
def test_the_guarantees_hold(relatives):
    best, size = best_rebalancing(relatives).log_wealth[-1], relatives.shape[1]

    def regret_and_gradients(rule):
        result = invest(relatives, rule)
        growth = (result.weights * relatives).sum(axis=1, keepdims=True)
        return best - result.log_wealth[-1], relatives / growth

    regret, g = regret_and_gradients("eg")
    assert regret <= np.log(size) / 0.05 + 0.05 * (np.ptp(g, axis=1) ** 2).sum() / 8
    regret, g = regret_and_gradients(OnlineNewtonStep(beta=0.5, delta=1))
    assert g.max() < 2.6
    assert regret <= 0.25 + size * np.log1p(g.var(axis=1).sum())
    each = np.log(relatives @ FEW.portfolios(size).T).sum(axis=0)
    mean = np.logaddexp.reduce(each) - np.log(FEW.samples)
    assert invest(relatives, FEW).log_wealth[-1] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("days", "assets", "volatility"),
    [(1, 3, 0.1), (5, 200, 0.3), (400, 30, 0.01), (400, 120, 0.5), (50, 10, 4), (300, 1, 0.1)],
)
def test_the_best_rebalancing_meets_the_conditions_for_a_maximum(days, assets, volatility):
    relatives = wild(days, assets, volatility=volatility)
    relatives = np.c_[relatives, relatives[:, -2:], np.ones(days)]  # copies, and cash
    shares = best_rebalancing(relatives).next_weights
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1, abs=1e-12)
    assert (relatives / (relatives @ shares)[:, None]).mean(axis=0).max() <= 1 + 1e-10


@pytest.mark.parametrize("rule", RULES)
def test_the_largest_moves_overflow_nothing(rule):
    result = invest(np.repeat([[1e9, 1e-9], [1e-9, 1e-9], [1e-9, 1e9]], 70, axis=0), rule)
    assert np.isfinite(result.log_wealth).all()
    np.testing.assert_allclose(result.weights.sum(axis=1), 1)


def test_any_rule_that_weighs_can_invest():
    relatives = wild()
    expected = invest(relatives, "eg").weights
    np.testing.assert_array_equal(invest(relatives, hr.rules.Hedge(eta=0.05)).weights, expected)


def test_tables_of_prices_in_any_order():
    relatives = wild(20, 2)
    prices = np.vstack([[1, 1], relatives]).cumprod(axis=0) * [50, 200]
    days = pd.date_range("2024-01-01", periods=21)
    indexed = pd.DataFrame(prices, days, ["A", "DAY"])
    for table in indexed, indexed.rename_axis("when")[::-1], indexed.reset_index()[::-1]:
        result = invest(table, prices=True)
        np.testing.assert_allclose(result.wealth, invest(relatives).wealth)
        assert (result.assets, result.days[0]) == (("A", "DAY"), datetime.datetime(2024, 1, 2))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: invest([[1, 1], [1, -0.02]]), "Column 1, row 1: .* 1 plus the return"),
        (lambda: invest([[1, 0]]), "Column 1, row 0"),
        (lambda: invest([[9, 9], [-9, 9]], prices=True), "Column 0, row 1: the price is -9"),
        (lambda: invest([[1], [1e12]], prices=True), "1e9-fold"),
        (lambda: invest(pl.DataFrame({"A": [1.0, None]})), "Column 'A', row 1: .* missing"),
        (lambda: invest(pl.DataFrame({"A": [50.0] * 9})), "prices=True"),
        (lambda: invest(pl.DataFrame({"A": [1.0], "B": ["x"]})), "'B' does not hold numbers"),
        (lambda: invest(pl.DataFrame({"ds": [1, 1], "A": [1.0, 1.0]})), "row 1: 1 is repeated"),
        (lambda: invest([[1, 1], [1]]), "numbers only"),
        (lambda: invest([1, 1]), "shape"),
        (lambda: invest(np.ones((0, 2))), "at least one asset and one day"),
        (lambda: invest([[1, 1]], costs=1), "costs is 1"),
        (lambda: invest([[1, 1]], "best"), "eg, ons, universal"),
        (lambda: invest([[1, 1]], "median"), "before it invests"),
        (lambda: invest(np.ones((1, 1001)), "ons"), "at most 1000 assets"),
        (lambda: invest([[1, 1]], Universal(10**9)), "ask for fewer"),
        (lambda: Universal(samples=0), "samples is 0"),
        (lambda: OnlineNewtonStep(beta=0), "beta is 0"),
        (lambda: ExponentiatedGradient(-1), "eta is -1"),
    ],
)
def test_refuses_clearly(attempt, message):
    with pytest.raises(hr.InputError, match=message):
        attempt()


@pytest.mark.parametrize("name", [None, "when"])
@pytest.mark.parametrize("kind", ["datetime", "date", "period", "text"])
def test_any_index_of_days_puts_the_oldest_first(kind, name):
    relatives = np.array([[1.1, 0.9], [0.9, 1.2], [1.0, 1.01]])
    days = pd.date_range("2020-01-01", periods=3)
    kinds = {"date": days.date, "period": days.to_period("D"), "text": days.astype(str)}
    newest_first = pd.DataFrame(relatives, pd.Index(kinds.get(kind, days), name=name))[::-1]
    expected = hr.portfolio.invest(relatives).wealth
    np.testing.assert_array_equal(hr.portfolio.invest(newest_first).wealth, expected)
