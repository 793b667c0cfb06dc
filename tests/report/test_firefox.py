"""A smoke test in Debian's Firefox, which Playwright cannot drive: the page reports on itself."""

import json
import shutil
import subprocess

import pytest

import hedgerow as hr
from tests.reference.pictures import panel

PREFERENCES = {
    "browser.dom.window.dump.enabled": True,
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}
PROBE = """
<script>const errors = []; onerror = (message) => errors.push(message);</script>
<script type="module">
const chart = document.querySelector("#forecast .chart > svg"), box = chart.getBoundingClientRect();
chart.dispatchEvent(new PointerEvent("pointermove", { clientX: box.right - 9, clientY: box.top }));
const text = (selector) => document.querySelector(selector).textContent;
const all = (selector) => [...document.querySelectorAll(selector)];
const drawn = all(".chart > svg, .strip").map((each) => each.getBBox().width > 0);
const tip = all("#tip strong, #tip td").map((each) => each.textContent);
dump(`PROBE ${JSON.stringify({ errors, drawn, tip, window: text("#window") })}\\n`);
</script>
"""


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="there is no firefox-esr on PATH")
def test_firefox_draws_and_reads_what_the_address_names(tmp_path):
    result = hr.backtest(panel(), rule="mlpoly")
    page = result.report(tmp_path / "report.html")
    page.write_text(page.read_text("utf-8").replace("</body>", PROBE + "</body>"), "utf-8")
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    address = page.as_uri() + "#series=s2&from=2024-01-11&to=2024-01-20"
    options = ["--headless", "--no-remote", "--profile", tmp_path]
    command = ["firefox-esr", *options, "--screenshot", tmp_path / "page.png", address]
    out = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(out.partition("PROBE ")[2].splitlines()[0])

    assert seen["errors"] == [] and seen["drawn"] == [True] * 11
    assert seen["window"].startswith("2024-01-11 to 2024-01-20: 10 times")
    assert seen["tip"][:2] == ["s2, 2024-01-20", "outcome"]
    outcome = result.forecasts.filter(unique_id="s2")["y"][19]
    assert float(seen["tip"][2].replace(",", "")) == pytest.approx(outcome, rel=1e-5)
