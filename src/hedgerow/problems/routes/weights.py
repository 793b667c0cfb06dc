"""Exponential weights over all paths of a DAG, in time linear in its arcs.

A path's weight is a product over its arcs, so sums over paths are one pass over the vertices
(Takimoto and Warmuth 2003).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import exp, fmax, fmin
from hedgerow.problems.draws import pick, uniform
from hedgerow.problems.routes.arcs import Dag
from hedgerow.problems.routes.trail import Trail
from hedgerow.rules import adahedge
from hedgerow.rules.base import Feedback


class Paths(NamedTuple):
    """Stands in for `Experts`: there are too many to list, and the prior is uniform."""

    log_size: np.ndarray

    def log_count(self) -> float:
        return self.log_size[0]

    def surprise(self) -> float:
        return self.log_count()


class PathWeights(NamedTuple):
    """Stands in for `ExponentialWeights`. Losses and the weights that it gives are per edge."""

    dag: Dag
    totals: np.ndarray
    distance: np.ndarray  # from each vertex to the sink, by `totals`
    log_mass: np.ndarray  # ln of the sum of exp(-rate * (cost - distance)) over the ways on
    chances: np.ndarray  # of each arc, for a walker at its tail
    visits: np.ndarray
    rate: np.ndarray

    def reweigh(self, rate: float) -> None:
        first, targets, edges = self.dag.arcs
        for vertex in range(len(self.distance) - 2, -1, -1):
            start, stop = first[vertex], first[vertex + 1]
            least, top, total = math.inf, -math.inf, 0.0
            for arc in range(start, stop):
                self.chances[arc] = cost = self.totals[edges[arc]] + self.distance[targets[arc]]
                least = fmin(least, cost)
            for arc in range(start, stop):
                behind = self.chances[arc] - least
                score = self.log_mass[targets[arc]] - (rate * behind if behind > 0 else 0.0)
                self.chances[arc] = score
                top = fmax(top, score)
            for arc in range(start, stop):
                self.chances[arc] = weight = exp(self.chances[arc] - top)
                total += weight
            for arc in range(start, stop):
                self.chances[arc] /= total
            self.distance[vertex], self.log_mass[vertex] = least, top + math.log(total)
        self.rate[0] = rate

    def retune(self, paths: Paths, rate: float) -> None:
        if rate != self.rate[0]:
            self.reweigh(rate)

    def weigh(self, paths: Paths, out: np.ndarray) -> None:
        """How often, on average, a drawn path uses each edge."""
        first, targets, edges = self.dag.arcs
        for edge in range(len(out)):
            out[edge] = 0.0
        self.visits[0] = 1.0
        for vertex in range(len(self.visits)):
            visits, self.visits[vertex] = self.visits[vertex], 0.0
            if visits > 1e-150:  # products of smaller ones could be denormal, which is slow
                for arc in range(first[vertex], first[vertex + 1]):
                    flow = visits * self.chances[arc]
                    self.visits[targets[arc]] += flow
                    out[edges[arc]] += flow

    def add_with_gap(self, paths: Paths, feedback: Feedback) -> float:
        """Add a day's costs, of which `feedback.own` is the mean, and return the mixability gap."""
        rate, least, log_mass = self.rate[0], self.distance[0], self.log_mass[0]
        for edge in range(len(self.totals)):
            self.totals[edge] += feedback.losses[edge]
        self.reweigh(rate)
        gap = feedback.own - (self.distance[0] - least)
        if 0 < rate < math.inf:
            gap += (self.log_mass[0] - log_mass) / rate
        return gap if gap > (abs(feedback.own) + abs(least)) * 2.0**-46 else 0.0


class FixedRate(NamedTuple):
    """Hedge, with the bound that needs no range of costs: ln N / eta plus the gaps."""

    core: PathWeights
    gap: np.ndarray

    def update(self, paths: Paths, feedback: Feedback) -> None:
        self.gap[0] += self.core.add_with_gap(paths, feedback)

    def bound(self, paths: Paths) -> float:
        return paths.log_count() / self.core.rate[0] + self.gap[0]


class Hedger(NamedTuple):
    """Plans routes by a rule whose `core` is a PathWeights."""

    rule: Any
    paths: Paths

    def begin(self) -> None:
        core = self.rule.core
        core.reweigh(core.rate[0])
        self.paths.log_size[0] = core.log_mass[0]

    def plan(self, key: int, day: int, trail: Trail, flow: np.ndarray) -> None:
        core = self.rule.core
        core.weigh(self.paths, flow)
        (first, targets, edges), nodes = core.dag
        trail.clear()
        vertex = 0
        while vertex < len(nodes) - 1:
            chances = core.chances[first[vertex] : first[vertex + 1]]
            arc = first[vertex] + pick(chances, uniform(key, day * len(nodes) + vertex))
            vertex = targets[arc]
            trail.extend(edges[arc], nodes[vertex])

    def learn(self, costs: np.ndarray, mean: float, trail: Trail) -> None:
        self.rule.update(self.paths, Feedback(costs, mean, 0.0))

    def lead(self, trail: Trail) -> float:
        """Write the best route so far, and return its total cost."""
        core = self.rule.core
        (first, targets, edges), nodes = core.dag
        trail.clear()
        vertex = 0
        while vertex < len(nodes) - 1:
            best, least = 0, math.inf
            for arc in range(first[vertex], first[vertex + 1]):
                cost = core.totals[edges[arc]] + core.distance[targets[arc]]
                if cost < least:
                    best, least = arc, cost
            vertex = targets[best]
            trail.extend(edges[best], nodes[vertex])
        return core.distance[0]

    def bound(self) -> float:
        return self.rule.bound(self.paths) if self.paths.log_count() > 0 else 0.0


def hedger(dag: Dag, edges: int, eta: float | None) -> Hedger:
    """Hedge at the rate `eta`, or AdaHedge for None."""
    vertices = len(dag.nodes)
    core: Any = PathWeights(
        dag,
        totals=np.zeros(edges),
        distance=np.zeros(vertices),
        log_mass=np.zeros(vertices),
        chances=np.zeros(len(dag.arcs.edges)),
        visits=np.zeros(vertices),
        rate=np.array([math.inf if eta is None else eta], np.float64),
    )
    state = adahedge.State if eta is None else FixedRate
    return Hedger(state(core, np.zeros(1)), Paths(np.zeros(1)))
