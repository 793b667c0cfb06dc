"""Special functions without branches or library calls, so that loops over experts vectorise."""

import math

import numpy as np

from hedgerow._engine import exp, fma, fmax, fmin, inline

_LN2 = math.log(2)
_HALF_ROOT_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH = tuple(2 / (2 * n + 5) for n in range(8))
_EXPM1 = tuple(1 / math.factorial(n + 2) for n in range(8))
# From scripts/derive_erfcx.py.
_ERFCX_LOW = (
    0.684997288125307,
    -0.19934458280036713,
    0.11704966551043958,
    -0.048080381221309226,
    0.003962055681450477,
    0.015312509679435364,
    -0.01751565464976479,
    0.012161784749964034,
)
_ERFCX_MIDDLE = (
    -0.006068735186981527,
    0.0021164216147763794,
    -0.00038976767721244726,
    -6.013694648703665e-05,
    6.403343196096622e-05,
    -1.3150533367331971e-05,
    -4.140122757345769e-06,
    2.648947694581463e-06,
)
_ERFCX_HIGH = (
    6.832214225582184e-09,
    -3.62344304362589e-07,
    4.828042852366081e-08,
    4.53630991036119e-08,
    -9.321075272648322e-09,
    -5.1060138896367635e-09,
    8.698687971117878e-10,
    3.7075764773429595e-10,
)


@inline
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Eight coefficients, the constant first, by Estrin's scheme."""
    square = x * x
    low = fma(fma(c[3], x, c[2]), square, fma(c[1], x, c[0]))
    high = fma(fma(c[7], x, c[6]), square, fma(c[5], x, c[4]))
    return fma(high, square * square, low)


@inline
def _shifted_log(shift: float, x: float) -> float:
    """ln(shift + x) = n ln 2 + 2 atanh(s), where 2 ** n is the nearest power of two."""
    n = (np.float64(shift + x).view(np.int64) - _HALF_ROOT_BITS) >> 52
    power = np.int64((n + 1023) << 52).view(np.float64)
    # The fused operations keep the compiler from adding the shift to a tiny x first.
    s = fma(x, 1.0, fma(power, -1.0, shift)) / (x + shift + power)
    z = s * s
    return fma(np.float64(n), _LN2, fma(s * z, fma(_polynomial(_ATANH, z), z, 2 / 3), 2 * s))


@inline
def log(x: float) -> float:
    """ln x within a few ulp, for x from 1e-307 to 1e307."""
    return _shifted_log(0.0, x)


@inline
def log1p(x: float) -> float:
    """ln(1 + x) within a few ulp, for x above -1 and up to 1e307."""
    return _shifted_log(1.0, x)


@inline
def expm1(x: float) -> float:
    """e ** x - 1, to a relative 1e-14."""
    near = fmin(fmax(x, -0.0625), 0.0625)
    series = fma(near * near, _polynomial(_EXPM1, near), near)
    return series if near == x else exp(x) - 1


@inline
def erfcx(x: float) -> float:
    """exp(x ** 2) erfc(x), to a relative 2e-15, for x from 0 to 1e150."""
    share = 1 / ((x + 4) * (x + 1))
    t = (x - 4) * (x + 1) * share
    eighth = ((t * t) * (t * t)) * ((t * t) * (t * t))
    upper = fma(_polynomial(_ERFCX_HIGH, t), eighth, _polynomial(_ERFCX_MIDDLE, t))
    return fma(upper, eighth, _polynomial(_ERFCX_LOW, t)) * (x + 4) * share
