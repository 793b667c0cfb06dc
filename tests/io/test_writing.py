import csv
import errno
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.io.files import check_columns
from hedgerow.report.page import write_report

FORMULAS = ["=1+1", "{=1+1}", "@SUM(A1)", "+1+1", "-1+1", "'=1+1", "https://example.com"]
TABLE = pl.DataFrame(
    {
        "unique_id": ["01", "1", 'a "b", c', "-5", *FORMULAS],
        "ds": [datetime(2024, 1, 1, hour) for hour in range(11)],
        "y": [0.1, None, 1e-12, -2.5, *range(7)],
        "=2+2": range(11),
    },
    strict=False,
)


@pytest.mark.parametrize(
    "name",
    ["t.csv", "t.TSV", "t.csv.gz", "t.tsv.bz2", "t.csv.xz", "t.csv.zst", "t.parquet", "t.xlsx"],
)
def test_what_is_written_is_read_back(tmp_path, name):
    hr.write_table(TABLE, tmp_path / name)
    assert_frame_equal(hr.read_table(tmp_path / name), TABLE, check_exact=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    "time", [date(2024, 1, 2), date(1850, 1, 2), datetime(2024, 1, 2, tzinfo=UTC)]
)
def test_times_keep_their_kind(tmp_path, name, time):
    hr.write_table(pl.DataFrame({"ds": [time], "y": [1]}), tmp_path / name)
    assert hr.read_table(tmp_path / name)["ds"].to_list() == [time]


def test_pandas_and_arrow_tables(tmp_path):
    for table in (TABLE.to_pandas(), TABLE.to_arrow()):
        hr.write_table(table, tmp_path / "t.csv")
        assert_frame_equal(hr.read_table(tmp_path / "t.csv"), TABLE)


def test_text_is_no_formula_in_a_workbook(tmp_path):
    hr.write_table(TABLE, tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    cells = [*sheet["A"][-len(FORMULAS) :], sheet["D1"]]
    assert [cell.value for cell in cells] == [*FORMULAS, "=2+2"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_text_is_no_formula_in_a_csv(tmp_path, kind):
    hr.write_table(TABLE.cast({"unique_id": kind}), tmp_path / "t.csv")
    rows = csv.reader((tmp_path / "t.csv").read_text().splitlines())
    signed = {cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))}
    assert signed == {"-5", "-2.5"}


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(table, path, **options):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    old = tmp_path / "t.csv"
    old.write_text("old")
    monkeypatch.setattr(pl.LazyFrame, "sink_csv", fill_the_disk)
    with pytest.raises(OSError, match=r"No space left.*t\.csv"):
        hr.write_table(TABLE, old)
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "latest.csv"
    real.touch(0o640)
    link.symlink_to(real)
    hr.write_table(TABLE, link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert hr.read_table(real).height == TABLE.height


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("t.json", 1, "must end in"),
        ("t.xlsx.gz", 1, "must end in"),
        ("absent/t.csv", 1, "no folder"),
        ("t.xlsx", 1_048_576, "A sheet holds"),
    ],
)
def test_refusals_write_nothing(tmp_path, name, rows, message):
    with pytest.raises(hr.InputError, match=message):
        hr.write_table(pl.select(y=pl.int_range(rows)), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [12345678901234567, -(10**15) - 1, Decimal(10**20 + 1)])
def test_a_workbook_keeps_long_ids(tmp_path, number):
    hr.write_table(pl.DataFrame({"unique_id": [number], "ds": 1, "y": 10**14}), tmp_path / "t.xlsx")
    assert hr.read_table(tmp_path / "t.xlsx").rows() == [(str(number), 1, 10**14)]
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["C2"].value == 10**14


def test_a_workbook_never_cuts_text(tmp_path):
    table = pl.DataFrame({"note": ["é" * 32_767, "é" * 32_768], "ds": 1})
    with pytest.raises(hr.InputError, match="'note' has more text in row 1"):
        hr.write_table(table, tmp_path / "t.xlsx")
    hr.write_table(table[:1], tmp_path / "t.xlsx")
    assert hr.read_table(tmp_path / "t.xlsx").rows() == table[:1].rows()


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.xlsx", "-"])
@pytest.mark.parametrize("cell", [timedelta(1), [1], {"a": 1}, b"a"], ids=str)
def test_a_column_that_only_parquet_holds(tmp_path, monkeypatch, name, cell):
    monkeypatch.chdir(tmp_path)
    table = pl.DataFrame({"ds": [1], "extra": [cell]})
    for attempt in check_columns, hr.write_table:
        with pytest.raises(hr.InputError, match=r"'extra' holds .*write \.parquet"):
            attempt(table, name)
    assert not list(tmp_path.iterdir())
    hr.write_table(table, "t.parquet")
    assert hr.read_table("t.parquet").rows() == [(1, cell)]


def test_no_format_holds_objects(tmp_path):
    with pytest.raises(hr.InputError, match=r"'extra' holds Object.*or numbers\.$"):
        hr.write_table(pl.DataFrame({"extra": [object()]}), tmp_path / "t.parquet")


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize(
    "attempt",
    [
        hr.read_table,
        lambda url: hr.write_table(TABLE, url),
        lambda url: hr.read_hubverse(url, lag=7),
        lambda url: hr.write_hubverse(TABLE, url, "our-blend"),
        lambda url: hr.compression.compress(b"text", url),
        lambda url: hr.compression.decompress(url, "text"),
        lambda url: write_report(None, url),
    ],
)
def test_a_url_is_no_local_path(tmp_path, monkeypatch, attempt, kind):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hr.InputError, match=r"nosuch:/+bucket/t\.csv is a URL"):
        attempt(kind("nosuch://bucket/t.csv"))
    assert not list(tmp_path.iterdir())
