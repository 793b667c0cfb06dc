"""The oracles of a score table: each is fitted per series and quantile level, within limits."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import kernel
from hedgerow.evaluation.least_squares import least_squares_forecasts
from hedgerow.evaluation.solvers import PIECEWISE_LINEAR, QUADRATIC, convex_weights, linear_weights
from hedgerow.evaluation.switching import cheapest_sequences
from hedgerow.evaluation.tally import Tally, losses_of
from hedgerow.losses import Brier, Pinball

SWITCHES = 5
ORACLE_NAMES = ["best expert", "best convex", "best linear", f"best with {SWITCHES} switches"]

# With fewer rows than this per free parameter, an oracle only memorises the outcomes.
ROWS_PER_CONVEX_WEIGHT = 1
ROWS_PER_LINEAR_WEIGHT = 2
ROWS_PER_SEGMENT = 2
# The work per row grows with the square of the experts, and a linear program has a fixed cost.
MOST_EXPERTS = 200
MOST_PROGRAMS = 1_000
MOST_PROGRAM_CELLS = 2_000_000


class Stretches(NamedTuple):
    """Scored rows in time order. Rows `edges[i]:edges[i + 1]` share a series and a level."""

    advice: np.ndarray
    outcomes: np.ndarray
    levels: np.ndarray | None
    baseline: np.ndarray  # the plain forecast, which stands in for a sleeping expert
    baseline_losses: np.ndarray
    edges: np.ndarray


def arrange(
    rows: np.ndarray, series: np.ndarray, levels: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """`rows` brought together by series and level, otherwise in their order, and the edges."""
    keys = series[rows].astype(np.int64, copy=False)
    if levels is not None:
        distinct = np.unique(levels)
        keys = keys * len(distinct) + np.searchsorted(distinct, levels[rows])
    together = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[together], prepend=-1))
    return rows[together], np.append(starts, len(rows))


def batches(edges: np.ndarray, rows: int) -> Iterator[np.ndarray]:
    """Runs of edges that span whole stretches, about `rows` rows at a time."""
    first = 0
    while first < len(edges) - 1:
        last = min(int(np.searchsorted(edges, edges[first] + rows)), len(edges) - 1)
        yield edges[first : last + 1]
        first = last


def programs_are_affordable(edges: np.ndarray, experts: int) -> bool:
    return len(edges) - 1 <= MOST_PROGRAMS and int(edges[-1]) * experts <= MOST_PROGRAM_CELLS


def oracle_forecasts(loss: Any, data: Stretches, programs: bool) -> np.ndarray:
    """A column for each of `ORACLE_NAMES`, NaN beyond its limits. Fills in `data.advice`."""
    lengths = np.diff(data.edges)
    stretch = np.repeat(np.arange(len(lengths)), lengths)
    rows = np.arange(len(stretch))
    losses = losses_of(loss, data.advice, data.outcomes, data.levels)
    tally = Tally(len(lengths), losses.shape[1])
    tally.add(losses, data.baseline_losses, stretch)
    followed = cheapest_sequences(losses, data.edges, SWITCHES)
    del losses
    stand_in(data.advice, data.baseline)

    present = tally.rows > 0
    experts = present.sum(axis=1)
    convex = (experts <= MOST_EXPERTS) & (lengths > ROWS_PER_CONVEX_WEIGHT * experts)
    # A linear combination of probabilities need not be one.
    linear = (lengths > ROWS_PER_LINEAR_WEIGHT * experts) & (not isinstance(loss, Brier))
    switching = (lengths > ROWS_PER_SEGMENT * (SWITCHES + 1)) & (followed[data.edges[:-1]] >= 0)
    present &= convex[:, None]

    forecasts = np.full((len(rows), len(ORACLE_NAMES)), np.nan)
    forecasts[:, 0] = data.advice[rows, tally.best()[stretch]]
    if data.levels is None and isinstance(loss, QUADRATIC):
        forecasts[:, 1:3] = least_squares_forecasts(data.advice, data.outcomes, data.edges, present)
    elif programs and (data.levels is not None or isinstance(loss, PIECEWISE_LINEAR)):
        _solve_programs(loss, data, present, linear, forecasts[:, 1:3])
    forecasts[~linear[stretch], 2] = np.nan
    forecasts[:, 3] = np.where(switching[stretch], data.advice[rows, followed], np.nan)
    return forecasts


def _solve_programs(
    loss: Any, data: Stretches, present: np.ndarray, linear: np.ndarray, forecasts: np.ndarray
) -> None:
    for i in np.flatnonzero(present.any(axis=1)):
        rows = slice(data.edges[i], data.edges[i + 1])
        own_loss = loss if data.levels is None else Pinball(float(data.levels[rows.start]))
        advice, outcomes = data.advice[rows][:, present[i]], data.outcomes[rows]
        forecasts[rows, 0] = advice @ convex_weights(own_loss, advice, outcomes)
        if linear[i]:
            forecasts[rows, 1] = advice @ linear_weights(own_loss, advice, outcomes)


@kernel
def stand_in(advice: np.ndarray, baseline: np.ndarray) -> None:
    """Replace each sleeping expert's advice by the baseline's forecast."""
    for row in range(len(advice)):
        for k in range(advice.shape[1]):
            if np.isnan(advice[row, k]):
                advice[row, k] = baseline[row]
