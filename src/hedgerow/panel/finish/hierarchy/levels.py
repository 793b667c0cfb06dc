"""The levels of a hierarchy, such as all, by region, by product, and by both."""

import numpy as np
import polars as pl

from hedgerow.panel.finish.hierarchy.structure import Structure


def levels_of(structure: Structure, keys: pl.DataFrame) -> np.ndarray:
    """The level of each row of series keys: 0 at the top, and the last for all without parts.

    From the largest down, a total joins a level that has none of its leaves yet, so no level counts
    a leaf twice. Of several, it takes the first whose names are built like its own, or the first.
    """
    leaves, names = structure.system.leaves, structure.names.to_list()
    sizes, levels = np.diff(leaves.edges), np.full(len(names) + 1, -1)  # The last is for no node.
    taken, forms = (
        np.zeros((len(names), 0), bool),
        list[tuple[int, str]](),
    )  # by leaf and level; by level
    for total in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        own, form = leaves.items[leaves.of(total)], _form(names[total])
        free = np.flatnonzero(~taken[own].any(axis=0)).tolist()
        if not free:
            free, forms, taken = [len(forms)], [*forms, form], np.pad(taken, ((0, 0), (0, 1)))
        levels[total] = level = next((each for each in free if forms[each] == form), free[0])
        taken[own, level] = True
    return np.where(levels < 0, len(forms), levels)[structure.nodes(keys)]


def _form(name: str) -> tuple[int, str]:
    """What names such as "north/milk" or "region:north" have in common within a level."""
    return name.count("/"), name.rpartition(":")[0]
