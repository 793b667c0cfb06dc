from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import hedgerow as hr

NEGATIVE, IMPURE, POSITIONAL, COUNTS_COLUMNS, BOASTS = range(1, 6)


class State(NamedTuple):
    credit: np.ndarray
    fault: int

    def weigh(self, experts, out):
        for k in range(len(out)):
            out[k] = 1 + self.credit[k]
            if self.fault == NEGATIVE and self.credit[k] == 0:
                out[k] = -0.01
            if self.fault == IMPURE:
                self.credit[k] *= 0.9
            if self.fault == POSITIONAL:
                out[k] += k
            if self.fault == COUNTS_COLUMNS:
                out[k] += len(out)

    def update(self, experts, feedback):
        for k in range(len(self.credit)):
            self.credit[k] = max(self.credit[k] + feedback.regret(k), 0.0)

    def bound(self, experts):
        return -100.0 if self.fault == BOASTS else np.nan


@dataclass(frozen=True)
class Faulty(hr.rules.Rule):
    fault: int = 0
    leaks: bool = False

    def start(self, setting):
        credit = np.zeros(setting.experts)
        return State(hr.rules.shared(credit) if self.leaks else credit, self.fault)


def test_a_sound_rule_passes():
    assert hr.check_rule(Faulty()) is None


@pytest.mark.parametrize(
    ("rule", "promise"),
    [
        (Faulty(NEGATIVE), "not negative"),
        (Faulty(IMPURE), "never comes"),
        (Faulty(POSITIONAL), "order"),
        (Faulty(COUNTS_COLUMNS), "never awake"),
        (Faulty(BOASTS), "bound"),
        (Faulty(leaks=True), "Streaming|panel"),
    ],
)
def test_each_fault_is_caught(rule, promise):
    with pytest.raises(AssertionError, match=promise):
        hr.check_rule(rule)
