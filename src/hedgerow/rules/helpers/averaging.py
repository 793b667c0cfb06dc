"""From a rule's weights to the weighted mean of the awake experts."""

from typing import Any

import numpy as np

from hedgerow._engine import fma, fmax, fmin, inline
from hedgerow.rules.base import Experts

NO_WEIGHT = 1e-300


@inline
def weighted_mean(
    rule: Any, experts: Experts, advice: np.ndarray, base: np.ndarray, weights: np.ndarray
) -> float:
    """Leaves the rule's weights in `base`, and those played in `weights` unless it is empty.

    If the rule gives the awake no weight the prior is used, and failing that equal weights.
    """
    rule.weigh(experts, base)
    everyone = experts.all_awake()
    for attempt in range(3):
        total = mix = 0.0
        for k in range(len(advice)):
            awake = 1.0 if everyone else experts.awake[k]
            weight = base[k] * awake
            total += weight
            # Kept out of the sum: a chain of additions is quicker than one of fused operations.
            mix += fma(weight, advice[k] if awake > 0 else 0.0, 0.0)
        if total > NO_WEIGHT:
            break
        for k in range(len(advice)):
            base[k] = 1.0 if attempt else experts.prior[k]
    mean = mix / total
    if len(weights):
        share = 1 / total
        for k in range(len(weights)):
            weights[k] = base[k] * experts.awake[k] * share
    # Rounding must not leave the advice: if all experts say 100, so does the blend.
    return fmin(fmax(mean, experts.lowest()), experts.highest())


@inline
def charge_experts(
    loss: Any, experts: Experts, advice: np.ndarray, own: float, outcome: float, out: np.ndarray
) -> None:
    """Each expert's loss, and the learner's `own` as far as the expert was asleep."""
    for k in range(len(advice)):
        awake, value = experts.awake[k], loss.value(advice[k], outcome)
        partial = own + awake * (value - own) if awake > 0 else own
        out[k] = value if awake == 1 else partial
