"""Where a combiner stands, found without reading its log."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from hedgerow.history.log import CUTOFFS, OUTCOMES, Ledger
from hedgerow.history.recording import UNLEARNED
from hedgerow.io import times
from hedgerow.options import Settings
from hedgerow.panel.state import State
from hedgerow.panel.summary import few


@dataclass(frozen=True, repr=False)
class Status:
    """Where a combiner stands. Counts are over all its runs, and times are text.

    Attributes:
        options: The rule, the loss and every other option that is not at its default.
        runs: Runs and rebuilds that changed anything.
        latest_cutoff: The latest cutoff of any run.
        latest_outcome: The latest time that has an outcome.
        series: How many series were ever forecast.
        experts: The models that ever had a column.
        issued, learned, pending, expired, revised: As in a run's summary.
        overdue: Pending forecasts whose time has passed, and that have no outcome.
        oldest_overdue: The earliest of their times.
        unlearned_revisions: Revisions since the last rebuild.
    """

    options: dict[str, Any]
    runs: int = 0
    latest_cutoff: str | None = None
    latest_outcome: str | None = None
    series: int = 0
    experts: tuple[str, ...] = ()
    issued: int = 0
    learned: int = 0
    pending: int = 0
    expired: int = 0
    revised: int = 0
    overdue: int = 0
    oldest_overdue: str | None = None
    unlearned_revisions: int = 0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        lines = {
            "Options": ", ".join(f"{name}={value}" for name, value in self.options.items()),
            "Runs": f"{self.runs:,}",
            "Latest cutoff": self.latest_cutoff,
            "Latest outcome": self.latest_outcome,
            "Series": f"{self.series:,}",
            "Experts": few(self.experts),
            "Forecasts": f"{self.issued:,} issued, {self.learned:,} learned from, "
            f"{self.pending:,} pending, {self.expired:,} expired",
            "Past their time, with no outcome": self.overdue
            and f"{self.overdue:,}, the oldest for {self.oldest_overdue}",
            "Revised outcomes": self.revised
            and f"{self.revised:,}, of which {self.unlearned_revisions:,} since the last rebuild",
        }
        return "\n".join(f"{label}: {text}" for label, text in lines.items() if text)


def status(ledger: Ledger) -> Status:
    head, state, options = ledger.log.head, ledger.state, _options(ledger.settings)
    if head is None:
        return Status(options)
    zone = next(entry.note.zone for entry in ledger.log if entry.note.has_forecasts)

    def show(tick: int | None) -> str | None:
        return None if tick is None else times.show(tick, head.time_kind, zone)

    timelines = [track.pending.timeline for track in state.tracks.values() if track.pending]
    overdue = np.concatenate(
        [
            each.time[np.isnan(each.outcome) & (each.time <= head.reach[CUTOFFS])]
            for each in timelines
        ]
    )
    return Status(
        options,
        runs=head.number,
        latest_cutoff=show(head.reach[CUTOFFS]),
        latest_outcome=show(head.reach.get(OUTCOMES)),
        series=max(len(track.last_cutoff) for track in state.tracks.values()),
        experts=tuple(sorted(state.experts)),
        issued=head.totals["issued"],
        learned=head.totals["learned"],
        pending=pending_count(state),
        expired=head.totals["expired"],
        revised=head.totals["revised"],
        overdue=len(overdue),
        oldest_overdue=show(int(overdue.min()) if len(overdue) else None),
        unlearned_revisions=head.totals[UNLEARNED],
    )


def pending_count(state: State) -> int:
    return sum(len(t.pending.issued.forecast) for t in state.tracks.values() if t.pending)


def _options(settings: Settings) -> dict[str, Any]:
    defaults = Settings()
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    chosen = {name: str(values.pop(name)) for name in ("rule", "loss")}
    return chosen | {name: v for name, v in values.items() if v != getattr(defaults, name)}
