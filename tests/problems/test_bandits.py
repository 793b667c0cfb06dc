import copy
import pickle

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.arrays.archive import read_archive, write_archive
from hedgerow.problems.bandits import Bandit, Exp3IX, Exp4, TsallisINF
from tests.reference import bandits as twins

ARMS, EXPERTS = 4, 6
KINDS = [Exp3IX, TsallisINF, Exp4]
PLAIN = [Exp3IX, TsallisINF]


def make(kind, **options):
    return kind(ARMS, EXPERTS, **options) if kind is Exp4 else kind(ARMS, **options)


def advice_for(kind, rounds):
    """The arguments of `choose` in each round."""
    advice = np.random.default_rng(0).dirichlet(np.full(ARMS, 0.3), (rounds, EXPERTS))
    return [(row,) if kind is Exp4 else () for row in advice]


def weights(bandit, given):
    return bandit.weigh(*given) if given else bandit.weights


@pytest.mark.parametrize("backlog", [0, 5])
@pytest.mark.parametrize("kind", KINDS)
def test_probabilities_equal_the_twin_with_rewards_in_any_order(kind, backlog):
    bandit, rng, waiting = make(kind, reward_range=(-2, 8)), np.random.default_rng(1), {}
    twin = {Exp3IX: twins.Exp4(ARMS), TsallisINF: twins.Tsallis(ARMS), Exp4: twins.Exp4(EXPERTS)}
    twin = twin[kind]
    for t, given in enumerate(advice_for(kind, 200)):
        advice = given[0] if given else np.eye(ARMS)
        expected = twin.probabilities(t + 1, advice)
        if t % 3 == 0:
            np.testing.assert_allclose(weights(bandit, given), expected, rtol=1e-7)
        arm = bandit.choose(*given)
        waiting[t] = rng.random() * (arm + 1) / ARMS, twin.estimate(arm, expected[arm], advice)
        while len(waiting) > backlog * rng.random():
            round = rng.choice(list(waiting)) if t % 2 else None
            loss, estimate = waiting.pop(min(waiting) if round is None else round)
            bandit.update(8 - 10 * loss, round)
            twin.totals += loss * estimate
        assert bandit.probability == pytest.approx(expected[arm], rel=1e-7)
        assert (bandit.pending, bandit.rounds) == (list(waiting), t + 1)


@pytest.mark.parametrize("kind", KINDS)
def test_replay_equals_streaming_and_a_look_changes_nothing(kind):
    rewards, given = np.random.default_rng(2).random((300, ARMS)), advice_for(kind, 300)
    pulls = make(kind, seed=3).replay(rewards, *map(np.array, zip(*given, strict=True)))
    bandit = make(kind, seed=3)
    for t, arm in enumerate(pulls.arms):
        weights(bandit, given[t])
        assert bandit.choose(*given[t]) == arm
        # Tsallis-INF solves for its weights to 1e-10, and each kernel rounds in its own way.
        within = 1e-9 if kind is TsallisINF else 1e-12
        assert bandit.probability == pytest.approx(pulls.probabilities[t], rel=within)
        bandit.update(rewards[t, arm])
    rivals = [g[0] @ row if g else row for g, row in zip(given, rewards, strict=True)]
    assert pulls.regret[-1] == pytest.approx(np.sum(rivals, axis=0).max() - pulls.rewards.sum())


def test_advice_by_arm_equals_advice_by_probabilities():
    rng = np.random.default_rng(4)
    rewards, advice = rng.random((700, 40)), rng.integers(0, 40, (700, 25))
    named = Exp4(40, 25).replay(rewards, advice)
    spelled = Exp4(40, 25).replay(rewards, np.eye(40)[advice])
    np.testing.assert_array_equal([named.arms, named.regret], [spelled.arms, spelled.regret])


def test_draws_follow_the_probabilities_and_the_seed():
    advice = np.tile([0.5, 0, 0.125, 0.375], (40_000, 1, 1))
    one, same, other, fresh = (
        Exp4(4, 1, seed=seed).replay(np.ones((40_000, 4)), advice).arms for seed in (1, 1, 2, None)
    )
    np.testing.assert_allclose(np.bincount(one) / 40_000, advice[0, 0], atol=0.008)
    assert 1 not in one
    assert (one == same).all()
    for unrelated in (other, fresh, np.roll(one, 1)):
        assert (one == unrelated).mean() == pytest.approx((advice[0, 0] ** 2).sum(), abs=0.02)


def scenario(name, seed, rounds=20_000):
    means = np.tile(np.r_[0.8, np.full(ARMS - 1, 0.4)], (rounds, 1))
    if name == "switch":
        means[: rounds // 5] = np.r_[0.0, 1.0, np.full(ARMS - 2, 0.4)]
    return np.random.default_rng(seed).random(means.shape) < means


@pytest.mark.parametrize("name", ["steady", "switch"])
@pytest.mark.parametrize("kind", PLAIN)
def test_mean_regret_is_within_the_bound(kind, name):
    regret = np.mean([kind(ARMS, seed=s).replay(scenario(name, s)).regret for s in range(20)], 0)
    t = np.arange(1, len(regret) + 1)
    bound = 3 * np.sqrt(ARMS * t * np.log(ARMS)) if kind is Exp3IX else 4 * np.sqrt(ARMS * t) + 1
    assert (regret <= bound).all()
    assert kind(ARMS, reward_range=(1, 3)).bound(len(t)) == pytest.approx(2 * bound[-1])
    assert bound[-1] < 0.06 * len(t)  # far below what uniform play loses


def test_tsallis_regret_grows_like_a_logarithm_on_steady_arms():
    runs = [TsallisINF(ARMS, seed=s).replay(scenario("steady", s, 100_000)) for s in range(10)]
    wrong = np.mean([(run.arms != 0).cumsum() for run in runs], axis=0)
    assert wrong[-1] < 4 * wrong[999]  # a square root would grow tenfold


def test_exp4_follows_an_expert_who_beats_every_arm():
    regrets = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        advice = rng.integers(0, ARMS, (5000, 30))
        rewards = rng.random((5000, ARMS)) < 0.2 + 0.7 * np.eye(ARMS)[advice[:, 7]]
        bandit = Exp4(ARMS, 30, seed=seed)
        pulls = bandit.replay(rewards, advice)
        regrets.append(pulls.regret[-1])
        assert bandit.trust[7] > 0.95  # implicit exploration leaves the others a little
        assert pulls.rewards.sum() > 2 * rewards.sum(axis=0).max()
    assert np.mean(regrets) <= bandit.bound(5000) == 3 * np.sqrt(ARMS * 5000 * np.log(30))


@pytest.mark.parametrize("latest_is_pending", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_saved_and_copied_bandits_go_on_alike_and_apart(kind, latest_is_pending, tmp_path):
    bandit, given = make(kind, seed=None, reward_range=(0, 3)), advice_for(kind, 60)
    for row in given[:30]:
        bandit.update(bandit.choose(*row))
    for row in given[: 3 * latest_is_pending]:
        bandit.choose(*row)
    bandit.save(tmp_path / "state")
    copies = [kind.load(tmp_path / "state"), Bandit.load(tmp_path / "state"), copy.copy(bandit)]
    copies += [copy.deepcopy(bandit), pickle.loads(pickle.dumps(bandit))]

    def go_on(player):
        history = []
        for row in given[30:]:
            history.append((player.choose(*row), player.probability, player.pending))
            player.update(history[-1][0])
        return history

    expected = go_on(bandit)
    assert all(go_on(other) == expected for other in copies)


def test_a_wrong_or_damaged_file_is_refused(tmp_path):
    path = tmp_path / "state"
    Exp3IX(ARMS).save(path)
    with pytest.raises(hr.InputError, match="holds Exp3IX"):
        TsallisINF.load(path)
    header, arrays = read_archive(path, "bandit")
    for name, wrong in [("weights", np.zeros(1)), ("ticket", np.full(3, 99.0))]:
        write_archive(path, "bandit", header, arrays | {name: wrong})
        with pytest.raises(hr.InputError, match="damaged"):
            Exp3IX.load(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(hr.InputError, match="damaged"):
        Exp3IX.load(path)


@pytest.mark.parametrize("choices", [1, 2])
@pytest.mark.parametrize("reward", [1.5, -0.1, np.nan, np.inf, "1", None, [1], np.ones(2)])
def test_a_bad_reward_is_refused_and_the_round_stays_pending(reward, choices):
    bandit = TsallisINF(ARMS)
    for _ in range(choices):
        bandit.choose()
    with pytest.raises(hr.InputError, match="from 0 to 1"):
        bandit.update(reward)
    assert bandit.pending == list(range(choices))


@pytest.mark.parametrize("reward", [0, False, np.False_, np.float32(0), np.int64(0), np.array(0.0)])
def test_any_number_is_a_reward(reward):
    bandit = TsallisINF(2)
    arm = bandit.choose()
    bandit.update(reward)
    assert bandit.weights[arm] < 0.2


def test_rounds_that_are_not_pending_are_refused():
    bandit = Exp3IX(ARMS)
    with pytest.raises(hr.InputError, match="call choose"):
        bandit.update(1)
    with pytest.raises(hr.InputError, match="call choose"):
        _ = bandit.probability
    for _ in range(3):
        bandit.choose()
    bandit.cancel(1)
    bandit.cancel()
    assert (bandit.pending, bandit.weights.tolist()) == ([2], [0.25] * 4)
    for round in (0, 1, 3):
        with pytest.raises(hr.InputError, match=f"Round {round} is not pending"):
            bandit.update(1, round)
    bandit.replay(np.ones((5, ARMS)))
    assert (bandit.pending, bandit.rounds) == ([2], 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Exp3IX(0), "arms is 0"),
        (lambda: Exp4(2, 0), "experts is 0"),
        (lambda: Exp3IX(2, seed=-1), "seed is -1"),
        (lambda: Exp3IX(2, reward_range=(1, 1)), "reward_range is"),
        (lambda: Exp3IX(2, reward_range=5), "reward_range is"),
        (lambda: Exp3IX(2).replay([[0, 1], [0, 2]]), r"rewards\[1, 1\] is 2.0"),
        (lambda: Exp3IX(2).replay([[0, 1, 0]]), "3 columns"),
        (lambda: Exp4(2, 2).choose([0, 2]), r"advice\[1\] must be an arm from 0 to 1"),
        (lambda: Exp4(2, 2).choose([[1, 0], [2, -1]]), r"advice\[1\]"),
        (lambda: Exp4(2, 2).choose([[np.nan, 1], [0, 1]]), r"advice\[0\]"),
        (lambda: Exp4(2, 2).choose([0, 1, 1]), "advice has the shape"),
        (lambda: Exp4(2, 2).replay([[0, 1]] * 2, [[0, 1], [0.5, 1]]), r"advice\[1, 0\]"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(hr.InputError, match=message):
        call()


@pytest.mark.parametrize("kind", PLAIN)
def test_a_single_arm_is_always_chosen(kind):
    pulls = kind(1).replay(np.zeros((5, 1)))
    assert (pulls.probabilities.tolist(), pulls.regret[-1]) == ([1] * 5, 0)
