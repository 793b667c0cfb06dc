"""The steps that a route can take, and their layout for compiled code."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import kernel
from hedgerow.errors import InputError
from hedgerow.problems.routes.network import Network


class Adjacency(NamedTuple):
    """Vertex v has the arcs `first[v]` up to `first[v + 1]`. Arc a costs what `edges[a]` does."""

    first: np.ndarray
    targets: np.ndarray
    edges: np.ndarray


class Dag(NamedTuple):
    """Vertices in topological order: the source is the first, and the sink the last."""

    arcs: Adjacency
    nodes: np.ndarray  # the network's node for each vertex


class Arcs(NamedTuple):
    """Only arcs that lie on a walk from the source to its first arrival at the sink."""

    tails: np.ndarray
    heads: np.ndarray
    edges: np.ndarray
    from_source: np.ndarray  # each node's fewest hops
    to_sink: np.ndarray


def useful_arcs(network: Network) -> Arcs:
    tails, heads = network.ends.T
    edges = np.arange(len(tails))
    if not network.directed:
        tails, heads, edges = np.r_[tails, heads], np.r_[heads, tails], np.r_[edges, edges]
    kept = (tails != heads) & (tails != network.sink) & (heads != network.source)
    tails, heads, edges = tails[kept], heads[kept], edges[kept]
    from_source = _fewest_hops(tails, heads, len(network.nodes), network.source)
    if from_source[network.sink] < 0:
        raise InputError(
            f"There is no path from {network.nodes[network.source]!r} to "
            f"{network.nodes[network.sink]!r}. Check the edges"
            + (" and their directions." if network.directed else ".")
        )
    to_sink = _fewest_hops(heads, tails, len(network.nodes), network.sink)
    kept = (from_source[tails] >= 0) & (to_sink[heads] >= 0)
    return Arcs(tails[kept], heads[kept], edges[kept], from_source, to_sink)


def adjacency(starts: np.ndarray, targets: np.ndarray, edges: np.ndarray, size: int) -> Adjacency:
    order = np.argsort(starts, kind="stable")
    first = np.r_[0, np.bincount(starts, minlength=size).cumsum()]
    return Adjacency(first, targets[order], edges[order])


def as_dag(arcs: Arcs, source: int) -> Dag | None:
    """None if the arcs hold a cycle."""
    size = len(arcs.to_sink)
    order, entering = np.full(size, source), np.bincount(arcs.heads, minlength=size)
    count = _spread(adjacency(arcs.tails, arcs.heads, arcs.edges, size), entering, order, order * 0)
    if entering.any():
        return None
    rank = np.zeros(size, np.int64)
    rank[order[:count]] = np.arange(count)
    return Dag(adjacency(rank[arcs.tails], rank[arcs.heads], arcs.edges, count), order[:count])


def unrolled(arcs: Arcs, network: Network, hops: int) -> Dag:
    """The walks of at most `hops` steps, with a vertex for each node and number of steps taken."""
    size, fewest = len(network.nodes), arcs.to_sink[network.source]
    if hops < fewest:
        raise InputError(f"hops is {hops}, but the shortest route takes {fewest}; allow that many.")
    hops = min(hops, int(np.count_nonzero((arcs.from_source >= 0) & (arcs.to_sink >= 0))) - 1)
    earliest = arcs.from_source[arcs.tails]
    counts = np.maximum(hops - arcs.to_sink[arcs.heads] - earliest, 0)
    arc = np.repeat(np.arange(len(counts)), counts)
    step = earliest[arc] + np.arange(len(arc)) - (counts.cumsum() - counts)[arc]
    arrival = np.where(arcs.heads[arc] == network.sink, hops, step + 1)
    keys = np.r_[step * size + arcs.tails[arc], arrival * size + arcs.heads[arc]]
    vertices, ranks = np.unique(keys, return_inverse=True)
    tails, heads = ranks.reshape(2, -1)
    # On a grid half of these vertices cannot be reached in exactly that many steps.
    kept = _fewest_hops(tails, heads, len(vertices), 0) >= 0
    rank, live = kept.cumsum() - 1, kept[tails]
    layers = adjacency(rank[tails[live]], rank[heads[live]], arcs.edges[arc[live]], kept.sum())
    return Dag(layers, vertices[kept] % size)


def _fewest_hops(tails: np.ndarray, heads: np.ndarray, size: int, start: int) -> np.ndarray:
    """-1 where there is no way."""
    waiting, hops = np.ones(size, np.int64), np.full(size, -1)
    waiting[start] = hops[start] = 0
    _spread(adjacency(tails, heads, tails, size), waiting, np.full(size, start), hops)
    return hops


@kernel
def _spread(arcs: Adjacency, waiting: np.ndarray, order: np.ndarray, depth: np.ndarray) -> int:
    """List vertices from `order[0]` on, each once `waiting` arcs have reached it, and count them.

    Waiting for one arc is a breadth-first search, and waiting for all is a topological sort.
    """
    done, count = 0, 1
    while done < count:
        vertex = order[done]
        done += 1
        for arc in range(arcs.first[vertex], arcs.first[vertex + 1]):
            target = arcs.targets[arc]
            waiting[target] -= 1
            if waiting[target] == 0:
                order[count], depth[target] = target, depth[vertex] + 1
                count += 1
    return count
