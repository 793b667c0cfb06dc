"""Make the pictures in docs/images from the demo's data. Needs Chromium on PATH.

pip install pillow && python scripts/pictures.py
"""

import io
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import altair as alt
import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright

import hedgerow as hr

IMAGES = Path(__file__).parents[1] / "docs" / "images"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
LAST_CUTOFF = datetime(2000, 8, 23, 23, 30)  # of the tutorial's history.csv
KEEP_ONLY = """(selectors) => {
    const main = document.querySelector("main");
    main.replaceChildren(...selectors.map((each) => document.querySelector(each)));
    main.style.paddingBottom = "1px";
}"""


def save(png, name):
    """With a palette, which takes far less space."""
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image.quantize(256, Image.Quantize.MEDIANCUT).save(IMAGES / name, optimize=True)


def excerpt(browser, address, selectors):
    """A picture of some parts of a report."""
    page = browser.new_page(viewport={"width": 900, "height": 800}, offline=True)
    page.goto(address)
    page.wait_for_selector("body[data-drawn]")
    page.evaluate(KEEP_ONLY, selectors)
    return page.locator("main").screenshot()


def around_cutoff(table, cutoff):
    """A picture of the outcomes known at a cutoff, and of the forecasts made then."""
    known = table.filter(pl.col("ds").is_between(cutoff - timedelta(days=2), cutoff))
    forecasts = table.filter(cutoff=cutoff).drop("y", "cutoff")
    x = alt.X("ds:T", title=None, axis=alt.Axis(format="%-d %b %H:%M", tickCount=6, grid=False))
    y = alt.Y("y:Q", title="megawatts", scale=alt.Scale(domain=[20_000, 40_000]))
    notes = pl.DataFrame(
        {
            "ds": [cutoff - timedelta(days=1), cutoff, cutoff + timedelta(hours=12)],
            "text": ["outcomes that are known", "cutoff", "six models' forecasts"],
        }
    )
    chart = alt.layer(
        alt.Chart(known).mark_line(color="#e66c00").encode(x, y),
        alt.Chart(forecasts.unpivot(index="ds", value_name="y"))
        .mark_line(color="#332288", strokeWidth=0.8)
        .encode(x, y, detail="variable:N"),
        alt.Chart(notes[1]).mark_rule(strokeDash=[4, 4]).encode(x),
        alt.Chart(notes).mark_text(y=-10, fontSize=14).encode(x, text="text:N"),
    ).properties(width=720, height=200)
    png = io.BytesIO()
    chart.configure_axis(labelFontSize=12, titleFontSize=12).save(png, format="png")
    return png.getvalue()


def main():
    table = hr.demo_table()
    history = table.filter(pl.col("cutoff") <= LAST_CUTOFF)
    save(around_cutoff(history, LAST_CUTOFF), "cutoff.png")

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        demo = hr.backtest(table).report(Path(folder, "demo.html"), baseline="LastWeek").as_uri()
        past = hr.backtest(history).report(Path(folder, "past.html"), baseline="LastWeek").as_uri()
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*QUIET, "--disable-lcd-text"]
        )
        save(excerpt(browser, demo, ["header", "#forecast", "#weights"]), "report.png")
        save(excerpt(browser, past, ["header"]), "verdict.png")
        save(excerpt(browser, past, ["#forecast", "#advice", "#weights"]), "closer.png")


if __name__ == "__main__":
    main()
