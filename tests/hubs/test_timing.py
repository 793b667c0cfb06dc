"""No round uses what came after its deadline, and each uses all that came before."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.hubs.making import DAY, ROUNDS, WEEK, Hub, doubled, optional, truth

DUE, DEADLINE = ROUNDS[4], ROUNDS[4] - 3 * DAY


def as_snapshots(hub):
    """The older layout: a file for each vintage and target, and the latest values beside them."""
    observed = hub.observed.rename({"target_end_date": "truth_date", "observation": "value"})
    for (day, target), rows in sorted(
        observed.partition_by("as_of", "target", as_dict=True).items()
    ):
        hub.put(f"target-data/source/snapshots/{day}-{target}.csv", rows.drop("as_of", "target"))
        hub.put(f"target-data/latest-{target}.csv", rows.drop("as_of"))
    hub.observed = None


def as_partitions(hub):
    for (day,), rows in hub.observed.partition_by("as_of", as_dict=True, include_key=False).items():
        hub.put(f"target-data/time-series/as_of={day}/part-0.parquet", rows)
    hub.put("target-data/oracle-output.csv", hub.final.rename({"observation": "oracle_value"}))
    hub.observed = None


def as_final_values(hub):
    hub.observed = hub.observed.filter(pl.col("as_of") > pl.col("target_end_date") + 4 * DAY)
    hub.observed = hub.observed.drop("as_of").unique()


@pytest.mark.parametrize(
    ("layout", "rule"),
    [
        (lambda hub: None, "auto"),
        (as_snapshots, "mlpoly"),
        (as_partitions, "mlpoly"),
        (as_final_values, "mlpoly"),
    ],
)
def test_a_submission_is_the_same_without_later_rounds_and_vintages(tmp_path, layout, rule):
    now, then = Hub(tmp_path / "now"), Hub(tmp_path / "then")
    now.files["d-late", ROUNDS[5]] = now.files["b-fair", ROUNDS[5]]
    then.files = {key: table for key, table in then.files.items() if key[1] <= DUE}
    then.task["task_ids"]["reference_date"] = optional(ROUNDS[:5])
    then.observed = then.observed.filter(pl.col("as_of") <= DEADLINE)
    for hub in (now, then):
        layout(hub)
        hub.save()
    past, live = now.run(round=DUE, rule=rule), then.run(rule=rule)
    assert (live.round, live.cutoff) == (str(DUE), DEADLINE)
    assert live.backtest.summary.learned
    assert past.write().read_bytes() == live.write().read_bytes()

    # So the scores of a later run are those of what would have been submitted.
    replayed = now.run(rule=rule).backtest.forecasts.filter(cutoff=DEADLINE)["Combined"]
    issued = live.backtest.forecasts.filter(cutoff=DEADLINE)["Combined"]
    assert replayed.to_list() == pytest.approx(issued.to_list(), rel=1e-9)


@pytest.mark.parametrize("layout", [as_snapshots, as_partitions])
def test_vintages_are_found_wherever_they_are_kept(hub, usual, layout):
    layout(hub)
    result = hub.save().run()
    assert_frame_equal(result.submission, usual.submission)
    assert_frame_equal(result.scores, usual.scores)


def test_the_vintage_of_the_deadline_is_learned_but_not_by_its_own_forecasts(hub):
    before = hub.save().run(round=DUE)
    learned = before.backtest.forecasts.filter(unique_id="01/admissions", ds=DUE - WEEK)
    assert set(learned["known", "y"].rows()) == {(DEADLINE, 0.9 * truth(DUE - WEEK, "01"))}

    hub.observed = doubled(hub.observed, pl.col("target_end_date") == DUE - WEEK)
    after = hub.save().run(round=DUE).submission
    is_same = after.select("horizon", same=after["value"] == before.submission["value"])
    assert dict(is_same.group_by("horizon").agg(pl.all("same")).rows()) == {
        -1: True,
        0: False,
        1: False,
    }


def test_a_week_that_is_published_after_the_deadline_is_not_used(hub):
    late = pl.when(as_of=DEADLINE).then(DEADLINE + DAY).otherwise("as_of")
    hub.observed = hub.observed.with_columns(as_of=late)
    before = hub.save().run(round=DUE).submission
    hub.observed = doubled(hub.observed, pl.col("target_end_date") >= DUE - WEEK)
    assert_frame_equal(hub.save().run(round=DUE).submission, before)
    assert set(before["horizon"]) == {-1, 0, 1}


def test_a_part_of_a_week_is_no_outcome(hub, usual):
    early = hub.final.with_columns(as_of=pl.col("target_end_date") - 3 * DAY, observation=7.0)
    hub.observed = pl.concat([hub.observed, early], how="diagonal")
    assert_frame_equal(hub.save().run().submission, usual.submission)


@pytest.mark.parametrize(("delay", "weeks"), [(None, 2), ("4d", 1), ("5d", 2), (12, 3)])
def test_without_vintages_an_outcome_waits_until_no_round_asks_for_it(hub, delay, weeks):
    hub.observed = hub.final
    result = hub.save().run(round=DUE, delay=delay)
    assert result.backtest.forecasts.drop_nulls("y")["ds"].max() == DUE - weeks * WEEK
    assert "no vintages" in " ".join(result.notes)


def test_a_file_that_is_named_for_its_last_date_was_not_published_on_it(hub):
    hub.entry["submissions_due"]["end"] = 1
    for (day,), rows in hub.observed.partition_by("as_of", as_dict=True, include_key=False).items():
        hub.put(f"archive/counts_{day - 4 * DAY}.csv", rows)
    result = hub.save().run(round=DUE, observations=hub.folder / "archive/counts_*.csv")
    assert result.backtest.forecasts.drop_nulls("y")["ds"].max() < DUE


@pytest.mark.parametrize(
    "due",
    [
        {"relative_to": "reference_date", "start": -6, "end": 333},
        {"start": "2024-01-01", "end": "2024-12-31"},
    ],
)
def test_a_round_that_stays_open_does_not_learn_from_later_weeks(hub, usual, due):
    hub.entry["submissions_due"] = due
    result = hub.save().run()
    assert result.cutoff == ROUNDS[-1]
    assert_frame_equal(result.submission, usual.submission)


def test_the_first_round_needs_no_outcome(hub):
    hub.change(lambda table: table.filter(pl.col("horizon") >= 0))
    whole = hub.save().run(round=ROUNDS[0])
    hub.observed = hub.observed.filter(pl.col("as_of") < ROUNDS[0])
    assert_frame_equal(hub.save().run(round=ROUNDS[0]).submission, whole.submission)
    assert "nothing has been learned" in " ".join(whole.notes)


def test_rounds_that_share_one_last_day_each_have_their_own_cutoff(hub, usual):
    hub.entry["submissions_due"] = {"start": "2024-01-01", "end": str(ROUNDS[2])}
    assert_frame_equal(hub.save().run().submission, usual.submission)


@pytest.mark.parametrize(("has_vintages", "weeks"), [(True, 3), (False, 3), (False, 1)])
def test_a_round_learns_up_to_its_last_data_date(hub, has_vintages, weeks):
    hub.observed = hub.observed if has_vintages else hub.final
    hub.config["rounds"] = [
        hub.entry | {"last_data_date": str(day - weeks * WEEK), "model_tasks": [task]}
        for day in ROUNDS
        for ids in [hub.task["task_ids"] | {"reference_date": optional([day])}]
        for task in [hub.task | {"task_ids": ids}]
    ]
    learned = hub.save().run().backtest.forecasts.drop_nulls("y")
    assert learned["ds"].max() == ROUNDS[-1] - weeks * WEEK
    assert (learned["known"] == learned["ds"] + weeks * WEEK - 3 * DAY).all()


@pytest.mark.parametrize("name", ["oracle-output.csv", "oracle-output/as_of=2024-06-01/0.parquet"])
def test_as_of_in_the_oracle_output_is_no_vintage(hub, name):
    hub.observed = hub.final
    expected, oracle = hub.save().run(), hub.observed.rename({"observation": "oracle_value"})
    hub.put(f"target-data/{name}", oracle.with_columns(as_of=ROUNDS[-1] + 15 * WEEK))
    assert_frame_equal(hub.run().submission, expected.submission)


def test_no_outcome_is_known_on_its_own_date(hub):
    hub.entry["submissions_due"]["end"] = 0
    hub.observed = hub.observed.with_columns(pl.col("as_of") - 4 * DAY)
    assert hub.save().run(round=DUE).backtest.forecasts.drop_nulls("y")["ds"].max() == DUE - WEEK


@pytest.mark.parametrize("name", ["%Y-%m-%d/counts.csv", "all/%Y%m%d.csv", "all/x_%Y_%m_%d.csv"])
def test_a_vintage_may_be_dated_in_other_ways(hub, usual, name):
    for (day,), rows in hub.observed.partition_by("as_of", as_dict=True, include_key=False).items():
        hub.put(f"archive/{day.strftime(name)}", rows)
    result = hub.save().run(observations=hub.folder / "archive/*/*.csv")
    assert_frame_equal(result.submission, usual.submission)


def test_an_old_archive_and_a_damaged_file_do_not_hide_the_observations(hub):
    hub.observed = hub.final
    alone = hub.save().run()
    old = hub.observed.with_columns(pl.col("target_end_date") - 104 * WEEK)
    hub.put("target-data/archive/2022-06-01.csv", old).with_name("empty.csv").touch()
    result = hub.run()
    assert_frame_equal(result.submission, alone.submission)
    assert "empty.csv" in result.notes[0] and result.notes[1:] == alone.notes


def test_outcomes_that_could_not_be_learned_are_told(hub, usual):
    hub.observed = hub.final.filter(pl.col("location") != "02").with_columns(as_of=ROUNDS[-1])
    notes = " ".join(hub.save().run().notes)
    assert "no observation: 02/admissions." in notes and "100% of the outcomes" in notes
    assert not usual.notes
