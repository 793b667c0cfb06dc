"""What series gain from each other, and what must not change their forecasts."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hedgerow as hr
from hedgerow._engine import threads
from hedgerow.panel.learn.sharing.notices import MOST_EXPERTS
from tests.reference.demand import (
    MODELS,
    combined,
    demand,
    spoiled,
    squared_error,
    with_features,
    with_gaps,
    with_levels,
)

col = pl.col
NUMBER, UNEQUAL = col("unique_id").str.slice(1).cast(int), (1, 8, 10, 14)
PANEL = with_gaps(demand(6, 30, (1, 2), UNEQUAL, bias=3)).drop("known")
KINDS = {
    "points": (PANEL, {}),
    "features": (with_features(PANEL), {"features": ["heat", "store"]}),
    "levels": (with_levels(PANEL), {}),
}
rules, kinds = (
    pytest.mark.parametrize("rule", ["auto", "convex"]),
    pytest.mark.parametrize("kind", KINDS),
)


def by_parts(table, key, **options):
    """Each part's forecasts when it is played alone, in the order of the rows."""
    forecasts = np.empty(len(table))
    for part in table.with_row_index("row").with_columns(part=key).partition_by("part"):
        forecasts[part["row"]] = combined(part.drop("row", "part"), **options)
    return forecasts


@rules
@pytest.mark.parametrize("horizons", [(1,), (1, 2, 3)])
def test_short_series_gain(rule, horizons):
    table = demand(200, 5, horizons, UNEQUAL)
    shared, alone = (combined(table, rule=rule, pool=pool) for pool in (None, False))
    later = col("cutoff") > 0
    assert squared_error(shared, table, later) < 0.9 * squared_error(alone, table, later)


def test_short_series_of_quantiles_gain():
    table = with_levels(demand(100, 5, noise=UNEQUAL))
    y, level = table["y"].to_numpy(), table["quantile"].to_numpy()
    shared, alone = (
        hr.losses.Pinball(level).value(combined(table, pool=pool), y).mean()
        for pool in (None, False)
    )
    assert shared < 0.95 * alone


@kinds
def test_pool_false_shares_nothing(kind):
    table, options = KINDS[kind]
    options = options | {"pool": False}
    assert_array_equal(combined(table, **options), by_parts(table, NUMBER, **options))


@rules
@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("options", [{}, {"level": 80}, {"pool": False}], ids=str)
def test_a_lone_series_is_as_in_arrays(rule, horizon, options):
    table = with_gaps(demand(1, 80, [horizon], UNEQUAL)).drop("known")
    run = hr.combine(table[MODELS].to_numpy(), table["y"].to_numpy(), rule, horizon=horizon)
    assert_array_equal(combined(table, rule=rule, **options), run.predictions)


@rules
@pytest.mark.parametrize(("others", "start"), [(1, 50), (30, 200), (30, 30)])
def test_a_series_with_another_winner_gets_its_own_weights(rule, others, start):
    table, is_odd = demand(1 + others, start + 100, noise=(1, 20)), NUMBER == 0
    table = table.with_columns(
        a=pl.when(is_odd).then("b").otherwise("a"), b=pl.when(is_odd).then("a").otherwise("b")
    )
    result, later = hr.backtest(table, rule=rule), col("cutoff") >= start
    assert result.weights.filter(later, is_odd)["b"].mean() > 0.85
    assert result.weights.filter(later, ~is_odd)["a"].mean() > 0.85
    both = result.forecasts["Combined"], combined(table, rule=rule, pool=False)
    shared, alone = (squared_error(each, table, later & is_odd) for each in both)
    assert shared < 1.2 * alone


@pytest.mark.parametrize(
    ("names", "value"),
    [
        ("y", -999.0),
        ("y", 160.0),
        ("y", lambda y: y * 10),
        ("ya", lambda x: x * 10),
        ("yabcd", lambda x: x * 1e6),
        ("abcd", lambda x: x * 1e3),
        ("d", 1e12),
    ],
)
def test_an_accident_in_one_series_spares_the_others(names, value):
    table = demand(5, 100, noise=(3, 4, 5, 6))
    hit = spoiled(table, names, 40, 999, value, ["s0"])
    others = (NUMBER > 0) & (col("ds") >= 40)
    after, before = (
        squared_error(combined(t, experts=MODELS), table, others) for t in (hit, table)
    )
    assert after < 1.05 * before


def test_a_new_series_history_does_without_what_was_shared_since():
    table, is_new = demand(30, 20, noise=UNEQUAL), NUMBER == 0
    combiner = hr.Combiner()
    combiner.run(table.filter(~is_new, col("cutoff") < 19))
    issued = combiner.run(table.filter(is_new | (col("cutoff") == 19))).forecasts.filter(is_new)
    alone = combined(table.filter(is_new))
    assert_array_equal(issued["Combined"][:18], alone[:18])
    assert issued["Combined"][19] != alone[19]


def test_a_new_series_starts_from_what_the_others_have_learned():
    table = demand(40, 20, noise=UNEQUAL).filter((NUMBER < 20) | (col("cutoff") == 19))
    assert hr.backtest(table).weights.filter(NUMBER >= 20)["a"].mean() > 0.5


@pytest.mark.parametrize("way", ["by", "pool"])
def test_a_column_parts_the_series_into_circles(way):
    table = PANEL.with_columns(region=pl.format("r{}", NUMBER % 2))
    found = combined(table, **{way: "region"})
    assert_array_equal(found, by_parts(table, col("region"), **{way: "region"}))
    assert not np.allclose(found, combined(table, pool=False), equal_nan=True)


def test_by_horizon_keeps_the_horizons_apart():
    expected = by_parts(PANEL, col("ds") - col("cutoff"))
    assert_array_equal(combined(PANEL, by="horizon"), expected)


def test_levels_learn_from_each_other_and_never_cross():
    table = with_levels(demand(1, 60, noise=UNEQUAL), width=2.0)
    forecasts = combined(table)
    assert (np.diff(forecasts.reshape(-1, 3)) >= 0).all()
    assert not np.allclose(forecasts, combined(table, pool=False))


@rules
@kinds
def test_weights_and_offset_explain_the_forecast(rule, kind):
    table, options = KINDS[kind]
    table = spoiled(table, "c", 20, 21, 1e9)
    result = hr.backtest(table, rule=rule, **options)
    advice, weights = table[MODELS].to_numpy(), result.weights[MODELS].to_numpy()
    offsets = result.weights["offset"].to_numpy() if "offset" in result.weights else np.zeros(1)
    assert_allclose(np.nansum(weights * advice, axis=1) + offsets, result.forecasts["Combined"])
    assert_allclose(np.nansum(weights, axis=1), 1)
    assert not np.nan_to_num(weights[~(advice < 1e9)]).any()
    if rule == "convex":
        assert np.nanmin(weights) >= 0
        assert kind == "levels" or not offsets.any()  # Sorting the levels leaves an offset.


@rules
@kinds
@pytest.mark.parametrize(
    "factor", [1e-8, 1e8, 10.0 ** (3 * NUMBER - 8)], ids=["small", "large", "each"]
)
def test_the_unit_does_not_matter(rule, kind, factor):
    table, options = KINDS[kind]
    scaled = table.with_columns(col(*MODELS, "y") * factor)
    found, expected = (
        hr.backtest(t, rule=rule, **options).weights[MODELS] for t in (scaled, table)
    )
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("pool", [None, False])
def test_a_shift_does_not_matter_to_convex(pool):
    shifted = PANEL.with_columns(col(*MODELS, "y") + 1e9)
    found, expected = (hr.backtest(t, rule="convex", pool=pool).weights for t in (shifted, PANEL))
    assert_allclose(found[MODELS], expected[MODELS], atol=1e-5)


@kinds
def test_order_and_names_do_not_matter(kind):
    table, options = KINDS[kind]
    expected, order = combined(table, **options), np.random.default_rng(0).permutation(len(table))
    assert_array_equal(combined(table[order, ::-1], **options), expected[order])
    renumbered = table.with_columns(unique_id=9 - NUMBER)
    assert_array_equal(combined(renumbered, **options), expected)
    assert_allclose(combined(table.rename({"a": "z"}), **options), expected, rtol=1e-6)


@kinds
def test_threads_change_no_bit(kind, monkeypatch):
    table, options = KINDS[kind]
    monkeypatch.setattr(threads, "_ROWS_FOR_A_THREAD", 16)
    results = []
    for count in "15":
        monkeypatch.setenv("HEDGEROW_THREADS", count)
        results.append(hr.backtest(table, **options))
    assert results[0].forecasts.equals(results[1].forecasts)
    assert results[0].weights.equals(results[1].weights)


def test_a_model_that_joins_changes_no_earlier_forecast():
    table = PANEL.with_columns(e=pl.when(col("cutoff") >= 20).then(col("a") + 1))
    early = (table["cutoff"] < 20).to_numpy()
    assert_allclose(combined(table)[early], combined(PANEL)[early], rtol=1e-9)


def test_a_prior_counts_in_the_first_round():
    table = demand(4, 3)
    plain, tilted = (hr.backtest(table, prior={"a": p}).weights.filter(cutoff=0) for p in (1, 50))
    assert tilted["a"].mean() > plain["a"].mean() + 0.3


@pytest.mark.parametrize("count", [MOST_EXPERTS, MOST_EXPERTS + 1])
def test_very_many_experts(count):
    table = demand(3, 12, noise=np.linspace(2, 20, count))
    forecasts = combined(table)
    assert squared_error(forecasts, table) < 35
    assert np.array_equal(forecasts, combined(table, pool=False)) == (count > MOST_EXPERTS)


def test_experts_that_grow_beyond_the_most():
    table, combiner = demand(3, 12, noise=np.linspace(2, 20, MOST_EXPERTS + 1)), hr.Combiner()
    combiner.run(table.filter(col("cutoff") < 6).drop("a"))
    later = [combiner.run(table.filter(cutoff=day)).forecasts for day in range(6, 12)]
    assert squared_error(pl.col("Combined"), pl.concat(later)) < 40
