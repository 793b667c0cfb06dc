"""Half of the models in another unit, and the true events that look like it."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.hubs.making import DAY, ROUNDS, doubled

FIRST, LAST, VALUE = ROUNDS[0], ROUNDS[-1], pl.col("value")


def scale(hub, factor, models=("a-low", "c-high"), day=None):
    for model in models:
        hub.change(lambda table: table.with_columns(VALUE * factor), model, day)


@pytest.mark.parametrize(("factor", "day"), [(1e-5, FIRST), (100, FIRST), (0.01, LAST)])
def test_those_near_the_observations_are_combined(hub, factor, day):
    scale(hub, factor, day=day)
    result = hub.save().run(round=day, rule="mean")
    own = hub.files["b-fair", day].filter(target="admissions")
    assert sorted(result.submission["value"]) == pytest.approx(sorted(own["value"]))
    assert result.asleep["model"].to_list() == ["a-low", "c-high"]


def test_later_observations_only_refuse(hub):
    hub.observed = hub.final.with_columns(as_of=LAST + 30 * DAY)
    assert hub.save().run().asleep.is_empty()
    scale(hub, 1e-5)
    with pytest.raises(hr.InputError, match=r"'a-low', 'c-high' are far.*exclude="):
        hub.save().run()
    assert hub.run(exclude=["a-low", "c-high"]).models == ("b-fair",)


@pytest.mark.parametrize(
    ("factor", "models"),
    [
        pytest.param(5.0 ** (1 + pl.col("horizon")), ("a-low", "c-high"), id="a surge"),
        pytest.param(0, ("a-low", "c-high"), id="a closure"),
        pytest.param(20, ("a-low", "b-fair", "c-high"), id="all agree"),
    ],
)
def test_a_true_change_is_no_other_unit(hub, factor, models):
    scale(hub, factor, models, LAST)
    assert hub.save().run().asleep.is_empty()


def test_last_seasons_observations_choose_nobody(hub):
    hub.observed = hub.observed.filter(pl.col("target_end_date") >= FIRST)
    summer = hub.final.filter(target_end_date=FIRST).with_columns(
        pl.col("observation") / 100, target_end_date=FIRST - 140 * DAY, as_of=FIRST - 136 * DAY
    )
    hub.observed = pl.concat([hub.observed, summer], how="diagonal")
    scale(hub, 0.01, ["a-low"], FIRST)
    assert hub.save().run(round=FIRST).asleep.is_empty()


def test_a_forecast_is_not_judged_by_its_own_outcome(hub):
    scale(hub, 100, day=LAST)
    before = hub.save().run().submission.filter(horizon=-1)
    for _ in range(7):
        hub.observed = doubled(hub.observed, pl.col("target_end_date") == ROUNDS[-2])
    assert_frame_equal(hub.save().run().submission.filter(horizon=-1), before)
