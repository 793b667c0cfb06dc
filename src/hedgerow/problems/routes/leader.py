"""Follow the Perturbed Leader (Kalai and Vempala 2005), which needs only shortest paths."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._engine import fmax
from hedgerow.problems.draws import uniform
from hedgerow.problems.routes.arcs import Adjacency, Arcs, adjacency
from hedgerow.problems.routes.network import Network
from hedgerow.problems.routes.trail import Trail


class Heap(NamedTuple):
    """A binary heap of nodes. Its user keeps count of the size."""

    keys: np.ndarray
    nodes: np.ndarray

    def push(self, size: int, key: float, node: int) -> None:
        slot = size
        while slot > 0 and self.keys[(slot - 1) >> 1] > key:
            parent = (slot - 1) >> 1
            self.keys[slot], self.nodes[slot] = self.keys[parent], self.nodes[parent]
            slot = parent
        self.keys[slot], self.nodes[slot] = key, node

    def drop_least(self, size: int) -> None:
        """The hole sinks to a leaf, and the last entry rises from there."""
        last, slot = size - 1, 0
        while 2 * slot + 1 < last:
            child = 2 * slot + 1 + (self.keys[2 * slot + 2] < self.keys[2 * slot + 1])
            self.keys[slot], self.nodes[slot] = self.keys[child], self.nodes[child]
            slot = child
        self.push(slot, self.keys[last], self.nodes[last])


class Search(NamedTuple):
    """Dijkstra's search, backwards from the sink, so that `onward` leads from the source."""

    entering: Adjacency
    source: int
    sink: int
    heap: Heap
    distance: np.ndarray
    onward: np.ndarray  # (nodes, 2): the next edge and the next node

    def least(self, costs: np.ndarray) -> float:
        first, tails, edges = self.entering
        for node in range(len(self.distance)):
            self.distance[node] = math.inf
        self.distance[self.sink] = 0.0
        self.heap.push(0, 0.0, self.sink)
        size = 1
        while self.heap.nodes[0] != self.source:
            distance, node = self.heap.keys[0], self.heap.nodes[0]
            self.heap.drop_least(size)
            size -= 1
            if distance > self.distance[node]:
                continue
            for arc in range(first[node], first[node + 1]):
                tail, through = tails[arc], distance + costs[edges[arc]]
                if through < self.distance[tail]:
                    self.distance[tail] = through
                    self.onward[tail, 0], self.onward[tail, 1] = edges[arc], node
                    self.heap.push(size, through, tail)
                    size += 1
        return self.distance[self.source]

    def shortest(self, costs: np.ndarray, trail: Trail) -> float:
        least, node = self.least(costs), self.source
        trail.clear()
        while node != self.sink:
            edge, node = self.onward[node, 0], self.onward[node, 1]
            trail.extend(edge, node)
        return least


class PerturbedLeader(NamedTuple):
    """Each edge's total gets fresh noise from [0, 2 A / fewest], as AdaHedge's rate is ln K / A.

    A sums how far the route taken lay behind the perturbed leader once the day's costs were in.
    """

    search: Search
    fewest: int
    totals: np.ndarray
    perturbed: np.ndarray
    gap: np.ndarray

    def begin(self) -> None:
        pass

    def plan(self, key: int, day: int, trail: Trail, flow: np.ndarray) -> None:
        scale = 2 * self.gap[0] / self.fewest if day else 1.0  # at first, any noise breaks the ties
        for edge in range(len(flow)):
            self.perturbed[edge] = self.totals[edge] + scale * uniform(key, day * len(flow) + edge)
            flow[edge] = 0.0
        self.search.shortest(self.perturbed, trail)
        for step in range(trail.length[0]):
            flow[trail.edges[step]] = 1.0
        if not day:
            for edge in range(len(flow)):
                self.perturbed[edge] = 0.0  # the noise was infinitely small

    def learn(self, costs: np.ndarray, mean: float, trail: Trail) -> None:
        for edge in range(len(costs)):
            self.totals[edge] += costs[edge]
            self.perturbed[edge] += costs[edge]
        self.gap[0] += fmax(trail.cost(self.perturbed) - self.search.least(self.perturbed), 0.0)

    def lead(self, trail: Trail) -> float:
        return self.search.shortest(self.totals, trail)

    def bound(self) -> float:
        return math.nan  # its guarantee is about the mean over seeds, not about one run


def perturbed_leader(arcs: Arcs, network: Network) -> PerturbedLeader:
    nodes, edges, room = len(network.nodes), len(network.edges), len(arcs.edges) + 1
    search = Search(
        adjacency(arcs.heads, arcs.tails, arcs.edges, nodes),
        network.source,
        network.sink,
        Heap(np.zeros(room), np.zeros(room, np.int64)),
        np.zeros(nodes),
        np.zeros((nodes, 2), np.int64),
    )
    fewest = int(arcs.to_sink[network.source])
    return PerturbedLeader(search, fewest, np.zeros(edges), np.zeros(edges), np.zeros(1))
