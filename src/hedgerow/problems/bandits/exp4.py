"""Exp4: bandit feedback, with experts who advise on the arms."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import fmin, kernel
from hedgerow.arrays.inputs import numbers, whole_number
from hedgerow.errors import InputError
from hedgerow.problems.bandits.bandit import Bandit, Pulls
from hedgerow.problems.bandits.exp3ix import Estimator, estimator, regret_bound
from hedgerow.problems.bandits.steps import ARM, NOTES
from hedgerow.rules.base import Range


class Exp4(Bandit):
    """Draws from the weighted mean of N experts' advice, and charges each its part of the loss.

    After Auer, Cesa-Bianchi, Freund and Schapire (2002), with Neu's (2015) implicit exploration
    and eta = sqrt(ln N / (K t)). The expected regret to the best expert is at most
    3 sqrt(K T ln N), in units of the reward range. Advice is an arm for each expert, or a row of
    probabilities for each.

    >>> bandit = Exp4(arms=3, experts=2)
    >>> bandit.weigh([0, 2])
    array([0.5, 0. , 0.5])
    """

    def __init__(
        self, arms: int, experts: int, *, reward_range: Range = (0, 1), seed: int | None = 0
    ) -> None:
        self.experts = whole_number(experts, "experts")
        super().__init__(arms, self.experts, reward_range, seed)
        self._find_fault = _first_fault.bind(self._advice)

    def _policy(self) -> "Policy":
        return Policy(estimator(self.experts))

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | {"experts": self.experts}

    def bound(self, rounds: int) -> float:
        return (self._high - self._low) * regret_bound(rounds, self.arms, self.experts)

    def choose(self, advice: Any) -> int:
        """Draw an arm. The round stays pending until `update` or `cancel`."""
        self._listen(advice)
        return self._choose()

    def weigh(self, advice: Any) -> np.ndarray:
        """The probability of each arm in the next choice, given this advice."""
        self._listen(advice)
        return self._weigh()

    @property
    def trust(self) -> np.ndarray:
        """The weight of each expert in the next choice."""
        self.weigh(np.zeros(self.experts))
        core = self._desk.policy.estimator.core
        return core.weights / core.total_weight()

    def replay(self, rewards: Any, advice: Any) -> Pulls:
        """Choose and update for each row of `rewards` (rounds, arms) and of `advice`."""
        table = self._rewards(rewards)
        chances = self._as_chances(advice, (len(table), self.experts))
        _refuse(_first_fault(chances.reshape(-1, self.arms)), chances)
        return self._replay(table, chances, np.einsum("tek,tk->te", chances, table))

    def _listen(self, advice: Any) -> None:
        self._advice[...] = self._as_chances(advice, (self.experts,))
        _refuse(self._find_fault(), self._advice)

    def _as_chances(self, advice: Any, shape: tuple[int, ...]) -> np.ndarray:
        axes = "(rounds, experts" if len(shape) == 2 else "(experts"
        try:
            values = numbers(advice, "advice", f"{axes}, arms)")
        except InputError:
            values = numbers(advice, "advice", f"{axes})")
        if values.shape == shape:
            return (values[..., None] == np.arange(self.arms)).astype(np.float64)
        if values.shape != (*shape, self.arms):
            raise InputError(
                f"advice has the shape {values.shape}; it must be {shape} for an arm from each "
                f"expert, or {(*shape, self.arms)} for probabilities."
            )
        return values


def _refuse(row: int, chances: np.ndarray) -> None:
    if row >= 0:
        place = [int(index) for index in np.unravel_index(row, chances.shape[:-1])]
        raise InputError(
            f"advice{place} must be an arm from 0 to {chances.shape[-1] - 1}, "
            "or probabilities that sum to 1."
        )


@kernel
def _first_fault(rows: np.ndarray) -> int:
    """The first row that is no distribution, or -1."""
    for i in range(len(rows)):
        total = least = 0.0
        for k in range(rows.shape[1]):
            total += rows[i, k]
            least = fmin(least, rows[i, k] if rows[i, k] < 0 else 0.0)
        if least < 0 or not abs(total - 1) <= 1e-6:
            return i
    return -1


class Policy(NamedTuple):
    estimator: Estimator

    def weigh(self, round: float, advice: np.ndarray, weights: np.ndarray) -> float:
        self.estimator.reweigh(round, len(weights))
        for k in range(len(weights)):
            weights[k] = 0.0
        for expert in range(len(advice)):
            trust = self.estimator.core.weights[expert]
            for k in range(len(weights)):
                weights[k] += trust * advice[expert, k]
        total = 0.0
        for k in range(len(weights)):
            total += weights[k]
        return total

    def note(self, advice: np.ndarray, ticket: np.ndarray) -> None:
        arm, credit = int(ticket[ARM]), self.estimator.credit(ticket)
        for expert in range(len(advice)):
            ticket[NOTES + expert] = credit * advice[expert, arm]

    def learn(self, ticket: np.ndarray, loss: float) -> None:
        for expert in range(len(self.estimator.estimates)):
            self.estimator.estimates[expert] = loss * ticket[NOTES + expert]
        self.estimator.add()
