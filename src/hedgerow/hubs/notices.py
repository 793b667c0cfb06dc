"""What was not used, in a line for each reason. Whatever is counted is a whole forecast."""

from collections import Counter
from collections.abc import Collection

import polars as pl

from hedgerow.hubs.files import Fault
from hedgerow.panel.summary import few
from hedgerow.result import Result

_MOST_NAMED = 4


def on_faults(faults: Collection[Fault], due: str | None = None) -> list[str]:
    """The reasons that hold in the round that is `due` come first, and name all its models."""
    by_reason: dict[str, list[Fault]] = {}
    for fault in sorted(faults, key=lambda fault: (fault.round != due, fault.reason)):
        by_reason.setdefault(fault.reason, []).append(fault)
    lines = []
    for reason, own in by_reason.items():
        rounds = sorted({fault.round for fault in own})
        when = rounds[0] if len(rounds) == 1 else counted(len(rounds), "round")
        lost: Counter[str] = Counter()
        for fault in own:
            lost[fault.model] += fault.forecasts
        what = counted(lost.total(), "forecast") if lost.total() else counted(len(own), "file")
        now = ", ".join(sorted(fault.model for fault in own if fault.round == due))
        if rounds == [due]:
            lines.append(f"A model sleeps where {reason}: {what} in this round, of {now}.")
        else:
            line = f"A model sleeps where {reason}: {what} in {when}, of {_most_often(lost)}."
            lines.append(f"{line} In this round: {now}." if now else line)
    return lines


def on_backtest(backtest: Result) -> list[str]:
    """Its alerts, and in place of those on wild values, all that its rule set aside."""
    summary, aside = backtest.summary, backtest.set_aside
    lines = [
        f"Over all rounds: {alert}" for alert in summary.alerts if alert.kind not in ("wild", "odd")
    ]
    is_outcome = pl.col("column") == "y"
    forecasts = aside.filter(~is_outcome).unique(["unique_id", "ds", "cutoff", "column"])
    if models := Counter(forecasts["column"]):
        lines.append(
            f"The rule set aside {counted(models.total(), 'forecast')}, wholly or in part, as far "
            f"from the other models, of {_most_often(models)}."
        )
    outcomes = aside.filter(is_outcome).unique(["unique_id", "ds", "reason"]).sort("reason")
    for (reason,), own in outcomes.partition_by("reason", as_dict=True).items():
        series = _most_often(Counter(own["unique_id"]))
        lines.append(f"The rule set aside {counted(len(own), 'outcome')} as {reason}, in {series}.")
    return lines


def _most_often(counts: Counter[str]) -> str:
    return few(tuple(sorted(counts, key=lambda name: (-counts[name], name))), _MOST_NAMED)


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
