"""CSV and TSV. Polars reads a clean file directly; chardet and CleverCSV identify any other."""

import csv
import io
from itertools import islice
from pathlib import Path

import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.files import numbers
from hedgerow.io.files.header import SEARCHED_ROWS, UNNAMED, Cells, Roles
from hedgerow.io.files.text import MISSING, without_missing

_SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 30_000
# With more candidates, the guess for a file with few accents could change from day to day.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def read_clean(source: Path | bytes, separator: str, roles: Roles) -> Cells | None:
    """UTF-8 with the header on top and plain numbers, parsed in one pass; None for all else."""

    def scan(**options: object) -> pl.LazyFrame:
        return pl.scan_csv(source, separator=separator, glob=False, **options)  # type: ignore[arg-type]

    try:
        sample = scan(has_header=False, infer_schema=False, n_rows=_SAMPLE_ROWS).collect()
        header = sample.row(0)
        if sample.height < 2 or not roles.is_header(header) or "\r" in str(header[0]):
            return None
        sample.columns = roles.names(header)
        cells = [without_missing(c) for c in sample[1:] if roles.may_hold_numbers(c.name)]
        plain = {c.name: c for c in cells if _is_plain(c)}
        table = scan(
            has_header=False,
            skip_rows=1,
            schema={name: pl.Float64 if name in plain else pl.String for name in sample.columns},
            null_values={name: _missing_marker(sample[name]) for name in plain},
        ).collect()
    except pl.exceptions.PolarsError:
        return None
    texts = (table[c.name] for c in cells if c.name not in plain)
    if any(column.str.contains(r"^\s*-?[\d.]+,[\d.,]+\s*$").any() for column in texts):
        return None  # The decimal mark is in doubt, and all columns have a say in it.
    whole = [name for name, column in plain.items() if numbers.spelled_whole(column)]
    return Cells(
        table.with_columns(numbers.whole_if_possible(table[n]) for n in whole), 2, separator
    )


def read_untidy(data: bytes, encoding: str | None, roles: Roles) -> Cells:
    """Every cell as text."""
    import clevercsv

    text = _decode(data, encoding)
    dialect = clevercsv.Detector().detect(text[:_SAMPLE_CHARACTERS], delimiters=list(",;\t|"))
    separator = (dialect and dialect.delimiter) or ","
    lines = io.StringIO(text[: 100 * _SAMPLE_CHARACTERS])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(row, lines.tell()) for row in islice(reader, SEARCHED_ROWS)]
        position = roles.find_header([row for row, _ in rows])
        header, end = rows[position]
        names = roles.names(header)
        overflow = f"{UNNAMED}overflow"
        table = pl.read_csv(
            text[end:].encode(),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys([*names, overflow], pl.String),
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except (csv.Error, pl.exceptions.PolarsError) as error:
        raise InputError(
            'its quotes do not pair up. Put a cell that holds a " in quotes, and double that ".'
        ) from error
    first_row = position + 2
    too_long = table[overflow].str.strip_chars() != ""
    if too_long.any():
        raise InputError(
            f"row {first_row + too_long.arg_true()[0]} has more cells than the header, which has "
            f"{len(names)}. Put a cell that holds {separator!r} in quotes."
        )
    return Cells(table.drop(overflow), first_row, separator)


def _decode(data: bytes, encoding: str | None) -> str:
    import chardet

    encoding = encoding or chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=max(len(data), 1)
    ).get("encoding")
    if encoding is None:
        raise InputError("it is not CSV, TSV, Parquet or a workbook.")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"it is not {encoding} text. Name its encoding with encoding=.") from error
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\0", "")


def _is_plain(cells: pl.Series) -> bool:
    parsed = cells.cast(pl.Float64, strict=False)
    return parsed.count() == cells.count() and not numbers.is_code(cells)


def _missing_marker(cells: pl.Series) -> str:
    """Polars takes one spelling of "no value" a column. Others send the file the untidy way."""
    markers = cells.filter(cells.str.to_lowercase().is_in(MISSING[1:]))
    return markers[0] if len(markers) else "NA"
