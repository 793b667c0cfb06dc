"""`hedgerow backtest --memory`: Parquet data that need not fit in memory."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from hedgerow.cli.console import rows_from_zero, say, working
from hedgerow.cli.options import CombinerOptions, FileOptions
from hedgerow.cli.scores import score_table
from hedgerow.errors import InputError

FOLDER_MEMORY = "4GB"


def backtest_large(
    file: str,
    actuals: str | None,
    cutoff: Any,
    wanted: dict[str, str | None],
    memory: str | None,
    options: CombinerOptions,
    files: FileOptions,
    refused: dict[str, str | None],
) -> None:
    """`wanted` names the outputs, and `refused` holds the options that need the whole table."""
    from hedgerow.combiner import Combiner
    from hedgerow.result import Result
    from hedgerow.scale.parquet.backtest import backtest_files
    from hedgerow.scale.parquet.budget import parse_memory

    for name, value in (refused | {f"{name}=": v for name, v in vars(files).items()}).items():
        if value is not None:
            raise InputError(f"{name} does not go with --memory or a folder. Leave it out.")
    outputs = {kind: name for kind, name in wanted.items() if name}
    for name in outputs.values():
        if name != "-" and any(_is_inside(name, source) for source in (file, actuals) if source):
            raise InputError(f"{name} would become part of the input. Write it somewhere else.")
    settings, cap = Combiner(**options.given()).settings, parse_memory(memory or FOLDER_MEMORY)
    with rows_from_zero(), working("Combining") as progress:
        summary, scores = backtest_files(
            settings, file, actuals, cutoff, outputs, cap, Result, progress
        )
    aside = "-" in outputs.values()
    say(f"{summary}\n\n{score_table(SimpleNamespace(scores=lambda oracles: scores))}", aside)
    if written := [name for name in outputs.values() if name != "-"]:
        say(f"\nWrote {' and '.join(written)}", aside)


def _is_inside(name: str, folder: str) -> bool:
    return Path(name).expanduser().resolve().is_relative_to(Path(folder).expanduser().resolve())
