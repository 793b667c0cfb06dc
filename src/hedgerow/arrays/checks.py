"""The checks that every rule must pass, whoever wrote it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hedgerow import losses
from hedgerow._engine.driver import Outputs, Rounds, Schedule
from hedgerow.arrays.mixture import Mixture
from hedgerow.arrays.replay import Run, combine
from hedgerow.forecasters.bank import Bank
from hedgerow.forecasters.recipe import Recipe
from hedgerow.rules.base import Rule

_ROUNDS, _EXPERTS = 60, 5


class _Case(NamedTuple):
    options: dict[str, Any]
    advice: np.ndarray
    outcomes: np.ndarray

    def run(self, **more: Any) -> Run:
        return combine(self.advice, self.outcomes, **self.options, **more)

    def weights(self, **more: Any) -> np.ndarray:
        return np.asarray(self.run(**more).weights)


def check_rule(rule: str | Rule, loss: str | losses.Loss = "square", gradient: bool = True) -> None:
    """Raise AssertionError, naming the promise that is broken, unless the rule keeps them all.

    The advice lies between 0.25 and 0.75, or is labels where the loss needs them.
    """
    options = {"rule": rule, "loss": loss, "gradient": gradient}
    advice, outcomes = _data(losses.resolve(loss))
    sleepy = np.where(np.random.default_rng(1).random(advice.shape) < 0.25, np.nan, advice)
    sleepy[:, 0], sleepy[0] = advice[:, 0], advice[0]
    late = sleepy.copy()
    late[:20, -1] = np.nan
    for kind, values in {"all awake": advice, "some asleep": sleepy, "one late": late}.items():
        for check in _CHECKS:
            if not check(_Case(options, values.copy(), outcomes.copy())):
                raise AssertionError(f"{rule!r} breaks this, with {kind}: {check.__doc__}")


def _data(loss: Any) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    shape = (_ROUNDS, _EXPERTS)
    advice, outcomes = rng.uniform(0.25, 0.75, shape), rng.uniform(0.25, 0.75, _ROUNDS)
    if isinstance(loss, losses.Log | losses.Brier | losses.ZeroOne):
        outcomes = outcomes.round()
    if isinstance(loss, losses.ZeroOne):
        advice = advice.round()
        advice[:, 0] = outcomes  # Halving needs a perfect expert
    return advice, outcomes


def _same(a: Any, b: Any) -> bool:
    return np.array_equal(a, b, equal_nan=True)


def _close(a: Any, b: Any) -> bool:
    return np.allclose(a, b, rtol=1e-6, atol=1e-8)


def _is_valid(case: _Case) -> bool:
    """Forecasts and weights are finite, sleepers have no weight, and the input is not changed."""
    before = case.advice.copy()
    run = case.run()
    weights = np.asarray(run.weights)
    is_finite = np.isfinite(run.predictions).all() and np.isfinite(weights).all()
    return bool(is_finite and not weights[np.isnan(before)].any() and _same(before, case.advice))


def _is_convex(case: _Case) -> bool:
    """A rule that only weighs gives weights that are not negative and sum to one."""
    run = case.run()
    weights = np.asarray(run.weights)
    only_weighs = hasattr(getattr(run.state, "inner", None), "weigh")
    return not only_weighs or bool(weights.min() >= 0 and _close(weights.sum(axis=1), 1))


def _streams(case: _Case) -> bool:
    """Streaming equals replay bit for bit, with late outcomes too."""
    for lag in (1, 3):
        mixture, forecasts = Mixture(_EXPERTS, **case.options), []
        for t, row in enumerate(case.advice):
            forecasts.append(mixture.predict(row))
            if t >= lag - 1:
                mixture.update(case.outcomes[t - lag + 1])
        if not _same(forecasts, case.run(horizon=lag).predictions):
            return False
    return True


def _predicts_purely(case: _Case) -> bool:
    """A forecast whose outcome never comes changes no later weight."""
    doubled = np.repeat(case.outcomes, 2)
    doubled[::2] = np.nan
    twice = _Case(case.options, np.repeat(case.advice, 2, axis=0), doubled)
    return _close(twice.weights()[1::2], case.weights())


def _ignores_the_future(case: _Case) -> bool:
    """Later rounds change no earlier forecast."""
    shorter = _Case(case.options, case.advice[:30], np.append(case.outcomes[:29], np.nan))
    return _same(shorter.run().predictions, case.run().predictions[:30])


def _ignores_order(case: _Case) -> bool:
    """The order of the experts does not matter."""
    return _close(case._replace(advice=case.advice[:, ::-1]).weights()[:, ::-1], case.weights())


def _ignores_the_absent(case: _Case) -> bool:
    """An expert that is never awake changes nothing."""
    wider = case._replace(advice=np.insert(case.advice, 2, np.nan, axis=1))
    return _close(np.delete(wider.weights(), 2, axis=1), case.weights())


def _keeps_its_bound(case: _Case) -> bool:
    """The regret never exceeds a bound that the rule claims."""
    run = case.run()
    return run.bound is None or bool((run.regret <= run.bound + 1e-9).all())


def _play_lanes(bank: Bank, advice: np.ndarray, outcomes: np.ndarray, lanes: int) -> np.ndarray:
    rows = len(advice)
    weights, slots = np.empty(advice.shape), np.repeat(np.arange(lanes), rows // lanes)
    bank.run(
        Rounds(np.ascontiguousarray(advice), outcomes, slots, slots),
        Schedule(np.arange(lanes), np.arange(lanes + 1) * (2 * rows // lanes)),
        Outputs(np.empty(rows), np.empty((rows, bank.memo_size)), weights, np.empty(0)),
    )
    return weights


def _keeps_series_apart(case: _Case) -> bool:
    """One series of a panel does not affect the next, as it would through a shared array."""
    bank = Bank(Recipe(**case.options), np.ones(_EXPERTS)).grown(2, 2, 2)
    both = _play_lanes(bank, np.tile(case.advice, (2, 1)), np.tile(case.outcomes, 2), 2)
    return _same(both[:_ROUNDS], both[_ROUNDS:])


def _takes_a_new_column(case: _Case) -> bool:
    """Adding a column on an expert's first day equals having had it asleep from the start."""
    advice = case.advice.copy()
    advice[:20, -1] = np.nan
    bank = Bank(Recipe(**case.options), np.ones(_EXPERTS - 1)).grown(1, 1, 1)
    _play_lanes(bank, advice[:20, :-1], case.outcomes[:20], 1)
    bank = bank.with_experts(np.arange(_EXPERTS - 1), np.ones(_EXPERTS))
    later = _play_lanes(bank, advice[20:], case.outcomes[20:], 1)
    return _close(later, case._replace(advice=advice).weights()[20:])


_CHECKS: list[Callable[[_Case], bool]] = [
    _is_valid,
    _is_convex,
    _streams,
    _predicts_purely,
    _ignores_the_future,
    _ignores_order,
    _ignores_the_absent,
    _keeps_its_bound,
    _keeps_series_apart,
    _takes_a_new_column,
]
