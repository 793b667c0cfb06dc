"""The score table: the combination beside plain averages, each expert, and the oracles."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from hedgerow import losses
from hedgerow.evaluation import panel
from hedgerow.evaluation.baselines import baseline_forecasts, baseline_names
from hedgerow.evaluation.tally import Tally, losses_of

_BLOCK_CELLS = 1 << 17  # experts' columns are stacked a cache-sized block at a time
_FEWEST_BLOCK_ROWS = 512


def score(
    loss: Any,
    outcomes: np.ndarray,
    combined: np.ndarray,
    advice: Mapping[str, np.ndarray],
    series: np.ndarray,
    groups: np.ndarray | None = None,
    quantiles: np.ndarray | None = None,
    order: np.ndarray | None = None,
    oracles: bool = True,
) -> pl.DataFrame:
    """Score every forecast on the rows where it and the outcome exist.

    Each array has an entry per row. `series` and `groups` are codes from 0. `quantiles` gives
    each row its own pinball level. `order` lists the row numbers so that each series runs forward
    in time (an argsort); None says that they already do. Only oracles read `series` and `order`.

    The result has a row per group and forecast:

    - `group`: the code, or 0 without groups.
    - `name` and `kind` ("combined", "baseline", "expert" or "oracle"): only the pair is unique.
    - `rows`: how many were scored. With none, `loss` and `ratio` are null.
    - `loss`: the mean over those rows.
    - `ratio`: that loss over the plain mean's (for labels, the majority vote's) on the same rows.
    - `best`: true for the group's best expert in hindsight.
    """
    loss = losses.resolve(loss)
    outcomes = np.ascontiguousarray(outcomes, np.float64)
    levels = None if quantiles is None else np.ascontiguousarray(quantiles, np.float64)
    codes = np.zeros(len(outcomes), np.int64) if groups is None else groups
    codes = np.ascontiguousarray(codes, np.int64)
    count = int(codes.max(initial=0)) + 1
    columns = list(advice.values())
    block_rows = max(_BLOCK_CELLS // len(columns), _FEWEST_BLOCK_ROWS)

    names = {"combined": ["Combined"], "baseline": baseline_names(loss), "expert": list(advice)}
    if oracles:
        names["oracle"] = panel.ORACLE_NAMES
    tallies = {kind: Tally(count, len(names[kind])) for kind in names}
    baseline, baseline_losses = np.empty((2, len(outcomes)))

    def losses_in(rows: Any, forecasts: np.ndarray) -> np.ndarray:
        return losses_of(loss, forecasts, outcomes[rows], None if levels is None else levels[rows])

    for start in range(0, len(outcomes), block_rows):
        block = slice(start, start + block_rows)
        experts = _stack(columns, block)
        plain = baseline_forecasts(loss, experts)
        found = {
            "combined": losses_in(block, _stack([combined], block)),
            "baseline": losses_in(block, plain),
            "expert": losses_in(block, experts),
        }
        baseline[block], baseline_losses[block] = plain[:, 0], found["baseline"][:, 0]
        for kind, values in found.items():
            tallies[kind].add(values, baseline_losses[block], codes[block])

    if oracles:
        scored = ~np.isnan(baseline_losses)
        timed = np.flatnonzero(scored) if order is None else order[scored[order]]
        arranged, all_edges = panel.arrange(timed, series, levels)
        programs = panel.programs_are_affordable(all_edges, len(columns))
        for edges in panel.batches(all_edges, block_rows):
            rows = arranged[edges[0] : edges[-1]]
            data = panel.Stretches(
                advice=_stack(columns, rows),
                outcomes=outcomes[rows],
                levels=None if levels is None else levels[rows],
                baseline=baseline[rows],
                baseline_losses=baseline_losses[rows],
                edges=edges - edges[0],
            )
            forecasts = panel.oracle_forecasts(loss, data, programs)
            tallies["oracle"].add(losses_in(rows, forecasts), data.baseline_losses, codes[rows])
    return _tidy(names, tallies)


def _stack(columns: Sequence[np.ndarray], rows: slice | np.ndarray) -> np.ndarray:
    by_column = np.array([column[rows] for column in columns], np.float64)
    return np.ascontiguousarray(by_column.T)


def _tidy(names: dict[str, list[str]], tallies: dict[str, Tally]) -> pl.DataFrame:
    labels = pl.DataFrame(
        [(name, kind) for kind in names for name in names[kind]], ["name", "kind"], orient="row"
    )
    best = tallies["expert"].best()
    group, column = np.divmod(np.arange(len(best) * len(labels)), len(labels))
    expert = column - len(names["combined"]) - len(names["baseline"])
    parts = tallies.values()
    return pl.DataFrame(
        {
            "group": group,
            "name": labels["name"].gather(column),
            "kind": labels["kind"].gather(column),
            "rows": np.hstack([part.rows for part in parts]).ravel(),
            "loss": np.hstack([part.means() for part in parts]).ravel(),
            "ratio": np.hstack([part.ratios() for part in parts]).ravel(),
            "best": (expert >= 0) & (expert == best[group]),
        },
        nan_to_null=True,
    )
