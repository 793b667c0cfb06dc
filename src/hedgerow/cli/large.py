"""`hedgerow backtest --memory`: Parquet data that need not fit in memory."""

from pathlib import Path
from typing import Any

from hedgerow.cli.console import say, working
from hedgerow.cli.options import CombinerOptions, FileOptions, given
from hedgerow.cli.scores import ScoreOptions, is_median_better, score_table
from hedgerow.errors import InputError
from hedgerow.extras import need

FOLDER_MEMORY = "4GB"


def backtest_large(
    file: str,
    actuals: str | None,
    wanted: dict[str, str | None],
    memory: str | None,
    options: CombinerOptions,
    files: FileOptions,
    refused: dict[str, str | None],
    run: dict[str, Any],
    scoring: ScoreOptions,
    final: str | None,
) -> None:
    """`wanted` names the outputs, and `refused` holds the options that need the whole table."""
    need("pyarrow", "arrow", "A folder, or --memory,")
    from hedgerow.combiner import Combiner
    from hedgerow.io.times import scalar
    from hedgerow.panel.read.columns import takes_labels
    from hedgerow.panel.scoring.request import request_for
    from hedgerow.scale.parquet.backtest import backtest_files
    from hedgerow.scale.parquet.budget import parse_memory

    flags = {f"--{name.replace('_', '-')}": value for name, value in vars(files).items()}
    for name, value in (refused | flags).items():
        if value is not None:
            raise InputError(f"{name} does not go with --memory or a folder. Leave it out.")
    outputs = {kind: name for kind, name in wanted.items() if name}
    for name in outputs.values():
        if name != "-" and any(_is_inside(name, source) for source in (file, actuals) if source):
            raise InputError(f"{name} would become part of the input. Write it somewhere else.")
    settings, cap = Combiner(**given(options)).settings, parse_memory(memory or FOLDER_MEMORY)
    run["cutoff"] = None if run["cutoff"] is None else scalar(run["cutoff"], "cutoff")
    request = request_for(settings, **scoring.keywords(final, settings, files))
    is_open = scoring.reference is None and not takes_labels(settings)
    run["request"] = request._replace(or_median=is_open)
    with working("Combining") as progress:
        summary, scores = backtest_files(settings, file, actuals, outputs, cap, progress, **run)
    aside = "-" in outputs.values()
    reference = "median" if is_open and is_median_better(scores.to_dicts()) else scoring.reference
    say(f"{summary}\n\n{score_table(scores, reference)}", aside)
    if written := [name for name in outputs.values() if name != "-"]:
        say(f"\nWrote {' and '.join(written)}", aside)


def _is_inside(name: str, folder: str) -> bool:
    return Path(name).expanduser().resolve().is_relative_to(Path(folder).expanduser().resolve())
