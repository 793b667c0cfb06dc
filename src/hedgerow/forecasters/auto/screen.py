"""Sends an expert to sleep for a round in which its advice is wild."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._engine import FAR, fmax, fmin, scratch
from hedgerow.rules.base import Experts
from hedgerow.rules.median import select

_WILD = 10.0
_ABSURD = 1000.0  # times the forecast itself, where nothing else gives a scale


class Screen(NamedTuple):
    """Wild is ten times further from the centre than half the experts, and than any outcome was."""

    awake: np.ndarray
    extremes: np.ndarray
    distances: np.ndarray
    spare: np.ndarray

    def trusted(self, experts: Experts) -> Experts:
        """The experts, as the last call to `keep` left them."""
        return experts.with_round(self.awake, self.extremes)

    def beside(self, roster: Experts) -> Experts:
        """A roster with the range of the trusted advice, by which rounding noise is judged."""
        return roster.with_round(roster.awake, self.extremes)

    def limit(self, experts: Experts, advice: np.ndarray, centre: float, record: float) -> float:
        """How far from `centre` advice may be without being wild."""
        limit = _WILD * record
        if fmax(experts.highest() - centre, centre - experts.lowest()) > limit:
            limit = fmax(limit, _WILD * self.median_distance(experts, advice, centre))
            if limit == 0:
                limit = _ABSURD * abs(centre)
        return limit

    def keep(self, experts: Experts, advice: np.ndarray, centre: float, limit: float) -> bool:
        """Say whether anyone was left out: for advice beyond `limit`, or for a prior of 0."""
        lowest, highest = math.inf, -math.inf
        for least_prior in (0.0, -1.0):
            dropped = 0.0
            for k in range(len(advice)):
                x, awake = advice[k], experts.awake[k]
                stays = (awake > 0) & (abs(x - centre) <= limit) & (experts.prior[k] > least_prior)
                self.awake[k] = awake if stays else 0.0
                dropped += 0.0 if stays else awake
                lowest = fmin(lowest, x if stays else FAR)
                highest = fmax(highest, x if stays else -FAR)
            if lowest <= highest:
                break
        self.extremes[0], self.extremes[1] = lowest, highest
        return dropped > 0

    def median_distance(self, experts: Experts, advice: np.ndarray, centre: float) -> float:
        size = 0
        for k in range(len(advice)):
            self.distances[size] = abs(advice[k] - centre)
            size += experts.awake[k] > 0
        return select(self.distances, self.spare, size, (size - 1) >> 1)


def screen(experts: int) -> Screen:
    return Screen(scratch(experts), scratch(3), scratch(experts), scratch(experts))
