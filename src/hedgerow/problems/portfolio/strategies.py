"""Investing is combining: assets are the experts, and the loss is minus the log of the blend."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow import rules, specs
from hedgerow.arrays.replay import play_in_order
from hedgerow.errors import InputError
from hedgerow.forecasters.bank import Bank
from hedgerow.forecasters.blend import Blend
from hedgerow.forecasters.recipe import Recipe, rule_names
from hedgerow.problems.portfolio.market import market
from hedgerow.problems.portfolio.newton import OnlineNewtonStep
from hedgerow.problems.portfolio.universal import Universal
from hedgerow.problems.portfolio.wealth import Investment, check_costs, settle
from hedgerow.rules.base import Rule, Setting, Weigher
from hedgerow.rules.hedge import Hedge
from hedgerow.rules.helpers.special import log
from hedgerow.rules.mean import Mean


@dataclass(frozen=True)
class ExponentiatedGradient(Rule):
    """w ~ w exp(eta x / (w . x)) for the day's relatives x: Hedge with the gradient trick.

    The log wealth trails the best constant rebalancing's by at most ln(K) / eta + eta S / 8, where
    S sums ((max x - min x) / (w . x)) ** 2 (Helmbold, Schapire, Singer and Warmuth 1998).
    """

    eta: float = 0.05

    def __post_init__(self) -> None:
        if not 0 <= self.eta < math.inf:
            raise InputError(f"eta is {self.eta}; it must be finite, and 0 or more.")

    def start(self, setting: Setting) -> Weigher:
        return Hedge(eta=self.eta).start(setting)


@dataclass(frozen=True)
class BuyAndHold(Rule):
    """Equal sums in all assets, never traded: Hedge at rate 1 on their own log losses."""

    def start(self, setting: Setting) -> Weigher:
        return Hedge(eta=1.0).start(setting)


NAMED: dict[str, Any] = {
    "eg": ExponentiatedGradient,
    "ons": OnlineNewtonStep,
    "universal": Universal,
    "uniform": Mean,
    "hold": BuyAndHold,
}


class LogGrowth(NamedTuple):
    """Minus the logarithm of a day's growth. There is no outcome besides the relatives."""

    def value(self, forecast: float, outcome: float) -> float:
        return -log(forecast)

    def slope(self, forecast: float, outcome: float) -> float:
        return -1 / forecast


def invest(
    relatives: Any,
    rule: str | Rule | Universal = "eg",
    costs: float = 0.0,
    *,
    prices: bool = False,
    time_col: str | None = None,
) -> Investment:
    """Invest one unit of cash, choosing each day's portfolio from the days before it.

    Args:
        relatives: An array or a table with a row per day and a column per asset: each closing
            price over the one before.
        rule: "eg", "ons", "universal", "uniform" or "hold"; one of these with parameters; or any
            rule that `play` takes, which then runs with the gradient trick.
        costs: The fraction that is lost of all value bought or sold. Rules do not plan for it.
        prices: Whether the rows are prices. The result then starts with the second row.
        time_col: A table's column of days, where neither its type nor its name shows it.

    >>> invest([[1, 2], [1, 0.5]], rule="uniform").wealth.round(3)
    array([1.5  , 1.125])
    """
    chosen = strategy(rule)
    rate, data = check_costs(costs), market(relatives, prices, time_col)
    if isinstance(chosen, Universal):
        return settle(data, chosen.weights(data.relatives), rate)
    return settle(data, _blend(chosen, data.relatives), rate)


def strategy(rule: Any) -> Any:
    """The rule that a name stands for. The portfolios' own names come first."""
    name = specs.name_of(rule)
    chosen = specs.build(rule, NAMED[name]) if name in NAMED else rules.from_spec(rule)
    if not (isinstance(chosen, Rule | Universal) or chosen in rule_names()):
        raise InputError(
            f"{rule!r} is not a rule for portfolios. Use one of {', '.join(NAMED)}, "
            "or a rule that weighs experts, such as ogd."
        )
    return chosen


def _blend(rule: str | Rule, relatives: np.ndarray) -> np.ndarray:
    """The rule's weights on each day, and on the day after."""
    days, assets = relatives.shape
    recipe = Recipe(rule, LogGrowth(), gradient=not isinstance(rule, BuyAndHold))
    bank = Bank(recipe, np.ones(assets))
    if not isinstance(bank.forecaster, Blend):
        raise InputError(
            f"{type(recipe.rule).__name__} would see a day's relatives before it invests, or sell "
            f"short. Use one of {', '.join(NAMED)}."
        )
    bank, weights = bank.grown(1, 1, 1), np.empty((days + 1, assets))
    play_in_order(bank, relatives, np.zeros(days), weights[:-1])
    play_in_order(bank, np.ones((1, assets)), np.zeros(1), weights[-1:])
    return weights
