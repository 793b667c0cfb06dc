"""Sharing keeps the timing rule: no look-ahead, and days and shards that equal one backtest."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.forecasters.sharing import commons
from tests.reference.demand import MODELS, demand, spoiled, with_features, with_gaps, with_levels
from tests.scale.panels import assert_same_rows

col = pl.col
NUMBER, DAYS = col("unique_id").str.slice(1).cast(int), 18
LATE = with_gaps(demand(5, DAYS, (1, 3), (1, 4, 6, 9), bias=3))
PANEL = LATE.drop("known")
STAGGERED = (col("cutoff") + NUMBER) % 3 == 0
ABSENT = (NUMBER > 1) | ~col("cutoff").is_between(5, 11)
REGIONS = PANEL.with_columns(region=pl.format("r{}", NUMBER % 2))
CASES = {
    "plain": (PANEL, {}),
    "intervals": (PANEL, {"level": 80, "rule": "convex"}),
    "delay": (PANEL, {"delay": 2}),
    "late outcomes": (LATE, {"known_col": "known"}),
    "late outcomes that expire": (LATE, {"known_col": "known", "expire": 1}),
    "staggered": (PANEL.filter(STAGGERED), {}),
    "staggered and late": (LATE.filter(STAGGERED), {"known_col": "known"}),
    "absent series": (PANEL.filter(ABSENT), {}),
    "series that end": (PANEL.filter(col("cutoff") < DAYS - 3 * NUMBER), {}),
    "series that join": (PANEL.filter(col("cutoff") >= 3 * NUMBER), {}),
    "series that join, with intervals": (PANEL.filter(col("cutoff") >= 3 * NUMBER), {"level": 80}),
    "features": (with_features(PANEL), {"features": ["heat", "store"], "level": 80}),
    "levels": (with_levels(PANEL.filter(ABSENT)), {}),
    "by": (REGIONS.filter(STAGGERED), {"by": ["region", "horizon"]}),
    "pools": (REGIONS.filter(ABSENT), {"pool": "region"}),
    "one pool": (PANEL.filter(STAGGERED), {"pool": True}),
    "accidents": (spoiled(spoiled(PANEL, "y", 8, 9, -999.0, ["s0"]), "a", 12, 13, 1e9, ["s1"]), {}),
}


@pytest.fixture(autouse=True)
def _periods_soon_grow(monkeypatch):
    monkeypatch.setattr(commons, "_EVERY_CUTOFF", 4)


def known(options):
    return col("known") if "known_col" in options else col("ds") + options.get("delay", 0)


def day(table, options, cutoff):
    """The day's forecasts, and all outcomes that are known by then."""
    keys = [name for name in ("unique_id", "ds", "known", "y") if name in table]
    actuals = table.filter(known(options) <= cutoff).select(keys).unique(maintain_order=True)
    return table.filter(cutoff=cutoff).drop("y", "known", strict=False), actuals.drop_nulls("y")


def answers(result):
    frame = result.forecasts
    frame = pl.DataFrame(frame.compute()) if hasattr(frame, "compute") else frame
    return frame.select("^(unique_id|ds|cutoff|quantile|Combined.*)$")


@pytest.mark.parametrize("case", CASES)
def test_later_outcomes_and_advice_change_nothing(case):
    table, options = CASES[case]
    expected = answers(hr.backtest(table, **options))
    for time in (3, 10, 13):
        changed = table.with_columns(
            pl.when(known(options) > time).then(col("y") * 1.2 - 30).otherwise("y").alias("y"),
            pl.when(col("cutoff") > time).then(col("b") + 9).otherwise("b").alias("b"),
        )
        found, early = answers(hr.backtest(changed, **options)), col("cutoff") <= time
        assert found.filter(early).equals(expected.filter(early))
        assert not found.equals(expected)


@pytest.mark.parametrize("case", CASES)
def test_days_equal_a_backtest(case):
    table, options = CASES[case]
    combiner, expected = hr.Combiner(**options), hr.backtest(table, **options)
    days = [combiner.run(*day(table, options, cutoff), accept=True) for cutoff in range(DAYS)]
    assert_same_rows(pl.concat(map(answers, days)), answers(expected))
    assert_same_rows(pl.concat(each.weights for each in days), expected.weights)


@pytest.mark.parametrize("case", ["plain", "absent series", "series that join", "features", "by"])
def test_stored_stretches_equal_a_backtest(case, tmp_path):
    table, options = CASES[case]
    combiner, found = hr.Combiner(**options), []
    for first, last in [(0, 1), (2, 8), (9, 9), (10, DAYS)]:
        found.append(answers(combiner.run(table.filter(col("cutoff").is_between(first, last)))))
        combiner.save(tmp_path / "state")
        combiner = hr.Combiner.load(tmp_path / "state")
    assert_same_rows(pl.concat(found), answers(hr.backtest(table, **options)))


@pytest.mark.parametrize("case", ["plain", "staggered", "features", "levels"])
def test_outcomes_may_come_in_a_run_of_their_own(case):
    table, options = CASES[case]
    combiner, found = hr.Combiner(**options), []
    for cutoff in range(DAYS):
        forecasts, actuals = day(table, options, cutoff)
        if len(actuals):
            combiner.run(None, actuals, cutoff)
        found.append(answers(combiner.run(forecasts)))
    assert_same_rows(pl.concat(found), answers(hr.backtest(table, **options)))


@pytest.mark.parametrize("case", ["plain", "features", "levels"])
@pytest.mark.parametrize("model", ["a", "c"])
def test_a_model_that_joins_on_the_way(case, model):
    table, options = CASES[case]
    table = table.with_columns(pl.when(col("cutoff") >= 9).then(model))
    combiner = hr.Combiner(**options)
    first = combiner.run(table.filter(col("cutoff") < 9).drop(model))
    found = pl.concat(map(answers, [first, combiner.run(table.filter(col("cutoff") >= 9))]))
    expected = answers(hr.backtest(table, **options))
    found, expected = (t.sort(pl.exclude("^Combined.*$"))["Combined"] for t in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "case", ["staggered and late", "series that join", "features", "levels", "by", "pools"]
)
def test_shards_equal_one_process(lazy, case):
    table, options = CASES[case]
    found = hr.backtest(lazy(table), shards=3, **options)
    assert_same_rows(answers(found), answers(hr.backtest(table, **options)))


@pytest.mark.parametrize("on_workers", [True, False])
def test_shards_equal_one_process_through_redo_and_rebuild(lazy, tmp_path, on_workers):
    table, options = with_features(PANEL.filter(ABSENT)), {"features": ["heat", "store"]}
    one, many, state = hr.Combiner(**options), hr.Combiner(**options), tmp_path / "state"
    send = lazy if on_workers else lambda table: table

    def both(forecasts, actuals, **how):
        found = answers(many.run(send(forecasts), send(actuals), **how))
        many.save(state)
        assert_same_rows(found, answers(one.run(forecasts, actuals, **how)))

    past = table.filter(col("cutoff") < 10)
    one.run(past)
    many.run(lazy(past), shards=3)
    many.save(state)
    forecasts, actuals = day(table, options, 10)
    both(forecasts.with_columns(col(MODELS) + 5), actuals)
    both(forecasts, actuals, redo=True)
    both(*day(table, options, 11))
    revised = actuals.filter(ds=6).with_columns(col("y") + 8)
    one.rebuild(revised)
    many.rebuild(send(revised))
    many.save(state)
    both(table.filter(col("cutoff") > 11), None)


def test_a_redo_and_a_rebuild_equal_a_backtest_of_the_corrected_table():
    combiner, corrected = hr.Combiner(), spoiled(PANEL, "y", 6, 6, lambda y: y + 8)
    for cutoff in range(11):
        combiner.run(*day(PANEL, {}, cutoff))
    forecasts, actuals = day(PANEL, {}, 11)
    combiner.run(forecasts.with_columns(col(MODELS) + 5), actuals)
    redone = combiner.run(forecasts, actuals, redo=True)
    assert_same_rows(answers(redone), answers(hr.backtest(PANEL)).filter(cutoff=11))
    combiner.rebuild(day(corrected, {}, 11)[1])
    found = combiner.run(*day(corrected, {}, 12))
    assert_same_rows(answers(found), answers(hr.backtest(corrected)).filter(cutoff=12))
