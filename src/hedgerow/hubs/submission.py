"""A round's file: made to fit tasks.json, checked against it, and joined to what is there."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from hedgerow.errors import InputError
from hedgerow.hubs.config import DATES, HORIZON, ID, TYPE, Round, Task, listed
from hedgerow.hubs.faults import TASK, all_tasks
from hedgerow.hubs.files import ROUND, model_files, read_file
from hedgerow.hubs.forecasts import REASON, Forecasts
from hedgerow.hubs.spelling import NA, as_dates, as_floats, respell
from hedgerow.io.files import write_table
from hedgerow.staging import staged

_TYPES = {str: pl.String, int: pl.Int32, float: pl.Float64}


def check_model(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_]+-[A-Za-z0-9_]+", name):
        raise InputError(
            f"A hub's model_id has the form team-model, unlike {name!r}. "
            "Write both parts in ASCII letters, digits and underscores."
        )


def conform(forecasts: Forecasts, values: np.ndarray) -> np.ndarray:
    """`values` (tasks, ids) as the hub takes them: in range, rising, whole, or summing to 1."""
    tasks = all_tasks(forecasts.question)
    limits = np.array([(task.low, task.high, task.is_whole) for task in tasks], float)
    low, high, is_whole = limits[forecasts.tasks[TASK].to_numpy()].T[:, :, None]
    values = np.clip(values, low, high)
    values = np.where(is_whole, np.clip(values.round(), np.ceil(low), np.floor(high)), values)
    if forecasts.question.output_type == "quantile":
        ranked = np.sort(values, axis=1)
        values[~np.isnan(values)] = ranked[~np.isnan(ranked)]
    if (wholes := forecasts.wholes()) is not None:
        values = np.maximum(values, 0)
        # Every model's shares sum to 1, but their medians, or a rule's forecasts, may all be 0.
        is_void = np.bincount(wholes, np.nansum(values, axis=1))[wholes, None] == 0
        values = np.where(is_void, np.nansum(forecasts.values, axis=0) + 0 * values, values)
        values /= np.bincount(wholes, np.nansum(values, axis=1))[wholes, None]
    return values


def build(forecasts: Forecasts, values: np.ndarray, due: Round) -> tuple[pl.DataFrame, list[str]]:
    """The rows of the round that is `due`, in the hub's types, and notes on any left out."""
    question, rules, notes = forecasts.question, due.rules, list[str]()
    is_due = (forecasts.tasks[ROUND] == due.id).to_numpy()
    tasks, ids = np.nonzero(~np.isnan(values) & is_due[:, None])
    rows = forecasts.tasks[tasks].select(
        TASK,
        *rules.columns,
        output_type=pl.lit(question.output_type),
        output_type_id=pl.Series(forecasts.ids).gather(ids),
        value=values[tasks, ids],
    )
    # The columns that can vary within one round and target, whatever the others hold.
    when = [HORIZON] if HORIZON in rules.columns else DATES
    parts, free = [], {*forecasts.series, *when, ID} - set(question.keys)
    for (number,), part in rows.partition_by(TASK, as_dict=True, include_key=False).items():
        task = all_tasks(question)[number]
        part = part.with_columns(respell(part[name], known) for name, known in task.values.items())
        complete, gap = _complete(part, task, [name for name in task.values if name in free])
        if gap and complete.is_empty():
            raise InputError(
                "No valid submission of {name!r} can be made for {due}: {gap}.",
                "choose another round with {round}",
                name=question.target,
                due=due.id,
                gap=_explained(gap, forecasts, due),
            )
        if gap:
            lost = part.n_unique(rules.columns) - complete.n_unique(rules.columns)
            notes.append(f"Forecasts left out ({lost:,}): {_explained(gap, forecasts, due)}.")
        parts.append(complete)
    table = typed(pl.concat(parts), question.kinds)
    if others := sorted(set(rules.demanded) - {question.output_type}):
        notes.append(f"tasks.json also requires {listed(others)} output for this target.")
    return table.sort(table.columns[:-1], maintain_order=True), notes


def _complete(
    rows: pl.DataFrame, task: Task, free: Sequence[str]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """The rows without those that a required value is missing beside, and the first such gap.

    A gap is a row that is not there. Its first column is the one that is required.
    """
    gap, count = dict[str, str](), -1
    while count != len(rows):
        count = len(rows)
        for name in (name for name in free if name in task.required):
            others, wanted = [other for other in free if other != name], task.required[name]
            found = pl.col(name).filter(pl.col(name).is_in(wanted)).n_unique()
            is_whole = rows.select(found.over(others or pl.lit(0)) == len(wanted)).to_series()
            if not gap and not is_whole.all():
                place = rows.filter(~is_whole).select(others).head(1)
                given = rows.join(place, others, "semi")[name] if others else rows[name]
                gap[name] = next(value for value in wanted if value not in given)
                gap |= {column.name: column[0] for column in place if column.name != ID}
            rows = rows.filter(is_whole)
    return rows, gap


def _explained(gap: Mapping[str, str], forecasts: Forecasts, due: Round) -> str:
    """What is missing, and whether no model gave it or each one's forecast was refused."""
    missing, *beside = (f"{name} {value}" for name, value in gap.items() if value != NA)
    place = {name: value for name, value in gap.items() if name != ID}
    refused = forecasts.refused.filter(**place, **{ROUND: due.id})
    reasons = " or ".join(sorted(refused[REASON].unique()))
    return f"tasks.json requires {missing}{' for ' * bool(beside)}{', '.join(beside)}, " + (
        f"where each model's forecast is refused because {reasons}"
        if reasons
        else "which no model has"
    )


def typed(table: pl.DataFrame, kinds: Mapping[str, type]) -> pl.DataFrame:
    """In the types that the hub's validation expects of Parquet and Arrow files."""

    def cast(column: pl.Series) -> pl.Series:
        kind = kinds.get(column.name, str)
        if kind is date:
            return as_dates(column)
        if kind in (int, float):
            return as_floats(column).cast(_TYPES[kind])
        text = column.cast(pl.String).replace(NA, None)
        return text.str.to_lowercase() == "true" if kind is bool else text

    return pl.DataFrame([cast(column) for column in table])


def file_of(folder: Path, model: str, name: str, formats: Sequence[str] = ("csv",)) -> Path:
    """The model's file for the round `name`: the one that is there, as a hub allows only one."""
    for file in model_files(folder, model):
        if file.round == name:
            return file.path
    return folder / model / f"{name}-{model}.{'csv' if 'csv' in formats else formats[0]}"


def write(
    tables: Mapping[Path, pl.DataFrame], keys: Sequence[str], kinds: Mapping[str, type]
) -> None:
    """In each file, replace the rows of the same `keys` and output type, and keep the others."""
    joined = {path: _joined(path, rows, [*keys, TYPE]) for path, rows in tables.items()}
    with ExitStack() as pending:
        for path, table in joined.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary = pending.enter_context(staged(path))
            if path.suffix.lower() == ".csv":
                # A program reads it, so no id may be guarded against a spreadsheet.
                table.write_csv(temporary, null_value=NA)
            elif path.suffix.lower() == ".parquet":
                write_table(typed(table, kinds), temporary)
            else:
                oldest: Any = pl.CompatLevel.oldest()  # R's Arrow may not know string views.
                typed(table, kinds).write_ipc(temporary, compat_level=oldest)


def _joined(path: Path, rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    # A hub's checks compare ids as text, where the level 1 is not "1.0".
    rows = rows.with_columns(cs.float().cast(pl.String).str.strip_suffix(".0")).cast(pl.String)
    if not path.exists():
        return rows
    before = read_file(path).cast(pl.String)
    if set(before.columns) != set(rows.columns):
        raise InputError(
            f"{path} has the columns {listed(before.columns)}, but the new rows have "
            f"{listed(rows.columns)}. Move the file away, or write to another folder."
        )
    kept = before.with_columns(pl.col(keys).fill_null(NA))
    kept = kept.join(rows.select(keys).fill_null(NA), keys, "anti", maintain_order="left")
    return pl.concat([kept.select(rows.columns), rows])
