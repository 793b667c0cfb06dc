"""`hub`: combine each of a hub's targets for one round."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from hedgerow.combiner import Combiner
from hedgerow.errors import InputError
from hedgerow.hubs.config import (
    NothingToCombineError,
    listed,
    output_folder,
    read_question,
    read_targets,
)
from hedgerow.hubs.files import Progress
from hedgerow.hubs.reading import Held, models_like, read_hub
from hedgerow.hubs.result import HubResult
from hedgerow.hubs.sources import Observations
from hedgerow.hubs.submission import check_model
from hedgerow.hubs.target import combine
from hedgerow.io.forks import refuse_fork
from hedgerow.options import DEFAULT_RULE, as_names
from hedgerow.staging import Destination, local_path


def hub(
    folder: Destination,
    *,
    model: str,
    target: str | Sequence[str] | None = None,
    round: str | date | None = None,
    exclude: str | Sequence[str] = (),
    output_type: str | None = None,
    observations: Any = None,
    target_col: str | Mapping[str, str] | None = None,
    delay: Any = None,
    rule: Any = DEFAULT_RULE,
    progress: Progress | None = None,
) -> HubResult:
    """Combine a hubverse hub's models for one round. Nothing is written until `.write()`.

    Args:
        folder: The hub's top folder, which holds `hub-config`.
        model: The name to submit under, as `team-model`. Its own files are not read.
        target: One of the hub's targets, or several. By default, all that the round has.
        round: The round to submit for. By default, the latest that has a forecast.
        exclude: Models to compare with, but not to combine. Patterns such as `"hub-*"` will do.
        output_type: By default the first of quantile, pmf, mean and median that a target takes.
        observations: A file, folder, pattern or table to take in place of `target-data`; a list
            of those; or a dictionary of either, by target.
        target_col: The column of the observations that holds the outcomes; or a dictionary of
            those, by target.
        delay: How long after its date an outcome is published, if the data do not say.
        rule: How weights are learned.
        progress: Called as `progress(done, total)` while each target's files are read.
    """
    refuse_fork()
    check_model(model)
    Combiner(rule, delay=delay)  # A wrong rule or delay is refused before any reading.
    root, named = local_path(folder), as_names(target)
    known = read_targets(root)
    targets, excluded = named or known, models_like(root, as_names(exclude)) - {model}
    sources = _observations(root, targets, known, observations, target_col)

    found, reasons = list[Held](), list[InputError]()
    for name in targets:
        try:
            question = read_question(root, name, output_type)
            found.append(read_hub(root, question, model, excluded, round, progress))
        except NothingToCombineError as error:
            if named:
                raise
            reasons.append(error)
    if not found:
        raise reasons[0]
    due = max((held.due for held in found), key=lambda each: (each.cutoff, each.id))
    current = [held for held in found if held.due.id == due.id]

    if named and len(current) < len(found):
        raise InputError(
            "Round {due} is the latest, but has no forecast of {names}.",
            "choose another with {round}",
            "correct {target}",
            due=due.id,
            names=listed(h.forecasts.question.target for h in found if h.due.id != due.id),
        )

    parts = []
    for everyone, own_round, notes in current:
        name = str(everyone.question.target)
        is_given = sources[name].is_vouched or not isinstance(observations, Mapping | None)
        with _advising(name, is_given, is_one_of_several=len(current) > 1):
            part = combine(everyone, own_round, model, excluded, sources[name], delay, rule)
        parts.append(replace(part, notes=(*notes, *part.notes)))
    made, remarks = [part.question.target for part in parts], []
    if lacking := [name for name in targets if name not in made]:
        remarks.append(f"Targets with nothing to combine in this round: {listed(lacking)}.")
    if required := [name for name in due.rules.required_targets if name not in made]:
        remarks.append(f"tasks.json also requires the targets {listed(required)}.")
    return HubResult(model, tuple(parts), tuple(remarks), output_folder(root))


def _observations(
    root: Path, targets: Sequence[str], known: Sequence[str], places: Any, columns: Any
) -> dict[str, Observations]:
    """For each target. Files that were not given for it alone must name it."""
    is_one = len(targets) == 1
    if isinstance(columns, str) and not is_one:
        raise InputError(
            "One column cannot hold the outcomes of {known}.",
            "choose a target with {target}",
            "name each target's column in {target_col}",
            known=listed(targets),
        )
    is_vouched = is_one or isinstance(places, Mapping)
    places, columns = (
        each if isinstance(each, Mapping) else dict.fromkeys(targets, each)
        for each in (places, columns)
    )
    for name in sorted({*places, *columns} - {*known, *targets}):
        raise InputError(f"The hub has no target {name!r}, only {listed(known)}.")
    return {
        name: Observations(root / "target-data", False, columns.get(name))
        if places.get(name) is None
        else Observations(places[name], is_vouched, columns.get(name))
        for name in targets
    }


@contextmanager
def _advising(name: str, has_observations: bool, is_one_of_several: bool) -> Iterator[None]:
    """An error advises no option that was just given, and says how to go on without its target."""
    try:
        yield
    except InputError as error:
        if has_observations:
            error.settled |= {"observations"}
        if is_one_of_several and error.facts and "target" not in error.options():
            error.args += ("name only the other targets with {target}",)
        if is_one_of_several and repr(name) not in str(error):
            error.source = name
        raise
