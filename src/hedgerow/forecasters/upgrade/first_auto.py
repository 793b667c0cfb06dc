"""`auto` of version 1. It had a fifth average, other juries, and one learner for a whole pool.

Each member keeps its coefficients. The juries and the guards are made from the members' losses.
"""

import numpy as np

from hedgerow import losses
from hedgerow._engine import shared
from hedgerow.forecasters.auto.averages import MEDIAN
from hedgerow.forecasters.auto.corrections import DRIFT, SERIES
from hedgerow.forecasters.auto.jury import MEMORY, PRIOR_LOSS
from hedgerow.forecasters.recipe import Recipe
from hedgerow.forecasters.tempered import usual_slope
from hedgerow.forecasters.upgrade.past import Arrays, Past, Slots, ends_of, named

_AVERAGES = [0, 1, 2, 4]  # without the tracker
# For each old member, its old prior over today's, in the column of the member that stands for it.
_AVERAGES_HEIRS = np.array([[1, 0, 0, 0], [0, 0.5, 0, 0], [0, 0, 1, 0], [0, 0, 2, 0], [0, 0, 0, 1]])
_CANDIDATES_HEIRS = np.diag([2, 1 / 3, 1, 1, 1])
_POLY = "consensus.mlpoly.inner"
_SIGNALS = [1, 0, 2, 3]
_MODELS_MEMORY, _LASTING_MEMORY, _LASTING_PRIOR_LOSS = 30.0, 100.0, 1000.0
_PLAUSIBLE = 10.0  # times the level and the largest miss: the extremes include wild advice
_HANDICAP = 8.0  # the shared forecast has learned nothing yet: times the median's recent loss


def converted(recipe: Recipe, old: Arrays, slots: Slots) -> tuple[dict[str, np.ndarray], Past]:
    """The arrays of the rule's members and of the sharing, and the series' past."""
    own, lanes = _by_learner(recipe, old, slots)
    own = _with_own_views(own, seen := old["experts.seen"][lanes])
    past, clock = _past(own), own["history.part.clock.cells"]
    batch, pools_batch = (np.max(c[:, 1:], axis=1, initial=1) for c in (clock, own["clock.cells"]))
    part = np.minimum(batch / pools_batch, 1.0)[:, None]  # the series', of its pool's outcomes
    usual = _usual_losses(recipe, past, slots.quantiles, lanes)[:, None]
    unit = usual if recipe.pooled else 1.0  # A pool counted losses relative to the usual one.

    of_averages = _losses_for(own, "consensus.jury", _AVERAGES_HEIRS, part)
    of_candidates = _losses_for(own, "jury", _CANDIDATES_HEIRS, part)
    lasting = part * np.hstack([own["consensus.jury.lasting"][:, _AVERAGES], own["jury.lasting"]])
    rounds = np.clip(past.seen, 1.0, _LASTING_MEMORY * batch)
    guard = _guard(usual * lasting, batch / rounds)
    regressions = _regressions(own, old, slots.horizons)

    faded = part * MEMORY / _MODELS_MEMORY
    new = {
        "clock.cells": np.column_stack([clock, past.seen, np.zeros(len(clock))]),
        "averages.mlpoly.inner.regrets.total": own[f"{_POLY}.regrets.total"] * unit * part,
        "averages.mlpoly.inner.regrets.squares": own[f"{_POLY}.regrets.squares"] * unit**2 * part,
        "averages.mlpoly.inner.largest": own[f"{_POLY}.largest"] * unit**2,
        "averages.inverse_loss.own": own["consensus.inverse_loss.inner.own"] * faded,
        "averages.inverse_loss.excess": own["consensus.inverse_loss.inner.excess"] * faded,
        "averages.tenure": seen * np.minimum(past.seen / batch, 30)[:, None],
        "corrections.seats": own["corrections.seats"],
        "corrections.seated": seen.sum(axis=1, keepdims=True),
    }
    new |= named("averages.jury", _jury(of_averages)) | named("jury", _jury(of_candidates))
    new |= named("corrections", regressions) | named("guard", guard)
    sharing = _sharing(of_averages[:, [MEDIAN]], new["jury.own"], guard)
    sharing["clock.cells"] = new["clock.cells"]
    return named("rule", new) | named("sharing.series.part", sharing), past


def _by_learner(recipe: Recipe, old: Arrays, slots: Slots) -> tuple[Arrays, np.ndarray]:
    """The rule's arrays with a row for each of today's learners, and the lane of each."""
    lanes, series = slots.lanes, np.arange(len(slots.lanes))
    if isinstance(recipe.loss, losses.ClassLog | losses.ClassBrier):  # A pool is still one learner.
        lanes, series = np.unique(lanes, return_index=True)
    return {
        name.removeprefix("rule."): array[series if ".part." in name else lanes]
        for name, array in old.items()
        if name.startswith("rule.") and ".horizon." not in name
    }, lanes


def _past(own: Arrays) -> Past:
    seen, _, error, spread, last, level, lowest, highest, miss = own["history.part.cells"][:, :9].T
    gap, is_confirmed = own["history.part.jump.cells"].T
    return Past(
        seen=seen,
        error=error,
        spread=spread,
        last=last,
        level=level,
        peak=np.minimum(np.maximum(-lowest, highest), _PLAUSIBLE * (np.abs(level) + miss)),
        miss=miss,
        ends=ends_of(lowest, highest, seen),
        lead=gap * (is_confirmed > 0),
        leaders=True,  # whoever bridged the gap
    )


def _usual_losses(
    recipe: Recipe, past: Past, quantiles: np.ndarray | None, lanes: np.ndarray
) -> np.ndarray:
    """The unit of the juries' losses."""
    levels = [None] * len(lanes) if quantiles is None else quantiles[lanes].tolist()
    kinds = {q: recipe.loss if q is None else losses.Pinball(q) for q in set(levels)}
    kinds = {q: losses.for_kernels(loss, shared) for q, loss in kinds.items()}
    with np.errstate(all="ignore"):
        slopes = list(map(usual_slope, map(kinds.get, levels), past.level, past.error))
    return past.error * slopes


def _losses_for(own: Arrays, jury: str, heirs: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The recent losses with which today's jury gives each member its old share."""
    recent, lasting = own[f"{jury}.recent"], own[f"{jury}.lasting"]
    badness = (recent + PRIOR_LOSS) ** 2 * (lasting + _LASTING_PRIOR_LOSS)
    found = (badness**-2 @ heirs) ** -0.25
    best = part * recent.min(axis=1, keepdims=True) + PRIOR_LOSS
    return best * found / found.min(axis=1, keepdims=True) - PRIOR_LOSS


def _jury(recent: np.ndarray) -> dict[str, np.ndarray]:
    best = recent.min(axis=1, keepdims=True)
    return {"own": best, "excess": recent - best}


def _guard(lasting: np.ndarray, crowd_by_round: np.ndarray) -> dict[str, np.ndarray]:
    """As if the verdict had been as good as its best candidate, and every round alike."""
    verdict = lasting[:, len(_AVERAGES) :].min(axis=1, keepdims=True)
    regrets = verdict - np.hstack([lasting, verdict, verdict])
    return {"regrets": regrets, "squares": (lasting.max(axis=1) ** 2 * crowd_by_round)[:, None]}


def _sharing(of_median: np.ndarray, of_own: np.ndarray, guard: Arrays) -> dict[str, np.ndarray]:
    """Each series goes by its own forecast, until the shared one has caught up."""
    behind = _HANDICAP * np.maximum(of_median, of_own)
    regrets = np.minimum(guard["regrets"][:, [MEDIAN]], 0.0) * [1, 0, 0]
    judges = named("jury", _jury(np.hstack([behind, of_own])))
    return judges | {"guard.regrets": regrets, "guard.squares": guard["squares"]}


def _regressions(own: Arrays, old: Arrays, horizons: np.ndarray) -> dict[str, np.ndarray]:
    """With the signals in today's order."""
    new = {
        f"drift.{name}": own[f"corrections.drift.{name}"]
        for name in ("expert_coefficients", "expert_variances")
    }
    by_horizon = {n.removeprefix("rule."): a[horizons] for n, a in old.items() if ".horizon." in n}
    arrays = {**own, **by_horizon}
    for name in ("covariance", "drift", "horizon.part", "series.part"):
        coefficients = arrays[f"corrections.{name}.coefficients"]
        order = np.append(_SIGNALS, np.arange(len(_SIGNALS), coefficients.shape[1])).astype(int)
        today = name.replace("series.part", "series")
        new[f"{today}.coefficients"] = coefficients[:, order]
        new[f"{today}.covariance"] = arrays[f"corrections.{name}.covariance"][:, order][..., order]
    return new


def _with_own_views(own: Arrays, seen: np.ndarray) -> Arrays:
    """In a pool, `series` had coefficients on the models. Today only `drift` has such for each.

    So where it was the better of the two, it takes the place of `drift`. As weights that sum to 1,
    its coefficients mean the same about the consensus as they did about the mean.
    """
    if not (of_models := own["corrections.series.part.expert_coefficients"]).size:
        return own
    rest = (1 - of_models.sum(axis=1)) / np.maximum(seen.sum(axis=1), 1)
    recent, drift, series = own["jury.recent"], 1 + DRIFT, 1 + SERIES
    moves, new = recent[:, series] < recent[:, drift], {}
    for name, moved in (
        ("expert_coefficients", of_models + seen * rest[:, None]),
        ("expert_variances", own["corrections.series.part.expert_variances"]),
        ("coefficients", own["corrections.series.part.coefficients"]),
        ("covariance", own["corrections.series.part.covariance"]),
    ):
        new[f"corrections.drift.{name}"] = array = own[f"corrections.drift.{name}"].copy()
        array[moves] = moved[moves]
    for name in ("jury.recent", "jury.lasting"):
        new[name] = loss = own[name].copy()
        loss[moves, drift], loss[:, series] = loss[moves, series], loss.max(axis=1)
    return {**own, **new}
