"""The page's controls and what it says of odd data, with keys pressed as a person presses them."""

import polars as pl
import pytest

import hedgerow as hr
from tests.reference.hierarchy import PAIRS, shops
from tests.reference.pages import cells, number, points, settle, tip
from tests.reference.pictures import hourly, panel, quantiles, states

ID, ROW = pl.col("unique_id"), pl.int_range(pl.len())


def backtest(table, **options):
    return hr.backtest(table, **{"rule": "mlpoly"} | options)


def on_show(page):
    settle(page)
    return page.inner_text("#forecast h3").partition(": ")[2]


def pointed_at(page, selector, across):
    page.locator(selector).evaluate("each => each.scrollIntoView({block: 'center'})")
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + box["height"] / 2)
    return tip(page)


def test_the_search_box_takes_keys(show):
    page = show(backtest(states()))
    keys = page.keyboard
    page.click("#search")
    keys.type("kansax")
    assert page.inner_text("#found") == "No series in this page matches."
    keys.press("Backspace")
    keys.type("s")
    assert page.locator("#found span").all_text_contents() == ["Kansas", "Kansas City", "Arkansas"]
    keys.press("Enter")
    assert on_show(page) == "Kansas"

    keys.type("kansas")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        keys.press(key)
    assert page.inner_text("#found [aria-selected] span") == "Kansas City"
    keys.press("Enter")
    assert on_show(page) == "Kansas City"

    keys.type("o")
    keys.press("Escape")
    assert page.is_hidden("#found")
    keys.press("ArrowDown")
    keys.press("Tab")
    assert page.is_hidden("#found") and page.evaluate("!document.activeElement.closest('#finder')")


def test_a_zoom_stays_only_for_a_series_that_has_those_times(show):
    table = states().filter((ID != "Ohio") | (pl.col("ds").dt.month() > 1))
    page = show(backtest(table), at="#series=Kansas&from=2024-01-05&to=2024-01-14")
    for name, count in {"Texas": 10, "Ohio": 49}.items():
        page.click("#search")
        page.keyboard.type(f"{name}\n")
        page.wait_for_selector(f"#forecast h3:has-text('{name}')")
        assert len(points(page, "#forecast", "outcome")) == count
    assert "nothing of Ohio in the period 2024-01-05 to 2024-01-14" in page.inner_text("#missing")


def test_a_named_series_is_whole_and_a_lacking_one_can_be_asked_for(show, monkeypatch):
    monkeypatch.setattr("hedgerow.report.page.MOST_BYTES", 700_000)
    everything = "&from=2024-01-01&to=2040-01-01"
    page = show(backtest(panel(60, 2000)), series="s7", at=f"#series=s7{everything}")
    assert "2,000 times, none left out" in page.inner_text("#window")
    page.click("#search")
    held = page.locator("#found span").all_text_contents()
    lacking = next(f"s{k}" for k in range(60) if f"s{k}" not in held)
    for name, said in {lacking: "#missing", min(held): "#window"}.items():
        page.goto(page.url.partition("#")[0] + f"#series={name}{everything}")
        settle(page)
        assert f'--series "{name}", or in Python with series="{name}"' in page.inner_text(said)


def test_the_reader_chooses_the_level_of_the_weights(show):
    result = backtest(quantiles())
    page = show(result, at="#series=s1")
    assert "The intervals" in page.inner_text("header")
    for level, name in {0.5: "median", 0.9: "0.9 quantile"}.items():
        assert page.inner_text("#weights h3") == f"Weights of the {name}: s1"
        heading, values = pointed_at(page, "#weights .chart > svg", 0.6)
        rows = result.weights.filter(pl.col("ds").cast(str) == heading[4:], ID == "s1")
        for model in "abc":
            expected = rows.filter(quantile=level)[model].item()
            assert number(values[model][-1]) == pytest.approx(expected, abs=6e-4)
        page.focus("[name=quantile]")
        page.keyboard.press("ArrowDown")
        page.wait_for_url("**quantile=0.9")
        settle(page)


def test_a_strip_tells_a_pause_from_an_absence(show):
    table = panel(series=50).filter(pl.col("ds").dt.month() != 2)
    page = show(backtest(table.with_columns(c=pl.when(ID == "s0").then("c"))))
    heights = "paths => Math.max(...paths.map((path) => path.getBBox().height))"
    for name, height in {"a": 1, "c": 0.02}.items():
        strip = f"#models tr:has([data-key={name}]) .strip"
        assert page.locator(f"{strip} [fill]").evaluate_all(heights) == pytest.approx(height, 1e-3)
        assert page.locator(f"{strip} .pause").get_attribute("d").count("M") == 1
        assert pointed_at(page, strip, 0.55)[0] == "No data between 2024-01-31 and 2024-03-01"


def test_the_last_bar_of_the_gains_has_its_true_range(show):
    is_odd, y = ID == "s0", pl.col("y")
    errors = {"a": 1, "b": -1.001, "c": 0}  # They cancel in the mean, which is hard to beat.
    table = panel(120, 20, (1, 1.2, 1.4))
    table = table.with_columns(
        pl.when(is_odd).then(y + e).otherwise(n).alias(n) for n, e in errors.items()
    )
    result = backtest(table, prior={"a": 2})
    worst = result.scores("unique_id").filter(kind="combined")["ratio"].max()
    page = show(result, reference="mean")
    heading, _ = pointed_at(page, "figure:has(h3:text('Gain by series')) .chart > svg", 0.99)
    assert worst > 64 and number(heading.split()[-1]) == pytest.approx(worst, rel=1e-3)
    assert "The last bar holds all series up to" in page.inner_text("main")


def test_a_date_ends_with_its_day_and_a_year_has_four_digits(show):
    page = show(backtest(hourly(3200)), at="#from=2016-05-02&to=2016-05-08")
    assert "168 times, none left out" in page.inner_text("#window")
    assert "not yet due" not in page.inner_text("main")
    page.focus("[name=from]")
    page.keyboard.type("0507201603")  # The hour follows the year at once.
    assert page.input_value("[name=from]") == "2016-05-07T03:00"
    page.keyboard.press("Enter")
    settle(page)
    assert "45 times, none left out" in page.inner_text("#window")


def test_each_level_of_a_hierarchy_has_its_scores(show):
    result = backtest(shops(), hierarchy=PAIRS)
    page, scores = show(result, reference="mean", width=390), result.scores("level")
    listed = [[number(cell) for cell in row[2:]] for row in cells(page, "levels")]
    for found, expected in zip(
        listed, scores.filter(kind="combined")["loss", "ratio"].rows(), strict=True
    ):
        assert found == pytest.approx(expected, abs=6e-4)
