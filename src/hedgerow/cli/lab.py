"""`hedgerow lab`: the classic experiments, as tables."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hedgerow.cli.backtest import check_paths
from hedgerow.cli.console import aligned, say, working
from hedgerow.cli.options import option, parse_choice

if TYPE_CHECKING:
    import polars as pl

command = typer.Typer(
    help="Run the classic experiments of prediction with expert advice.", rich_markup_mode=None
)

_NAMES = (
    "perfect_expert, bernoulli, switching, alternating, opposite_experts, flipflop_1 to "
    "flipflop_4, middle_rate"
)
_SHOWN_ROUNDS, _SURVIVORS = 20, 1024

Data = Annotated[str, typer.Argument(metavar="DATA", help=f"One of {_NAMES}.")]
Rules = Annotated[
    list[str] | None, option("NAME", "A rule to try, as in llr or hedge:eta=0.5. Repeat for more.")
]
Rounds = Annotated[int, typer.Option(metavar="N", help="The length of the game.")]
Repeats = Annotated[int, typer.Option(metavar="N", help="How often random data are drawn.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The seed of random data.")]
Output = Annotated[
    str | None, typer.Option("--output", "-o", metavar="FILE", help="Write every figure.")
]


@command.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        robustness()
        say("\nFor the other experiments: hedgerow lab --help")


@command.command()
def robustness(
    rule: Rules = None,
    data: Annotated[list[str] | None, option("NAME", f"Any of {_NAMES}, adversary.")] = None,
    rounds: Rounds = 10_000,
    repeats: Repeats = 50,
    seed: Seed = 0,
    output: Output = None,
) -> None:
    """The price of robustness: rules by kinds of data (the default)."""
    from hedgerow.lab.robustness import DATA, price_of_robustness

    lengths = (max(rounds // 10, 1), rounds)
    table = _run(output, price_of_robustness, _rules(rule), data or DATA, lengths, repeats, seed)
    lines: dict[str, list[str]] = {}
    for row in table.filter(rounds=rounds).iter_rows(named=True):
        growth = "" if row["growth"] is None else f" ({round(row['growth'], 1) + 0.0:.1f})"
        lines.setdefault(row["rule"], [row["rule"]]).append(f"{row['regret']:.1f}{growth}")
    header = ["rule", *table["data"].unique(maintain_order=True)]
    caption = (
        f"Regret after {rounds:,} rounds. In brackets, the power of the rounds with which it grew\n"
        f"since {lengths[0]:,}: 0 is bounded, 0.5 a square root, 1 linear."
    )
    _show(table, output, caption, [header, *lines.values()])


@command.command()
def rates(
    data: Data = "middle_rate", rounds: Rounds = 50_000, seed: Seed = 0, output: Output = None
) -> None:
    """Hedge's regret against its learning rate."""
    from hedgerow import lab

    table = _run(output, lab.regret_by_rate, lab.sequence(data, rounds, seed))
    _show(table, output, f"Hedge on {data}, after {rounds:,} rounds.", _cells(table))


@command.command()
def gap(
    data: Data = "switching",
    rate: Annotated[float, typer.Option(metavar="ETA", help="From 0 to inf.")] = 0.02,
    rounds: Rounds = 2000,
    seed: Seed = 0,
    output: Output = None,
) -> None:
    """Regret over time, beside the mixability gap."""
    from hedgerow import lab

    table = _run(output, lab.regret_over_time, lab.sequence(data, rounds, seed), rate)
    step = max(rounds // _SHOWN_ROUNDS, 1)
    caption = f"Hedge at rate {rate:g} on {data}. Regret can fall; the gap below it cannot."
    _show(table, output, caption, _cells(table.gather_every(step, (rounds - 1) % step)))


@command.command()
def bounds(
    rule: Rules = None,
    rounds: Rounds = 1000,
    repeats: Repeats = 400,
    seed: Seed = 0,
    output: Output = None,
) -> None:
    """The two lower bounds, which a fair coin forces."""
    from hedgerow import lab

    table = _run(output, lab.lower_bounds, _rules(rule), rounds, _SURVIVORS, repeats, seed)
    caption = (
        f"Mean regret in {repeats:,} games. A fair coin halves the survivors of {_SURVIVORS:,} "
        f"experts,\nor picks which of two experts errs for {rounds:,} rounds."
    )
    _show(table, output, caption, _cells(table))


def _rules(names: list[str] | None) -> dict[str, Any] | None:
    from hedgerow.lab.robustness import RULES

    if not names:
        return None
    return {name: RULES.get(name) or parse_choice("rule", name) for name in names}


def _run(output: str | None, experiment: Callable[..., Any], *arguments: Any) -> "pl.DataFrame":
    check_paths(inputs=[], outputs=[output])
    with working("Playing"):
        return experiment(*arguments)


def _cells(table: "pl.DataFrame") -> list[list[str]]:
    def text(column: str, value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.3g}" if column == "rate" else f"{value:.2f}"
        return "yes" if value is True else str(value or "")

    rows = ([text(*cell) for cell in row.items()] for row in table.iter_rows(named=True))
    return [table.columns, *rows]


def _show(table: "pl.DataFrame", output: str | None, caption: str, cells: list[list[str]]) -> None:
    if output is not None:
        from hedgerow.io.files import write_table

        write_table(table, output)
    figures = [number for number, name in enumerate(cells[0]) if name not in ("rule", "data")]
    say(f"{caption}\n\n{aligned(cells, figures)}", aside=output == "-")
