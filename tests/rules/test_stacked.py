import json

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.forecasters.recipe import Recipe
from hedgerow.rules import Hedge, Stacked

# The lab's own stack, so that its compiled code is shared.
STACK = hr.lab.hedged_leader(200)


@pytest.mark.parametrize("sleeping", [False, True])
def test_it_equals_its_parts_played_one_after_the_other(sleeping):
    rng = np.random.default_rng(0)
    losses, awake = rng.random((200, 5)) ** rng.uniform(0.5, 2, 5), None
    if sleeping:
        losses[:, 1:3] = losses[:, 1:3].round()  # on the edge of the range
        awake = rng.choice([0, 0.3, 1], losses.shape)
        awake[:, 0], awake[:20, 4] = np.maximum(awake[:, 0], 0.3), 0
    members = [hr.play(losses, rule, awake=awake) for rule in STACK.members]
    top = hr.play(np.column_stack([run.predictions for run in members]), STACK.top)
    expected = sum(top.weights[:, [m]] * run.weights for m, run in enumerate(members))
    run = hr.play(losses, STACK, awake=awake)
    np.testing.assert_allclose(run.weights, expected, atol=1e-10)
    if sleeping:
        assert run.bound is None
    else:
        np.testing.assert_allclose(run.bound, top.bound + np.minimum(*[m.bound for m in members]))


def test_the_bound_holds_against_the_adversary():
    run = hr.play(hr.lab.adversary(STACK, 200), STACK)
    assert run.regret[-1] > 0
    assert (run.regret <= run.bound).all()


def test_a_round_that_one_part_refuses_teaches_no_other():
    learner = hr.Learner(2, STACK)
    learner.update([1, 0])
    before = learner.weights
    with pytest.raises(hr.InputError, match="loss_range"):
        learner.update([0, 5])
    np.testing.assert_array_equal(learner.weights, before)


def test_stacks_nest_and_pass_the_checks_of_every_rule():
    hr.check_rule(Stacked([Stacked(["mean", "mlpoly"], top="mean"), "mean"], top="mlpoly"))


def test_it_can_be_stored():
    stored = json.loads(json.dumps(Recipe(STACK, "square").to_json()))
    assert Recipe.from_json(stored).rule == STACK


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ("ftl", "two rules or more"),
        (["ftl"], "two rules or more"),
        (["ftl", "nonsense"], "'nonsense' cannot be stacked"),
        ([Hedge(), "median"], "Median cannot be stacked"),
    ],
)
def test_unusable_members_are_named(members, words):
    with pytest.raises(hr.InputError, match=words):
        hr.combine([[1, 2]], [1], Stacked(members))
