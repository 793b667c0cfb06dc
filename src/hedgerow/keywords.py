"""The options as keywords: their types for editors, and the nearest to one that is wrong."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import timedelta
from typing import Any, TypedDict

from hedgerow.errors import UnknownOptionError
from hedgerow.options import Duration, Settings

# What other libraries call some of the options.
_OTHER_NAMES = {
    "models": "experts",
    "h": "horizon",
    "quantiles": "level",
    "intervals": "level",
    "metric": "loss",
    "method": "rule",
    "exclude": "ignore",
    "random_state": "seed",
    "timestamp_column": "time_col",
    "date_col": "time_col",
}


class Options(TypedDict, total=False):
    """The keywords of `Settings` as a caller may give them, for editors and type checkers."""

    gradient: bool
    horizon: int | None
    delay: Duration | timedelta | None
    expire: Duration | timedelta | None
    by: str | Iterable[str] | None
    pool: bool | str | None
    level: float | Iterable[float] | None
    experts: str | Iterable[str] | None
    ignore: str | Iterable[str] | None
    features: str | Iterable[str] | None
    weight_col: str | None
    bounds: Iterable[float | str | None] | None
    hierarchy: Any
    prior: Mapping[str, float] | Iterable[float] | None
    trust: str | Iterable[str] | None
    seed: int
    id_col: str | Iterable[str]
    time_col: str
    cutoff_col: str
    target_col: str
    known_col: str | None


def refuse_unknown(keywords: Iterable[str], others: Iterable[str] = ()) -> None:
    """Name the nearest option to a keyword that is none. `others` are the caller's own keywords."""
    known = [*(option.name for option in fields(Settings)), *others]
    meant = {name: name for name in known} | _OTHER_NAMES
    for name in sorted(set(keywords).difference(known)):
        nearest = difflib.get_close_matches(name.lower(), meant, n=1)
        hint = (
            f"Did you mean {meant[nearest[0]]}=?" if nearest else f"There are: {', '.join(known)}."
        )
        raise UnknownOptionError(f"There is no option {name!r}. {hint}")
