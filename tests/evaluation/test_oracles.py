import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from hedgerow.errors import InputError
from hedgerow.evaluation import oracles, solvers
from hedgerow.losses import Pinball

BLENDS = [oracles.best_convex, oracles.best_linear]
LOSSES = ["square", "absolute", Pinball(0.9)]


def waves():
    """The input on which R's opera 1.2.2 gave the numbers below."""
    t, k = np.arange(1.0, 301)[:, None], np.arange(1.0, 6)
    y = 10 + np.sin(t / 8) + 0.3 * np.sin(t * t / 7)
    return y + (k - 3) / 4 + 0.4 * k * np.sin(t * t * k / 11 + k), y[:, 0]


def test_values_equal_operas():
    x, y = waves()
    assert oracles.best_expert(x, y).loss == pytest.approx(0.326683666019668, rel=1e-9)
    assert oracles.best_convex(x, y).loss == pytest.approx(0.123414771242261, rel=1e-9)
    assert oracles.best_linear(x, y).loss == pytest.approx(0.0609506791103115, rel=1e-9)
    shifting = [oracles.best_sequence(x, y, switches=m).loss for m in (0, 1, 5, 20)]
    expected = [0.326683666019668, 0.32421858920112, 0.280700681009805, 0.24307389374745]
    assert shifting == pytest.approx(expected, rel=1e-9)


def textbook_quantile_regression(x, y, above, below, convex):
    rounds, experts = x.shape
    rows, targets = np.hstack([x, np.eye(rounds), -np.eye(rounds)]), y
    if convex:
        rows, targets = np.vstack([rows, np.arange(rows.shape[1]) < experts]), np.append(y, 1)
    costs = np.concatenate([np.zeros(experts), above * np.ones(rounds), below * np.ones(rounds)])
    bounds = [(0 if convex else None, None)] * experts + [(0, None)] * (2 * rounds)
    return linprog(costs, A_eq=rows, b_eq=targets, bounds=bounds).fun / rounds


@pytest.mark.parametrize("oracle", BLENDS)
def test_piecewise_linear_losses_reach_the_primal_optimum(oracle):
    x, y = waves()
    cases = [("absolute", 1, 1), (Pinball(0.9), 0.9, 0.1), ("percentage", 1 / y, 1 / y)]
    for loss, above, below in cases:
        expected = textbook_quantile_regression(x, y, above, below, oracle is oracles.best_convex)
        found = oracle(x, y, loss)
        assert found.loss == pytest.approx(expected, rel=1e-8)
        np.testing.assert_allclose(found.predictions, x @ found.weights)


@pytest.mark.parametrize("level", [0.5, 0.95])
@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("oracle", BLENDS)
def test_a_long_program_has_the_optimum_of_all_its_rows(oracle, counts, level, monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.gamma(0.5, 2, 20_000)
    x = y[:, None] * rng.lognormal(0, [0.3, 0.5, 1], (len(y), 3))
    x, y = (x.round(), y.round()) if counts else (x, y)  # with many ties
    sizes, solve = [], solvers._solve
    monkeypatch.setattr(solvers, "_solve", lambda x, *rest: sizes.append(len(x)) or solve(x, *rest))
    found = oracle(x, y, Pinball(level)).loss
    assert counts or max(sizes) < len(y) / 3
    monkeypatch.setattr(solvers, "_LONG", 10**9)
    assert found == pytest.approx(oracle(x, y, Pinball(level)).loss, rel=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("oracle", BLENDS)
def test_weights_do_not_depend_on_the_unit(oracle, loss):
    x, y = waves()
    weights = oracle(x, y, loss).weights
    for unit in (1e-8, 1e8):
        np.testing.assert_allclose(oracle(x * unit, y * unit, loss).weights, weights, atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_data_far_from_zero(loss):
    x, y = waves()
    near, far = oracles.best_convex(x, y, loss), oracles.best_convex(x + 1e9, y + 1e9, loss)
    np.testing.assert_allclose(far.weights, near.weights, atol=1e-5)
    further = oracles.best_linear(x + 1e6, y + 1e6, loss).loss
    assert oracles.best_linear(x + 1e9, y + 1e9, loss).loss == pytest.approx(further, rel=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("oracle", BLENDS)
def test_redundant_experts_change_nothing(oracle, loss):
    x, y = waves()
    plain = oracle(x, y, loss)
    copied = oracle(np.column_stack([x, x[:, 1], np.full(len(y), np.nan)]), y, loss)
    half = plain.weights[1] / 2
    np.testing.assert_allclose(copied.weights[[1, 5, 6]], [half, half, 0], atol=1e-9)
    with_mean = oracle(np.column_stack([x, x.mean(axis=1)]), y, loss)
    assert [copied.loss, with_mean.loss] == pytest.approx([plain.loss] * 2, rel=1e-8)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("oracle", BLENDS)
def test_a_wild_expert_does_no_harm(oracle, loss):
    x, y = waves()
    without = oracle(x[:, 1:], y, loss).loss
    x[7, 0] = 1e12
    assert 0.95 * without < oracle(x, y, loss).loss <= without * (1 + 1e-8)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("oracle", BLENDS)
def test_problems_with_a_perfect_answer(oracle, loss):
    y = np.arange(6.0)
    wide = y[:, None] + np.random.default_rng(0).normal(size=(6, 200))
    for x in (np.column_stack([y + 1, y - 3]), np.column_stack([y + 1, y]), y[:, None], wide):
        assert oracle(x, y, loss).loss == pytest.approx(0, abs=1e-8)
    assert oracle(np.zeros((6, 3)), np.zeros(6), loss).loss == 0


@pytest.mark.parametrize("seed", range(10))
def test_best_sequence_equals_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 4, (7, 3)).astype(float)
    x[np.arange(7), rng.integers(0, 3, 7)] += np.where(rng.random(7) < 0.5, np.nan, 0)
    paths = np.array(list(itertools.product(range(3), repeat=7)))
    costs, changes = x[np.arange(7), paths].mean(axis=1), (np.diff(paths) != 0).sum(axis=1)
    for switches in (0, 1, 2, 3, 10**9):
        legal = costs[(changes <= switches) & ~np.isnan(costs)]
        if len(legal) == 0:
            with pytest.raises(InputError, match="allow more switches"):
                oracles.best_sequence(x, np.zeros(7), "absolute", switches=switches)
            continue
        found = oracles.best_sequence(x, np.zeros(7), "absolute", switches=switches)
        assert found.loss == pytest.approx(legal.min())
        assert np.count_nonzero(np.diff(found.followed)) <= switches
        np.testing.assert_array_equal(found.predictions, x[np.arange(7), found.followed])


def test_the_plain_mean_stands_in_for_sleepers_and_empty_rounds_are_skipped():
    x, y = waves()
    x[::3, 1] = x[:50, 4] = np.nan
    filled = np.where(np.isnan(x), np.nanmean(x, axis=1, keepdims=True), x)
    x[0] = y[1] = np.nan
    before = x.copy()
    for oracle in BLENDS:
        found = oracle(x, y)
        assert found.loss == pytest.approx(oracle(filled[2:], y[2:]).loss)
        assert np.flatnonzero(np.isnan(found.predictions)).tolist() == [0, 1]
    assert oracles.best_sequence(x, y, switches=2).followed[:2].tolist() == [-1, -1]
    np.testing.assert_array_equal(x, before)


def test_a_lucky_visitor_is_not_the_best_expert():
    x, y = waves()
    visitor = np.where(np.arange(300) < 3, y, np.nan)
    assert oracles.best_expert(np.column_stack([x, visitor]), y).weights.argmax() == 0


def test_bad_input_is_named():
    x, y = waves()
    with pytest.raises(InputError, match="switches is -1"):
        oracles.best_sequence(x, y, switches=-1)
    with pytest.raises(InputError, match="best_convex needs square"):
        oracles.best_convex(x.round(), y.round(), "zero_one")
    with pytest.raises(InputError, match="no round has"):
        oracles.best_expert(x, y * np.nan)
    with pytest.raises(InputError, match="299"):
        oracles.best_expert(x, y[1:])
    with pytest.raises(InputError, match="17"):
        oracles.best_convex(x, np.where(np.arange(300) == 17, 0, y), "percentage")
    x[23, 2] = np.inf
    with pytest.raises(InputError, match="23"):
        oracles.best_linear(x, y)


def test_labels_may_be_text():
    advice, outcomes = [["spam", "ham"]] * 4, ["spam", "ham", "ham", None]
    best = oracles.best_expert(advice, outcomes, "zero_one")
    assert best.predictions.tolist() == ["ham", "ham", "ham", None]
    assert best.loss == pytest.approx(1 / 3)
    assert oracles.best_sequence(advice, outcomes, "zero_one", switches=1).loss == 0
