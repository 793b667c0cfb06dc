import numpy as np
import polars as pl
import pytest
from scipy.optimize import nnls

from hedgerow.evaluation import blocks, oracles, panel
from hedgerow.evaluation.baselines import plain_mean
from hedgerow.losses import Pinball
from tests.reference.views import scores_of, view_of


def sample(rows=240, experts=4, seed=0):
    rng = np.random.default_rng(seed)
    y = 10 + rng.normal(size=rows)
    noise = rng.normal(size=(rows, experts)) * rng.uniform(0.5, 2, experts)
    return y[:, None] + noise + rng.normal(size=(rows, 1)) + rng.normal(size=experts), y


def score(x, y, loss="square", series=None, groups=None, oracles=True, **options):
    groups = np.zeros(len(y), int) if groups is None else groups
    view = view_of(x, y, loss, series, labels=pl.DataFrame({"group": groups}), **options)
    return scores_of(view, ("group",), oracles)


def named(table, column="loss"):
    return dict(table.select("name", column).iter_rows())


def test_each_forecast_is_scored_on_its_own_rows_by_group(monkeypatch):
    monkeypatch.setattr(blocks, "_CELLS", 1)
    x, y = sample(1500)
    x[::3, 1] = x[:700, 2] = y[5::50] = np.nan
    forecasts = {"Combined": x[:, 0], "mean": np.nanmean(x, 1), "median": np.nanmedian(x, 1)}
    forecasts |= {f"e{k}": x[:, k] for k in range(4)}
    x[9] = np.nan
    groups = np.arange(1500) % 2
    table = score(x, y, groups=groups, oracles=False)
    assert len(table) == 2 * len(forecasts)
    for row in table.iter_rows(named=True):
        errors = (forecasts[row["name"]] - y) ** 2
        own = (groups == row["group"]) & ~np.isnan(errors) & (np.arange(1500) != 9)
        assert row["rows"] == own.sum()
        assert row["loss"] == pytest.approx(errors[own].mean())
        reference = ((forecasts["mean"] - y)[own] ** 2).sum()
        assert row["ratio"] == pytest.approx(errors[own].sum() / reference)


def test_the_best_expert_is_neither_a_visitor_nor_one_that_skips_hard_rows():
    hard = np.arange(100) < 40
    size = np.where(hard, 10.0, 1.0)
    visitor, shirker = np.where(np.arange(100) > 96, 0, np.nan), np.where(hard, np.nan, 2 * size)
    table = score(np.column_stack([visitor, shirker, size, 3 * size]), np.zeros(100))
    assert named(table)["e0"] < named(table)["e1"] < named(table)["e2"]
    assert table.filter("best")["name"].to_list() == ["e2"]
    assert named(table)["best expert"] == pytest.approx(named(table)["e2"])


def test_an_expert_may_be_named_mean():
    table = score(np.tile([1.0, 3.0], (3, 1)), np.zeros(3), names=["mean", "median"])
    found = table.filter(name="mean").select("kind", "loss", "best").rows()
    assert found == [("baseline", 4, False), ("expert", 1, True)]


def test_labels_are_voted_on():
    x = np.array([[0, 2, 2], [5, 5, 0], [np.nan, np.nan, 1], [0, 2, 0]])
    table = score(x, np.array([2.0, 5, 1, 2]), "zero_one")
    assert table.filter(kind="baseline").select("name", "loss").rows() == [("majority vote", 0.25)]
    assert named(table)["best expert"] == 0
    assert named(table)["best convex"] is None


def expected_oracles(x, y, loss):
    fits = [fit(x, y, loss) for fit in (oracles.best_expert, oracles.best_convex)]
    fits += [oracles.best_linear(x, y, loss), oracles.best_sequence(x, y, loss, switches=5)]
    return [fit.loss for fit in fits]


@pytest.mark.parametrize("loss", ["square", "absolute", "quantiles"])
def test_oracles_are_fitted_per_series_and_level_in_time_order(loss, monkeypatch):
    monkeypatch.setattr(blocks, "_CELLS", 1)
    x, y = sample(1200)
    x[:300, 1] = x[::6, 3] = y[7::40] = np.nan
    series, levels = np.arange(1200) % 3, np.tile([0.1, 0.8], 600)
    groups = 2 * series + (levels > 0.5) if loss == "quantiles" else series
    mixed = np.random.default_rng(0).permutation(1200)
    table = score(
        x[mixed],
        y[mixed],
        "pinball" if loss == "quantiles" else loss,
        series[mixed],
        groups=groups[mixed],
        quantiles=levels[mixed] if loss == "quantiles" else None,
        times=mixed,
    )
    for group in range(groups.max() + 1):
        own = groups == group
        own_loss = Pinball(levels[own][0]) if loss == "quantiles" else loss
        found = table.filter(group=group, kind="oracle")["loss"].to_list()
        assert found == pytest.approx(expected_oracles(x[own], y[own], own_loss), rel=1e-8)


def with_outlier(x, y):
    x[7, 0] = 1e12
    return x, y


AWKWARD = {
    "plain": lambda x, y: (x, y),
    "tiny": lambda x, y: (x * 1e-8, y * 1e-8),
    "far from zero": lambda x, y: (x + 1e9, y + 1e9),
    "copies": lambda x, y: (np.hstack([x, x]), y),
    "their mean": lambda x, y: (np.column_stack([x, x.mean(axis=1)]), y),
    "perfect expert": lambda x, y: (np.column_stack([x, y]), y),
    "perfect blend": lambda x, y: (x, x.mean(axis=1)),
    "shared bias": lambda x, y: (x + 1000, y),
    "zeros": lambda x, y: (0 * x, y),
    "outlier": with_outlier,
}


@pytest.mark.parametrize("twist", AWKWARD)
def test_least_squares_agree_with_scipy(twist):
    for seed in range(24):
        x, y = AWKWARD[twist](*sample(150, 1 + seed, seed))
        found = score(x, y).filter(kind="oracle")["loss"].to_list()
        assert found == pytest.approx(expected_oracles(x, y, "square"), 1e-6, 1e-14 * y.var())
        errors = x - y[:, None]
        errors /= (unit := np.abs(errors).mean(axis=0).min() or 1)
        weights = nnls(np.vstack([errors, np.ones(x.shape[1])]), np.append(0 * y, 1))[0]
        least = np.mean((unit * errors @ weights / weights.sum()) ** 2)
        assert oracles.best_convex(x, y).loss == pytest.approx(least, 1e-7, 1e-14 * y.var())


def test_oracles_beyond_their_limits_stay_empty():
    def oracle_rows(*arguments, **options):
        return score(*arguments, **options).filter(kind="oracle")["rows"].to_list()

    assert oracle_rows(*sample(10, 30)) == [10, 0, 0, 0]
    assert oracle_rows(*sample(500, panel.MOST_EXPERTS + 1)) == [500, 0, 0, 500]
    series = np.repeat([0, 1, 2], [3, 7, 100])
    assert oracle_rows(*sample(110), series=series) == [110, 107, 100, 100]
    assert oracle_rows(*sample(110), "absolute", series) == [110, 107, 100, 100]
    many = np.arange(15_000) // 10
    assert oracle_rows(*sample(15_000), "absolute", many) == [15_000, 15_000, 15_000, 0]


def test_nothing_to_score():
    table = score(np.ones((20, 2)), np.full(20, np.nan))
    assert table.select(pl.sum("rows", "best"), pl.count("loss", "ratio")).row(0) == (0, 0, 0, 0)


def test_perfect_experts_tie_with_a_perfect_mean():
    table = score(np.full((20, 3), 0.1), np.full(20, 0.1))
    assert set(table.select("loss", "ratio").rows()) == {(0, 1)}


def test_the_plain_mean_is_that_of_those_awake():
    by_expert = np.array([[1, np.nan, np.nan, 0.1], [2, 5, np.nan, 0.1], [6, 7, np.nan, 0.1]])
    np.testing.assert_array_equal(plain_mean(by_expert.T), [3, 6, np.nan, 0.1])
