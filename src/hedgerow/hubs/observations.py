"""A hub's target data, in the standard layout or an older one: each version of each outcome."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from urllib.parse import unquote

import polars as pl

from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError
from hedgerow.hubs.config import DATES, HORIZON, ID, ORIGINS, TYPE, Question, listed
from hedgerow.hubs.faults import DAY, ORIGIN
from hedgerow.hubs.files import ROUND, SUFFIXES, read_file
from hedgerow.hubs.forecasts import Forecasts
from hedgerow.hubs.spelling import NA, as_dates, as_floats, respell
from hedgerow.io.frames import to_polars
from hedgerow.staging import local_path

_DATES = (*DATES, "truth_date", "time_idx", "time_value", "time")
_OUTCOMES = ("observation", "oracle_value", "value")
_STANDARD = {"time-series": 1, "oracle-output": 2}  # and their ranks
_NAMELESS = "names no target"
_NEW_SEASON = timedelta(days=62)
# Of a version. "as_of" orders the versions, and "published" is null where the hub does not say.
_FACTS: Any = {"as_of": pl.Date, "published": pl.Date, "rank": pl.Int32, "y": pl.Float64}


class Source(NamedTuple):
    """A file or a table. Where two have the same version of an outcome, the higher rank wins."""

    content: Any
    name: str
    rank: int = 0


def sources_in(place: Any) -> list[Source]:
    """The tables that a folder, a pattern such as `archive/*.csv`, a file or a table stands for."""
    if not isinstance(place, str | os.PathLike):
        return [Source(to_polars(place), "the table")]
    root = local_path(place)
    if not root.is_dir():
        paths = [root] if root.exists() else sorted(map(Path, glob.glob(str(root))))  # noqa: PTH207
        return [Source(path, path.name) for path in paths]
    paths = [p for p in sorted(root.rglob("[!.]*")) if p.suffix.lower() in SUFFIXES and p.is_file()]
    inner = [path.relative_to(root) for path in paths]
    ranks = [_STANDARD.get(name.parts[0].partition(".")[0], -len(name.parts)) for name in inner]
    return list(map(Source, paths, (name.as_posix() for name in inner), ranks))


def depends_on_round(question: Question) -> bool:
    """A trend is measured from the round's date, and each round has its own list of variants."""
    return question.output_type == "pmf" or question.parts is not None


def observe(
    forecasts: Forecasts, sources: Sequence[Source], is_vouched: bool
) -> tuple[Forecasts, pl.DataFrame]:
    """The forecasts, and a row with `task` and the `_FACTS` for each version of their outcomes.

    A class is given as its place among the ids. `is_vouched` if the user has chosen the sources
    for this target, so that they need not name it.
    """
    reader = _Reader(forecasts, is_vouched)
    tables = reader.read([source for source in sources if source.rank > 0])
    if not any(table["as_of"].count() for table in tables):
        tables += reader.read([source for source in sources if source.rank <= 0], bool(tables))
    if not tables and forecasts.tasks[ROUND].n_unique() == 1 and reader.has_seen_data:
        return forecasts, pl.DataFrame(schema={"task": pl.UInt32, **_FACTS})
    if not tables:
        reader.refuse()
    forecasts = _on_the_weekday(forecasts, tables)
    tasks, alike = forecasts.tasks.with_row_index("task"), dict[Any, list[pl.DataFrame]]()
    for table in tables:
        alike.setdefault(tuple(n for n in table.columns if n not in _FACTS), []).append(table)
    versions = pl.concat(
        tasks.select("task", *keys).join(pl.concat(group), keys).select("task", *_FACTS)
        for keys, group in alike.items()
    )
    if versions.is_empty():
        _refuse_unmatched(forecasts, tables)
    if any(table["as_of"].count() for table in tables) and not versions["as_of"].count():
        versions = versions.with_columns(published=pl.date(9999, 1, 1))  # No vintage has them yet.
    return forecasts, _without_clashes(versions.unique(), forecasts)


class _Reader:
    """Turns each source into a table of task columns, `DAY` and the `_FACTS`."""

    def __init__(self, forecasts: Forecasts, is_vouched: bool) -> None:
        tasks, question = forecasts.tasks, forecasts.question
        self.question, self.ids, self.is_vouched = question, list(forecasts.ids), is_vouched
        timing = (*ORIGINS, HORIZON) if depends_on_round(question) else ()
        keys = [*forecasts.series, *(name for name in timing if name in tasks)]
        self.known = {name: tasks[name].unique().to_list() for name in keys}
        # What happened is the same under every scenario.
        self.needed = [n for n in forecasts.series if self.known[n][1:] and n != "scenario_id"]
        self.passed: dict[str, str] = {}  # why each source was of no use
        self.has_seen_data = False

    def read(self, sources: Sequence[Source], only_versions: bool = False) -> list[pl.DataFrame]:
        tables = []
        for source, found in zip(sources, in_threads(self._read, sources), strict=True):
            if isinstance(found, str):
                self.passed[source.name] = found
            elif found["as_of"].count() or (len(found) and not only_versions):
                tables.append(found)
            else:
                self.has_seen_data = True
                self.passed[source.name] = "has no outcome of it"
        return tables

    def refuse(self) -> NoReturn:
        passed = [f"{name} {reason}" for name, reason in sorted(self.passed.items())]
        details = "; ".join(passed[:4] + [f"and {len(passed) - 4} more"] * (len(passed) > 4))
        is_nameless = _NAMELESS in self.passed.values()
        raise InputError(
            "No observations were found for {wanted}: {details}."
            + " The hub has the targets {targets}." * is_nameless,
            *["add the column 'target'"] * is_nameless,
            *["choose the target that they belong to with {target}"]
            * (is_nameless and self.is_vouched),
            "name the files that hold them with {observations}",
            wanted=repr(self.question.target) if self.question.target else "the forecasts",
            details=details or "there is no file of them",
            targets=listed(self.question.targets),
        )

    def _read(self, source: Source) -> pl.DataFrame | str:
        """The source's outcomes, or why it has none."""
        question, table = self.question, source.content
        if isinstance(table, Path):
            partitions = dict(_partitions(table))
            table = read_file(table).with_columns(**partitions)
        date_col = next((name for name in (question.date_col, *_DATES) if name in table), None)
        outcome_col = next((name for name in _OUTCOMES if name in table), None)
        if not self._names_target(table, source.name):
            return _NAMELESS
        if date_col is None or outcome_col is None:
            return f"needs a column like {'target_end_date' if outcome_col else 'observation'!r}"
        if lacking := [name for name in self.needed if name not in table]:
            return f"lacks the column {listed(lacking)}"
        for name, value in question.keys.items():
            table = table.filter(respell(table[name], [value]) == value) if name in table else table
        table = self._with_outcomes(table, outcome_col).drop_nulls("y")
        keys = [respell(table[name], known) for name, known in self.known.items() if name in table]
        found = pl.DataFrame([*keys, _dates(table[date_col], source).alias(DAY), table["y"]])
        found = found.with_columns(rank=pl.lit(source.rank, pl.Int32), **_vintage(table, source))
        # A file that is named for its last observation does not say when it came out.
        is_named_so = (pl.col("as_of") <= pl.col(DAY).max()) & ("as_of" not in table)
        found = found.with_columns(published=pl.when(~is_named_so).then("as_of"))
        if question.parts in found.columns:
            total = pl.col("y").sum().over(set(found.columns) - {"y", question.parts})
            found = found.with_columns(pl.col("y") / total).drop_nans("y")
        # A count of a week that is not over is no outcome yet.
        found = found.filter((pl.col("as_of") >= pl.col(DAY)).fill_null(True))
        return found.select(*(key.name for key in keys), DAY, *_FACTS)

    def _names_target(self, table: pl.DataFrame, name: str) -> bool:
        """In a column or in its name, unless there is no other target that it could be about."""
        target, targets = self.question.target, self.question.targets
        if len(targets) < 2 or all(key in table for key in self.question.keys or ["target"]):
            return True
        named = max((each for each in targets if _words(each) in _words(name)), key=len, default="")
        return target is not None and (self.is_vouched or named == target)

    def _with_outcomes(self, table: pl.DataFrame, name: str) -> pl.DataFrame:
        is_pmf = self.question.output_type == "pmf"
        if TYPE in table:  # Oracle output gives a distribution's ids 1 or 0.
            kinds = pl.col(TYPE).cast(pl.String)
            table = table.filter(kinds == "pmf" if is_pmf else ~kinds.is_in(["pmf", "cdf"]))
        if not is_pmf:
            numbers = as_floats(table[name])
            return table.with_columns(y=numbers.set(~numbers.is_finite().fill_null(False), None))
        if ID in table:
            table, name = table.filter(as_floats(table[name]) == 1), ID
        classes = respell(table[name], self.ids).cast(pl.Enum(self.ids), strict=False)
        return table.with_columns(y=classes.to_physical().cast(pl.Float64))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", f" {name} ").casefold()


def _partitions(path: Path) -> Iterator[tuple[str, pl.Expr]]:
    """The columns that folders such as `as_of=2024-01-10` stand for."""
    for part in path.parent.parts:
        if pair := re.fullmatch(r"(\w+)=(.*)", part):
            yield pair[1], pl.lit(NA if pair[2].startswith("__HIVE") else unquote(pair[2]))


def _vintage(table: pl.DataFrame, source: Source) -> dict[str, Any]:
    if "as_of" in table:
        return {"as_of": _dates(table["as_of"], source)}
    named = re.findall(r"\d{4}-\d\d-\d\d", re.sub(r"\w+=[^/]*/", "", source.name))
    return {"as_of": pl.lit(max(named, default=None), pl.String).str.to_date(strict=False)}


def _dates(column: pl.Series, source: Source) -> pl.Series:
    dates = as_dates(column)
    if dates.has_nulls():
        for text in set(respell(column.filter(dates.is_null()))) - {NA}:
            raise InputError(
                "{source}: column {column!r} has {text!r}.",
                "write dates like 2024-01-31",
                source=source.name,
                column=column.name,
                text=text,
            )
    return dates


def _on_the_weekday(forecasts: Forecasts, tables: Sequence[pl.DataFrame]) -> Forecasts:
    """Weeks that are counted from a Sunday or Monday, but named by their Saturday, are the same."""
    question, tasks = forecasts.question, forecasts.tasks
    if question.unit != "week" or {*DATES, question.date_col}.intersection(forecasts.columns):
        return forecasts
    weekdays = pl.concat(table[DAY].dt.weekday().unique() for table in tables).drop_nulls().unique()
    if len(weekdays) != 1:
        return forecasts
    days = (weekdays[0] - pl.col(DAY).dt.weekday() + 3) % 7 - 3
    return replace(forecasts, tasks=tasks.with_columns(pl.col(DAY) + pl.duration(days=days)))


def _refuse_unmatched(forecasts: Forecasts, tables: Sequence[pl.DataFrame]) -> None:
    """Unless the season has only just begun, and the observations lead up to its first date."""
    tasks, observed = forecasts.tasks, pl.concat(tables, how="diagonal")
    series = [name for name in forecasts.series if name in observed]
    own = observed.join(tasks, series, "semi") if series else observed
    last: Any = own[DAY].max()
    first, latest = tasks.select(pl.col(DAY).min(), pl.col(ORIGIN).max()).row(0)
    if last is not None and (latest or first) - _NEW_SEASON <= last < first:
        return
    ours, theirs = (
        ", ".join(map(str, table.select(*series, DAY).sort(DAY, *series).row(-1)))
        for table in (tasks, observed)
    )
    raise InputError(
        "No observation matches any forecast. The last forecast is for {ours}, and the last "
        "observation is of {theirs}.",
        "spell the series and the dates alike",
        "name other files with {observations}",
        ours=ours,
        theirs=theirs,
    )


def _without_clashes(versions: pl.DataFrame, forecasts: Forecasts) -> pl.DataFrame:
    """A version that has two values has none. If most do, a column that parts them is missing."""
    clashes = versions.select(pl.len().over("task", "as_of", "rank") > 1).to_series()
    if 2 * clashes.sum() > len(versions):
        task = versions.filter(clashes).select(pl.col("task").min()).item()
        place = forecasts.tasks.select(*forecasts.series, DAY).row(task)
        raise InputError(
            "The observations have several values for {place}.",
            "keep one",
            "name the files that hold the right ones with {observations}",
            place=", ".join(map(str, place)),
        )
    return versions.filter(~clashes)
