"""The methods that the driver calls and that a rule or a loss may leave out."""

import math
from typing import Any

import numpy as np

from hedgerow._engine.calls import optional_method
from hedgerow._engine.experts import Experts


@optional_method
def admit(self: Any, experts: Experts) -> None:
    """Called when `experts.joined` have just appeared, before they are first weighed."""


@optional_method
def bound(self: Any, experts: Experts) -> float:
    """The proven bound on the regret so far; NaN where there is none."""
    return math.nan


@optional_method
def rate(self: Any, experts: Experts) -> float:
    """The learning rate of the next round; NaN for a rule without a single one."""
    return math.nan


@optional_method
def accept(self: Any, outcome: float) -> None:
    """A loss raises InputError here for an outcome on which it is undefined."""


@optional_method
def accept_advice(self: Any, lowest: float, highest: float) -> None:
    """A loss raises InputError here for a round's range of advice on which it is undefined."""


@optional_method
def charge(self: Any, loss: Any, forecast: float, memo: np.ndarray, outcome: float) -> float:
    """The loss that counts towards regret, after `learn`. A randomised rule gives its mean."""
    return loss.value(forecast, outcome)
