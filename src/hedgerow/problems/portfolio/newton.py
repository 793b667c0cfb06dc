"""The online Newton step."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow._engine import scratch
from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Rule, Setting, Weigher
from hedgerow.rules.helpers.domains import Simplex, add_outer, simplex
from hedgerow.rules.helpers.optimisers import make_room, on_simplex
from hedgerow.rules.helpers.quadratic import Solver, dot, solver

MOST_ASSETS = 1000


@dataclass(frozen=True)
class OnlineNewtonStep(Rule):
    """w = delta inverse(A) b, projected on the simplex in A's norm. For `invest` only.

    With g = x / (w . x) for each past day's relatives x, A = I + sum g g.T and
    b = (1 + 1 / beta) sum g (Agarwal, Hazan, Kale and Schapire 2006).

    The defaults are the customary ones. They lean towards assets that have done badly, and have no
    guarantee. At delta = 1 and beta = 1/2, the log wealth trails the best constant rebalancing's by
    at most 1/4 + K ln(1 + V), where V sums the variance of g over assets, as long as no entry of g
    exceeds 2.6. A day costs up to O(K ** 3).
    """

    beta: float = 1.0
    delta: float = 0.125

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 1e-4 <= value <= 1e4:
                raise InputError(f"{name} is {value}; it must lie between 1e-4 and 1e4.")

    def start(self, setting: Setting) -> Weigher:
        size = setting.experts
        if size > MOST_ASSETS:
            raise InputError(
                f"The online Newton step takes at most {MOST_ASSETS} assets, not {size}, as its "
                "time grows with their cube; use eg."
            )
        learned = np.zeros(size), np.eye(size), np.zeros(size)
        push = self.delta * (1 + 1 / self.beta) - 1
        return on_simplex(State(simplex(size), *learned, push, scratch(size), solver(size)))


class State(NamedTuple):
    """Plays the u that minimises u . metric . u / 2 + linear . u.

    A day adds push z + z ** 2 / 2, for z = (u - w) . gradient. On the simplex that is the formula
    above, without the part that all assets share, which would swamp their differences.
    """

    domain: Simplex
    point: np.ndarray
    metric: np.ndarray
    linear: np.ndarray
    push: float
    slope: np.ndarray
    solver: Solver

    def admit(self, experts: Experts) -> None:
        make_room(self.point, experts)

    def step(self, gradient: np.ndarray) -> None:
        size = len(gradient)
        add_outer(self.metric, gradient, 1.0)
        factor = self.push - dot(gradient, self.point, size)
        for k in range(size):
            self.linear[k] += factor * gradient[k]
            self.slope[k] = self.linear[k] + dot(self.metric[k], self.point, size)
        self.domain.newton_step(self.solver, self.metric, self.slope, self.point)

    def guarantee(self) -> float:
        return math.nan  # the bound above is for log wealth, not for any losses
