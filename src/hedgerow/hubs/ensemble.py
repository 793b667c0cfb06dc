"""`hub`: replay a hub's rounds up to one of them, and make that round's submission."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hedgerow.combiner import Combiner
from hedgerow.errors import AlertError, InputError
from hedgerow.evaluation.baselines import baseline_forecasts
from hedgerow.hubs import submission
from hedgerow.hubs.config import Question, output_folder, read_question
from hedgerow.hubs.files import ROUND, Fault, Progress
from hedgerow.hubs.forecasts import DAY, Forecasts
from hedgerow.hubs.observations import observe
from hedgerow.hubs.reading import read_hub
from hedgerow.hubs.scores import MEDIAN, score
from hedgerow.hubs.sources import sources_in
from hedgerow.hubs.timing import as_known_then, cutoffs_of, latest
from hedgerow.io.forks import refuse_fork
from hedgerow.options import COMBINED, DEFAULT_RULE, as_names
from hedgerow.panel.answers import column
from hedgerow.panel.scoring.view import View
from hedgerow.panel.summary import few
from hedgerow.result import Result
from hedgerow.staging import Destination, local_path

_WILD = 10  # times further from the last outcome than another model
_OVERDUE = timedelta(weeks=4)


@dataclass(frozen=True, eq=False, repr=False)
class HubResult:
    """One round's submission, and how its method has done in the rounds up to it.

    Attributes:
        cutoff: The last day whose data were used.
        models: The models that were combined in this round.
        submission: The rows to submit, in the hub's columns and types.
        scores: A row for the combination, the models' median and each excluded model; for a pmf,
            also for the models' mean.
        asleep: The `model`, `round` and `reason` of each fault that put a model to sleep.
        notes: What else a person should know, in sentences.
        backtest: The run over all rounds, with its weights; None for a target without dates.
    """

    model: str
    round: str
    cutoff: date
    models: tuple[str, ...]
    submission: pl.DataFrame
    scores: pl.DataFrame
    asleep: pl.DataFrame
    notes: tuple[str, ...]
    backtest: Result | None
    _question: Question
    _folder: Path
    _final: dict[str, pl.Series]

    def write(self, folder: Destination | None = None) -> Path:
        """Write `folder/MODEL/ROUND-MODEL.csv`, by default in the hub, and return that path.

        The file keeps its rows of other targets and output types.
        """
        question, home = self._question, self._folder if folder is None else local_path(folder)
        formats = question.rounds[self.round].rules.formats
        path = submission.file_of(home, self.model, self.round, formats)
        submission.write({path: self.submission}, list(question.keys), question.kinds)
        return path

    def report(self, path: Destination) -> Path:
        """Write the page on whether combining helped, judged on the final data."""
        from hedgerow.report.page import write_report

        if self.backtest is None:
            raise InputError("Nothing was learned for this target, so there is no report to make.")
        final: Any = self._final
        view: View = replace(self.backtest.view, early=None, **final)
        title = f"{self.model}: {self._question.target}"
        return write_report(view, path, title=title, outcomes="Scored against the final data.")

    def __repr__(self) -> str:
        return (
            f"{self._question.target} ({self._question.output_type}), round {self.round}, "
            f"with the data known by {self.cutoff}\n"
            f"Combined {len(self.models)} models: {few(self.models)}"
        )


def hub(
    folder: Destination,
    *,
    model: str,
    target: str | None = None,
    round: str | date | None = None,
    exclude: str | Sequence[str] = (),
    output_type: str | None = None,
    observations: Any = None,
    delay: Any = None,
    rule: Any = DEFAULT_RULE,
    progress: Progress | None = None,
) -> HubResult:
    """Combine a hubverse hub's models for one round. Nothing is written until `.write()`.

    Args:
        folder: The hub's top folder, which holds `hub-config`.
        model: The name to submit under, as `team-model`. Its own files are not read.
        target: One of the hub's targets. Needed if it has several.
        round: The round to submit for. By default, the latest that has a forecast.
        exclude: Models to score beside the combination, but not to combine.
        output_type: By default the first of quantile, pmf, mean and median that the target takes.
        observations: A file, folder, pattern or table to take in place of `target-data`.
        delay: How long after its date an outcome is published, if the data do not say.
        rule: How weights are learned.
        progress: Called as `progress(done, total)` while the files are read.
    """
    refuse_fork()
    submission.check_model(model)
    root, excluded = local_path(folder), set(as_names(exclude)) - {model}
    question = read_question(root, target, output_type)
    Combiner(rule, delay=delay)  # A wrong rule or delay is refused before any reading.
    everyone, name, notes = read_hub(root, question, model, excluded, round, progress)
    due, eligible = question.rounds[name], everyone.of(set(everyone.models) - excluded)
    mean, median = _averages(eligible.values)
    combined, final = median.copy(), np.full(len(median), np.nan)
    cells, backtest = np.zeros(median.shape, bool), None
    if eligible.tasks[DAY].count():
        sources = sources_in(root / "target-data" if observations is None else observations)
        eligible, versions, remarks = observe(eligible, sources, observations is not None)
        keys = _keys(eligible, as_known_then(eligible, versions, delay))
        # Teams had seen these outcomes, so their rows test nobody, and must not use them either.
        is_open = keys["ds"].is_not_null() & (keys["known"] > keys["cutoff"]).fill_null(True)
        outcomes = latest(versions, len(median))["y"]
        final = outcomes.set(~is_open, None).to_numpy()
        notes += remarks + _unlearned(
            keys.with_columns(eligible.names(False)), outcomes, due.cutoff
        )
        cells = _learnable(eligible, is_open.to_numpy())
        if question.output_type != "pmf":
            closed = ~is_open.to_numpy()
            combined[closed] = _averages(_without_wild(eligible.values[:, closed], keys, closed))[1]
        if cells.any():
            backtest = _backtest(eligible, keys, cells, rule)
            combined[cells] = backtest.forecasts[COMBINED].to_numpy()
            _widen_ends(eligible, combined)
    if backtest is None or not backtest.summary.learned:
        notes.append("No outcome was known by the cutoff, so nothing has been learned.")
    notes += [f"Over all rounds: {each}" for each in (backtest.summary.alerts if backtest else ())]

    present = eligible.take((eligible.tasks[ROUND] == name).to_numpy()).of(eligible.models)
    combined = submission.conform(eligible, combined)
    rows, gaps = submission.build(eligible, combined, due)
    rivals = {model: combined, MEDIAN: submission.conform(eligible, median)}
    if question.output_type == "pmf":  # Hubs average probabilities, which is harder to beat.
        rivals["mean"] = submission.conform(eligible, mean)
    rivals |= {n: v for n, v in zip(everyone.models, everyone.values, strict=True) if n in excluded}
    return HubResult(
        model=model,
        round=name,
        cutoff=due.cutoff,
        models=tuple(present.models),
        submission=rows,
        scores=score(eligible, rivals, final),
        asleep=pl.DataFrame(everyone.faults, dict.fromkeys(Fault._fields, pl.String), orient="row"),
        notes=(*notes, *gaps),
        backtest=backtest,
        _question=question,
        _folder=output_folder(root),
        _final=_as_scored(eligible, combined, final, cells),
    )


def _averages(values: np.ndarray) -> np.ndarray:
    """The mean and the median of the models."""
    advice = np.ascontiguousarray(values.reshape(len(values), -1).T)
    return baseline_forecasts(None, advice).T.reshape(2, *values.shape[1:])


def _without_wild(values: np.ndarray, keys: pl.DataFrame, tasks: np.ndarray) -> np.ndarray:
    """The median of two is their mean, so the series' last outcome must tell which one is wild."""
    earlier = keys.filter(pl.col("y").abs() > 0).unique(["unique_id", "ds"]).sort("ds")
    found = (
        keys.filter(tasks)
        .select("unique_id", "ds", "cutoff")
        .with_row_index()
        .sort("ds")
        .join_asof(
            earlier, on="ds", by="unique_id", allow_exact_matches=False, check_sortedness=False
        )
        .sort("index")
    )
    usual = found.select(pl.when(pl.col("known") <= pl.col("cutoff")).then(pl.col("y").abs()))
    with np.errstate(all="ignore"):
        far = abs(np.log(np.fmax.reduce(abs(values), axis=2) / usual.to_series().to_numpy()))
    is_pair = np.count_nonzero(~np.isnan(far), axis=0) == 2
    is_wild = is_pair & (far > np.fmin.reduce(far, axis=0) + np.log(_WILD))
    return np.where(is_wild[:, :, None], np.nan, values)


def _unlearned(keys: pl.DataFrame, final: pl.Series, cutoff: date) -> list[str]:
    """Notes on series that the observations lack, and on gaps in the vintages."""
    old = keys.with_columns(final=final).filter(pl.col("ds") + _OVERDUE < cutoff)
    notes, scored = [], old.drop_nulls("final")
    if unseen := sorted(set(old["unique_id"].unique()) - set(scored["unique_id"].unique())):
        notes.append(f"Series that have no observation: {few(tuple(unseen))}.")
    rounds = keys["cutoff"].unique().sort()
    due = rounds.gather(rounds.search_sorted(scored["ds"] + _OVERDUE))
    if (late := (scored["known"] > due).fill_null(True).sum()) > len(scored) / 4:
        notes.append(
            f"{late / len(scored):.0%} of the outcomes were not known four weeks after their date, "
            "as when vintages begin late or stop. The scores show a rule that learned without them."
        )
    return notes


def _keys(eligible: Forecasts, then: pl.DataFrame) -> pl.DataFrame:
    """What `backtest` needs to know of each task."""
    names, y = eligible.names(eligible.question.depends_on_round), then["y"]
    if eligible.question.output_type == "pmf":
        y = pl.Series("y", eligible.ids).gather(y.cast(pl.UInt32))
    days = eligible.tasks[DAY].alias("ds")
    return pl.DataFrame([names, days, cutoffs_of(eligible), then["known"], y])


def _learnable(eligible: Forecasts, tasks: np.ndarray) -> np.ndarray:
    """(tasks, ids). At levels 0 and 1 the pinball loss has no best forecast to learn."""
    cells = eligible.is_given() & tasks[:, None]
    if eligible.question.output_type == "quantile":
        cells &= (eligible.levels > 0) & (eligible.levels < 1)
    return cells


def _widen_ends(eligible: Forecasts, values: np.ndarray) -> None:
    if eligible.question.output_type == "quantile":
        for level, extreme in (0, np.fmin), (1, np.fmax):
            ends = eligible.levels == level
            values[:, ends] = extreme.reduce(values, axis=1)[:, None] + 0 * values[:, ends]


def _backtest(eligible: Forecasts, keys: pl.DataFrame, cells: np.ndarray, rule: Any) -> Result:
    table = eligible.table(keys, cells)
    if "class" in table:  # No model gave the true class a row, so there is nothing to weigh.
        table = table.with_columns(y=pl.when(pl.col("y").is_in(table["class"].implode())).then("y"))
    loss = "absolute" if eligible.question.output_type == "median" else "square"
    # Naming the models keeps one that looks like a copy of the outcome from stopping the week.
    experts = table.columns[-len(eligible.models) :]
    try:
        return Combiner(rule, loss, known_col="known", experts=experts).run(table, fail_on="jump")
    except AlertError as error:
        raise InputError(
            "The observations cannot be those of {name!r}. {reasons}",
            "name the right ones with {observations}",
            "leave out the models that are wrong with {exclude}",
            name=eligible.question.target,
            reasons=error.facts["reasons"],
        ) from None


def _as_scored(
    eligible: Forecasts, combined: np.ndarray, final: np.ndarray, cells: np.ndarray
) -> dict[str, pl.Series]:
    """The backtest's rows as they are submitted and finally judged, as fields of its view."""
    tasks, ids = np.nonzero(cells)
    y = final[tasks]
    if eligible.question.output_type == "pmf":
        y = np.where(np.isnan(y), np.nan, y == ids)
    return {"outcome": column("y", y), "combined": column(COMBINED, combined[cells])}
