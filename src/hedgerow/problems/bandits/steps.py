"""The compiled side of a bandit.

A policy is a NamedTuple with three methods:
`weigh(round, advice, weights)` writes the arms' weights and returns their sum;
`note(advice, ticket)` follows a draw, and adds to its ticket whatever `learn` will need;
`learn(ticket, loss)` takes the loss of that draw, from 0 to 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import kernel
from hedgerow.problems.draws import pick, uniform

ARM, PROBABILITY, NOTES = range(3)  # a ticket
REWARD, ROUNDS, TOTAL, MODE = range(4)  # the desk's cells
DRAW, LEARN, LOOK = range(3)  # how far a step goes


class Desk(NamedTuple):
    """A reward waits in `cells` for the next step, so that a round costs one compiled call."""

    policy: Any
    ticket: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    key: int
    low: float
    high: float

    def settle(self) -> None:
        reward = self.cells[REWARD]
        if reward == reward:
            self.policy.learn(self.ticket, (self.high - reward) / (self.high - self.low))
            self.cells[REWARD] = math.nan

    def weigh(self, advice: np.ndarray) -> None:
        self.cells[TOTAL] = self.policy.weigh(self.cells[ROUNDS] + 1, advice, self.weights)

    def draw(self, advice: np.ndarray) -> int:
        total = self.cells[TOTAL]
        arm = pick(self.weights, total * uniform(self.key, int(self.cells[ROUNDS])))
        self.ticket[ARM], self.ticket[PROBABILITY] = arm, self.weights[arm] / total
        self.policy.note(advice, self.ticket)
        self.cells[ROUNDS] += 1
        return arm


@kernel
def step(desk: Desk, advice: np.ndarray) -> int:
    """Learn the reward that is waiting, then weigh and draw as far as the mode asks."""
    desk.settle()
    if desk.cells[MODE] != LEARN:
        desk.weigh(advice)
    return desk.draw(advice) if desk.cells[MODE] == DRAW else -1


@kernel
def play(
    desk: Desk, advice: np.ndarray, rewards: np.ndarray, arms: np.ndarray, chances: np.ndarray
) -> None:
    """A round for each row of `rewards`, of which the policy sees only the arm that it drew."""
    for t in range(len(rewards)):
        desk.settle()
        desk.weigh(advice[t])
        arms[t] = arm = desk.draw(advice[t])
        chances[t], desk.cells[REWARD] = desk.ticket[PROBABILITY], rewards[t, arm]
