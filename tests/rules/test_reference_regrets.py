"""Hedge and its relatives against the regrets of an independent implementation."""

from collections import Counter
from functools import partial

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.rules import FixedShare, Hedge, MLPoly, RandomizedWeightedMajority
from tests.reference import classic
from tests.reference.regret_values import CASES, TOLERANCE, assert_regret, cases_of, losses

RULES = {
    "ftl": "ftl",
    "hedge_eta_1": Hedge(eta=1.0),
    "hedge_eta_0.25": Hedge(eta=0.25),
    "hedge_anytime": "hedge",
    "small_loss": "small_loss",
    "variance_cbms": "variance",
    "rwm_eps_0.5": RandomizedWeightedMajority(epsilon=0.5),
    "rwm_doubling": "rwm",
    "adahedge": "adahedge",
    "flipflop": "flipflop",
    "llr": "llr",
    "ml_poly": MLPoly(loss_range=(0, 1)),
    "fixed_share": FixedShare(eta=1.0, alpha=1 / 16),
}


@pytest.mark.parametrize(("name", "case"), [(name, c) for name in RULES for c in cases_of(name)])
def test_regret(name, case):
    run = hr.play(losses(case), RULES[name])
    assert_regret(run.regret, case, name)
    assert (run.regret <= run.bound + 1e-9).all()


@pytest.mark.parametrize("case", cases_of("hedge_safe"))
def test_safe_hedge(case):
    run = hr.play(losses(case), Hedge(rounds=len(losses(case))))
    assert_regret(run.regret, case, "hedge_safe")


@pytest.mark.parametrize("case", cases_of("delayed_hedge"))
def test_delayed_hedge(case):
    assert_regret(hr.play(losses(case), Hedge(eta=0.5), horizon=3).regret, case, "delayed_hedge")


@pytest.mark.parametrize("case", CASES)
def test_llr_state(case):
    table, expected, log = losses(case), CASES[case]["llr_state"], []
    classic.play(partial(classic.llr, log=log), table)
    slots, rates = zip(*log[: len(table)], strict=True)
    assert list(slots[:16]) == expected["first_slots"]
    assert Counter(map(str, slots)) == expected["rounds_per_slot"]
    run = hr.play(table, "llr")
    np.testing.assert_allclose(run.rate, rates, rtol=1e-7)
    assert run.state.inner.inner.gap[0] == pytest.approx(expected["gap_ah"], abs=TOLERANCE)
    # A round's budget is set as soon as the round before it ends.
    budget = hr.play(table[:-1], "llr").state.inner.inner.budget[0]
    assert budget == pytest.approx(expected["budget"], abs=TOLERANCE)


def test_fixed_share_equals_opera():
    t, k = np.ogrid[1:301, 1:6]
    y = 10 + np.sin(t / 8) + 0.3 * np.sin(t * t / 7)
    advice = y + (k - 3) / 4 + 0.4 * k * np.sin(t * t * k / 11 + k)
    forecasts = hr.combine(advice, y[:, 0], FixedShare(eta=0.1, alpha=0.01)).predictions
    expected = [10.320307540222, 10.8365522027984, 11.2775976484385, 10.2130058847304]
    expected += [9.98424431149955, 9.94761292017221]
    np.testing.assert_allclose(forecasts[[1, 2, 9, 50, 99, 299]], expected, rtol=1e-9)
    assert np.mean((forecasts - y[:, 0]) ** 2) == pytest.approx(0.129903046213121, rel=1e-9)
