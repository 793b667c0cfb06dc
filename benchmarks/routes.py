"""A day of routing on a grid, against one shortest path by NetworkX."""

import networkx as nx
import numpy as np

import hedgerow as hr
from benchmarks.timing import Figure, best_time


def on_grid(side, days):
    graph = nx.DiGraph(nx.grid_2d_graph(side, side).edges)  # right and down
    ends, rng, size = ((0, 0), (side - 1, side - 1)), np.random.default_rng(0), len(graph.edges)
    costs = rng.random((days, size)) * rng.random(size)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, costs.sum(axis=0), strict=True)), "weight")
    search = best_time(lambda: nx.dijkstra_path(graph, *ends))
    seconds = {}
    for name, directed in [("AdaHedge", True), ("the perturbed leader, two-way", False)]:
        router = hr.routes.Router(graph, *ends, directed=directed)
        seconds[name] = best_time(lambda router=router: router.replay(costs)) / days
        label = f"{side} x {side} grid, a day of {name}: times faster than one NetworkX search"
        yield Figure(label, search / seconds[name])
    journey = hr.routes.Router(graph, *ends).replay(costs)
    label = f"{side} x {side} grid: AdaHedge's regret over its bound"
    yield Figure(label, journey.regret[-1] / journey.bound[-1], 1, higher_is_better=False)
    return seconds["AdaHedge"] / size


def measure(small=10, large=100, days=200):
    per_edge_small = yield from on_grid(small, days)
    per_edge_large = yield from on_grid(large, days)
    label = "AdaHedge's time per edge, large grid over small"
    yield Figure(label, per_edge_large / per_edge_small, 2, higher_is_better=False)
