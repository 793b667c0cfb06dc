"""A route as compiled code builds it."""

from typing import NamedTuple

import numpy as np


class Trail(NamedTuple):
    """A walk from the source that drops each loop as it closes."""

    edges: np.ndarray
    nodes: np.ndarray
    position: np.ndarray  # of a node in `nodes`; may be stale, so it never needs clearing
    length: np.ndarray

    def clear(self) -> None:
        self.length[0] = 0

    def extend(self, edge: int, node: int) -> None:
        length, seen = self.length[0], self.position[node]
        if seen <= length and self.nodes[seen] == node:
            self.length[0] = seen
        else:
            self.edges[length], self.nodes[length + 1] = edge, node
            self.position[node] = self.length[0] = length + 1

    def cost(self, costs: np.ndarray) -> float:
        total = 0.0
        for step in range(self.length[0]):
            total += costs[self.edges[step]]
        return total


def empty_trail(nodes: int, source: int) -> Trail:
    return Trail(
        np.zeros(nodes, np.int64),
        np.full(nodes, source),
        np.zeros(nodes, np.int64),
        np.zeros(1, np.int64),
    )
