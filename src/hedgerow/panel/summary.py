"""What one run did."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, repr=False)
class Summary:
    """What one run did. Counts are of forecasts, so each quantile level counts.

    Attributes:
        issued: Forecasts made in this run.
        unanswered: Those of them that are empty, because no expert was awake.
        learned: Forecasts, of this run or an earlier one, whose outcome was learned.
        pending: Forecasts that wait for an outcome, or for the time at which it is known.
        expired: Forecasts that stopped waiting.
        revised: Outcomes that came again with another value. Scores take the latest value, and
            learning the first, until a rebuild.
        unmatched: Current actuals of series that were never forecast, perhaps misspelt.
        experts: The models in this run's table.
        new_experts: Models that gave their first forecast.
        absent_experts: Models that gave forecasts before, and none in this run.
        new_series: Series seen for the first time.
        absent_series: Series seen before, and not in this run.
        ignored_columns: Columns that were taken neither for a key nor for a model.
        repeated: Forecasts that an earlier run issued, and that came back as they were stored.
    """

    issued: int
    unanswered: int
    learned: int
    pending: int
    expired: int
    revised: int
    unmatched: int
    experts: tuple[str, ...]
    new_experts: tuple[str, ...]
    absent_experts: tuple[str, ...]
    new_series: tuple[Any, ...]
    absent_series: tuple[Any, ...]
    ignored_columns: tuple[str, ...]
    repeated: int = 0

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        lines = [
            f"Forecasts: {self.issued:,} issued, {self.learned:,} learned from, "
            f"{self.pending:,} pending"
        ]
        counts = {
            "Issued before, and returned as stored": self.repeated,
            "Empty, as no expert was awake": self.unanswered,
            "Expired": self.expired,
            "Revised outcomes": self.revised,
            "Actuals of unknown series": self.unmatched,
        }
        names = {
            "Experts": self.experts,
            "New experts": self.new_experts if self.new_experts != self.experts else (),
            "Absent experts": self.absent_experts,
            "New series": self.new_series,
            "Absent series": self.absent_series,
            "Ignored columns": self.ignored_columns,
        }
        lines += [f"{label}: {count:,}" for label, count in counts.items() if count]
        lines += [f"{label}: {few(each)}" for label, each in names.items() if each]
        return "\n".join(lines)


def few(names: tuple[Any, ...], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(str(name) or '""' for name in names[:most]) + more
