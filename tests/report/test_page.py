import json
import re
from dataclasses import replace
from html import unescape

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.evaluation.significance import Comparison
from hedgerow.report import page, wording
from hedgerow.report.page.verdict import evidence
from hedgerow.report.plots import LONGEST_LABEL, short_names
from hedgerow.report.position import matches, position
from tests.reference.hierarchy import LEAVES, PAIRS, shops
from tests.reference.pictures import chances, classes, labels, panel, quantiles
from tests.reference.views import view_of


def backtest(table, **options):
    return hr.backtest(table, **{"rule": "mlpoly"} | options)


def prose(html):
    main = re.search("<main>(.*)</main>", html, re.DOTALL)[1]
    return unescape(re.sub("<script.*?</script>", "", main))


def text_of(table, baseline=None, reference=None, **options):
    return prose(page.render(backtest(table, **options), baseline, reference=reference).decode())


def headline(*arguments, **options):
    return re.sub("<.*?>", "", re.search("<h1.*</h1>", text_of(*arguments, **options))[0])


def finding(*arguments, **options):
    return headline(*arguments, **options).partition(":")[0]


def mean_square(rows, forecast):
    return rows.select(((forecast - pl.col("y")) ** 2).mean()).item()


def test_the_verdict_claims_no_more_than_the_data_show():
    uneven = panel(steps=900, noise=(1, 1, 10))
    assert headline(uneven).startswith("Combining helped a lot: loss ")
    assert headline(panel(noise=(1, 1, 1))).startswith("Combining did not help: loss ")
    assert finding(uneven.with_columns(a="y"), "a", experts=[*"abc"]) == "Combining did not beat a"
    assert headline(uneven.with_columns(y=pl.lit(None, pl.Float64))) == "No outcomes yet"


@pytest.mark.parametrize("noise", [(1, 2, 30), (1, 1, 1)])
def test_a_short_run_is_neither_praised_nor_blamed(noise):
    text = text_of(panel(steps=6, noise=noise))
    assert '<h1 class="unsure">Too early' in text and 'class="bad">' not in text


def test_the_headline_has_the_size_of_the_gain():
    table = panel(1, 2000, (1, 1), "ab").with_columns(both=(pl.col("a") + pl.col("b")) / 2)
    sizes = {
        1.002: "made little difference: loss 0.4%",
        1.05: "helped: loss 9.3%",
        3: "a lot: loss 88.9%",
    }
    for factor, expected in sizes.items():
        worse = table.with_columns(old=pl.col("y") + factor * (pl.col("both") - pl.col("y")))
        view = backtest(worse, rule="mean", experts=["a", "b"]).view
        study = page.Study(view, reference="old")
        found = matches(study, None)
        del found["average"]  # which this rule only ties
        assert expected in str(position(study, found))


def test_helped_never_stands_beside_a_far_better_model():
    table = panel(steps=300, noise=(0.01, 5, 5))
    assert finding(table, experts=[*"abc"]) == "Combining helped, but a alone did far better"


def test_a_gain_that_rests_on_one_day_could_be_chance():
    table = panel(1, 80, (1, 1, 4, 4), "abcd").with_columns(pl.col("c", "d") + 20)
    table[70, "c"] = table[70, "d"] = 1000.0
    assert headline(table).startswith("Combining may have helped, but b")
    assert finding(panel(series=1, noise=(1, 1, 3))).endswith("the gain could be chance")


def test_a_gain_in_one_large_series_is_called_so():
    names = "abcdefghijklmno"
    equal = panel(3, 300, [1] * 15, names).filter(pl.col("unique_id") != "s2")
    agreed = equal.with_columns(pl.col("a").alias(name) for name in names)
    text = text_of(pl.concat([agreed, panel(3, 300, [1] * 4 + [6] * 11, names)[600:]]))
    assert "Combining helped in total, but not in most series" in text
    assert "One series, s2, makes up" in text


def staged(errors):
    """A study in which each series' combination and its two models err by the given sizes."""
    rng, size = np.random.default_rng(0), 100
    own, other = (np.repeat(each, size) * rng.normal(size=size * len(errors)) for each in errors.T)
    series, times = np.divmod(np.arange(len(own)), size)
    view = view_of(np.column_stack([other, other]), 0 * own, series=series, times=times)
    view = replace(view, combined=pl.Series(own), keys=view.keys.with_columns(horizon=1))
    return prose(page.render(view).decode())


def test_one_large_series_does_not_overrule_all_the_others():
    text = staged(np.array([[30, 25]] + [[1, 2]] * 20))
    assert "Combining helped in most series, but not in total" in text
    assert "alone did better" not in text and "did not help" not in text
    assert "One series, 0, makes most of the loss of e0 (" in text
    assert "Combining did not help" in staged(np.array([[9, 2]] * 10 + [[1, 2]] * 11))
    text = staged(np.array([[3, 2]] * 21))
    assert 'class="bad">Combining did not help' in text and "makes most" not in text


def test_a_panel_s_first_screen_has_one_position_and_no_oracle():
    text = text_of(panel(series=12), "b")
    assert text.partition("</header>")[0].count("chance") <= 1
    first, _, last = text.partition("<h2>In hindsight")
    assert "oracle" not in first.lower() and "best convex" not in first and "best convex" in last


def test_no_sale_counts_at_several_levels():
    table, own = shops(30), pl.col("unique_id")
    rows = backtest(table, hierarchy=PAIRS).forecasts.filter(own.is_in(LEAVES))
    ratio = mean_square(rows, pl.col("Combined")) / mean_square(rows, pl.mean_horizontal(*"abc"))
    assert wording.change(ratio) in headline(table, reference="mean", hierarchy=PAIRS)

    # Without the hierarchy, the outcomes show a grand total.
    parts, with_total = (table.filter(own.is_in(LEAVES + more)) for more in ([], ["all"]))
    assert headline(with_total) == headline(parts)
    assert "The series all is the sum of the others" in text_of(with_total)
    assert "so all series count alike here" in text_of(table)
    copies = pl.concat(panel(1).with_columns(own + name) for name in "abcd")
    assert all("is left out" not in text_of(each) for each in (parts, copies, panel(12)))


@pytest.mark.parametrize(
    ("reach", "said"), [(1.28, "hold"), (0.6, "are too narrow"), (3, "are too wide")]
)
def test_whether_intervals_hold_is_said_at_the_top(reach, said):
    table = panel(1, 400, (1, 1), "ab").with_columns(b="a")
    levels = {0.1: -reach, 0.5: 0, 0.9: reach}
    long = pl.concat(
        table.with_columns(pl.col("a", "b") + d, quantile=q) for q, d in levels.items()
    )
    share = ((table["a"] - table["y"]).abs() <= reach).mean()
    top = text_of(long.sample(fraction=1, shuffle=True, seed=0), rule="mean").partition(
        "</header>"
    )[0]
    assert f"The intervals {said}: the 80% interval held {share:.1%}" in top


def test_one_wild_model_makes_the_median_the_reference():
    table = panel(series=1, steps=300, noise=(1, 1, 1, 1), names="abcd")
    table[100, "d"] = 1e9
    rows = backtest(table).forecasts
    median = pl.concat_list(*"abcd").list.median()
    ratio = mean_square(rows, pl.col("Combined")) / mean_square(rows, median)
    assert f"was {wording.change_from(ratio, 'that of the median')}" in text_of(table)
    assert finding(table, reference="mean") == "Combining did not beat the median"
    assert "Against the plain mean" in text_of(table.drop("d"))


def test_ratios_can_refer_to_a_model_that_sleeps():
    table = panel(series=1).with_columns(c=pl.when(pl.int_range(80) >= 30).then("c"))
    text, rows = text_of(table, reference="c"), backtest(table).forecasts[30:]
    ratios = {
        n: mean_square(rows, pl.col(n)) / mean_square(rows, pl.col("c")) for n in ("Combined", "b")
    }
    assert f"{1 - ratios['Combined']:.1%} lower than that of c, on the 50 rows" in text
    assert "vs c" in text and f">{ratios['b']:.3f}</td>" in text
    with pytest.raises(hr.InputError, match="Choose from 'mean', 'median', 'a'"):
        text_of(table, reference="typo")
    with pytest.raises(hr.InputError, match="no forecast with an outcome"):
        text_of(table.with_columns(y=pl.when(pl.col("c").is_null()).then("y")), reference="c")


@pytest.mark.parametrize("table", [panel(), quantiles()])
def test_the_miss_is_in_the_units_of_the_data(table):
    rows = backtest(table).forecasts
    rows = rows.filter(quantile=0.5) if "quantile" in rows else rows
    assert f"missed by {(rows['Combined'] - rows['y']).abs().mean():.1f} in" in text_of(table)


def test_intervals_are_intervals():
    assert wording.between(0.5, 0.9) == "10.0% to 50.0% lower"
    assert wording.between(0.9, 1.2) == "from 10.0% lower to 20.0% higher"
    assert wording.between(1.1, 1.2) == "10.0% to 20.0% higher"
    assert wording.change(1e-7) == "over 99.9% lower"
    assert evidence(Comparison(99, 0.4, 0.0, 1.131, 0.1))[0].startswith("No interval")
    assert evidence(Comparison(99, 0.1, 0.0, 0.3, 0.01))[0].endswith("70.0% lower, or more")


def test_long_names_stay_distinct():
    stem = "x" * 60
    names = [f"{stem}{a}{stem}{b}{stem}" for a in "12" for b in "12"] + [stem, "short"]
    labels = short_names(names)
    assert len(set(labels.values())) == len(names) and labels["short"] == "short"
    assert max(map(len, labels.values())) <= LONGEST_LABEL + 3


def test_a_baseline_need_not_be_an_expert():
    assert "your baseline, c" in text_of(panel(), "c", experts=["a", "b"])
    for name in ("typo", "y", "unique_id"):
        with pytest.raises(hr.InputError, match="Choose from 'a', 'b', 'c'"):
            text_of(panel(), name)


@pytest.mark.parametrize(
    ("table", "loss"), [(quantiles(), "square"), (labels(), "zero_one"), (classes(), "log")]
)
def test_final_data_replace_the_outcomes(tmp_path, table, loss):
    # The rule learns nothing, so its forecasts do not depend on the outcomes that it was told.
    rule = hr.rules.Hedge(eta=1e-300) if loss == "zero_one" else "mean"
    first = table.with_columns(pl.col("y").first().over("unique_id"))
    options = {"rule": rule, "loss": loss, "experts": ["a"]}
    final = table.select("unique_id", "ds", "y").unique().to_pandas()
    path = backtest(first, **options).report(tmp_path / "a.html", actuals=final)
    text = re.sub('<p class="note" id="outcomes">.*?</p>', "", prose(path.read_text("utf-8")))
    right, wrong = (
        prose(backtest(each, **options).report(tmp_path / "b.html").read_text("utf-8"))
        for each in (table, first)
    )
    assert text == right != wrong


def test_final_data_may_be_partial_but_not_wrong(tmp_path):
    table, path = panel(), tmp_path / "a.html"
    result, final = backtest(table), table.select("unique_id", "ds", "y")
    assert "outcome of 10 of 240 rows" in result.report(path, actuals=final[:10]).read_text("utf-8")
    path.unlink()
    mistakes = {
        "No outcome in the final data": final.with_columns(unique_id=pl.lit("other")),
        "two different values": pl.concat([final, final[:1].with_columns(y=0.0)]),
        "'y'": final.drop("y"),
        "infinit": final.with_columns(y=np.inf),
    }
    for message, actuals in mistakes.items():
        with pytest.raises(hr.InputError, match=message):
            result.report(path, actuals=actuals)
    with pytest.raises(hr.InputError, match=r"row 0 of the actuals.*0 or 1"):
        backtest(chances(), loss="log").report(path, actuals=pl.DataFrame({"ds": [5], "y": [2]}))
    assert not path.exists()


def test_gaps_are_listed():
    row = pl.int_range(pl.len())
    table = panel(series=1).with_columns(
        y=pl.when(row < 76).then("y"), b=pl.when(row >= 20).then("b")
    )
    text = text_of(table.filter(~row.is_between(40, 49)))
    assert "4 of 70 rows (6%) have no outcome" in text
    assert "between 2024-02-09 and 2024-02-20" in text
    assert ">29%</td><td><small>present from 2024-01-21 to 2024-03-20" in text


@pytest.mark.parametrize(
    ("series", "steps", "models", "shift"),
    [(30_000, 5, 10, 0), (700, 500, 10, 0), (1, 200_000, 10, 1e9), (1, 120, 2100, 0)],
)
def test_large_runs_give_small_pages(series, steps, models, shift):
    names = [f"m{k}" for k in range(models)]
    table = panel(series, steps, np.linspace(1, 3, models), names)
    result = backtest(table.with_columns(pl.col("y", *names) + shift), level=80)
    html = page.render(result, series=f"s{series // 3}")
    assert len(html) <= 5_000_000
    held = json.loads(re.search(b'id="series">(.*?)</script>', html)[1])["series"]
    linked = re.findall(r'href="#series=(\w+)"', html.decode())
    assert {each["name"] for each in held} >= {f"s{series // 3}", *linked}


def test_the_order_of_rows_does_not_matter():
    table = quantiles()
    assert text_of(table) == text_of(table.sample(fraction=1, shuffle=True, seed=0))


def test_the_page_says_which_options_shaped_the_forecasts():
    table = panel(series=2)
    assert "bounds" not in text_of(table)
    text = text_of(table, bounds=(None, table["y"].median()))
    assert "kept within bounds" in text and "includes the changes for the bounds" in text
    assert "so the offset did harm" in text
