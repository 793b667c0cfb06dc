"""Several files of forecasts, each in its own tool's layout, as one table."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.cli.console import working
from hedgerow.cli.options import FileOptions
from hedgerow.errors import InputError
from hedgerow.options import QUANTILE, Settings

if TYPE_CHECKING:
    import polars as pl


def paths_of(sources: Sequence[str]) -> list[str]:
    return [_split(source)[1] for source in sources]


def are_gathered(sources: Sequence[str]) -> bool:
    """One plain file is a wide table already."""
    return len(sources) > 1 or paths_of(sources) != list(sources)


def by_name(sources: Sequence[str], earlier: Sequence[str] = ()) -> dict[str, str]:
    """Each file's path under its name, which is the one in `NAME=FILE` or else the file's own.

    The files of a next window take the `earlier` names, as `ets_next.csv` takes `ets_cv`.
    """
    from hedgerow.io.gathering.files import names_for

    given, paths = zip(*map(_split, sources), strict=True)
    found = {
        name or (_most_like(own, earlier) if earlier else own): path
        for name, own, path in zip(given, names_for(paths), paths, strict=True)
    }
    if len(found) < len(sources):
        raise InputError("Two files have one name. Give each its own, as in ets=cv.csv.")
    return found


def by_model(sources: Sequence[str], models: Collection[str]) -> dict[str, str]:
    """A day's files under their names. `ets_monday.csv` continues a state's model `ets_cv`.

    That takes a word which no other model and no other file has, since a file may be a new model.
    """
    paths, named = by_name(sources), {_split(source)[0] for source in sources}

    def own_words(name: str, among: Collection[str]) -> set[str]:
        return _words(name).difference(*(_words(other) for other in among if other != name))

    absent = {model: own_words(model, models) for model in models if model not in paths}
    new = {name: own_words(name, paths) for name in paths if name not in {*models, *named}}
    pairs = [(name, model) for name in new for model in absent if new[name] & absent[model]]
    names, continued = [name for name, _ in pairs], [model for _, model in pairs]
    clear = {n: m for n, m in pairs if names.count(n) == continued.count(m) == 1}
    return {clear.get(name, name): path for name, path in paths.items()}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))


def _most_like(name: str, earlier: Sequence[str]) -> str:
    """The one that has the most words in common with `name`."""
    shared = [len(_words(name) & _words(each)) for each in earlier]
    if name not in earlier and shared.count(max(shared)) > 1:
        raise InputError(
            f"It is not clear whether {name} continues {' or '.join(earlier)}. "
            f"Say so, as in {earlier[0]}=FILE."
        )
    return name if name in earlier else earlier[shared.index(max(shared))]


def gather_files(
    paths: dict[str, str], actuals: str | None, settings: Settings, files: FileOptions
) -> "pl.DataFrame":
    from hedgerow.io.gathering import gathered
    from hedgerow.io.gathering.files import read_file
    from hedgerow.io.gathering.keys import Names

    options = (*settings.by, *settings.pool_columns, *settings.features, *settings.amount_columns)
    kept = {*options, *settings.ignore, settings.known_col or QUANTILE} - {
        QUANTILE,
        *settings.id_col,
    }
    columns = settings.id_col, settings.time_col, settings.cutoff_col, settings.target_col
    names = Names(*columns, files.model_col, tuple(sorted(kept)), date_order=files.date_order)

    def read(path: str, sheet: str | None) -> "pl.DataFrame":
        with working(f"Reading {path}"):
            spelling = {"decimal": files.decimal, "encoding": files.encoding, "sheet": sheet}
            return read_file(path, names, **spelling)

    tables = {name: read(path, files.sheet) for name, path in paths.items()}
    return gathered(tables, None if actuals is None else read(actuals, None), names, {})


def _split(source: str) -> tuple[str, str]:
    """A path may hold a `=` too, as those of partitioned data do."""
    name, _, path = source.partition("=")
    is_named = path and Path(name).name == name and not Path(source).expanduser().exists()
    return (name, path) if is_named else ("", source)
