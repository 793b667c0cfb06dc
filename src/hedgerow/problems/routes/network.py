"""The user's graph: its names, its edges as numbers, and the costs that come with it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine.experts import LARGEST
from hedgerow.arrays.inputs import first_outside, numbers
from hedgerow.errors import InputError


class Route(NamedTuple):
    """A path that visits no node twice."""

    nodes: list[Any]
    """From the source to the sink."""
    edges: list[int]
    """Positions in `Router.edges`, and so in a day's costs."""


@dataclass(frozen=True)
class Network:
    nodes: list[Any]
    edges: list[tuple[Any, ...]]
    ends: np.ndarray
    """(edges, 2) node numbers."""
    directed: bool
    source: int
    sink: int

    def route(self, edges: np.ndarray) -> Route:
        visited = [self.source]
        for one, other in self.ends[edges].tolist():
            visited.append(other if one == visited[-1] else one)
        return Route([self.nodes[node] for node in visited], edges.tolist())

    def day(self, costs: Any) -> np.ndarray:
        """One day's costs, given in the order of the edges or by edge."""
        if isinstance(costs, Mapping) or _names_edges(getattr(costs, "index", None)):
            costs = dict(costs.items())
            costs = [self._cost(costs, edge) for edge in self.edges]
        return numbers(costs, "costs", "(edges,)")

    def days(self, costs: Any) -> np.ndarray:
        """A row of costs per day. The columns of a pandas frame may be named by edge."""
        values = numbers(costs, "costs", "(days, edges)")
        if not _names_edges(getattr(costs, "columns", None)):
            return values
        places = {edge: place for place, edge in enumerate(costs.columns)}
        return values.take([self._cost(places, edge) for edge in self.edges], axis=1)

    def _cost(self, costs: Mapping[Any, Any], edge: tuple[Any, ...]) -> Any:
        if edge in costs:
            return costs[edge]
        backwards = (edge[1], edge[0], *edge[2:])
        if self.directed or backwards not in costs:
            raise InputError(f"costs has no entry for the edge {edge!r}; every edge needs one.")
        return costs[backwards]

    def check(self, costs: np.ndarray, first_day: int, may_be_negative: bool) -> None:
        """Refuse (days, edges) costs before any of them is learned."""
        if costs.shape[1] != len(self.edges):
            raise InputError(
                f"A day has {costs.shape[1]} costs, but there are {len(self.edges)} edges."
            )
        if not (place := first_outside(costs, -LARGEST if may_be_negative else 0.0, LARGEST)):
            return
        day, edge = place
        remedy = (
            "with cycles, or with the perturbed leader, no cost may be negative"
            if -LARGEST <= costs[day, edge] < 0
            else "it must be finite, so give a closed road the cost of a long detour"
        )
        raise InputError(
            f"The edge {self.edges[edge]!r} costs {costs[day, edge]} in round {first_day + day}; "
            f"{remedy}."
        )


def _names_edges(labels: Any) -> bool:
    """Whether these are pandas labels that name each edge once, by its ends."""
    return getattr(labels, "is_unique", False) and all(isinstance(each, tuple) for each in labels)


def read_network(graph: Any, source: Hashable, sink: Hashable, directed: bool | None) -> Network:
    """From (tail, head) pairs, or from anything with NetworkX's `edges` and `is_directed()`."""
    if hasattr(graph, "is_directed"):
        edges = list(graph.edges)
        directed = graph.is_directed() if directed is None else directed
    else:
        edges = _pairs(graph)
    place: dict[Hashable, int] = {}
    try:
        ends = [place.setdefault(node, len(place)) for edge in edges for node in edge[:2]]
        absent = [node for node in (source, sink) if node not in place]
    except TypeError as error:
        raise InputError(f"Name nodes by numbers, text or tuples: {error}") from None
    if absent:
        raise InputError(
            f"There is no path from {source!r} to {sink!r}: no edge touches {absent[0]!r}. "
            "Check how it is spelled."
        )
    if place[source] == place[sink]:
        raise InputError(f"The source and the sink are both {source!r}; they must differ.")
    pairs = np.array(ends, np.int64).reshape(-1, 2)
    directed = directed is None or bool(directed)
    return Network(list(place), edges, pairs, directed, place[source], place[sink])


def _pairs(graph: Any) -> list[tuple[Any, ...]]:
    if hasattr(graph, "__array__"):
        graph = np.asarray(graph).tolist()
    if not isinstance(graph, Iterable):
        raise InputError("The graph must be a list of (tail, head) pairs, or a NetworkX graph.")
    edges = list(graph)
    for number, edge in enumerate(edges):
        if not isinstance(edge, tuple | list) or len(edge) != 2:
            raise InputError(
                f"Edge {number} is {edge!r}; it must be a pair, (tail, head). "
                "Costs are given apart, day by day."
            )
    return [tuple(edge) for edge in edges]
