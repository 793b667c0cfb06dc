"""The page in Debian's Firefox, which Playwright cannot drive, through its own Marionette."""

import json
import shutil
import socket
import subprocess
import time

import pytest

import hedgerow as hr
from tests.reference.pictures import states

TAB, ENTER, DOWN = "\ue004", "\ue007", "\ue015"  # as WebDriver has them
PREFERENCES = {
    "marionette.port": 0,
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


class Firefox:
    """Marionette's messages are JSON, each after its length and a colon."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, answer = self._receive()
        assert error is None, error
        return answer

    def evaluate(self, expression):
        """Once the page has followed its address."""
        script = f"""const done = arguments[0], $ = (selector) => document.querySelector(selector);
            const wait = () => document.body.dataset.drawn === location.hash
                ? done({expression}) : setTimeout(wait, 10);
            wait();"""
        return self.send("ExecuteAsyncScript", script=script, args=[])["value"]

    def type(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])


@pytest.fixture
def firefox(tmp_path):
    if not shutil.which("firefox-esr"):
        pytest.skip("there is no firefox-esr on PATH")
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    command = ["firefox-esr", "--headless", "--no-remote", "--marionette", "--profile", tmp_path]
    port, deadline = tmp_path / "MarionetteActivePort", time.monotonic() + 120
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            address = "127.0.0.1", int(port.read_text())
            with socket.create_connection(address, 120) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def test_firefox_draws_and_takes_keys(firefox, tmp_path):
    result = hr.backtest(states(), rule="mlpoly")
    address = result.report(tmp_path / "report.html").as_uri()
    firefox.send("Navigate", url=f"{address}#series=Ohio&from=2024-01-11&to=2024-01-20")
    charts = "[...document.querySelectorAll('.chart > svg, .strip')]"
    assert firefox.evaluate(f"{charts}.map((each) => each.getBBox().width > 0)") == [True] * 11
    assert firefox.evaluate("$('#window').innerText").startswith("2024-01-11 to 2024-01-20: 10 ")

    firefox.evaluate("$('#search').focus()")
    for keys, name in {
        f"kansas{ENTER}": "Kansas",
        f"kansas{DOWN}{DOWN}{ENTER}": "Arkansas",
    }.items():
        firefox.type(keys)
        assert firefox.evaluate("$('#forecast h3').innerText").endswith(f": {name}")
    firefox.type(f"o{TAB}")
    assert firefox.evaluate("$('#found').hidden && !document.activeElement.closest('#finder')")

    firefox.evaluate("$('[name=from]').focus()")
    firefox.type("01152024")
    assert firefox.evaluate("$('[name=from]').value") == "2024-01-15"
    firefox.type("11")
    assert len(firefox.evaluate("$('[name=from]').value")) <= len("2024-01-15")

    firefox.evaluate("$('#forecast .chart > svg').focus()")
    firefox.type("\ue014")  # the right arrow
    tip = firefox.evaluate(
        "[...$('#tip').querySelectorAll('strong, td')].map((e) => e.textContent)"
    )
    assert tip[:2] == ["Arkansas, 2024-01-12", "outcome"]
    outcome = result.forecasts.filter(unique_id="Arkansas")["y"][11]
    assert float(tip[2].replace(",", "")) == pytest.approx(outcome, rel=1e-5)
