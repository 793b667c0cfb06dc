"""From pairs of ids to sparse equations: one for each total, with as few terms as can be found.

A *node* is a series that the pairs name, and a *leaf* is one without parts. A total is the sum of
the leaves below it, each counted once. Nodes that pairs link, however remotely, are one hierarchy.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow._engine import inline, kernel
from hedgerow.pairs import Pairs
from hedgerow.panel.edits import Renames
from hedgerow.panel.keys import spelled


class Lists(NamedTuple):
    """An ascending list of nodes for each node."""

    edges: np.ndarray
    items: np.ndarray

    def of(self, node: int) -> slice:
        return slice(self.edges[node], self.edges[node + 1])


class System(NamedTuple):
    """The equations that say that each total is the sum of its parts.

    Nodes are numbered by hierarchy. In each, the totals come first, from the smallest up.
    """

    hierarchies: np.ndarray  # by node
    spans: np.ndarray  # by hierarchy: its first node, its first leaf, and its end
    leaves: Lists  # below a total
    terms: Lists  # of a total's equation: itself, and nodes that add up to it
    equations: Lists  # that a node is a term of
    above: np.ndarray  # the elimination tree of the equations,
    columns: np.ndarray  # and the edges of the columns of their Cholesky factor


class Structure(NamedTuple):
    names: pl.Series
    first_names: pl.Series  # Order and shards go by these, so that a rename moves nothing.
    system: System

    def nodes(self, keys: pl.DataFrame) -> np.ndarray:
        """The node of each row of series keys, or -1."""
        if keys.is_empty():
            return np.empty(0, np.int64)
        numbers = pl.Series(np.arange(len(self.names)))
        return spelled(keys).replace_strict(self.names, numbers, default=-1).to_numpy()


def structure_of(
    pairs: Pairs, renames: Renames | None = None, gone: frozenset[str] = frozenset()
) -> Structure:
    """`pairs` have the latest names. The leaves that are `gone` are parts of nothing."""
    return _structure(pairs, tuple(renames.spellings()[0].items()) if renames else (), gone)


@lru_cache(maxsize=4)
def _structure(
    pairs: Pairs, firsts: tuple[tuple[str, str], ...], gone: frozenset[str]
) -> Structure:
    sides = [pl.Series([pair[side] for pair in pairs]) for side in (0, 1)]
    names = pl.concat([side.unique() for side in sides]).unique()
    at_first = names.replace(dict(firsts)) if firsts else names
    names, at_first = names[at_first.arg_sort()], at_first.sort()
    codes = (side.cast(pl.Enum(names)).to_physical().cast(pl.Int64) for side in sides)
    count, (totals, leaves) = len(names), _leaves(*codes)
    if gone:
        stays = ~names.is_in(list(gone)).to_numpy()[leaves]
        totals, leaves = totals[stays], leaves[stays]
    sizes = np.bincount(totals, minlength=count)
    labels = np.unique(_linked(count, totals, leaves), return_inverse=True)[1]
    order = np.lexsort((sizes, sizes == 0, labels))
    numbers, hierarchies, is_total = np.argsort(order), labels[order], sizes[order] > 0
    totals, leaves = numbers[totals], numbers[leaves]
    ends = np.cumsum(np.bincount(hierarchies))
    starts = np.append(0, ends[:-1])
    totals_in = np.bincount(hierarchies[is_total], minlength=len(ends))
    spans = np.column_stack([starts, starts + totals_in, ends])

    found = np.full((2, len(totals) + count), -1)
    below, over = _lists(count, totals, leaves), _lists(count, leaves, totals)
    _shorten(below, over, np.full((2, count), -1), found)
    owners, addends = found[:, found[0] >= 0]
    terms, equations = _lists(count, owners, addends), _lists(count, addends, owners)
    above, columns = np.full(count, -1), np.zeros(count + 1, np.int64)
    system = System(hierarchies, spans, below, terms, equations, above, columns)
    _analyse(system, np.full(count, -1))
    np.cumsum(system.columns, out=system.columns)
    return Structure(names[order], at_first[order], system)


def _leaves(totals: pl.Series, parts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of a total and a leaf below it."""
    links = reached = pl.DataFrame({"total": totals, "part": parts})
    is_total, found = pl.col("part").is_in(totals.unique().implode()), []
    while len(reached):
        found.append(reached.filter(~is_total))
        deeper = reached.filter(is_total).join(links, left_on="part", right_on="total")
        reached = deeper.select("total", part="part_right").unique()
    pairs = pl.concat(found).unique()
    return pairs["total"].to_numpy(), pairs["part"].to_numpy()


def _linked(count: int, totals: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """For each node, the least of its hierarchy."""
    labels = np.arange(count)
    while (labels[totals] != labels[leaves]).any():
        np.minimum.at(labels, totals, labels[leaves])
        np.minimum.at(labels, leaves, labels[totals])
        labels = labels[labels]
    return labels


def _lists(count: int, owners: np.ndarray, items: np.ndarray) -> Lists:
    edges = np.append(0, np.cumsum(np.bincount(owners, minlength=count)))
    return Lists(edges, np.sort(owners * count + items) % count)


@inline
def _fits(below: Lists, other: int, wanted_by: np.ndarray, total: int) -> bool:
    place, stop = below.edges[other], below.edges[other + 1]
    while place < stop and wanted_by[below.items[place]] == total:
        place += 1
    return place == stop


@kernel
def _shorten(below: Lists, over: Lists, marks: np.ndarray, found: np.ndarray) -> None:
    """Cover each total's leaves with the largest earlier totals that fit, and list the terms."""
    wanted_by, tried_by, count = marks[0], marks[1], 0
    for total in range(len(wanted_by)):
        if below.edges[total] == below.edges[total + 1]:
            continue
        for leaf in below.items[below.of(total)]:
            wanted_by[leaf] = total
        found[0, count], found[1, count], count = total, total, count + 1
        for leaf in below.items[below.of(total)]:
            if wanted_by[leaf] != total:
                continue
            term = leaf
            for place in range(over.edges[leaf + 1] - 1, over.edges[leaf] - 1, -1):
                other = over.items[place]
                if other < total and tried_by[other] != total:
                    tried_by[other] = total
                    if _fits(below, other, wanted_by, total):
                        term = other
                        break
            for covered in below.items[below.of(term)]:
                wanted_by[covered] = -1
            found[0, count], found[1, count], count = total, term, count + 1


@kernel
def _analyse(system: System, visited: np.ndarray) -> None:
    """Find the elimination tree, and the length of each column (Liu 1986)."""
    for total in range(len(visited)):
        visited[total] = total
        for term in system.terms.items[system.terms.of(total)]:
            for first in system.equations.items[system.equations.of(term)]:
                other = first
                while other < total and visited[other] != total:
                    if system.above[other] < 0:
                        system.above[other] = total
                    system.columns[other + 1] += 1
                    visited[other], other = total, system.above[other]
