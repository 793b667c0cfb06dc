"""The driver loop, vector maths, and all that turns Python loops into machine code."""

from hedgerow._engine.cells import Cells
from hedgerow._engine.compiler import kernel
from hedgerow._engine.inlining import inline
from hedgerow._engine.maths import FAR, choose, exp, fma, fmax, fmin
from hedgerow._engine.methods import forwards
from hedgerow._engine.state import PerHorizon, PerRow, PerSeries, per_row, scratch, shared

__all__ = [
    "FAR",
    "Cells",
    "PerHorizon",
    "PerRow",
    "PerSeries",
    "choose",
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
