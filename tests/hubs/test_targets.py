"""Several targets in one run, and observations that have a column for each."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.hubs.making import ROUNDS, SCALES, Hub


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    return Hub(tmp_path_factory.mktemp("both")).save().run(target=None)


def widen(hub, **names):
    wide = hub.observed.pivot("target", values="observation")
    hub.observed = wide.rename({"location": "geo_value", **names}).with_columns(
        geo_type=pl.lit("x")
    )


def test_all_targets_give_the_file_that_one_after_another_gives(hub, both, tmp_path):
    for target in SCALES:
        alone = hub.save().run(target=target)
        path = alone.write()
        assert_frame_equal(both.comparison.filter(target=target).drop("target"), alone.comparison)
        assert_frame_equal(both.targets[target].submission, alone.submission)
    assert both.write(tmp_path / "out").read_bytes() == path.read_bytes()
    with pytest.raises(hr.InputError, match=r"targets\['admissions'\].report"):
        both.report(tmp_path / "page.html")


def test_a_target_that_the_round_lacks_is_passed_over_unless_it_is_named(hub, usual):
    hub.task["task_ids"]["target"] = {"required": ["visits"], "optional": ["admissions"]}
    hub.change(lambda table: table.filter(target="admissions"), day=ROUNDS[-1])
    result = hub.save().run(target=None)
    assert_frame_equal(result.submission, usual.submission)
    assert result.notes == (
        "Targets with nothing to combine in this round: 'visits'.",
        "tasks.json also requires the targets 'visits'.",
    )
    for day in None, ROUNDS[-1]:
        with pytest.raises(hr.InputError, match="'visits'"):
            hub.run(target=list(SCALES), round=day)


@pytest.mark.parametrize("day", [None, ROUNDS[-1]])
def test_a_target_whose_forecasts_are_all_faulty_is_passed_over_with_the_cause(hub, day):
    negative = pl.when(target="visits").then(-1).otherwise("value")
    hub.change(lambda table: table.with_columns(value=negative), day=ROUNDS[-1])
    note = hub.save().run(target=None, round=day).notes[-1]
    assert note.startswith("visits: ") and "outside the hub's range: 27 forecasts" in note


def test_one_targets_observations_never_serve_another(hub, both):
    own = {name: hub.observed.filter(target=name).drop("target") for name in SCALES}
    with pytest.raises(hr.InputError, match=r"names no target.*'admissions', 'visits'"):
        hub.save().run(target=None, observations=own["admissions"])
    with pytest.raises(hr.InputError, match="One column cannot hold"):
        hub.run(target=None, target_col="observation")
    with pytest.raises(hr.InputError, match="no target 'visit'"):
        hub.run(target=None, observations={"visit": own["visits"]})
    assert_frame_equal(hub.run(target=None, observations=own).submission, both.submission)


def test_a_column_that_is_named_for_its_target_needs_no_option(hub, both):
    widen(hub)
    assert_frame_equal(hub.save().run(target=None).submission, both.submission)


def test_any_other_column_is_named_in_an_option(hub, both, usual):
    columns = {"admissions": "beds", "visits": "visits_rate"}
    widen(hub, **columns)
    path = hub.save().folder / "target-data/time-series.csv"
    with pytest.raises(hr.InputError, match=r"but has .*beds, visits_rate.*target_col=") as refused:
        hub.run(target="visits", observations=path)
    assert refused.value.options() == ["target_col"]
    assert_frame_equal(hub.run(target=None, target_col=columns).submission, both.submission)
    assert_frame_equal(hub.run(target_col="beds").submission, usual.submission)
    table = hr.read_hubverse(hub.folder, path, lag=7, target="admissions", target_col="beds")
    assert table["y"].min() > 100


def test_two_columns_that_could_be_the_location_are_not_guessed_between(hub):
    widen(hub)
    hub.observed = hub.observed.with_columns(neighbour=pl.col("geo_value").reverse())
    with pytest.raises(hr.InputError, match="lacks the column 'location'"):
        hub.save().run()


def test_observations_may_lie_in_several_places(hub, usual):
    parts = hub.observed.partition_by("location")
    assert_frame_equal(hub.save().run(observations=parts).submission, usual.submission)


def test_a_pattern_excludes_each_model_that_it_fits(hub):
    result = hub.save().run(exclude="*-[lh]*")
    assert result.models == ("b-fair",)
    assert set(result.comparison["against"]) == {"median", "mean", "a-low", "c-high"}
    with pytest.raises(hr.InputError, match=r"no model 'd-\*'"):
        hub.run(exclude="d-*")
