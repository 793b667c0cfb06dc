"""The command line. Each command has a file that parses, calls the library and prints.

Command files import the library inside their functions, so that `--help` stays quick.
"""

import importlib
import io
import sys
from typing import Annotated

import typer

from hedgerow import __version__
from hedgerow.cli.console import notices, say
from hedgerow.cli.options import as_flags
from hedgerow.errors import InputError

# `hedgerow NAME` runs `command` in cli/NAME.py, which is a function or a `typer.Typer` of them.
COMMANDS: list[str] = [
    "demo",
    "backtest",
    "compare",
    "run",
    "report",
    "status",
    "rebuild",
    "lab",
    "compress",
    "decompress",
    "game",
    "route",
    "portfolio",
]


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={
            "help_option_names": ["-h", "--help"],
            # Typer imports Pydantic to check any value but True and False, which slows the demo.
            "default_map": {"help": False, "demo": {"help": False}},
        },
    )
    app.callback()(_root)
    for name in COMMANDS:
        command = importlib.import_module(f"hedgerow.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit. Bad input and failing files give a message and status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a name's letters.
    try:
        with notices():
            build_app()(arguments, prog_name="hedgerow")
    except InputError as error:
        _fail(as_flags(str(error)))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}")


def _fail(message: str) -> None:
    say(f"Error: {message}", aside=True)
    sys.exit(1)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"hedgerow {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Combine several forecasts into a better one, without look-ahead."""
