"""Whether a command can write what it was asked to, found out before any work."""

from pathlib import Path
from typing import Any

from hedgerow.errors import InputError


def check_output(table: Any, output: str | None) -> None:
    """Refuse, before the work starts, a column that the output cannot hold."""
    from hedgerow.io.files import check_columns

    if table is not None and output is not None:
        check_columns(table, output)


def check_paths(inputs: list[str | None], outputs: list[str | None]) -> None:
    """Refuse, before any work, a table that cannot be written or would replace another file."""
    from hedgerow.io.files import check_destination

    if inputs.count("-") > 1 or outputs.count("-") > 1:
        raise InputError("Only one input and one output can be -. Name a file for the other.")
    taken = {
        Path(name).expanduser().resolve() for name in inputs if name not in (None, "-") and name
    }
    for name in outputs:
        if name is None or name == "-":
            continue
        check_destination(name)
        path = Path(name).expanduser().resolve()
        if path in taken:
            raise InputError(f"{name} is named twice, and would be overwritten. Use another name.")
        taken.add(path)
