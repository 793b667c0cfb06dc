"""Bandits: choose one arm a round, and learn the reward of that arm alone."""

from hedgerow.problems.bandits.bandit import Bandit, Pulls
from hedgerow.problems.bandits.exp3ix import Exp3IX
from hedgerow.problems.bandits.exp4 import Exp4
from hedgerow.problems.bandits.tsallis import TsallisINF

__all__ = ["Bandit", "Exp3IX", "Exp4", "Pulls", "TsallisINF"]
