"""What one run did."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import polars as pl

from hedgerow.panel.keys import NO_KEY


@dataclass(frozen=True)
class Alert:
    """Something in a run's input that a person should look at.

    Attributes:
        kind: One of the kinds that the manual lists, and that `fail_on` takes.
        message: What was found, in a sentence.
        stops: Whether the whole file looks wrong, so that the run goes on only if it is accepted.
        model: The model that it is about, if any.
        series: The first few of the series that it is about.
    """

    kind: str
    message: str
    stops: bool = False
    model: str | None = None
    series: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, repr=False)
class Summary:
    """What one run did. Counts are of forecasts, so each quantile level counts.

    Attributes:
        issued: Forecasts made in this run.
        unanswered: Those of them that are empty, because no model had a forecast.
        learned: Forecasts, of this run or an earlier one, whose outcome was learned.
        pending: Forecasts that wait for an outcome, or for the time at which it is known.
        expired: Forecasts that stopped waiting.
        revised: Outcomes that came again with another value, after they were known. Scores take
            the latest value, and learning what it learned, until a rebuild.
        unmatched: New actuals of series that were never forecast, perhaps misspelt.
        experts: The models in this run's table.
        new_experts: Models that gave their first forecast.
        absent_experts: Models that gave forecasts before, and none in this run.
        new_series: Series seen for the first time.
        absent_series: Series seen before, and not in this run.
        ignored_columns: Columns that were taken neither for a key nor for a model.
        repeated: Forecasts that an earlier run issued, and that came back as they were stored.
        left_out: For each model, how many of its forecasts `auto` left out for being wild.
        doubted: Forecasts whose outcome `auto` did not learn, as no model came near it.
        alerts: What looks wrong in the input.
    """

    issued: int = 0
    unanswered: int = 0
    learned: int = 0
    pending: int = 0
    expired: int = 0
    revised: int = 0
    unmatched: int = 0
    experts: tuple[str, ...] = ()
    new_experts: tuple[str, ...] = ()
    absent_experts: tuple[str, ...] = ()
    new_series: tuple[Any, ...] = ()
    absent_series: tuple[Any, ...] = ()
    ignored_columns: tuple[str, ...] = ()
    repeated: int = 0
    alerts: tuple[Alert, ...] = ()
    left_out: Mapping[str, int] = field(default_factory=dict)
    doubted: int = 0

    def plus(self, *others: "Summary") -> "Summary":
        """The summary of several parts of one run, such as its shards."""
        total: dict[str, Any] = {}
        for name, own in vars(self).items():
            each = [own, *(getattr(other, name) for other in others)]
            if isinstance(own, int) or name == "alerts":  # which are the same in every part
                total[name] = sum(each) if isinstance(own, int) else own
            elif name == "left_out":
                total[name] = dict(sorted(sum(map(Counter, each), Counter()).items()))
            elif name == "absent_experts":
                total[name] = tuple(sorted(set(own).intersection(*each)))
            else:
                total[name] = tuple(sorted(set().union(*each))) if others else own
        return Summary(**total)

    def with_screened(self) -> "Summary":
        """With alerts for what was left out or doubted, which is known only once all has played."""
        alerts, named = [], {alert.model for alert in self.alerts if alert.kind == "wild"}
        wild = [each for each in Counter(self.left_out).most_common() if each[0] not in named]
        if wild:
            counts = few(tuple(f"{name!r} ({count:,})" for name, count in wild))
            message = f"Forecasts far from all the others were left out: {counts}."
            alerts.append(Alert("wild", message, model=wild[0][0]))
        if self.doubted:
            message = f"Outcomes far from every model were not learned ({self.doubted:,})."
            alerts.append(Alert("odd", message))
        return replace(self, alerts=(*self.alerts, *alerts))

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"alerts": [asdict(alert) for alert in self.alerts]}

    def __repr__(self) -> str:
        lines = [
            f"Forecasts: {self.issued:,} issued, {self.learned:,} learned from, "
            f"{self.pending:,} pending"
        ]
        counts = {
            "Issued before, and returned as stored": self.repeated,
            "Empty, as no model had a forecast": self.unanswered,
            "Expired": self.expired,
            "Revised outcomes": self.revised,
            "Actuals of unknown series": self.unmatched,
        }
        names = {
            "Models": self.experts,
            "New models": self.new_experts if self.new_experts != self.experts else (),
            "Absent models": self.absent_experts,
            "New series": self.new_series,
            "Absent series": self.absent_series,
            "Ignored columns": self.ignored_columns,
        }
        lines += [f"{label}: {count:,}" for label, count in counts.items() if count]
        lines += [f"{label}: {few(each)}" for label, each in names.items() if each]
        return "\n".join(lines + [f"Alert ({alert.kind}): {alert}" for alert in self.alerts])


def series_names(series: pl.DataFrame) -> tuple[Any, ...]:
    if NO_KEY in series or series.is_empty():
        return ()
    return tuple(series.rows() if series.width > 1 else series.to_series().to_list())


def few(names: tuple[Any, ...], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(str(name) or '""' for name in names[:most]) + more
