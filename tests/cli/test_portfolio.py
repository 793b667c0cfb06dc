import re
from pathlib import Path

import polars as pl
import pytest

PRICES = "Date;wealth;Y\n15/01/2024;10;10,0\n14/01/2024;10;20,0\n13/01/2024;10;10,0\n"


def test_invests_in_prices_that_run_backwards(hedgerow):
    Path("prices.csv").write_text(PRICES)
    status, out, _ = hedgerow(
        "portfolio", "prices.csv", "--prices", "--rule", "eg:eta=0", "-o", "out.csv"
    )
    assert status == 0
    assert re.search(r"eg:eta=0 +1\.1250\n", out)
    assert re.search(r"best stock, in hindsight +1\.0000\n", out)
    assert pl.read_csv("out.csv").to_dict(as_series=False) == {
        "date": ["2024-01-14", "2024-01-15"],
        "wealth_": [1.5, pytest.approx(1.125)],
        "wealth": [0.5, 0.5],
        "Y": [0.5, 0.5],
    }


def test_pipes_relatives_and_charges_costs(hedgerow):
    options = ["--rule", "universal:samples=50", "--costs", "0.25", "-o", "-"]
    status, out, err = hedgerow("portfolio", "-", *options, stdin=b"A,B\n2,2\n")
    assert status == 0
    assert pl.read_csv(out.encode())["wealth"].to_list() == [pytest.approx(1.6)]
    assert "For the next day" in err


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("A,B\n1,1\n1,-2\n", [], "Column 'B', row 1"),
        ("A,B\n" + "50,60\n" * 6, [], "with --prices."),
        ("when,A\nmonday,1\n", [], "--time-col"),
        ("A,B,All\n1,1,2\n1,0.9,1.9\n1.1,1,2.1\n", [], "last column holds the totals"),
        ("A,B\n1,1\n1,0.9\n1.1,1\n3.1,2.9\n", [], "last row holds the totals"),
        ("A,B\n", [], "at least one asset"),
        ("A,B\n1,1\n", ["--rule", "ons:rate=1"], "beta, delta"),
        ("A,B\n1,1\n", ["--costs", "2"], "costs is 2"),
    ],
)
def test_bad_input_writes_nothing(hedgerow, content, options, message):
    Path("in.csv").write_text(content)
    status, _, err = hedgerow("portfolio", "in.csv", "-o", "out.csv", *options)
    assert status == 1
    assert message in err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("A,TOTAL\n" + "50,60\n" * 6, ["--prices"]),
        ("when,A\n2024-01-31,1\n", ["--time-col", "when"]),
        ("date,A\n01/02/2024,1\n", ["--date-order", "mdy"]),
        ("A;B\n1.001;1\n", ["--decimal", "."]),
    ],
)
def test_a_remedy_works(hedgerow, content, remedy):
    assert remedy[0] in hedgerow("portfolio", "-", stdin=content.encode()).err
    assert hedgerow("portfolio", "-", *remedy, stdin=content.encode()).status == 0
