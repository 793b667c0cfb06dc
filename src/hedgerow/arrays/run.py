"""The record of a replay."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hedgerow.forecasters.bank import Bank


@dataclass(frozen=True)
class Run:
    """What `combine` and `play` return. Each array has a row per round."""

    predictions: np.ndarray
    """The combined forecasts, NaN where no expert was awake. From `play`: the learner's losses."""
    weights: np.ndarray | None
    """The weights that each round used; None with `keep_weights=False`."""
    offsets: np.ndarray | None
    """What each forecast adds to its weighted advice: 0 for a convex rule; None for labels."""
    regret: np.ndarray
    """The total loss so far beyond the best expert's, over the rounds in which it was awake."""
    bound: np.ndarray | None
    """The proven bound on `regret`; None where the theory does not cover the run."""
    rate: np.ndarray | None
    """The learning rate that each round played; None for a rule without a single one."""
    bank: Bank = field(repr=False)
    mistakes: np.ndarray | None = None
    """Under zero_one loss: how many of the labels issued so far were wrong."""
    expected_mistakes: np.ndarray | None = None
    """Their mean over the draws, to which `regret` and `bound` refer. A vote draws nothing."""

    @property
    def state(self) -> Any:
        """A copy of the rule's state after the last round."""
        return self.bank.state()
