"""One run of one track: from its state and a table's rounds to answers and the next state."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hedgerow import losses
from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError, RoundError
from hedgerow.options import Settings
from hedgerow.panel import blocks, waiting
from hedgerow.panel.columns import check_finite
from hedgerow.panel.keys import ranks
from hedgerow.panel.lanes import bank_size, lane_quantiles
from hedgerow.panel.layouts.base import Part, Played
from hedgerow.panel.learners import open_bank, positions
from hedgerow.panel.ordering import Order
from hedgerow.panel.outcomes import Oddities, attach_outcomes
from hedgerow.panel.placing import place_rounds
from hedgerow.panel.refusals import refuse_hindsight, refuse_unlisted
from hedgerow.panel.schedule import build_schedule
from hedgerow.panel.sheet import Actuals, Sheet
from hedgerow.panel.state import Keys, Pending, Timeline, Track

_FEWEST_ROWS_FOR_THREADS = 1 << 16  # a shorter column is copied sooner than it is handed over


class Step(NamedTuple):
    """A track after a run, and what happened on the way."""

    track: Track
    played: Played
    awake: frozenset[str]
    present: np.ndarray  # the slots of the series that had forecasts
    learned: int
    expired: int
    oddities: Oddities


def run_track(
    track: Track,
    part: Part,
    sheet: Sheet,
    actuals: Actuals | None,
    settings: Settings,
    now: int | None,
    opening: int | None,
    advance: Callable[[int], None],
) -> Step:
    """Play `part`. `now` and `opening` are as in a `Reading`. `track` is not changed."""
    sheet, has_levels = sheet.take(part.rows), part.quantiles is not None
    experts = tuple(sorted({*track.experts, *part.experts}))
    bank = open_bank(track, experts, settings, part.kind)
    placed = place_rounds(track, sheet, part, settings, now, opening, bank.uses_horizons)
    keys, clocks = placed.keys, placed.clocks

    # From here on, arrays hold the pending forecasts and then the new ones.
    pending = waiting.pending_of(track, experts, bank.memo_size)
    new = slice(len(pending.issued.forecast), None)
    slots = waiting.join(pending.slots, placed.slots)
    timeline = Timeline(sheet.time, placed.cutoff, sheet.known, sheet.deadline, sheet.outcome)
    if part.classes is not None:
        timeline = timeline._replace(claim=part.classes)
    timeline, oddities = waiting.join(pending.timeline, timeline), Oddities()
    if new.start or actuals is not None or not placed.order.rises(sheet.time):
        timeline, oddities = attach_outcomes(timeline, slots.series, sheet, actuals, keys, settings)
    refuse_unlisted(sheet, timeline)
    refuse_hindsight(sheet, placed.cutoff, timeline.known[new], settings)
    timeline = waiting.date_arrivals(timeline, pending, clocks, settings.known_col is not None)
    due = waiting.is_due(timeline, slots.group, clocks)
    ties = ranks(keys.series) if settings.pool and keys.series is not None else None
    schedule = build_schedule(slots, timeline, due, placed.order, ties)

    bank = bank.grown(*bank_size(keys))
    answers, awake = _lay_out(part, experts, len(sheet), len(bank.recipe.levels))
    quantiles = lane_quantiles(keys) if has_levels else None
    try:
        carried, store = blocks.play(
            bank, schedule, slots, timeline.scored(), pending.issued, answers, quantiles, advance
        )
        rows, pending, expired = waiting.still_waiting(carried, store, due, slots, timeline, clocks)
        _check_outcomes(bank.recipe.loss, rows, pending)
    except RoundError as error:
        raise _refusal(error, part, sheet, keys, slots.series, timeline) from None
    if part.settle is not None and len(sheet):
        continues = placed.order.repeats(placed.cutoff, sheet.time)
        _settle(part, experts, answers, placed.order, continues)
    if not part.has_offset:
        answers.offsets[:] = 0.0

    after = Track(
        experts=experts,
        seen=track.seen | awake,
        bank=bank.arrays(),
        keys=keys,
        last_cutoff=placed.last_cutoff,
        clock=clocks.after,
        recent=placed.recent,
        pending=pending,
    )
    sheet = replace(sheet, cutoff=placed.cutoff, outcome=timeline.outcome[new])
    learned = int(np.count_nonzero(due) - np.count_nonzero(due[new] & np.isnan(answers.forecasts)))
    # Without its compiled function, a result can be pickled.
    played = Played(part._replace(settle=None), sheet, experts, answers)
    return Step(after, played, awake, placed.present, learned, expired, oddities)


def _lay_out(
    part: Part, experts: tuple[str, ...], rows: int, intervals: int
) -> tuple[blocks.Answers, frozenset[str]]:
    """Room for the answers with the advice in it, and the experts that give any."""
    cells = np.empty((len(experts), rows))
    places = dict(zip(part.experts, positions(part.experts, experts), strict=True))
    cells[[name not in places for name in experts]] = np.nan

    def copy(name: str) -> bool:
        advice = cells[places[name]]
        advice[:] = part.advice(name).to_numpy()
        return rows > 0 and not (np.isnan(advice[0]) and np.isnan(advice).all())

    is_large = rows >= _FEWEST_ROWS_FOR_THREADS
    gives = in_threads(copy, part.experts) if is_large else map(copy, part.experts)
    awake = frozenset(name for name, given in zip(part.experts, gives, strict=True) if given)
    bounds = np.empty((2 * intervals, rows))
    return blocks.Answers(np.empty(rows), np.empty(rows), cells, bounds), awake


def _settle(
    part: Part,
    experts: tuple[str, ...],
    answers: blocks.Answers,
    order: Order,
    continues: np.ndarray,
) -> None:
    """What settling changes goes to the offset, so that the weights still explain the forecast."""

    def explain() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        advice = np.array([part.advice(name).to_numpy() for name in part.experts], np.float64)
        weights = answers.cells[positions(part.experts, experts)]
        return advice[:, order.rows], weights[:, order.rows], order.rows

    assert part.settle is not None
    ordered = order.apply(answers.forecasts).copy()
    part.settle(ordered, continues, explain)
    settled = order.undo(ordered)
    answers.offsets[:] += settled - answers.forecasts
    answers.forecasts[:] = settled


def _check_outcomes(loss: Any, rows: np.ndarray, pending: Pending) -> None:
    """An outcome that the loss refuses must not get into the state, where it would block runs."""
    if hasattr(loss, "accept"):
        try:
            losses.evaluate(loss, pending.issued.forecast, pending.timeline.outcome)
        except RoundError as error:
            raise RoundError(error.reason, int(rows[error.round])) from None


def _refusal(
    error: RoundError, part: Part, sheet: Sheet, keys: Keys, series: np.ndarray, timeline: Timeline
) -> InputError:
    # The engine checks the advice at no cost, but cannot name the column.
    for name in part.experts:
        check_finite(part.advice(name))
    earlier = len(series) - len(sheet)
    if error.round >= earlier:
        return InputError(f"In {sheet.describe(error.round - earlier)}: {error.reason}")
    assert keys.series is not None
    place = sheet.place(keys.series, series[error.round], timeline.time[error.round])
    return InputError(f"In the pending forecast for {place}: {error.reason}")
