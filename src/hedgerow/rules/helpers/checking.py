"""Refuse the weights of a user's rule once they have underflowed or overflowed.

No weight at all can also mean "use the prior", as in regret matching while no expert is ahead.
Such a rule has none in its first round either, and that tells the two apart.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import kernel
from hedgerow._engine.experts import nobody_yet
from hedgerow._engine.state import at, stacked
from hedgerow.errors import InputError
from hedgerow.rules.base import Experts, Rule, Setting
from hedgerow.rules.helpers.averaging import NO_WEIGHT


class NoCheck(NamedTuple):
    """For the built-in rules, which cannot underflow. It compiles to nothing."""

    def around(self, state: Any) -> Any:
        return state


NO_CHECK = NoCheck()


class Check(NamedTuple):
    starts_with_weight: bool

    def around(self, state: Any) -> Any:
        return Checked(state, self.starts_with_weight)


class Checked(NamedTuple):
    state: Any
    starts_with_weight: bool

    def weigh(self, experts: Experts, out: np.ndarray) -> None:
        total = self.total(experts, experts.awake, out)
        if total > NO_WEIGHT or (total == 0 and not self.starts_with_weight):
            return
        # The rule may have left out the sleepers itself, and they may hold all the weight.
        if self.total(experts, experts.seen, out) <= NO_WEIGHT:
            raise InputError(
                "your rule's weights have all underflowed to zero; keep their logarithms and "
                "subtract the largest before exp, or write experts.prior where you mean the prior"
            )
        for k in range(len(out)):
            out[k] = 0.0

    def total(self, experts: Experts, awake: np.ndarray, out: np.ndarray) -> float:
        """The weight of all the experts seen, if these are awake."""
        self.state.weigh(experts.with_round(awake, experts.extremes), out)
        total = 0.0
        for k in range(len(out)):
            out[k] = out[k] if experts.seen[k] > 0 else 0.0
            total += abs(out[k])
        if not total < math.inf:
            raise InputError(
                "your rule's weights are infinite or NaN, as after an overflow or 0 / 0; keep "
                "their logarithms and subtract the largest before exp, and do not normalise them"
            )
        return total


def check_for(rule: Rule, state: Any, setting: Setting) -> Check | NoCheck:
    """What to put `around` the fresh `state` of this rule whenever it weighs."""
    if type(rule).__module__.startswith("hedgerow."):
        return NO_CHECK
    ones = np.ones(setting.experts)
    copy = stacked((state, nobody_yet(ones)), {})
    try:
        first_round = _has_weight.bind(copy, ones, np.zeros(setting.experts))
    except TypeError as error:
        code = type(rule).start.__code__
        raise InputError(
            f"{code.co_filename}, line {code.co_firstlineno}: start returns a state that cannot "
            f"be used, as {error}."
        ) from None
    return Check(first_round())


@kernel
def _has_weight(stack: Any, ones: np.ndarray, out: np.ndarray) -> bool:
    state, experts = at(stack, 0, 0, 0, 0)
    experts.wake(ones, ones)
    if experts.enrol():
        state.admit(experts)
        state.weigh(experts, out)
    return out.sum() > 0
