"""Gradient descent and MetaGrad against their plain NumPy twins, at a small and a large size."""

import functools

import numpy as np

import hedgerow as hr
from benchmarks.timing import Figure, best_time
from tests.reference import convex as twin

SIZES = ((500, 3), (100, 100))


def measure(sizes=SIZES):
    for rounds, size in sizes:
        rng, ones = np.random.default_rng(0), np.ones(size)
        gradients = rng.standard_normal((rounds, size)) + rng.standard_normal(size) / 2
        for kind, domain, plain, scale in [
            ("simplex", hr.convex.Simplex(size), twin.Simplex(ones / size), 1),
            ("ball", hr.convex.Ball(size), twin.Ball(0 * ones, 1), 1),
            ("box", hr.convex.Box(-ones, ones), twin.Box(-ones, ones), np.sqrt(size)),
        ]:
            learners = {
                "ogd": functools.partial(twin.descent, plain),
                "metagrad": functools.partial(twin.metagrad, plain, scale),
            }
            for rule, learner in learners.items():
                ours = best_time(functools.partial(hr.convex.play, gradients, domain, rule=rule))
                theirs = best_time(functools.partial(_play_plainly, learner, gradients), 3, 1.0)
                name = f"{rule} on a {kind} of {size} dimensions: times faster than NumPy"
                yield Figure(name, theirs / ours)


def _play_plainly(learner, gradients):
    return twin.points_of(learner(), lambda _, t: gradients[t], len(gradients))
