"""What is written, and how it is scored."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.hubs.making import DATES, HORIZONS, KEYS, LEVELS, ROUNDS, WEEK, Hub, optional

LAST = ROUNDS[-1]


def test_a_second_target_joins_the_first_and_a_rerun_replaces_its_own(hub):
    first = hub.save().run().write().read_text().splitlines()
    assert first[0] == ",".join([*hub.task["task_ids"], "output_type,output_type_id,value"])
    assert first[1].startswith(f"{LAST},admissions,-1,2024-02-10,01,quantile,0.05,")
    both = hub.run(target="visits").write().read_text().splitlines()
    assert both[: len(first)] == first and len(both) == 1 + 2 * 45
    assert sorted(hub.run().write().read_text().splitlines()) == sorted(both)


@pytest.mark.parametrize("content", ["a,b\n1,2\n", "\0"])
def test_a_file_that_cannot_be_joined_is_left_alone(hub, content):
    path = hub.save().run().write()
    path.write_text(content)
    with pytest.raises(hr.InputError, match=path.name):
        hub.run().write()
    assert path.read_text() == content


@pytest.mark.parametrize(("kind", "read"), [("parquet", pl.read_parquet), ("arrow", pl.read_ipc)])
def test_the_hub_decides_the_format_and_the_types(hub, tmp_path, kind, read):
    hub.admin["file_format"], hub.config["output_type_id_datatype"] = [kind], "character"
    result = hub.save().run()
    hub.run(target="visits").write(tmp_path / "out")
    path = result.write(tmp_path / "out")
    assert path == tmp_path / f"out/our-blend/{LAST}-our-blend.{kind}"
    assert_frame_equal(read(path).filter(target="admissions"), result.submission)
    text = pl.String
    assert read(path).dtypes == [pl.Date, text, pl.Int32, pl.Date, text, text, text, pl.Float64]
    assert set(read(path)["output_type_id"]) == set(map(str, LEVELS))


def test_values_stay_within_the_hubs_range(hub):
    kind = hub.task["output_type"]["mean"] = {"output_type_id": {"required": None}, "value": {}}
    low = {"output_type": pl.lit("mean"), "value": (pl.col("value") * 0.7).clip(0, 300)}
    hub.change(lambda table: table.filter(output_type_id=0.5).with_columns(**low))
    assert hub.save().run(rule="ridge", output_type="mean").submission["value"].max() > 300
    kind["value"]["maximum"] = 300
    assert hub.save().run(rule="ridge", output_type="mean").submission["value"].max() == 300


def test_required_values_are_checked_before_writing(hub):
    hub.task["task_ids"]["horizon"] = {"required": HORIZONS, "optional": None}
    hub.task["task_ids"]["reference_date"] = {"required": list(map(str, ROUNDS))}
    gap = (pl.col("location") == "02") & (pl.col("horizon") == 1)
    hub.change(lambda table: table.filter(~gap), day=LAST)
    result = hub.save().run()
    assert set(result.submission["location"]) == {"01", "US"}
    assert (
        "left out (2): tasks.json requires horizon 1 for location 02, which no" in result.notes[-1]
    )

    hub.task["task_ids"]["location"] = {"required": ["02"], "optional": ["01", "US"]}
    with pytest.raises(hr.InputError, match=r"No valid submission.*horizon 1.*location 02"):
        hub.save().run()


def test_a_refusal_gives_the_cause_for_which_required_rows_were_dropped(hub):
    hub.task["task_ids"]["horizon"] = {"required": HORIZONS, "optional": None}
    hub.task["task_ids"]["target_end_date"] = optional(d for d in DATES if d < LAST + WEEK)
    with pytest.raises(hr.InputError, match=r"horizon 1.*target_end_date is not one.*round="):
        hub.save().run()


@pytest.mark.parametrize("names", [["-5% or less", "=0, or so"], ["2024-01-06", "2024-01-13"]])
@pytest.mark.parametrize(("kind", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_categories_are_written_as_the_hub_lists_them(hub, names, kind, read):
    hub.admin["file_format"] = [kind]
    hub.task["output_type"] = {"pmf": {"output_type_id": {"required": names}, "value": {}}}
    ids = pl.DataFrame({"output_type": "pmf", "output_type_id": names, "value": 0.5})
    hub.change(lambda t: t.filter(output_type_id=0.5).drop(ids.columns).join(ids, how="cross"))
    hub.observed = hub.final.with_columns(observation=pl.lit(names[0]))
    hub.save().run(target="visits").write()
    assert read(hub.run().write())["output_type_id"].sort().to_list() == sorted(names * 18)


def test_whole_levels_are_written_without_a_point(tmp_path):
    path = Hub(tmp_path, [0, 0.5, 1]).save().run().write()
    assert set(pl.read_csv(path, infer_schema=False)["output_type_id"]) == {"0", "0.5", "1"}


def interval_score(low, high, y, alpha):
    return high - low + 2 / alpha * (np.maximum(low - y, 0) + np.maximum(y - high, 0))


def wis(quantiles, y):
    """Bracher, Ray, Gneiting and Reich (2021): the median's error and two interval scores."""
    q05, q25, q50, q75, q95 = quantiles.T
    wide, narrow = interval_score(q05, q95, y, 0.1), interval_score(q25, q75, y, 0.5)
    return np.mean((abs(y - q50) / 2 + 0.1 / 2 * wide + 0.5 / 2 * narrow) / 2.5)


def test_scores_equal_those_from_the_interval_scores(hub):
    del hub.files["c-high", ROUNDS[2]]
    scores = hub.save().run(exclude="c-high").scores
    issued = pl.concat(hub.run(exclude="c-high", round=day).submission for day in ROUNDS)
    of = {
        model: pl.concat(table for key, table in hub.files.items() if key[0] == model)
        for model in ("a-low", "b-fair", "c-high")
    }
    median = of["a-low"].with_columns(value=(of["a-low"]["value"] + of["b-fair"]["value"]) / 2)

    def arrays(table):
        table = table.filter(pl.col("horizon") >= 0, target="admissions")
        table = table.join(hub.final, ["target", "target_end_date", "location"]).sort(KEYS)
        return table["value"].to_numpy().reshape(-1, 5), table["observation"].to_numpy()[::5]

    for row, table in zip(scores.to_dicts(), (issued, median, of["c-high"]), strict=True):
        quantiles, y = arrays(table)
        alike = median.join(table, "reference_date", "semi")
        assert row["forecasts"] == len(y)
        assert row["wis"] == pytest.approx(wis(quantiles, y), rel=1e-12)
        assert row["wis_vs_median"] == pytest.approx(wis(quantiles, y) / wis(*arrays(alike)))
        assert row["log_wis"] == pytest.approx(wis(np.log(quantiles + 1), np.log(y + 1)))
        for width, low, high in (50, 1, 3), (90, 0, 4):
            inside = (quantiles[:, low] <= y) & (y <= quantiles[:, high])
            assert row[f"coverage_{width}"] == pytest.approx(inside.mean())


def test_the_log_scale_takes_every_forecast_or_none(hub, usual):
    del hub.task["output_type"]["quantile"]["value"]["minimum"]
    for model, value in {"d-zero": 0.0, "e-below": -5.0}.items():
        for day in ROUNDS:
            hub.files[model, day] = hub.files["a-low", day].with_columns(value=value)
    scores = hub.save().run(exclude=["d-zero", "e-below"]).scores
    assert scores["log_wis"][2] == scores["log_wis"][3] > 5
    hub.observed = hub.observed.with_columns(pl.col("observation") - 200)
    assert "log_wis" not in hub.save().run().scores
