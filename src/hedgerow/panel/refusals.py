"""Checks that a run's rows can be played in order and without look-ahead."""

import numpy as np

from hedgerow.errors import InputError
from hedgerow.io.frames import first_true
from hedgerow.options import CLASS, Settings
from hedgerow.panel.ordering import Order
from hedgerow.panel.sheet import Sheet
from hedgerow.panel.state import Timeline


def refuse_repeats(sheet: Sheet, order: Order, repeats: np.ndarray, settings: Settings) -> None:
    """`repeats` marks the places in `order` whose whole key equals the one before."""
    if repeats.any():
        place = first_true(repeats)
        first, second = order.row_at(np.array([place - 1, place]))
        raise InputError(
            f"Row {sheet.row_number(first)} and {sheet.describe(second)} have the same series, "
            f"{settings.time_col!r} and cutoff. Drop one of them. If they belong to different "
            "series or cutoffs, name those columns with id_col= or cutoff_col=."
        )


def refuse_passed(sheet: Sheet, cutoffs: np.ndarray, last: np.ndarray, clock: np.ndarray) -> None:
    """`last` is the latest cutoff of each row's series, and `clock` how far it has learned."""
    if (passed := (cutoffs <= last) | (cutoffs < clock)).any():
        row = first_true(passed)
        whose = "series" if cutoffs[row] <= last[row] else "series or pool"
        raise InputError(
            f"The cutoff of {sheet.describe(row)} is {sheet.show(cutoffs[row])}, but its {whose} "
            f"has already reached {sheet.show(max(last[row], clock[row]))}. Send only forecasts "
            "with a later cutoff, replace the latest day with redo=True, or start afresh to go "
            "over the past again."
        )


def refuse_hindsight(
    sheet: Sheet, cutoffs: np.ndarray, known: np.ndarray, settings: Settings
) -> None:
    if (early := known <= cutoffs).any():
        row = first_true(early)
        raise InputError(
            f"The outcome of {sheet.describe(row)} is known at {sheet.show(known[row])}, no later "
            f"than the row's own cutoff, {sheet.show(cutoffs[row])}, so the row is no forecast. "
            f"Correct {settings.cutoff_col!r} or {settings.known_col or settings.time_col!r}, "
            "drop the row, or pass delay= if outcomes are published late."
        )


def refuse_unlisted(sheet: Sheet, timeline: Timeline) -> None:
    """An outcome that is none of the classes would pass for a round without any log loss."""
    if not len(timeline.claim):
        return
    unlisted = ~np.isnan(timeline.outcome) & ~np.isin(timeline.outcome, timeline.claim)
    if unlisted.any():
        time = sheet.show(timeline.time[first_true(unlisted)])
        raise InputError(
            f"An outcome for time {time} is none of the values in column {CLASS!r}. "
            "Give the true class as the outcome, spelled as it is there."
        )
