"""What makes a model sleep. A round is judged by itself and those before, never by later ones."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from hedgerow.hubs.config import HORIZON, ID, Question, Task
from hedgerow.hubs.files import ROUND
from hedgerow.hubs.forecasts import DAY, ORIGIN, REASON, Forecasts
from hedgerow.hubs.spelling import NA, as_floats, respell

TASK = "(task)"  # a place in `all_tasks`
UNKNOWN_ID = "an output_type_id is not one of the hub's"
_ABSURD_RATIO, _ABSURD_SIZE = 1e6, 1e30
_ROUNDING, _ROUNDED_TOTAL = 1e-6, 0.05


def all_tasks(question: Question) -> list[Task]:
    return [task for rules in question.rules for task in rules.tasks]


def judge_tasks(
    written: pl.DataFrame, question: Question, origin_col: str, voters: np.ndarray
) -> pl.DataFrame:
    """The tasks as written, with their `TASK`, and a `REASON` where their columns are wrong.

    `voters` (models, tasks) says which of the models that have a say wrote each.
    """
    written = written.with_columns(pl.lit(None, pl.String).alias(REASON), pl.lit(0).alias(TASK))
    if origin_col != ROUND:
        is_undated = pl.col(ORIGIN).is_null()
        written = _blamed(written, is_undated, f"its {origin_col} is no date like 2024-01-31")
    for column in (name for name in question.round_cols if name in written):
        own = [name for name, each in question.rounds.items() if each.rules.round_col == column]
        is_other = pl.col(ROUND).is_in(own) & (pl.col(column) != pl.col(ROUND))
        written = _blamed(written, is_other, f"its {column} is not that of its file's name")
    if question.rounds:
        written = _matched(written, question)
    else:
        written = written.with_columns(pl.col(ORIGIN).cast(pl.String).fill_null(NA).alias(ROUND))
    if HORIZON in written and written[DAY].count():
        misdated = _is_misdated(written, question.unit, voters)
        written = _blamed(written, pl.lit(misdated), "its target date does not fit its horizon")
    return written


def judge_values(
    forecasts: Forecasts, flaws: Mapping[str, np.ndarray], is_voter: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each reason, with the (models, tasks) that it holds for. The caller empties those in turn."""
    values, question = forecasts.values, forecasts.question
    if not values.size:
        return
    yield from flaws.items()
    if tasks := all_tasks(question):
        own = forecasts.tasks[TASK].to_numpy()
        ids = pl.Series(forecasts.ids)
        unasked = np.array([~_is_among(ids, task.values[ID]) for task in tasks])[own]
        if unasked.any() and len(ids) > 1:
            yield UNKNOWN_ID, (unasked & ~np.isnan(values)).any(axis=2)
    least, most = np.fmin.reduce(values, axis=2), np.fmax.reduce(values, axis=2)
    if tasks:
        low, high = np.array([(task.low, task.high) for task in tasks], float)[own].T
        yield "a value is outside the hub's range", (least < low) | (most > high)
    sizes = np.fmax(-least, most)
    yield "a value is absurdly large", sizes > _limits(forecasts.tasks[ROUND], sizes[is_voter])
    if question.output_type == "quantile":
        falls = [
            (each < np.fmax.accumulate(each, axis=1) - _ROUNDING * size[:, None]).any(axis=1)
            for each, size in zip(values, sizes, strict=True)
        ]
        yield "its quantiles fall as the level rises", np.array(falls)
        if tasks:  # as in a file that was cut short
            required = np.array([_is_among(ids, task.required.get(ID, [])) for task in tasks])
            is_required, is_empty = required[own], np.isnan(values)
            lacks = (is_empty & (is_required & ~is_empty[is_voter].all(axis=0))).any(axis=2)
            yield "it lacks a required level", lacks & ~is_empty.all(axis=2)
    if (wholes := forecasts.wholes()) is not None:
        totals = np.array([np.bincount(wholes, np.nansum(each, axis=1))[wholes] for each in values])
        is_off = (abs(totals - 1) > _ROUNDED_TOTAL) | (least < 0)
        yield "its shares do not sum to 1", is_off & ~np.isnan(values).all(axis=2)


def _blamed(written: pl.DataFrame, where: pl.Expr, reason: str) -> pl.DataFrame:
    return written.with_columns(pl.col(REASON).fill_null(pl.when(where).then(pl.lit(reason))))


def _is_among(column: pl.Series, values: list[str]) -> np.ndarray:
    return respell(column, values).is_in(values).to_numpy()


def _matched(written: pl.DataFrame, question: Question) -> pl.DataFrame:
    """Each belongs to the first of its round's model tasks that allows all its values."""
    places = {task: place for place, task in enumerate(all_tasks(question))}
    own = {name: question.rules.index(each.rules) for name, each in question.rounds.items()}
    numbered = written.with_row_index("(row)").with_columns(pl.col(ROUND).replace_strict(own))
    task_of, wrong = np.full(len(written), -1, np.int32), pl.repeat(None, len(written), eager=True)
    wrong = wrong.cast(pl.String)
    for (number,), part in numbered.partition_by(ROUND, as_dict=True).items():
        rules, rows = question.rules[number], part["(row)"].to_numpy()
        for task in reversed(rules.tasks):
            fits = np.ones(len(part), bool)
            for name in reversed(rules.columns):
                is_allowed = _is_among(part[name], task.values.get(name, [NA]))
                if (refused := rows[~is_allowed]).size:
                    wrong.scatter(refused, f"its {name} is not one that tasks.json lists")
                fits &= is_allowed
            task_of[rows[fits]] = places[task]
    reasons = pl.when(pl.Series(task_of < 0)).then(wrong)
    return written.with_columns(pl.col(REASON).fill_null(reasons), pl.Series(TASK, task_of))


def _is_misdated(written: pl.DataFrame, unit: str | None, voters: np.ndarray) -> pl.Series:
    """Whether the target date is another than the horizon gives for most of the round's models.

    The schema counts from the round's date, but some hubs count from a day of the week before. So
    the models vote on that shift, and the previous round's outweighs any one of them.
    """
    day, origin, steps = pl.col(DAY), pl.col(ORIGIN), pl.lit(as_floats(written[HORIZON]))
    days = (day - origin).dt.total_days()
    months = 12 * (day.dt.year() - origin.dt.year()) + day.dt.month() - origin.dt.month()
    shifts = written.select(week=days - 7 * steps, day=days - steps, month=months - steps)
    shift = shifts[unit] if unit and unit in shifts else min(shifts, key=pl.Series.n_unique)
    models, tasks = np.nonzero(voters & written[REASON].is_null().to_numpy())
    ballots = written.select(ORIGIN, ROUND, shift=shift)[tasks].with_columns(model=models)
    counts = ballots.drop_nulls("shift").group_by(ORIGIN, ROUND, "model", "shift").len()
    shares = counts.with_columns(pl.col("len") / pl.col("len").sum().over(ROUND, "model"))
    votes: dict[str, dict[float, float]] = {}
    for _, name, _, choice, share in shares.sort(ORIGIN, ROUND, "model", "shift").rows():
        votes.setdefault(name, {})[choice] = votes.get(name, {}).get(choice, 0) + share
    winners, lead = {}, (0.0, 0.1)
    for name, tally in votes.items():
        tally[lead[0]] = tally.get(lead[0], 0) + lead[1]
        winners[name] = max(sorted(tally, key=abs), key=tally.__getitem__)
        lead = winners[name], 1.1
    return shift != written[ROUND].replace_strict(winners, default=None, return_dtype=pl.Float64)


def _limits(rounds: pl.Series, sizes: np.ndarray) -> np.ndarray:
    """For each task, a size that is an accident under any rule, even with just two models."""
    stretches = rounds.rle_id().to_numpy()
    largest = np.fmax.reduceat(sizes, np.unique(stretches, return_index=True)[1], axis=1)
    middle = [(sorted(each[each >= 0]) or [np.inf]) for each in largest.T]
    usual = np.array([max(each[(len(each) - 1) // 2], 1) for each in middle])
    return np.minimum(_ABSURD_RATIO * usual.clip(max=_ABSURD_SIZE), _ABSURD_SIZE)[stretches]
