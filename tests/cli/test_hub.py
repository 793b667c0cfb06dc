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
    assert "a value is absurdly large: 9 forecasts in this round, of a-low." in out
    rows = expected.comparison.filter(season="all", measure="wis")["against", "ratio"].rows()
    assert [rival for rival, _ in rows] == ["median", "mean", "c-high"]
    for rival, ratio in rows:
        assert any(line.startswith(rival) and f"{ratio:.3f}" in line for line in out.splitlines())
    written = pl.read_csv(
        "out/our-blend/2024-02-10-our-blend.csv", schema=expected.submission.schema
    )
    assert written.equals(expected.submission)
    assert "b-fair" in Path("page.html").read_text("utf-8")
    assert not (hub.folder / "model-output/our-blend").exists()


def test_an_error_names_a_flag_and_writes_nothing(hedgerow, tmp_path):
    hub = Hub(tmp_path / "hub").save()
    hub.observed.filter(target="admissions").write_csv("some.csv")
    status, _, err = hedgerow(*COMMAND, "--observations", "some.csv", "--report", "page.html")
    assert status == 1 and "for 'visits'" in err and "the other targets with --target." in err
    assert not (hub.folder / "model-output/our-blend").exists() and not Path("page.html").exists()


def test_all_targets_in_one_command(hedgerow, tmp_path):
    hub = Hub(tmp_path / "hub")
    for day in ROUNDS[:3]:
        hub.change(lambda table: table.with_columns(value=-1.0), "a-low", day)
        hub.files["d-odd", day] = hub.files["a-low", day]
    expected = hub.save().run(target=None, exclude="c-high").write(tmp_path / "out")
    wide = hub.observed.pivot("target", values="observation")
    wide.rename({"admissions": "a", "visits": "v"}).write_csv("kind=wide.csv")
    options = ("--target-col", "admissions=a", "--target-col", "visits=v", "--report", "page.html")
    status, out, _ = hedgerow(
        *COMMAND, "--observations", "kind=wide.csv", "--exclude", "c-*", *options
    )
    assert status == 0
    assert hub.path("our-blend", ROUNDS[-1]).read_bytes() == expected.read_bytes()
    assert out.count("range") == 1 and "54 forecasts in 3 rounds, of a-low, d-odd." in out
    assert Path("page-admissions.html").exists() and Path("page-visits.html").exists()
    status, _, err = hedgerow(*COMMAND, "--target-col", "admissions=a", "--target-col", "visit=v")
    assert status == 1 and "'visit=v' names none of the targets" in err
