"""Whatever can be drawn, as a `View`: a result, or an array run with the arrays that it played."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
import polars as pl

from hedgerow.arrays.inputs import numbers
from hedgerow.arrays.labels import Labels
from hedgerow.arrays.replay import Run
from hedgerow.errors import InputError
from hedgerow.losses import Linear, ZeroOne, resolve
from hedgerow.options import Settings
from hedgerow.panel.answers import column
from hedgerow.panel.scoring.view import View


class Arrays(TypedDict, total=False):
    """What a `Run` does not keep: the arguments of `combine` or `play`, and the experts' names."""

    advice: Any
    outcomes: Any
    loss: Any
    losses: Any
    names: Sequence[str]


def as_view(source: Any, needs_data: bool = True, **arrays: Unpack[Arrays]) -> View:
    if unknown := sorted(arrays.keys() - Arrays.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    if isinstance(source, Run):
        return _view_of_run(source, arrays, needs_data)
    view = getattr(source, "view", source)
    if not isinstance(view, View):
        raise InputError(
            f"A {type(source).__name__} cannot be drawn. "
            "Pass what backtest, Combiner.run, combine or play returned."
        )
    if arrays:
        raise InputError(f"A result holds its own data. Leave out {next(iter(arrays))}=.")
    return view


def _view_of_run(run: Run, arrays: Arrays, needs_data: bool) -> View:
    loss, advice, outcomes, combined = _data_of(run, arrays, needs_data)
    rounds, experts = len(combined), advice.shape[1]
    weights = np.full((rounds, experts), np.nan) if run.weights is None else run.weights
    if advice.shape != weights.shape or len(outcomes) != rounds:
        raise InputError(
            f"The run has {rounds} rounds of {weights.shape[1]} experts. "
            "Pass the arrays that it was made from."
        )
    names = list(map(str, arrays.get("names", [f"expert {k}" for k in range(experts)])))
    if len(names) != experts or len(set(names)) != experts:
        raise InputError(f"names must be {experts} different names, one for each expert.")
    times = np.arange(1, rounds + 1)
    return View(
        keys=pl.DataFrame({"ds": times, "cutoff": times - 1, "horizon": np.ones_like(times)}),
        outcome=column("y", outcomes),
        combined=column("Combined", combined),
        advice=pl.DataFrame(list(map(column, names, advice.T))),
        weights=pl.DataFrame(list(map(column, names, weights.T))),
        offset=column("offset", np.zeros(rounds) if run.offsets is None else run.offsets),
        intervals={},
        loss=loss,
        settings=Settings(),
        labels=pl.DataFrame(),
    )


def _data_of(
    run: Run, arrays: Arrays, needs_data: bool
) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
    """The loss, and the advice, outcomes and combined forecasts as numbers."""
    combined, rounds = run.predictions, len(run.predictions)
    if "losses" in arrays:
        losses = numbers(arrays["losses"], "losses", "(rounds, experts)")
        return Linear(), losses, np.zeros(rounds), combined
    if "advice" not in arrays or "outcomes" not in arrays:
        if needs_data or run.weights is None:
            raise InputError(
                "A run does not keep its data. Pass advice=, outcomes= and any loss= that went "
                "into combine, or the losses= that went into play."
            )
        return Linear(), run.weights, np.full(rounds, np.nan), np.zeros(rounds)
    loss, advice, outcomes = arrays.get("loss", "square"), arrays["advice"], arrays["outcomes"]
    if run.mistakes is not None:
        loss, encode = ZeroOne(), Labels().encode
        advice, outcomes = encode(advice, "advice"), encode(outcomes, "outcomes")
        combined = encode(combined, "predictions")
    advice = numbers(advice, "advice", "(rounds, experts)")
    return resolve(loss), advice, numbers(outcomes, "outcomes", "(rounds,)"), combined
