import bz2
import gzip
import io
import lzma
import re
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import hedgerow as hr

CLEAN = """unique_id,ds,y,Naive,Théta
01,2024-01-12,1210.5,1200.25,-3.5
1,2024-01-13,990.25,,1010.5
NA,2024-01-14,5.75,30.25,2.25
"""
EXPECTED = pl.DataFrame(
    {
        "unique_id": ["01", "1", "NA"],
        "ds": [date(2024, 1, day) for day in (12, 13, 14)],
        "y": [1210.5, 990.25, 5.75],
        "Naive": [1200.25, None, 30.25],
        "Théta": [-3.5, 1010.5, 2.25],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return buffer.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "thousands points": GERMAN.replace("1210", "1.210").replace("1010", "1.010"),
    "thousands spaces": GERMAN.replace("1210", "1\N{NARROW NO-BREAK SPACE}210"),
    "thousands commas": CLEAN.replace("1210.5", '"1,210.5"'),
    "thousands apostrophes": CLEAN.replace("1210.5", "1'210.5"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Forecasts, week 2\n\n" + CLEAN,
    "padded title": "Forecasts;;;;\n;;;;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n1,", "\n\n  \n1,") + ",,,,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "padding": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("unique_id,ds,y", "Unique ID, DS,Y "),
    "NA": CLEAN.replace(",,", ",NA,"),
    "#N/A": CLEAN.replace(",,", ",#N/A,"),
    "NaN": CLEAN.replace(",,", ",NaN,"),
    "minus sign": CLEAN.replace("-3", "\N{MINUS SIGN}3"),
    "gzip": gzip.compress(GERMAN.encode("cp1252")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table [1].csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return hr.read_table(path, **options)

    return read


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_way_of_saving_gives_the_same_table(read, form):
    assert_frame_equal(read(SAME_TABLE[form]), EXPECTED, check_exact=True)


def test_zip_archives_of_one_file(read):
    assert_frame_equal(read(zipped(CLEAN), "table.zip"), EXPECTED)
    with pytest.raises(hr.InputError, match="holds 2 files"):
        read(zipped(CLEAN, CLEAN), "table.zip")


def test_ids_that_look_alike_are_one_series(read):
    ids = [
        "São Paulo",
        "São\N{NO-BREAK SPACE}Paulo",
        "Sa\N{COMBINING TILDE}o Paulo ",
        "São Paulo\0",
    ]
    table = read("unique_id,ds\n" + "".join(f"{name},1\n" for name in ids))
    assert table["unique_id"].to_list() == ["São Paulo"] * 4


def test_other_encodings_by_name(read):
    table = read("unique_id,ds\nМосква,1\n".encode("cp1251"), encoding="cp1251")  # noqa: RUF001
    assert table["unique_id"].to_list() == ["Москва"]


def test_an_accent_far_down_decides_the_encoding(read):
    content = "unique_id,ds\n" + "Bern,1\n" * 50_000 + "Zürich,1\n"
    assert read(content.encode("cp1252"))["unique_id"][-1] == "Zürich"


@pytest.mark.parametrize(
    ("spelling", "time"),
    [
        *[
            (spelling, date(2024, 1, 31))
            for spelling in [
                *("2024/01/31", "31/01/2024", "1/31/2024", "31.01.2024", "1/31/24"),
                *("31 Jan 2024", "31-Jan-24", '"January 31, 2024"'),
            ]
        ],
        *[(s, date(2024, 4, 1)) for s in ["2024-04", "04/2024", "Apr 2024", "Apr-24", "2024Q2"]],
        ("2024-01-31T18:30:00.250", datetime(2024, 1, 31, 18, 30, 0, 250_000)),
        ("31.01.2024 8:30", datetime(2024, 1, 31, 8, 30)),
        ("1/31/2024 6:30 PM", datetime(2024, 1, 31, 18, 30)),
        ("1/31/2024 12:00:00 am", datetime(2024, 1, 31)),
        ("2024-01-31T18:30:00Z", datetime(2024, 1, 31, 18, 30, tzinfo=UTC)),
        ("2024-01-31 18:30:00-03:30", datetime(2024, 1, 31, 22, 0, tzinfo=UTC)),
        ("-7", -7),
        ("7.0", 7),
    ],
)
def test_spellings_of_time(read, spelling, time):
    assert read(f"ds,y\n{spelling},1\n")["ds"].to_list() == [time]


def test_the_repeated_hour_of_autumn_is_two_times(read):
    times = read("ds,y\n2024-10-27 02:00+02:00,1\n2024-10-27 02:00+01:00,1\n")["ds"]
    assert times.dt.hour().to_list() == [0, 1]


def test_the_order_of_day_and_month_is_never_guessed(read):
    content = "ds,y\n01/01/2024,1\n01/02/2024,2\n"
    with pytest.raises(hr.InputError, match=r"row 3: '01/02/2024'.*date_order=\"dmy\" or"):
        read(content)
    assert read(content, date_order="dmy")["ds"][1] == date(2024, 2, 1)
    assert read(content, date_order="mdy")["ds"][1] == date(2024, 1, 2)


def test_one_column_settles_the_order_for_the_other(read):
    table = read("ds,cutoff,y\n01/02/2024 00:30,31/01/2024,1\n")
    assert table.row(0) == (datetime(2024, 2, 1, 0, 30), datetime(2024, 1, 31), 1)


@pytest.mark.parametrize(
    ("content", "with_point", "with_comma"),
    [('ds,y\n1,"1,234"\n', 1234, 1.234), ("ds;y\n1;1.234\n", 1.234, 1234)],
)
def test_the_decimal_mark_is_never_guessed(read, content, with_point, with_comma):
    with pytest.raises(hr.InputError, match=r"column 'y', row 2.*decimal="):
        read(content)
    assert read(content, decimal=".")["y"].item() == with_point
    assert read(content, decimal=",")["y"].item() == with_comma


def test_another_column_settles_the_decimal_mark(read):
    assert read('ds,y,a\n1,"1,234",0.5\n').row(0) == (1, 1234, 0.5)
    assert read("ds;y;a\n1;1.234;0,5\n").row(0) == (1, 1234, 0.5)


@pytest.mark.parametrize("cell", ["failed", "inf", "-Infinity", "1e999", "#DIV/0!", '"1,5"', "5%"])
@pytest.mark.parametrize("rows_before", [3, 2000])
def test_a_bad_cell_is_named_wherever_it_is(read, cell, rows_before):
    content = "ds,y,a\n" + "1,2.5,3.5\n" * rows_before + f"1,2.5,{cell}\n"
    with pytest.raises(hr.InputError, match=f"column 'a', row {rows_before + 2}:"):
        read(content)


def test_columns_are_typed_by_all_their_rows(read):
    table = read("ds,whole,late,zip,note\n" + "1,2,,01234,fine\n" * 2000 + "2,2.5,7,10115,\n")
    assert table.row(-1) == (2, 2.5, 7.0, "10115", None)


def test_named_experts_leave_other_columns_alone(read):
    content = "ds,y,a,note\n1,2,3,12\n2,3,4,late\n"
    with pytest.raises(hr.InputError, match="experts="):
        read(content)
    assert read(content, experts=["a"])["note"].to_list() == ["12", "late"]


def test_labels_are_spelled_alike_in_every_column(read):
    table = read("ds,y,a\n1,1,1\n2,none,2\n3,NA,1\n", labels=True)
    assert table.drop("ds").rows() == [("1", "1"), ("none", "2"), (None, "1")]
    assert read("ds,class,y,a\n1,1,1,0.5\n").row(0) == (1, "1", "1", 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("ds,y,a,a \n1,2,3,4\n", "2 columns are named 'a'"),
        ("Title\nds,y\n1,2\n2,1,234.5\n", "row 4 has more cells"),
        ("ds,y,a\n1,2,$3\n2,3,$4\n", "column 'a', row 2: '$3'"),
        ("ds,y\n1,2\nTotal,2\n", "column 'ds', row 3: 'Total'"),
        ("ds,y\n1,2\n\n,2\n", "column 'ds', row 4: the cell is empty"),
        ("ds,y\n2024-02-28,2\n2024-02-30,2\n", "row 3: '2024-02-30'"),
        ("ds,y\n2024-02-28 25:00,2\n", "no valid time of day"),
        ("ds,y\n2024-01-01 00:00Z,2\n2024-01-01 01:00,2\n", "row 3: '2024-01-01 01:00' has no"),
        ('ds,y,a\n1,2,"x\n2,3,y\n', "quotes do not pair up"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "damaged"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_faults_are_explained(read, content, message):
    with pytest.raises(hr.InputError, match=rf"table \[1\]\.csv: .*{re.escape(message)}"):
        read(content)


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
                for column, cell in enumerate(row, start=1):
                    if str(cell).startswith("#"):
                        sheet.write_formula(number, column, "=A1", None, cell)
    return buffer.getvalue()


def test_a_workbook_with_notes_and_a_title(read):
    rows = [[], ["Forecasts"], [], EXPECTED.columns, *EXPECTED.rows()]
    assert_frame_equal(read(workbook(notes=[["Read me"]], data=rows)), EXPECTED)


def test_a_workbook_keeps_every_digit(read):
    values = [1 / 3, 1e-12, 1e20, "2.5", "#N/A"]
    table = read(workbook(data=[["ds", "y"], *enumerate(values)]))
    assert table["y"].to_list() == [1 / 3, 1e-12, 1e20, 2.5, None]


def test_a_failed_formula_is_no_empty_cell(read):
    with pytest.raises(hr.InputError, match="column 'a', row 4"):
        read(workbook(data=[[], ["ds", "a"], [1, 2], [2, "#DIV/0!"]]))
    with pytest.raises(hr.InputError, match="column 'a', row 2"):
        read(workbook(data=[["ds", "a"], [1, "#REF!"], [2, "#REF!"]]))


def test_the_sheet_is_never_guessed(read):
    content = workbook(old=[["ds", "y"], [1, 2]], new=[["ds", "y"], [1, 3]])
    with pytest.raises(hr.InputError, match=r"'old', 'new'.*sheet="):
        read(content)
    assert read(content, sheet="new")["y"].item() == 3


def test_bounds_are_found_in_any_case(tmp_path):
    (tmp_path / "a.csv").write_text("DS,ets,ets-LO-80,B-Hi-80,Rolling-Median\n1,2,1,3,4\n")
    table = hr.read_table(tmp_path / "a.csv", experts=["ETS"])
    assert table.columns == ["ds", "ETS", "ETS-lo-80", "B-hi-80", "Rolling-Median"]


@pytest.mark.parametrize(("name", "encoding"), [("東京、大阪", "shift_jis"), ("Zürich", "cp850")])
def test_an_encoding_that_is_refused_can_be_named(read, name, encoding):
    content = f"unique_id,ds\n{name},1\n".encode(encoding)
    with pytest.raises(hr.InputError, match="encoding=NAME"):
        read(content)
    assert read(content, encoding=encoding)["unique_id"].item() == name


@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize("rows_before", [1, 1500])
@pytest.mark.parametrize(
    "short", ["x,2,3", "x,2,3,", "x,2,3,4\n", '"x,z",2,3,4\n', "x,2\nx,3,1,2,3\n"]
)
def test_a_row_with_too_few_cells_is_named(read, separator, rows_before, short):
    content = "unique_id,ds,y,a,b\n" + "x,1,2,3,\n" * rows_before + short
    with pytest.raises(hr.InputError, match=f"row {rows_before + 2} has fewer cells") as caught:
        read(content.replace(",", separator))
    assert caught.value.row == rows_before + 2


@pytest.mark.parametrize("name", ["x", '"x,z"', '"x\nz"'])
def test_empty_last_cells_are_no_short_rows(read, name):
    content = f"unique_id,ds,y,a\n{name},1,2,3\n\n{name},2,,\r\n,,\n{name},3,4,NA"
    assert read(content).drop("unique_id").rows() == [(1, 2, 3), (2, None, None), (3, 4, None)]
    with pytest.raises(hr.InputError, match="row 7 has fewer"):
        read(f"{content}\n{name},4,5")


def test_rows_need_no_cell_for_a_last_column_without_a_name(read):
    assert read("ds,y,\n1,2\n2,3,\n").rows() == [(1, 2), (2, 3)]


@pytest.mark.parametrize("separator", ",;")
def test_long_whole_numbers_keep_their_digits(read, separator):
    content = "ds,order,y\n1,12345678901234567,1\n2,,1\n".replace(",", separator)
    assert read(content)["order"].to_list() == [12345678901234567, None]


def by_openpyxl(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if str(cell.value).startswith("#")):
        cell.data_type = "e"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(
    ("cell", "save", "letters"),
    [
        ("=1+1", by_openpyxl, "ABCD"),
        ("=1+1", lambda rows: workbook(data=rows), "BCDE"),
        ("#SPILL!", by_openpyxl, "ABCD"),
        ("#CALC!", lambda rows: workbook(data=rows), "BCDE"),
        ("#GETTING_DATA", by_openpyxl, "ABCD"),
    ],
)
def test_a_formula_without_a_result_is_named(read, cell, save, letters, place):
    rows = [["unique_id", "ds", "y", "a"], ["x", 1, 2, 3], ["x", 2, 3, 4]]
    rows[2][place] = cell
    with pytest.raises(hr.InputError, match=f"cell {letters[place]}3") as caught:
        read(save(rows))
    assert (caught.value.column, caught.value.row) == (rows[0][place], 3)


def test_formulas_outside_the_needed_cells_do_no_harm(read):
    rows = [["=TODAY()"], ["ds", "y", "a", "note"], [1, 2, "#N/A", "#SPILL!"], [2, 3, 4, "=1+1"]]
    table = read(by_openpyxl(rows), experts=["a"])
    assert table.rows() == [
        (1, 2, None, "#SPILL! in cell D3"),
        (2, 3, 4, "#uncalculated formula in cell D4"),
    ]


def test_calculated_formulas_are_read_and_may_give_zero(read):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.calc_on_load = False  # as a spreadsheet saves it
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["ds", "y", "a"])
        for column, result in enumerate([1, 0, 2.5]):
            sheet.write_formula(1, column, f"={result}", None, result)
    assert read(buffer.getvalue()).rows() == [(1, 0, 2.5)]


@pytest.mark.parametrize("title", ["", "Sales\n\n"])
def test_ignored_columns_come_back_as_they_were(tmp_path, title):
    path = tmp_path / "in.csv"
    path.write_text(f"{title}ds,y,a,store,price,size\n1,2,3,007,0.5,8\n2,2,3,12,1.5,XL\n")
    table = hr.read_table(path, ignore=["store", "price", "size"])
    assert table["store", "price", "size"].rows() == [("007", 0.5, "8"), ("12", 1.5, "XL")]
