"""Metrics, references, final data and weights of rows, in the table of scores."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.report.page import render
from hedgerow.report.ranking import Ranking
from hedgerow.report.study import Study
from tests.reference.tables import EXPERTS, panel
from tests.reference.views import scores_of

POINTS = ["mae", "rmse", "wape", "bias", "mase", "rmsse"]
TABLE = panel(cutoffs=16)
MODELS = ["Combined", *EXPERTS]
PAST = pl.DataFrame(
    {
        "unique_id": np.repeat(["s0", "s1", "s2"], 40),
        "ds": np.tile(np.arange(-20, 20), 3),
        "y": np.random.default_rng(1).normal(size=120) * np.repeat([1, 5, 20], 40),
    }
)
LEVELS = [0.1, 0.5, 0.9]
LONG = TABLE.join(pl.DataFrame({"quantile": LEVELS}), how="cross").with_columns(
    pl.col(EXPERTS) + 3 * (pl.col("quantile") - 0.5)
)
WIDE = TABLE.with_columns(
    (pl.col(name) + shift).alias(f"{name}-{end}-80")
    for name in EXPERTS
    for end, shift in (("lo", -1.2), ("hi", 1.2))
)
backtest = partial(hr.backtest, rule="mlpoly")


@pytest.fixture
def theirs():
    return pytest.importorskip("utilsforecast.losses")


def assert_agrees(scores, metric, expected, keys):
    for name in MODELS:
        assert_allclose(scores.filter(name=name).sort(keys)[metric], expected.sort(keys)[name])


@pytest.mark.parametrize("keys", [["unique_id", "cutoff"], ["unique_id"]])
def test_point_metrics_equal_utilsforecasts(theirs, keys):
    result = backtest(TABLE)
    past = PAST if "cutoff" in keys else PAST.filter(pl.col("ds") <= 0)
    rows = result.forecasts.select(*keys, "ds", "y", *MODELS)
    shuffled = past.sample(fraction=1, shuffle=True, seed=0)
    scores = result.scores(keys, metrics=POINTS, train=shuffled, season=4)
    whole = result.scores(metrics=POINTS, train=past, season=4).filter(name="b")
    for metric in POINTS:
        arguments = (4, past) if metric in ("mase", "rmsse") else ()
        expected = getattr(theirs, metric)(rows, MODELS, *arguments)
        assert_agrees(scores, metric, expected, keys)
        if len(keys) == 1 and metric not in ("rmse", "wape"):
            assert whole[metric].item() == pytest.approx(expected["b"].mean())


def test_interval_metrics_equal_utilsforecasts(theirs):
    result, keys = backtest(WIDE), ["unique_id", "cutoff"]
    rows, scores = result.forecasts, result.scores(keys, metrics=["wis", "coverage"])
    assert_agrees(scores, "coverage_80", theirs.coverage(rows, MODELS, 80), keys)
    columns = {name: [f"{name}-lo-80", name, f"{name}-hi-80"] for name in MODELS}
    pinball = theirs.mqloss(rows, columns, np.array(LEVELS))
    assert_agrees(scores, "wis", pinball.with_columns(pl.col(MODELS) * 2), keys)


def test_metrics_worked_by_hand():
    table = pl.DataFrame({"ds": [1, 2], "y": [10.0, -2], "a": [13.0, -6], "b": [11.0, -1]})
    past = pl.DataFrame({"ds": [-3, -2, -1, 0, 5], "y": [0.0, 0, 1, 7, 1000]})
    result = backtest(table.with_columns(cutoff=0))
    scores = result.scores(metrics=POINTS, train=past, season=2, reference="b")
    row = scores.filter(name="a")
    expected = [3.5, 12.5**0.5, 7 / 12, -0.5, 3.5 / 4, 0.5**0.5]
    assert row.select(POINTS).row(0) == pytest.approx(expected)
    assert row.select("ratio", "mae_ratio", "rmsse_ratio").row(0) == pytest.approx(
        [12.5, 3.5, 12.5**0.5]
    )


def test_quantiles_score_alike_as_rows_and_as_columns():
    asked = {"metrics": ["wis", "coverage", *POINTS], "train": PAST, "season": 1}
    long, wide = (backtest(t).scores("horizon", False, **asked) for t in (LONG, WIDE))
    assert_allclose(long["wis"], 2 * long["loss"])
    columns = ["wis", "wis_ratio", "wis_rows", "coverage_80", *POINTS]
    assert_frame_equal(long.filter(kind="expert")[columns], wide.filter(kind="expert")[columns])


def test_a_forecast_without_every_level_has_no_wis():
    is_dodged = (pl.col("quantile") == 0.9) & (pl.col("unique_id") == "s0")
    table = LONG.with_columns(a=pl.when(~is_dodged).then("a"))
    found = backtest(table).scores(metrics="wis").filter(name="a")
    rest = backtest(LONG.filter(pl.col("unique_id") != "s0")).scores(metrics="wis").filter(name="a")
    assert_frame_equal(found["wis", "wis_rows"], rest["wis", "wis_rows"])


def test_the_combinations_own_intervals_are_scored():
    result = backtest(TABLE, level=80)
    scores, rows = result.scores(metrics=["wis", "coverage"]), result.forecasts.drop_nulls()
    y, point, low, high = rows["y", "Combined", "Combined-lo-80", "Combined-hi-80"].to_numpy().T
    interval = high - low + 10 * (np.maximum(low - y, 0) + np.maximum(y - high, 0))
    assert scores["wis"][0] == pytest.approx(np.mean(abs(y - point) / 2 + interval / 10) / 1.5)
    assert scores["coverage_80"][0] == pytest.approx(np.mean((low <= y) & (y <= high)))
    assert scores["wis"].count() == scores["coverage_80"].count() == 1


@pytest.mark.parametrize("reference", ["median", "b", "spare"])
def test_ratios_are_on_the_rows_that_both_forecast(reference):
    table = panel(empty=0.2).with_columns(spare=pl.col("c") + 1)
    result = backtest(table, experts=EXPERTS)
    scores = result.scores(reference=reference, metrics="mae")
    rows = result.forecasts.with_columns(median=pl.concat_list(EXPERTS).list.median())
    for name in ("Combined", "a"):
        errors = abs(rows[name, reference].to_numpy() - rows[["y"]].to_numpy())
        both, row = errors[~np.isnan(errors.sum(axis=1))], scores.filter(name=name)
        assert row["ratio"].item() == pytest.approx(np.divide(*(both**2).sum(axis=0)))
        assert row["mae_ratio"].item() == pytest.approx(np.divide(*both.sum(axis=0)))
        assert row["mae"].item() == pytest.approx(np.nanmean(errors[:, 0]))
    assert scores.filter(name=reference)["ratio"].item() == 1
    assert_frame_equal(Study(result.view, False, reference).scores, scores[:, :7])


def test_final_data_and_outcomes_that_are_not_yet_due():
    combiner, latest = hr.Combiner("mlpoly"), pl.col("ds") > 15
    combiner.run(TABLE.with_columns(y=pl.when(latest).then(0.0).otherwise("y")))
    history = combiner.history()
    assert history.scores()["not_due"].unique().to_list() == [len(TABLE.filter(latest))]
    assert b"not yet due" in render(history).partition(b"</header>")[0]
    final = history.scores(actuals=TABLE["unique_id", "ds", "y"], metrics="mae")
    assert final["not_due"].sum() == 0
    assert_frame_equal(final, backtest(TABLE).scores(metrics="mae").with_columns(final["not_due"]))
    combiner.run(None, TABLE["unique_id", "ds", "y"].filter(latest), cutoff=17)
    assert combiner.history().scores()["not_due"][0] == len(TABLE.filter(ds=18))


def test_a_series_without_a_scale_is_left_out_and_counted():
    past = PAST.filter(pl.col("unique_id") != "s0")
    past = past.with_columns(y=pl.when(unique_id="s1").then(1.0).otherwise("y"))
    asked = {"metrics": ["mase", "rmsse"], "season": 1}
    found = backtest(TABLE).scores(train=past, **asked).filter(name="a")
    alone = backtest(TABLE.filter(unique_id="s2")).scores(train=PAST, **asked).filter(name="a")
    assert_frame_equal(found[:, 7:], alone[:, 7:])
    assert found["mase_rows"].item() == found["rows"].item() / 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "smape"}, "no metric 'smape'"),
        ({"metrics": "mase", "train": PAST}, "with season="),
        ({"metrics": "mase", "train": PAST, "season": 0}, "season is 0"),
        ({"metrics": "mase", "train": PAST, "season": 99}, "shorter season"),
        ({"metrics": "mase", "train": PAST.drop("y"), "season": 1}, "training series.*'y'"),
        (
            {"metrics": "mase", "train": PAST.vstack(PAST.with_columns(y=0.0)), "season": 1},
            "training series.*two different values",
        ),
        ({"metrics": "wis"}, "level=80"),
        ({"reference": "typo"}, "no model 'typo'"),
        ({"reference": "c"}, "nothing can refer to it"),
        ({"actuals": PAST.with_columns(pl.col("ds") + 99)}, "No outcome in the final data"),
    ],
)
def test_what_cannot_be_scored_is_named(options, message):
    result = backtest(TABLE.with_columns(c=pl.lit(None, pl.Float64)), experts=EXPERTS)
    with pytest.raises(hr.InputError, match=message):
        result.scores(**options)


def weighted(table, weight, **options):
    result = backtest(table, **options)
    result.view = replace(result.view, weight=table.select(weight).to_series())
    return result


@pytest.mark.parametrize(
    ("table", "loss"), [(WIDE, "square"), (WIDE, "absolute"), (LONG, "square")]
)
def test_a_row_of_weight_zero_equals_an_empty_outcome(table, loss):
    counts = pl.col("ds") % 4 > 0
    result, emptied = weighted(table, 3.0 * counts, loss=loss), backtest(table, loss=loss)
    y = table.select(pl.when(counts).then("y")).to_series()
    emptied.view = replace(emptied.view, outcome=y)
    asked = {"metrics": [*POINTS, "wis", "coverage"], "train": PAST, "season": 2}
    assert_frame_equal(result.scores(**asked), emptied.scores(**asked))
    ours, theirs = (render(each).decode() for each in (result, emptied))
    assert ours.partition("</header>")[0] == theirs.partition("</header>")[0]


@pytest.mark.parametrize("loss", ["square", "absolute", "percentage"])
def test_a_row_of_weight_two_equals_two_rows(loss):
    table = panel(cutoffs=40, horizons=[1])
    result = weighted(table, 1.0 + pl.col("ds") % 3, loss=loss, level=80)
    view, rows = result.view, np.repeat(np.arange(len(table)), 1 + table["ds"] % 3)
    parts = ("keys", "outcome", "combined", "advice", "weights", "offset", "labels")
    intervals = {80: tuple(end[rows] for end in view.intervals[80])}
    twice = replace(view, weight=None, early=None, intervals=intervals)
    twice = replace(twice, **{name: getattr(view, name)[rows] for name in parts})
    columns = ["name", "loss", "ratio", "best"]
    assert_frame_equal(scores_of(view)[columns], scores_of(twice)[columns])

    errors = (view.combined - view.outcome).to_numpy()[rows]
    found = result.scores(metrics=["mae", "bias"])["mae", "bias"].row(0)
    assert found == pytest.approx([abs(errors).mean(), errors.mean()])
    studies = Study(view), Study(twice)
    tests = [study.against(study.plain.losses)[1:] for study in studies]
    assert tests[0] == pytest.approx(tests[1])
    leads = [
        render(each).decode().partition('class="lead"')[2].split("</p>")[0]
        for each in (view, twice)
    ]
    assert leads[0] == leads[1]

    def ranked(each):
        ranking = Ranking()
        ranking.add("first", each)
        ranking.add("second", replace(each, combined=each.advice["a"]))
        return ranking.table().drop("rows")

    assert_frame_equal(ranked(view), ranked(twice))


def test_final_data_may_bring_weights():
    table = TABLE.with_columns(value=1.0 + pl.col("ds") % 3)
    result = backtest(table, weight_col="value")
    final = table.select("unique_id", "ds", "y", value=pl.col("value") - 1)
    for actuals, weights in (None, table), (final.drop("value"), table), (final, final):
        row = result.scores(metrics="mae", actuals=actuals).filter(name="a")
        errors = (table["a"] - table["y"]).abs()
        assert row["mae"].item() == pytest.approx(np.average(errors, weights=weights["value"]))
        assert row["rows"].item() == (weights["value"] > 0).sum()
