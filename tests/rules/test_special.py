"""The vectorising special functions, and Squint's integral."""

import numpy as np
import pytest
import scipy.special

from hedgerow._engine import kernel
from hedgerow.rules import squint
from hedgerow.rules.helpers import special
from tests.reference.regret_values import SQUINT_LOG_INTEGRAL
from tests.reference.second_order import log_integral


@kernel
def _evaluate(x, out):
    for k in range(len(x)):
        out[0, k] = special.log(x[k])
        out[1, k] = special.log1p(x[k])
        out[2, k] = special.expm1(x[k])
        out[3, k] = special.erfcx(x[k])


@kernel
def _log_integral(regret, squares):
    if squint.is_small(regret, squares):
        return np.log(squint.small_integral(regret, squares))
    top = squint.peak(regret, squares)
    return top + np.log(squint.integral(regret, squares, top))


POSITIVE = np.concatenate([np.geomspace(1e-300, 1e150, 20001), np.linspace(1e-3, 30, 20001)])
NEGATIVE = -np.concatenate([np.geomspace(1e-300, 0.5, 5001), np.linspace(1e-3, 0.999999, 5001)])


@pytest.mark.parametrize(
    ("row", "exact", "x", "tolerance"),
    [
        (0, np.log, np.append(POSITIVE, [1, 1e307]), 1e-15),
        (1, np.log1p, np.concatenate([POSITIVE, NEGATIVE, [0]]), 1e-15),
        (2, np.expm1, np.concatenate([POSITIVE[POSITIVE < 700], NEGATIVE, [0, -800]]), 1e-14),
        (3, scipy.special.erfcx, np.append(POSITIVE, 0), 2e-15),
    ],
)
def test_is_as_accurate_as_stated(row, exact, x, tolerance):
    out = np.empty((4, len(x)))
    _evaluate(x, out)
    np.testing.assert_allclose(out[row], exact(x), rtol=tolerance, atol=0)


@pytest.mark.parametrize(("regret", "squares", "expected"), SQUINT_LOG_INTEGRAL)
def test_squints_integral_has_the_reference_values(regret, squares, expected):
    assert _log_integral(float(regret), float(squares)) == pytest.approx(expected, abs=1e-10)


def test_squints_integral_equals_quadrature_in_every_case():
    sizes = np.array([0, 1e-30, 1e-9, 1e-3, 0.03, 0.0624, 0.0626, 0.5, 1, 7, 100])
    for regret in np.concatenate([sizes, -sizes]):
        for squares in sizes:
            expected = log_integral(regret, squares)
            assert _log_integral(regret, squares) == pytest.approx(expected, abs=1e-11)


def test_squints_integral_survives_ten_million_rounds():
    assert _log_integral(-1e7, 0.0) == pytest.approx(-np.log(1e7), rel=1e-13)
    assert _log_integral(0.0, 1e7) == pytest.approx(np.log(np.pi / 4e7) / 2, rel=1e-13)
    assert _log_integral(5e6, 1e7) == pytest.approx(625000 + np.log(np.pi / 1e7) / 2, rel=1e-13)
