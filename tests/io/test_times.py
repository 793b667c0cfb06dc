from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hedgerow as hr
from hedgerow.io import times
from hedgerow.io.frames import to_polars
from hedgerow.options import Settings
from hedgerow.scale.parquet.dataset import Dataset

OFFSETS = {"+05:30": 330, "-09:30": -570, "+02:00": 120, "-03:30": -210, "+12:45": 765}


def month_starts(minutes):
    zone = timezone(timedelta(minutes=minutes))
    return [datetime(2021, month, 1, tzinfo=zone) for month in range(1, 13)]


def arrow_table(offset, minutes):
    return pa.table({"ds": pa.array(month_starts(minutes), pa.timestamp("us", offset))})


def from_a_file(table):
    pq.write_table(table, "t.parquet")
    return hr.read_table("t.parquet")


def in_batches(table):
    pq.write_table(table, "t.parquet")
    return pl.concat(Dataset("t.parquet", Settings()).batches(5))


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize(
    "read",
    [
        to_polars,
        from_a_file,
        in_batches,
        lambda table: to_polars(table.to_pandas()),
        lambda table: to_polars(table.to_pandas(types_mapper=pd.ArrowDtype)),
    ],
)
def test_a_fixed_offset_keeps_its_instants_and_its_calendar(tmp_path, monkeypatch, read, offset):
    monkeypatch.chdir(tmp_path)
    starts = month_starts(OFFSETS[offset])
    column = read(arrow_table(offset, OFFSETS[offset]))["ds"]
    assert column.to_list() == starts
    assert times.later(column, "1mo", "delay").to_list()[:-1] == starts[1:]
    assert set(column.dt.day()) == {1}
    if offset not in ("-03:30", "+12:45"):
        assert [time.utcoffset() for time in column] == [time.utcoffset() for time in starts]


@pytest.mark.parametrize("zone", ["+0530", "GMT+5:30", "UTC+05:30"])
def test_offsets_as_spark_sessions_spell_them(zone):
    table = pa.table({"ds": pa.array([0], pa.timestamp("us", zone))})
    assert to_polars(table)["ds"].item().isoformat() == "1970-01-01T05:30:00+05:30"


def test_a_backtest_hands_back_the_offset():
    table = arrow_table("+05:30", 330)
    for name, value in {"y": 1.0, "a": 1.0, "b": 3.0}.items():
        table = table.append_column(name, pa.array([value] * 12))
    result = hr.backtest(table, rule="mlpoly", horizon=1)
    assert result.forecasts["ds"] == table["ds"]
    assert result.forecasts["Combined"].to_pylist()[:2] == [2.0, 1.0]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["2024-02", " 2024-02-03", "2024-02-03 04:05"], [(2, 1), (2, 3), (2, 3, 4, 5)]),
        (["2024-02-03T04:05:06.000007891"], [(2, 3, 4, 5, 6, 7)]),
        (["2024-02-03 04:05+0530", "2024-02-03T04:05:06 UTC"], [(2, 2, 22, 35), (2, 3, 4, 5, 6)]),
    ],
)
def test_text_in_memory(texts, expected):
    zone = UTC if "+" in texts[0] else None
    parsed = times.parse(pl.Series("ds", texts))
    assert parsed.to_list() == [datetime(2024, *parts, tzinfo=zone) for parts in expected]


@pytest.mark.parametrize("text", ["01/02/2024", "31/01/2024", "24-01-02", "01-02-03"])
def test_text_in_memory_has_the_year_first(text):
    with pytest.raises(hr.InputError, match="like 2024-01-31") as caught:
        times.parse(pl.Series("ds", ["2024-01-01", text]))
    assert (caught.value.column, caught.value.row) == ("ds", 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024 Jan", "2024-01-01"),
        ("2024-February", "2024-02-01"),
        ("2024M07", "2024-07-01"),
        ("2024 Q3", "2024-07-01"),
        ("2024 W01", "2024-01-01"),
        ("2020-W53", "2020-12-28"),
        ("2025W1", "2024-12-30"),
        ("2024-W02-3", "2024-01-10"),
    ],
)
def test_names_of_periods(text, expected, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"ds,y,a\n{text},1,2\n")
    assert str(hr.read_table(path)["ds"][0]) == expected
    assert str(times.parse(pl.Series([text]))[0].date()) == expected
