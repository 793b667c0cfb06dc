"""Files that reach the disk whole, and are believed only if their checksum agrees."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from hedgerow.errors import InputError

FORMAT = 1


class DamagedError(InputError):
    """A file of a state is missing, or is not as it was written."""


def damaged(path: Path, reason: str, remedy: str = "Restore it from a backup.") -> DamagedError:
    return DamagedError(f"The state is damaged: {path} {reason}. {remedy}")


def write_file(path: Path, chunks: Iterable[Any]) -> str:
    """Write buffers through to the disk. Returns their checksum."""
    digest = xxhash.xxh3_64()
    with _naming(path), path.open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()


def read_file(path: Path, checksum: str) -> np.ndarray:
    """The bytes of a file, in an array so that other arrays can be views of them."""
    try:
        content = np.fromfile(path, np.uint8)
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    if xxhash.xxh3_64_hexdigest(content.data) != checksum:
        raise damaged(path, "does not match its checksum")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    document = {"format": FORMAT, "checksum": _checksum(content), "content": content}
    write_file(path, [json.dumps(document, indent=1).encode()])


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
        version = int(document["format"])
        is_whole = version == FORMAT and _checksum(document["content"]) == document["checksum"]
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    except (ValueError, LookupError, TypeError):
        raise damaged(path, "cannot be read") from None
    if version > FORMAT:
        raise InputError(
            f"{path} was saved by a newer hedgerow, in format {version}; this one reads format "
            f"{FORMAT}. Upgrade hedgerow."
        )
    if not is_whole:
        raise damaged(path, "does not match its checksum")
    return document["content"]


def sync_folder(path: Path) -> None:
    """Make the names in a folder durable. Windows cannot open a folder, and journals them."""
    if os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with _naming(path):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def understanding(path: Path) -> Iterator[None]:
    """For a file that is whole, and may still hold what this version does not expect."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} holds something that this version of hedgerow cannot use ({error!r}). "
            "Upgrade hedgerow, or restore the state from a backup."
        ) from None


def _checksum(content: Any) -> str:
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return xxhash.xxh3_64_hexdigest(text.encode())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
