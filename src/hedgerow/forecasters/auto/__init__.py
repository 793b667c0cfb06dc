"""The default rule: a small family of forecasters under a rule that keeps the worst case safe."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hedgerow._engine import PerSeries, scratch
from hedgerow._engine.experts import everyone
from hedgerow.errors import InputError
from hedgerow.forecasters.auto.consensus import AVERAGES, consensus, jury
from hedgerow.forecasters.auto.corrections import CORRECTIONS, corrections
from hedgerow.forecasters.auto.history import FEATURES, clock, history
from hedgerow.forecasters.auto.screen import screen
from hedgerow.forecasters.auto.stack import MEMBERS, Stack
from hedgerow.forecasters.auto.weighers import Guard
from hedgerow.forecasters.blend import Blend
from hedgerow.losses import ClassLog
from hedgerow.rules.base import Forecaster, Rule, Setting
from hedgerow.rules.median import Median

PARTS = (*AVERAGES, *CORRECTIONS, *FEATURES)
"""What `without` may name."""


@dataclass(frozen=True)
class Auto(Rule):
    """Averages the experts in five ways, corrects the result by four regressions, and blends all.

    Weights sum to 1 but may be negative, and there is an offset. There is nothing to tune:
    `without` leaves out members or features, to measure what each is worth. See docs/auto.md.

    >>> import hedgerow as hr
    >>> run = hr.combine([[11, 13]] * 200, [10] * 200, rule="auto")
    >>> run.predictions[[0, -1]].round(1)
    array([12., 10.])
    """

    without: tuple[str, ...] = ()

    convex: ClassVar[bool] = False
    pools_itself: ClassVar[bool] = True

    def __post_init__(self) -> None:
        names = (self.without,) if isinstance(self.without, str) else tuple(self.without)
        object.__setattr__(self, "without", names)
        if not set(names) <= set(PARTS) or set(names) >= set(AVERAGES):
            raise InputError(
                f"without is {names!r}. It may name any of {', '.join(PARTS)}, "
                f"and must leave one of the first {len(AVERAGES)}."
            )

    def start(self, setting: Setting) -> Forecaster:
        def prior(names: tuple[str, ...], others: float = 1.0, **favoured: float) -> np.ndarray:
            return np.array([favoured.get(n, others) * (n not in self.without) for n in names])

        size = len(MEMBERS)
        return Stack(
            convex=self.convex,
            pooled=setting.pooled,
            probabilities=hasattr(setting.loss, "accept_advice"),
            rent=float(isinstance(setting.loss, ClassLog)),
            screen=screen(setting.experts),
            median=Median().start(setting),
            consensus=consensus(setting, prior(AVERAGES, tracker=2.0)),
            corrections=corrections(setting, prior(FEATURES)),
            jury=jury(prior(("consensus", *CORRECTIONS), consensus=2.0)),
            guard=Blend(Guard(np.zeros(size), np.zeros(1)), True, scratch(size), scratch(size)),
            members=everyone(prior(MEMBERS, 0.01, verdict=1.0)),
            clock=clock(),
            history=PerSeries(history()),
        )


@dataclass(frozen=True)
class Convex(Auto):
    """`auto`, kept within the range of the advice: weights are non-negative, with no offset.

    >>> import hedgerow as hr
    >>> hr.combine([[11, 13]] * 50, [10] * 50, rule="convex").weights[-1].round(1)
    array([1., 0.])
    """

    convex: ClassVar[bool] = True
