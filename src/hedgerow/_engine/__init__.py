"""Numba glue, vector maths and the driver loop: the only code that imports Numba."""

from hedgerow._engine.calls import inline
from hedgerow._engine.compiler import kernel
from hedgerow._engine.maths import FAR, exp, fma, fmax, fmin
from hedgerow._engine.methods import forwards
from hedgerow._engine.state import PerHorizon, PerRow, PerSeries, per_row, scratch, shared

__all__ = [
    "FAR",
    "PerHorizon",
    "PerRow",
    "PerSeries",
    "exp",
    "fma",
    "fmax",
    "fmin",
    "forwards",
    "inline",
    "kernel",
    "per_row",
    "scratch",
    "shared",
]
