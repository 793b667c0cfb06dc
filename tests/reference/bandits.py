"""The bandits' probabilities, written from the formulas."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax


class Exp4:
    """Exp3-IX is the case in which expert k always advises arm k."""

    def __init__(self, experts):
        self.totals = np.zeros(experts)

    def probabilities(self, t, advice):
        self.eta = np.sqrt(np.log(len(advice)) / (advice.shape[1] * t))
        return softmax(-self.eta * self.totals) @ advice

    def estimate(self, arm, probability, advice):
        return advice[:, arm] / (probability + self.eta / 2)


class Tsallis:
    def __init__(self, arms):
        self.totals = np.zeros(arms)

    def probabilities(self, t, advice):
        eta, least = 2 / np.sqrt(t), self.totals.min()

        def weights(x):
            return 4 / (eta * (self.totals - x)) ** 2

        return weights(brentq(lambda x: weights(x).sum() - 1, least - 1e9, least - 1e-9))

    def estimate(self, arm, probability, advice):
        return advice[:, arm] / probability
