import copy
import itertools
import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hedgerow as hr
from hedgerow.problems.routes import Router

RULES = ["adahedge", "ftl", hr.rules.Hedge(eta=0.7)]
TRIANGLE = [("a", "b"), ("b", "c"), ("a", "c")]


def grid(side):
    """Edges that lead right or down, from node 0 to the last."""
    nodes = np.arange(side * side).reshape(side, side)
    across = np.c_[nodes[:, :-1].ravel(), nodes[:, 1:].ravel()]
    return np.r_[across, np.c_[nodes[:-1].ravel(), nodes[1:].ravel()]]


def walks(edges, node, sink, hops, source):
    """Every walk to a first arrival at the sink that never returns to the source."""
    if node == sink:
        yield []
    elif hops:
        for number, (tail, head) in enumerate(edges):
            if tail == node and head not in (source, tail):
                yield from ([number, *rest] for rest in walks(edges, head, sink, hops - 1, source))


def assert_is_a_route(route, edges, source, sink, directed=True):
    assert (route.nodes[0], route.nodes[-1]) == (source, sink)
    assert len(set(route.nodes)) == len(route.nodes)
    for step, edge in zip(itertools.pairwise(route.nodes), route.edges, strict=True):
        assert tuple(edges[edge][:2]) in ([step] if directed else [step, step[::-1]])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("hops", [None, 2, 4])
@pytest.mark.parametrize("seed", range(4))
def test_it_equals_the_rule_on_the_listed_paths(seed, hops, rule):
    rng = np.random.default_rng(seed)
    # Parallel edges, loops and dead ends come by chance; with a hop limit, so do cycles.
    edges = rng.integers(0, 8, (18, 2))
    edges = np.r_[[[1, 2], [2, 3], [3, 4], [4, 6], [1, 6]], edges if hops else np.sort(edges)]
    listed = list(walks(edges.tolist(), 1, 6, hops or 8, 1))
    uses = np.array([np.bincount(walk, minlength=len(edges)) for walk in listed])
    costs = rng.integers(0 if hops else -8, 9, (40, len(edges))) / 8
    twin, router = hr.play(costs @ uses.T, rule), Router(edges, 1, 6, rule, hops=hops)
    for day, row in enumerate(costs):
        np.testing.assert_allclose(router.flow, twin.weights[day] @ uses, atol=1e-9)
        assert_is_a_route(router.choose(), router.edges, 1, 6)
        assert len(router.choose().edges) <= (hops or 8)
        router.update(row)
        assert router.regret == pytest.approx(twin.regret[day], abs=1e-9)
        assert router.regret <= router.bound + 1e-9
    assert costs[:, router.best.edges].sum() == (costs @ uses.T).sum(axis=0).min()
    if rule == "adahedge":
        assert router.bound == pytest.approx(twin.bound[-1])


def test_draws_are_uniform_over_paths_and_not_over_turns():
    journey = Router(grid(3), 0, 8).replay(np.ones((6000, 12)))
    _, counts = np.unique([journey.route(t).edges for t in range(6000)], axis=0, return_counts=True)
    np.testing.assert_allclose(counts, [1000] * 6, rtol=0.1)


def test_regret_is_within_its_bound_on_a_100_by_100_grid():
    edges, days, rng = grid(100), 300, np.random.default_rng(0)
    costs = rng.random((days, len(edges))) < rng.random(len(edges))
    log_paths, widest = math.log(math.comb(198, 99)), 198
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(zip(*edges.T.tolist(), costs.sum(axis=0).tolist(), strict=True))
    least = nx.shortest_path_length(graph, 0, 9999, "weight")
    eta = math.sqrt(8 * log_paths / days) / widest
    for rule in ("adahedge", hr.rules.Hedge(eta)):
        journey = Router(edges, 0, 9999, rule).replay(costs)
        assert journey.regret[-1] == pytest.approx(journey.expected.sum() - least)
        assert (journey.regret <= journey.bound).all()
        assert journey.bound[-1] <= widest * math.sqrt(days * log_paths / 2)
        assert journey.costs.sum() == pytest.approx(journey.expected.sum(), rel=0.02)
    adaptive = Router(edges, 0, 9999).replay(costs)
    assert adaptive.regret[-1] < (days * widest / 2 - least) / 5


def test_more_paths_than_a_float_can_count():
    ladder = [(node, node + 1) for node in range(1500)] * 2
    router = Router(ladder, 0, 1500, hr.rules.Hedge(1.0))
    router.update(np.repeat([0, 1], 1500))
    np.testing.assert_allclose(router.flow[:1500], 1 / (1 + math.exp(-1)))


@pytest.mark.parametrize("options", [{}, {"hops": 12}])
def test_two_way_roads_replay_as_they_stream(options):
    graph, ends = nx.grid_2d_graph(5, 5), ((0, 0), (4, 4))
    rng = np.random.default_rng(1)
    costs = rng.random((200, 40)) * rng.integers(0, 3, 40)
    router = Router(graph, *ends, seed=5, **options)
    journey = Router(graph, *ends, seed=5, **options).replay(costs)
    for day, row in enumerate(costs):
        route = router.choose()
        assert route == router.choose() == journey.route(day)
        assert_is_a_route(route, router.edges, *ends, directed=False)
        assert journey.costs[day] == pytest.approx(row[route.edges].sum())
        router.update({edge[::-1]: cost for edge, cost in zip(graph.edges, row, strict=True)})
        if day == 50:
            router = pickle.loads(pickle.dumps(copy.deepcopy(router)))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, costs.sum(axis=0), strict=True)), "total")
    least = nx.shortest_path_length(graph, *ends, "total")
    assert costs[:, router.best.edges].sum() == pytest.approx(least)
    assert router.regret == journey.regret[-1] == pytest.approx(journey.expected.sum() - least)
    assert (router.bound is None) == (journey.bound is None) == (not options)
    assert router.regret < 0.1 * least


@pytest.mark.parametrize("seed", range(10))
def test_the_perturbed_leader_finds_shortest_paths(seed):
    graph = nx.gnp_random_graph(60, 0.15, seed=seed, directed=True)
    router = Router(graph, 0, 59)
    for row in np.random.default_rng(seed).integers(0, 9, (5, graph.number_of_edges())):
        router.update(row)
        for edge, cost in zip(graph.edges, row, strict=True):
            graph.edges[edge]["total"] = graph.edges[edge].get("total", 0) + cost
        least = nx.shortest_path_length(graph, 0, 59, "total")
        assert nx.path_weight(graph, router.best.nodes, "total") == least


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_the_perturbed_leader_keeps_its_mean_bound_where_the_leader_fails(unit):
    square, days = [(0, 1), (1, 3), (0, 2), (2, 3)], 2000
    costs = np.r_[[[0.5, 0, 0, 0]], np.tile([[0, 0, 1, 0], [1, 0, 0, 0]], (days // 2, 1))] * unit
    regrets = [
        Router(square, 0, 3, "perturbed_leader", seed=seed).replay(costs).regret[-1] / unit
        for seed in range(30)
    ]
    assert np.mean(regrets) <= 2 * math.sqrt(len(costs) * (2 + 1))
    assert Router(square, 0, 3, "ftl").replay(costs).regret[-1] / unit > 0.49 * days


def test_a_multigraph_and_a_single_path():
    router = Router(nx.MultiDiGraph([("a", "b"), ("a", "b")]), "a", "b", "ftl")
    router.update({("a", "b", 0): 3, ("a", "b", 1): 2})
    assert router.choose() == (["a", "b"], [1])
    only = Router([(0, 1), (1, 2)], 0, 2).replay(np.random.default_rng(0).random((9, 2)))
    np.testing.assert_allclose([only.regret, only.bound], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((TRIANGLE, "c", "a"), {}, "no path from 'c' to 'a'"),
        ((TRIANGLE, "a", "z"), {}, "no edge touches 'z'"),
        (([], "a", "z"), {}, "no path"),
        ((TRIANGLE, "a", "a"), {}, "must differ"),
        (([("a", "b", 1.0)], "a", "b"), {}, "must be a pair"),
        ((["ab"], "a", "b"), {}, "must be a pair"),
        ((None, "a", "b"), {}, "list of"),
        (([([0], [1])], 0, 1), {}, "Name nodes"),
        ((grid(3), 0, 8), {"hops": 3}, "shortest route takes 4"),
        ((grid(3), 0, 8), {"hops": 0}, "hops is 0"),
        ((grid(3), 0, 8, "adahedge"), {"directed": False}, r"cycles.*\(4 or more\)"),
        ((grid(3), 0, 8, "perturbed_leader"), {"hops": 5}, "takes no limit"),
        ((grid(3), 0, 8, "boa"), {}, "not a rule for routes"),
    ],
)
def test_a_bad_graph_is_refused(arguments, options, message):
    with pytest.raises(hr.InputError, match=message):
        Router(*arguments, **options)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ([1, 2], "2 costs, but there are 3 edges"),
        ([1, np.nan, 1], r"\('b', 'c'\) costs nan in round 0"),
        ([1, np.inf, 1], "closed road"),
        ([1, -1, 1], "no cost may be negative"),
        ({("a", "b"): 1, ("c", "b"): 1}, r"no entry for the edge \('b', 'c'\)"),
    ],
)
def test_bad_costs_are_refused_and_teach_nothing(costs, message):
    router = Router(TRIANGLE, "a", "c", "perturbed_leader")
    with pytest.raises(hr.InputError, match=message):
        router.update(costs)
    assert (router.rounds, router.regret) == (0, 0)


def test_pandas_costs_named_by_edge_may_come_in_any_order():
    edges = [("a", "b"), ("b", "c"), ("a", "c")]
    day = pd.Series({("a", "c"): 5, ("a", "b"): 1, ("b", "c"): 1})
    router = hr.routes.Router(edges, "a", "c")
    router.update(day)
    assert router.best.nodes == ["a", "b", "c"]
    assert hr.routes.Router(edges, "a", "c").replay(pd.DataFrame([day])).expected == [3.5]
