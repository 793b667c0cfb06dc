"""What `hub` returns: a round's submission for one target or several, and how it has done."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import polars as pl

from hedgerow.errors import InputError
from hedgerow.hubs import submission
from hedgerow.hubs.notices import counted, on_faults
from hedgerow.hubs.scores import MEDIAN
from hedgerow.hubs.target import Combined
from hedgerow.panel.summary import few
from hedgerow.result import Result
from hedgerow.staging import Destination, local_path


@dataclass(frozen=True, eq=False, repr=False)
class HubResult:
    """One round's submission, and how its method has done in the rounds up to it.

    With several targets, `scores` and `comparison` also have the column `target`.
    """

    model: str
    _parts: tuple[Combined, ...]
    _remarks: tuple[str, ...]
    _folder: Path

    @property
    def targets(self) -> dict[str, "HubResult"]:
        """Each target's own result."""
        return {
            str(part.question.target): replace(self, _parts=(part,), _remarks=())
            for part in self._parts
        }

    @property
    def round(self) -> str:
        """The round that the submission is for."""
        return self._parts[0].due.id

    @property
    def cutoff(self) -> date:
        """The last day whose data were used."""
        return max(part.due.cutoff for part in self._parts)

    @property
    def models(self) -> tuple[str, ...]:
        """The models that were combined in this round."""
        return tuple(sorted({name for part in self._parts for name in part.models}))

    @property
    def submission(self) -> pl.DataFrame:
        """The rows to submit, in the hub's columns and types."""
        return pl.concat((part.submission for part in self._parts), how="diagonal")

    @property
    def comparison(self) -> pl.DataFrame:
        """The combination `against` the median, the mean and each excluded model.

        A row is for a `season` or `"all"`, and a `measure`. It has the number of `forecasts` that
        both made, the mean of `ours` and of `theirs` on those, and their `ratio`, with a 95%
        interval from `low` to `high`.
        """
        return self._stacked([part.comparison for part in self._parts])

    @property
    def scores(self) -> pl.DataFrame:
        """A row for the combination, the median and each excluded model; for a pmf, also the mean.

        Each is over that model's own forecasts, so compare two of them in `comparison`.
        """
        return self._stacked([part.scores for part in self._parts])

    @property
    def asleep(self) -> pl.DataFrame:
        """The `model`, `round` and `reason` of each fault that put a model to sleep."""
        rows = sorted({fault[:3] for part in self._parts for fault in part.faults})
        schema = dict.fromkeys(("model", "round", "reason"), pl.String)
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def notes(self) -> tuple[str, ...]:
        """What else a person should know, in sentences."""
        own = (
            f"{part.question.target}: {note}" if len(self._parts) > 1 else note
            for part in self._parts
            for note in part.notes
        )
        return (*own, *self._remarks)

    @property
    def backtest(self) -> Result | None:
        """The run over all rounds, with its weights. None for a target without dates."""
        return self._only("backtest").backtest

    def write(self, folder: Destination | None = None) -> Path:
        """Write `folder/MODEL/ROUND-MODEL.csv`, by default in the hub, and return that path.

        The file keeps its rows of other targets and output types.
        """
        first, home = self._parts[0], self._folder if folder is None else local_path(folder)
        path = submission.file_of(home, self.model, self.round, first.due.rules.formats)
        keys = dict.fromkeys(name for part in self._parts for name in part.question.keys)
        submission.write({path: self.submission}, list(keys), first.question.kinds)
        return path

    def report(self, path: Destination) -> Path:
        """Write one target's page on whether combining helped, judged on the final data."""
        from hedgerow.report.page import write_report

        part = self._only("report")
        if part.judged is None:
            raise InputError("Nothing was learned for this target, so there is no report to make.")
        title, outcomes = f"{self.model}: {part.question.target}", "Scored against the final data."
        return write_report(part.judged, path, reference=MEDIAN, title=title, outcomes=outcomes)

    def __repr__(self) -> str:
        return "\n".join(
            f"{part.question.target} ({part.question.output_type}), round {part.due.id}, "
            f"with the data known by {part.due.cutoff}\n"
            f"Combined {counted(len(part.models), 'model')}: {few(part.models)}"
            for part in self._parts
        )

    def _only(self, wanted: str) -> Combined:
        if len(self._parts) > 1:
            raise InputError(
                f"Each target has its own {wanted}, as in "
                f"result.targets[{self._parts[0].question.target!r}].{wanted}."
            )
        return self._parts[0]

    def _stacked(self, tables: list[pl.DataFrame]) -> pl.DataFrame:
        if len(tables) == 1:
            return tables[0]
        named = zip(self.targets, tables, strict=True)
        labelled = (table.select(pl.lit(name).alias("target"), pl.all()) for name, table in named)
        return pl.concat(labelled, how="diagonal")


def notices(result: HubResult) -> tuple[list[str], dict[str, list[str]]]:
    """For a terminal: the lines that hold for every target, and each target's other lines."""
    lines = {
        str(part.question.target): [*on_faults(part.faults, part.due.id), *part.notes]
        for part in result._parts
    }
    shared = [line for line in next(iter(lines.values())) if all(line in o for o in lines.values())]
    own = {name: [line for line in each if line not in shared] for name, each in lines.items()}
    return [*shared, *result._remarks], own
