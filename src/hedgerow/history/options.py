"""The options that a rebuild changes, checked against the state and its log."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.history import outcomes
from hedgerow.history.log import FORECASTS, OUTCOMES, Ledger
from hedgerow.history.renamed import named_log, named_settings
from hedgerow.history.settings import settings_to_json
from hedgerow.options import FOR_GOOD, POINTS, Settings
from hedgerow.panel.edits import Edits
from hedgerow.panel.finish.hierarchy import checks
from hedgerow.panel.finish.hierarchy.structure import structure_of
from hedgerow.panel.keys import look_up
from hedgerow.panel.learn.banks import recipe_for
from hedgerow.panel.read.columns import takes_labels
from hedgerow.panel.rows import NO_ROWS, Outcomes, by_series
from hedgerow.panel.state import Track

AFRESH = "backtest again, into a new state"


def with_options(
    ledgers: Sequence[Ledger], options: Mapping[str, Any]
) -> tuple[Settings, dict[str, Any]]:
    """The settings with these `options` changed, and what the rebuild's entry must say of it."""
    old = ledgers[0].settings
    if not options:
        return old, {}
    state = ledgers[0].state
    for name in sorted(set(options) - {option.name for option in fields(Settings)}):
        raise InputError("There is no option {name!r}.", "correct its name", name=name)
    new = named_settings(replace(old, **options), Edits(), state.edits)
    if new == old:
        return old, {}
    recipe_for(new)
    _refuse_options(ledgers, old, new)

    def others(settings: Settings) -> set[str]:
        return {*settings.key_columns, *settings.features}

    # A column that loses its job is carried along: it does not become a model unasked.
    barred = (others(old) ^ others(new)) | ({*old.ignore} ^ {*new.ignore})
    admitted = new.experts if new.experts != old.experts else ()
    barred |= state.experts if admitted else set()
    for option, known in (("experts", barred | state.ignored), ("prior", set(admitted))):
        named = set(getattr(new, option)).difference(getattr(old, option))
        for name in sorted(named - state.experts - known):
            cause = "{" + option + "} names {column!r}, which no run has had."
            raise InputError(cause, "correct the name", column=name)
    is_model = dict.fromkeys(sorted(barred), False) | dict.fromkeys(admitted, True)
    new = replace(new, prior={n: w for n, w in new.prior.items() if is_model.get(n, True)})
    return new, {"settings_before": settings_to_json(old), "is_model": is_model}


def _refuse_options(ledgers: Sequence[Ledger], old: Settings, new: Settings) -> None:
    for name in (name for name in FOR_GOOD if getattr(old, name) != getattr(new, name)):
        raise InputError("The log is kept by {" + name + "}, which cannot change.", AFRESH)
    if takes_labels(old) != takes_labels(new):
        raise InputError("A state cannot change between labels and numbers.", AFRESH)
    if ledgers[0].origin is not None:
        cause = "This state began before its log did, so it cannot relearn with other options."
        raise InputError(cause, AFRESH)
    if len(ledgers) > 1 and (new.pool is True or new.pool_columns != old.pool_columns):
        raise InputError("That {pool} would move series to other shards.", AFRESH)


def refuse_misfits(ledgers: Sequence[Ledger], new: Settings, accept: bool) -> None:
    """A new hierarchy gets the checks of a first run, and a new column must have been seen."""
    old, edits = ledgers[0].settings, ledgers[0].state.edits
    if new.hierarchy and new.hierarchy != old.hierarchy:
        structure, found = structure_of(new.hierarchy, edits.series), []
        for ledger in ledgers:
            series, rows = ledger.state.tracks.get(POINTS, Track()).series, _recent(ledger)
            placed = by_series(rows, rows.time, look_up(series, rows.ids))
            found.append(checks.look(structure, series, placed.take(placed.series >= 0), True))
        is_strict = not accept and POINTS in ledgers[0].state.tracks
        checks.judge(structure, found, is_strict)
    for name in () if accept else set(new.bounds).difference(old.bounds):
        days = (entry for entry in named_log(ledgers[0]) if entry.note.has_forecasts)
        if isinstance(name, str) and not any(name in day.table(FORECASTS) for day in days):
            raise InputError(
                "{bounds} names {column!r}, which no run has had.",
                "correct the name",
                "if it comes with the next run, go on with {accept:True}",
                column=name,
            )


def _recent(ledger: Ledger) -> Outcomes:
    """The outcomes of the latest times. Those are what a new hierarchy has to fit."""
    log, ticks = named_log(ledger), np.empty(0, np.int64)
    for entry in log:
        if len(ticks) >= checks.TIMES and entry.note.reach.get(OUTCOMES, ticks[0]) <= ticks[0]:
            break
        ticks = np.union1d(ticks, outcomes.logged([entry]).time)[-checks.TIMES :]
    rows = outcomes.logged(log.touching(OUTCOMES, ticks))
    rows = rows.take(np.isin(rows.time, ticks))
    return outcomes.without(outcomes.latest(rows), NO_ROWS) if len(rows) else rows
