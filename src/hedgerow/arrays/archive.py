"""Stored learners: one NumPy .npz file, with a JSON header and no pickle."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.staging import Destination, staged

FORMAT = 1
_HEADER = "header.json"


def write_archive(
    path: Destination, kind: str, header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    """Replace `path` atomically. The zip format keeps a checksum of every member."""
    text = json.dumps({"format": FORMAT, "kind": kind, "header": header})
    with staged(path) as temporary, temporary.open("wb") as file:
        members: dict[str, Any] = {_HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
        np.savez(file, allow_pickle=False, **members)
        file.flush()
        os.fsync(file.fileno())


def read_archive(path: Destination, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays that `write_archive` stored for this kind of object."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as members:
                arrays = dict(members)
            about = json.loads(arrays.pop(_HEADER).tobytes())
            version, found, header = int(about["format"]), about["kind"], about["header"]
        except Exception as error:  # zipfile and NumPy raise a dozen types for a damaged file
            raise InputError(
                f"{path} is damaged, or is not a saved {kind} ({error}). Restore it from a backup."
            ) from None
    if version > FORMAT:
        raise InputError(f"{path} was saved by a newer hedgerow (format {version}). Upgrade.")
    if found != kind:
        raise InputError(f"{path} holds a {found}, not a {kind}.")
    return header, arrays
