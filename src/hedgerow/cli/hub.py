"""`hedgerow hub`: a forecast hub's ensemble for one round."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from hedgerow.cli.console import aligned, say, working
from hedgerow.cli.options import items, option
from hedgerow.cli.report import check_page
from hedgerow.options import DEFAULT_RULE
from hedgerow.staging import local_path, staged

if TYPE_CHECKING:
    from hedgerow.hubs.ensemble import HubResult

MOST_EARLIER_FAULTS = 10
_TITLES = {"wis": "WIS", "log_wis": "log WIS", "brier": "Brier", "mse": "MSE", "mae": "MAE"}


def command(
    folder: Annotated[
        str, typer.Argument(metavar="FOLDER", help="A clone of a hub in the hubverse format.")
    ],
    model: Annotated[str, option("NAME", "The name to submit under, as team-model.")],
    target: Annotated[str | None, option("NAME", "The target, if the hub has several.")] = None,
    round: Annotated[str | None, option("DATE", "The round, if not the latest.")] = None,
    exclude: Annotated[
        list[str] | None, option("MODEL", "A model to compare with, but not to combine.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FOLDER", help="Write here, in place of model-output."
        ),
    ] = None,
    report: Annotated[
        str | None, option("PAGE", "Write an HTML page on whether it helped.")
    ] = None,
    output_type: Annotated[str | None, option("TYPE", "quantile, pmf, mean or median.")] = None,
    observations: Annotated[
        str | None, option("PATH", "A file, folder or pattern to read in place of target-data.")
    ] = None,
    delay: Annotated[
        str | None, option("LENGTH", "When outcomes without vintages are published, as in 4d.")
    ] = None,
    rule: Annotated[str, option("NAME", "How weights are learned.")] = DEFAULT_RULE,
) -> None:
    """Write a forecast hub's ensemble for one round, and score its past rounds.

    Each round uses only the data that were known by its deadline.
    """
    from hedgerow.hubs.ensemble import hub

    home = None if output is None else local_path(output)
    if report is not None:
        check_page(report)
    with working("Reading and combining") as progress:
        result = hub(
            folder,
            model=model,
            target=target,
            round=round,
            exclude=items(exclude),
            output_type=output_type,
            observations=observations,
            delay=delay,
            rule=rule,
            progress=progress,
        )
    with working("Writing"), ExitStack() as pending:
        if report is not None:
            result.report(pending.enter_context(staged(report)))
        path = result.write(home)
    say("\n".join([str(result), *_sleepers(result), *result.notes]))
    say(f"\n{_scores(result)}\n\nWrote {path}" + (f" and {report}" if report else ""))


def _sleepers(result: "HubResult") -> list[str]:
    """Every fault of this round, and the most recent of the others."""
    lines, others = list[str](), dict[tuple[str, str], list[str]]()
    for model, name, reason in result.asleep.sort("round", "model", descending=True).rows():
        if name == result.round:
            lines.insert(0, f"{model} sleeps in this round, wherever {reason}.")
        else:
            others.setdefault((model, reason), []).append(name)
    for (model, reason), names in list(others.items())[:MOST_EARLIER_FAULTS]:
        more = f" and {len(names) - 1} more" * (len(names) > 1)
        lines.append(f"{model} slept in {names[0]}{more}, wherever {reason}.")
    if rest := sorted({model for model, _ in list(others)[MOST_EARLIER_FAULTS:]}):
        lines.append(f"Also asleep at times: {', '.join(rest)}.")
    return lines


def _scores(result: "HubResult") -> str:
    scores = result.scores
    if not scores["forecasts"][0]:
        return "No forecast has an outcome, so there are no scores."
    rows = [["", *map(_title, scores.columns[1:])]]
    rows += [[_cell(*each) for each in row.items()] for row in scores.to_dicts()]
    return f"Scores on the final data:\n{aligned(rows, right=range(1, scores.width))}"


def _title(name: str) -> str:
    if name.startswith("coverage_"):
        return f"in {name.removeprefix('coverage_')}%"
    return "vs median" if name.endswith("_vs_median") else _TITLES.get(name, name.replace("_", " "))


def _cell(name: str, value: object) -> str:
    if not isinstance(value, float):
        return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
    if name.startswith("coverage_"):
        return f"{value:.1%}"
    return f"{value:.3f}" if name.endswith("_vs_median") else f"{value:#.5g}"
