from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hedgerow as hr

EDGES = [("01", "02"), ("01", "03"), ("02", "03")]
COSTS = np.random.default_rng(0).random((28, 3)) + np.array([0, 2, 0])
ROWS = [
    f"2026-02-{day + 1:02},{tail},{head},{COSTS[day, edge]}"
    for day in range(28)
    for edge, (tail, head) in enumerate(EDGES)
]
ENDS = ["--source", "01", "--sink", "03"]


def write(rows, header="ds,from,to,cost"):
    Path("costs.csv").write_text("\n".join([header, *rows]))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--rule", "hedge:eta=2", "--seed", 3], {"rule": hr.rules.Hedge(2), "seed": 3}),
        (["--rule", "perturbed_leader"], {"rule": "perturbed_leader"}),
    ],
)
def test_it_equals_the_library_whatever_the_order_of_rows(hedgerow, flags, options):
    write(ROWS[::-1])
    done = hedgerow("route", "costs.csv", *ENDS, "-o", "out.csv", *flags)
    assert done.status == 0, done.err
    journey = hr.routes.Router(EDGES, "01", "03", **options).replay(COSTS)
    table = pl.read_csv("out.csv")
    assert table["ds"][0] == "2026-02-01"
    assert table["route"].to_list() == [" > ".join(journey.route(t).nodes) for t in range(28)]
    np.testing.assert_allclose(table["regret"], journey.regret)
    assert done.out.splitlines()[-1].split(None, 2) == ["Next", "route", "01 > 02 > 03"]


def test_two_way_roads_may_be_listed_either_way(hedgerow):
    write(["1,a,b,1", "1,b,c,1", "1,a,c,9", "2,b,a,1", "2,c,b,1", "2,c,a,9"], "day,u,v,minutes")
    columns = ["--time-col", "day", "--from-col", "u", "--to-col", "v", "--cost-col", "minutes"]
    done = hedgerow("route", "costs.csv", "--source", "c", "--sink", "a", "--two-way", *columns)
    assert "2 days, 3 edges" in done.out
    assert "c > b > a" in done.out


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (ROWS[:-1], ENDS, "from '02' to '03' has no cost for 2026-02-28"),
        ([*ROWS[:-1], "2026-02-28,02,03,"], ENDS, "has no cost for 2026-02-28"),
        ([*ROWS, ROWS[0]], ENDS, "two rows for 2026-02-01"),
        ([], ENDS, "no rows"),
        ([*ROWS, "Total,,,99"], ENDS, "row 86: 'Total' is not a time"),
        ([*ROWS, "2026-02-28,Total,,9"], ENDS, "delete the row if it is a total"),
        (ROWS, ["--source", "03", "--sink", "01"], "no path from '03' to '01'"),
        (ROWS, [*ENDS, "--cost-col", "minutes"], "--cost-col"),
        (ROWS, [*ENDS, "--rule", "boa"], "not a rule for routes"),
    ],
)
def test_bad_input_gets_a_message(hedgerow, rows, flags, message):
    write(rows)
    done = hedgerow("route", "costs.csv", *flags)
    assert done.status == 1
    assert message in done.err


@pytest.mark.parametrize(
    ("header", "day", "flags", "remedy"),
    [
        ("day,from,to,cost", "1", [], ["--time-col", "day"]),
        ("ds,u,to,cost", "1", [], ["--from-col", "u"]),
        ("ds,from,to,minutes", "1", [], ["--cost-col", "minutes"]),
        ("ds,from,to,cost", "01/02/2026", [], ["--date-order", "dmy"]),
        ("ds,from,to,cost", "1", ["--rule", "ftl"], ["--hops", 2]),
        ("ds,from,to,cost", "1", ["--rule", "ftl"], ["--rule", "perturbed_leader"]),
    ],
)
def test_a_remedy_works(hedgerow, header, day, flags, remedy):
    write([f"{day},{edge},1" for edge in ("01,a", "a,b", "b,a", "a,03", "b,03")], header)
    assert remedy[0] in hedgerow("route", "costs.csv", *ENDS, *flags).err
    assert hedgerow("route", "costs.csv", *ENDS, *flags, *remedy).status == 0
