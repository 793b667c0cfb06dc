"""Plain NumPy twins of Hedge's relatives and of the voting rules, written from the formulas.

A twin is a generator that takes the prior, yields weights, and is sent each round's losses.
"""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np


def play(twin, losses, prior=None, awake=None):
    """The weights of every round. A sleeper is charged the learner's loss."""
    prior = np.ones(losses.shape[1]) if prior is None else np.asarray(prior, float)
    learner = twin(prior / prior.sum())
    base, played = next(learner), []
    for row, confidence in zip(
        losses, np.ones(losses.shape) if awake is None else awake, strict=True
    ):
        weights = base * confidence / (base @ confidence)
        played.append(weights)
        base = learner.send(confidence * row + (1 - confidence) * (weights @ row))
    return np.array(played)


def exponential(prior, totals, eta):
    behind = totals - totals.min()
    weights = prior * (behind == 0 if eta == math.inf else np.exp(-eta * behind))
    return weights / weights.sum()


def mixability_gap(prior, totals, eta, row):
    before, excess = totals - totals.min(), row - row.min()
    after = before + excess
    mix = after.min()
    if eta < math.inf:
        mix -= (
            math.log(prior @ np.exp(-eta * (after - mix)) / (prior @ np.exp(-eta * before))) / eta
        )
    return max(0.0, exponential(prior, totals, eta) @ excess - mix)


def adahedge_rate(prior, gap):
    return math.log(len(prior)) / gap if gap > 0 else math.inf


def hedge(prior, eta=None, rounds=None):
    k, totals = math.log(len(prior)), np.zeros(len(prior))
    for t in itertools.count(1):
        safe = math.sqrt(8 * k / rounds) if rounds else 2 * math.sqrt(k / t)
        totals += yield exponential(prior, totals, safe if eta is None else eta)


def adahedge(prior):
    totals, gap = np.zeros(len(prior)), 0.0
    while True:
        eta = adahedge_rate(prior, gap)
        row = yield exponential(prior, totals, eta)
        gap += mixability_gap(prior, totals, eta, row)
        totals += row


def mlpoly(prior, floor=None):
    regrets, squares, largest, weights = np.zeros(len(prior)), np.zeros(len(prior)), 0.0, prior
    while True:
        row = yield weights
        r = weights @ row - row
        regrets, squares, largest = regrets + r, squares + r**2, max(largest, (r**2).max())
        weights = prior * regrets.clip(0) / (squares + (floor or largest))
        weights /= weights.sum()


def boa(prior):
    corrected, squares, weights = np.zeros(len(prior)), np.zeros(len(prior)), prior
    while True:
        row = yield weights
        r = weights @ row - row
        squares += r**2
        eta = 1 / np.sqrt(2.2 * squares)
        corrected += r - eta * r**2
        weights = prior * eta * np.exp(eta * corrected)
        weights /= weights.sum()


def small_loss(prior, best_loss=None):
    k, totals = math.log(len(prior)), np.zeros(len(prior))
    while True:
        if best_loss is not None:
            eta = math.log(1 + math.sqrt(2 * k / best_loss))
        else:
            eta = -math.log(1 - min(0.25, math.sqrt(2 * k / max(totals.min(), 1e-300))))
        totals += yield exponential(prior, totals, eta)


def variance(prior):
    k, totals, spread = math.log(len(prior)), np.zeros(len(prior)), 0.0
    while True:
        eta = min(1, math.sqrt(2 * (2**0.5 - 1) / (math.e - 2) * k / max(spread, 1e-300)))
        weights = exponential(prior, totals, eta)
        row = yield weights
        spread += weights @ (row - weights @ row) ** 2
        totals += row


def rwm(prior, epsilon, until=math.inf):
    totals, logarithms = np.zeros(len(prior)), np.zeros(len(prior))
    while totals.min() < until:
        row = yield exponential(prior, -logarithms, 1)
        logarithms += np.log1p(-epsilon * row)
        totals += row


def rwm_doubling(prior):
    k = math.log(len(prior))
    for epoch in itertools.count():
        guess = 4 * k * 2**epoch
        yield from rwm(prior, math.sqrt(k / guess), guess)


def flipflop(prior, phi=2.37, alpha=1.243):
    totals, flip, flop = np.zeros(len(prior)), 0.0, 0.0
    while True:
        while not flip > phi / alpha * flop:
            row = yield exponential(prior, totals, math.inf)
            flip += mixability_gap(prior, totals, math.inf, row)
            totals += row
        while not flop > alpha * flip:
            eta = adahedge_rate(prior, flop)
            row = yield exponential(prior, totals, eta)
            flop += mixability_gap(prior, totals, eta, row)
            totals += row


def llr(prior, pi_ah=0.2, pi_inf=0.5, log=None):
    """Searches the whole grid in every round. `log` gets (slot, rate); slot 0 is AdaHedge's."""
    k, steps = math.log(len(prior)), np.arange(100)
    rates = np.r_[math.inf, (1 + 1 / math.log2(len(prior))) ** -steps[:-1]]
    shares = np.r_[pi_inf, (1 - pi_inf) * -np.diff(1 / np.log(math.e + steps / k))]
    totals, gaps, budget = np.zeros(len(prior)), np.zeros(1 + len(rates)), 0.0
    while True:
        floor = adahedge_rate(prior, gaps[0])
        active = rates >= floor
        if gaps[0] / pi_ah > budget and (gaps[1:] / shares > budget)[active].all():
            budget = (1 + math.sqrt(pi_ah)) * gaps[0] / pi_ah
        first = int(np.argmin(gaps[1:] / shares > budget))
        slot, eta = (first + 1, rates[first]) if active[first] else (0, floor)
        if log is not None:
            log.append((slot, eta))
        row = yield exponential(prior, totals, eta)
        gaps[slot] += mixability_gap(prior, totals, eta, row)
        totals += row


def fixed_share(prior, eta=None, alpha=None):
    weights, gap, rate = prior, 0.0, math.inf if eta is None else eta
    for t in itertools.count(1):
        row = yield weights
        gap += mixability_gap(weights, np.zeros(len(prior)), rate, row)
        share = 1 / (t + 1) if alpha is None else alpha
        weights = (1 - share) * exponential(weights, row, rate) + share * prior
        if eta is None and gap > 1e-15:
            rate = min(rate, math.log(len(prior) * (t + 1)) / gap)


def plurality(labels, weights, tie):
    votes = Counter()
    for label, weight in zip(labels, weights, strict=True):
        votes[label] += weight
    return tie(label for label in votes if votes[label] == max(votes.values()))


def iterated_halving(advice, outcomes):
    """Also Halving, as long as one expert is perfect."""
    alive, issued = np.ones(advice.shape[1], int), []
    for row, outcome in zip(advice, outcomes, strict=True):
        issued.append(plurality(row, alive, min))
        alive = alive * (row == outcome)
        alive = alive if alive.any() else alive + 1
    return issued


def weighted_majority(advice, outcomes, penalty=Fraction(1, 2)):
    """In exact arithmetic."""
    weights, issued = np.ones(advice.shape[1], object), []
    for row, outcome in zip(advice, outcomes, strict=True):
        issued.append(plurality(row, weights, max))
        weights[row != outcome] *= penalty.numerator
        weights[row == outcome] *= penalty.denominator
    return issued
