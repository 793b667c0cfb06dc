"""Which advice `auto` trusts: none that is far from the others, unless it has been proved right."""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._engine import FAR, choose, fmax, fmin, inline, scratch
from hedgerow.forecasters.auto.belief import DWARFED, Belief
from hedgerow.forecasters.auto.cells import HIGHEST, LOWEST, MEDIAN
from hedgerow.rules.base import Experts, Setting
from hedgerow.rules.median import Median, middle

# Advice is wild beyond all of these: times the median distance, the record, and the usual error.
_SCATTERS, _RECORDS, _ERRORS = 6.0, 2.0, 8.0
_ALIKE = 3.0  # the factor by which a lead may change from one round to the next


@inline
def _count(experts: Experts) -> int:
    count = 0
    for k in range(len(experts.awake)):
        count += experts.awake[k] > 0
    return count


@inline
def _nearest(experts: Experts, among: np.ndarray, advice: np.ndarray, target: float) -> float:
    """The advice of theirs that is nearest the `target`; the higher of two; or the target."""
    below, above = -FAR, FAR
    for k in range(len(advice)):
        x, is_heard = advice[k], (among[k] > 0) & (experts.awake[k] > 0) & (experts.prior[k] > 0)
        below = fmax(below, x if is_heard & (x <= target) else -FAR)
        above = fmin(above, x if is_heard & (x > target) else FAR)
    nearest = below if target - below < above - target else above
    return nearest if abs(nearest) < FAR else target


@inline
def _are_all_within(experts: Experts, low: float, high: float) -> bool:
    """And have a prior."""
    return (low <= experts.lowest()) & (experts.highest() <= high) & (experts.surprise() < math.inf)


class Screen(NamedTuple):
    """Experts who were left out and then proved right are `leaders`.

    They are followed for as long as they stay far from the others, since even a small weight on
    far-off advice is a large error. `wild` counts the rounds in which each expert was far off.
    """

    median: Any
    lead: np.ndarray  # how far they were from the others, or 0
    leaders: np.ndarray
    wild: np.ndarray
    awake: np.ndarray
    extremes: np.ndarray
    distances: np.ndarray

    def trust(
        self,
        belief: Belief,
        experts: Experts,
        advice: np.ndarray,
        error: float,
        memo: np.ndarray,
        weights: np.ndarray,
    ) -> Experts:
        """The experts without the wild ones. Notes their median, whose `weights` it fills."""
        voters, is_screened = experts, False
        while True:
            lower, upper = self.median.middle(voters, advice)
            memo[MEDIAN] = median = (lower + upper) / 2
            if is_screened:
                self.tally(belief, experts, advice, median)
                break
            low, high = self.band(belief, experts, advice, median, error)
            if _are_all_within(experts, low, high):
                break
            voters, is_screened = self.within(experts, advice, low, high), True
        self.median.spell_out(lower, upper, weights)
        memo[LOWEST], memo[HIGHEST] = voters.lowest(), voters.highest()
        return voters

    def band(
        self, belief: Belief, experts: Experts, advice: np.ndarray, median: float, error: float
    ) -> tuple[float, float]:
        """The range of advice that is trusted."""
        lowest, highest = experts.lowest(), experts.highest()
        dead = belief.dead(median, lowest, error)
        limit = fmax(_RECORDS * belief.record(), _ERRORS * error) if belief.is_on else math.inf
        span = fmax(highest - median, median - lowest) * (1 + (_count(experts) <= 2))
        if span <= limit and lowest >= dead and not self.lead[0]:
            return lowest, highest
        is_split = highest - lowest > 2 * limit and (
            abs(_nearest(experts, experts.awake, advice, median) - median) > limit
        )
        has_majority = _count(experts) > 2 and (belief.is_new() or not is_split)
        scatter = _SCATTERS * self.scatter(experts, advice, median) if has_majority else 0.0
        if self.lead[0]:
            centre = _nearest(experts, self.leaders, advice, median)  # One wild leader is none.
            gap = abs(centre - median)
            is_alike = 1 / _ALIKE < (centre - median) / self.lead[0] < _ALIKE
            if is_alike and gap > _ERRORS * error and gap > scatter / _ALIKE:
                self.lead[0] = centre - median
                return centre - gap / 2, centre + gap / 2
            self.lead[0] = 0.0
        if not has_majority:  # Of two camps, the one nearer the last outcome is trusted.
            median = _nearest(experts, experts.awake, advice, belief.last())
            dead = belief.dead(median, lowest, error)
            if belief.is_new():
                scatter = DWARFED * abs(median) if median else math.inf
        limit = fmax(limit, scatter) if limit > 0 or scatter > 0 else DWARFED * abs(median)
        return fmax(median - limit, dead), median + limit

    def scatter(self, experts: Experts, advice: np.ndarray, median: float) -> float:
        distances = self.distances
        for k in range(len(advice)):
            distances[k] = abs(advice[k] - median) if experts.awake[k] > 0 else math.nan
        return middle(distances, 0.75)[1]  # Distances are skewed.

    def within(self, experts: Experts, advice: np.ndarray, low: float, high: float) -> Experts:
        """Those with advice in this range and a prior. Failing that, any with such advice."""
        lowest, highest = math.inf, -math.inf
        for least_prior in (0.0, -1.0):
            for k in range(len(advice)):
                x, awake = advice[k], experts.awake[k]
                stays = (awake > 0) & (low <= x) & (x <= high) & (experts.prior[k] > least_prior)
                self.awake[k] = choose(stays, awake, 0.0)
                lowest = fmin(lowest, choose(stays, x, FAR))
                highest = fmax(highest, choose(stays, x, -FAR))
            if lowest <= highest:
                break
        self.extremes[0], self.extremes[1] = lowest, highest
        return experts.with_round(self.awake, self.extremes)

    def tally(self, belief: Belief, experts: Experts, advice: np.ndarray, median: float) -> None:
        for k in range(0 if belief.is_new() else len(advice)):
            is_out = (experts.awake[k] > 0) & (self.awake[k] == 0) & (experts.prior[k] > 0)
            self.wild[k] += is_out & (abs(advice[k] - median) > abs(median) / 2)

    def promote(
        self, experts: Experts, advice: np.ndarray, memo: np.ndarray, outcome: float, error: float
    ) -> bool:
        """Whether the outcome is a surprise that only experts who were left out foresaw."""
        miss, found = fmax(memo[LOWEST] - outcome, outcome - memo[HIGHEST]), False
        if not miss > _ERRORS * error > 0:
            followers = 0  # If it was the others who got this one right, the lead is over.
            is_near = _ALIKE * abs(outcome - memo[MEDIAN]) < abs(self.lead[0])
            for k in range(len(advice) if is_near else 0):
                is_trusted = (memo[LOWEST] <= advice[k]) & (advice[k] <= memo[HIGHEST])
                followers += is_trusted * (-1 if self.leaders[k] else 1)
            self.lead[0] *= followers <= 0
            return False
        for k in range(len(advice)):
            found |= (experts.awake[k] > 0) & (abs(advice[k] - outcome) < miss / 4)
        for k in range(len(advice) if found else 0):
            self.leaders[k] = (experts.awake[k] > 0) & (abs(advice[k] - outcome) < miss / 4)
            self.lead[0] = self.lead[0] or outcome - memo[MEDIAN]
        return found

    def retrust(
        self, experts: Experts, advice: np.ndarray, memo: np.ndarray, outcome: float
    ) -> Experts:
        """Those that were trusted, and any that came near the outcome."""
        miss = abs(outcome - memo[MEDIAN]) / 2
        low, high = fmin(memo[LOWEST], outcome - miss), fmax(memo[HIGHEST], outcome + miss)
        if _are_all_within(experts, low, high):
            return experts
        return self.within(experts, advice, low, high)


def screen(setting: Setting) -> Screen:
    size, median = setting.experts, Median().start(setting)
    work = scratch(size), scratch(3), scratch(size)
    return Screen(median, np.zeros(1), np.zeros(size), np.zeros(size), *work)
