"""What users hear about the ordinary mistakes in a rule or a loss of their own."""

import math
import runpy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import hedgerow as hr

FILE = """\
import math, typing
import numpy as np
import hedgerow as hr
def plain(x): return x
class State(typing.NamedTuple):
    w: np.ndarray
    def weigh(self, experts, out):
        out[0] = 1.0
        out[1] = 1.0
    def update(self, experts, feedback):
        pass
class Mine(hr.rules.Rule):
    def start(self, setting):
        return State(np.ones(2))
class Loss(typing.NamedTuple):
    def value(self, forecast, outcome):
        return abs(forecast - outcome)
    def slope(self, forecast, outcome):
        return 1.0
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("out[1] = 1.0", "out[1] = np.zeros(2)[0]", 9, "allocates.*scratch"),
        ("out[1] = 1.0", "out[:] = np.exp(-self.w)", 9, "allocates"),
        ("out[1] = 1.0", "out[1] = sum([x for x in out])", 9, "allocates"),
        ("out[1] = 1.0", "self.w *= 2", 9, "assigns to the field w"),
        ("out[1] = 1.0", "out[1] = plain(1)", 9, "calls plain.*inline"),
        ("out[1] = 1.0", "out[1] = rate", 9, "rate, which is not defined"),
        ("out[1] = 1.0", "out[1] = experts.priors[0]", 9, "priors, which Experts does not"),
        ("out[1] = 1.0", "out[out[0]] = 1", 9, "with a float"),
        ("out[1] = 1.0", "out[1] = math.exp(out)", 9, r"exp\(array"),
        ("out[1] = 1.0", "out[1] = np.clip(out[0], 0, 1)", 9, r"calls clip\(float"),
        ("out[1] = 1.0", "import os", 9, "cannot be compiled"),
        ("experts, out)", "out)", 7, r"takes \(self, out\), but is called with 3"),
        ("np.ones(2)", "[1.0, 1.0]", 13, r"not \[1.0, 1.0\]"),
        ("def update", "def learn", 7, "needs a method named update"),
        ("pass", "self.w[:] = feedback.losses * 2", 11, "allocates"),
        ("return 1.0", "1.0", 18, "slope must return one number"),
        ("abs(forecast - outcome)", "np.array([forecast]).sum()", 17, "allocates"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, right, wrong, line, words):
    (path := tmp_path / "mine.py").write_text(FILE.replace(right, wrong))
    mine = runpy.run_path(str(path))
    with pytest.raises(hr.InputError, match=words) as caught:
        hr.combine([[1, 3]], [1], mine["Mine"](), mine["Loss"]())
    message = str(caught.value)
    assert message.startswith(f"{path}, line {line}: ")
    assert "\n" not in message and len(message) < len(str(path)) + 300


PLAIN, NORMALISED, MASKED, POSITIVE_REGRET = range(4)


class State(NamedTuple):
    losses: np.ndarray
    regrets: np.ndarray
    way: int

    def weigh(self, experts, out):
        total = 0.0
        for k in range(len(out)):
            out[k] = math.exp(-self.losses[k]) * (experts.awake[k] if self.way == MASKED else 1)
            if self.way == POSITIVE_REGRET:
                out[k] = max(self.regrets[k], 0.0)
            total += out[k]
        for k in range(len(out)):
            out[k] /= total if self.way == NORMALISED else 1.0

    def update(self, experts, feedback):
        for k in range(len(self.losses)):
            self.losses[k] += feedback.losses[k]
            self.regrets[k] += feedback.regret(k)


@dataclass(frozen=True)
class Naive(hr.rules.Rule):
    way: int = PLAIN

    def start(self, setting):
        return State(np.zeros(setting.experts), np.zeros(setting.experts), self.way)


@pytest.mark.parametrize(
    ("way", "losses", "words"),
    [
        (PLAIN, [1, 0.5], "row 1382: .*underflowed"),  # exp(-691) < 1e-300
        (PLAIN, [2e4, 1e4], "row 1: .*underflowed"),
        (PLAIN, [2e4, 1e4, np.nan], "row 1: .*underflowed"),
        (MASKED, [2e4, 1e4], "row 1: .*underflowed"),
        (NORMALISED, [2e4, 1e4], "row 1: .*NaN"),
        (PLAIN, [-2e4, 0], "row 1: .*infinite"),
    ],
)
def test_lost_weights_are_an_error(way, losses, words):
    with pytest.raises(hr.InputError, match=words):
        hr.play([losses] * 2000, Naive(way))


def test_underflow_is_found_while_an_expert_has_retired():
    with pytest.raises(hr.InputError, match="underflowed"):
        hr.play([[1, 1, 1]] + [[1, 0.5, np.nan]] * 2000, Naive())


def test_underflow_is_found_in_a_stream_and_inside_a_stack():
    learner = hr.Learner(2, Naive())
    learner.update([2e4, 1e4])
    with pytest.raises(hr.InputError, match="underflowed"):
        learner.update([0, 0])
    with pytest.raises(hr.InputError, match="underflowed"):
        hr.play([[2e4, 1e4]] * 2, hr.rules.Stacked([Naive(), "mean"], top="mean"))


def test_the_prior_serves_whenever_no_expert_has_positive_regret():
    # Late outcomes: the first expert gets ahead, and then falls behind an earlier blend.
    advice = [[0, 4], [9, -9], [0, 4], [0, 4]]
    run = hr.combine(advice, [0] * 4, Naive(POSITIVE_REGRET), gradient=False, horizon=2)
    assert run.weights.tolist() == [[0.5, 0.5], [0.5, 0.5], [1, 0], [0.5, 0.5]]


@pytest.mark.parametrize("way", [PLAIN, MASKED])
def test_experts_without_weight_are_averaged_when_alone(way):
    run = hr.play([[0, 1e4, 2e4], [np.nan, 0, 1], [0, 0, 0]], Naive(way))
    assert run.weights[1:].tolist() == [[0, 0.5, 0.5], [1, 0, 0]]
