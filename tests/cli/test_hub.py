from pathlib import Path

import polars as pl

from tests.hubs.making import ROUNDS, Hub

COMMAND = ("hub", "hub", "--model", "our-blend", "--rule", "mlpoly")


def test_a_week_in_one_command(hedgerow, tmp_path):
    hub = Hub(tmp_path / "hub")
    hub.change(lambda table: table.with_columns(value=5e60), "a-low", ROUNDS[5])
    expected = hub.save().run(round=ROUNDS[5], exclude="c-high")
    options = ("--round", ROUNDS[5], "--exclude", "c-high", "--report", "page.html", "-o", "out")
    status, out, _ = hedgerow(*COMMAND, "--target", "admissions", *options)
    assert status == 0
    assert "a-low sleeps in this round, wherever a value is absurdly large." in out
    for model, wis in expected.scores["model", "wis"].rows():
        assert any(line.startswith(model) and f"{wis:#.5g}" in line for line in out.splitlines())
    written = pl.read_csv(
        "out/our-blend/2024-02-10-our-blend.csv", schema=expected.submission.schema
    )
    assert written.equals(expected.submission)
    assert "b-fair" in Path("page.html").read_text("utf-8")
    assert not (hub.folder / "model-output/our-blend").exists()


def test_an_error_names_a_flag_and_writes_nothing(hedgerow, tmp_path):
    hub = Hub(tmp_path / "hub").save()
    status, _, err = hedgerow(*COMMAND, "--report", "page.html")
    assert status == 1 and "'admissions', 'visits'. Name one with --target." in err
    assert not (hub.folder / "model-output/our-blend").exists() and not Path("page.html").exists()
