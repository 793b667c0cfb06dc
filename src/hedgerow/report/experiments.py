"""Pictures of array runs and of the lab's experiments."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.arrays.replay import Run, play
from hedgerow.errors import InputError
from hedgerow.lab import rates as lab_rates
from hedgerow.lab.trials import labelled, tuned
from hedgerow.report import drawing
from hedgerow.report.drawing import Figure
from hedgerow.report.plots import COLOURS, DASHED, GREY, INK, ORANGE, SOLID, Pen
from hedgerow.report.study import frame
from hedgerow.report.timeline import thin

if TYPE_CHECKING:
    from altair import LayerChart

_POINTS_PER_CURVE = 1000
_DASHES = (SOLID, DASHED, (2, 3), (10, 4))


def regret_of_run(run: Run) -> "LayerChart":
    curves, pens = {"regret": run.regret}, {"regret": Pen("regret", INK, width=2)}
    if run.bound is not None:
        curves["bound"], pens["bound"] = run.bound, Pen("proven bound", ORANGE, DASHED)
    return _over_rounds("Cumulative regret", curves, pens)


def regret_by_rule(
    losses: ArrayLike, rules: Sequence[Any] | Mapping[str, Any] = ("ftl", "adahedge", "llr")
) -> "LayerChart":
    """Regret over time for several rules, each played on `losses` (rounds, experts)."""
    rounds, curves, pens = len(np.atleast_1d(losses)), {}, {}
    for k, (name, rule) in enumerate(labelled(rules).items()):
        curves[f"r{k}"] = play(losses, tuned(rule, rounds), keep_weights=False).regret
        # Dashes differ too, as rules often agree and would hide each other.
        lap, place = divmod(k, len(COLOURS))
        dash = _DASHES[(lap + place) % len(_DASHES)]
        pens[f"r{k}"] = Pen(str(name), COLOURS[place], dash, 2)
    return _over_rounds("Regret by rule", curves, pens)


def played_rate(run: Run) -> "LayerChart":
    """The learning rate that a rule such as LLR played in each round."""
    if run.rate is None:
        raise InputError("This rule plays no single learning rate. Try llr, adahedge or flipflop.")
    rates, ceiling = _on_log_axis(run.rate)
    kept = thin([rates], 4 * _POINTS_PER_CURVE)
    line = {
        "mark": {"type": "line", "interpolate": "step-after", "color": INK, "strokeWidth": 1.2},
        "encoding": {
            "x": drawing.time_axis(False, "round", "round"),
            "y": _rate_axis(rates, ceiling),
        },
    }
    note = "An infinite rate follows the leader."
    data = frame({"round": kept + 1, "rate": rates[kept]})
    return Figure("The learning rate played", note, data, [line]).chart()


def regret_by_rate(losses: ArrayLike, rates: ArrayLike = lab_rates.RATES) -> "LayerChart":
    """Hedge's final regret on `losses` (rounds, experts) against its learning rate."""
    curve = lab_rates.regret_by_rate(losses, rates)
    rates, ceiling = _on_log_axis(curve["rate"].to_numpy())
    pens = {
        "regret": Pen("regret", INK, width=2),
        "mixability_gap": Pen("mixability gap", GREY, DASHED),
    }
    x, y = _rate_axis(rates, ceiling), drawing.value_axis("value", "final regret")
    valleys = {
        "transform": [{"filter": "datum.valley"}],
        "mark": {"type": "point", "color": ORANGE, "size": 90, "strokeWidth": 2, "opacity": 1},
        "encoding": {"x": x, "y": y | {"field": "regret"}},
    }
    note = "Hedge at each fixed rate. Circles mark the valleys."
    data = curve.with_columns(rate=rates)
    layers = [drawing.lines(pens, x, y), valleys]
    return Figure("Regret against the rate", note, data, layers).chart()


def _on_log_axis(rates: np.ndarray) -> tuple[np.ndarray, float]:
    """The rates with 0 left out and infinity at a power of ten above the rest, and that power."""
    finite = rates[np.isfinite(rates) & (rates > 0)]
    ceiling = 10.0 ** (np.ceil(np.log10(finite.max() if len(finite) else 1)) + 1)
    return np.where(rates > 0, np.minimum(rates, ceiling), np.nan), float(ceiling)


def _rate_axis(rates: np.ndarray, ceiling: float) -> drawing.Spec:
    lowest = np.floor(np.log10(np.nanmin(rates, initial=ceiling / 10)))
    powers = 10.0 ** np.arange(lowest, round(np.log10(ceiling)) + 1)
    label = f"datum.value > {ceiling / 2} ? '∞' : format(datum.value, '~g')"
    axis = {"values": powers.tolist(), "labelExpr": label}
    return drawing.value_axis("rate", "learning rate", type="log") | {"axis": axis}


def _over_rounds(
    title: str, curves: Mapping[str, np.ndarray], pens: Mapping[str, Pen]
) -> "LayerChart":
    kept = thin(list(curves.values()), _POINTS_PER_CURVE * min(len(curves), 4))
    data = frame({"round": kept + 1} | {key: curve[kept] for key, curve in curves.items()})
    x, y = drawing.time_axis(False, "round", "round"), drawing.value_axis("value", "regret")
    note = "The total loss so far beyond that of the best expert so far."
    layers = [drawing.level_line("y", 0), drawing.lines(pens, x, y)]
    return Figure(title, note, data, layers).chart()
