"""A spreadsheet's row or column of totals, which would pass for an action or an asset."""

import re
from collections.abc import Sequence

import numpy as np

from hedgerow.errors import InputError

_TOTAL = r"((grand|row|col|column|sub)\W?)?(total[es]?|totaal|sums?|summ[ae]|somme|(ins)?gesamt)\W?"
_MARGIN = r"all|average|avg|mean"  # Any of these may be an action's name, too.
_TELLING_CELLS = 6  # Fewer small numbers may well add up by chance.
_ROUNDING = 5e-3


def refuse_totals(
    values: np.ndarray, rows: Sequence[str] = (), columns: Sequence[str] = ()
) -> None:
    """Refuse a line that is named as a total, and a last one that adds up the others."""
    for kind, lines, names in ("row", values, rows), ("column", values.T, columns):
        named = [name for name in names if re.fullmatch(_TOTAL, name.lower())]
        is_margin = bool(names and re.fullmatch(_MARGIN, names[-1].lower()))
        if named:
            raise InputError(
                f"The {kind} {named[0]!r} holds totals. Delete it, or rename it if it does not."
            )
        if len(lines) > 2 and _adds_up(lines[-1], lines[:-1], is_margin):
            raise InputError(
                f"The last {kind} holds the totals of the others. Delete it, or if it adds them "
                "up by chance, move it to another place."
            )


def _adds_up(last: np.ndarray, others: np.ndarray, is_margin: bool) -> bool:
    if not is_margin and (others.size < _TELLING_CELLS or np.count_nonzero(last) < 2):
        return False
    divisors = (1, len(others)) if is_margin else (1,)
    return any(np.allclose(others.sum(axis=0) / n, last, _ROUNDING, 1e-12) for n in divisors)
