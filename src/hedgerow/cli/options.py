"""The options that commands share, each declared once.

A command takes a group as one parameter, and `@with_option_groups` spreads it into options:

    @with_option_groups
    def command(file: str, options: CombinerOptions, files: FileOptions) -> None: ...
"""

import csv
import dataclasses
import functools
import inspect
import json
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hedgerow.cli.console import rows_from_zero, working
from hedgerow.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from hedgerow.options import Settings


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


Output = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the rows with their combined forecast: .csv, .tsv, .parquet, .xlsx, or - for "
        "standard output.",
    ),
]


@dataclasses.dataclass(frozen=True)
class CombinerOptions:
    """`Combiner`'s options. None means not given, so that the defaults stay the library's."""

    rule: Annotated[
        str | None, option("NAME", "How weights are learned, as in mlpoly, boa or hedge:eta=0.5.")
    ] = None
    loss: Annotated[
        str | None,
        option("NAME", "What an error costs: square (the default), absolute, pinball:0.9, ..."),
    ] = None
    gradient: Annotated[
        bool | None,
        typer.Option(
            "--gradient/--no-gradient",
            help="Compete with the best blend (the default), or with the best expert.",
            show_default=False,
        ),
    ] = None
    horizon: Annotated[
        int | None, option("N", "Without a cutoff column: each row was forecast N steps earlier.")
    ] = None
    delay: Annotated[
        str | None, option("LENGTH", "How long after its time an outcome is known, as in 2d or 3.")
    ] = None
    expire: Annotated[
        str | None, option("LENGTH", "How long after its time a forecast waits for its outcome.")
    ] = None
    by: Annotated[
        list[str] | None, option("COLUMN", "Learn apart for each value of this, or of horizon.")
    ] = None
    pool: Annotated[bool, typer.Option("--pool", help="Share learning across all series.")] = False
    pool_by: Annotated[
        str | None, option("COLUMN", "Share learning across the series that agree in this.")
    ] = None
    level: Annotated[
        list[str] | None, option("PERCENT", "Add prediction intervals, as in 80,95.")
    ] = None
    experts: Annotated[
        list[str] | None, option("NAMES", "Combine only these. The default is every number column.")
    ] = None
    prior: Annotated[
        list[str] | None, option("NAME=WEIGHT", "Initial trust in an expert. The others have 1.")
    ] = None
    seed: Annotated[int | None, option("N", "The seed of rules that draw at random.")] = None
    id_col: Annotated[
        list[str] | None, option("COLUMN", "The series key. The default is unique_id.")
    ] = None
    time_col: Annotated[
        str | None, option("COLUMN", "The time that a row is about. The default is ds.")
    ] = None
    cutoff_col: Annotated[
        str | None, option("COLUMN", "The last time known when forecasting. The default is cutoff.")
    ] = None
    target_col: Annotated[str | None, option("COLUMN", "The outcome. The default is y.")] = None
    known_col: Annotated[str | None, option("COLUMN", "When each outcome became known.")] = None

    def given(self) -> dict[str, Any]:
        """The keywords for `Combiner` that the user gave."""
        keywords = dataclasses.asdict(self)
        keywords["pool"] = keywords.pop("pool_by") or self.pool or None
        for name in ("by", "experts", "id_col"):
            keywords[name] = _items(keywords[name]) or None
        keywords["level"] = [_number(item, "--level") for item in _items(self.level)] or None
        pairs = (item.rpartition("=") for item in _items(self.prior))
        keywords["prior"] = {name: _number(weight, "--prior") for name, _, weight in pairs} or None
        keywords["rule"] = self.rule and parse_choice("rule", self.rule)
        keywords["loss"] = self.loss and parse_choice("loss", self.loss)
        return {name: value for name, value in keywords.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class FileOptions:
    """How input files are laid out and spelled, where they do not show it themselves."""

    model_col: Annotated[
        str | None, option("COLUMN", "For the long layout: the column of model names.")
    ] = None
    value_col: Annotated[
        str | None, option("COLUMN", "For the long layout: the column of forecasts.")
    ] = None
    decimal: Annotated[str | None, option("MARK", "The decimal mark: . or ,")] = None
    date_order: Annotated[
        str | None, option("ORDER", "How to read 01/02/2024: dmy, mdy or ymd.")
    ] = None
    encoding: Annotated[
        str | None, option("NAME", "For text that is not UTF-8, UTF-16 or Windows-1252.")
    ] = None
    sheet: Annotated[str | None, option("NAME", "The workbook's sheet of forecasts.")] = None

    def read_forecasts(self, source: str, settings: "Settings") -> "pl.DataFrame":
        """A file of forecasts, with a column per model whatever its layout."""
        keep = [name for name in (*settings.by, *settings.pool_columns) if name != "quantile"]
        if self.model_col is None and self.value_col is None:
            table = self._read(source, settings, settings.experts, keep, self.sheet)
            spare = set(table.columns) - settings.key_columns
            if {"model", "value"} <= spare and not settings.experts:
                raise InputError(
                    f"{source} has the columns 'model' and 'value', as the long layout has. Pass "
                    "--model-col model, or if it has a column per model, name those in --experts."
                )
            return table
        from hedgerow.io.long import from_long

        model_col, value_col = self.model_col or "model", self.value_col or "value"
        table = self._read(source, settings, (value_col,), [*keep, model_col], self.sheet)
        with rows_from_zero():
            return from_long(table, model_col, value_col, keep=keep, **_columns(settings))

    def read_actuals(self, source: str, settings: "Settings") -> "pl.DataFrame":
        return self._read(source, settings, (settings.target_col,), [], None)

    def read_cutoff(self, text: str | None) -> Any:
        """The time that `--cutoff` names, which may be spelled as in a file."""
        from hedgerow.io.files.times import to_time

        return None if text is None else to_time(text, "--cutoff", self.date_order)

    def _read(
        self,
        source: str,
        settings: "Settings",
        experts: tuple[str, ...],
        text: list[str],
        sheet: str | None,
    ) -> "pl.DataFrame":
        from hedgerow import losses
        from hedgerow.io.files import read_table

        with working(f"Reading {source}"):
            return read_table(
                source,
                experts=experts,
                text=text,
                labels=isinstance(losses.resolve(settings.loss), losses.ZeroOne),
                decimal=self.decimal,
                date_order=self.date_order,
                encoding=self.encoding,
                sheet=sheet,
                **_columns(settings),
            )


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and dataclasses.is_dataclass(group):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            fields = dataclasses.fields(group)
            values[name] = group(**{field.name: values.pop(field.name) for field in fields})
        command(**values)

    by_name = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    spread.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread


def as_flags(message: str) -> str:
    """A message of the library, with `time_col=` spelled `--time-col` and so on."""
    fields = (*dataclasses.fields(CombinerOptions), *dataclasses.fields(FileOptions))
    names = "|".join(["cutoff", "actuals", "redo", "force", *(field.name for field in fields)])

    def flag(match: re.Match[str]) -> str:
        if match["name"] is None:
            return match[0]  # Quoted text is the user's own.
        value = match["value"].strip('"') if match["value"] not in (None, "True") else ""
        value = f'"{value}"' if value in (".", ",") else value
        return f"--{match['name'].replace('_', '-')} {value}".rstrip()

    keyword = rf"""(?<![\w-])(?P<name>{names})=(?P<value>"[^"]*"|'[^']*'|\w+)?"""
    return re.sub(rf"(?<!\w)'[^']*'|{keyword}", flag, message)


def parse_choice(kind: str, text: str, own: Mapping[str, Any] | None = None) -> Any:
    """The rule or loss that `hedge`, `hedge:eta=0.5` or `pinball:0.9` stands for.

    `own` names a command's own classes, which come before the library's.
    """
    name, _, listed = text.partition(":")
    if not listed:
        return name
    from hedgerow import losses, rules

    factory: Any = (own or {}).get(name) or (losses.NAMED.get(name) if kind == "loss" else None)
    if factory is None and kind == "rule" and name in rules.NAMED:
        factory = getattr(rules, rules.NAMED[name].partition(".")[2])
    if factory is None:
        raise InputError(
            f"--{kind} {text}: no {kind} named {name!r} takes parameters. Leave them out."
        )
    items = [item.rpartition("=") for item in _items([listed])]
    values = [(key.strip(), _parameter(value)) for key, _, value in items]
    try:
        return factory(*(v for key, v in values if not key), **{k: v for k, v in values if k})
    except TypeError as error:
        known = ", ".join(inspect.signature(factory).parameters) or "none"
        raise InputError(f"--{kind} {text} does not fit {name}'s parameters: {known}.") from error


def _parameter(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return _number(text, "A parameter")


def _columns(settings: "Settings") -> dict[str, Any]:
    names = ("id_col", "time_col", "cutoff_col", "target_col", "known_col")
    return {name: getattr(settings, name) for name in names}


def _items(values: list[str] | None) -> list[str]:
    """The items of an option that is repeated or has commas. Quotes protect a comma in a name."""
    rows = csv.reader(values or [], skipinitialspace=True)
    return [item for row in rows for item in row]


def _number(text: str, owner: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{owner} needs a number where it has {text!r}.") from None
