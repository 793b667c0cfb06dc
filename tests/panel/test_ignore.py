"""Columns that are carried along, and the ways in which a column can be settled."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.panel.read import reading
from tests.forecasters.test_bank import WithInputs
from tests.reference.days import ACTUALS, TABLE, combined, forecasts_of, play

EXTRAS = {"y_right": pl.col("y"), "year": 2024, "x-lo-200": 1.0, "zip": pl.lit("01234")}
WIDE = TABLE.with_columns(**EXTRAS)


def test_ignored_columns_are_carried_and_change_nothing():
    result = hr.backtest(WIDE, rule="mlpoly", ignore=list(EXTRAS))
    assert result.forecasts.drop("Combined").equals(WIDE)
    assert combined(result).equals(combined(hr.backtest(TABLE, rule="mlpoly")))
    assert result.summary.ignored_columns == tuple(sorted(EXTRAS))


def test_an_ignored_model_takes_its_bounds_along():
    table = TABLE.with_columns((pl.col("a", "b") - 1).name.suffix("-lo-80"), **{"a-scale": 1.0})
    without = hr.backtest(table.select(pl.exclude("^a.*$")), rule="mlpoly")
    assert combined(hr.backtest(table, rule="mlpoly", ignore="a")).equals(combined(without))


def test_new_models_still_join_and_the_option_is_stored(tmp_path):
    combiner = hr.Combiner("mlpoly", ignore=["year", "price"])
    combiner.run(TABLE.filter(pl.col("cutoff") < 5).drop("c").with_columns(year=2024))
    combiner.save(tmp_path)
    (result,) = play(hr.Combiner.load(tmp_path), [5], TABLE.with_columns(price=900))
    assert (result.experts, result.summary.ignored_columns) == (("a", "b", "c"), ("price",))


@pytest.mark.parametrize("option", ["ignore", "experts"])
def test_a_run_settles_a_new_column_for_good(option):
    table, combiner = TABLE.with_columns(promo=900), hr.Combiner("mlpoly")
    play(combiner, range(5))
    today = forecasts_of(5, table), ACTUALS.filter(ds=5), 5
    with pytest.raises(hr.InputError, match=r"'promo'.*ignore=.*experts="):
        combiner.run(*today)
    results = [combiner.run(*today, **{option: ["promo"]}), *play(combiner, [6], table)]
    combiner.rebuild()
    results += play(combiner, [7], table)
    expected = ("a", "b", "c", "promo")[: 3 + (option == "experts")]
    assert [result.experts for result in results] == [expected] * 3


@pytest.mark.parametrize(
    "options", [{}, {"experts": ["a"]}, {"experts": [*"abc"]}, {"ignore": "c"}]
)
def test_a_model_stays_out_or_in_until_it_is_named_again(options):
    combiner = hr.Combiner("mlpoly", **options)
    play(combiner, range(3))
    found = []
    for day, named in enumerate(
        [{"experts": ["b", "c"]}, {}, {"ignore": "c"}, {}, {"experts": "c"}, {}], 3
    ):
        result = combiner.run(forecasts_of(day), ACTUALS.filter(ds=day), day, **named)
        found.append("".join(result.experts))
    assert found == ["abc", "abc", "ab", "ab", "abc", "abc"]


def test_a_run_can_name_one_newcomer_and_ignore_an_absent_model():
    table, combiner = (
        TABLE.with_columns(d=pl.col("a") + 1, e=pl.col("b") + 1),
        hr.Combiner("mlpoly"),
    )
    play(combiner, range(3))
    combiner.run(None, ACTUALS.filter(ds=3), ignore="c")
    combiner.rebuild()
    assert combiner.run(forecasts_of(3, table), cutoff=3, experts="d").experts == tuple("abde")


@pytest.mark.parametrize("notes", [["x", None, "x"], [None, "x", None], ["x", ["x"], 7]])
def test_a_column_of_notes_may_change_its_type(notes):
    combiner = hr.Combiner("mlpoly", ignore=["note"] * (7 in notes))
    for day, note in enumerate(notes):
        play(combiner, [day], TABLE.with_columns(note=pl.lit(note)))
    expected = hr.backtest(TABLE.filter(pl.col("cutoff") < 3), rule="mlpoly")
    np.testing.assert_allclose(combined(combiner.history()), combined(expected))


def test_bounds_do_not_vouch_for_a_model_in_another_unit():
    table = TABLE.with_columns(pl.col("c") * 1000).with_columns(**{"c-lo-80": pl.col("c") - 1})
    with pytest.raises(hr.InputError, match="'c' is far"):
        hr.backtest(table)


def test_a_column_is_not_both():
    with pytest.raises(hr.InputError, match=r"'a' is .* ignored"):
        hr.Combiner(experts=["a", "b"], ignore="a")


def test_a_new_input_needs_only_a_reader_and_a_learner(monkeypatch):
    """Through sorting, pending and all, with no other file told of it."""

    read_others = reading.read_rows

    def read_rows(frame, *more):
        return replace(read_others(frame, *more), weight=frame["w"].to_numpy())

    monkeypatch.setattr(reading, "read_rows", read_rows)
    y, w = np.random.default_rng(0).random((2, 20))
    table = pl.DataFrame({"ds": range(20), "y": y, "w": w, "a": 0.5}).with_columns(
        cutoff=pl.col("ds") - 1
    )
    combiner = hr.Combiner(WithInputs(), ignore="w")
    results = [combiner.run(part.reverse()) for part in (table[:7], table[7:])]
    found = np.concatenate([combined(result).to_series().reverse() for result in results])
    np.testing.assert_allclose(found[1:], (np.cumsum(w * y) / (1 + np.cumsum(w)))[:-1])
