import io
from typing import NamedTuple

import pytest

from hedgerow.cli import main


class Exit(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def hedgerow(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Exit(stop.value.code or 0, *capsys.readouterr())

    return run
