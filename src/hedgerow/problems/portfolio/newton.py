"""The online Newton step."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Rule, Setting, Weigher
from hedgerow.rules.domains import Simplex, add_outer, simplex
from hedgerow.rules.optimisers import make_room, on_simplex
from hedgerow.rules.quadratic import Solver, solver

MOST_ASSETS = 1000


@dataclass(frozen=True)
class OnlineNewtonStep(Rule):
    """A += beta g g.T, from epsilon I; then w - inverse(A) g is projected in A's norm.

    Here g is the gradient of the day's log loss, less its mean (Hazan, Agarwal and Kale 2007).
    With G the sum of |g| ** 2, the log wealth trails the best constant rebalancing's by at most
    epsilon / 2 + K / (2 beta) ln(1 + beta G / (epsilon K)). At beta = 1/2 that holds as long as no
    asset does 2.6 times as well as the portfolio in one day. A day costs up to O(K ** 3).
    """

    beta: float = 0.5
    epsilon: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 1e-9 <= value <= 1e9:
                raise InputError(f"{name} is {value}; it must lie between 1e-9 and 1e9.")

    def start(self, setting: Setting) -> Weigher:
        size = setting.experts
        if size > MOST_ASSETS:
            raise InputError(
                f"The online Newton step takes at most {MOST_ASSETS} assets, not {size}, as its "
                "time grows with their cube; use eg."
            )
        metric = np.eye(size) * self.epsilon
        return on_simplex(
            State(simplex(size), np.zeros(size), metric, float(self.beta), solver(size))
        )


class State(NamedTuple):
    domain: Simplex
    point: np.ndarray
    metric: np.ndarray
    beta: float
    solver: Solver

    def admit(self, experts: Experts) -> None:
        make_room(self.point, experts)

    def step(self, gradient: np.ndarray) -> None:
        add_outer(self.metric, gradient, self.beta)
        self.domain.newton_step(self.solver, self.metric, gradient, self.point)

    def guarantee(self) -> float:
        return math.nan  # the bound above is for log wealth, not for any losses
