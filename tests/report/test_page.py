import re

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.report import page, wording
from tests.reference.pictures import panel, quantiles


def text_of(table, baseline=None, series=None, **options):
    html = page.render(hr.backtest(table, **{"rule": "mlpoly"} | options), baseline, series)
    main = re.search("<main>(.*)</main>", html.decode(), re.DOTALL)[1]
    return re.sub('data-figure=".*?"', "", main)


def headline(*arguments, **options):
    return re.search("<h1.*?>(.*?)</h1>", text_of(*arguments, **options))[1]


def test_the_verdict_claims_no_more_than_the_data_show():
    uneven = panel(steps=300, noise=(1, 2, 10))
    assert headline(uneven) == "Combining helped"
    assert headline(panel(noise=(1, 1, 1))) == "Combining did not help"
    assert headline(panel(steps=6, noise=(1, 2, 30))).startswith("Too early")
    assert headline(uneven.with_columns(a="y"), "a", experts=[*"abc"]) == "Combining did not beat a"
    assert headline(uneven.with_columns(y=pl.lit(None, pl.Float64))) == "No outcomes yet"


def test_a_gain_that_rests_on_one_day_could_be_chance():
    table = panel(series=1, noise=(1, 1, 4))
    table[70, "c"] = 1000.0
    assert "could be chance" in headline(table)


def test_a_gain_in_one_large_series_is_called_so():
    spoilt = pl.col("c") + pl.when(unique_id="s2").then(1000).otherwise(0)
    text = text_of(panel(steps=300, noise=(1, 1, 1)).with_columns(spoilt))
    assert "Combining helped in total, but not in most series" in text
    assert "One series, s2, makes up 100%" in text


def test_intervals_read_from_the_smaller_change():
    assert wording.between(0.5, 0.9) == "10.0% to 50.0% lower"
    assert wording.between(0.9, 1.2) == "10.0% lower to 20.0% higher"
    assert wording.between(1.1, 1.2) == "10.0% to 20.0% higher"


def test_a_baseline_need_not_be_an_expert():
    assert "your baseline, c" in text_of(panel(), "c", experts=["a", "b"])
    for name in ("typo", "y", "unique_id"):
        with pytest.raises(hr.InputError, match="Choose from 'a', 'b', 'c'"):
            text_of(panel(), name)


def test_gaps_are_listed():
    row = pl.int_range(pl.len())
    table = panel(series=1).with_columns(
        y=pl.when(row < 76).then("y"), b=pl.when(row >= 20).then("b")
    )
    text = text_of(table.filter(~row.is_between(40, 49)))
    assert "4 of 70 rows (6%) have no outcome" in text
    assert "between 2024-02-09 and 2024-02-20" in text
    assert "<td>b</td><td>29%</td><td>2024-01-21</td><td>2024-03-20</td>" in text


@pytest.mark.parametrize("shape", [(30_000, 5), (700, 500), (1, 200_000)])
def test_large_runs_give_small_pages(shape):
    table = panel(*shape, names=list("abcdefghij"), noise=np.linspace(1, 3, 10))
    result = hr.backtest(table, rule="mlpoly", level=80)
    html = page.render(result, series=f"s{shape[0] // 3}")
    assert len(html) < 5_000_000
    assert shape[0] == 1 or f">s{shape[0] // 3} (loss".encode() in html


def test_the_order_of_rows_does_not_matter():
    table = quantiles()
    assert text_of(table) == text_of(table.sample(fraction=1, shuffle=True, seed=0))


def test_the_libraries_are_cached_where_that_is_possible(tmp_path, monkeypatch):
    bundles = iter(["first", "second"])
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda vl_version: next(bundles))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    assert [page._libraries(), page._libraries()] == [b"first", b"first"]
    (tmp_path / "file").touch()
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "file")
    assert page._libraries() == b"second"
