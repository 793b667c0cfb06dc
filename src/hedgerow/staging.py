"""Replace a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Destination = str | os.PathLike[str]


@contextmanager
def staged(destination: Destination) -> Iterator[Path]:
    """A path to write to, which takes the destination's place if the block ends without error."""
    named = Path(destination).expanduser()
    if named.exists() and not named.is_file():
        yield named  # A pipe or a device must be written to, not replaced.
        return
    target = named.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".hedgerow-", dir=target.parent) as folder:
            path = Path(folder, named.name)
            yield path
            if target.exists():
                shutil.copymode(target, path)
            path.replace(target)
    except OSError as error:
        if error.filename is not None and ".hedgerow-" not in str(error.filename):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(destination)) from error
