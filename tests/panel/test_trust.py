"""`trust=`: a model is followed from its first departure, unless that can hardly be true."""

import polars as pl
import pytest

import hedgerow as hr
from tests.reference.demand import MODELS, demand, spoiled, with_levels

DAY = 30
ON_THE_DAY = pl.col("ds") == DAY


def foreseen(table, level):
    """Only model a knows that the demand will be at this `level` for a day."""
    return spoiled(table, ["a", "y"], DAY, DAY, level)


def with_bounds(table):
    ends = {"lo": -8, "hi": 8}
    return table.with_columns(
        (pl.col(name) + shift).alias(f"{name}-{end}-80")
        for name in MODELS
        for end, shift in ends.items()
    )


def on_the_day(result):
    return result.forecasts.filter(ON_THE_DAY).select("^Combined.*$").to_numpy()


LAYOUTS = {"points": lambda table: table, "quantiles": with_levels, "intervals": with_bounds}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("series", [1, 5])
@pytest.mark.parametrize("rule", ["auto", "convex"])
def test_a_first_promotion_and_a_first_closed_day_are_followed(rule, series, layout):
    def run(level, **options):
        table = LAYOUTS[layout](foreseen(demand(series, DAY + 1), level))
        return hr.backtest(table, rule=rule, **options)

    for level in (400.0, 0.0):
        trusting = run(level, trust="a")
        assert on_the_day(trusting) == pytest.approx(level, abs=9)
        assert trusting.set_aside.filter(ON_THE_DAY).is_empty()
    assert on_the_day(run(400.0, trust="b")) == pytest.approx(100, abs=45)
    broken = LAYOUTS[layout](spoiled(demand(series, DAY + 1), "a", DAY, DAY, 1e12))
    result = hr.backtest(broken, rule=rule, trust="a")
    assert on_the_day(result) == pytest.approx(100, abs=45)
    assert set(result.set_aside.filter(ON_THE_DAY)["column"]) == {"a"}


@pytest.mark.parametrize("options", [{"level": 80}, {"pool": True}, {"by": "horizon"}])
def test_with_other_options(options):
    table = foreseen(demand(3, DAY + 1, (1, 2)), 400.0)
    assert on_the_day(hr.backtest(table, trust="a", **options)) == pytest.approx(400, abs=100)


@pytest.mark.parametrize("level", [400.0, 0.0])
def test_it_outlasts_a_save_a_rename_and_a_new_model_and_stops_no_run(tmp_path, level):
    table, combiner = foreseen(demand(8, DAY + 1), level), hr.Combiner(trust="a")
    combiner.run(table.filter(pl.col("ds") < DAY))
    combiner.edit(rename_models={"a": "z"})
    combiner.save(tmp_path / "state")
    combiner = hr.Combiner.load(tmp_path / "state")
    assert combiner.settings.trust == ("z",)
    today = table.filter(ON_THE_DAY).drop("y").with_columns(aa=pl.col("b") + 1)
    assert on_the_day(combiner.run(today)) == pytest.approx(level, abs=1)
    combiner.run(table.filter(ds=DAY + 1).drop("y"), table.filter(ON_THE_DAY))


def test_a_rebuild_takes_it_up_and_predict_follows():
    table, combiner = foreseen(demand(2, DAY), 400.0), hr.Combiner()
    combiner.run(table.filter(~ON_THE_DAY))

    def predicted():
        return combiner.history().predict(table.filter(ON_THE_DAY).drop("y"))["Combined"].to_numpy()

    assert predicted() == pytest.approx(100, abs=45)
    with pytest.raises(hr.InputError, match="trust= names 'e'"):
        combiner.rebuild(trust="e")
    combiner.rebuild(trust="a")
    assert predicted() == pytest.approx(400, abs=1)
    with pytest.raises(hr.InputError, match="Only the rules auto and convex"):
        combiner.rebuild(rule="mlpoly")
    combiner.rebuild(ignore="a")
    assert combiner.settings.trust == ()


def test_importance_can_do_without_a_trusted_model():
    table = foreseen(demand(2, DAY + 1), 400.0)
    ratios = dict(hr.backtest(table, trust="a").importance().select("name", "ratio").rows())
    assert ratios["a"] > 10 > ratios["b"]


def test_a_trusted_column_is_a_model_whatever_it_looks_like():
    table = demand(2, 60).with_columns(oracle=pl.col("y"), fold=pl.col("cutoff"))
    with pytest.raises(hr.InputError, match="Not every column is a forecast"):
        hr.backtest(table)
    assert hr.backtest(table, trust=["oracle", "fold"]).experts == (*MODELS, "fold", "oracle")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trust": "e"}, "trust= names 'e', but the table has no such column"),
        ({"trust": "y"}, "trust= names 'y'"),
        ({"trust": "a", "ignore": "a"}, "left out of the models"),
        ({"trust": "a", "experts": ["b", "c"]}, "left out of the models"),
        ({"trust": "a", "rule": "mlpoly"}, "would do nothing"),
        ({"trust": "a", "loss": "log"}, "would do nothing"),
    ],
)
def test_trust_that_would_do_nothing_is_refused(options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.backtest(demand(1, 5), **options)
