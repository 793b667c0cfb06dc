"""A configured hub's forecasts, for the rounds up to the one that is due."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hedgerow.errors import InputError
from hedgerow.hubs.arranging import arrange
from hedgerow.hubs.config import TYPE, NothingToCombineError, Question, Round, listed, output_folder
from hedgerow.hubs.files import ROUND, Chosen, Fault, Progress, model_files, read_rows
from hedgerow.hubs.forecasts import Forecasts
from hedgerow.hubs.notices import on_faults
from hedgerow.panel.summary import few


class Held(NamedTuple):
    """A target's rounds, up to the one that is due."""

    forecasts: Forecasts
    due: Round
    notes: list[str]


def read_hub(
    root: Path,
    question: Question,
    model: str,
    excluded: Collection[str] = (),
    wanted: object = None,
    progress: Progress | None = None,
) -> Held:
    """The forecasts of all but `model`.

    Only tasks that some model other than the `excluded` has forecast are kept.
    """
    files, rounds = model_files(output_folder(root)), list(question.rounds)
    if wanted is not None:
        if str(wanted) not in rounds:
            raise NothingToCombineError(
                "The hub has no round {name!r} for {of!r}. They run from {first} to {last}.",
                "name one with {round}",
                name=str(wanted),
                of=question.target,
                first=rounds[0],
                last=rounds[-1],
            )
        rounds = rounds[: rounds.index(str(wanted)) + 1]
    files = [file for file in files if file.model != model]
    listed_files = [
        file._replace(columns=question.rounds[file.round].rules.columns)
        for file in files
        if file.round in rounds
    ]
    strays = [
        Fault(file.model, file.round, "its file is named for no round of the hub")
        for file in files
        if file.round not in question.all_rounds
    ]
    keys = {**question.keys, TYPE: question.output_type}
    chosen = Chosen({name: [value] for name, value in keys.items()}, question.choices)
    rows, faults = read_rows(listed_files, chosen, progress)
    if rows is None:
        raise _nothing(question, wanted, faults + strays)
    everyone = arrange(rows, question, faults + strays, excluded)
    is_member = np.array([name not in excluded for name in everyone.models], bool)
    is_awake = ~np.isnan(everyone.values).all(axis=2) & is_member[:, None]
    present = set(everyone.tasks[ROUND].filter(is_awake.any(axis=0)))
    held = [name for name in rounds if name in present]
    if not held or (wanted is not None and held[-1] != rounds[-1]):
        raise _nothing(
            question, wanted, [f for f in everyone.faults if not held or f.round == rounds[-1]]
        )

    def models_in(name: str) -> set[str]:
        there = is_awake[:, (everyone.tasks[ROUND] == name).to_numpy()].any(axis=1)
        return set(np.array(everyone.models)[there].tolist())

    due, notes = question.rounds[held[-1]], []
    if absent := sorted(models_in(held[-2:][0]) - models_in(due.id)):
        notes.append(f"In the round before, but not in this one: {few(tuple(absent))}.")
    if loose := sum(question.rounds[n].cutoff != question.rounds[n].deadline for n in held):
        notes.append(f"Rounds with no close deadline take their own date as the cutoff ({loose}).")
    if (last_data := due.rules.last_data) is not None and last_data < due.cutoff:
        notes.append(f"tasks.json ends this round's data on {last_data}.")
    return Held(everyone.take(is_awake.any(axis=0)), due, notes)


def models_like(root: Path, patterns: Collection[str]) -> set[str]:
    """The models that names or patterns such as `hub-*` stand for. A misspelt one is refused."""
    folders = sorted(path.name for path in output_folder(root).glob("[!.]*/"))
    models, found = {*folders, *(path.stem for path in root.glob("model-metadata/*"))}, set()
    for pattern in patterns:
        if not (like := {name for name in models if name == pattern or fnmatchcase(name, pattern)}):
            raise InputError(
                "The hub has no model {name!r}. It has {known}.",
                "correct {exclude}",
                name=pattern,
                known=listed(folders),
            )
        found |= like
    return found


def _nothing(question: Question, wanted: object, faults: Collection[Fault]) -> InputError:
    reasons = "".join(f" {line}" for line in on_faults(faults))
    return NothingToCombineError(
        "No model has a {kind} forecast of {name!r} to combine{when}.{reasons}",
        *["choose another {round}"] * (wanted is not None),
        "choose another {target} or {output_type}",
        kind=question.output_type,
        name=question.target,
        when="" if wanted is None else f" in round {wanted}",
        reasons=reasons,
        faults=faults,
    )
