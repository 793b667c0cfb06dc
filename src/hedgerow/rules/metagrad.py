"""MetaGrad: online Newton steps at many learning rates, and exponential weights over them."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import exp, fmax, fmin, forwards, scratch
from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Feedback, Range, Rule, Setting, Weigher
from hedgerow.rules.helpers.domains import Domain, Simplex, add_outer, simplex
from hedgerow.rules.helpers.optimisers import OnSimplex, make_room, on_simplex
from hedgerow.rules.helpers.quadratic import Solver, dot, solver
from hedgerow.rules.helpers.ranges import bounded, limits
from hedgerow.rules.helpers.rate_grids import fixed_grid, moving_grid
from hedgerow.rules.helpers.regrets import Regrets, no_regrets

MOST_EXPERTS = 256


@dataclass(frozen=True)
class MetaGrad(Rule):
    """Each rate eta has a point u and learns from the loss x ** 2 - x, for x = eta (w - u) . g.

    Its u takes an exactly projected Newton step, and w is the mean of the points, weighted by eta
    times exp(-their loss). The regret to every fixed blend is of order sqrt(W K ln T), where W sums
    the squared regrets to it; on many easy problems that makes it logarithmic.

    By default the rates follow the gradients, so it is unit-free and claims no bound (van Erven,
    Koolen and van der Hoeven 2021). Given `rounds` and a `loss_range`, the rates are fixed and the
    bound is explicit (van Erven and Koolen 2016). `scale` is the expected distance from the start
    to the best point: 1 on a simplex, else half the diameter. A round costs up to O(K ** 3 ln T),
    so K may be at most 256.

    >>> import hedgerow as hr
    >>> hr.play([[1, 0], [1, 0]], rule=hr.rules.MetaGrad(rounds=2)).weights[1].round(3)
    array([0.411, 0.589])
    """

    rounds: int | None = None
    loss_range: Range | None = None
    scale: float | None = None

    def __post_init__(self) -> None:
        if self.rounds is not None and not (
            isinstance(self.rounds, numbers.Integral) and self.rounds >= 1
        ):
            raise InputError(f"rounds is {self.rounds!r}; it must be a whole number, 1 or more.")
        if self.scale is not None and not 1e-60 < self.scale < 1e60:
            raise InputError(f"scale is {self.scale}; it must lie between 1e-60 and 1e60.")

    def start(self, setting: Setting) -> Weigher:
        size = setting.experts
        state: Any = on_simplex(self._master(simplex(size), np.zeros(size), 1.0))
        if self.rounds is None:
            return bounded(state, self.loss_range, setting) if self.loss_range else state
        return bounded(Certified(state, no_regrets(setting)), self.loss_range, setting)

    def optimiser(self, domain: Domain, start: np.ndarray) -> "Master":
        """The same rule on any domain. `loss_range` holds each round's linear loss over it."""
        if (self.rounds is None) != (self.loss_range is None):
            raise InputError("Here MetaGrad takes both rounds and loss_range, or neither.")
        return self._master(domain, start, limits(self.loss_range, Setting(start)).width())

    def _master(self, domain: Domain, start: np.ndarray, width: float) -> "Master":
        size = len(start)
        if size > MOST_EXPERTS:
            raise InputError(
                f"MetaGrad takes at most {MOST_EXPERTS} experts or dimensions, not {size}, as its "
                "time grows with their cube; use ogd, or for experts squint or mlpoly."
            )
        grid: Any = moving_grid() if self.rounds is None else fixed_grid(self.rounds, width)
        slots = len(grid.rates)
        scale = self.scale or (1.0 if isinstance(domain, Simplex) else domain.diameter / 2)
        return Master(
            domain=domain,
            grid=grid,
            start=start.copy(),
            point=start.copy(),
            rates=np.array(grid.rates),
            log_weights=np.array(grid.log_prior),
            points=np.tile(start, (slots, 1)),
            metrics=np.tile(np.eye(size) / scale**2, (slots, 1, 1)),
            squares=np.zeros(2),
            scale=float(scale),
            is_fixed=self.rounds is not None,
            leads=scratch(slots),
            slope=scratch(size),
            solver=solver(size),
        )


class Master(NamedTuple):
    domain: Any
    grid: Any
    start: np.ndarray
    point: np.ndarray
    rates: np.ndarray  # this and the next three have a row per slot of the grid
    log_weights: np.ndarray
    points: np.ndarray
    metrics: np.ndarray
    squares: np.ndarray  # the sums of |gradient| ** 2 and of reach ** 2
    scale: float
    is_fixed: bool
    leads: np.ndarray
    slope: np.ndarray
    solver: Solver

    def admit(self, experts: Experts) -> None:
        make_room(self.start, experts)
        make_room(self.point, experts)
        for slot in range(len(self.rates)):
            make_room(self.points[slot], experts)

    def step(self, gradient: np.ndarray) -> None:
        least, most = self.domain.gains(self.point, gradient)
        reach = fmax(-least, most)
        if not reach > 1e-300:
            return
        self._reweigh(gradient, self.grid.observe(reach))
        self.squares[0] += dot(gradient, gradient, len(gradient))
        self.squares[1] += reach * reach
        resets = self.grid.resets()
        for slot in range(len(self.rates)):
            if self.rates[slot] != self.grid.rates[slot]:
                self._restart(slot)
            elif self.rates[slot] > 0:
                self._descend(slot, gradient)
            if resets:
                self.log_weights[slot] = 0.0
        self._mix()

    def guarantee(self) -> float:
        return self.bound_against(self.squares[1], self.domain.diameter**2)

    def bound_against(self, squared_regrets: float, squared_distance: float) -> float:
        """The bound on the regret to a point, given its W and how far it is from the start."""
        if not self.is_fixed:
            return math.nan
        size, best = len(self.point), math.inf
        for slot in range(len(self.rates)):
            rate = self.rates[slot]
            # Among metrics of one trace, a multiple of the identity has the largest determinant.
            volume = size * math.log1p(2 * (rate * self.scale) ** 2 * self.squares[0] / size)
            price = (squared_distance / self.scale**2 + volume) / 2 - self.grid.log_prior[slot]
            best = fmin(best, rate * squared_regrets + price / rate)
        return best

    def _reweigh(self, gradient: np.ndarray, clip: float) -> None:
        """Exponential weights over the running rates, keeping their total."""
        before = self._log_total()
        for slot in range(len(self.rates)):
            if self.rates[slot] > 0:
                lead = 0.0
                for k in range(len(gradient)):
                    lead += (self.point[k] - self.points[slot, k]) * gradient[k]
                self.leads[slot] = lead = self.rates[slot] * lead
                self.log_weights[slot] += clip * lead * (1 - clip * lead)
        drift = self._log_total() - before
        for slot in range(len(self.rates)):
            self.log_weights[slot] -= drift if self.rates[slot] > 0 else 0.0

    def _top(self) -> float:
        top = -1e300
        for slot in range(len(self.rates)):
            top = fmax(top, self.log_weights[slot] if self.rates[slot] > 0 else -1e300)
        return top

    def _log_total(self) -> float:
        top, total = self._top(), 0.0
        for slot in range(len(self.rates)):
            total += exp(self.log_weights[slot] - top) if self.rates[slot] > 0 else 0.0
        return top + math.log(fmax(total, 1.0))

    def _descend(self, slot: int, gradient: np.ndarray) -> None:
        for k in range(len(gradient)):
            self.slope[k] = self.rates[slot] * gradient[k]
        add_outer(self.metrics[slot], self.slope, 2.0)
        for k in range(len(gradient)):
            self.slope[k] *= 1 - 2 * self.leads[slot]
        self.domain.newton_step(self.solver, self.metrics[slot], self.slope, self.points[slot])

    def _restart(self, slot: int) -> None:
        self.rates[slot], self.log_weights[slot] = self.grid.rates[slot], 0.0
        for i in range(len(self.start)):
            self.points[slot, i] = self.start[i]
            for k in range(len(self.start)):
                self.metrics[slot, i, k] = 1 / self.scale**2 if i == k else 0.0

    def _mix(self) -> None:
        top, total = self._top(), 0.0
        for k in range(len(self.point)):
            self.slope[k] = 0.0
        for slot in range(len(self.rates)):
            if self.rates[slot] > 0:
                weight = self.rates[slot] * exp(self.log_weights[slot] - top)
                total += weight
                for k in range(len(self.point)):
                    self.slope[k] += weight * self.points[slot, k]
        for k in range(len(self.point)):
            self.point[k] = self.slope[k] / total if total > 0 else self.start[k]


@forwards("admit", "weigh")
class Certified(NamedTuple):
    """Keeps each expert's squared regrets, which make the bound against it second-order."""

    inner: OnSimplex
    regrets: Regrets

    def update(self, experts: Experts, feedback: Feedback) -> None:
        losses = feedback.losses
        self.regrets.add(
            Feedback(losses, dot(self.inner.optimiser.point, losses, len(losses)), 0.0)
        )
        self.inner.update(experts, feedback)

    def bound(self, experts: Experts) -> float:
        best, prior = self.regrets.best(experts), experts.prior
        distance = dot(prior, prior, len(prior)) + 1 - 2 * prior[best]
        return self.inner.optimiser.bound_against(self.regrets.squares[best], distance)
