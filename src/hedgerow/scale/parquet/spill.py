"""Rows sorted into numbered piles on disk, and from there into the output."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pyarrow.parquet as pq

from hedgerow.errors import InputError
from hedgerow.io.files import write_table

ROW = "\0row"
_ENDINGS = (".parquet", ".csv", ".tsv")
_LENGTH_BYTES = 8


class Piles:
    """A file for each pile, to which frames are appended."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder

    def deal(self, frame: pl.DataFrame, piles: np.ndarray) -> None:
        """Put each row on its pile, in order."""
        order = pl.Series(piles).to_frame("pile").with_row_index().group_by("pile").agg("index")
        for pile, rows in zip(order["pile"], order["index"], strict=True):
            # In the oldest layout a piece holds its own text, not the whole frame's buffers.
            piece = frame[rows].write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
            with (self._folder / str(pile)).open("ab") as file:
                file.write(piece.getbuffer().nbytes.to_bytes(_LENGTH_BYTES))
                file.write(piece.getbuffer())

    def read(self, pile: int, header: pl.DataFrame) -> pl.DataFrame:
        """The pile's rows, or else `header`."""
        path, pieces = self._folder / str(pile), []
        if not path.exists():
            return header
        with path.open("rb") as file:
            while length := int.from_bytes(file.read(_LENGTH_BYTES)):
                pieces.append(pl.read_ipc_stream(file.read(length)))
        return pl.concat(pieces, how="vertical_relaxed", rechunk=True)

    def size(self, pile: int) -> int:
        path = self._folder / str(pile)
        return path.stat().st_size if path.exists() else 0

    def drop(self, pile: int) -> None:
        (self._folder / str(pile)).unlink(missing_ok=True)

    def in_order(self, count: int) -> Iterator[pl.DataFrame]:
        """Each pile in turn, sorted by `ROW` and without it."""
        for pile in range(count):
            yield self.read(pile, pl.DataFrame()).sort(ROW).drop(ROW)
            self.drop(pile)


def check_streamable(name: str) -> None:
    if name != "-" and Path(name).suffix.lower() not in _ENDINGS:
        raise InputError(f"{name}: with --memory or a folder, write {', '.join(_ENDINGS)} or -.")


def write_frames(frames: Iterable[pl.DataFrame], path: Path | None, scratch: Path) -> None:
    """Write frames as the one table that `write_table` would. No path is standard output."""
    if path is not None and path.suffix.lower() == ".parquet":
        _write_parquet(frames, path)
        return
    piece = scratch / f"piece{path.suffix if path else '.csv'}"
    with nullcontext(sys.stdout.buffer) if path is None else path.open("wb") as file:
        for number, frame in enumerate(frames):
            write_table(frame.clear(), piece)
            header_bytes = piece.stat().st_size
            write_table(frame, piece)
            with piece.open("rb") as text:
                text.seek(header_bytes if number else 0)
                shutil.copyfileobj(text, file)
        file.flush()


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    tables = (frame.with_columns(cs.float().fill_nan(None)).to_arrow() for frame in frames)
    table = next(tables)
    texts = [field.name for field in table.schema if not str(field.type).startswith("double")]
    with pq.ParquetWriter(path, table.schema, compression="zstd", use_dictionary=texts) as writer:
        writer.write_table(table)
        for table in tables:
            writer.write_table(table)
