import copy

import numpy as np
import pytest

import hedgerow as hr
from tests.reference.games import best_deviation, value_by_linear_program

ROCK_PAPER_SCISSORS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
SHAPLEY = [np.roll(np.eye(3), 1, axis=1), np.roll(np.eye(3), 2, axis=1)]


def duality_gap(payoffs, row, column):
    return (payoffs @ column).max() - (row @ payoffs).min()


@pytest.mark.parametrize("tol", [1e-4, 1e-8])
@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (2, 2), (3, 50), (41, 7), (35, 33)])
def test_the_solution_agrees_with_a_linear_program(shape, tol):
    payoffs = np.random.default_rng(sum(shape)).uniform(-1, 1, shape)
    found = hr.games.solve(payoffs, tol=tol)
    for strategy in (found.row, found.column):
        assert strategy.min() >= 0
        assert strategy.sum() == pytest.approx(1, abs=1e-14)
    assert found.gap == pytest.approx(duality_gap(payoffs, found.row, found.column), abs=1e-14)
    assert found.gap <= tol
    assert abs(found.value - value_by_linear_program(payoffs)) <= found.gap / 2 + 1e-12


def test_a_large_game_takes_few_rounds():
    payoffs = np.random.default_rng(0).random((1000, 1000))
    found = hr.games.solve(payoffs, tol=1e-4)
    assert duality_gap(payoffs, found.row, found.column) <= 1e-4
    assert found.rounds < 500


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-200, 0), (1e40, 0), (1, 2.0**45)])
def test_the_default_tolerance_follows_the_payoffs(scale, shift):
    found = hr.games.solve(np.array([[3, -1], [-2, 1]]) * scale + shift)
    assert found.gap <= 5e-5 * scale
    np.testing.assert_allclose([found.row, found.column], [[3 / 7, 4 / 7], [2 / 7, 5 / 7]], 1e-4)


def test_single_precision_cannot_flatter_the_gap():
    rng = np.random.default_rng(3)
    for _ in range(300):
        payoffs = rng.random((4, 4))
        found = hr.games.solve(payoffs)
        assert duality_gap(payoffs, found.row, found.column) <= 1e-5 * np.ptp(payoffs)


def test_a_constant_game_and_a_saddle_point():
    assert hr.games.solve(np.full((3, 2), 7)).value == 7
    saddle = hr.games.solve([[4, 2, 3], [1, 0, 9]], tol=1e-9)
    assert (saddle.row.tolist(), saddle.column.tolist(), saddle.value) == ([1, 0], [0, 1, 0], 2)


@pytest.mark.parametrize(
    ("payoffs", "options", "message"),
    [
        ([[1, 2], [3]], {}, r"ragged: payoffs\[1\] has length 1"),
        ([[1, 2], [3, np.nan]], {}, r"payoffs\[1, 1\] is nan"),
        ([[1, np.inf]], {}, r"payoffs\[0, 1\] is inf"),
        ([[1, "x"]], {}, "table of numbers"),
        ([[1j]], {}, "table of numbers"),
        ([1, 2], {}, r"\(rows, columns\)"),
        ([[]], {}, "needs an action"),
        ([[1, 2]], {"tol": 0}, "tol is 0"),
        ([[1, 2]], {"tol": "small"}, "tol is 'small'"),
        ([[1, 2]], {"tol": 1e-20}, "lost in the rounding"),
        ([[1, 2]], {"max_rounds": 0}, "max_rounds is 0"),
        ([[3, -1], [-2, 1]], {"max_rounds": 3}, "After 3 rounds the gap is"),
    ],
)
def test_bad_input_is_refused(payoffs, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.games.solve(payoffs, **options)


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("shape", [None, (2, 2), (1, 3), (5, 4), (2, 3, 4)])
def test_no_deviation_gains_more_than_the_gap(shape, swap):
    rng = np.random.default_rng(4)
    payoffs = np.array(SHAPLEY) if shape is None else rng.normal(5, 3, (len(shape), *shape))
    found = (hr.games.correlated if swap else hr.games.coarse_correlated)(payoffs)
    assert found.distribution.min() >= 0
    assert found.distribution.sum() == pytest.approx(1)
    assert found.gap == pytest.approx(best_deviation(payoffs, found.distribution, swap), abs=1e-12)
    assert found.gap <= 1e-4 * np.ptp(payoffs)
    np.testing.assert_allclose(found.values, [(p * found.distribution).sum() for p in payoffs])


def test_swap_regret_rules_out_what_plain_regret_allows():
    payoffs = np.array(SHAPLEY) + np.random.default_rng(0).random((2, 3, 3)) / 10
    coarse, fine = hr.games.coarse_correlated(payoffs), hr.games.correlated(payoffs)
    assert best_deviation(payoffs, coarse.distribution, swap=True) > 0.01
    assert best_deviation(payoffs, fine.distribution, swap=True) < 2e-4


def test_equilibria_refuse_bad_input():
    with pytest.raises(hr.InputError, match="a table for each player"):
        hr.games.correlated(ROCK_PAPER_SCISSORS)
    with pytest.raises(hr.InputError, match=r"payoffs\[1\]\[1\] has length 1"):
        hr.games.correlated([[[1, 2], [3, 4]], [[1, 2], [3]]])
    with pytest.raises(hr.InputError, match="After 2 rounds"):
        hr.games.correlated([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], max_rounds=2)


def test_a_player_exploits_a_habit_and_keeps_its_books():
    player, won = hr.games.Player(10 * ROCK_PAPER_SCISSORS), 0.0
    moves = np.random.default_rng(5).choice(3, 1000, p=[0.5, 0.25, 0.25])
    for move in moves:
        won += 10 * player.strategy @ ROCK_PAPER_SCISSORS[:, move]
        player.update(move)
    assert player.total == pytest.approx(won)
    assert player.regret == pytest.approx(10 * ROCK_PAPER_SCISSORS[:, moves].sum(1).max() - won)
    assert player.regret <= player.bound
    assert player.total > 2000
    twin = copy.deepcopy(player)
    assert [player.choose() for _ in range(9)] == [twin.choose() for _ in range(9)]


def test_a_player_secures_the_value_against_best_replies():
    payoffs = np.random.default_rng(6).random((4, 5))
    player = hr.games.Player(payoffs, "rm_plus")
    for _ in range(1000):
        player.update((player.strategy @ payoffs).argmin())
    assert player.total >= 1000 * value_by_linear_program(payoffs) - player.bound


@pytest.mark.parametrize(
    ("rule", "promise"),
    [
        (hr.rules.OptimisticHedge(0.5), (2 * np.log(6 * 9) + 1) / 400),
        ("rm_plus", (np.sqrt(6) + np.sqrt(9)) / np.sqrt(400)),
    ],
)
def test_self_play_closes_the_gap_at_the_proven_rate(rule, promise):
    payoffs = np.random.default_rng(7).random((6, 9))
    row, column = hr.games.Player(payoffs, rule), hr.games.Player(-payoffs.T, rule)
    rows, columns = np.zeros(6), np.zeros(9)
    for _ in range(400):
        x, y = row.strategy, column.strategy
        row.update(y)
        column.update(x)
        rows, columns = rows + x / 400, columns + y / 400
    gap = duality_gap(payoffs, rows, columns)
    assert gap == pytest.approx((row.regret + column.regret) / 400)
    assert gap <= promise


@pytest.mark.parametrize("move", [3, -1, 0.5, "rock", None, [0.5, 0.5], [1, 1, 1], [2, -1, 0]])
def test_a_bad_move_is_refused_and_teaches_nothing(move):
    player = hr.games.Player(ROCK_PAPER_SCISSORS)
    with pytest.raises(hr.InputError, match="opponent's"):
        player.update(move)
    assert (player.rounds, player.total) == (0, 0)
