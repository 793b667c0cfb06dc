import re
from pathlib import Path

import polars as pl
import pytest

import hedgerow as hr
from tests.reference.pictures import panel


@pytest.fixture
def backtest(hedgerow):
    panel().write_csv("in.csv")
    return lambda *options: hedgerow("backtest", "in.csv", "--rule", "mlpoly", *options)


def verdict(name):
    return Path(name).read_text("utf-8").partition("<header>")[2].partition("</header>")[0]


def test_a_state_gives_the_report_of_its_backtest_and_is_untouched(hedgerow, backtest):
    assert backtest("--report", "a.html", "--baseline", "b", "--save", "state").status == 0
    files = {path: path.read_bytes() for path in Path("state").rglob("*") if path.is_file()}
    assert hedgerow("report", "state", "-o", "b.html", "--baseline", "b").status == 0
    assert "your baseline, b" in verdict("a.html")
    assert verdict("a.html") == verdict("b.html")
    assert files == {path: path.read_bytes() for path in Path("state").rglob("*") if path.is_file()}


def test_the_terminal_has_the_page_s_verdict_and_rivals(hedgerow, backtest):
    out = backtest("--report", "a.html", "--baseline", "b", "--series", "s1", "--save", "state").out
    headline = re.sub("<.*?>", "", re.search("<h1.*</h1>", verdict("a.html"))[0])
    assert "than the median, and" in headline and headline.endswith("your baseline, b")
    for text in (out, hedgerow("scores", "state", "--baseline", "b").out):
        assert f"\n{headline}." in text and "vs median" in text


def test_the_reference_the_title_and_final_data_are_options(hedgerow, backtest):
    options = ["--reference", "c", "--title", "Shop sales"]
    assert backtest("--report", "a.html", *options, "--save", "state").status == 0
    assert "than that of c." in verdict("a.html") and "Shop sales" in verdict("a.html")
    assert hedgerow("report", "state", "-o", "b.html", *options).status == 0
    assert verdict("a.html") == verdict("b.html")
    panel().select("unique_id", "ds", y="c").write_csv("final.csv")
    assert hedgerow("report", "state", *options, "--actuals", "final.csv").status == 0
    assert "did not help" in verdict("report.html")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "in.csv"], "ends in .html"),
        (["--report", "nowhere/page.html"], "no folder"),
        (["--series", "s0"], "Add --report"),
        (["--baseline", "typo"], "no model 'typo'"),
        (["--report", "page.html", "--series", "typo"], "no series 'typo'"),
        (["--title", "Sales"], "Add --report"),
        (["--report", "page.html", "--reference", "typo"], "no model 'typo'"),
        (["--report", "page.html", "--baseline", "typo"], "no model 'typo'"),
    ],
)
def test_a_refused_report_leaves_nothing_behind(backtest, options, message):
    status, _, error = backtest("-o", "out.csv", "--save", "state", *options)
    assert status == 1 and message in error
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_the_demo_writes_its_report(hedgerow):
    assert "hedgerow-demo.html" in hedgerow("demo").out
    assert "3,024 forecasts" in verdict("hedgerow-demo.html")


def test_compare_ranks_rules_by_their_backtests(hedgerow, backtest):
    status, out, _ = hedgerow("compare", "in.csv", "--rules", "mean,mlpoly", "-o", "ranks.csv")
    ranks = pl.read_csv("ranks.csv")
    assert status == 0 and ranks["rule"].to_list() == ["mlpoly", "mean"]
    for rule, loss in ranks.select("rule", "loss").rows():
        assert loss == pytest.approx(hr.backtest(panel(), rule=rule).scores()["loss"][0])
    assert ranks["series_improved"].to_list() == [1, 0]
    assert ranks["p_value"][0] is None and ranks["p_value"][1] < 0.05
    assert out.splitlines()[1].split()[:2] == ["1", "mlpoly"]


def test_compare_leaves_out_a_usual_rule_that_cannot_play(hedgerow, backtest, monkeypatch):
    monkeypatch.setattr("hedgerow.cli.compare.RULES", ["mlpoly", "halving"])
    status, out, _ = hedgerow("compare", "in.csv")
    assert status == 0 and "Left out halving" in out
    assert hedgerow("compare", "in.csv", "--rules", "mlpoly,halving").status == 1
