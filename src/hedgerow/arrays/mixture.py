"""Combine forecasts as they arrive."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from hedgerow.arrays import saving
from hedgerow.arrays.inputs import prior_weights, whole_number
from hedgerow.arrays.labels import Labels
from hedgerow.arrays.stream import Stream
from hedgerow.errors import InputError
from hedgerow.forecasters.bank import Bank
from hedgerow.forecasters.recipe import Recipe
from hedgerow.losses import Loss, ZeroOne
from hedgerow.rules.base import Rule
from hedgerow.staging import Destination


class Mixture:
    """`combine`, one round at a time and equal to it bit for bit. Not for use by several threads.

    >>> mixture = Mixture(experts=2)
    >>> mixture.predict([1, 3])
    2.0
    >>> mixture.update(1)
    >>> mixture.predict([1, 3])
    1.0
    """

    def __init__(
        self,
        experts: int,
        rule: str | Rule = "mlpoly",
        loss: str | Loss = "square",
        gradient: bool = True,
        *,
        prior: Any = None,
        seed: int = 0,
    ) -> None:
        weights = prior_weights(prior, whole_number(experts, "experts"))
        recipe = Recipe(rule, loss, gradient, seed=seed)
        self._stream = Stream.fresh(Bank(recipe, weights))
        self._labels = Labels() if isinstance(recipe.loss, ZeroOne) else None
        self._pending: OrderedDict[int, int] = OrderedDict()  # round -> slot
        self._free = [0]
        self._latest = 0
        self._in_step = True
        self.rounds = 0
        """How many predictions have been made; also the number of the next one."""

    def predict(self, advice: Any, awake: Any = None) -> Any:
        """The combined forecast or label, pending until `update`. NaN advice is asleep."""
        labels = self._labels
        if labels is not None:
            advice = labels.encode(advice, "A round")
        if not self._free:
            self._free = list(range(len(self._pending), 2 * len(self._pending)))
            self._stream = self._stream.doubled()
        forecast = self._stream.issue(self._free[-1], advice, awake)
        if self._pending:
            self._in_step = False
        self._pending[self.rounds] = self._latest = self._free.pop()
        self.rounds += 1
        return forecast if labels is None else labels.decode(np.array([forecast])).item()

    def update(self, outcome: Any, round: int | None = None) -> None:
        """Learn the outcome of the oldest pending prediction, or of this `round`, counted from 0.

        A NaN outcome closes the round and teaches nothing.
        """
        pending = self._pending
        if round is None:
            if not pending:
                raise InputError("No prediction is pending; call predict before update.")
            round = next(iter(pending))
        elif round not in pending:
            raise InputError(f"Round {round!r} is not pending: it was learned, or not yet made.")
        if self._labels is not None:
            outcome = self._labels.encode_one(outcome, "the outcome")
        self._stream.learn(pending[round], outcome)
        self._free.append(pending.pop(round))

    @property
    def weights(self) -> np.ndarray:
        """The weights of the latest prediction; before any, the prior."""
        if not self.rounds:
            return self._stream.bank.prior / self._stream.bank.prior.sum()
        return self._stream.buffers["weights"][self._latest].copy()

    @property
    def pending(self) -> list[int]:
        """The rounds that wait for their outcome, oldest first."""
        return list(self._pending)

    @property
    def regret(self) -> float:
        """The total loss so far beyond the best expert's."""
        return self._stream.regret

    @property
    def bound(self) -> float | None:
        """The proven bound on `regret`; None where the theory does not cover the run."""
        return self._stream.bound() if self._in_step else None

    def save(self, path: Destination) -> None:
        """Write one file, with the pending rounds, that replaces `path` whole or not at all."""
        extra = {
            "labels": self._labels and self._labels.to_json(),
            "pending": list(self._pending.items()),
            "latest": self._latest,
            "in_step": self._in_step,
            "rounds": self.rounds,
        }
        saving.save_stream(path, "Mixture", self._stream, extra)

    @classmethod
    def load(cls, path: Destination, *, custom: Iterable[type] = ()) -> Self:
        """The saved mixture. A rule or loss of your own needs its class in `custom`."""
        mixture = cls.__new__(cls)
        mixture._stream, extra = saving.load_stream(path, "Mixture", custom)
        mixture._labels = extra["labels"] and Labels.from_json(extra["labels"])
        mixture._pending = OrderedDict(extra["pending"])
        slots = set(range(len(mixture._stream.buffers["advice"])))
        mixture._free = sorted(slots.difference(mixture._pending.values()))
        mixture._latest, mixture._in_step = extra["latest"], extra["in_step"]
        mixture.rounds = extra["rounds"]
        return mixture
