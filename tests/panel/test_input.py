"""Awkward but ordinary tables: the right result, or an error that says what to do."""

import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import hedgerow as hr
from hedgerow.io import limits
from tests.reference.tables import EXPERTS, panel

TABLE = panel()
DATED = TABLE.with_columns((pl.col("ds", "cutoff") * 86_400_000).cast(pl.Datetime("ms")))


def combined(table, **options):
    return np.asarray(hr.backtest(table, **options).forecasts["Combined"], float)


def with_cell(name, row, value, table=TABLE):
    column = table[name].cast(pl.String) if isinstance(value, str) else table[name].clone()
    return table.with_columns(column.scatter(row, value))


def zoned(name, zone):
    return pl.col(name).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (with_cell("b", 7, np.inf), {}, r"'b' has inf in row 7.*empty cell"),
        (with_cell("y", 107, -np.inf), {}, r"'y' has -inf in row 107"),
        (with_cell("b", 7, "oops"), {}, r"'b' has the text 'oops' in row 7"),
        (with_cell("b", 7, "1.5"), {}, r"'b' holds numbers as text"),
        (with_cell("y", 0, "n/a"), {}, r"'y' has the text 'n/a' in row 0"),
        (with_cell("y", 3, 99.0), {}, r"two different values .*'s0', time 2, in row 1 and row 3"),
        (with_cell("cutoff", 107, 14), {}, r"row 107 .* own cutoff"),
        (with_cell("ds", 4, None), {}, r"'ds' is empty in row 4"),
        (with_cell("unique_id", 4, None), {}, r"'unique_id' is empty in row 4"),
        (with_cell("ds", 4, "soon", DATED), {}, r"'ds' has 'soon' in row 4"),
        (with_cell("ds", 4, "01/02/2024", DATED), {}, r"'ds' has '01/02/2024' in row 4"),
        (with_cell("ds", 4, "1970-01-04T00:00Z", DATED), {}, r"with and without a time zone"),
        (pl.concat([TABLE, TABLE[5]]), {}, r"are the same in row 5 and row 108"),
        (TABLE.rename({"unique_id": "store"}), {}, r"id_col="),
        (TABLE.rename({"ds": "date"}), {}, r"no column 'ds'.*'date'.*time_col="),
        (TABLE.rename({"y": "actual"}), {}, r"no column 'y'.*'actual'.*target_col="),
        (TABLE.rename({"a": "Combined"}), {}, r"'Combined'. Drop or rename"),
        (TABLE.rename({"a": "offset"}), {}, r"'offset'. Drop or rename"),
        (TABLE.drop(EXPERTS), {}, r"no column of forecasts"),
        (TABLE.clear(), {}, r"no rows"),
        (TABLE.with_columns(pl.col("ds") + 0.5), {}, r"'ds' has 1.5 in row 0"),
        (DATED.with_columns(zoned("ds", "UTC")), {}, r"'cutoff' holds times without a zone"),
        (DATED.with_columns(zoned("ds", "UTC"), zoned("cutoff", "CET")), {}, r"one time zone"),
        (DATED.with_columns(cutoff=0), {}, r"'cutoff' holds integers"),
        (DATED, {"delay": 2}, r"delay=2 does not fit"),
        (DATED, {"delay": "soon"}, r"no length of time"),
        (TABLE, {"delay": "2d"}, r"Pass a whole number"),
        (TABLE, {"delay": -1}, r"cannot be negative"),
        (TABLE, {"delay": 1, "known_col": "ds"}, r"Pass one"),
        (TABLE, {"horizon": 0}, r"1 or more"),
        (TABLE, {"level": 0.8}, r"percentages"),
        (TABLE, {"rule": "best"}, r"not a rule"),
        (TABLE, {"id_col": "store"}, r"no column 'store'"),
        (TABLE, {"by": "store"}, r"no column 'store'.*by="),
        (TABLE, {"by": "y"}, r"not known when"),
        (TABLE, {"pool": "store"}, r"no column 'store'.*pool="),
        (TABLE, {"experts": ["a", "d"]}, r"experts= names 'd'"),
        (TABLE, {"experts": ["a", "y"]}, r"'y' is a key, the outcome"),
        (TABLE, {"prior": {"d": 1}}, r"prior= names 'd'"),
        (TABLE, {"prior": {"a": 0}}, r"positive"),
        (TABLE, {"prior": [1, 2, 3]}, r"by name"),
        (TABLE.to_numpy(), {}, r"pandas, Polars or Arrow"),
        (TABLE.to_pandas().rename(columns={"a": "b"}), {}, r"2 columns are named 'b'"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.backtest(table, **options)


@pytest.mark.parametrize("row", [3, 11])
def test_an_outcome_that_the_loss_refuses_is_named_even_if_pending(row):
    table = with_cell("y", row, 0.0, panel(series=1, horizons=[1]))
    with pytest.raises(hr.InputError, match=rf"row {row} .*outcome of 0"):
        hr.backtest(table, rule="mlpoly", loss="percentage")


@pytest.mark.parametrize("what", limits.LIMITS)
def test_limits(what, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, what, 2)
    with pytest.raises(
        hr.InputError, match=f"{what.replace('experts', 'models')} are over the limit of 2"
    ):
        hr.backtest(TABLE)


def test_ten_thousand_experts():
    advice = np.random.default_rng(0).normal(size=(3, 10_000))
    table = pl.DataFrame(advice).with_columns(ds=pl.Series([1, 2, 3]), y=0.0)
    expected = hr.combine(advice, np.zeros(3), rule="mlpoly").predictions
    assert_allclose(combined(table, horizon=1, rule="mlpoly"), expected)


def test_indexes_counters_and_labels_are_not_experts():
    table = panel(horizons=[1]).with_columns(
        pl.int_range(pl.len()).alias("Unnamed: 0") * 3,
        pl.int_range(pl.len()).alias("") * 3,
        row=pl.int_range(pl.len()).shuffle(0) + 1,
        step=pl.col("cutoff"),
        note=pl.lit("checked"),
        holiday=False,
        rounded=pl.col("a").round().cast(pl.Int32),
    )
    result = hr.backtest(table)
    assert result.experts == ("a", "b", "c", "rounded")
    assert result.summary.ignored_columns == ("", "Unnamed: 0", "holiday", "note", "row", "step")
    assert hr.backtest(table, experts=["step", "a"]).experts == ("a", "step")


def test_counts_are_experts_and_categories_are_not():
    counts = np.random.default_rng(0).integers(0, 12, len(TABLE))
    table = TABLE.to_pandas().assign(counts=counts, store=pd.Categorical(counts))
    assert hr.backtest(table).experts == (*EXPERTS, "counts")


def test_a_model_that_became_a_category_is_not_dropped():
    table = TABLE.to_pandas().astype({"a": "category"})
    with pytest.raises(hr.InputError, match="'a' holds numbers as text"):
        hr.backtest(table, rule="mean")
    assert hr.backtest(table, rule="mean", experts=EXPERTS).experts == tuple(EXPERTS)


def test_names_are_only_text():
    names = {"a": "<script>", "b": "=1+1", "c": "^.*$"}
    result = hr.backtest(TABLE.rename(names))
    assert result.weights.columns[3:] == [*names.values(), "offset"]
    assert set(names.values()) < set(result.scores()["name"])
    assert_allclose(result.forecasts["Combined"], combined(TABLE))


def test_series_01_is_not_series_1():
    table = TABLE.with_columns(pl.col("unique_id").replace({"s0": "01", "s1": "1"}))
    assert hr.backtest(table).forecasts["unique_id"].equals(table["unique_id"])
    assert_allclose(combined(table), combined(TABLE))


def test_other_names_and_a_key_of_two_columns():
    table = TABLE.rename({"ds": "day", "cutoff": "made", "y": "sold"}).with_columns(
        store=pl.col("unique_id") == "s0", item=(pl.col("unique_id") == "s2") * 7
    )
    names = {"time_col": "day", "cutoff_col": "made", "target_col": "sold"}
    result = hr.backtest(table.drop("unique_id"), id_col=["store", "item"], **names)
    assert_allclose(result.forecasts["Combined"], combined(TABLE))
    assert result.view.keys["unique_id"].n_unique() == 3


def test_priors_go_by_name():
    by_name = hr.backtest(TABLE, rule="mlpoly", prior={"c": 2}).weights
    assert by_name.select(EXPERTS).row(0) == (0.25, 0.25, 0.5)
    in_order = hr.backtest(TABLE, rule="mlpoly", experts=["c", "a", "b"], prior=[2, 1, 1]).weights
    assert in_order.equals(by_name)


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_units_do_not_matter(factor):
    scaled = hr.backtest(TABLE.with_columns(pl.col("y", *EXPERTS) * factor))
    assert_allclose(scaled.weights[EXPERTS], hr.backtest(TABLE).weights[EXPERTS], atol=1e-5)


def test_degenerate_advice():
    assert (combined(TABLE.with_columns(a=100, b=100, c=100), rule="mlpoly") == 100).all()
    assert (combined(TABLE.with_columns(a=0, b=0, c=0, y=0)) == 0).all()
    assert_allclose(combined(TABLE.drop("b", "c"), rule="mlpoly"), TABLE["a"])


def test_a_row_with_no_expert_awake_is_empty_and_counted():
    table = TABLE.with_columns(pl.when(pl.int_range(pl.len()) != 9).then(pl.col(EXPERTS)))
    result = hr.backtest(table)
    assert result.forecasts["Combined"].is_null().arg_true().to_list() == [9]
    assert result.weights.row(9)[3:] == (None,) * 4
    summary = result.summary
    assert (summary.unanswered, summary.learned + summary.pending) == (1, len(table) - 1)


def test_a_late_expert_leaves_earlier_results_alone():
    late = pl.when(pl.col("cutoff") >= 6).then(pl.col("y") + pl.col("ds").sin())
    table = TABLE.with_columns(aa=late, never=None)
    early = TABLE["cutoff"] < 6
    assert_allclose(combined(table)[early], combined(TABLE)[early])
    assert hr.backtest(table).scores(oracles=False).filter(name="aa")["rows"].item() == 54


def test_number_types_and_chunks():
    table = TABLE.with_columns(
        pl.col("a").cast(pl.Float32), pl.col("b").cast(pl.Decimal(9, 2)), pl.col("c").cast(pl.Int8)
    )
    chunked = pl.concat([table[:50], table[50:]], rechunk=False)
    assert_allclose(combined(chunked), combined(table.cast(dict.fromkeys(EXPERTS, pl.Float64))))


def test_arrow_and_lazy_tables():
    result = hr.backtest(DATED.to_arrow())
    assert all(isinstance(t, pa.Table) for t in (result.forecasts, result.weights, result.scores()))
    assert pl.from_arrow(result.forecasts).equals(hr.backtest(DATED.lazy()).forecasts)


def test_pandas_keeps_its_index_and_types():
    table = DATED.with_columns(zoned("ds", "Asia/Tokyo"), zoned("cutoff", "Asia/Tokyo")).to_pandas()
    table = table.astype({"unique_id": "category", "a": "Float64", "b": object})
    table = table.rename(columns={"c": 3}).set_index(np.arange(len(table))[::-1] // 2)
    result, before = hr.backtest(table), table.copy()
    table.iloc[0, 3] = 0.0
    pd.testing.assert_frame_equal(result.forecasts.drop(columns="Combined"), before)
    assert_allclose(result.forecasts["Combined"], combined(TABLE))
    assert result.weights.index.equals(table.index)
    assert str(result.scores(by="ds", oracles=False)["ds"].dt.tz) == "Asia/Tokyo"


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.set_index(["unique_id", "ds"]),
        lambda table: table.assign(ds=table.ds.dt.date, cutoff=table.cutoff.dt.date),
        lambda table: table.assign(ds=table.ds.dt.to_period("D")),
        lambda table: table.astype({"ds": "datetime64[s]", "cutoff": object}),
        lambda table: table.astype({"ds": "category"}),
        lambda table: table.assign(tags=[["new"]] * len(table)),
        lambda table: table.assign(a=table.a.map(Decimal)),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_pandas_spellings(convert):
    result = hr.backtest(convert(DATED.to_pandas()))
    assert_allclose(result.forecasts["Combined"], combined(TABLE))
    assert len(result.weights) == len(TABLE)


def test_pandas_columns_of_mixed_objects_are_named():
    table = DATED.to_pandas().astype({"a": object, "ds": object})
    table.loc[5, "a"] = "?"
    with pytest.raises(hr.InputError, match=r"'a' has the text '\?' in row 5"):
        hr.backtest(table)
    table.loc[6, "ds"] = datetime(1970, 1, 4, tzinfo=UTC)
    with pytest.raises(hr.InputError, match=r"with and without a time zone \(row 6"):
        hr.backtest(table.drop(columns="a"))


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd, hedgerow as hr
days = pd.date_range("2024-01-01", periods=2, tz="CET")
table = pd.DataFrame({"unique_id": "x", "ds": days, "y": 1.0, "a": 1.0, "b": 3.0})
result = hr.backtest(table, rule="mlpoly", horizon=1)
print(result.forecasts.Combined.tolist(), result.weights.a.tolist(), result.scores().name[0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[2.0, 1.0] [0.5, 1.0] Combined", done.stderr
