"""The timing rule: a forecast uses an outcome only if that was known by the forecast's cutoff."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import kernel
from hedgerow._engine.driver import Schedule
from hedgerow.panel.ordering import Order
from hedgerow.panel.state import Slots, Timeline


class _Queues(NamedTuple):
    """Each lane's rows, in the order in which it takes them."""

    rows: np.ndarray
    edges: np.ndarray


def build_schedule(
    slots: Slots,
    timeline: Timeline,
    due: np.ndarray,
    by_series: Order,
    series_ranks: np.ndarray | None,
) -> Schedule:
    """Interleave issuing the new rows with learning from the rows that are `due`.

    The pending rows come first in the arrays, and `by_series` sorts the others by cutoff and
    time. Lanes issue in the order (cutoff, time, series), and learn in the order (known, time,
    cutoff, series). `series_ranks` is needed where a lane holds several series.
    """
    lane, waiting = slots.lane, len(due) - by_series.size
    ties = [] if series_ranks is None else [series_ranks[slots.series]]
    if len(timeline.claim):  # the classes of one forecast, in the order of their codes
        ties.append(timeline.claim.view(np.int64))
    if lane is slots.series:
        issuing = by_series
    else:
        keys = (lane, timeline.cutoff, timeline.time, *ties)
        issuing = Order(*(key[waiting:] for key in keys))
    if not waiting and issuing.rises(timeline.known):
        learning = issuing
    else:
        learning = Order(lane, timeline.known, timeline.time, timeline.cutoff, *ties)

    lanes = lane[learning.row_at(learning.starts)]
    queue_of_lane = np.full(lanes.max(initial=0) + 1, -1)
    queue_of_lane[lane[waiting + issuing.row_at(issuing.starts)]] = np.arange(len(issuing.starts))
    to_learn = learning.rows
    to_issue = to_learn if learning is issuing else issuing.rows
    schedule = Schedule(
        lanes,
        np.zeros(len(lanes) + 1, np.int64),
        np.empty(by_series.size + np.count_nonzero(due), np.int64),
    )
    _interleave(
        _Queues(to_issue + waiting if waiting else to_issue, issuing.edges),
        queue_of_lane[lanes],
        _Queues(to_learn, learning.edges),
        timeline.cutoff,
        timeline.known,
        due,
        schedule,
    )
    return schedule


@kernel
def _interleave(
    issuing: _Queues,
    issuing_queues: np.ndarray,
    learning: _Queues,
    cutoff: np.ndarray,
    known: np.ndarray,
    due: np.ndarray,
    schedule: Schedule,
) -> None:
    count = 0
    for i in range(len(schedule.lanes)):
        queue = issuing_queues[i]
        place, stop = (issuing.edges[queue], issuing.edges[queue + 1]) if queue >= 0 else (0, 0)
        for j in range(learning.edges[i], learning.edges[i + 1]):
            row = learning.rows[j]
            if not due[row]:
                continue
            while place < stop and cutoff[issuing.rows[place]] < known[row]:
                schedule.events[count] = issuing.rows[place]
                count, place = count + 1, place + 1
            schedule.events[count] = ~row
            count += 1
        for j in range(place, stop):
            schedule.events[count] = issuing.rows[j]
            count += 1
        schedule.edges[i + 1] = count
