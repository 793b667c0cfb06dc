"""Weights, bounds, totals and `hedgerow explain` on the command line."""

import json

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests.reference.hierarchy import LEAVES, NAMES, PAIRS, SUMMING, shops

TABLE = shops().with_columns(w=pl.col("ds") % 3, most=110)
FLAGS = ("--rule", "mlpoly", "--weight-col", "w", "--bounds", "none,most", "--hierarchy")
OPTIONS = {"rule": "mlpoly", "weight_col": "w", "bounds": (None, "most"), "hierarchy": PAIRS}


def expected():
    return hr.backtest(TABLE, **OPTIONS).view.combined


def test_a_daily_job_and_its_explanation(hedgerow):
    TABLE.filter(pl.col("cutoff") < 9).write_csv("past.csv")
    TABLE.filter(cutoff=9).drop("y").write_csv("today.csv")
    PAIRS.write_csv("parts.csv")
    assert hedgerow("backtest", "past.csv", "--save", "state", *FLAGS, "parts.csv").status == 0
    assert hedgerow("run", "state", "today.csv", "-o", "out.csv").status == 0
    issued = pl.read_csv("out.csv")
    np.testing.assert_allclose(issued["Combined"], expected()[-len(issued) :], rtol=1e-12)

    found = json.loads(hedgerow("explain", "state", "all", 10, "--json").out)
    assert found["forecast"] == issued.filter(unique_id="all", ds=10)["Combined"].item()
    assert sum(part["contribution"] for part in found["parts"]) == pytest.approx(found["forecast"])
    assert "Keeping within the bounds takes off" in hedgerow("explain", "state", "all", 10).out
    assert "at cutoff 8" in hedgerow("explain", "state", "all", 10, "--cutoff", 8).out
    assert "No forecast is for the time 77" in hedgerow("explain", "state", "all", 77).err


def test_a_rebuild_adds_all_three_and_an_undo_takes_them_back(hedgerow):
    TABLE.filter(pl.col("cutoff") < 9).write_csv("past.csv")
    TABLE.filter(cutoff=9).drop("y").write_csv("today.csv")
    PAIRS.write_csv("parts.csv")
    PAIRS[1:].write_csv("short.csv")
    hedgerow("backtest", "past.csv", "--save", "state", "--rule", "mlpoly", "--ignore", "w,most")
    hedgerow("edit", "state", "--rename-series", "Nx=first")
    before = hedgerow("status", "state").out
    assert "--accept" in hedgerow("rebuild", "state", "--hierarchy", "short.csv").err
    assert hedgerow("rebuild", "state", "--hierarchy", "short.csv", "--accept").status == 0
    assert hedgerow("rebuild", "state", *FLAGS, "parts.csv").status == 0
    assert hedgerow("run", "state", "today.csv", "-o", "out.csv").status == 0
    issued = pl.read_csv("out.csv")
    np.testing.assert_allclose(issued["Combined"], expected()[-len(issued) :], rtol=1e-12)
    assert "for 'first'" in hedgerow("explain", "state", "Nx", 10).out
    assert hedgerow("rebuild", "state", "--reset", "hierarchy,bounds,weight-col").status == 0
    for _ in range(4):
        hedgerow("undo", "state")
    assert hedgerow("status", "state").out == before


@pytest.mark.parametrize("form", ["summing matrix", "saved index", "long", "large"])
def test_other_files(hedgerow, form):
    TABLE.write_parquet("in.parquet")
    PAIRS.to_pandas().to_csv("parts.csv", sep=";")
    matrix = pl.DataFrame({"unique_id": NAMES} | dict(zip(LEAVES, SUMMING.T, strict=True)))
    if form == "summing matrix":
        matrix.write_csv("parts.csv")
    if form == "saved index":
        matrix.to_pandas().set_index("unique_id").rename_axis(None).to_csv("parts.csv")
    if form == "long":
        hr.to_long(TABLE, list("abc")).write_parquet("in.parquet")
    more = {"long": ("--model-col", "model"), "large": ("--memory", "8GB")}.get(form, ())
    done = hedgerow("backtest", "in.parquet", "-o", "out.parquet", *more, *FLAGS, "parts.csv")
    assert done.status == 0, done.err
    assert pl.read_parquet("out.parquet")["Combined"].equals(expected())


@pytest.mark.parametrize("separator", ",;")
def test_ids_full_of_separators_and_headers_in_capitals(hedgerow, separator):
    def odd(table):
        return table.with_columns(("a|b|" + pl.col(pl.String) + ", c").name.keep())

    odd(TABLE).drop("w").rename({"most": "Most"}).write_csv("in.csv", separator=separator)
    odd(TABLE).select("unique_id", "ds", "y", W="w").write_csv("actuals.csv")
    odd(PAIRS).write_csv("parts.csv", separator=separator)
    files = "in.csv", "--actuals", "actuals.csv", "-o", "out.csv", "--save", "state"
    done = hedgerow("backtest", *files, *FLAGS, "parts.csv")
    assert done.status == 0, done.err
    np.testing.assert_allclose(pl.read_csv("out.csv")["Combined"], expected(), rtol=1e-10)
    assert "double quotes" in hedgerow("edit", "state", "--drop-series", "a|b|Nx, c").err
    assert hedgerow("edit", "state", "--drop-series", '"a|b|Nx, c"').status == 0


def test_mistakes_write_nothing(hedgerow, tmp_path):
    TABLE.write_csv("in.csv")
    PAIRS.write_csv("parts.csv")
    pl.concat([PAIRS, PAIRS.select(unique_id="part", part="unique_id")]).write_csv("loop.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for flags, message in (
        (("--hierarchy", "loop.csv", "-o", "out.csv"), "loop.csv: The hierarchy has a cycle"),
        (("--hierarchy", "parts.csv", "-o", "parts.csv"), "would be overwritten"),
        (("--bounds", "5,-5", "-o", "out.csv"), "--bounds needs a lower bound"),
    ):
        done = hedgerow("backtest", "in.csv", "--save", "state", *flags)
        assert (done.status, message in done.err) == (1, True), done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
