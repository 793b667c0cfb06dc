"""Run after run on one Combiner."""

import copy
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hedgerow as hr
from tests.reference.tables import EXPERTS, panel

TABLE = panel(empty=0.2).sort("cutoff", maintain_order=True)
ACTUALS = TABLE.select("unique_id", "ds", "y").unique(maintain_order=True)
QUANTILES = TABLE.join(pl.DataFrame({"quantile": [0.2, 0.8]}), how="cross", maintain_order="left")
INTERVALS = TABLE.with_columns((pl.col(EXPERTS) - 1).name.suffix("-lo-80"))
KEYS = ["unique_id", "ds"]


def days(combiner, table, actuals_on=lambda day: ACTUALS.filter(ds=day), **options):
    """The results of a run for each cutoff, with the outcomes sent apart from the forecasts."""
    return [
        combiner.run(today.drop("y", "cutoff"), actuals_on(day), cutoff=day, **options)
        for (day,), today in table.group_by("cutoff", maintain_order=True)
    ]


def assert_same(results, backtest):
    added = pl.col("^Combined.*$")
    assert pl.concat(r.forecasts.select(added) for r in results).equals(
        backtest.forecasts.select(added)
    )
    assert sum(r.summary.learned for r in results) == backtest.summary.learned
    assert results[-1].summary.pending == backtest.summary.pending


@pytest.mark.parametrize("table", [TABLE, QUANTILES, INTERVALS])
@pytest.mark.parametrize("options", [{}, {"pool": True, "by": "horizon"}, {"delay": 2}])
def test_day_by_day_is_bit_identical_to_a_backtest(table, options):
    assert_same(days(hr.Combiner(**options), table), hr.backtest(table, **options))


@pytest.mark.parametrize("options", [{}, {"pool": True}])
def test_runs_of_several_cutoffs_with_their_outcomes_beside_them(options):
    combiner = hr.Combiner(**options)
    parts = [TABLE.filter(pl.col("cutoff") // 5 == part) for part in range(3)]
    assert_same([combiner.run(part) for part in parts], hr.backtest(TABLE, **options))


def test_horizon_carries_over_from_run_to_run():
    table = panel(horizons=[1]).drop("cutoff").sort("ds")
    combiner = hr.Combiner(horizon=3)
    results = [combiner.run(table.filter(pl.col("ds") // 2 == part)) for part in range(7)]
    assert_same(results, hr.backtest(table, horizon=3))
    assert combiner.run(table.tail(1)).forecasts.equals(results[-1].forecasts.tail(1))
    with pytest.raises(hr.InputError, match="already reached"):
        combiner.run(table.tail(1).with_columns(ds=0))


def test_the_whole_history_every_day_is_harmless():
    history = days(hr.Combiner(), TABLE, lambda day: ACTUALS.filter(pl.col("ds") <= day))
    assert_same(history, hr.backtest(TABLE))
    assert_same(days(hr.Combiner(), TABLE, lambda day: ACTUALS), hr.backtest(TABLE))


@given(
    seed=st.integers(0, 999),
    expire=st.sampled_from([None, 2]),
    options=st.sampled_from([{}, {"pool": True}, {"by": "horizon"}]),
    dated=st.booleans(),
)
def test_late_outcomes_are_learned_once_when_first_known(seed, expire, options, dated):
    rng = np.random.default_rng(seed)
    actuals = ACTUALS.with_columns(known=ACTUALS["ds"] + rng.integers(0, 5, len(ACTUALS)))
    # Series start late and skip days.
    kept = TABLE.select("unique_id", "cutoff").unique(maintain_order=True).sample(24, seed=seed)
    table = TABLE.join(kept, on=kept.columns, how="semi", maintain_order="left")
    run_days = table["cutoff"].unique().sort().append(pl.Series([99]))
    actuals = actuals.with_columns(known=run_days[run_days.search_sorted(actuals["known"])])
    combiner = hr.Combiner(expire=expire, known_col="known" if dated else None, **options)
    # On some days the only actual is for a time that its series skipped.
    results = days(combiner, table, lambda d: actuals.filter(pl.col("known") <= d), accept=True)
    expected = hr.backtest(
        table.drop("y"), actuals=actuals, known_col="known", expire=expire, **options
    )
    assert pl.concat(r.forecasts["Combined"] for r in results).equals(
        expected.forecasts["Combined"]
    )
    assert sum(r.summary.learned for r in results) == expected.summary.learned


def test_models_and_series_come_and_go():
    table = TABLE.with_columns(
        a=pl.when(pl.col("cutoff") >= 4).then("a"), c=pl.when(pl.col("cutoff") < 8).then("c")
    ).filter((pl.col("unique_id") != "s0") | pl.col("cutoff").is_between(4, 7))
    combiner = hr.Combiner(prior={"b": 2})
    results = []
    for (day,), today in table.group_by("cutoff", maintain_order=True):
        absent = [name for name in EXPERTS if today[name].is_null().all()]
        results.append(combiner.run(today.drop(absent), ACTUALS.filter(ds=day)))
    expected = hr.backtest(table, prior={"b": 2}).forecasts["Combined"]
    np.testing.assert_allclose(pl.concat(r.forecasts["Combined"] for r in results), expected)
    joining, usual, leaving = (results[day].summary for day in (4, 5, 8))
    assert (joining.new_experts, joining.new_series) == (("a",), ("s0",))
    assert usual.new_experts == usual.new_series == usual.absent_series == ()
    assert (leaving.absent_experts, leaving.absent_series) == (("c",), ("s0",))
    assert "Absent series: s0" in str(leaving)
    assert results[8].weights.columns == [*KEYS, "cutoff", "a", "b", "offset"]


def test_series_may_run_apart_from_each_other():
    combiner = hr.Combiner(pool=False)
    combiner.run(TABLE.filter(pl.col("cutoff") < 4))
    later = hr.backtest(TABLE, pool=False).forecasts.filter(pl.col("cutoff") >= 4)
    for expected in later.partition_by("unique_id"):
        assert combiner.run(expected.drop("Combined")).forecasts.equals(expected)


def test_the_state_does_not_grow_with_the_history():
    table = panel(cutoffs=20)
    actuals = table.filter(pl.col("ds") % 4 != 0).select(*KEYS, "y")

    def pending(**options):
        results = days(hr.Combiner(**options), table, lambda day: actuals.filter(ds=day))
        summaries = [result.summary for result in results]
        assert sum(s.learned + s.expired for s in summaries) + summaries[-1].pending == len(table)
        return summaries[11].pending, summaries[19].pending

    assert pending() == (36, 54)
    assert pending(expire=1) == (18, 18)


@pytest.mark.parametrize("table", [TABLE, QUANTILES, INTERVALS])
@pytest.mark.parametrize("share", [0.0, 0.4])
@pytest.mark.parametrize("options", [{}, {"delay": 2}, {"pool": True}])
def test_the_final_value_of_the_open_day_is_learned(table, share, options):
    def with_the_open_day(day):
        so_far = ACTUALS.filter(ds=day + 1).with_columns(pl.col("y") * share)
        return pl.concat([ACTUALS.filter(ds=day), so_far])

    results = days(hr.Combiner(**options), table, with_the_open_day)
    assert_same(results, hr.backtest(table, **options))
    assert [(r.summary.revised, r.summary.alerts) for r in results] == [(0, ())] * 12


@pytest.mark.parametrize("table", [TABLE, QUANTILES, INTERVALS])
def test_actuals_alone(table):
    combiner = hr.Combiner()
    waiting = combiner.run(table.filter(cutoff=0).drop("y")).summary.pending
    assert combiner.run(None, ACTUALS.to_pandas()).summary.pending == waiting
    result = combiner.run(table.clear(), cutoff=3)
    assert (result.summary.learned, result.summary.pending) == (waiting, 0)
    assert result.forecasts.is_empty() and result.weights.is_empty()
    with pytest.raises(hr.InputError, match="already reached 3"):
        combiner.run(table.filter(cutoff=2))


def test_a_failed_run_changes_nothing():
    combiner = hr.Combiner()
    first = combiner.run(TABLE.filter(pl.col("cutoff") < 6))
    rest, twin = TABLE.filter(pl.col("cutoff") >= 6), copy.deepcopy(combiner)

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        combiner.run(rest, progress=interrupt)
    for table, arguments, message in [
        (rest.with_columns(d=pl.when(cutoff=11).then(np.inf)), {}, "'d' has inf"),
        (
            TABLE.filter(cutoff=5).with_columns(pl.col("ds") + 3).drop("y"),
            {},
            r"cutoff of row 0 .* is 5, but its series has already reached 5",
        ),
        (rest, {"cutoff": 6}, "disagrees"),
        (rest, {"actuals": ACTUALS.with_columns(y=0.0)}, "of the actuals"),
        (rest, {"actuals": ACTUALS.drop("unique_id")}, "same key columns"),
        (rest.drop("cutoff"), {"cutoff": "2024-01-01"}, "other times are integers"),
    ]:
        with pytest.raises(hr.InputError, match=message):
            combiner.run(table, **arguments)
    second = combiner.run(rest)
    assert second.summary == twin.run(rest).summary
    assert_same([first, second], hr.backtest(TABLE))


def test_actuals_of_unknown_series_are_counted():
    misspelt = ACTUALS.with_columns(pl.col("unique_id").replace("s1", "S1"))
    summary = hr.backtest(TABLE.drop("y"), actuals=misspelt).summary
    assert (summary.unmatched, summary.learned) == (14, 60)


def test_a_pool_that_has_moved_on_refuses_an_earlier_cutoff():
    combiner = hr.Combiner(pool=True)
    combiner.run(TABLE.filter(unique_id="s0"))
    with pytest.raises(hr.InputError, match="pool has already reached 11"):
        combiner.run(TABLE.filter(unique_id="s1"))


def test_results_can_cross_processes():
    result = hr.backtest(INTERVALS)
    assert pickle.loads(pickle.dumps(result)).scores().equals(result.scores())


def test_progress():
    calls = []
    hr.backtest(INTERVALS, progress=lambda done, total: calls.append((done, total)))
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, 2 * len(TABLE)), (2 * len(TABLE), 2 * len(TABLE)))
