"""`hierarchy=`: make the forecasts of totals equal the sums of their parts' forecasts.

The forecasts of one hierarchy for one time, made at one cutoff, are moved as little as possible,
where a move costs its square over a tempered error variance (weighted least squares, as in
Hyndman, Lee and Wang 2016). This happens after learning, which never sees it.
"""

from collections.abc import Iterator

import numpy as np

from hedgerow._engine.threads import in_stretches
from hedgerow.errors import InputError
from hedgerow.io.times import NEVER
from hedgerow.options import RECONCILIATION
from hedgerow.pairs import Pairs
from hedgerow.panel.answers import Played, move, widen
from hedgerow.panel.edits import Renames
from hedgerow.panel.finish.hierarchy.projection import Problem, project, room_for
from hedgerow.panel.finish.hierarchy.structure import Structure, structure_of
from hedgerow.panel.keys import spelled
from hedgerow.panel.learn.variances import Past
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import Placed
from hedgerow.panel.state import Track


def reconcile(played: Played, past: Past, track: Track, pairs: Pairs, renames: Renames) -> None:
    """Move the answers, in place. `track` has the series that were dropped before this run."""
    rows, moved = played.rows, played.answers.forecasts.copy()
    is_given = ~np.isnan(moved)
    for gone, stretch in _dropped(track, rows):
        _project(structure_of(pairs, renames, gone), track, rows, is_given & stretch, past, moved)
    move(played, RECONCILIATION, moved)
    widen(played, np.flatnonzero(played.parts[RECONCILIATION] != 0))


def _dropped(track: Track, rows: Placed) -> Iterator[tuple[frozenset[str], np.ndarray]]:
    """The names of dropped series, and the rows whose cutoff is before any of them comes back."""
    back = np.full(len(track.series), NEVER)
    theirs = np.flatnonzero(np.isin(rows.series, track.dropped))
    np.minimum.at(back, rows.series[theirs], rows.cutoff[theirs])
    ends = np.unique(np.append(back[track.dropped], NEVER))
    stretches = ends.searchsorted(rows.cutoff, "right")
    for number, end in enumerate(ends):
        gone = track.dropped[back[track.dropped] >= end]
        yield frozenset(spelled(track.series[gone])), stretches == number


def _project(
    structure: Structure,
    track: Track,
    rows: Placed,
    chosen: np.ndarray,
    past: Past,
    moved: np.ndarray,
) -> None:
    nodes = structure.nodes(track.series)[rows.series]
    if not len(some := np.flatnonzero((nodes >= 0) & chosen)):
        return
    cutoff, time = rows.cutoff[some], rows.time[some]
    order = Order(structure.system.hierarchies[nodes[some]], cutoff, time)
    edges = order.edges_by(cutoff, time)
    floors, ceilings = np.where(moved >= 0, past.floors, -np.inf), np.full(len(rows), np.inf)
    if rows.floor is not None:
        floors, ceilings = np.maximum(floors, rows.floor), np.array(rows.ceiling)
    misfits = np.zeros(len(rows), bool)
    problem = Problem(order.apply(some), nodes, moved, past.variances, floors, ceilings, misfits)
    in_stretches(
        lambda part: project(structure.system, problem, part, room_for(structure.system)), edges
    )
    if misfits.any():
        raise InputError(
            "The total in {row} cannot both stay within its bounds and be the sum of parts that "
            "stay within theirs.",
            "widen the bounds of the total or of its parts",
            row=rows.row(int(misfits.argmax())),
        )
