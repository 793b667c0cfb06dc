"""The outcomes in the log: which of a run's are news, and the latest value of each."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.history.log import OUTCOMES, Entry, Log
from hedgerow.io.frames import first_true, pick
from hedgerow.panel.keys import encode, stack_keys
from hedgerow.panel.outcomes import clash_error, first_given
from hedgerow.panel.run import Reading
from hedgerow.panel.sheet import Actuals, Sheet

NOTHING = Actuals(pl.DataFrame(), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
_KEY = "key:"


class Sorted(NamedTuple):
    """A run's outcomes, set against the log."""

    news: Actuals  # those that the log lacks, or has with another value
    revised: int
    reminders: Actuals  # those that only the log has, for the times that the run forecasts


def sort_out(log: Log, reading: Reading, since: int | None, is_old: bool) -> Sorted:
    """`since` is the first time with a new forecast.

    In a run that `is_old`, a value that the log has ever had is an echo, and revises nothing.
    """
    given = stack([beside(reading.sheet), reading.actuals])
    present = np.flatnonzero(~np.isnan(given.outcome))
    given = take(given, present)
    earlier = logged(log.touching(OUTCOMES, given.time, since))
    both, count = stack([earlier, given]), len(earlier.time)
    series = encode(None, both.ids)[1] if len(both.time) else np.empty(0, np.int64)
    firsts = first_given(series[count:], given.time, given.outcome)
    _refuse_clashes(reading, given, firsts, present)

    sources = first_given(series, both.time, both.outcome)
    source, is_first = sources[count:], firsts == np.arange(len(firsts))
    is_revised = is_first & (both.outcome[source] != given.outcome)
    if is_old and is_revised.any():
        values = pl.DataFrame({"source": sources, "value": both.outcome})
        is_revised &= values.select(pl.struct(pl.all()).is_first_distinct())[count:, 0].to_numpy()
    news = take(given._replace(known=both.known[source]), is_revised | is_first & (source >= count))

    reminds = np.zeros(len(sources), bool)
    if since is not None:
        reminds[:count] = (sources[:count] == np.arange(count)) & (earlier.time >= since)
        reminds[source] = False
    return Sorted(news, int(is_revised.sum()), take(both, reminds))


def beside(sheet: Sheet) -> Actuals:
    """The outcomes that stand beside the forecasts, with NaN where there is none."""
    return Actuals(sheet.ids, sheet.time, sheet.known, sheet.outcome)


def distinct(outcomes: Actuals) -> Actuals:
    """The first value of each series and time that has one."""
    return take(outcomes, first_rows(outcomes))


def first_rows(outcomes: Actuals) -> np.ndarray:
    is_first = _sources(outcomes) == np.arange(len(outcomes.time))
    return np.flatnonzero(is_first & ~np.isnan(outcomes.outcome))


def overruled(outcomes: Actuals, by: Actuals) -> Actuals:
    """`outcomes`, with the first value that `by` has for each wherever it has one."""
    both = stack([by, outcomes])
    source = _sources(both)[len(by.time) :]
    return outcomes._replace(known=both.known[source], outcome=both.outcome[source])


def latest(log: Log, sheet: Sheet) -> np.ndarray:
    """The latest outcome that the log has for each row, or NaN."""
    unknown = beside(sheet)._replace(outcome=np.full(len(sheet), np.nan))
    return overruled(unknown, logged(log.touching(OUTCOMES, sheet.time))).outcome


def logged(entries: Iterable[Entry]) -> Actuals:
    return stack([from_table(e.table(OUTCOMES)) for e in entries if OUTCOMES in e.note.spans])


def stack(parts: Sequence[Actuals | None]) -> Actuals:
    filled = [part for part in parts if part is not None and len(part.time)]
    if len(filled) < 2:
        return filled[0] if filled else NOTHING
    ids, *arrays = zip(*filled, strict=True)
    return Actuals(stack_keys(ids), *map(np.concatenate, arrays))


def take(outcomes: Actuals, rows: np.ndarray) -> Actuals:
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    if not len(rows):
        return NOTHING
    ids, time, known, outcome = outcomes
    return Actuals(ids[rows], time[rows], known[rows], outcome[rows])


def to_table(outcomes: Actuals) -> pl.DataFrame:
    keys = [column.alias(_KEY + column.name) for column in outcomes.ids]
    values = [pl.Series(name, getattr(outcomes, name)) for name in Actuals._fields[1:]]
    return pl.DataFrame([*keys, *values])


def from_table(table: pl.DataFrame) -> Actuals:
    ids = pick(table, [name for name in table.columns if name.startswith(_KEY)])
    ids.columns = [name.removeprefix(_KEY) for name in ids.columns]
    return Actuals(ids, *(table[name].to_numpy() for name in Actuals._fields[1:]))


def _sources(outcomes: Actuals) -> np.ndarray:
    if not len(outcomes.time):
        return np.empty(0, np.int64)
    return first_given(encode(None, outcomes.ids)[1], outcomes.time, outcomes.outcome)


def _refuse_clashes(reading: Reading, given: Actuals, firsts: np.ndarray, rows: np.ndarray) -> None:
    """`rows` number the outcomes in `given` through the forecasts and then the actuals."""
    sheet = reading.sheet

    def name(row: int) -> str:
        return f"row {row}" if row < len(sheet) else f"row {row - len(sheet)} of the actuals"

    if (clash := given.outcome != given.outcome[firsts]).any():
        row = first_true(clash)
        place = sheet.place(given.ids, row, given.time[row])
        column = reading.layout.settings.target_col
        raise clash_error(column, place, name(rows[firsts[row]]), name(rows[row]))
