"""The page in a real browser."""

import shutil
import subprocess
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.report import wording
from tests.reference.pages import cells, number, points, read, settle, tip
from tests.reference.pictures import chances, classes, hourly, labels, panel, quantiles, sleepers

SPIKE, WEEK = "2016-05-08 14:00", "2016-05-02 00:00 to 2016-05-08 23:00"


def backtest(table, **options):
    return hr.backtest(table, **{"rule": "mlpoly"} | options)


@pytest.fixture(scope="module")
def long():
    return backtest(hourly(8000), level=80)


def lowest(found):
    return max(found, key=lambda point: point[1])


def test_the_figures_are_those_of_the_scores(show):
    result = backtest(panel(series=12), level=80)
    page = show(result, baseline="b", reference="mean", title="Sales")
    assert page.title() == page.inner_text("#name") == "Sales"
    scores = result.scores(oracles=True)
    others = scores.filter(pl.col("kind") != "expert").select("rows", "loss", "ratio").rows()
    listed = [
        [number(cell) for cell in row[1:]] for row in cells(page, "scores") + cells(page, "oracles")
    ]
    np.testing.assert_allclose(listed, others, rtol=1e-4, atol=5e-4)
    listed = [[number(cell) for cell in row[1:3]] for row in cells(page, "models")]
    experts = scores.filter(kind="expert").select("loss", "ratio").rows()
    np.testing.assert_allclose(listed, experts, rtol=1e-4, atol=5e-4)

    without = {name: wording.change(ratio) for name, ratio in result.importance().rows()}
    assert {row[0][0]: row[-2] for row in cells(page, "models")} == without

    loss = dict(scores.select("name", "loss").rows())
    for card, rival in {"reference": "mean", "baseline": "b", "best": "a"}.items():
        gain = 1 - loss["Combined"] / loss[rival]
        expected = f"{abs(gain):.1%} {'lower' if gain > 0 else 'higher'}"
        assert page.inner_text(f"#{card} strong") == expected
        assert page.inner_text(f"#{card} span") == "mean squared error"

    by_series = result.scores("unique_id", oracles=False).filter(kind="combined")
    worst = by_series.sort("ratio", descending=True).head(10).select("unique_id", "ratio").rows()
    assert [(row[0], row[2]) for row in cells(page, "worst")] == [(s, f"{r:.3f}") for s, r in worst]
    assert f"in {(by_series['ratio'] < 1).sum()} of 12 series" in page.inner_text("#improved")

    # The regret ends at the verdict's totals, although the series differ a hundredfold in size.
    _, values = read(page, "figure:has(h3:text('Cumulative regret'))", -1, "plain mean")
    assert number(values["plain mean"][0]) == pytest.approx(
        960 * (loss["Combined"] - loss["mean"]), rel=1e-3
    )


def test_a_spike_is_read_and_its_week_is_one_click_away(show, long):
    page = show(long, reference="mean")
    page.mouse.move(*lowest(points(page, "#whole", "outcome")))
    assert tip(page)[0] == SPIKE and tip(page)[1]["outcome"] == ["-130.09"]

    page.locator("#largest button").first.click()
    settle(page)
    assert page.inner_text("#window").startswith(f"{WEEK}: 168 times, none left out.")
    week = pl.col("ds").is_between(datetime(2016, 5, 2), datetime(2016, 5, 8, 23))
    rows, weights = long.forecasts.filter(week), long.weights.filter(week)
    along = [
        [x for x, _ in points(page, *each)]
        for each in [("#forecast", "Combined"), ("#advice", "c"), ("#advice", "plain mean")]
    ]
    assert len(along[0]) == 168 and along[0] == along[1] == along[2]
    for place in (0, 100):
        time, values = read(page, "#advice", place)
        assert time == f"{rows['ds'][place]:%Y-%m-%d %H:%M}"
        assert number(values["plain mean"][0]) == pytest.approx(
            np.mean(rows["a", "b", "c"].row(place)), rel=1e-5
        )
        for model in "abc":
            assert number(values[model][0]) == pytest.approx(rows[model][place], rel=1e-5)
            assert number(values[model][1]) == pytest.approx(weights[model][place], abs=6e-4)
    assert page.locator("#weights .cursor path").count() == 1

    known = long.forecasts.drop_nulls("Combined-lo-80")
    held = known["y"].is_between(known["Combined-lo-80"], known["Combined-hi-80"]).mean()
    assert f"80% interval, which held {held:.1%}" in page.inner_text("#forecast")


def test_any_period_is_zoomed_and_back_undoes_it(show, long):
    page, seen = show(long), []

    def moved():
        settle(page)
        seen.append(page.inner_text("#window"))
        return int(seen[-1].split(": ")[1].split()[0].replace(",", ""))

    assert moved() == 200
    page.click("[name=all]")
    assert moved() == 8000
    found = points(page, "#forecast", "outcome")
    (left, y), (right, _) = found[0], found[-1]
    page.mouse.move(left + (right - left) / 4, y)
    page.mouse.down()
    page.mouse.move(left + (right - left) / 2, y)
    page.mouse.up()
    assert moved() == pytest.approx(2000, abs=20) and seen[-1].startswith("2016-03-2")
    page.click("[name=in]")
    assert moved() == pytest.approx(1000, abs=10)
    page.fill("[name=from]", "2016-02-01T00:00")
    page.fill("[name=to]", "2016-02-01T23:00")
    page.click("text=Show")
    assert moved() == 24
    page.reload()
    for text in reversed(seen):
        settle(page)
        assert page.inner_text("#window") == text
        page.go_back()


def test_a_page_without_room_keeps_the_worst_period_whole(show, monkeypatch):
    monkeypatch.setattr("hedgerow.report.page.MOST_BYTES", 600_000)
    result = backtest(hourly(30_000))
    page = show(result, reference="mean", at="#from=2017-01-01T00:00&to=2017-01-20T00:00")
    assert "holds only" in page.inner_text("#window")
    rows = result.forecasts.with_columns(mean=pl.mean_horizontal("a", "b", "c"))
    for button in page.locator("#periods button").all()[::4]:
        button.click()
        settle(page)
        ends = [datetime.fromisoformat(page.input_value(f"[name={n}]")) for n in ("from", "to")]
        part = rows.filter(pl.col("ds").is_between(*ends))
        own, plain = (((part[name] - part["y"]) ** 2).sum() for name in ("Combined", "mean"))
        said = f"168 times, none left out. Here the mean squared error was {own / plain:#.3g} times"
        assert said in page.inner_text("#window")


def test_a_miss_at_a_far_horizon_can_be_found(show):
    near = panel(series=1)
    far = near.with_columns(pl.col("cutoff").dt.offset_by("-1d"))
    far[50, "a"] = far[50, "b"] = far[50, "c"] = 500.0
    page = show(backtest(pl.concat([near, far])))
    assert number(read(page, "#forecast", 50)[1]["Combined"][0]) < 100
    page.select_option("[name=forecast]", "worst")
    settle(page)
    heading, values = read(page, "#forecast", 50)
    assert (heading, values["Combined"]) == ("2024-02-20, horizon 2", ["500"])


def test_the_offset_is_drawn_and_gets_its_credit(show):
    result = backtest(panel(1, 200, (1, 1, 1)).with_columns(pl.col("y") + 5), rule="auto")
    page = show(result)
    _, values = read(page, "#offsets", 150, "offset")
    assert number(values["offset"][0]) == pytest.approx(result.weights["offset"][150], rel=1e-5)
    part = page.inner_text("#offset").split("the offset gave ")[1].split()[0]
    assert part == "all" or number(part) > 0.9


def test_the_series_is_in_the_address_and_on_the_charts(show):
    result = backtest(panel(series=12))
    page = show(result)
    first = page.get_attribute("#search", "placeholder")

    def assert_shows(name):
        settle(page)
        titles = page.locator("#closer figure:visible h3").all_text_contents()
        assert len(titles) == 4 and all(title.endswith(f": {name}") for title in titles)
        heading, values = read(page, "#forecast", 7)
        expected = result.forecasts.filter(unique_id=name)["Combined"][7]
        assert heading == f"{name}, 2024-01-08"
        assert number(values["Combined"][0]) == pytest.approx(expected, rel=1e-5)

    page.click("#search")
    page.keyboard.type("S1")
    assert page.locator("#found span").all_text_contents() == ["s1", "s10", "s11"]
    page.click("#found >> text=s11")
    assert_shows("s11")
    assert page.url.endswith("#series=s11")
    worst = cells(page, "worst")[0][0]
    page.locator("#worst a").first.click()
    assert_shows(worst)
    page.goto("about:blank")
    for name in (worst, "s11", first):
        page.go_back()
        assert_shows(name)
    page.goto(page.url + "#series=nobody&from=soon&to=1")
    assert_shows(first)
    assert page.inner_text("#missing") == "This page has no series nobody."


def test_one_table_has_all_models(show):
    result = backtest(sleepers())
    page, rows = show(result, reference="mean"), result.forecasts
    assert page.locator("#models tbody tr:visible").count() == 15
    page.click("#more")
    assert page.locator("#models tbody tr:visible .strip").count() == 30

    page.click("#models button:text('absent')")
    settle(page)
    listed = cells(page, "models")
    for name, row in zip(reversed(result.experts), listed, strict=True):
        own = rows.drop_nulls(name)
        losses = [((own[each] - own["y"]) ** 2).mean() for each in (name, "Combined")]
        losses.append(((rows[name] - rows["y"])[-3:] ** 2).mean())
        assert row[0].startswith(name)
        assert [number(row[k]) for k in (1, 2, 4)] == pytest.approx(losses, rel=1e-4)
        assert number(row[5]) == pytest.approx(result.weights[name].sum() / 90, abs=6e-4)
        assert number(row[6]) == pytest.approx(1 - len(own) / 90, abs=6e-3)
        assert row[-1] == f"present from {own['ds'][0]} to 2024-03-30" * (len(own) < 90)

    # The lucky latecomer has the lowest ratio. The page says why it is not the best.
    page.click("#models button:text('vs plain mean')")
    settle(page)
    assert cells(page, "models")[0][0].endswith("_29few rows")
    assert "where a low ratio could be luck" in page.inner_text("main")
    bars = page.locator(".bars li > :first-child", has_text="boosting").all_text_contents()
    assert any(bar.endswith("(best model)") for bar in bars) and len(set(bars)) == len(bars) == 16
    # Bars that rest on different rows say so, and go by those rows and not by their length.
    shares = [number(bar.partition(", on ")[2].split()[0]) for bar in bars[1:]]
    assert ", on " not in bars[0] and shares == sorted(shares, reverse=True)
    legend = page.locator("#weights .legend li").all_text_contents()
    assert len(set(legend)) == len(legend) > 8

    page.select_option("[name=model]", index=30)
    settle(page)
    chosen = page.input_value("[name=model]")
    assert page.locator("#advice .line[stroke='#D1001C']").get_attribute("data-label") == chosen


def test_probabilities_show_the_loss_in_use_and_calibration(show):
    result = backtest(chances(), loss="log")
    page, rows = show(result, reference="mean"), result.forecasts
    own, plain = (
        -np.log((1 - rows["y"] - each).abs().to_numpy()).reshape(40, 15).sum(axis=1)
        for each in (rows["Combined"], (rows["a"] + rows["b"]) / 2)
    )
    won = np.count_nonzero(own < plain)
    assert 0 < won < 40 and f"log loss was lower in {won} of 40 periods" in page.inner_text("main")
    assert page.locator(".stack[data-label=behind]").get_attribute("d").count("M") == 40 - won
    _, values = read(page, "figure:has(h3:text('Calibration'))", -1, "Combined")
    top = rows.top_k(40, by="Combined")
    assert number(values["Combined"][0]) == pytest.approx(top["y"].mean(), abs=1e-3)


def test_times_in_bursts_are_spread_out(show):
    step = pl.col("ds")
    seconds = step // 10 * 86_400 + step % 10
    table = chances(200).with_columns(ds=pl.from_epoch(seconds), cutoff=pl.from_epoch(seconds - 1))
    page = show(backtest(table, loss="log"))
    assert (
        np.ptp(np.diff([x for x, _ in points(page, "#lead", "Combined minus the plain mean")]))
        < 0.3
    )


def test_the_hour_that_clocks_repeat_reads_as_it_was(show):
    start = 1_729_983_600  # 01:00 in Berlin, on the night when 03:00 became 02:00
    times = pl.from_epoch(start + 1800 * pl.int_range(8)).dt.convert_time_zone("Europe/Berlin")
    page = show(backtest(panel(1, 8).with_columns(ds=times).drop("cutoff"), horizon=1))
    page.focus("#forecast .chart > svg")
    seen = []
    for _ in range(6):
        page.keyboard.press("ArrowRight")
        seen.append(tip(page)[0][11:])
    assert seen == ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]


def test_on_a_phone_nothing_is_cut_off_and_touch_works(show, long):
    sticks_out = """() => [...document.querySelectorAll("td, th, li, text, button, input, select")]
        .map((each) => [each, each.getBoundingClientRect()])
        .filter(([each, box]) => box.width && (box.left < 0 || box.right > 390
            || (each.tagName === "TD" && each.scrollWidth > each.clientWidth + 1)))
        .map(([each]) => each.textContent)"""
    page = show(backtest(sleepers()), width=390)
    assert page.evaluate(sticks_out) == []
    page.locator(".strip").first.tap()
    assert tip(page)[1]["rows forecast"] == ["100.0%"] and page.evaluate(sticks_out) == []

    page = show(long, width=390)
    x, y = lowest(points(page, "#whole", "outcome"))
    page.touchscreen.tap(x + 5, y - 5)
    assert tip(page)[0] == SPIKE and page.evaluate(sticks_out) == []
    finger = page.context.new_cdp_session(page)
    for kind, at in [("Start", x - 30), ("Move", x), ("Move", x + 30), ("End", None)]:
        touches = [] if at is None else [{"x": at, "y": y - 40}]
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    page.wait_for_url("**#from=2016-04-*to=2016-06-*")
    assert page.is_hidden("#tip")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="there is no pdftotext on PATH")
def test_a_pdf_has_every_model_and_no_stranded_heading(show):
    result = backtest(sleepers())
    page = show(result)
    headings = set(page.locator("h2, h3").all_text_contents())
    notes = page.locator("figcaption .note").all_text_contents()
    for height in ("297mm", "210mm", "170mm"):
        pdf = page.pdf(width="210mm", height=height)
        text = subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True)
        sheets = [each.strip() for each in text.stdout.decode().split("\f") if each.strip()]
        assert "".join(sheets).count("present from") == 29
        for sheet in sheets:
            last = sheet.splitlines()[-1]
            assert last not in headings and not any(n.endswith(last) for n in notes if " " in last)
            assert "present from" not in sheet or "absent" in sheet


def test_names_stay_text(show):
    names = ["<script>", "</script><b>x</b>", "=1+1", 'ARIMA(1,1)[7] "it\'s" a.b\\', "constructor"]
    table = panel(names=names, noise=range(1, 6))
    table = table.with_columns(pl.col("unique_id") + "<i>&amp; #1+%")
    page = show(backtest(table), baseline="<script>", title="</title><b>")
    assert set(page.locator("#models td > span").all_text_contents()) == set(names)
    assert set(page.locator("#weights .legend li").all_text_contents()) == set(names)
    assert "your baseline, <script>" in page.inner_text("#baseline")
    page.click("#worst a:has-text('s0')")
    settle(page)
    heading, values = read(page, "#advice", 5)
    assert heading.startswith("s0<i>&amp; #1+%, ") and values.keys() >= set(names)
    page.click("#search")
    page.keyboard.type("<i>")
    assert page.locator("b, i, main script:not([type='application/json'])").count() == 0


ALL = pl.col("y", "a", "b", "c")


@pytest.mark.parametrize(
    ("table", "loss", "title"),
    [
        (quantiles(), "square", "Coverage"),
        (labels(), "zero_one", "Loss by period"),
        (classes(), "log", "Calibration"),
        (panel(1, 1), "square", "Loss by model"),
        (panel().with_columns(ALL * 0), "square", "Gain by series"),
        (panel().with_columns(y=pl.lit(None, pl.Float64)), "square", "Weights over time"),
    ],
    ids=["quantiles", "labels", "classes", "one row", "all zeros", "no outcomes"],
)
def test_every_kind_of_table_draws(show, table, loss, title):
    page = show(backtest(table, loss=loss), width=390)
    assert title in page.locator("figure h3").all_text_contents()
    assert "nan" not in page.inner_text("main").lower()


def test_any_size_of_number_is_read(show):
    changes = {"far": ALL + 1e9, "tiny": ALL * 1e-30, "huge": ALL * 1e50}
    parts = (panel(1).with_columns(to, unique_id=pl.lit(name)) for name, to in changes.items())
    result = backtest(pl.concat(parts))
    page = show(result)
    for name in changes:
        page.click(f"#worst a:text('{name}')")
        settle(page)
        rows = result.forecasts.filter(unique_id=name)
        error = number(read(page, "#forecast", 9)[1]["Combined"][0]) - rows["Combined"][9]
        assert abs(error) < 1e-3 * rows["y"].std()
