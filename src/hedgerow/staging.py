"""Replace a file whole or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hedgerow.errors import InputError

Destination = str | os.PathLike[str]


def as_url(destination: Destination) -> str | None:
    """None for a local path. A `Path` has lost one slash of its URL, which this puts back."""
    text = destination.as_posix() if isinstance(destination, Path) else str(destination)
    match = re.fullmatch(r"([A-Za-z][\w+.:-]+):/(.*)", text)
    return f"{match[1]}://{match[2].removeprefix('/')}" if match else None


def local_path(name: Destination) -> Path:
    """Tables, reports and compressed files are on this machine. A URL names none of them."""
    if url := as_url(name):
        raise InputError(
            f"{url} is a URL. Name a file on this machine, and copy it there or from there."
        )
    return Path(name).expanduser()


@contextmanager
def staged(destination: Destination, tag: str = "") -> Iterator[Path]:
    """A path to write to, which takes the destination's place if the block ends without error."""
    named = local_path(destination)
    if named.exists() and not named.is_file():
        yield named  # A pipe or a device must be written to, not replaced.
        return
    target = named.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=f".hedgerow-{tag}", dir=target.parent) as folder:
            path = Path(folder, named.name)
            yield path
            if target.exists():
                shutil.copymode(target, path)
            path.replace(target)
    except OSError as error:
        if error.filename is not None and ".hedgerow-" not in str(error.filename):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(destination)) from error
