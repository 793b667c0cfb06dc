"""One team's bad file puts that model to sleep, and changes nothing else."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.hubs.making import DAY, ROUNDS, WEEK, Hub

LAST, VALUE = ROUNDS[-1], pl.col("value")
THERE = pl.col("location") == "02"


def without(tmp_path_factory, where):
    hub = Hub(tmp_path_factory.mktemp("without"))
    hub.change(lambda table: table.filter(~where), "b-fair", LAST)
    return hub.save().run().submission


@pytest.fixture(scope="module")
def asleep_there(tmp_path_factory):
    return without(tmp_path_factory, THERE)


@pytest.fixture(scope="module")
def asleep(tmp_path_factory):
    return without(tmp_path_factory, pl.lit(True))


def there(name, value, level=None):
    where = THERE if level is None else THERE & (pl.col("output_type_id") == level)
    return lambda t: t.with_columns(pl.when(where).then(value).otherwise(name).alias(name))


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (there("value", 5e60, 0.95), "absurdly large"),
        (there("value", VALUE * 1e9), "absurdly large"),
        (there("value", float("inf"), 0.95), "no number"),
        (there("value", pl.lit("soon"), 0.5), "no number"),
        (there("value", None, 0.5), "no number"),
        (there("value", -1.0, 0.05), "outside the hub's range"),
        (there("value", 1.0, 0.75), "quantiles fall"),
        (there("output_type_id", 0.55, 0.5), "output_type_id is not"),
        (there("target", pl.col("target").str.to_titlecase()), "target is not"),
        (there("output_type", pl.lit("quantiles")), "output_type is not"),
        (there("location", pl.lit("Alaska")), "location is not"),
        (there("reference_date", LAST - WEEK), "reference_date is not that of its file"),
        (there("target_end_date", pl.col("target_end_date") + WEEK), "does not fit its horizon"),
        (there("reference_date", None), "reference_date is no date"),
        (there("target_end_date", pl.col("target_end_date") + DAY), "target_end_date is not"),
        (lambda t: t.filter(~THERE | (pl.col("output_type_id") < 0.9)), "lacks a required level"),
        (lambda t: pl.concat([t, t.filter(THERE).with_columns(VALUE + 1)]), "repeated"),
    ],
)
def test_a_model_sleeps_where_its_rows_are_wrong(hub, asleep_there, edit, reason):
    hub.change(edit, "b-fair", LAST)
    result = hub.save().run()
    assert_frame_equal(result.submission, asleep_there)
    ((model, day, given),) = result.asleep.rows()
    assert (model, day) == ("b-fair", str(LAST)) and reason in given


@pytest.mark.parametrize(
    ("suffix", "spoil", "reason"),
    [
        ("csv", lambda text: b"", "cannot be read"),
        ("csv", lambda text: text.partition(b"\n")[0], "no rows"),
        ("csv", lambda text: text.replace(b"location", b"place"), "lacks the column 'location'"),
        ("csv", lambda text: text.replace(b"quantile", b"quantile,1,2", 1), "cannot be read"),
        ("csv", lambda text: bytes(range(256)), "cannot be read"),
        ("parquet", lambda text: b"PAR1" + text, "cannot be read"),
        ("arrow", lambda text: b"ARROW1" + text, "cannot be read"),
    ],
)
def test_a_model_sleeps_if_its_file_is_unusable(hub, asleep, suffix, spoil, reason):
    path = hub.save().path("b-fair", LAST)
    text = path.read_bytes()
    path.unlink()
    hub.path("b-fair", LAST, suffix).write_bytes(spoil(text))
    result = hub.run()
    assert_frame_equal(result.submission, asleep)
    assert result.asleep["model"].to_list() == ["b-fair"] and reason in result.asleep[0, "reason"]
    assert result.models == ("a-low", "c-high")


def test_next_weeks_forecast_under_an_earlier_date_is_not_used(hub, usual):
    hub.files["d-cheat", LAST] = hub.files["b-fair", ROUNDS[3]]
    hub.files["d-cheat", LAST + DAY] = hub.files["b-fair", LAST]
    result = hub.save().run()
    assert_frame_equal(result.submission, usual.submission)
    assert result.asleep["round"].to_list() == [str(LAST), str(LAST + DAY)]


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.with_columns(VALUE * 1e12),
        lambda table: table.with_columns(pl.col("target_end_date") - WEEK),
    ],
)
def test_the_wrong_one_of_two_models_is_found(hub, edit):
    hub.change(edit, "a-low", LAST)
    result = hub.save().run(exclude="c-high")
    assert result.models == ("b-fair",)
    own = hub.files["b-fair", LAST].filter(target="admissions")
    assert sorted(result.submission["value"]) == pytest.approx(sorted(own["value"]))


def test_odd_names_copies_and_other_units_do_not_stop_the_week(hub):
    on = ["target", "target_end_date", "location"]
    for day in ROUNDS:
        table = hub.files["b-fair", day]
        copy = table.join(hub.final, on).with_columns(value="observation").drop("observation")
        hub.files["team-median", day], hub.files["seer-q0.5", day] = table, copy
    hub.change(lambda table: table.with_columns(VALUE * 1000), "c-high")
    assert len(hub.save().run().models) == 5
    assert hub.run(exclude=["a-low", "team-median", "seer-q0.5"]).models == ("b-fair",)


def test_the_own_and_the_excluded_models_change_nothing(hub, usual):
    for day in ROUNDS:
        shifted = hub.files["a-low", day].with_columns(pl.col("target_end_date") + WEEK)
        hub.files["our-blend", day] = hub.files["c-high", day]
        hub.files |= {(f"hub-rival{number}", day): shifted for number in range(5)}
    result = hub.save().run(exclude=[f"hub-rival{number}" for number in range(5)])
    assert_frame_equal(result.submission, usual.submission)
    assert result.scores["model"].to_list()[:3] == ["our-blend", "median", "hub-rival0"]


@pytest.mark.parametrize("factor", [1000, 0.01, 0])
def test_a_week_that_is_already_known_does_not_average_a_wild_model_in(hub, factor):
    hub.change(lambda table: table.with_columns(VALUE * factor), "c-high", LAST)
    found = hub.save().run(exclude="a-low").submission.filter(horizon=-1)
    sound = hub.files["b-fair", LAST].filter(horizon=-1, target="admissions")
    assert found["value"].to_list() == pytest.approx(sound["value"].to_list())


def test_a_folder_may_have_the_name_of_a_column(hub):
    for name in ("y", "ds", "known", "quantile", "Combined"):
        hub.files[name, LAST] = hub.files["b-fair", LAST]
    assert len(hub.save().run().models) == 8


def test_what_the_rule_sets_aside_is_counted_in_forecasts_and_outcomes(hub):
    hub.change(there("value", VALUE * 1000), "b-fair", LAST)
    hub.observed = hub.observed.with_columns(
        pl.col("observation") * pl.when(THERE, target_end_date=ROUNDS[4]).then(1e4).otherwise(1)
    )
    forecasts, outcomes = (note for note in hub.save().run(rule="auto").notes if "rule" in note)
    assert "aside 2 forecasts" in forecasts and forecasts.endswith("of b-fair.")
    assert "1 outcome as far beyond" in outcomes and "in 02/admissions." in outcomes


def test_rows_of_another_output_type_are_no_fault(hub):
    medians = {"output_type": pl.lit("median"), "output_type_id": None}
    hub.change(lambda t: pl.concat([t, t[:1].with_columns(**medians)]), "b-fair", LAST)
    assert hub.save().run().asleep.is_empty()
