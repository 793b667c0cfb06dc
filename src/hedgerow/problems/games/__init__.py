"""Repeated games: play an unknown opponent, or let learners play each other to an equilibrium."""

from hedgerow.problems.games.equilibria import Equilibrium, coarse_correlated, correlated
from hedgerow.problems.games.player import Player
from hedgerow.problems.games.zero_sum import Solution, solve

__all__ = ["Equilibrium", "Player", "Solution", "coarse_correlated", "correlated", "solve"]
