"""`importance`, against backtests that are made by hand."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.reference.hierarchy import LEAVES, PAIRS, shops
from tests.reference.pictures import classes, labels, panel, quantiles

TABLE, ROW = panel(series=4, steps=30), pl.int_range(pl.len())
ENDS = {f"{m}-{n}-80": pl.col(m) + d for m in "abc" for n, d in (("lo", -1), ("hi", 1))}
CASES = {
    "auto": (TABLE, {}),
    "pandas": (TABLE.sample(fraction=1, shuffle=True, seed=0).to_pandas(), {}),
    "gaps": (TABLE.with_columns(a=pl.when(ROW % 3 > 0).then("a")), {}),
    "weights": (TABLE.with_columns(w=ROW % 3), {"weight_col": "w", "loss": "absolute"}),
    "actuals": (TABLE.drop("y"), {"actuals": TABLE["unique_id", "ds", "y"]}),
    "horizon": (TABLE.drop("cutoff"), {"horizon": 2}),
    "quantiles": (quantiles(), {}),
    "intervals": (TABLE.with_columns(**ENDS), {}),
    "hierarchy": (shops(), {"hierarchy": PAIRS}),
    "classes": (classes(), {"loss": "log", "rule": "mlpoly"}),
    "labels": (labels(), {"loss": "zero_one", "rule": "adahedge", "ignore": "unique_id"}),
}


def by_hand(table, **options):
    def loss(table):
        return hr.backtest(table, **options).scores()["loss"][0]

    table = pl.DataFrame(table)
    return {name: loss(table.drop(f"^{name}(-.*)?$")) / loss(table) for name in "abc"}


def ratios(result, **options):
    return dict(pl.DataFrame(result.importance(**options)).rows())


@pytest.mark.parametrize(("table", "options"), CASES.values(), ids=CASES)
def test_it_equals_backtests_without_each_model(table, options):
    result = hr.backtest(table, **options)
    found = result.importance()
    assert type(found) is type(table) and list(found.columns) == ["name", "ratio"]
    assert ratios(result) == pytest.approx(by_hand(table, **options), rel=1e-12)
    assert list(found["ratio"]) == sorted(found["ratio"], reverse=True)


def test_options_that_name_a_model_lose_it():
    options = {"rule": "mlpoly", "experts": ["a", "b"], "prior": {"a": 3}}
    result = hr.backtest(TABLE, **options)
    alone = {"a": "b", "b": "a"}
    loss = dict(result.scores()["name", "loss"].rows())
    assert ratios(result) == pytest.approx({n: loss[alone[n]] / loss["Combined"] for n in "ab"})
    assert ratios(hr.backtest(TABLE, experts=["a"])) == {"a": None}


@pytest.mark.parametrize("options", [{}, {"known_col": "known"}, {"weight_col": "w"}], ids=str)
def test_a_state_s_is_that_of_one_backtest(options):
    table, combiner = TABLE.drop("y"), hr.Combiner("mlpoly", **options)
    more = {"known": pl.col("ds").dt.offset_by("2d"), "w": ROW % 3}
    actuals = TABLE.select("unique_id", "ds", "y", *(more[n].alias(n) for n in options.values()))
    is_early = pl.col("ds").dt.day() < 20
    combiner.run(table.filter(is_early), actuals)
    combiner.run(table.filter(~is_early), actuals)
    whole = hr.backtest(table, rule="mlpoly", actuals=actuals, **options)
    assert_frame_equal(combiner.history().importance(), whole.importance())


def test_a_costly_one_takes_a_sample_and_says_so(monkeypatch, caplog):
    table = panel(series=40, steps=20)
    result = hr.backtest(table)
    result.importance()
    assert not caplog.text
    monkeypatch.setattr("hedgerow.panel.scoring.importance.MOST_CELLS", 1)
    found = ratios(result)
    assert "a sample: 10 of the 40 series" in caplog.text
    ranked = result.scores("unique_id").filter(kind="combined").sort("loss")["unique_id"]
    assert found == pytest.approx(by_hand(table.filter(pl.col("unique_id").is_in([*ranked[2::4]]))))


def test_a_sample_of_a_hierarchy_has_no_totals():
    found = ratios(hr.backtest(shops(), hierarchy=PAIRS), sample=len(LEAVES))
    assert found == pytest.approx(by_hand(shops().filter(pl.col("unique_id").is_in(LEAVES))))


def test_it_needs_outcomes():
    with pytest.raises(hr.InputError, match="No forecast has an outcome"):
        hr.backtest(TABLE.with_columns(y=pl.lit(None, pl.Float64))).importance()


def test_shards_give_the_same(lazy):
    table = shops()
    found = ratios(hr.backtest(lazy(table), rule="mlpoly", shards=2))
    assert found == pytest.approx(by_hand(table, rule="mlpoly"))
