"""Bytes, paths and open files as streams. Nothing reaches a destination until all is done."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from hedgerow.errors import InputError
from hedgerow.staging import local_path, staged

Destination = str | os.PathLike[str] | IO[bytes]
Source = bytes | bytearray | memoryview | Destination

_SPOOL_SIZE = 1 << 24  # More than this waits on disk.


@contextmanager
def reading(source: Source, twice: bool = False) -> Iterator[IO[bytes]]:
    """The source as a stream, which can seek if it is to be read `twice`."""
    with ExitStack() as stack:
        file: IO[bytes]
        if isinstance(source, bytes | bytearray | memoryview):
            file = io.BytesIO(bytes(source))
        elif isinstance(source, str | os.PathLike):
            file = stack.enter_context(local_path(source).open("rb"))
        else:
            file = _binary(source, "read", "source must be bytes, a path")
        if twice and not file.seekable():
            copy = stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOL_SIZE))
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            file = copy
        yield file


@contextmanager
def writing(destination: Destination, source: Source) -> Iterator[IO[bytes]]:
    """A stream whose bytes go to the destination if the block ends without error."""
    if not isinstance(destination, str | os.PathLike):
        with _held_back(_binary(destination, "write", "destination must be a path")) as file:
            yield file
        return
    path = local_path(destination)
    if path.exists() and not path.is_file():
        with path.open("wb") as device, _held_back(device) as file:
            yield file
        return
    origin = local_path(source) if isinstance(source, str | os.PathLike) else None
    if origin and path.exists() and path.samefile(origin):
        raise InputError(f"{destination} is the input, and would be overwritten. Use another name.")
    with staged(path) as draft, draft.open("wb") as file:
        if origin and origin.is_file():
            shutil.copymode(origin, draft)  # A private file stays private.
        yield file


@contextmanager
def _held_back(destination: IO[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(_SPOOL_SIZE) as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, destination)
        destination.flush()


def _binary(file: IO[bytes], method: str, choices: str) -> IO[bytes]:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise InputError(f"The {choices} or a file open in binary mode, not {type(file).__name__}.")
    return file
