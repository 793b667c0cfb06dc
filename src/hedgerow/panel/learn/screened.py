"""What the screen of `auto` has left out, for a run's summary."""

import numpy as np

from hedgerow.forecasters.auto.levels import silence_wild
from hedgerow.forecasters.bank import Bank
from hedgerow.panel.ordering import Order
from hedgerow.panel.rows import Placed

_WILD, _DOUBTED = "rule.screen.wild", "rule.belief.doubted"


def across_levels(bank: Bank, rows: Placed, order: Order, advice: np.ndarray) -> np.ndarray:
    """Empty the `advice` of models that are wild at another level, and count those cells."""
    counts = np.zeros(len(advice))
    if _WILD in bank.arrays() and rows.quantile is not None and len(rows):
        edges = order.edges_by(rows.cutoff, rows.time)
        work = np.empty((3, max(len(advice), np.diff(edges).max())))
        silence_wild(advice, order.rows, edges, counts, work)
    return counts


def since(before: Bank, after: Bank) -> tuple[np.ndarray, int]:
    """How many more forecasts of each expert were left out, and outcomes were not believed."""
    old, new = before.arrays(), after.arrays()
    if _WILD not in new:
        return np.zeros(len(after.prior)), 0
    wild, doubted = (new[name].sum(axis=0) - old[name].sum(axis=0) for name in (_WILD, _DOUBTED))
    return wild, int(doubted[0])
