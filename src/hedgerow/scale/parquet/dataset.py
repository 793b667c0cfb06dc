"""A Parquet file or folder, read a batch at a time however large its row groups are."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from hedgerow.errors import InputError
from hedgerow.io.arrow import from_arrow
from hedgerow.io.files.header import Roles
from hedgerow.options import Settings
from hedgerow.staging import local_path

_BUFFER_BYTES = 1 << 16
_SAMPLE_ROWS = 1024
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Dataset:
    """The rows of all files, in the order of their paths. A file may lack some columns.

    Attributes:
        header: The columns and their types, without rows.
        row_bytes: What a row takes in memory, in the file whose first rows take the most.
    """

    def __init__(self, name: str, settings: Settings) -> None:
        self._root = local_path(name)
        self._files = _files(self._root)
        known = [settings.known_col] if settings.known_col else []
        self._roles = Roles(
            times=(settings.time_col, settings.cutoff_col, *known),
            text=(*settings.id_col, "class", *settings.by, *settings.pool_columns),
            numbers=(settings.target_col, "quantile", *settings.experts),
        )
        self.header, self.rows, self.row_bytes = pl.DataFrame(), 0, 0.0
        for path in self._files:
            with _opened(path) as file:
                self.rows += file.metadata.num_rows
                batches = file.iter_batches(_SAMPLE_ROWS, use_threads=False)
                sample = self._framed(next(batches, file.schema_arrow.empty_table()), path)
                self.header = pl.concat([self.header, sample.clear()], how="diagonal_relaxed")
            self.row_bytes = max(self.row_bytes, sample.estimated_size() / max(len(sample), 1))
        self.row_bytes += 16 * sum(dtype == pl.String for dtype in self.header.dtypes)
        self.row_bytes = max(self.row_bytes, 8 * self.header.width)

    def batches(self, rows: int) -> Iterator[pl.DataFrame]:
        """Frames of about `rows` rows, and never twice as many."""
        held: list[pl.DataFrame] = []
        for path in self._files:
            with _opened(path) as file:
                for batch in file.iter_batches(rows, use_threads=False):
                    held.append(self._framed(batch, path))
                    if sum(map(len, held)) >= rows:
                        yield self._joined(held)
        if held:
            yield self._joined(held)

    def _joined(self, held: list[pl.DataFrame]) -> pl.DataFrame:
        joined = pl.concat([self.header, *held], how="diagonal_relaxed")
        held.clear()
        return joined

    def _framed(self, batch: pa.RecordBatch | pa.Table, path: Path) -> pl.DataFrame:
        frame = from_arrow(batch)
        # Folders such as store=07 give labels, which are never taken for a model.
        for folder in path.relative_to(self._root).parent.parts:
            name, is_key, value = map(unquote, folder.partition("="))
            if is_key and name not in frame:
                label = pl.Series(name, [None if value == _NO_VALUE else value], pl.Categorical)
                frame = frame.hstack([label.new_from_index(0, len(frame))])
        frame.columns = self._roles.names(frame.columns)
        return frame


def _files(root: Path) -> list[Path]:
    if not root.is_dir():
        if not root.is_file():
            raise InputError(f"{root}: there is no such file or folder.")
        return [root]
    files = [
        path
        for path in sorted(root.rglob("*"))
        if path.is_file() and not any(map(_is_hidden, path.relative_to(root).parts))
    ]
    if not files:
        raise InputError(f"{root}: it is a folder without Parquet files. Name a file.")
    return files


def _is_hidden(name: str) -> bool:
    """Writers leave markers such as _SUCCESS and .crc files beside the data."""
    return name.startswith(("_", ".")) and "=" not in name


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pa.ArrowInvalid, pl.exceptions.PolarsError) as error:
        raise InputError(
            "{path} is not Parquet, is damaged, or has other types than the files before it "
            "({error}). A folder, and {memory}, take Parquet files only.",
            path=path,
            error=error,
        ) from error
