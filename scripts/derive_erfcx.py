"""Print the coefficients of `hedgerow.rules.helpers.special.erfcx`.

(x + 1) erfcx(x) stays near 1 on [0, inf), and is smooth in t = (x - 4) / (x + 4), which runs from
-1 to 1. So a least-squares fit in t at many Chebyshev nodes is accurate to rounding.
"""

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

DEGREE = 23

t = chebyshev.chebpts1(4000)
x = 4 * (1 + t) / (1 - t)
values = (x + 1) * erfcx(x)
series = np.zeros(DEGREE + 1)
for _ in range(3):  # refit the residual, in extended precision, to shed the solver's rounding
    residual = values - chebyshev.chebval(t.astype(np.longdouble), series.astype(np.longdouble))
    series += chebyshev.chebfit(t, residual.astype(float), DEGREE)
coefficients = chebyshev.cheb2poly(series.astype(np.longdouble)).astype(float)
for name, eight in zip(("LOW", "MIDDLE", "HIGH"), coefficients.reshape(3, 8), strict=True):
    print(f"_ERFCX_{name} = {tuple(eight.tolist())}")
