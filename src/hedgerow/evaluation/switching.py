"""The cheapest sequence of experts with a limited number of switches, by dynamic programming."""

import numpy as np

from hedgerow._engine import inline, kernel


def cheapest_sequences(losses: np.ndarray, edges: np.ndarray, switches: int) -> np.ndarray:
    """The expert to follow in each row, for each stretch `edges[i]:edges[i + 1]` of `losses`.

    An expert cannot be followed where its loss is NaN or infinite. A stretch that cannot be
    crossed in `switches` switches gets -1. Time is rows x experts x switches, and memory is
    rows x switches.
    """
    longest = int(np.diff(edges).max())
    if switches >= longest - 1:  # no limit at all, so each row is on its own
        usable = np.where(np.isnan(losses), np.inf, losses)
        blocked = np.logical_or.reduceat(usable.min(axis=1) == np.inf, edges[:-1])
        return np.where(np.repeat(blocked, np.diff(edges)), -1, usable.argmin(axis=1))
    budgets = switches + 1
    followed = np.full(len(losses), -1)
    costs = np.empty((budgets, losses.shape[1]))
    leaders = np.empty((longest, budgets), np.int64)
    heads = np.empty(budgets, np.int64)
    _search(losses, edges, costs, np.empty(costs.shape, np.int64), heads, leaders, followed)
    return followed


@kernel
def _search(
    losses: np.ndarray,
    edges: np.ndarray,
    costs: np.ndarray,
    segments: np.ndarray,
    heads: np.ndarray,
    leaders: np.ndarray,
    followed: np.ndarray,
) -> None:
    # costs[m, k] is the least loss of a sequence that ends on expert k after at most m switches.
    # Its last segment is coded as first round * experts + k. A switch always leaves the leader,
    # so remembering the leader's segment per round and m is enough to trace the way back.
    budgets, experts = costs.shape
    for stretch in range(len(edges) - 1):
        start, rounds = edges[stretch], edges[stretch + 1] - edges[stretch]
        for m in range(budgets):
            heads[m] = 0
            for k in range(experts):
                costs[m, k], segments[m, k] = 0.0, k
        least = 0.0
        for t in range(rounds):
            with_fewer = np.inf
            for m in range(budgets):
                before, line = costs[m, heads[m]], losses[start + t]
                heads[m] = _advance(line, costs[m], segments[m], with_fewer, t * experts, heads[m])
                least, leaders[t, m] = costs[m, heads[m]], segments[m, heads[m]]
                with_fewer = before
        end, m = rounds, budgets - 1
        while end > 0 and least < np.inf:
            first, expert = divmod(leaders[end - 1, m], experts)
            for t in range(first, end):
                followed[start + t] = expert
            end, m = first, m - 1


@inline
def _advance(
    losses: np.ndarray, costs: np.ndarray, segments: np.ndarray, offer: float, code: int, head: int
) -> int:
    """Add a round, in which any sequence may switch at the cost `offer`. Returns the leader."""
    lead = (offer if offer < costs[head] else costs[head]) + losses[head]
    lead, ahead = np.inf if np.isnan(lead) else lead, 0
    for k in range(len(costs)):
        switches = offer < costs[k]
        segments[k] = code + k if switches else segments[k]
        cost = (offer if switches else costs[k]) + losses[k]
        costs[k] = np.inf if np.isnan(cost) else cost
        ahead += cost < lead
    # Counting vectorises, unlike a search, and the leader seldom changes.
    for k in range(len(costs) if ahead else 0):
        if costs[k] < lead:
            lead, head = costs[k], k
    return head
