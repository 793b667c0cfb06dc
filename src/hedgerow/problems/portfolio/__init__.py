"""Online portfolio selection: spread wealth over assets each day, knowing only the days before."""

from hedgerow.problems.portfolio.hindsight import best_rebalancing, best_stock
from hedgerow.problems.portfolio.newton import OnlineNewtonStep
from hedgerow.problems.portfolio.strategies import ExponentiatedGradient, invest
from hedgerow.problems.portfolio.universal import Universal
from hedgerow.problems.portfolio.wealth import Investment

__all__ = [
    "ExponentiatedGradient",
    "Investment",
    "OnlineNewtonStep",
    "Universal",
    "best_rebalancing",
    "best_stock",
    "invest",
]
