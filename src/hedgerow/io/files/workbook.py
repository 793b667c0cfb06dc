"""Spreadsheets: fastexcel reads them and XlsxWriter writes them."""

import io
import re
from pathlib import Path

import fastexcel
import polars as pl
import polars.selectors as cs

from hedgerow.errors import InputError
from hedgerow.io.files.header import SEARCHED_ROWS, Cells, Roles

_MAX_ROWS, _MAX_COLUMNS = 1_048_575, 16_384


def read_workbook(source: Path | bytes, sheet: str | None, roles: Roles) -> Cells:
    """Every cell of the sheet that holds the table, as text."""
    try:
        book = fastexcel.read_excel(source if isinstance(source, bytes) else source.read_bytes())
        sheet = _choose_sheet(book, sheet, roles)
        text = _text(book, sheet)
        exact = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        raise InputError(
            "it is a damaged or password-protected workbook. Save it again as plain .xlsx."
        ) from error
    position = roles.find_header(text.head(SEARCHED_ROWS).rows())
    text.columns = exact.columns = roles.names(text.row(position))
    # As text, fastexcel rounds a number to nine decimals.
    table = text.with_columns(
        pl.when(pl.col(name).cast(pl.Float64, strict=False) != exact[name])
        .then(exact[name].cast(pl.String))
        .otherwise(name)
        .alias(name)
        for name in text.columns
        if roles.may_hold_numbers(name)
    )
    days = (name for name in roles.times if name in table.columns)
    table = table.with_columns(table[name].str.strip_suffix(" 00:00:00") for name in days)
    return Cells(table[position + 1 :], position + 2)


def write_workbook(table: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    if table.height > _MAX_ROWS or table.width > _MAX_COLUMNS:
        raise InputError(
            f"A sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, but the table has "
            f"{table.height:,} and {table.width:,}. Write .parquet or .csv."
        )
    # A spreadsheet knows neither time zones nor years before 1900.
    early = [c.name for c in table.select(cs.date() | cs.datetime()) if (c.dt.year() <= 1900).any()]
    table = table.with_columns((cs.datetime(time_zone="*") | cs.by_name(early)).dt.to_string())
    clock = " hh:mm:ss" if table.select(cs.datetime()).width else ""
    options = {"default_date_format": f"yyyy-mm-dd{clock}", "nan_inf_to_errors": True}
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, options | {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        # Otherwise "=1+1" would be written as a formula, and an address as a link.
        sheet.add_write_handler(str, type(sheet).write_string)
        sheet.set_column(0, table.width - 1, 19 if clock else 12)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
        for number, row in enumerate(table.iter_rows(), start=1):
            sheet.write_row(number, 0, row)
    path.write_bytes(content.getbuffer())


def _choose_sheet(book: fastexcel.ExcelReader, sheet: str | None, roles: Roles) -> str:
    names = book.sheet_names
    if sheet is not None:
        if sheet not in names:
            raise InputError(f"it has no sheet {sheet!r}. Its sheets are {_listed(names)}.")
        return sheet
    if len(names) == 1:
        return names[0]
    tops = (
        book.load_sheet(name, header_row=None, n_rows=SEARCHED_ROWS, dtypes="string")
        for name in names
    )
    shown = [top for top in tops if top.visible == "visible" and top.height]
    tables = [top for top in shown if any(map(roles.is_header, top.to_polars().rows()))] or shown
    if len(tables) > 1:
        listed = _listed([top.name for top in tables])
        raise InputError(f"the table may be on any of the sheets {listed}. Name one with sheet=.")
    return tables[0].name if tables else names[0]


def _text(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """The sheet as text. A failed formula is spelled out, so as not to pass for an empty cell."""
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    batch, failures = loaded.to_arrow_with_errors()
    columns = pl.DataFrame(batch).get_columns()
    failed: dict[int, list[int]] = {}
    for failure in failures.errors if failures else []:
        if re.search(r"Error\((?!NA\))", failure.detail):
            row, column = failure.offset_position
            failed.setdefault(column, []).append(row)
    for column, rows in failed.items():
        columns[column] = columns[column].scatter(rows, "#ERROR!")
    return pl.DataFrame(columns)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
