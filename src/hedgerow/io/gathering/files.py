"""A tool's table from a file, whose columns are not known before it is read."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.io.files import read_table
from hedgerow.io.gathering import keys
from hedgerow.io.gathering.keys import Names

FilePath = str | os.PathLike[str]


def read_file(path: FilePath, names: Names, **spelling: Any) -> pl.DataFrame:
    """Whatever may be a key stays text. `spelling` is as for `read_table`."""
    given = filter(None, (names.time_col, names.cutoff_col, names.model_col))
    times = (*keys.TIME_NAMES, *keys.PERIOD_NAMES, *keys.CUTOFF_NAMES)
    text = [*given, *times, *keys.MODEL_NAMES, *keys.SERIES_NAMES]
    return read_table(
        path,
        id_col=names.id_col,
        time_col=None,
        target_col=names.target_col or "",  # fable has text under the outcome's name.
        text=text,
        ignore=(*names.ignore, *names.keep),
        stacked_names=True,
        **spelling,
    )


def names_for(paths: Sequence[FilePath]) -> list[str]:
    """Each file's name without its endings, or its folder's if that does not tell them apart."""
    files = [Path(path) for path in paths]
    plain = [file.stem if file.suffix in (".gz", ".bz2", ".xz", ".zst") else file for file in files]
    choices = [Path(file).stem for file in plain], [file.resolve().parent.name for file in files]
    return next((each for each in choices if len(set(each)) == len(files)), list(map(str, paths)))
