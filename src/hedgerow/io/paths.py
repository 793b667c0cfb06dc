"""Tables, reports and compressed files are on this machine. A URL names none of them."""

import os
import re
from pathlib import Path

from hedgerow.errors import InputError


def local_path(name: str | os.PathLike[str]) -> Path:
    # One slash, since a Path has already turned s3://bucket into s3:/bucket.
    if re.match(r"[A-Za-z][A-Za-z0-9+.:-]+:[/\\]", os.fspath(name)):
        raise InputError(
            f"{name} is a URL. Name a file on this machine, and copy it there or from there."
        )
    return Path(name).expanduser()
