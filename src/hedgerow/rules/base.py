"""What a rule is. A rule holds parameters; its `start` gives the state, which does the work."""

import abc
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from hedgerow._engine.experts import Experts

Range = tuple[float, float]
CATEGORY = 1e70  # the least code of a category, beyond any number that is accepted


@dataclass(frozen=True)
class Setting:
    """What a rule knows before the first round."""

    prior: np.ndarray
    """Sums to 1 over all columns. In a round, use `experts.prior`, which counts those seen."""
    loss: Any = None
    linearised: bool = False
    """Whether losses come from the gradient trick, and so are defined up to a shift."""
    loss_range: Range | None = None
    """The range to assume unless the rule is told one: [0, 1] for bare losses and labels."""
    seed: int = 0
    pooled: bool = False
    features: int = 0
    """How many numbers the per-row input `features` has. A code of a category is very large."""
    trusted: Any = 0.0
    """1 for each expert that `auto` follows from its first departure."""

    @property
    def experts(self) -> int:
        return len(self.prior)


class Feedback(NamedTuple):
    """One round's losses. A sleeping expert is charged the learner's own."""

    losses: np.ndarray
    own: float
    """The loss of the forecast that was issued."""
    noise: float
    """Two losses that differ by no more than this may differ by rounding alone."""

    def regret(self, k: int) -> float:
        """How much better expert k did than the learner; rounding noise counts as nothing."""
        regret = self.own - self.losses[k]
        return regret if abs(regret) > self.noise else 0.0


class Weigher(Protocol):
    """The state of a rule that turns losses into weights: a NamedTuple of arrays and numbers.

    Optional methods, each taking `experts`: `admit`, `bound` and `rate`.
    """

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        """Write finite, non-negative weights on any scale, leaving the state as it is.

        The caller multiplies them by `experts.awake`, and uses the prior if none is left. In a
        user's rule that starts with weight, no weight for anyone is an error: it has underflowed.
        """

    def update(self, experts: Experts, feedback: Feedback) -> None:
        """Learn one round, which may not be the round that was weighed last."""


class Forecaster(Protocol):
    """The state of a rule that needs the advice itself, such as the median or a regression.

    Optional: the methods of a Weigher, `charge`, and a property `memo_size` (else 0).
    """

    def predict(
        self, loss: Any, experts: Experts, advice: np.ndarray, weights: np.ndarray, memo: np.ndarray
    ) -> float:
        """Return the forecast. Fill `weights` (empty if unwanted), and `memo` for `learn`."""

    def learn(
        self,
        loss: Any,
        experts: Experts,
        advice: np.ndarray,
        forecast: float,
        memo: np.ndarray,
        outcome: float,
    ) -> None:
        """Learn the outcome of a forecast that was issued from this advice."""


class Rule(abc.ABC):
    """The base of every rule. Subclass it as a frozen dataclass of parameters."""

    state_version: ClassVar[int] = 1
    """Raise it when the state or the memo changes in shape, order or meaning."""

    @abc.abstractmethod
    def start(self, setting: Setting) -> Weigher | Forecaster:
        """The state of one learner before its first round."""
