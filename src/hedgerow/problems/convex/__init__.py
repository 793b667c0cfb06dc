"""Online convex optimisation: choose a point of a convex set, then see the loss's gradient."""

from hedgerow.problems.convex.learner import Learner, Run, play
from hedgerow.problems.convex.sets import Ball, Box, Simplex

__all__ = ["Ball", "Box", "Learner", "Run", "Simplex", "play"]
