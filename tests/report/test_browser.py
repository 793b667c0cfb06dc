"""The page in a real browser, opened from a file with the network off."""

import shutil

import polars as pl
import pytest

import hedgerow as hr
from tests.reference.pictures import classes, labels, panel, quantiles


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report. Any request, dialog, warning or error fails the test."""
    context = browser.new_context(offline=True, timezone_id="Pacific/Honolulu")
    path, events = tmp_path / "report.html", []

    def open_report(result, baseline=None, width=1000):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: events.append(str(happened)))
        page.goto(result.report(path, baseline).as_uri())
        settle(page)
        assert page.locator(".chart > svg").count() == page.locator("figure").count() >= 3
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_report
    context.close()
    assert not events


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def cells(page, table):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.firstChild.textContent))"
    return page.locator(f"#{table} tbody tr").evaluate_all(script)


def drawn(page, figure, field):
    chart = page.locator(figure).first
    return chart.evaluate(
        "(chart, field) => chart.querySelector('.mark-line path').__data__.mark.items"
        ".map(item => item.datum[field])",
        field,
    )


def test_the_figures_are_those_of_the_scores(show):
    result = hr.backtest(panel(series=12), rule="mlpoly", level=80)
    page, scores = show(result, "b"), result.scores()
    listed = {name.removeprefix("plain "): row for name, *row in cells(page, "scores")}
    assert listed.keys() == set(scores["name"])
    for name, *expected in scores.select("name", "rows", "loss", "ratio").rows():
        shown = [float(cell.replace(",", "")) for cell in listed[name]]
        assert shown == pytest.approx(expected, rel=1e-4, abs=5e-4)

    loss = dict(scores.select("name", "loss").rows())
    for card, rival in {"plain": "mean", "baseline": "b", "best": "a"}.items():
        gain = 1 - loss["Combined"] / loss[rival]
        expected = f"{abs(gain):.1%} {'lower' if gain > 0 else 'higher'}"
        assert page.inner_text(f"#{card} strong") == expected
    assert "hindsight, a" in page.inner_text("#best h3")

    by_series = result.scores("unique_id", oracles=False).filter(kind="combined")
    worst = by_series.sort("ratio", descending=True).head(10).select("unique_id", "ratio").rows()
    assert [(row[0], row[2]) for row in cells(page, "worst")] == [(s, f"{r:.3f}") for s, r in worst]
    assert f"in {(by_series['ratio'] < 1).sum()} of 12 series" in page.inner_text("#improved")


def test_the_picker_and_the_list_of_the_worst_switch_series(show):
    result = hr.backtest(panel(), rule="mlpoly")
    page = show(result, width=390)

    def assert_shows(name):
        settle(page)
        expected = result.forecasts.filter(unique_id=name)["Combined"].to_list()
        assert drawn(page, "#one .chart", "combined") == expected

    for place in (2, 0):
        page.select_option("#picker", index=place)
        assert_shows(f"s{place}")
    link = page.locator("#worst a", has_text="s1")
    link.click()
    assert_shows("s1")
    assert page.input_value("#picker") == "1"


def test_names_stay_text(show):
    names = ["<script>", "</script><b>x</b>", "=1+1", 'ARIMA(1,1)[7] "it\'s" a.b\\', "constructor"]
    table = panel(names=names, noise=range(1, 6))
    table = table.with_columns(pl.col("unique_id") + "<i>&amp;")
    page = show(hr.backtest(table, rule="mlpoly"), "<script>")
    assert {row[0] for row in cells(page, "scores")} >= set(names)
    assert set(page.locator(".role-legend-label text").all_text_contents()) >= set(names[:3])
    assert "your baseline, <script>" in page.inner_text("#baseline")
    assert page.inner_text("#picker option").startswith("s0<i>&amp;")
    page.locator("#one .mark-rect path").first.hover(force=True)
    assert "<script>" in page.inner_text("#vg-tooltip-element")
    assert page.locator("b, i, main script").count() == 0


@pytest.mark.parametrize(
    ("table", "loss", "title"),
    [
        (quantiles(), "square", "Coverage"),
        (labels(), "zero_one", "Share of labels right"),
        (classes(), "log", "Probability given to what happened"),
        (panel(1, 1), "square", "Loss by model"),
        (panel().with_columns(y=0.0, a=0.0, b=0.0, c=0.0), "square", "Gain by series"),
        (panel().with_columns(y=pl.lit(None, pl.Float64)), "square", "Weights over time"),
    ],
    ids=["quantiles", "labels", "classes", "one row", "all zeros", "no outcomes"],
)
def test_every_kind_of_table_draws(show, table, loss, title):
    page = show(hr.backtest(table, rule="mlpoly", loss=loss), width=390)
    assert title in page.locator("figure h3").all_text_contents()
    assert "nan" not in page.inner_text("main").lower()
