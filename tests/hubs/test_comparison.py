"""Our loss over each rival's, on the forecasts that both made."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.evaluation.significance import diebold_mariano
from tests.hubs.making import Hub, optional

WEEK = timedelta(weeks=1)


def weeks(first, count):
    return [first + number * WEEK for number in range(count)]


def run(folder, days, scales=(1, 1, 1)):
    """Medians for next week. The hub's own model misses five rounds."""
    hub, rng = Hub(folder, [0.5]), np.random.default_rng(0)
    places = dict(zip(("north", "south", "west"), scales, strict=True))
    hub.task["task_ids"] = {"reference_date": optional(days), "location": optional(places)}
    hub.task["task_ids"]["horizon"] = optional([1])
    hub.task["target_metadata"] = [{"target_id": "cases", "time_unit": "week"}]
    table = pl.DataFrame(
        {"reference_date": day, "location": place}
        | {name: size * rng.uniform(5, 9) for name in ("y", "a-a", "b-b", "c-c", "hub-own")}
        for day in days
        for place, size in places.items()
    )
    rows = table.with_columns(horizon=1, output_type=pl.lit("quantile"), output_type_id=0.5)
    hub.files = {
        (model, day): own.with_columns(value=model)
        for model in ("a-a", "b-b", "c-c", "hub-own")
        for (day,), own in rows.partition_by("reference_date", as_dict=True).items()
        if model != "hub-own" or day not in days[10:15]
    }
    hub.observed = table.select("location", date=pl.col("reference_date") + WEEK, observation="y")
    result = hr.hub(hub.save().folder, model="our-blend", exclude="hub-*", rule="median")
    return result, table


def test_each_ratio_is_over_the_forecasts_of_both(tmp_path):
    days = weeks(date(2023, 11, 4), 20) + weeks(date(2024, 11, 2), 20)
    result, table = run(tmp_path, days)
    table = table.filter(~pl.col("reference_date").is_in(days[10:15]))
    ours = abs(np.median(table["a-a", "b-b", "c-c"], axis=1) - table["y"].to_numpy())
    theirs = abs(table["hub-own"] - table["y"]).to_numpy()
    rows = result.comparison.filter(against="hub-own", measure="wis")
    assert rows["season", "forecasts"].rows() == [("all", 105), ("2023/24", 45), ("2024/25", 60)]
    for row, part in zip(rows.to_dicts(), (slice(None), slice(45), slice(45, None)), strict=True):
        assert row["ours"] == pytest.approx(ours[part].mean())
        assert row["ratio"] == pytest.approx(ours[part].sum() / theirs[part].sum())
        test = diebold_mariano(ours[part], theirs[part], np.arange(105)[part] // 3)
        assert (row["low"], row["high"]) == pytest.approx((test.low, test.high))
    assert set(result.comparison.filter(against="median")["ratio"]) == {1}
    assert not any("of the loss" in note for note in result.notes)


@pytest.mark.parametrize("days", [weeks(date(2023, 4, 8), 26), weeks(date(2023, 1, 7), 52)])
def test_a_southern_winter_and_an_even_year_are_not_cut_in_august(tmp_path, days):
    assert set(run(tmp_path, days)[0].comparison["season"]) == {"all", "2023"}


def test_a_place_that_makes_most_of_the_loss_is_named(tmp_path):
    result, table = run(tmp_path, weeks(date(2024, 1, 6), 5), scales=(1, 20, 1))
    losses = abs(np.median(table["a-a", "b-b", "c-c"], axis=1) - table["y"].to_numpy())
    assert f"south alone makes {losses[1::3].sum() / losses.sum():.0%}" in result.notes[-1]


def test_the_log_scale_is_the_same_for_proportions_and_percents(tmp_path):
    days, sizes = weeks(date(2024, 1, 6), 5), np.array([1e-4, 1e-3, 1e-2])
    shares, table = run(tmp_path / "shares", days, sizes)
    percents, _ = run(tmp_path / "percents", days, 100 * sizes)
    assert shares.scores["log_wis"][0] == pytest.approx(percents.scores["log_wis"][0])
    logs = np.log(np.median(table["a-a", "b-b", "c-c"], axis=1) / table["y"].to_numpy())
    assert shares.scores["log_wis"][0] == pytest.approx(abs(logs).mean(), rel=0.1)
