"""The outcomes in the log: which of a run's are news, and the latest value of each."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.history.log import CUTOFFS, KEY, OUTCOMES, Entry, Log
from hedgerow.io.frames import pick
from hedgerow.io.times import BEFORE
from hedgerow.panel.keys import encode
from hedgerow.panel.learn.pending import last_given, latest_weights, refuse_clashes
from hedgerow.panel.read.reading import Reading
from hedgerow.panel.rows import NO_ROWS, Outcomes, Record, Rows, stack

OUTCOME_WEIGHT = "outcome_weight"
_VALUES = ("time", "known", "outcome", OUTCOME_WEIGHT)
WITHDRAWN = np.inf  # logged in place of a value; no input can have it


class Sorted(NamedTuple):
    """A run's outcomes, set against the log."""

    news: Outcomes  # those that the log lacks, or has with another value
    current: Outcomes  # those, and the latest of all others at the times that the run forecasts
    revised: int
    echoes: int  # the news with a value that the log has had before
    is_logged: bool  # whether the log has any of the actuals, with whatever value


def sort_out(log: Log, reading: Reading, since: int | None, is_old: bool) -> Sorted:
    """`since` is the first time with a new forecast. In a run that `is_old`, echoes are no news."""
    given = given_in(reading)
    earlier = logged(log.touching(OUTCOMES, given.time, since))
    both, count = stack([earlier, given]), len(earlier)
    names, series = encode(None, both.ids)
    today = last_given(series[count:], given.time, given.outcome)
    refuse_clashes(given, series[count:], today, names, reading.layout.settings)

    # With today's values hidden, each row leads to the log's latest.
    source = last_given(series, both.time, np.append(earlier.outcome, np.full(len(given), np.nan)))
    old, is_distinct = source[count:], today == np.arange(len(given))
    differs = is_distinct & (old < count) & (both.outcome[old] != given.outcome)
    if (weights := both.outcome_weight) is not None:  # A new weight revises its outcome.
        newest = latest_weights(series, both)
        both, given = both.reweighed(newest), given.reweighed(newest[count:])
        is_reweighed = (weights[old] != newest[count:]) & ~np.isnan(newest[count:])
        differs |= is_distinct & (old < count) & is_reweighed
    echoes = np.zeros(len(given), bool)
    if differs.any():
        pairs = pl.DataFrame({"source": source, "value": both.outcome})
        echoes = (
            differs & ~pairs.select(pl.struct(pl.all()).is_first_distinct())[count:, 0].to_numpy()
        )
    stays_out = echoes & (both.outcome[old] == WITHDRAWN)
    differs &= ~(echoes & is_old) & ~stays_out
    is_news = differs | (is_distinct & (old >= count))
    # A value that came before it could be known was a placeholder, which nothing has learned.
    reached = log.head.reach.get(CUTOFFS, BEFORE) if log.head else BEFORE
    is_revised = differs & (both.known[old] <= reached)
    news = replace(given, known=np.where(is_revised, both.known[old], given.known)).take(is_news)

    is_current = np.append(source[:count] == np.arange(count), is_distinct)
    is_current[old[old < count]] = False
    is_current &= False if since is None else both.time >= since
    is_current[count:] |= is_news
    is_logged = len(given) > 0 and bool((given.numbers[old < count] < 0).any())
    if stays_out.any():
        values = np.append(earlier.outcome, np.where(stays_out, WITHDRAWN, given.outcome))
        both = replace(both, outcome=values)
    current = both.take(is_current)
    return Sorted(news, current, int(is_revised.sum()), int((echoes & differs).sum()), is_logged)


def given_in(reading: Reading) -> Outcomes:
    """The outcomes that stand beside the forecasts, and then those of the actuals."""
    given = stack([reading.rows.outcomes(), reading.actuals.outcomes()])
    return given.take(~np.isnan(given.outcome))


def distinct(outcomes: Outcomes) -> np.ndarray:
    """The first row of each series and time."""
    backwards = outcomes.take(np.arange(len(outcomes))[::-1])
    return np.flatnonzero((_sources(backwards) == np.arange(len(outcomes)))[::-1])


def overruled(outcomes: Record, by: Outcomes) -> Record:
    """`outcomes`, with the last value that `by` has for each wherever it has one."""
    both = stack([outcomes.outcomes(), by])
    source = _sources(both)[: len(outcomes)]
    if both.outcome_weight is not None:
        outcomes = outcomes.reweighed(
            latest_weights(encode(None, both.ids)[1], both)[: len(source)]
        )
    return replace(outcomes, known=both.known[source], outcome=both.outcome[source])


def latest(outcomes: Outcomes) -> Outcomes:
    """The last row of each series and time."""
    return outcomes.take(_sources(outcomes) == np.arange(len(outcomes)))


def withdrawn(outcomes: Outcomes) -> Outcomes:
    return outcomes.take(outcomes.outcome == WITHDRAWN)


def without(rows: Record, gone: Outcomes) -> Record:
    """`rows` with no outcome where that is withdrawn, in them or in `gone`."""
    is_gone = (overruled(rows, gone) if len(gone) and len(rows) else rows).outcome == WITHDRAWN
    return replace(rows, outcome=np.where(is_gone, np.nan, rows.outcome)) if is_gone.any() else rows


def with_latest(logs: Iterable[Log], rows: Rows) -> Rows:
    """`rows` with the latest outcome that the logs have for each, or NaN."""
    found = last_logged(logs, rows)
    return replace(without(found, NO_ROWS), is_withdrawn=found.outcome == WITHDRAWN)


def last_logged(logs: Iterable[Log], rows: Record) -> Record:
    """The same, with WITHDRAWN where that is the latest."""
    entries = [entry for log in logs for entry in log.touching(OUTCOMES, rows.time)]
    return overruled(replace(rows, outcome=np.full(len(rows), np.nan)), logged(entries))


def logged(entries: Iterable[Entry]) -> Outcomes:
    return stack([_from_table(e.table(OUTCOMES)) for e in entries if OUTCOMES in e.note.spans])


def to_table(outcomes: Outcomes) -> pl.DataFrame:
    keys = [column.alias(KEY + column.name) for column in outcomes.ids]
    values = (pl.Series(name, each) for name, each in outcomes.columns().items() if name in _VALUES)
    return pl.DataFrame([*keys, *values])


def _from_table(table: pl.DataFrame) -> Outcomes:
    ids = pick(table, [name for name in table.columns if name.startswith(KEY)])
    ids.columns = [name.removeprefix(KEY) for name in ids.columns]
    values: dict[str, Any] = {name: table[name].to_numpy() for name in _VALUES if name in table}
    return Outcomes(**values, ids=ids)


def _sources(outcomes: Outcomes) -> np.ndarray:
    return last_given(encode(None, outcomes.ids)[1], outcomes.time, outcomes.outcome)
