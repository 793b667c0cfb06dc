"""Online gradient descent."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import scratch
from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Rule, Setting, Weigher
from hedgerow.rules.helpers.domains import Domain, simplex
from hedgerow.rules.helpers.optimisers import Optimiser, make_room, on_simplex
from hedgerow.rules.helpers.quadratic import dot


@dataclass(frozen=True)
class OGD(Rule):
    """w = the nearest point of the simplex to w - eta g, starting from the prior (Zinkevich 2003).

    Here g is the round's losses less their mean, G the sum of |g| ** 2 so far, and D = sqrt(2) the
    diameter. By default eta = D / sqrt(2 G), which needs no range, and the regret is at most
    D sqrt(2 G). A given `eta` acts on the raw losses; regret <= D ** 2 / (2 eta) + eta G / 2.
    G grows with K, not with ln K, so this rule suits few experts.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule=hr.rules.OGD(eta=0.5)).weights[1]
    array([0.25, 0.75])
    """

    eta: float | None = None

    def __post_init__(self) -> None:
        if self.eta is not None and not 0 < self.eta < 1e60:
            raise InputError(f"eta is {self.eta}; it must be positive and below 1e60.")

    def start(self, setting: Setting) -> Weigher:
        return on_simplex(self.optimiser(simplex(setting.experts), np.zeros(setting.experts)))

    def optimiser(self, domain: Domain, start: np.ndarray) -> Optimiser:
        """The same rule on any domain."""
        return Descent(domain, start.copy(), np.zeros(1), float(self.eta or 0), scratch(len(start)))


class Descent(NamedTuple):
    domain: Any
    point: np.ndarray
    squares: np.ndarray
    eta: float  # 0 to follow the gradients' size
    target: np.ndarray

    def admit(self, experts: Experts) -> None:
        make_room(self.point, experts)

    def step(self, gradient: np.ndarray) -> None:
        square = dot(gradient, gradient, len(gradient))
        if square == 0:
            return
        self.squares[0] += square
        rate = self.eta if self.eta else self.domain.diameter / math.sqrt(2 * self.squares[0])
        for k in range(len(gradient)):
            self.target[k] = self.point[k] - rate * gradient[k]
        self.domain.project(self.target, self.point)

    def guarantee(self) -> float:
        if self.eta:
            return self.domain.diameter**2 / (2 * self.eta) + self.eta * self.squares[0] / 2
        return self.domain.diameter * math.sqrt(2 * self.squares[0])
