"""A rule as text means the same wherever a rule is named."""

import math

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.forecasters.recipe import resolve_rule
from hedgerow.rules import OGD, FixedShare, Hedge, RegretMatchingPlus, Stacked
from tests.reference.pictures import panel


@pytest.mark.parametrize(
    ("spec", "rule"),
    [
        ("hedge:1", Hedge(eta=1)),
        ("hedge:eta=inf", Hedge(eta=math.inf)),
        ("hedge: eta = 1e-2, loss_range = (-1, 2)", Hedge(eta=0.01, loss_range=(-1, 2))),
        ("hedge:loss_range=[0,2],eta=None", Hedge(loss_range=(0, 2))),
        ("fixed_share:switches=3,rounds=100", FixedShare(switches=3, rounds=100)),
        ("rm_plus:predictive=True", RegretMatchingPlus(predictive=True)),
        ("ftrl", Hedge()),
        ("ftrl:eta=2", Hedge(eta=2)),
    ],
)
def test_text_gives_the_rule(spec, rule):
    assert resolve_rule(spec) == rule


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("hedge:speed=2", "parameters: eta, rounds, loss_range"),
        ("hedge:eta=fast", "needs a number where it has 'fast'"),
        ("hedge:eta=", "needs a number"),
        ("hedge:eta=1,eta=2", "eta twice"),
        ("hedge:eta=-1", "0 or more"),
        ("adahedge:1", "parameters: none"),
        ("hegde:eta=1", "is not a rule.*hedge.*ftrl"),
    ],
)
def test_a_bad_spec_is_explained(spec, words):
    with pytest.raises(hr.InputError, match=words):
        hr.play([[0, 1]], spec)


def test_ftrl_minimises_the_loss_so_far_plus_the_entropy_penalty():
    weights = hr.play([[1, 0.25], [0, 0]], "ftrl:eta=2").weights[1]
    p = np.linspace(1e-6, 1 - 1e-6, 100_001)
    objective = p + 0.25 * (1 - p) + (p * np.log(p) + (1 - p) * np.log(1 - p)) / 2
    assert weights[0] == pytest.approx(p[objective.argmin()], abs=1e-4)


def test_arrays_and_streams_take_a_spec():
    spec, second = "hedge:eta=1", 1 / (1 + math.exp(-1))
    learner, mixture = hr.Learner(2, spec), hr.Mixture(2, spec, gradient=False)
    learner.update([1, 0])
    mixture.predict([1, 0])
    mixture.update(0)
    found = [
        hr.play([[1, 0]] * 2, spec).weights[1, 1],
        hr.combine([[1, 0]] * 2, [0, 0], spec, gradient=False).weights[1, 1],
        learner.weights[1],
        mixture.predict([0, 1]),
    ]
    assert found == pytest.approx([second] * 4)
    assert Stacked([spec, "ftrl"], top=spec) == Stacked([Hedge(1), Hedge()], top=Hedge(1))


def test_a_table_takes_specs_and_stores_them(tmp_path):
    combiner = hr.Combiner("hedge:eta=0.5", "pinball:0.9")
    expected = hr.backtest(panel(), rule=Hedge(eta=0.5), loss=hr.losses.Pinball(0.9))
    assert combiner.run(panel()).forecasts.equals(expected.forecasts)
    combiner.save(tmp_path / "state")
    assert hr.Combiner.load(tmp_path / "state").settings == combiner.settings


def test_the_problems_take_a_spec():
    days = [[1, 2], [1, 0.5]]
    assert hr.portfolio.invest(days, "eg:eta=0").wealth[-1] == pytest.approx(1.125)
    learners = [hr.convex.Learner(hr.convex.Box([0], [1]), r) for r in ("ogd:0.25", OGD(0.25))]
    for learner in learners:
        learner.update([1])
    assert [learner.point[0] for learner in learners] == [0.25, 0.25]
