"""What a hub's `hub-config` folder says about one target, in any version of the schema."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from hedgerow.errors import InputError
from hedgerow.hubs.spelling import NA, plain, vocabulary
from hedgerow.io.text.decoding import as_text

MODEL, TYPE, ID, VALUE, HORIZON = "model_id", "output_type", "output_type_id", "value", "horizon"
OUTPUT_TYPES = ("quantile", "pmf", "mean", "median")
ORIGINS = ("reference_date", "origin_date", "forecast_date", "nowcast_date")
DATES = ("target_end_date", "target_date", "date")
# Hubs that take old rounds late move the deadline by months. Nobody forecast with those data.
_LONGEST_WAIT = timedelta(days=6)
# The hubverse's own tools allow comments in JSON. The group keeps a string that looks like one.
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)

Values = Mapping[str, list[str]]


class NothingToCombineError(InputError):
    """The target has no forecasts of a kind that can be combined. Others may still have."""


@dataclass(frozen=True, eq=False)
class Task:
    """A model task for one output type. `values` and `required` have the ids under `ID` too."""

    values: Values
    required: Values
    low: float = -math.inf
    high: float = math.inf
    is_whole: bool = False


@dataclass(frozen=True, eq=False)
class Rules:
    """One entry of `rounds` in tasks.json, which may stand for many rounds.

    Attributes:
        columns: The task columns that each file has, whatever its targets.
        tasks: Those of the target.
        demanded: The output types that are marked as required for the target.
        required_targets: The targets that every file must have.
        last_data: The date of the last observation that its rounds may use, if the hub says.
    """

    columns: tuple[str, ...]
    round_col: str | None
    derived: tuple[str, ...]
    formats: tuple[str, ...]
    tasks: tuple[Task, ...]
    demanded: tuple[str, ...]
    required_targets: tuple[str, ...]
    last_data: date | None


@dataclass(frozen=True)
class Round:
    id: str
    rules: Rules
    deadline: date
    cutoff: date  # the last day whose data count as known


@dataclass(frozen=True, eq=False)
class Question:
    """What is forecast. For a hub without a configuration, only the first three fields are known.

    Attributes:
        keys: The values of task columns that make a row the target's.
        targets: All the targets that the hub has.
        choices: All the hub's values for the `keys`, and the hubverse's output types.
        rounds: Those that ask the question, earliest first.
        all_rounds: The names of the hub's rounds, for any target.
        unit: What a horizon counts: "day", "week" or "month".
        parts: For a compositional target, the column over which the values sum to 1.
        date_col: The column of dates that target-data.json names.
        kinds: The Python type of each column in a submission.
    """

    output_type: str
    target: str | None = None
    keys: Mapping[str, str] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    rounds: Mapping[str, Round] = field(default_factory=dict)
    all_rounds: frozenset[str] = frozenset()
    unit: str | None = None
    parts: str | None = None
    date_col: str | None = None
    kinds: Mapping[str, type] = field(default_factory=dict)

    @cached_property
    def rules(self) -> list[Rules]:
        return list(dict.fromkeys(each.rules for each in self.rounds.values()))

    @property
    def round_cols(self) -> list[str]:
        """The task columns that name rounds, the latest first."""
        return list(dict.fromkeys(r.round_col for r in reversed(self.rules) if r.round_col))

    @property
    def depends_on_round(self) -> bool:
        """A trend is measured from the round's date, and each round lists its own variants."""
        return self.output_type == "pmf" or self.parts is not None

    def spellings(self, column: str) -> list[str]:
        tasks = (task for rules in reversed(self.rules) for task in rules.tasks)
        return vocabulary(task.values.get(column, ()) for task in tasks)


def settings_of(folder: Path, name: str) -> dict[str, Any]:
    """A file of `hub-config`, or nothing if there is none."""
    path = folder / "hub-config" / name
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(_COMMENT.sub(r"\1", as_text(path.read_bytes()))))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it.") from error


def output_folder(folder: Path) -> Path:
    return folder / str(settings_of(folder, "admin.json").get("model_output_dir", "model-output"))


def read_targets(folder: Path) -> tuple[str, ...]:
    with _tasks_json(folder) as config:
        return _targets(config)


def read_question(folder: Path, target: str, output_type: str | None) -> Question:
    with _tasks_json(folder) as config:
        return _question(folder, config, target, output_type)


@contextmanager
def _tasks_json(folder: Path) -> Iterator[Any]:
    if not (config := settings_of(folder, "tasks.json")):
        raise InputError(f"{folder} has no hub-config/tasks.json. Name the top folder of a hub.")
    try:
        yield config
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The files in {folder / 'hub-config'} do not follow the hubverse schema "
            f"({type(error).__name__}: {error}). Correct them."
        ) from error


def listed(names: Any) -> str:
    return ", ".join(map(repr, names))


def _targets(config: Any) -> tuple[str, ...]:
    every = (task for entry in config["rounds"] for task in entry["model_tasks"])
    return tuple(dict.fromkeys(m["target_id"] for task in every for m in task["target_metadata"]))


def _question(folder: Path, config: Any, target: str, output_type: str | None) -> Question:
    every = [task for entry in config["rounds"] for task in entry["model_tasks"]]
    if target not in (targets := _targets(config)):
        raise InputError(
            "The hub has no target {name!r}, only {known}.",
            "name one with {target}",
            name=target,
            known=listed(targets),
        )
    own = [(t, m) for t in every for m in t["target_metadata"] if m["target_id"] == target]
    output_type = _output_type([task for task, _ in own], target, output_type)
    own = [(task, about) for task, about in own if output_type in task[TYPE]]
    task, about = own[-1]
    keys = _keys(task, about)
    formats = settings_of(folder, "admin.json").get("file_format", ["csv"])
    rounds = [
        each
        for entry in config["rounds"]
        for each in _rounds({"file_format": formats, **config, **entry}, own, output_type)
    ]
    return Question(
        output_type,
        target,
        keys=keys,
        targets=targets,
        choices=_choices(every, keys),
        rounds={each.id: each for each in sorted(rounds, key=lambda each: each.cutoff)},
        all_rounds=frozenset(n for e in config["rounds"] for n in _names(e, e["model_tasks"])),
        unit=about.get("time_unit"),
        parts=_parts(task, keys) if about.get("target_type") == "compositional" else None,
        date_col=settings_of(folder, "target-data.json").get("date_col"),
        kinds=_kinds(every, config.get("output_type_id_datatype")),
    )


def _choices(tasks: list[Any], keys: Mapping[str, str]) -> dict[str, list[str]]:
    found = {TYPE: [*OUTPUT_TYPES, "cdf", "sample"]}
    for column in keys:
        lists = (each for task in tasks for each in task["task_ids"].get(column, {}).values())
        found[column] = [NA, *(value for each in lists for value in _texts(each))]
    return found


def _output_type(tasks: list[Any], target: str | None, wanted: str | None) -> str:
    offered = list(dict.fromkeys(name for task in tasks for name in task[TYPE]))
    usable = [name for name in OUTPUT_TYPES if name in offered]
    if usable and wanted in (None, *usable):
        return wanted or usable[0]
    raise NothingToCombineError(
        "The target {name!r} takes {offered} output, and only {known} can be combined"
        + (", so {wanted!r} will not do." if wanted else "."),
        'pass {output_type:"' + usable[0] + '"}' if usable else "choose another with {target}",
        name=target,
        offered=", ".join(offered),
        known=", ".join(OUTPUT_TYPES),
        wanted=wanted,
    )


def _rounds(entry: Any, own: list[tuple[Any, Any]], output_type: str) -> Iterator[Round]:
    mine = [task for task in entry["model_tasks"] if any(task is each for each, _ in own)]
    rules = Rules(
        columns=tuple(dict.fromkeys(n for task in entry["model_tasks"] for n in task["task_ids"])),
        round_col=entry["round_id"] if entry["round_id_from_variable"] else None,
        derived=tuple(entry.get("derived_task_ids") or ()),
        formats=tuple(_texts(entry["file_format"])),
        tasks=tuple(_task(task, output_type) for task in mine),
        demanded=tuple(n for task in mine for n, kind in task[TYPE].items() if _is_demanded(kind)),
        required_targets=tuple(n for task in entry["model_tasks"] for n in _required_targets(task)),
        last_data=date.fromisoformat(last) if (last := entry.get("last_data_date")) else None,
    )
    due, names = entry["submissions_due"], sorted(_names(entry, mine))
    column = due.get("relative_to")
    anchors = vocabulary(task.values.get(column, ()) for task in rules.tasks)
    for name, start in zip(names, _starts(names, sorted(filter(_is_date, anchors))), strict=True):
        if column:
            deadline = date.fromisoformat(start) + timedelta(due["end"])
        else:
            deadline = date.fromisoformat(due["end"])
        day = date.fromisoformat(start) if _is_date(start) else deadline
        # One last day for many rounds is the season's end, and no round's own deadline.
        is_loose = deadline - day > _LONGEST_WAIT or (not column and len(names) > 1)
        yield Round(name, rules, deadline, day if is_loose else deadline)


def _starts(names: list[str], anchors: list[str]) -> list[str]:
    """For each round, the date that its deadline counts from. Where in doubt, an earlier one."""
    if len(anchors) == len(names):
        return anchors
    if not anchors:
        return names
    return [
        max((day for day in anchors if _is_date(name) and day <= name), default=anchors[0])
        for name in names
    ]


def _required_targets(task: Any) -> Iterator[str]:
    if any(map(_is_demanded, task[TYPE].values())):
        for about in task["target_metadata"]:
            keys, ids = _keys(task, about).items(), task["task_ids"]
            if keys and all(value in _texts(ids[name].get("required")) for name, value in keys):
                yield about["target_id"]


def _keys(task: Any, about: Any) -> dict[str, str]:
    usual = {"target": about["target_id"]} if "target" in task["task_ids"] else {}
    return {name: _texts(value)[0] for name, value in (about.get("target_keys") or usual).items()}


def _names(entry: Any, tasks: list[Any]) -> list[str]:
    """The rounds in which `tasks` are asked."""
    if not entry["round_id_from_variable"]:
        return [entry["round_id"]] * bool(tasks)
    lists = (task["task_ids"][entry["round_id"]] for task in tasks)
    return vocabulary(_texts(each.get(kind)) for each in lists for kind in ("required", "optional"))


def _task(task: Any, output_type: str) -> Task:
    kind = task[TYPE][output_type]
    lists = {**task["task_ids"], ID: kind.get(ID) or {}}
    required = {name: _texts(each.get("required")) for name, each in lists.items()}
    return Task(
        values={
            name: required[name] + _texts(each.get("optional")) or [NA]
            for name, each in lists.items()
        },
        required={name: values for name, values in required.items() if values},
        low=kind[VALUE].get("minimum", -math.inf),
        high=kind[VALUE].get("maximum", math.inf),
        is_whole=kind[VALUE].get("type") == "integer",
    )


def _is_demanded(kind: Any) -> bool:
    """Before version 4 of the schema, an output type was required if one of its ids was."""
    older = kind.get("output_type_id_params", {}).get("is_required")
    return bool(kind.get("is_required", older or kind.get(ID, {}).get("required")))


def _parts(task: Any, keys: Any) -> str | None:
    """The schema does not name the column, but a whole needs every one of its parts."""
    names = [
        name
        for name, each in task["task_ids"].items()
        if len(each.get("required") or ()) > 1 and name not in (*keys, *ORIGINS, *DATES, HORIZON)
    ]
    return min(names, key=lambda name: name == "location", default=None)


def _kinds(tasks: list[Any], id_kind: str | None) -> dict[str, type]:
    """As the hubverse does it: the simplest type that holds a column's values in all rounds."""
    found: dict[str, set[type]] = {ID: set(), VALUE: set()}
    named = {"character": str, "double": float, "integer": int, "logical": bool, "Date": date}
    for task in tasks:
        lists = list(task["task_ids"].items())
        for kind in task[TYPE].values():
            lists.append((ID, kind.get(ID) or {}))
            found[VALUE].add(named[kind[VALUE].get("type", "double")])
            if samples := kind.get("output_type_id_params"):
                found[ID].add(named[samples["type"]])
        for name, each in lists:
            values = {*(each.get("required") or ()), *(each.get("optional") or ())} - {NA, None}
            found.setdefault(name, set()).update(date if _is_date(v) else type(v) for v in values)
    # hubData takes ids for numbers or for text, and for nothing else unless the hub says so.
    found[ID] = {kind if kind in (int, float) else str for kind in found[ID]}
    if id_kind in named:
        found[ID] = {named[str(id_kind)]}
    return {
        name: kinds.pop() if len(kinds) == 1 else float if kinds == {int, float} else str
        for name, kinds in found.items()
    }


def _texts(values: Any) -> list[str]:
    values = [] if values is None else values if isinstance(values, list) else [values]
    return [value if isinstance(value, str) else plain(json.dumps(value)) for value in values]


def _is_date(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"\d{4}-\d\d-\d\d", value))
