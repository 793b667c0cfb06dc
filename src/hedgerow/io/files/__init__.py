"""Tables to and from files: CSV, TSV, Parquet and workbooks, as people really save them."""

from hedgerow.io.files.reading import read_table
from hedgerow.io.files.writing import check_columns, check_destination, write_table, write_tables

__all__ = ["check_columns", "check_destination", "read_table", "write_table", "write_tables"]
