"""`set_aside` against accidents that were planted, and `explain` against `set_aside`."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.panel.test_trust import with_bounds
from tests.reference.demand import demand, spoiled, with_levels

TABLE = spoiled(demand(3, 26, (1, 2)), "a", 20, 20, 1e9, ["s1"])
TABLE = spoiled(TABLE, "y", 23, 23, 1e7, ["s2"])
PLANTED = [
    ("s1", 20, 18, "a", 1e9),
    ("s1", 20, 19, "a", 1e9),
    ("s2", 23, 21, "y", 1e7),
    ("s2", 23, 22, "y", 1e7),
]
COLUMNS = ["unique_id", "ds", "cutoff", "column", "value", "reason"]


def listed(result):
    return result.set_aside.drop("reason").rows()


def day(number):
    return TABLE.filter(cutoff=number).drop("y"), TABLE.filter(ds=number)


def until(number):
    combiner = hr.Combiner()
    combiner.run(
        TABLE.filter(pl.col("cutoff") < number).drop("y"), TABLE.filter(pl.col("ds") < number)
    )
    return combiner


@pytest.mark.parametrize("options", [{}, {"by": "horizon"}, {"pool": True}, {"pool": False}])
@pytest.mark.parametrize("rule", ["auto", "convex"])
def test_the_accidents_are_listed_and_explained(rule, options):
    result = hr.backtest(TABLE, rule=rule, **options)
    assert (result.set_aside.columns, listed(result)) == (COLUMNS, PLANTED)
    assert (result.summary.left_out, result.summary.doubted) == ({"a": 2}, 2)
    for series, cutoff, ds in TABLE.filter(pl.col("ds") >= 20).select(pl.nth(0, 1, 2)).rows():
        found = result.explain(series, ds, cutoff=cutoff)
        named = [part.name for part in found.parts if part.note == "screened"]
        named += ["y"] * (found.outcome_set_aside is not None)
        assert named == [row[3] for row in PLANTED if row[:3] == (series, ds, cutoff)]
    assert "set aside, as it was far beyond every model" in str(result.explain("s2", 23))


def test_other_rules_set_nothing_aside():
    found = hr.backtest(TABLE, rule="mlpoly").set_aside
    assert_frame_equal(found, hr.backtest(TABLE).set_aside.clear())


def test_days_repeats_and_the_history_agree_with_a_backtest(tmp_path):
    combiner = until(18)
    days = {number: combiner.run(*day(number)) for number in range(18, 26)}
    assert [row for result in days.values() for row in listed(result)] == PLANTED
    assert listed(days[23]) == PLANTED[2:]
    combiner.save(tmp_path / "state")
    combiner = hr.Combiner.load(tmp_path / "state")
    assert_frame_equal(combiner.history().set_aside, hr.backtest(TABLE).set_aside)
    for number in (18, 22, 23):
        assert_frame_equal(combiner.run(*day(number)).set_aside, days[number].set_aside)
    for series, rows in (("s0", []), ("s1", PLANTED[:1])):
        assert listed(combiner.run(day(18)[0].filter(unique_id=series))) == rows


def test_a_run_of_outcomes_alone_a_rename_and_a_correction(tmp_path):
    combiner = until(23)
    assert listed(combiner.run(None, day(23)[1], cutoff=23)) == PLANTED[2:]
    combiner.save(tmp_path / "state")
    combiner = hr.Combiner.load(tmp_path / "state")
    combiner.edit(rename_models={"a": "z"}, rename_series={"s2": "t"})
    history = combiner.history()
    assert [(row[0], row[3]) for row in listed(history)] == [("s1", "z")] * 2 + [("t", "y")] * 2
    assert history.explain("t", 23).outcome_set_aside
    assert "far from the others: 'z'" in str(history.explain("s1", 20))
    combiner.rebuild(pl.DataFrame({"unique_id": "t", "ds": 23, "y": 100.0}))
    assert combiner.history().explain("t", 23).outcome_set_aside is None


def test_predict_tells_of_its_window_alone_and_changes_nothing(caplog):
    result = hr.backtest(TABLE.filter(pl.col("cutoff") < 22))
    window = day(22)[0]
    result.predict(window)
    assert not caplog.messages
    result.predict(spoiled(window, "c", 24, 24, 1e9))
    assert caplog.messages == [
        "In the window, forecasts far from the others were left out: 'c' (3)."
    ]
    assert listed(result) == PLANTED[:2]


def test_a_pinned_forecast_was_used():
    combiner = until(18)
    combiner.edit(pin="a")
    assert listed(combiner.run(*day(18))) == []


def test_quantiles_and_interval_columns():
    result = hr.backtest(with_levels(TABLE))
    found = result.set_aside.filter(ds=20, cutoff=19)
    assert found.select("quantile", "column").rows() == [(0.1, "a"), (0.5, "a"), (0.9, "a")]
    result = hr.backtest(spoiled(with_bounds(demand(1, 26)), ["b-hi-80"], 20, 20, 1e9))
    found = result.set_aside.filter(ds=20)
    assert found.select("quantile", "column").rows() == [(0.1, "b"), (0.9, "b")]
    assert found["reason"].str.contains("another quantile").to_list() == [True, False]
    notes = [{p.note for p in result.explain("s0", 20, quantile=q).parts} for q in (None, 0.1)]
    assert notes == [{None}, {None, "screened"}]


@pytest.mark.parametrize(
    "kind", [lambda table: table, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow]
)
def test_it_has_the_names_the_types_and_the_kind_of_the_table(kind):
    table = TABLE.filter(pl.col("ds") - pl.col("cutoff") == 1).select(
        *"abcd",
        value=pl.col("unique_id").str.slice(1).cast(pl.Int32),
        day=pl.date(2024, 1, "ds"),
        sales="y",
    )
    options = {"id_col": "value", "time_col": "day", "target_col": "sales", "horizon": 1}
    found = hr.backtest(kind(table), **options).set_aside
    assert type(found) is type(kind(table))
    found = pl.DataFrame(found)
    assert found.columns == ["value", "day", "cutoff", "column", "value_", "reason"]
    assert found.schema["value"] == pl.Int32
    assert found.schema["day"] == pl.DataFrame(kind(table)).schema["day"]
    assert found.select("value", pl.col("cutoff").dt.date(), "column").rows() == [
        (1, date(2024, 1, 19), "a"),
        (2, date(2024, 1, 22), "sales"),
    ]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["s2", "s1", "s0"])])
def test_it_joins_with_a_table_of_categories(dtype):
    table = TABLE.cast({"unique_id": dtype})
    assert len(table.join(hr.backtest(table).set_aside, on=COLUMNS[:3])) == len(PLANTED)


def test_on_shards(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    past, combiner = TABLE.filter(pl.col("cutoff") < 23), hr.Combiner(trust="b")
    past = spoiled(past, "b", 15, 15, 400.0).to_pandas()
    result = combiner.run(dask.from_pandas(past, 2), shards=4)
    found = result.set_aside.compute(scheduler="sync")
    assert sorted(pl.DataFrame(found).drop("reason").rows()) == PLANTED[:2]
    combiner.save(tmp_path / "state")
    combiner = hr.Combiner.load(tmp_path / "state")
    for _ in ("first", "repeat"):
        assert listed(combiner.run(*day(23))) == PLANTED[2:]
    assert listed(combiner.history()) == PLANTED
