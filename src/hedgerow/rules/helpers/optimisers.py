"""Online convex optimisation as a rule: the weights are a point, and the losses its gradient."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from hedgerow._engine import inline, scratch
from hedgerow.rules.base import Experts, Feedback


class Optimiser(Protocol):
    """A compiled state that moves `point` within `domain`. As a rule, it also needs `admit`."""

    @property
    def domain(self) -> Any: ...

    @property
    def point(self) -> np.ndarray: ...

    def step(self, gradient: np.ndarray) -> None:
        """Learn the flattened gradient at `point`."""

    def guarantee(self) -> float:
        """The proven bound on the regret to every point of the domain, or NaN."""


@inline
def make_room(point: np.ndarray, experts: Experts) -> None:
    """Give newcomers their prior share of a point on the simplex."""
    kept = 0.0
    for k in range(len(point)):
        kept += 0.0 if experts.joined[k] else experts.prior[k]
    for k in range(len(point)):
        point[k] = experts.prior[k] if experts.joined[k] else kept * point[k]


class OnSimplex(NamedTuple):
    """Plays an optimiser's point, on the simplex of the experts seen so far."""

    optimiser: Any
    gradient: np.ndarray

    def admit(self, experts: Experts) -> None:
        self.optimiser.domain.open(experts.seen)
        self.optimiser.admit(experts)

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        for k in range(len(out)):
            out[k] = self.optimiser.point[k]

    def update(self, experts: Experts, feedback: Feedback) -> None:
        for k in range(len(self.gradient)):
            self.gradient[k] = feedback.losses[k]
        self.optimiser.domain.flatten(self.gradient, feedback.noise)
        self.optimiser.step(self.gradient)

    def bound(self, experts: Experts) -> float:
        return self.optimiser.guarantee()


def on_simplex(optimiser: Optimiser) -> OnSimplex:
    return OnSimplex(optimiser, scratch(len(optimiser.point)))
