"""`hierarchy=`: make the forecasts of totals equal the sums of their parts' forecasts.

The forecasts of one hierarchy for one time, made at one cutoff, are moved as little as possible,
where a move costs its square over the series' error variance (weighted least squares, as in
Hyndman, Lee and Wang 2016). This happens after learning, which never sees it.
"""

from dataclasses import replace

import numpy as np

from hedgerow._engine.driver import Schedule
from hedgerow._engine.threads import in_threads, thread_count
from hedgerow.errors import InputError
from hedgerow.options import RECONCILIATION, Settings
from hedgerow.panel.bounds import keep_within
from hedgerow.panel.hierarchy.projection import Problem, project, room_for
from hedgerow.panel.hierarchy.structure import structure_of
from hedgerow.panel.hierarchy.variances import follow_errors
from hedgerow.panel.layouts.points import Played, move
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import Rows
from hedgerow.panel.state import Track

_ROWS_FOR_A_THREAD = 1 << 14


def reconcile(
    played: Played, track: Track, queue: Rows, earlier: Rows, events: Schedule, settings: Settings
) -> Track:
    """Move the answers, and return `track` with the errors that are now known.

    `queue` has the `earlier` rows and then the new, and `events` has a lane for each series.
    """
    keep_within(played)
    rows, answers, structure = played.rows, played.answers, structure_of(settings.hierarchy)
    errors, variances, floors = follow_errors(track, queue, earlier, answers.forecasts, events)
    nodes = structure.nodes(track.series)[rows.series]
    some = np.flatnonzero((nodes >= 0) & ~np.isnan(answers.forecasts))
    if not len(some):
        return replace(track, errors=errors)

    cutoff, time = rows.cutoff[some], rows.time[some]
    order = Order(structure.sums.hierarchies[nodes[some]], cutoff, time)
    edges = np.append(np.flatnonzero(~order.repeats(cutoff, time)), len(some))
    ceilings = np.full(len(rows), np.inf)
    if rows.floor is not None:
        floors, ceilings = np.maximum(floors, rows.floor), np.array(rows.ceiling)
    moved, misfits = answers.forecasts.copy(), np.zeros(len(rows), bool)
    problem = Problem(order.apply(some), nodes, moved, variances, floors, ceilings, misfits)
    count = max(min(thread_count(), len(some) // _ROWS_FOR_A_THREAD, len(edges) - 1), 1)
    cuts = np.linspace(0, len(edges) - 1, count + 1).astype(int)
    parts = [edges[cuts[n] : cuts[n + 1] + 1] for n in range(count)]
    in_threads(lambda part: project(structure.sums, problem, part, room_for(structure.sums)), parts)
    if misfits.any():
        raise InputError(
            "The total in {row} cannot both stay within its bounds and be the sum of parts that "
            "stay within theirs.",
            "widen the bounds of the total or of its parts",
            row=rows.row(int(misfits.argmax())),
        )

    move(played, RECONCILIATION, moved)
    # An interval keeps its coverage if it only grows.
    np.minimum(answers.bounds[::2], moved, out=answers.bounds[::2])
    np.maximum(answers.bounds[1::2], moved, out=answers.bounds[1::2])
    return replace(track, errors=errors)
