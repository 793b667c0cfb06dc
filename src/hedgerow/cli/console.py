"""What commands show. All is plain text, so that no name from a file is read as markup."""

import json
import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from hedgerow.errors import FILE, InputError

QUIET_SECONDS = 1.5  # Shorter work shows no progress.
SECONDS_BETWEEN_LINES = 10.0  # In a log, where no bar can be redrawn.


def say(text: str = "", aside: bool = False) -> None:
    """Print for people. Pass `aside` when standard output carries data, or for a mere notice."""
    print(printable(text), file=sys.stderr if aside else sys.stdout, flush=True)


def say_json(values: Mapping[str, Any]) -> None:
    say(json.dumps(values, default=str))


def printable(text: str) -> str:
    """Text with control characters spelled out, so that a name cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def aligned(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> str:
    """Rows as lines in columns. Those numbered in `right` are flush right."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if number in right else str.ljust for number in range(len(widths))]
    return "\n".join(
        "  ".join(
            pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)
        ).rstrip()
        for row in cells
    )


@contextmanager
def notices() -> Iterator[None]:
    """Show the library's notices, such as that it is compiling, on standard error."""
    logger, handler = logging.getLogger("hedgerow"), _Notices()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def spelled(error: InputError, flags: Collection[str]) -> str:
    """The message for a command with these `flags`, naming only remedies that it has."""
    if any(row.table != FILE for row in error.rows):
        error.footnote = error.footnote or "Row 0 is the first below the header."
    return error.spelled(partial(as_flag, flags))


def as_flag(flags: Collection[str], option: str, value: str) -> str | None:
    if (flag := f"--{option.replace('_', '-')}") not in flags:
        return None
    value = "" if value == "True" else value if value in ('"."', '","') else value.strip('"')
    return f"{flag} {value}".rstrip()


@contextmanager
def working(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show `label` on standard error if the block takes long. Yields `progress(done, total)`."""
    meter = _Meter(printable(label))
    timer = threading.Timer(QUIET_SECONDS, meter.show)
    timer.start()
    try:
        yield meter.advance
    finally:
        timer.cancel()
        timer.join()
        meter.hide()


class _Notices(logging.Handler):
    """Says each thing once, however many kernels report it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            say(message, aside=True)


class _Meter:
    """A bar on a terminal, and a line now and then anywhere else."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.bar: Any = None
        self.last_line = time.monotonic()

    def show(self) -> None:
        if not sys.stderr.isatty():
            say(f"{self.label}...", aside=True)
            return
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True, markup=False),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(self.label, total=None)
        bar.start()
        self.bar = bar

    def advance(self, done: int, total: int) -> None:
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=done, total=total)
        elif time.monotonic() - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            say(f"{self.label}: {done / max(total, 1):.0%}", aside=True)

    def hide(self) -> None:
        if self.bar is not None:
            self.bar.stop()
