"""Labels through the array interfaces: their codes, and the draw."""

import enum
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.arrays.labels import Labels
from hedgerow.forecasters.draw import KEPT_LABELS
from hedgerow.forecasters.recipe import Recipe

NAMES = np.array(["ant", "bee", "cat"], object)
Colour = enum.Enum("Colour", "RED GREEN")


def combine(advice, outcomes, rule="adahedge", **options):
    return hr.combine(advice, outcomes, rule, "zero_one", **options)


def guesses(classes=3, experts=5, rounds=200):
    rng = np.random.default_rng(0)
    outcomes = rng.integers(0, classes, rounds)
    knows = rng.random((rounds, experts)) < np.linspace(0.1, 0.2, experts)
    return np.where(knows, outcomes[:, None], rng.integers(0, classes, knows.shape)), outcomes


@pytest.mark.parametrize(
    "pair",
    [(0, 1), (False, True), (0.5, -2.5), ("é", "ham"), (2**60, 2**60 + 1), (b"a", b"b"), Colour],
)
def test_labels_come_back_as_they_went_in(pair):
    wrong, right = pair
    issued = combine([[wrong, right]] * 2, [right] * 2).predictions.tolist()[1]
    mixture = hr.Mixture(2, "adahedge", "zero_one")
    mixture.predict([wrong, right])
    mixture.update(right)
    for label in (issued, mixture.predict([wrong, right])):
        assert label == right
        assert type(label) is type(right)


@pytest.mark.parametrize(
    "table", [np.array, pd.DataFrame, lambda rows: pl.DataFrame(rows, orient="row")]
)
def test_text_is_read_from_arrays_and_frames(table):
    advice, outcomes = guesses()
    run = combine(table(NAMES[advice].tolist()), pd.Series(NAMES[outcomes]))
    assert (run.predictions == NAMES[combine(advice, outcomes).predictions]).all()


@pytest.mark.parametrize("gap", [None, np.nan, "", pd.NA])
def test_a_gap_is_asleep_or_unknown(gap):
    run = combine([[gap, "a"], [gap, gap], ["b", "b"], ["b", "b"]], ["b", "b", gap, "a"])
    assert run.predictions.tolist() == ["a", None, "b", "b"]
    assert run.mistakes.tolist() == run.expected_mistakes.tolist() == [1, 1, 1, 2]


def test_a_masked_label_is_asleep():
    advice = np.ma.array([["a", "b"]], mask=[[True, False]])
    assert combine(advice, ["a"]).weights.tolist() == [[0, 1]]


def test_a_code_depends_on_its_label_alone():
    labels, words = Labels(), [f"class {n}" for n in range(2000)]
    codes = labels.encode(words, "advice")
    assert (Labels().encode(["other", *words[::-1]], "advice")[:0:-1] == codes).all()
    assert Labels.from_json(labels.to_json()).decode(codes).tolist() == words


def test_bad_labels_are_refused():
    with pytest.raises(hr.InputError, match="partly text and partly numbers"):
        combine([["0", "1"]], [1])
    with pytest.raises(hr.InputError, match="equal length"):
        combine([["a", "b"], ["a"]], ["a", "b"])
    with pytest.raises(hr.InputError, match="infinite"):
        combine([[np.inf, 1]], [1])
    with pytest.raises(hr.InputError, match="seed"):
        combine([[0, 1]], [1], seed=-1)


def test_a_refused_outcome_can_be_given_again():
    mixture = hr.Mixture(2, "adahedge", "zero_one")
    mixture.predict(["0", "1"])
    with pytest.raises(hr.InputError, match="partly text"):
        mixture.update(1)
    mixture.update("1")
    assert mixture.predict(["0", "1"]) == "1"


def test_labels_are_never_averaged():
    with pytest.raises(hr.InputError, match="never averaged"):
        combine([[0, 2]], [1], "median")
    with pytest.raises(hr.InputError, match="no intervals"):
        Recipe("adahedge", "zero_one", levels=(80,)).start(np.ones(2))


def test_auto_is_adahedge():
    assert (combine(*guesses(), "auto").predictions == combine(*guesses()).predictions).all()


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize("rule", ["adahedge", "mlpoly"])
def test_a_draw_learns_as_if_it_played_the_mistakes(rule, horizon):
    advice, outcomes = guesses(classes=KEPT_LABELS, experts=30)
    awake = np.random.default_rng(1).choice([0, 0.5, 1], advice.shape)
    awake[0] = 1
    run = combine(advice, outcomes, rule, horizon=horizon, awake=awake)
    played = hr.play(advice != outcomes[:, None], rule, horizon=horizon, awake=awake)
    np.testing.assert_allclose(run.weights, played.weights, atol=1e-9)
    np.testing.assert_allclose(run.expected_mistakes, played.predictions.cumsum())
    np.testing.assert_allclose(run.regret, played.regret, atol=1e-9)
    assert (run.mistakes == (run.predictions != outcomes).cumsum()).all()
    assert ((run.predictions[:, None] == advice) & (run.weights > 0)).any(axis=1).all()


def test_expected_mistakes_are_exact_with_more_labels_than_are_kept():
    advice, outcomes = guesses(classes=4 * KEPT_LABELS, experts=60)
    run = combine(advice, outcomes)
    expected = (run.weights * (advice != outcomes[:, None])).sum(axis=1).cumsum()
    np.testing.assert_allclose(run.expected_mistakes, expected)
    assert (run.regret <= run.bound + 1e-9).all()


def test_draws_follow_the_weights_and_are_independent():
    rounds, chances = 40_000, np.array([0.1, 0.0, 0.6, 0.3])
    advice, unknown = np.tile(np.arange(4), (rounds, 1)), np.full(rounds, np.nan)
    first, second = (combine(advice, unknown, prior=chances, seed=s).predictions for s in (0, 1))
    for other in (second, np.roll(first, 1)):
        pairs = np.bincount(4 * first + other, minlength=16) / rounds
        np.testing.assert_allclose(pairs, np.outer(chances, chances).ravel(), atol=0.01)
    assert 1 not in first


def test_the_seed_changes_no_weight():
    first, second = (combine(*guesses(), seed=seed) for seed in (0, 1))
    assert (first.weights == second.weights).all()
    assert (first.predictions != second.predictions).any()


@pytest.mark.parametrize("rule", ["adahedge", "weighted_majority"])
def test_streaming_equals_replay_with_late_outcomes_and_a_pickle(rule):
    advice, outcomes = (NAMES[codes] for codes in guesses())
    advice[::3, 1], advice[100:, 2] = None, "newt"
    mixture, issued = hr.Mixture(5, rule, "zero_one", seed=7), []
    for t, row in enumerate(advice):
        issued.append(mixture.predict(list(row)))
        if t >= 2:
            mixture.update(outcomes[t - 2])
        if t == 50:
            mixture = pickle.loads(pickle.dumps(mixture))
    assert issued == combine(advice, outcomes, rule, horizon=3, seed=7).predictions.tolist()


def test_a_draw_passes_the_generic_checks():
    hr.check_rule("adahedge", loss="zero_one")
