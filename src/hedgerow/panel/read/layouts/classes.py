"""A row per class: each expert gives its probability, and the outcome is the true class."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hedgerow import losses, rules
from hedgerow.errors import InputError
from hedgerow.evaluation.baselines import plain_mean
from hedgerow.forecasters.recipe import resolve_rule
from hedgerow.io.frames import first_true
from hedgerow.options import CLASS, CLASSES, SCALING
from hedgerow.panel.answers import Played, move
from hedgerow.panel.keys import positions
from hedgerow.panel.ordering import Order
from hedgerow.panel.read.layouts.labels import Coded
from hedgerow.panel.rows import SomeRows

# Rounded probabilities and bookmakers' margins pass; a missing class or percentages do not.
_LEAST_TOTAL, _MOST_TOTAL = 0.8, 1.25


class Classes(Coded):
    kind = CLASSES

    def rounds(self, kind: str, rows: SomeRows) -> SomeRows:
        if self.settings.level:
            raise InputError("Classes have no intervals.", "leave out {level}")
        if CLASS not in self.frame and len(rows):
            raise InputError("Earlier runs had a column {column!r}.", "add it", column=CLASS)
        claim = self.decode(self.frame[CLASS]) if len(rows) else np.empty(0)
        if (empty := np.isnan(claim)).any():
            row = rows.row(first_true(empty), about=False)
            raise InputError(
                "Column {column!r} is empty in {row}.", "fill it in", column=CLASS, row=row
            )
        return replace(rows, claim=claim)

    def settle(self, played: Mapping[str, Played], orders: Mapping[str, Order]) -> None:
        """Make each forecast's probabilities sum to one."""
        (rows, experts, answers, _), order = played[CLASSES], orders[CLASSES]
        names, sets = self.experts[CLASSES], np.cumsum(~order.repeats(rows.cutoff, rows.time)) - 1
        advice = np.array([self.advice(CLASSES, name) for name in names], float)[:, order.rows]
        awake, mean = ~np.isnan(advice), np.nan_to_num(plain_mean(advice.T))
        totals = np.bincount(sets, mean)[sets]
        if (odd := awake.any(axis=0) & ((totals < _LEAST_TOTAL) | (totals > _MOST_TOTAL))).any():
            raise InputError(
                "The probabilities for {row} and the other classes of its forecast sum to "
                "{total:.3g}, not 1.",
                "give a row for every class",
                "rename column {column!r} if it does not hold the possible outcomes",
                row=rows.row(order.rows[first_true(odd)], about=False),
                total=totals[first_true(odd)],
                column=CLASS,
            )
        forecasts = order.apply(answers.forecasts)
        is_brier = not isinstance(losses.resolve(self.settings.loss), losses.Log)
        if is_brier and isinstance(resolve_rule(self.settings.rule), rules.Aggregating):
            weights = answers.weights[positions(names, experts)][:, order.rows]
            forecasts = _substitute(np.nan_to_num(advice), weights, sets)
        given = np.nan_to_num(forecasts)
        # A rule with an offset can push every class down to 0; the experts' mean cannot.
        given = np.where(np.bincount(sets, given)[sets] > 0, given, mean)
        totals = np.where(np.isnan(forecasts), np.nan, np.bincount(sets, given)[sets])
        move(played[CLASSES], SCALING, order.undo(given / totals))


def _substitute(advice: np.ndarray, weights: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Vovk and Zhdanov's forecast (s - G)+ / 2, where G is the mix loss if a class comes true."""
    squares = np.array([np.bincount(sets, each**2)[sets] for each in advice])
    mix = -np.log((weights * np.exp(2 * advice - squares - 1)).sum(axis=0))
    used = ~np.isnan(mix)
    while True:
        totals = 2 + np.bincount(sets, np.where(used, mix, 0))
        threshold = (totals / np.maximum(np.bincount(sets, used), 1))[sets]
        if not (dropped := used & (mix > threshold)).any():
            return np.maximum(threshold - mix, 0) / 2
        used &= ~dropped
