"""The options of a combiner, checked and put in one form."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np

from hedgerow.errors import InputError

DEFAULT_RULE = "auto"
COMBINED, OFFSET, QUANTILE, HORIZON = "Combined", "offset", "quantile", "horizon"
CLASS = "class"
# The kinds of forecast, each of which has learners of its own.
POINTS, QUANTILES, CLASSES = "points", "quantiles", "classes"

Duration = int | str


@dataclass(frozen=True)
class Settings:
    """`Combiner`'s options. Apart from the rule and the loss, all are plain JSON values."""

    rule: Any = DEFAULT_RULE
    loss: Any = "square"
    gradient: bool = True
    horizon: int | None = None
    delay: Duration | None = None
    expire: Duration | None = None
    by: tuple[str, ...] = ()
    pool: bool | str = False
    level: tuple[float, ...] = ()
    experts: tuple[str, ...] = ()
    prior: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0
    id_col: tuple[str, ...] = ("unique_id",)
    time_col: str = "ds"
    cutoff_col: str = "cutoff"
    target_col: str = "y"
    known_col: str | None = None

    def __post_init__(self) -> None:
        experts = as_names(self.experts)
        tidy = {
            "horizon": _horizon(self.horizon),
            "delay": _duration("delay", self.delay),
            "expire": _duration("expire", self.expire),
            "by": as_names(self.by),
            "pool": self.pool if isinstance(self.pool, str) else _flag("pool", self.pool),
            "level": _levels(self.level),
            "experts": experts,
            "prior": _prior(self.prior, experts),
            "id_col": as_names(self.id_col),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if self.delay is not None and self.known_col is not None:
            raise InputError("delay and known_col both say when an outcome is known. Pass one.")
        for name in sorted(self.key_columns.intersection(experts)):
            raise InputError(f"Column {name!r} is a key or the outcome. Remove it from experts=.")
        if self.target_col in (*self.by, self.pool, *self.id_col):
            raise InputError(
                f"Column {self.target_col!r} is not known when a forecast is made, "
                "so it cannot split the rows. Use another column for by, pool or id_col."
            )

    @property
    def pool_columns(self) -> tuple[str, ...]:
        return (self.pool,) if isinstance(self.pool, str) else ()

    @property
    def reads_classes(self) -> bool:
        """Whether a column named "class" holds possible outcomes, having no other job."""
        return CLASS not in (*self.id_col, *self.by, self.pool, self.target_col)

    @property
    def key_columns(self) -> set[str]:
        """The columns that have another job than giving advice."""
        names = {self.time_col, self.cutoff_col, self.target_col, self.known_col or QUANTILE}
        return {*names, QUANTILE, CLASS, *self.id_col, *self.by, *self.pool_columns}


def as_names(names: Any) -> tuple[str, ...]:
    """None, one column name or several, as a tuple without repeats."""
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(dict.fromkeys(map(str, names)))


def _flag(option: str, value: Any) -> bool:
    if value is not None and not isinstance(value, bool | np.bool_):
        raise InputError(f"{option} must be True, False or one column's name, not {value!r}.")
    return bool(value)


def _horizon(horizon: Any) -> int | None:
    if horizon is None:
        return None
    if isinstance(horizon, bool) or not isinstance(horizon, Integral) or int(horizon) < 1:
        raise InputError(f"horizon must be a whole number of steps, 1 or more, not {horizon!r}.")
    return int(horizon)


def _duration(option: str, value: Any) -> Duration | None:
    if value is None:
        return None
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, timedelta):
        value = f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if isinstance(value, str) and not value.startswith("-"):
        return value
    if isinstance(value, Integral) and int(value) >= 0:
        return int(value)
    raise InputError(
        f"{option}={value!r} is no length of time. Pass a whole number for integer times, "
        'and a timedelta or text such as "2d" for dates. It cannot be negative.'
    )


def _levels(level: Any) -> tuple[float, ...]:
    if level is None:
        return ()
    levels = list(level) if isinstance(level, Iterable) else [level]
    if not all(isinstance(each, Real) and 1 <= float(each) < 100 for each in levels):
        raise InputError(f"level takes percentages below 100, such as [80, 95], not {level!r}.")
    return tuple(sorted({float(each) for each in levels}))


def _prior(prior: Any, experts: tuple[str, ...]) -> dict[str, float]:
    if prior is None:
        return {}
    if not hasattr(prior, "items"):
        if not isinstance(prior, Iterable) or len(prior := list(prior)) != len(experts):
            raise InputError(
                'Give the prior by name, as in prior={"arima": 2}, or one number per name in '
                "experts=. The order of the table's columns means nothing."
            )
        prior = dict(zip(experts, prior, strict=True))
    for name, weight in prior.items():
        if not isinstance(weight, Real) or not 0 < float(weight) < math.inf:
            raise InputError(
                f"The prior of {name!r} is {weight!r}. Give a positive number, "
                "or leave the expert out with experts=."
            )
    return {str(name): float(weight) for name, weight in prior.items()}
