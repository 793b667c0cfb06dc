"""Each portfolio rule against its plain NumPy twin, at a small and a large size."""

import functools

import numpy as np

import hedgerow as hr
from benchmarks.timing import Figure, best_time
from tests.reference import portfolio as twin

SIZES = ((2000, 5), (5651, 36))


def measure(sizes=SIZES):
    universal = hr.portfolio.Universal()
    twins = {
        "eg": twin.exponentiated_gradient,
        "ons": twin.online_newton_step,
        "universal": lambda x: twin.universal(x, universal.portfolios(x.shape[1])),
    }
    for days, assets in sizes:
        relatives = np.exp(np.random.default_rng(0).normal(0.0005, 0.02, (days, assets)))
        for rule, plain in twins.items():
            ours = best_time(functools.partial(hr.portfolio.invest, relatives, rule))
            theirs = best_time(functools.partial(plain, relatives))
            name = f"portfolio {rule}, {days} days x {assets} assets: times faster than NumPy"
            yield Figure(name, theirs / ours, None if rule == "universal" else 20)
