"""The errors that users are meant to read, in Python's words or the command line's."""

from collections.abc import Callable
from string import Formatter
from typing import Any, NamedTuple

# From an option's name and the value to give it, to its spelling; None if it cannot be given.
Speller = Callable[[str, str], str | None]

FORECASTS, ACTUALS, FILE = "forecasts", "actuals", "file"


class Row(NamedTuple):
    """A row that a message names: from 0, or in a FILE as a spreadsheet numbers it."""

    number: int
    table: str = FORECASTS
    about: str = ""

    def __str__(self) -> str:
        table = " of the actuals" if self.table == ACTUALS else ""
        return f"row {self.number}{table}" + (f" ({self.about})" if self.about else "")


def as_keyword(option: str, value: str) -> str:
    return f"{option}={value}"


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedies.

    A cause alone is plain text. With remedies or facts, the cause and the remedies are templates,
    in which a name that is no fact is an option. A remedy is left out where its option is none:

    >>> error = InputError(
    ...     "Column {column!r} is empty in {row}.", "fill it in", "pass {horizon:N}",
    ...     column="cutoff", row=Row(3),
    ... )
    >>> print(error)
    Column 'cutoff' is empty in row 3. Fill it in, or pass horizon=N.
    >>> error.row, error.column, error.option
    (3, 'cutoff', 'horizon')
    >>> error.spelled(lambda option, value: None)
    "Column 'cutoff' is empty in row 3. Fill it in."

    Attributes:
        row, column: The first that the message is about, or None.
        table: What `row` counts: "forecasts" or "actuals" from 0, or the lines of a "file".
        option: The first option that it names, or None.
        facts: All that fills the templates.
    """

    def __init__(self, cause: str, *remedies: str, **facts: Any) -> None:
        super().__init__(cause, *remedies)
        self.facts = facts
        self.source: str | None = None  # the file that it was found in
        self.footnote: str | None = None  # how its rows are counted
        self.settled: frozenset[str] = frozenset()  # options that can no longer be given

    @property
    def row(self) -> int | None:
        return next((int(row.number) for row in self.rows), None)

    @property
    def table(self) -> str | None:
        return next((row.table for row in self.rows), None)

    @property
    def rows(self) -> list[Row]:
        return [fact for fact in self.facts.values() if isinstance(fact, Row)]

    @property
    def column(self) -> str | None:
        return self.facts.get("column")

    @property
    def option(self) -> str | None:
        return next(iter(self.options()), None)

    def relabel(self, change: Callable[[Row], Row]) -> None:
        """For a caller that knows better where the rows are."""
        self.facts |= {
            name: change(row) for name, row in self.facts.items() if isinstance(row, Row)
        }

    def options(self, spell: Speller = as_keyword) -> list[str]:
        """The options that `spelled` names."""
        return [name for text in self._texts(spell) for name, _ in self._options_in(text)]

    def spelled(self, spell: Speller = as_keyword) -> str:
        """The message, with the options as `spell` writes them."""
        cause, *remedies = (self._filled(text, spell) for text in self._texts(spell))
        if len(remedies) > 1:
            remedies[-1] = f"or {remedies[-1]}"
        if advice := ", ".join(remedies):
            cause += f" {advice[0].upper()}{advice[1:]}."
        cause += f"\n({self.footnote})" if self.footnote and self.rows else ""
        return cause if self.source is None else f"{self.source}: {cause}"

    def __str__(self) -> str:
        return self.spelled()

    def _texts(self, spell: Speller) -> list[str]:
        def works(remedy: str) -> bool:
            return all(n not in self.settled and spell(n, v) for n, v in self._options_in(remedy))

        return [self.args[0], *filter(works, self.args[1:])]

    def _parts(self, text: str) -> Any:
        is_template = self.facts or len(self.args) > 1
        return Formatter().parse(text) if is_template else [(text, None, "", None)]

    def _options_in(self, text: str) -> list[tuple[str, str]]:
        return [(n, value) for _, n, value, _ in self._parts(text) if n and n not in self.facts]

    def _filled(self, text: str, spell: Speller) -> str:
        words = []
        for literal, name, form, conversion in self._parts(text):
            words.append(literal)
            if name in self.facts:
                words.append(format(Formatter().convert_field(self.facts[name], conversion), form))
            elif name:
                words.append(spell(name, form) or as_keyword(name, form))
        return "".join(words)


class UnknownOptionError(InputError, TypeError):
    """A keyword that is no option. It is a TypeError too, as Python's own would be."""


class AlertError(InputError):
    """A run that stopped, having changed nothing. `alerts` are all that it raised."""

    @property
    def alerts(self) -> tuple[Any, ...]:
        return self.facts["alerts"]


class RoundError(InputError):
    """Compiled code refused one round. Callers put their own name for the row in the message."""

    def __init__(self, reason: str, row: int) -> None:
        super().__init__("{row}: {reason}", row=Row(row), reason=reason)
        self.reason, self.round = reason, row

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reason, self.round)
