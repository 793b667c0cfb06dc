"""Whether a hierarchy fits the table: its series are there, in one shard, and really add up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.panel.finish.hierarchy.structure import Structure
from hedgerow.panel.rows import Placed
from hedgerow.panel.summary import few

TIMES = 9  # at which outcomes are compared
_GAP = 0.1  # of the larger side: beyond rounding, and figures that are published apart


class Found(NamedTuple):
    """What one shard shows."""

    nodes: np.ndarray
    misfit: tuple[int, float, float] | None  # a total, its outcome, and that of its parts


def look(structure: Structure, series: pl.DataFrame, rows: Placed, is_new: bool) -> Found:
    """`rows` have slots among the `series`. Their outcomes are compared if the hierarchy is new."""
    nodes = structure.nodes(series)
    misfit = _misfit(structure, nodes, rows) if is_new and len(rows) else None
    return Found(nodes[nodes >= 0], misfit)


def judge(structure: Structure, shards: Sequence[Found], is_strict: bool) -> None:
    """`is_strict` for a new hierarchy that is not accepted as it is."""
    names, _, sums = structure
    homes = np.zeros(len(sums.spans), int)
    for shard in shards:
        homes[sums.hierarchies[shard.nodes]] += 1
    if (homes > 1).any():
        raise InputError(
            "The series under {total!r} are in several shards, which cannot add them up.",
            "keep each hierarchy within one pool",
            "combine the table in memory, from a new state",
            total=names[int(sums.spans[homes.argmax(), 1] - 1)],
        )
    if not is_strict:
        return
    is_unknown = np.ones(len(names), bool)
    is_unknown[np.concatenate([shard.nodes for shard in shards])] = False
    if is_unknown.any():
        raise InputError(
            "The hierarchy names series that the table does not have: {series}.",
            "correct the names",
            "if they start later, go on with {accept:True}",
            series=few(tuple(map(repr, names.filter(is_unknown).sort())), 5),
        )
    for total, outcome, parts in sorted(shard.misfit for shard in shards if shard.misfit):
        raise InputError(
            "The outcomes of {total!r} are not the sums of its parts': it has {outcome:.6g} where "
            "they have {parts:.6g}, and differs at most times.",
            "list all its parts in the hierarchy, down to series that do not overlap",
            "if the forecasts should add up all the same, go on with {accept:True}",
            total=names[total],
            outcome=outcome,
            parts=parts,
        )


def _misfit(
    structure: Structure, nodes: np.ndarray, rows: Placed
) -> tuple[int, float, float] | None:
    """The first total whose outcome is far from its parts' at most of a few times."""
    outcomes, terms = rows.counted, structure.sums.terms
    times = pl.Series(rows.time[~np.isnan(outcomes)]).unique().sort()
    times = times.gather_every((len(times) - 1) // TIMES + 1 if len(times) else 1)
    some = np.flatnonzero(
        pl.Series(rows.time).is_in(times.implode()).to_numpy() & ~np.isnan(outcomes)
    )
    values = np.full((len(times), len(structure.names) + 1), np.nan)  # The last is for no node.
    values[times.to_numpy().searchsorted(rows.time[some]), nodes[rows.series[some]]] = outcomes[
        some
    ]
    totals = np.flatnonzero(np.diff(terms.edges))
    own, addends = values[:, totals], values[:, terms.items]
    parts = np.add.reduceat(addends, terms.edges[totals], axis=1) - own
    sizes = np.add.reduceat(np.abs(addends), terms.edges[totals], axis=1) - np.abs(own)
    is_far = np.abs(own - parts) > _GAP * np.maximum(np.abs(own), sizes)
    compared = np.count_nonzero(~np.isnan(parts), axis=0)
    for place in np.flatnonzero((2 * is_far.sum(axis=0) > compared) & (compared >= 3)):
        time = is_far[:, place].argmax()
        return int(totals[place]), float(own[time, place]), float(parts[time, place])
    return None
