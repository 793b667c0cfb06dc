"""Many independent learners of one recipe, stacked so that one call plays them all."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from hedgerow._engine.driver import Audit, Outputs, Rounds, Schedule, drive
from hedgerow._engine.state import HORIZON, SERIES, aligned, learned_arrays, map_arrays, stacked
from hedgerow.errors import InputError, RoundError
from hedgerow.forecasters.recipe import Recipe
from hedgerow.losses import Pinball

__all__ = ["Bank", "Recipe"]


class Bank:
    """The learned state of every lane, as named arrays whose first axis is the slot."""

    def __init__(self, recipe: Recipe, prior: Any) -> None:
        self.recipe = recipe
        self.prior = np.array(prior, np.float64)
        self._template = recipe.start(self.prior)
        learned = learned_arrays(self._template)
        self._fresh = {name: array for name, array, _ in learned}
        self._scopes = {name: scope for name, _, scope in learned}
        self._stacks = {name: fresh[None][:0] for name, fresh in self._fresh.items()}

    @property
    def forecaster(self) -> Any:
        """One learner's state before its first round."""
        return self._template.forecaster

    @property
    def memo_size(self) -> int:
        """How many numbers stay with a pending row."""
        return getattr(self.forecaster, "memo_size", 0)

    @property
    def uses_series(self) -> bool:
        return SERIES in self._scopes.values()

    @property
    def uses_horizons(self) -> bool:
        return HORIZON in self._scopes.values()

    def grown(self, lanes: int, series: int, horizons: int) -> Self:
        """A copy with fresh state appended, up to these numbers of slots."""
        stacks = {}
        for name, old in self._stacks.items():
            size = max(len(old), (lanes, series, horizons)[self._scopes[name]])
            stacks[name] = aligned((size, *old.shape[1:]), old.dtype)
            if len(old):
                stacks[name][: len(old)] = old
            stacks[name][len(old) :] = self._fresh[name]
        return self._holding(stacks)

    def with_experts(self, old_positions: Any, prior: Any) -> Self:
        """A copy with more columns, in which old column i stands at `old_positions[i]`."""
        wider = type(self)(self.recipe, prior)
        stacks = {}
        for name, old in self._stacks.items():
            stacks[name] = new = np.repeat(wider._fresh[name][None], len(old), axis=0)
            places = []
            for before, after in zip(old.shape, new.shape, strict=True):
                if before != after and (before, after) != (len(self.prior), len(wider.prior)):
                    raise InputError(
                        f"This rule cannot take a new expert: its state {name!r} has an axis that "
                        "grows with the experts but is not one entry per expert."
                    )
                places.append(np.arange(before) if before == after else old_positions)
            new[np.ix_(*places)] = old
        return wider._holding(stacks)

    def arrays(self) -> dict[str, np.ndarray]:
        """The learned state, not copied."""
        return dict(self._stacks)

    def restored(self, arrays: dict[str, np.ndarray]) -> Self:
        """A bank of this recipe that holds what `arrays()` gave."""
        shapes = {name: (array.shape[1:], array.dtype) for name, array in arrays.items()}
        if shapes != {name: (fresh.shape, fresh.dtype) for name, fresh in self._fresh.items()} or (
            len({(self._scopes[name], len(array)) for name, array in arrays.items()})
            != len(set(self._scopes.values()))
        ):
            raise InputError("The stored state does not fit its rule: it is damaged.")
        return self._holding({name: np.array(arrays[name], order="C") for name in self._fresh})

    def state(self, lane: int = 0) -> Any:
        """A copy of one lane's forecaster, to look at."""

        def pick(array: np.ndarray, name: str, scope: int) -> np.ndarray:
            return (self._stacks[name][lane] if name in self._stacks else array).copy()

        return map_arrays(pick, self._template).forecaster

    def bind(
        self,
        rounds: Rounds,
        schedule: Schedule,
        outputs: Outputs,
        audit: Audit,
        cursor: np.ndarray,
        quantiles: np.ndarray | None = None,
    ) -> Callable[[], None]:
        """The driver with these arguments fixed. It checks no index: callers own the buffers."""
        model = stacked(self._template, self._stacks)
        if quantiles is not None:
            model = model._replace(loss=Pinball(np.ascontiguousarray(quantiles, np.float64)))  # type: ignore[arg-type]
        return drive.bind(model, rounds, schedule, outputs, audit, cursor)

    def run(
        self,
        rounds: Rounds,
        schedule: Schedule,
        outputs: Outputs,
        quantiles: np.ndarray | None = None,
        audit: Audit = Audit(),  # noqa: B008  # immutable
    ) -> None:
        """Play the schedule, learning in place. Threads may run disjoint lanes at once."""
        cursor = np.zeros(1, np.int64)
        try:
            self.bind(rounds, schedule, outputs, audit, cursor, quantiles)()
        except InputError as error:
            raise RoundError(str(error), int(cursor[0])) from None

    def _holding(self, stacks: dict[str, np.ndarray]) -> Self:
        bank = copy.copy(self)
        bank._stacks = stacks
        return bank
