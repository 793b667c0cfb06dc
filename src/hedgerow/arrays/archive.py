"""Stored learners: one NumPy .npz file, with a JSON header and no pickle."""

import io
import json
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.places import FORMAT, locate, refuse_newer
from hedgerow.staging import Destination

_HEADER = "header.json"


def write_archive(
    path: Destination, kind: str, header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    """Replace `path` atomically. The zip format keeps a checksum of every entry."""
    text = json.dumps({"format": FORMAT, "kind": kind, "header": header})
    entries: dict[str, Any] = {_HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **entries)
    locate(path).replace(buffer.getvalue())


def read_archive(path: Destination, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays that `write_archive` stored for this kind of object."""
    content = io.BytesIO(locate(path).read().data)
    try:
        with np.lib.npyio.NpzFile(content, allow_pickle=False) as entries:
            arrays = dict(entries)
        about = json.loads(arrays.pop(_HEADER).tobytes())
        refuse_newer(path, int(about["format"]))
        found, header = about["kind"], about["header"]
    except InputError:
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen types for a damaged file
        raise InputError(
            f"{path} is damaged, or is not a saved {kind} ({error}). Restore it from a backup."
        ) from None
    if found != kind:
        raise InputError(f"{path} holds a {found}, not a {kind}.")
    return header, arrays
