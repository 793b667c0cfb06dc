"""`hedgerow demo`: a backtest of the bundled electricity forecasts."""

from typing import Annotated

from hedgerow.cli.console import say, working
from hedgerow.cli.options import option
from hedgerow.cli.scores import score_table


def command(
    data: Annotated[str | None, option("FILE", "Write the demo's input, as an example.")] = None,
) -> None:
    """Combine six real forecasts of electricity demand."""
    from hedgerow.combiner import Combiner
    from hedgerow.tables.demo import CREDIT, demo_table

    table, aside = demo_table(), data == "-"
    if data is not None:
        from hedgerow.tables.files import write_table

        write_table(table, data)
    say("Day-ahead forecasts of half-hourly electricity demand in England and Wales, 2000.", aside)
    say(f"Demand from {CREDIT}.\n", aside)
    with working("Combining") as progress:
        result = Combiner().run(table, progress=progress)
    say(f"{result.summary}\n\n{score_table(result)}\n", aside)
    say("The loss is the mean squared error. Each day was combined from earlier days alone.", aside)
    say(
        "Try your own: hedgerow backtest FILE. For an example: hedgerow demo --data demo.csv", aside
    )
