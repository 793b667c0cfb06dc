from datetime import datetime

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests.reference.demand import demand, spoiled, with_levels
from tests.reference.hierarchy import PAIRS, shops
from tests.reference.tables import panel


def amounts(explanation):
    return {part.name: part.contribution for part in explanation.parts}


@pytest.mark.parametrize("rule", ["auto", "convex", "mlpoly", "ridge", "median"])
def test_the_parts_sum_to_the_forecast(rule):
    table = shops(6)
    free, cut, both = (
        hr.backtest(table, rule=rule, **options)
        for options in ({}, {"bounds": (18, 115)}, {"bounds": (18, 115), "hierarchy": PAIRS})
    )
    for row in range(0, len(table), 7):
        series, cutoff, ds = table.row(row)[:3]
        found = both.explain(series, ds, cutoff=cutoff)
        first, second, last = (each.view.combined[row] for each in (free, cut, both))
        assert found.forecast == last == pytest.approx(found.table["contribution"].sum(), rel=1e-12)
        expected = {name: table[row, name] * free.weights[row, name] for name in "abc"}
        expected |= {"bias": free.view.offset[row], "bounds": second - first}
        assert amounts(found) == pytest.approx(
            expected | {"reconciliation": last - second}, abs=1e-9
        )


def test_who_was_absent_or_screened():
    table = spoiled(spoiled(demand(2, 30, (1, 2)), "a", 25, 25, 1e9), "b", 25, 25, None)
    found = hr.backtest(table).explain("s1", 25)
    assert {p.name: p.note for p in found.parts if p.note} == {"a": "screened", "b": "absent"}
    assert (found.cutoff, found.other_cutoffs) == ("24", ("23",))
    assert "far from the others: 'a'" in str(found)


@pytest.mark.parametrize(("series", "pool"), [(1, None), (8, None), (8, False)])
def test_an_effect_that_no_model_sees_is_put_down_to_the_features(series, pool):
    table = demand(series, 300)
    promo = np.random.default_rng(1).random(len(table)) < 0.5
    table = table.with_columns(promo=promo, y=pl.col("y") + np.where(promo, 12, -12))
    result = hr.backtest(table, features="promo", pool=pool)
    late = table.filter(pl.col("ds") > 200, unique_id="s0")
    found = pl.DataFrame([amounts(result.explain("s0", ds)) for ds in late["ds"]])
    for name, effect in (("features", 24), ("bias", 0)):
        means = [found.filter(late["promo"] == side)[name].mean() for side in (True, False)]
        assert means[0] - means[1] == pytest.approx(effect, abs=3)


def test_quantiles_and_classes():
    table = with_levels(demand(1, 12), width=-5.0)  # The models' levels cross.
    result = hr.backtest(table, rule="mlpoly")
    assert result.explain("s0", 9).quantile == 0.5
    found = result.explain("s0", 9, quantile=0.9)
    assert amounts(found)["sorting"] > 0 == amounts(found)["bias"]
    assert sum(amounts(found).values()) == pytest.approx(found.forecast)
    chances = {"class": ["rain", "sun"], "a": [0.2, 0.9], "b": [0.4, 0.7]}
    result = hr.backtest(pl.DataFrame({"ds": 1, "y": "sun"} | chances), horizon=1, rule="mlpoly")
    assert result.explain(None, 1).label == "sun"
    assert sum(amounts(result.explain(None, 1, label="rain")).values()) == pytest.approx(0.3 / 1.1)


def test_several_id_columns_a_zone_and_no_answer():
    time = (pl.datetime(2024, 1, 1) + pl.duration(days="ds")).dt.replace_time_zone("Asia/Tokyo")
    table = panel(horizons=(1,)).drop("cutoff").with_columns(ds=time, shop=7)
    table = table.with_columns(pl.when(pl.col("ds").dt.day() != 9).then(pl.col("a", "b", "c")))
    result = hr.backtest(table.to_pandas(), rule="mlpoly", horizon=1, id_col=["shop", "unique_id"])
    assert result.explain((7, "s0"), datetime(2024, 1, 3)).forecast == result.view.combined[1]
    assert "is empty" in str(result.explain("7/s0", "2024-01-09"))


@pytest.mark.parametrize(
    ("series", "ds", "more", "message"),
    [
        ("s9", 3, {}, "is of 's9'. Some are of 's0'"),
        ("s0", 99, {}, "No forecast is for the time 99"),
        ("s0", "2024-01-01", {}, "not one time among"),
        ("s0", 3, {"cutoff": 7}, "no such cutoff. It has 2, 1, 0"),
        ("s0", 3, {"quantile": 0.5}, "no quantiles"),
    ],
)
def test_a_question_without_an_answer(series, ds, more, message):
    with pytest.raises(hr.InputError, match=message):
        hr.backtest(panel(), rule="mlpoly").explain(series, ds, **more)
