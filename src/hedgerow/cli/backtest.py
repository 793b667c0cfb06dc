"""`hedgerow backtest`: replay a file of past forecasts."""

from pathlib import Path
from typing import Annotated

import typer

from hedgerow.cli.console import rows_from_zero, say, working
from hedgerow.cli.options import CombinerOptions, FileOptions, Output, option, with_option_groups
from hedgerow.cli.scores import score_table
from hedgerow.errors import InputError


@with_option_groups
def command(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="CSV, TSV, Parquet or xlsx; - for standard input."),
    ],
    *,
    output: Output = None,
    weights: Annotated[str | None, option("FILE", "Write each row's weights.")] = None,
    actuals: Annotated[str | None, option("FILE", "Outcomes, if FILE lacks them.")] = None,
    cutoff: Annotated[str | None, option("TIME", "One cutoff for all rows.")] = None,
    options: CombinerOptions,
    files: FileOptions,
) -> None:
    """Combine past forecasts, and score the result.

    Each forecast uses only the outcomes that were known by its cutoff.
    """
    from hedgerow.combiner import Combiner
    from hedgerow.tables.files import write_tables
    from hedgerow.tables.frames import require

    check_paths(inputs=[file, actuals], outputs=[output, weights])
    combiner = Combiner(**options.given())
    settings = combiner.settings
    table = files.read_forecasts(file, settings)
    if table.is_empty():
        raise InputError(f"{file} has a header but no rows.")
    require(table, settings.time_col, "time_col")
    if actuals is None:
        require(table, settings.target_col, "target_col")
    outcomes = None if actuals is None else files.read_actuals(actuals, settings)

    with rows_from_zero(), working("Combining") as progress:
        result = combiner.run(table, outcomes, cutoff, progress=progress)
    with working("Scoring"):
        scores = score_table(result)
    tables = {output: result.forecasts} if output else {}
    tables |= {weights: result.weights} if weights else {}
    with working("Writing"):
        write_tables(tables)

    aside = "-" in tables
    say(f"{result.summary}\n\n{scores}", aside)
    if written := [name for name in tables if name != "-"]:
        say(f"\nWrote {' and '.join(written)}", aside)


def check_paths(inputs: list[str | None], outputs: list[str | None]) -> None:
    """Refuse, before any work, a table that cannot be written or would replace another file."""
    from hedgerow.tables.files import check_destination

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
