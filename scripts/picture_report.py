"""Make docs/images/report.png: the top of the demo's report. Needs Chromium on PATH."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import hedgerow as hr

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# The verdict, and two of the charts.
EXCERPT = """
const kept = ["header", "#forecast", "#weights"].map((each) => document.querySelector(each));
document.querySelector("main").replaceChildren(...kept);
document.querySelector("main").style.paddingBottom = "1px";
"""

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = hr.backtest(hr.demo_table(), rule="auto").report(
        Path(folder, "demo.html"), baseline="LastWeek"
    )
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    page = browser.new_page(viewport={"width": 1000, "height": 800}, offline=True)
    page.goto(report.as_uri())
    page.wait_for_selector("body[data-drawn]")
    page.evaluate(EXCERPT)
    page.locator("main").screenshot(path=PICTURE)
