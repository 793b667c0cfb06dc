"""What happens to a daily job, in memory and through a folder."""

import copy
import pickle
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.reference.days import ACTUALS, OPTIONS, TABLE, combined, forecasts_of, play
from tests.reference.tables import EXPERTS, naive_backtest

SHORT = TABLE.filter(pl.col("cutoff") < 8)
DAY, TIME = pl.col("cutoff"), pl.col("ds")


class Reloading:
    """A combiner that is loaded before every call, and saved after it."""

    def __init__(self, folder, **options):
        self.folder = folder
        hr.Combiner(**options).save(folder)

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            combiner = hr.Combiner.load(self.folder)
            result = getattr(combiner, name)(*arguments, **keywords)
            combiner.save(self.folder)
            return result

        return call


@pytest.fixture(params=OPTIONS)
def options(request):
    return OPTIONS[request.param]


@pytest.fixture(params=["memory", "folder"])
def job(request, options, tmp_path):
    return hr.Combiner(**options) if request.param == "memory" else Reloading(tmp_path, **options)


def assert_goes_on_as(job, table, day, options):
    """The days from `day` on are those of one backtest of `table`."""
    expected = hr.backtest(table, **options).forecasts.filter(day <= DAY).select("^Combined.*$")
    assert combined(*play(job, range(day, 8))).equals(expected)


def test_thirty_days_of_load_run_save_are_one_backtest(options, tmp_path):
    job, backtest = Reloading(tmp_path, **options), hr.backtest(TABLE, **options)
    results = play(job, range(30))
    assert combined(*results).equals(combined(backtest))
    history = job.history()
    assert combined(history).equals(combined(backtest))
    assert_frame_equal(history.weights, backtest.weights, check_column_order=False)
    assert history.summary.learned == backtest.summary.learned
    if options["rule"] == "mlpoly":
        np.testing.assert_allclose(history.forecasts["Combined"], naive_backtest(TABLE))


def test_a_day_run_twice_gives_the_stored_output(job, options):
    first, status = play(job, range(5)), job.status()
    for day in (4, 1):
        (again,) = play(job, [day])
        assert again.forecasts.equals(first[day].forecasts)
        assert again.weights.equals(first[day].weights)
        assert (again.summary.issued, again.summary.repeated, again.summary.learned) == (0, 9, 0)
        assert not again.summary.absent_series
    some = job.run(forecasts_of(4).reverse().head(4).to_pandas(), cutoff=4).forecasts
    assert some["Combined"].tolist() == first[4].forecasts["Combined"].reverse()[:4].to_list()
    assert job.status() == status
    assert_goes_on_as(job, SHORT, 5, options)


def test_other_forecasts_for_a_day_are_refused_until_it_is_redone(job, options):
    play(job, range(4))
    wrong = forecasts_of(4).with_columns(b=pl.when(ds=6).then(-5.0).otherwise("b"))
    job.run(wrong, ACTUALS.filter(ds=4), cutoff=4)
    with pytest.raises(
        hr.InputError, match=r"row 1, row 4, row 7\. .* 's0', time 6.*'b' has .* -5.0.*redo="
    ):
        job.run(forecasts_of(4), cutoff=4)
    with pytest.raises(hr.InputError, match=r"'a' has nothing.*or leave them out\.$"):
        job.run(forecasts_of(2).drop("a"), cutoff=2, redo=True)
    for _ in range(2):  # The outcomes that came with the first attempt are kept.
        redone = job.run(forecasts_of(4), cutoff=4, redo=True)
        assert redone.summary.issued == 9
    assert_goes_on_as(job, SHORT, 5, options)
    assert combined(job.history()).equals(combined(hr.backtest(SHORT, **options)))


def test_a_redo_replaces_wrong_outcomes_and_keeps_later_ones(job, options):
    play(job, range(4))
    job.run(forecasts_of(4), ACTUALS.filter(ds=4).with_columns(y=1e3), cutoff=4, accept=True)
    job.run(None, ACTUALS.filter(ds=5))
    job.run(forecasts_of(4), ACTUALS.filter(ds=4), cutoff=4, redo=True)
    job.run(forecasts_of(5), cutoff=5, redo=True)  # A new day takes nothing back.
    assert job.status().revised == 0
    assert_goes_on_as(job, SHORT, 6, options)


def test_a_redo_undoes_mistyped_times(job, options):
    play(job, range(4))
    job.run(forecasts_of(4).with_columns(TIME + 100), ACTUALS.filter(ds=4), cutoff=104, accept=True)
    job.run(None, ACTUALS.filter(ds=5), cutoff=500, accept=True)
    with pytest.raises(hr.InputError, match=r"already reached 500.*redo="):
        play(job, [4])
    assert job.run(forecasts_of(2), cutoff=2, redo=True).summary.repeated == 9
    assert job.status().issued == 45
    job.run(forecasts_of(4), cutoff=4, redo=True)
    assert_goes_on_as(job, SHORT, 5, options)


def test_a_rebuild_without_revisions_changes_nothing(options):
    table = SHORT.filter((pl.col("unique_id") != "s0") | (DAY % 3 == 0))
    combiner = hr.Combiner(**options, expire=2)
    for day in range(7):
        play(combiner, [day], table, lambda day: ACTUALS.filter(day >= TIME + TIME * 5 % 4))
        combiner.run(None, ACTUALS.filter(ds=day, unique_id="s1"), cutoff=day if day % 2 else None)
    twin = copy.copy(combiner)
    assert twin.rebuild().expired == combiner.status().expired > 0
    assert combined(*play(twin, [7])).equals(combined(*play(combiner, [7])))


def test_the_very_first_run_can_be_redone(job, options):
    job.run(forecasts_of(0).with_columns(a=0.0), cutoff=0)
    job.run(forecasts_of(0), cutoff=0, redo=True)
    assert job.status().runs == 1
    assert_goes_on_as(job, SHORT, 1, options)


def test_a_redo_of_part_of_a_run_is_refused():
    combiner = hr.Combiner()
    combiner.run(SHORT)
    with pytest.raises(hr.InputError, match="also had the cutoff 6"):
        combiner.run(forecasts_of(7), cutoff=7, redo=True)
    with pytest.raises(hr.InputError, match="this run has none"):
        combiner.run(None, ACTUALS, redo=True)


def test_the_whole_history_of_outcomes_every_day_is_harmless(job, options):
    results = play(job, range(8), actuals_on=lambda day: ACTUALS.filter(day >= TIME))
    assert combined(*results).equals(combined(hr.backtest(SHORT, **options)))
    assert job.status().revised == 0


def test_the_whole_table_every_day_is_harmless(job, options):
    backtest = hr.backtest(SHORT, **options)
    for day in (2, 3, 7):
        result = job.run(SHORT.filter(day >= DAY).reverse())
    assert result.forecasts.reverse().equals(backtest.forecasts)
    assert result.weights.reverse().equals(backtest.weights)
    assert (result.summary.repeated, result.summary.issued) == (36, 36)
    assert_frame_equal(result.scores(oracles=False), backtest.scores(oracles=False))


def test_late_outcomes_out_of_order_are_learned_once_when_first_known(job, options):
    arrivals = ACTUALS.with_columns(known=TIME + TIME * 5 % 4)
    results = play(job, range(8), actuals_on=lambda day: arrivals.filter(pl.col("known") <= day))
    table = SHORT.join(arrivals.drop("y"), on=["unique_id", "ds"], maintain_order="left")
    backtest = hr.backtest(table, known_col="known", **options)
    assert combined(*results).equals(combined(backtest))
    assert sum(result.summary.learned for result in results) == backtest.summary.learned


def test_a_revision_is_counted_and_scored_and_learned_by_a_rebuild(job, options):
    correct = pl.when(ds=2, unique_id="s1").then(14.0).otherwise("y").alias("y")
    published = play(job, range(4))
    history = ACTUALS.with_columns(correct)
    published += play(job, (4, 5), actuals_on=lambda day: history.filter(day >= TIME))
    assert [result.summary.revised for result in published] == [0, 0, 0, 0, 1, 0]
    assert combined(*published).equals(combined(hr.backtest(SHORT.filter(DAY < 6), **options)))
    assert play(job, [2])[0].summary.revised == 0  # An old day's file takes nothing back.

    seen = SHORT.filter(DAY < 6).with_columns(correct).with_columns(y=pl.when(TIME < 6).then("y"))
    error = (combined(*published)["Combined"] - seen["y"]) ** 2
    assert job.history().scores(oracles=False)["loss"][0] == pytest.approx(error.mean())
    assert job.status().unlearned_revisions == 1

    assert job.rebuild().revised == 1
    assert (job.status().revised, job.status().unlearned_revisions) == (1, 0)
    assert combined(job.history()).equals(combined(*published))
    assert not combined(hr.backtest(SHORT.with_columns(correct), **options)).equals(
        combined(hr.backtest(SHORT, **options))
    )
    assert_goes_on_as(job, SHORT.with_columns(correct), 6, options)


def test_a_rebuild_takes_corrections_to_a_backtest_and_a_redo_keeps_them(job, options):
    correct = pl.when(ds=1).then(7.0).otherwise("y").alias("y")
    job.run(SHORT.filter(DAY < 4))
    play(job, [4])
    assert job.rebuild(ACTUALS.with_columns(correct).filter(ds=1)).revised == 3
    job.run(forecasts_of(4), cutoff=4, redo=True)
    assert_goes_on_as(job, SHORT.with_columns(correct), 5, options)


def test_series_and_models_come_and_go(job, options):
    table = SHORT.filter((pl.col("unique_id") != "s0") | DAY.is_between(3, 5)).with_columns(
        a=pl.when(DAY >= 2).then("a"), c=pl.when(DAY < 5).then("c")
    )
    results = []
    for day in range(8):
        today = forecasts_of(day, table).drop(["a"] * (day < 2) + ["c"] * (day >= 5))
        results.append(job.run(today, ACTUALS.filter(ds=day), cutoff=day))
    assert (results[2].summary.new_experts, results[5].summary.absent_experts) == (("a",), ("c",))
    assert (results[3].summary.new_series, results[6].summary.absent_series) == (("s0",), ("s0",))
    backtest, history = hr.backtest(table, **options), job.history()
    assert_frame_equal(combined(*results), combined(backtest), rel_tol=1e-9)
    assert_frame_equal(history.weights, backtest.weights, check_column_order=False, rel_tol=1e-9)


def test_an_outcome_that_came_before_its_forecast_is_not_forgotten(job, options):
    job.run(forecasts_of(0), ACTUALS, cutoff=0)
    results = play(job, range(1, 8), actuals_on=lambda day: None)
    assert combined(*results).equals(combined(hr.backtest(SHORT, **options))[9:])


def test_two_values_for_an_old_outcome_in_one_run_are_refused():
    combiner = hr.Combiner()
    play(combiner, range(6))
    twice = pl.concat([ACTUALS.filter(ds=1), ACTUALS.filter(ds=1).with_columns(y=0.0)])
    with pytest.raises(hr.InputError, match="row 0 of the actuals and row 3 of the actuals"):
        combiner.run(None, twice)


def as_times(start, unit):
    return SHORT.with_columns(
        (start + pl.duration(**{unit: pl.col(name)})).alias(name) for name in ("ds", "cutoff")
    )


SIDE = pl.when(pl.col("y") > 10).then(pl.lit("up")).otherwise(pl.lit("down"))
CHANCES = [(1 / (1 + (10 - pl.col(name)).exp())).fill_null(0.5).alias(name) for name in EXPERTS]
LAYOUTS = {
    "quantiles": (SHORT.join(pl.DataFrame({"quantile": [0.2, 0.8]}), how="cross"), {}),
    "intervals": (SHORT.with_columns((pl.col(EXPERTS) - 1).name.suffix("-lo-80")), {}),
    "classes": (
        pl.concat(
            [
                SHORT.with_columns(*CHANCES, y=SIDE, **{"class": pl.lit("up")}),
                SHORT.with_columns(
                    *((1 - p).alias(name) for p, name in zip(CHANCES, EXPERTS, strict=True)),
                    y=SIDE,
                    **{"class": pl.lit("down")},
                ),
            ]
        ),
        {"loss": "brier"},
    ),
    "labels": (
        SHORT.with_columns((pl.col(*EXPERTS, "y") > 10).cast(pl.String)),
        {"loss": "zero_one", "rule": "weighted_majority"},
    ),
    "dates": (as_times(date(2024, 1, 28), "days"), {"delay": "1d", "expire": "5d"}),
    "zoned": (as_times(datetime(2024, 3, 31, tzinfo=ZoneInfo("Europe/Paris")), "hours"), {}),
    "one series": (SHORT.filter(unique_id="s0").drop("unique_id"), {"by": "horizon"}),
    "two keys": (
        SHORT.with_columns(shop=pl.lit(7), region=pl.col("unique_id") == "s0"),
        {"id_col": ["shop", "unique_id"], "pool": "region"},
    ),
    "odd names": (
        SHORT.rename({"a": "^a.*$", "b": "*", "c": "row"}).with_columns(note=[1], index=0),
        {},
    ),
    "known": (SHORT.with_columns(known=TIME + TIME % 3), {"known_col": "known"}),
    "horizon": (SHORT.filter(TIME == DAY + 1).drop("cutoff"), {"horizon": 2}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_stored_repeated_redone_and_rebuilt(layout, tmp_path):
    table, options = LAYOUTS[layout]
    options, when = {"rule": "mlpoly", **options}, "cutoff" if "cutoff" in table else "ds"
    table, job = table.sort(when, maintain_order=True), Reloading(tmp_path, **options)
    days, backtest = table.partition_by(when), hr.backtest(table, **options)
    results = [job.run(pl.concat(days[:4])), job.run(days[4])]
    again = job.run(days[4])
    assert again.forecasts.equals(results[1].forecasts) and again.weights.equals(results[1].weights)
    job.rebuild()
    assert job.run(days[4], redo=True).forecasts.equals(results[1].forecasts)
    results.append(job.run(pl.concat(days[5:])))
    assert combined(*results).equals(combined(backtest))
    history = job.history()
    expected = backtest.forecasts.drop("known", strict=False)
    assert_frame_equal(history.forecasts, expected, check_column_order=False)
    assert history.weights.equals(backtest.weights)
    assert history.scores(oracles=False).equals(backtest.scores(oracles=False))
    view = hr.Combiner.load(tmp_path).history().view
    assert view.keys.equals(backtest.view.keys) and view.outcome.equals(backtest.view.outcome)


def test_a_history_in_which_intervals_begin_later():
    combiner, table = hr.Combiner("mlpoly"), LAYOUTS["intervals"][0]
    early, late = combiner.run(SHORT.filter(DAY < 4)), combiner.run(table.filter(DAY >= 4))
    history = combiner.history()
    assert history.forecasts["Combined-lo-80"][:36].null_count() == 36
    assert history.forecasts["Combined"][:36].equals(early.forecasts["Combined"])
    assert history.quantile_weights[36:].equals(late.quantile_weights)


def test_series_named_by_integers_one_day_and_by_text_the_next(tmp_path):
    numbered = SHORT.with_columns(pl.col("unique_id").str.strip_prefix("s"))
    integers = numbered.with_columns(pl.col("unique_id").cast(pl.Int32))
    job = Reloading(tmp_path)
    job.run(integers.filter(DAY < 4))
    result = job.run(numbered.with_columns(y=pl.when(ds=1).then(0.0).otherwise("y")))
    assert (result.summary.revised, result.summary.repeated) == (3, 36)
    assert combined(job.history()).equals(combined(hr.backtest(SHORT)))


def test_categories_one_day_and_text_the_next(tmp_path):
    job, table = Reloading(tmp_path), SHORT.with_columns(a=pl.col("a").cast(pl.Float32))
    job.run(table.filter(DAY < 2).to_pandas().astype({"unique_id": "category"}))
    job.run(table.filter(DAY < 4).cast({"unique_id": pl.Enum(["s2", "s1", "s0"])}))
    assert job.run(table.cast({"a": pl.Float64})).summary.repeated == 36
    assert combined(job.history()).equals(combined(hr.backtest(table)))


def test_editing_a_pandas_table_afterwards_does_not_reach_the_log():
    table, actuals = SHORT.drop("y").to_pandas(), ACTUALS.to_pandas()
    combiner = hr.Combiner()
    combiner.run(table, actuals)
    table.loc[:, "a"], actuals.loc[:, "y"] = 0.0, 0.0
    assert combiner.history().forecasts.select(SHORT.columns).equals(SHORT)


def test_a_backtest_makes_no_log_tables(monkeypatch):
    for name in ("note", "table", "_outcomes"):
        monkeypatch.delattr(f"hedgerow.history.recording.Recorded.{name}")
    assert hr.backtest(SHORT).scores(oracles=False)["rows"][0] > 0


def test_copies_go_their_own_way(tmp_path):
    combiner = hr.Combiner()
    combiner.run(SHORT.filter(DAY < 3))
    twins = [copy.copy(combiner), pickle.loads(pickle.dumps(combiner))]
    combiner.save(tmp_path)
    play(combiner, [3])
    for twin in twins:
        assert twin.status().runs == 1
        twin.save(tmp_path)


def test_nothing_run_yet():
    for call in (hr.Combiner().history, hr.Combiner().rebuild):
        with pytest.raises(hr.InputError, match="Nothing has been run"):
            call()


def test_a_repeat_without_cutoffs_may_bring_outcomes(tmp_path):
    table, job = LAYOUTS["horizon"][0], Reloading(tmp_path, rule="mlpoly", horizon=1)
    job.run(table.filter(TIME < 5))
    for actuals in (None, ACTUALS.filter(ds=5)):
        job.run(table.filter(ds=5).drop("y"), actuals)
    expected = hr.backtest(table, rule="mlpoly", horizon=1).forecasts.filter(TIME > 5)
    assert job.run(table.filter(TIME > 5)).forecasts.equals(expected)


def test_a_placeholder_of_zero_under_percentage_loss():
    options, zero = {"rule": "mlpoly", "loss": "percentage"}, ACTUALS.with_columns(y=0.0)
    play(combiner := hr.Combiner(**options), [0])
    days = play(
        combiner, range(1, 8), SHORT, lambda d: ACTUALS.filter(ds=d).vstack(zero.filter(ds=d + 1))
    )
    assert combined(*days).equals(combined(hr.backtest(SHORT, **options))[9:])
