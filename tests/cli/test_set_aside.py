import polars as pl
import pytest

from hedgerow.scale.parquet import budget
from tests.panel.test_set_aside import COLUMNS, PLANTED, TABLE, day
from tests.reference.demand import spoiled


def rows_in(name):
    table = pl.read_csv(name)
    assert table.columns == COLUMNS
    return sorted(table.drop("reason").rows())


@pytest.mark.parametrize("more", [(), ("--memory", "1MB")])
def test_a_backtest_writes_it(hedgerow, monkeypatch, more):
    monkeypatch.setattr(budget, "RESERVED", 0)
    spoiled(TABLE, "b", 15, 15, 400.0).write_parquet("in.parquet")
    for options, rows in ((("--trust", "b"), PLANTED), (("--rule", "mlpoly"), [])):
        done = hedgerow("backtest", "in.parquet", "--set-aside", "aside.csv", *options, *more)
        assert done.status == 0, done.err
        assert rows_in("aside.csv") == rows


def test_a_run_of_outcomes_writes_it_and_explain_agrees(hedgerow):
    TABLE.filter(pl.col("cutoff") < 23).write_csv("past.csv")
    day(23)[1].write_csv("actuals.csv")
    assert hedgerow("backtest", "past.csv", "--save", "state").status == 0
    done = hedgerow(
        "run", "state", "--actuals", "actuals.csv", "--cutoff", 23, "--set-aside", "a.csv"
    )
    assert (done.status, rows_in("a.csv")) == (0, PLANTED[2:])
    assert "It was set aside" in hedgerow("explain", "state", "s2", 23).out
    assert "far from the others: 'a'" in hedgerow("explain", "state", "s1", 20).out
