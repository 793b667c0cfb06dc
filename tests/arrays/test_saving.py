import dataclasses
from datetime import date

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.forecasters.recipe import resolve_rule
from scripts.make_fixture import FIXTURES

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


@pytest.mark.parametrize("rule", ["adahedge", "auto"])
def test_a_mixture_whose_rule_has_changed_keeps_its_pending_rounds(
    rule, tmp_path, monkeypatch, caplog
):
    old, path = hr.Mixture(3, rule), tmp_path / "mixture"
    for advice, outcome in zip(ADVICE[:10], OUTCOMES, strict=False):
        old.predict(advice)
        old.update(outcome)
    old.predict([0.25, 0.35, 0.45])
    old.save(path)
    kind = type(resolve_rule(rule))
    monkeypatch.setattr(kind, "state_version", kind.state_version + 1)
    mixture, fresh = hr.Mixture.load(path), hr.Mixture(3, rule)
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert (mixture.pending, mixture.rounds, mixture.regret) == ([10], 11, old.regret)
    np.testing.assert_array_equal(mixture.weights, old.weights)
    fresh.predict([0.25, 0.35, 0.45])
    slot = mixture._pending[10]
    np.testing.assert_array_equal(*(m._stream.buffers["memos"][slot] for m in (mixture, fresh)))
    assert mixture.predict(ADVICE[10]) == fresh.predict(ADVICE[10])
    for each in (mixture, old):
        each.update(0.3)
    assert mixture.regret == old.regret  # the forecast that was issued is the one that is charged
    assert mixture.bound is None

    mixture.save(path)
    assert hr.Mixture.load(path).predict(ADVICE[11]) == mixture.predict(ADVICE[11])
    assert len(caplog.records) == 1
    monkeypatch.undo()
    with pytest.raises(hr.InputError, match="Upgrade"):
        hr.Mixture.load(path)


def test_a_learner_of_format_1_whose_rule_has_changed_starts_afresh(monkeypatch, caplog):
    path = FIXTURES / "format-1" / "learner.npz"
    old = hr.Learner.load(path)
    monkeypatch.setattr(hr.rules.AdaHedge, "state_version", 2)
    learner = hr.Learner.load(path)
    assert "learner.npz was saved by an earlier version" in caplog.text
    assert learner.regret == old.regret != 0
    for losses, weights in zip(ADVICE, hr.play(ADVICE, "adahedge").weights, strict=True):
        assert learner.weights.tolist() == weights.tolist()
        learner.update(losses)
        assert learner.bound is None


def test_a_bandit_whose_policy_has_changed_keeps_its_pending_rounds(monkeypatch, caplog):
    path = FIXTURES / "format-1" / "TsallisINF.npz"
    old = hr.bandits.Bandit.load(path)
    monkeypatch.setattr(hr.bandits.TsallisINF, "state_version", 2)
    bandit = hr.bandits.Bandit.load(path)
    assert len(caplog.records) == 1
    assert (bandit.rounds, bandit.pending) == (old.rounds, [old.rounds - 1])
    assert old.weights != pytest.approx([1 / 3] * 3)
    assert bandit.weights == pytest.approx([1 / 3] * 3)
