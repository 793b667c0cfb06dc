import dataclasses
from datetime import date

import numpy as np
import pytest

import hedgerow as hr

RNG = np.random.default_rng(0)
ADVICE, OUTCOMES = RNG.random((20, 3)), RNG.random(20)


@pytest.mark.parametrize("rule", ["mlpoly", hr.rules.Hedge(eta=0.5)])
def test_a_mixture_goes_on_after_every_load_with_its_pending_rounds(rule, tmp_path):
    mixture, path, predictions = hr.Mixture(3, rule, prior=[1, 2, 3]), tmp_path / "mixture", []
    for t, advice in enumerate(ADVICE):
        if t >= 3:
            mixture.update(OUTCOMES[t - 3])
        predictions.append(mixture.predict(advice))
        mixture.save(path)
        saved, mixture = mixture, hr.Mixture.load(path)
        for name in ("pending", "rounds", "regret", "bound", "weights"):
            np.testing.assert_equal(getattr(mixture, name), getattr(saved, name))
    run = hr.combine(ADVICE, OUTCOMES, rule, prior=[1, 2, 3], horizon=3)
    assert predictions == run.predictions.tolist()


def test_a_learner_goes_on_after_every_load(tmp_path):
    learner, run = hr.Learner(3, "adahedge"), hr.play(ADVICE, "adahedge")
    for losses, weights in zip(ADVICE, run.weights, strict=True):
        assert learner.weights.tolist() == weights.tolist()
        learner.update(losses)
        learner.save(tmp_path / "learner")
        learner = hr.Learner.load(tmp_path / "learner")
    assert (learner.regret, learner.bound) == (run.regret[-1], run.bound[-1])


@pytest.mark.parametrize("labels", [("ham", "spam"), (False, True)])
def test_labels_are_kept(labels, tmp_path):
    mixture = hr.Mixture(2, "weighted_majority", "zero_one")
    mixture.predict(list(labels))
    mixture.save(tmp_path / "votes")
    mixture = hr.Mixture.load(tmp_path / "votes")
    mixture.update(labels[1])
    assert repr(mixture.predict(list(labels))) == repr(labels[1])


def test_a_label_that_is_not_plain_data_is_refused(tmp_path):
    mixture = hr.Mixture(1, "weighted_majority", "zero_one")
    mixture.predict([date(2024, 1, 1)])
    with pytest.raises(hr.InputError, match="not plain data"):
        mixture.save(tmp_path / "votes")
    assert not list(tmp_path.iterdir())


@dataclasses.dataclass(frozen=True)
class MyHedge(hr.rules.Hedge):
    pass


def test_wrong_damaged_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "saved"
    hr.Mixture(3, MyHedge(eta=0.5)).save(path)
    with pytest.raises(hr.InputError, match=r"custom=\[MyHedge\]"):
        hr.Mixture.load(path)
    assert hr.Mixture.load(path, custom=[MyHedge]).predict([1, 2, 3]) == pytest.approx(2)
    with pytest.raises(hr.InputError, match="holds a Mixture, not a Learner"):
        hr.Learner.load(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(hr.InputError, match="damaged"):
        hr.Mixture.load(path)
