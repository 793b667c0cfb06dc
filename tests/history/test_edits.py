"""Edits, undos and rebuilds with changes, each against a combiner that had no need of them."""

import copy
import shutil

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow import store
from scripts import more_fixtures as more
from scripts.make_fixture import FIXTURES, STORED_DAYS, run_day
from tests.reference.days import ACTUALS, TABLE, combined, files_in, forecasts_of, play

PAST = TABLE.filter(pl.col("cutoff") < 6).with_columns(y=pl.when(pl.col("ds") < 6).then("y"))


def started(table=PAST, **options):
    combiner = hr.Combiner(**{"rule": "mlpoly"} | options)
    combiner.run(table)
    return combiner


def later(combiner, table=TABLE, days=(6, 7, 8)):
    return combined(*play(combiner, days, table))


@pytest.mark.parametrize(
    "options",
    [{"rule": "auto"}, {"rule": "ftl", "pool": True}, {"experts": ["a", "b"], "prior": {"a": 3}}],
)
def test_a_rename_gives_the_same_bits(options):
    combiner = started(**options)
    combiner.edit(rename_models={"a": "z"}, rename_series={"s0": "t"})
    table = TABLE.rename({"a": "z"}).with_columns(pl.col("unique_id").replace("s0", "t"))
    assert later(combiner, table).equals(later(twin := started(**options)))
    history = combiner.history()
    assert history.weights["z"].equals(twin.history().weights["a"])
    assert set(history.forecasts["unique_id"]) == {"t", "s1", "s2"}
    with pytest.raises(hr.InputError, match="one model's"):
        combiner.run(forecasts_of(9).with_columns(z="a"), cutoff=9)


def test_bounds_and_whole_ids_follow_a_rename():
    def wide(table, a):
        ids = pl.col("unique_id").str.slice(1).cast(pl.Int64) + 9
        bounds = {
            f"{m}-{end}-80": pl.col(m) + d for m in "ab" for end, d in (("lo", -1), ("hi", 1))
        }
        return table.with_columns(ids, **bounds).rename(lambda n: a + n[1:] if n[0] == "a" else n)

    combiner, twin = (started(wide(PAST, "a"), pool=True) for _ in range(2))
    combiner.edit(rename_models={"a": "z"}, rename_series={9: "nine"})
    rest = TABLE.filter(pl.col("cutoff") >= 6)
    assert combined(combiner.run(wide(rest, "z"))).equals(combined(twin.run(wide(rest, "a"))))
    assert combiner.history().quantile_weights["z"].equals(twin.history().quantile_weights["a"])


def test_a_banned_column_may_hold_anything():
    combiner = started()
    combiner.edit(ban="b")
    junk = TABLE.with_columns(
        b=pl.when(pl.col("ds") % 2 == 0).then(pl.lit("inf")).otherwise(pl.lit("oops"))
    )
    results = play(combiner, (6, 7), junk)
    assert combined(*results).equals(later(started(), TABLE.drop("b"), (6, 7)))
    assert results[0].summary.absent_experts == () and results[0].weights["b"].abs().max() == 0


def test_a_pin_falls_back_where_its_model_is_absent_and_leaves_learning_alone():
    combiner, twin = started(), started()
    combiner.edit(pin="c")
    table = TABLE.with_columns(c=pl.when(pl.col("unique_id") != "s0").then("c"))
    (result,), free = play(combiner, [6], table), later(twin, table, [6])
    assert result.forecasts["Combined"].equals(result.forecasts["c"].fill_null(free["Combined"]))
    assert "pin" in [alert.kind for alert in result.summary.alerts]
    combiner.edit(unpin=True)
    assert later(combiner, days=[7]).equals(later(twin, days=[7]))


def test_a_dropped_series_is_not_missed_and_may_return():
    combiner = started()
    combiner.edit(drop_series="s1")
    late = combiner.run(None, ACTUALS.filter(unique_id="s1", ds=6)).summary
    summary = play(combiner, [6], TABLE.filter(pl.col("unique_id") != "s1"))[0].summary
    assert (late.learned, late.alerts, summary.absent_series) == (0, (), ())
    assert (combiner.status().series, combiner.status().dropped_series) == (2, ("s1",))
    play(combiner, [7])
    assert (combiner.status().series, combiner.status().dropped_series) == (3, ())


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({}, "changes nothing"),
        ({"ban": "x"}, "no model 'x'"),
        ({"ban": ["a", "b", "c"]}, "every model"),
        ({"ban": "a", "pin": "a"}, "pinned and banned"),
        ({"unban": "a"}, "not banned"),
        ({"unpin": True}, "No model is pinned"),
        ({"rename_models": {"a": "b"}}, "'b' already"),
        ({"rename_models": {"a": "x", "b": "x"}}, "two renames"),
        ({"rename_models": {"a": "y"}}, "another job"),
        ({"rename_models": {"a": "b-lo-80"}}, "another job"),
        ({"rename_models": ["a"]}, "maps old names"),
        ({"ban": "a", "rename_series": {"s0": "s1"}}, "'s1' already"),
        ({"drop_series": ["s0", "x"]}, "no series 'x'"),
    ],
)
def test_a_bad_edit_changes_nothing(edit, message):
    ledgers = (combiner := started()).ledgers
    with pytest.raises(hr.InputError, match=message):
        combiner.edit(**edit)
    assert combiner.ledgers is ledgers


@pytest.mark.parametrize(
    "options",
    [
        {"rule": "boa"},
        {"level": 80},
        {"delay": 1},
        {"by": "horizon"},
        {"ignore": "b"},
        {"experts": ["a", "c"]},
    ],
)
def test_a_rebuild_with_other_options_is_as_if_they_had_always_held(options, tmp_path):
    combiner = started()
    combiner.rebuild(**options)
    combiner.save(tmp_path)
    combiner = hr.Combiner.load(tmp_path)
    found, expected = combiner.status(), started(**options).status()
    assert (found.learned, found.pending) == (expected.learned, expected.pending)
    assert later(combiner).equals(later(started(**options)))
    assert len(combiner.history().scores(oracles=False))
    combiner.history().report(tmp_path / "page.html")
    assert [combiner.undo() for _ in range(4)][-1] == "a rebuild"
    assert combiner.settings == started().settings and later(combiner).equals(later(started()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_col": "t"}, "cannot change"),
        ({"rules": "boa"}, "no option"),
        ({"by": "region"}, "Run 1 of the log"),
        ({"prior": {"x": 2}}, "no run has had"),
        ({"withdraw": ACTUALS.filter(ds=20)}, "no outcome to withdraw for row 0"),
    ],
)
def test_a_bad_rebuild_changes_nothing(options, message):
    ledgers = (combiner := started()).ledgers
    with pytest.raises(hr.InputError, match=message):
        combiner.rebuild(**options)
    assert combiner.ledgers is ledgers


def test_a_withdrawn_outcome_is_as_if_it_had_never_come():
    combiner, gone = started(), (pl.col("ds") == 3) & (pl.col("unique_id") == "s0")
    combiner.rebuild(withdraw=ACTUALS.filter(gone).drop("y"))
    assert combiner.run(None, ACTUALS.filter(pl.col("ds") < 6)).summary.revised == 0
    twin = started(PAST.with_columns(y=pl.when(~gone).then("y")))
    assert later(combiner).equals(later(twin))
    assert (combiner.status().withdrawn, combiner.status().overdue) == (1, 0)


def test_a_combiner_that_missed_an_undo_cannot_save_over_it(tmp_path):
    play(combiner := started(), [6])
    combiner.save(tmp_path)
    stale, rival, combiner = (hr.Combiner.load(tmp_path) for _ in range(3))
    play(stale, [7])
    assert rival.undo() == combiner.undo() == "the forecasts up to cutoff 6"
    combiner.save(tmp_path)
    files = files_in(tmp_path)
    for loser in (stale, rival):
        with pytest.raises(hr.InputError, match="holds runs"):
            loser.save(tmp_path)
    assert files_in(tmp_path) == files
    combiner.undo()
    with pytest.raises(hr.InputError, match="no run to undo"):
        combiner.undo()
    combiner.run(PAST)
    combiner.save(tmp_path)
    store.check(tmp_path)
    assert later(hr.Combiner.load(tmp_path)).equals(later(started()))


def test_shards_that_share_are_renamed_and_undone_alike(lazy, tmp_path):
    combiner, twin = hr.Combiner(), started(rule="auto")
    combiner.run(lazy(PAST), shards=3)
    combiner.save(tmp_path)
    combiner.edit(rename_series={f"s{n}": f"new {n}" for n in range(3)}, ban="a")
    combiner.rebuild(rule="mlpoly")
    combiner.undo()
    twin.edit(ban="a")
    table = TABLE.with_columns(pl.col("unique_id").str.replace("s", "new "))
    assert later(combiner, table).equals(later(twin))


@pytest.mark.parametrize("name", ["mlpoly", "auto"])
def test_a_state_of_format_1_is_edited_and_undone(name, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / name, tmp_path / name)
    combiner, expected = hr.Combiner.load(folder), run_day(hr.Combiner.load(folder), STORED_DAYS)
    combiner.edit(rename_models={combiner.status().experts[0]: "z"})
    combiner.save(folder)
    assert run_day(combiner, STORED_DAYS)["Combined"].equals(expected["Combined"])
    while combiner.status().renamed_models:
        combiner.undo()
    combiner.undo()
    run_day(combiner, STORED_DAYS - 1)
    np.testing.assert_allclose(run_day(combiner, STORED_DAYS)["Combined"], expected["Combined"])
    combiner.save(folder)
    store.check(folder)


def test_shards_without_a_log_are_edited_and_undone(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / "sharded-pools", tmp_path / "state")
    yesterday, today = (more.day_of(more.shops(), STORED_DAYS - n) for n in (1, 0))
    combiner, expected = hr.Combiner.load(folder), combined(hr.Combiner.load(folder).run(*today))
    combiner.edit(rename_series={today[0]["unique_id"][0]: "new"}, rename_models={"a": "z"})
    assert combined(copy.copy(combiner).run(*today)).equals(expected)
    with pytest.raises(hr.InputError, match="began before its log"):
        combiner.rebuild(rule="boa")
    for _ in range(2):
        combiner.undo()
        combiner.save(folder)
    combiner.run(*yesterday)
    assert combined(combiner.run(*today)).equals(expected)


@pytest.mark.parametrize("layout", ["quantiles", "classes", "labels"])
def test_other_layouts_are_edited_alike(layout):
    table, options = TABLE.filter(pl.col("cutoff") < 8).drop_nulls(), {"rule": "mlpoly"}
    if layout == "quantiles":
        table = table.join(pl.DataFrame({"quantile": [0.2, 0.8]}), how="cross")
    elif layout == "labels":
        table = table.with_columns((pl.col("a", "b", "c", "y") > 10).cast(pl.String))
        options = {"rule": "ftl", "loss": "zero_one"}
    else:
        table = table.join(pl.DataFrame({"class": [0, 1]}), how="cross")
        chances = ((1 - pl.col("class") - pl.col(m) / 20).abs().alias(m) for m in "abc")
        table = table.with_columns(*chances, y=(pl.col("y") > 10).cast(pl.Int64))
    past, sixth, seventh = (table.filter(pl.col("cutoff").clip(5) == day) for day in (5, 6, 7))
    combiner, twin = (started(past, **options) for _ in range(2))
    combiner.edit(ban="b", rename_models={"a": "z"})
    assert combined(combiner.run(sixth)).equals(combined(twin.run(sixth.drop("b"))))
    combiner.edit(pin="z")
    found = combiner.run(seventh).forecasts
    assert found["Combined"].to_list() == pytest.approx(found["a"].to_list())


def test_a_series_of_two_columns_in_pandas_with_dates():
    ids = {"shop": pl.col("unique_id"), "item": pl.lit(7)}
    table = TABLE.with_columns(pl.col("ds", "cutoff").cast(pl.Date), **ids).drop("unique_id")
    past, rest = table[:54].to_pandas(), table[54:]
    combiner, twin = (started(past, id_col=["shop", "item"]) for _ in range(2))
    combiner.edit(rename_series={("s0", 7): "t/7"}, drop_series=("s2", 7))
    rest = rest.filter(pl.col("shop") != "s2")
    found = combiner.run(rest.with_columns(pl.col("shop").replace("s0", "t")))
    assert combined(found).equals(combined(twin.run(rest))) and not found.summary.absent_series
    combiner.rebuild(withdraw=past[:1])
    assert combiner.status().renamed_series == ((("s0", "7"), ("t", "7")),)


def test_a_lost_state_gets_its_edits_back_from_the_log(tmp_path):
    (combiner := started()).edit(ban="b", rename_series={"s0": "t"}, drop_series="s2")
    combiner.save(tmp_path)
    (mended := hr.Combiner.from_ledgers(store.load(tmp_path, learned=False))).rebuild()
    assert mended.status().dropped_series == ("s2",) and later(mended).equals(later(combiner))
