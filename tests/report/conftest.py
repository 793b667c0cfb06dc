"""The page in Chromium, opened from a file with the network off."""

import shutil

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def screens():
    """A desktop and a phone."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield {
            width: browser.new_context(
                offline=True,
                timezone_id="Pacific/Honolulu",
                viewport={"width": width, "height": 800},
                has_touch=is_phone,
                is_mobile=is_phone,
            )
            for width, is_phone in {1000: False, 390: True}.items()
        }


@pytest.fixture
def show(screens, tmp_path):
    """Opens a result's report. Any request, dialog, warning or error fails the test."""
    path, events, pages = tmp_path / "report.html", [], []

    def open_report(result, *, width=1000, at="", **options):
        page = screens[width].new_page()
        pages.append(page)
        page.set_default_timeout(10_000)
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: events.append(str(happened)))
        page.goto(result.report(path, **options).as_uri() + at)
        assert (
            page.locator(".chart:visible > svg").count() == page.locator(".chart:visible").count()
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not events
