"""A small hub for each awkward kind that the schema allows."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.hubs.making import DATES, DAY, KEYS, LEVELS, ROUNDS, WEEK, Hub, optional, truth

LAST = ROUNDS[-1]


def values(result):
    keys = [name for name in ("horizon", "location", "output_type_id") if name in result.submission]
    return result.submission.sort(keys)["value"].to_list()


def rename(hub, old, new):
    hub.change(lambda table: table.rename({old: new}))
    hub.task["task_ids"][new] = hub.task["task_ids"].pop(old)
    if hub.entry["round_id"] == old:
        hub.entry["round_id"] = hub.entry["submissions_due"]["relative_to"] = new


def drop(hub, name):
    hub.change(lambda table: table.drop(name))
    del hub.task["task_ids"][name]


def move_rounds(hub, shift):
    hub.change(lambda table: table.with_columns(pl.col("reference_date") + shift))
    hub.files = {(model, day + shift): table for (model, day), table in hub.files.items()}
    hub.task["task_ids"]["reference_date"] = optional(day + shift for day in ROUNDS)
    hub.entry["submissions_due"]["end"] -= shift.days


def test_formats_and_spellings_do_not_matter(hub, usual):
    hub.admin["model_output_dir"] = "data/forecasts"
    unpadded = pl.col("location").str.strip_prefix("0")
    hub.observed = hub.observed.with_columns(unpadded)
    hub.save()
    for day in ROUNDS:
        hub.path("a-low", day).unlink()
        table = hub.files["a-low", day].with_columns(unpadded, pl.col("horizon").cast(float))
        table = table.with_columns(pl.col("reference_date").cast(pl.Datetime)).reverse()
        hub.put(hub.path("a-low", day, "arrow" if day.day % 2 else "gz.parquet"), table)
        table = hub.files["b-fair", day].with_columns(pl.col("output_type_id") + 1e-16)
        hub.put(hub.path("b-fair", day), table.select(table.columns[::-1]))
    path = hub.path("c-high", LAST)
    path.write_text(hub.files["c-high", LAST].write_csv(separator=";"), "utf-8-sig", newline="\r\n")
    result = hub.run()
    assert result.asleep.is_empty()
    assert_frame_equal(result.submission, usual.submission)
    assert result.write() == hub.folder / f"data/forecasts/our-blend/{LAST}-our-blend.csv"


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_an_origin_and_a_horizon_give_the_date(hub, usual, shift):
    move_rounds(hub, shift * DAY)
    rename(hub, "reference_date", "origin_date")
    drop(hub, "target_end_date")
    result = hub.save().run()
    assert values(result) == values(usual)
    assert "target_end_date" not in result.submission


@pytest.mark.parametrize(
    ("name", "origin", "due"),
    [
        ("forecast_date", "origin_date", {"relative_to": "forecast_date", "end": 0}),
        ("sent_on", "origin_date", {"relative_to": "origin_date", "end": -3}),
        ("forecast_date", "reference_date", {"relative_to": "reference_date", "end": -3}),
    ],
)
def test_horizons_count_from_the_origin_whatever_names_the_rounds(hub, usual, name, origin, due):
    rename(hub, "reference_date", origin)
    drop(hub, "target_end_date")
    hub.entry |= {"round_id": name, "submissions_due": due | {"start": -9}}
    hub.task["task_ids"][name] = optional(day - 3 * DAY for day in ROUNDS)
    hub.change(lambda table: table.with_columns((pl.col(origin) - 3 * DAY).alias(name)))
    hub.files = {(model, day - 3 * DAY): table for (model, day), table in hub.files.items()}
    hub.files["d-stale", LAST - 3 * DAY] = hub.files["a-low", ROUNDS[0] - 3 * DAY]
    result = hub.save().run()
    assert values(result) == values(usual) and result.cutoff == usual.cutoff
    assert result.asleep["reason"].to_list() == [f"its {name} is not that of its file's name"]


def test_a_nowcast_date_and_a_target_date_need_no_horizon(hub, usual):
    rename(hub, "reference_date", "nowcast_date")
    rename(hub, "target_end_date", "target_date")
    drop(hub, "horizon")
    hub.observed = hub.observed.rename({"target_end_date": "target_date"})
    assert sorted(values(hub.save().run())) == sorted(values(usual))


def test_horizons_may_count_from_another_day(hub, usual):
    move_rounds(hub, -3 * DAY)
    hub.change(lambda table: table.with_columns(pl.col("horizon") + 2))
    hub.task["task_ids"]["horizon"] = optional([1, 2, 3])
    assert values(hub.save().run()) == values(usual)


def test_rounds_may_have_names_and_fixed_deadlines(hub, usual):
    hub.config["rounds"] = [
        {
            "round_id_from_variable": False,
            "round_id": f"round_{number}",
            "model_tasks": [hub.task],
            "submissions_due": {"start": str(day - WEEK), "end": str(day - 3 * DAY)},
        }
        for number, day in enumerate(ROUNDS)
    ]
    hub.files = {(m, f"round_{ROUNDS.index(day)}"): table for (m, day), table in hub.files.items()}
    result = hub.save().run()
    assert values(result) == values(usual)
    assert result.write().name == "round_6-our-blend.csv"


def test_a_later_round_may_add_a_task_column(hub):
    ids = hub.task["task_ids"]
    later = ids | {"reference_date": optional(ROUNDS[3:]), "age_group": optional(["65+"])}
    hub.config["rounds"].append(hub.entry | {"model_tasks": [hub.task | {"task_ids": later}]})
    ids["reference_date"] = optional(ROUNDS[:3])
    for day in ROUNDS[3:]:
        hub.change(lambda table: table.with_columns(age_group=pl.lit("65+")), day=day)
    hub.observed = pl.concat(hub.observed.with_columns(age_group=pl.lit(a)) for a in ("65+", "NA"))
    result = hub.save().run()
    assert set(result.submission["age_group"]) == {"65+"} and result.backtest.summary.learned
    assert "age_group" not in hub.run(round=ROUNDS[2]).submission


def test_levels_0_and_1_enclose_the_others(tmp_path, usual):
    result = Hub(tmp_path, [0, *LEVELS, 1]).save().run()
    inner = result.submission.filter(pl.col("output_type_id").is_in(LEVELS))
    assert_frame_equal(inner, usual.submission)
    by_task = result.submission.sort(KEYS).group_by(KEYS[:-1]).agg("value")["value"].to_list()
    assert all(len(each) == 7 and each == sorted(each) for each in by_task)
    assert_frame_equal(result.scores, usual.scores)


@pytest.mark.parametrize(("kind", "metric"), [("mean", "mse"), ("median", "mae")])
def test_point_forecasts(hub, kind, metric):
    older = {"required": None, "optional": ["NA"]}
    hub.task["output_type"][kind] = {"output_type_id": older, "value": {"type": "integer"}}
    points = {"output_type": pl.lit(kind), "output_type_id": None}
    hub.change(
        lambda t: pl.concat(
            [t, t.filter(output_type_id=0.5).with_columns(**points)], how="vertical_relaxed"
        )
    )
    result = hub.save().run(output_type=kind, rule="mean")
    written = pl.read_csv(result.write(), infer_schema=False).filter(horizon="1", location="01")
    own = [
        t.filter(target="admissions", output_type=kind, horizon=1, location="01")
        for t in hub.files.values()
    ]
    expected = round(pl.concat(own).filter(reference_date=LAST)["value"].mean())
    assert written["output_type_id", "value"].rows() == [("NA", str(expected))]
    assert result.scores[metric][0] > 0
    assert "also requires 'quantile'" in result.notes[-1]


def test_categories_whose_outcome_depends_on_the_horizon(hub):
    kind = {"output_type_id": {"required": ["up", "down"]}, "value": {"minimum": 0, "maximum": 1}}
    hub.task["output_type"] = {"pmf": kind}
    names = pl.DataFrame({"output_type": "pmf", "output_type_id": ["up", "down"]})
    is_true = (pl.col("output_type_id") == "up") == (pl.col("horizon") == 1)
    for model, right in {"a-low": 0.2, "b-fair": 0.9, "c-high": 0.5}.items():
        chance = pl.when(is_true).then(right).otherwise(1 - right)
        hub.change(
            lambda t, chance=chance: (
                t.filter(output_type_id=0.5)
                .drop(names.columns)
                .join(names, how="cross")
                .with_columns(value=chance)
            ),
            model,
        )
    oracle = pl.concat(hub.files.values()).drop("reference_date", "value").unique()
    hub.put("target-data/oracle-output.csv", oracle.with_columns(oracle_value=is_true.cast(int)))
    hub.change(lambda table: table.with_columns(pl.col("value") * 0.5), "c-high", LAST)
    result = hub.save().run()
    assert result.asleep.rows() == [("c-high", str(LAST), "its shares do not sum to 1")]
    totals = result.submission.group_by(KEYS[:-1]).agg(pl.sum("value"))["value"]
    assert totals.to_list() == pytest.approx([1] * 9, abs=1e-12)
    assert result.submission.filter(is_true)["value"].min() > 0.8
    # The median gives the true class 0.5, and 0.55 in the last of the seven rounds.
    assert result.scores["brier"][1] == pytest.approx((6 * 2 * 0.5**2 + 2 * 0.45**2) / 7)
    assert result.scores["model"][2] == "mean"
    assert result.scores["brier"][2] == pytest.approx((6 * 2 * (1.4 / 3) ** 2 + 2 * 0.45**2) / 7)

    is_up = (pl.col("output_type_id") == "up").cast(int)
    hub.put("target-data/oracle-output.csv", oracle.with_columns(horizon=None, oracle_value=is_up))
    assert set(hub.run().backtest.forecasts["y"].drop_nulls()) == {"up"}


def test_shares_of_a_whole_are_learned_from_counts(hub):
    hub.task["task_ids"]["clade"] = {"required": ["old", "new"], "optional": None}
    hub.task["output_type"] = {"mean": {"output_type_id": {"required": None}, "value": {}}}
    hub.task["target_metadata"][0]["target_type"] = "compositional"
    clades, is_new = pl.DataFrame({"clade": ["old", "new"]}), pl.col("clade") == "new"
    for model, share in {"a-low": 0.1, "b-fair": 0.2, "c-high": 0.75}.items():
        columns = {
            "output_type": pl.lit("mean"),
            "value": pl.when(is_new).then(share).otherwise(1 - share),
        }
        hub.change(
            lambda t, c=columns: (
                t.filter(output_type_id=0.5).join(clades, how="cross").with_columns(**c)
            ),
            model,
        )
    counts = pl.when(is_new).then(30).otherwise(10)
    hub.observed = hub.observed.join(clades, how="cross").with_columns(observation=counts)
    result = hub.save().run()
    totals = result.submission.group_by(KEYS[:-1]).agg(pl.sum("value"))["value"]
    assert totals.to_list() == pytest.approx([1] * 9, abs=1e-12)
    assert set(result.backtest.forecasts["y"].drop_nulls()) == {0.25, 0.75}
    assert result.submission.filter(is_new, horizon=0)["value"].min() > 0.6


def test_a_target_without_a_date_gets_the_median(hub, tmp_path):
    for name in ("horizon", "target_end_date"):
        hub.task["task_ids"][name] = {"required": None, "optional": None}
    hub.change(lambda t: t.filter(horizon=0).with_columns(horizon=None, target_end_date=None))
    result = hub.save().run()
    own = hub.files["b-fair", LAST].filter(target="admissions")
    assert values(result) == own["value"].to_list()
    assert set(pl.read_csv(result.write())["horizon"]) == {"NA"}
    with pytest.raises(hr.InputError, match="no report"):
        result.report(tmp_path / "page.html")


def test_each_target_learns_from_its_own_observations(hub):
    table = hub.save().run(target="visits").backtest.forecasts.filter(unique_id="US/visits")
    assert table.filter(ds=DATES[3])["y"][0] == pytest.approx(0.9e-4 * truth(DATES[3], "US"))


def test_observations_that_name_no_target_are_used_only_when_named(hub, usual):
    hub.observed = hub.observed.filter(target="admissions").drop("target")
    path = hub.save().folder / "target-data/time-series.csv"
    with pytest.raises(hr.InputError, match=r"names no target.*'admissions', 'visits'"):
        hub.run(target="visits")
    assert_frame_equal(hub.run(observations=path).submission, usual.submission)
    with pytest.raises(hr.InputError, match="cannot be those of 'visits'"):
        hub.run(target="visits", observations=path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda t: t.with_columns(location="x" + pl.col("location")), "No observation matches"),
        (lambda t: t.with_columns(pl.col("target_end_date") - DAY), "No observation matches"),
        (lambda t: t.with_columns(pl.col("target_end_date") - 52 * WEEK), "No observation matches"),
        (lambda t: t.drop("location"), "lacks the column 'location'"),
        (lambda t: t.drop("observation"), "needs a column like 'observation'"),
        (lambda t: t.with_columns(target_end_date=pl.lit("1/6/24")), "write dates like"),
        (lambda t: pl.concat([t, t.with_columns(observation=1.0)]), "several values"),
        (lambda t: t.with_columns(observation=pl.lit("1,200")), "write numbers like"),
        (lambda t: None, "no file of them"),
    ],
)
def test_observations_that_do_not_fit_are_refused(hub, edit, message):
    hub.observed = edit(hub.observed)
    with pytest.raises(hr.InputError, match=f"(?i){message}"):
        hub.save().run()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "deaths"}, "no target 'deaths', only 'admissions', 'visits'"),
        ({"output_type": "sample"}, "only quantile, pmf, mean, median can be combined"),
        ({"round": date(2024, 1, 7)}, "no round '2024-01-07'"),
        ({"round": ROUNDS[2]}, "No model has a quantile forecast .* in round 2024-01-20"),
        ({"exclude": "b-fiar"}, "no model 'b-fiar'"),
        ({"exclude": ["a-low", "b-fair", "c-high"]}, "No model has"),
        ({"model": "../blend"}, "team-model"),
        ({"model": "our-blend+"}, "letters, digits and underscores"),
        ({"delay": "soon"}, "no length of time"),
    ],
)
def test_wrong_options_are_explained(hub, options, message):
    hub.task["output_type"]["sample"] = {"value": {}}
    hub.files = {key: table for key, table in hub.files.items() if key[1] != ROUNDS[2]}
    with pytest.raises(hr.InputError, match=message):
        hub.save().run(**options)


def test_a_folder_without_a_sound_configuration_is_refused(hub):
    with pytest.raises(hr.InputError, match=r"no hub-config/tasks\.json"):
        hub.run()
    del hub.entry["submissions_due"]
    with pytest.raises(hr.InputError, match=r"schema.*submissions_due"):
        hub.save().run()
    (hub.folder / "hub-config/tasks.json").write_text("{,")
    with pytest.raises(hr.InputError, match="not valid JSON"):
        hub.run()


def test_a_suppressed_count_is_no_outcome(hub, usual):
    hidden = pl.when(location="02").then(pl.lit("<5")).otherwise("observation")
    hub.observed = hub.observed.with_columns(observation=hidden)
    assert hub.save().run().scores["forecasts"][0] == usual.scores["forecasts"][0] * 2 / 3


def test_the_configuration_may_have_comments(hub, usual):
    hub.config["schema_version"] = 'https://example.org/*/"//'
    path = hub.save().folder / "hub-config/tasks.json"
    text = path.read_text().replace('"rounds":', '// the "flu\n/* and\nmore */ "rounds":')
    path.write_text(text, "utf-8-sig")
    assert values(hub.run()) == values(usual)


def test_observations_may_name_the_target_by_its_id(hub, usual):
    rename(hub, "target", "signal")
    for about in hub.task["target_metadata"]:
        about["target_keys"] = {"signal": about["target_id"]}
    assert values(hub.save().run()) == values(usual)


@pytest.mark.parametrize("end", ["month_start", "month_end"])
def test_a_month_takes_the_date_of_its_observation(hub, end):
    months = {day: date(2024 + n // 12, n % 12 + 1, 17) for n, day in enumerate(DATES)}
    drop(hub, "target_end_date")
    hub.files = {
        (model, months[day]): table.with_columns(reference_date=months[day])
        for (model, day), table in hub.files.items()
    }
    hub.task["task_ids"]["reference_date"] = optional(months.values())
    hub.task["target_metadata"][0]["time_unit"] = "month"
    dates = getattr(pl.col("target_end_date").replace_strict(months).dt, end)()
    hub.observed = hub.final.with_columns(dates)
    scores = hub.save().run().scores
    assert scores["forecasts"][1] == 63 and scores["wis"][1] < 6
