"""A `State` as one file: a JSON tree of its fields, and then their bytes.

The arrays are written from where they are and read as views of one buffer, since the pending
forecasts of a large job run to hundreds of megabytes, and pass through here every day.
"""

import dataclasses
import io
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hedgerow.panel.state import Issued, Keys, Pending, Slots, State, Timeline, Track
from hedgerow.store.disk import DamagedError, read_file, understanding, write_file

# The only classes that a file can name.
_RECORDS = {kind.__name__: kind for kind in (State, Track, Keys, Pending, Slots, Timeline, Issued)}
_LENGTH_BYTES, _ALIGNMENT = 8, 64


@dataclasses.dataclass(frozen=True, eq=False)
class StoredSnapshot:
    """A learned state on disk, which is read when it is first needed."""

    name: str
    path: Path
    checksum: str

    @cached_property
    def state(self) -> State:
        return read_state(self.path, self.checksum)


def write_state(path: Path, state: State) -> str:
    """Returns the file's checksum."""
    chunks: list[Any] = []
    size = 0

    def place(data: np.ndarray) -> list[int]:
        nonlocal size
        start, padding = size, -data.nbytes % _ALIGNMENT
        chunks.extend([data.data, bytes(padding)])
        size += data.nbytes + padding
        return [start, start + data.nbytes]

    def tree(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return {"array": place(data), "dtype": value.dtype.str, "shape": value.shape}
        if isinstance(value, pl.DataFrame):
            return {"table": place(np.frombuffer(to_parquet(value), np.uint8))}
        if type(value) in _RECORDS.values():
            fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
            return {"record": type(value).__name__, "fields": tree(fields)["mapping"]}
        if isinstance(value, Mapping):
            return {"mapping": {name: tree(each) for name, each in value.items()}}
        if isinstance(value, frozenset):
            return {"set": sorted(value)}
        return [tree(each) for each in value] if isinstance(value, tuple) else value

    header = json.dumps(tree(state)).encode()
    header += b" " * (-(_LENGTH_BYTES + len(header)) % _ALIGNMENT)
    return write_file(path, [len(header).to_bytes(_LENGTH_BYTES, "little"), header, *chunks])


def read_state(path: Path, checksum: str) -> State:
    try:
        content = read_file(path, checksum)
    except DamagedError as error:
        hint = "`hedgerow rebuild` can also make it again from the log."
        raise DamagedError(f"{error} {hint}") from None
    start = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES].tobytes(), "little")
    data = content[start:]

    def value(tree: Any) -> Any:
        if not isinstance(tree, dict):
            return tuple(map(value, tree)) if isinstance(tree, list) else tree
        if "array" in tree:
            if (dtype := np.dtype(tree["dtype"])).kind not in "biuf":
                raise TypeError(f"an array of {dtype}")
            return data[slice(*tree["array"])].view(dtype).reshape(tree["shape"])
        if "table" in tree:
            return from_parquet(data[slice(*tree["table"])])
        if "record" in tree:
            return _RECORDS[tree["record"]](**value({"mapping": tree["fields"]}))
        if "set" in tree:
            return frozenset(tree["set"])
        return {name: value(each) for name, each in tree["mapping"].items()}

    with understanding(path):
        return value(json.loads(content[_LENGTH_BYTES:start].tobytes()))


def to_parquet(table: pl.DataFrame) -> memoryview:
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getbuffer()


def from_parquet(content: np.ndarray) -> pl.DataFrame:
    return pl.read_parquet(content.tobytes()).rechunk()
