"""What `hierarchy=` takes, as pairs of ids in text: a total, and one of its parts."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from hedgerow.errors import InputError

PART = "part"
TOTAL_NAMES = ("unique_id", "total")
_FORMS = (
    "give {hierarchy} a table with the columns 'unique_id' and 'part'",
    "a summing matrix with a column 'unique_id' and one for each bottom series",
)


class Pairs(tuple[tuple[str, str], ...]):
    """Pairs that have been checked. There may be too many to print."""

    def __repr__(self) -> str:
        return f"<{len(self):,} pairs of a total and a part>"


def as_pairs(given: Any) -> Pairs:
    """From a table of pairs, a summing matrix, a dict of each total's parts, or pairs."""
    if given is None or isinstance(given, Pairs) or (isinstance(given, tuple | list) and not given):
        return given or Pairs()
    totals, parts = map(_ids, _sides(given))
    if not totals:
        raise InputError("The hierarchy has no total.", *_FORMS)
    _refuse_cycles(totals, parts)
    return Pairs(zip(totals, parts, strict=True))


def id_text(value: Any) -> str:
    """An id that the user gave, in which 7, 7.0 and "7" are one."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _sides(given: Any) -> tuple[list[Any], list[Any]]:
    if hasattr(given, "row_labels") and hasattr(type(given), "to_sparse"):
        return _of_sparse(given)
    if hasattr(type(given), "columns"):
        return _of_table(given)
    if isinstance(given, Mapping):
        lists = {total: [each] if _is_id(each) else each for total, each in given.items()}
        given = [(total, part) for total, parts in lists.items() for part in parts]
    pairs = list([given] if _is_id(given) else given)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError("The hierarchy is neither a table nor pairs of ids.", *_FORMS)
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _of_sparse(matrix: Any) -> tuple[list[Any], list[Any]]:
    """From hierarchicalforecast's `SMatrix`, which may be far too large to make dense."""
    cells = matrix.to_sparse().tocoo()
    if not set(cells.data.tolist()) <= {0, 1}:
        raise InputError("The summing matrix is not all 0 and 1.", *_FORMS)
    rows, columns = cells.nonzero()
    totals, parts = matrix.row_labels[rows], matrix.col_labels[columns]
    is_total = totals != parts
    return totals[is_total].tolist(), parts[is_total].tolist()


def _of_table(table: Any) -> tuple[list[Any], list[Any]]:
    import narwhals as nw
    import numpy as np

    if nw.dependencies.is_pandas_dataframe(table):
        is_indexed = table.index.name in TOTAL_NAMES or table.index.dtype.kind == "O"
        has_totals = PART in table and table.shape[1] > 1
        if is_indexed and not has_totals and not any(name in table for name in TOTAL_NAMES):
            table = table.rename_axis(TOTAL_NAMES[0]).reset_index()
    frame = nw.from_native(table)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    others = [name for name in frame.columns if name != PART]
    named = [name for name in TOTAL_NAMES if name in others]
    if not others or (PART in frame.columns and not named and len(others) > 1):
        raise InputError("The hierarchy does not show which column names the totals.", *_FORMS)
    key = (named or others)[0]
    ids = frame.get_column(key).to_list()
    if PART in frame.columns:
        return ids, frame.get_column(PART).to_list()
    totals, parts = [], []
    for name in (name for name in others if name != key):
        cells = frame.get_column(name).to_numpy()
        if cells.dtype.kind == "f":  # pandas may leave NaN where a sparse matrix has nothing.
            cells = np.where(np.isnan(cells), 0, cells)
        if cells.dtype.kind not in "biuf" or (cells[cells != 0] != 1).any():
            cause = "The hierarchy has no column 'part', and {column!r} is not all 0 and 1."
            raise InputError(cause, *_FORMS, column=name)
        above = [ids[row] for row in np.flatnonzero(cells) if id_text(ids[row]) != id_text(name)]
        totals += above
        parts += [name] * len(above)
    return totals, parts


def _is_id(value: Any) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


def _ids(values: list[Any]) -> list[str]:
    if set(map(type, values)) <= {str}:
        return values
    for place, value in enumerate(values):
        if value is None or str(value) in ("nan", "<NA>"):
            cause = "Pair {place} of the hierarchy, counted from 0, has an empty id."
            raise InputError(cause, "fill it in", "drop the pair", place=place)
    return list(map(id_text, values))


def _refuse_cycles(totals: list[str], parts: list[str]) -> None:
    sorter, has_parts = TopologicalSorter[str](), set(totals)
    for total, part in zip(totals, parts, strict=True):
        if part in has_parts:
            sorter.add(part, total)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(
            "The hierarchy has a cycle, so a series would be a part of itself: {cycle}.",
            "remove one of those pairs",
            cycle=" has the part ".join(map(repr, error.args[1])),
        ) from None
