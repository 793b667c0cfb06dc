"""Every rule against AdaHedge, on the same input."""

from functools import partial

import numpy as np

import hedgerow as hr
from benchmarks.timing import Figure, best_time, forecasts

SHAPES = [(50_000, 10), (5_000, 100), (1_000, 1000)]
TARGETS = {"llr": 1.5, "flipflop": 1.5, "squint": 15}
VOTING = {"halving", "iterated_halving", "weighted_majority"}
QUADRATIC = {"ridge", "metagrad"}


def calls(rule, rounds, experts):
    """The rule's run on each kind of input that it takes, by name."""
    rng = np.random.default_rng(0)
    errs = rng.random((rounds, experts)) < np.linspace(0, 0.5, experts)
    if rule in VOTING or rule == "adahedge":
        labels = rng.integers(0, 2, rounds)
        votes = (errs ^ labels[:, None]).astype(float)
        yield "labels", partial(hr.combine, votes, labels.astype(float), rule, "zero_one")
    if rule not in VOTING:
        advice, outcomes = forecasts(rounds, experts)
        yield "forecasts", partial(hr.combine, advice / 200, outcomes / 200, rule)
    if rule not in VOTING | {"median", "ridge", "aggregating"}:
        yield "losses", partial(hr.play, rng.random((rounds, experts)), rule)


def measure():
    for rounds, experts in SHAPES:
        base = {
            kind: best_time(partial(call, keep_weights=False), repeats=15)
            for kind, call in calls("adahedge", rounds, experts)
        }
        for rule in hr.rules.NAMED:
            if rule == "adahedge" or (rule in QUADRATIC and experts > 10):
                continue
            worst = max(
                best_time(partial(call, keep_weights=False), repeats=15, budget=0.5) / base[kind]
                for kind, call in calls(rule, rounds, experts)
            )
            target = None if rule in QUADRATIC else TARGETS.get(rule, 4)
            yield Figure(f"{rule} / adahedge, K = {experts}", worst, target, False)
