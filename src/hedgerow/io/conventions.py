"""What a column's name says, in the spellings of Nixtla's libraries and AutoGluon."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from hedgerow.errors import InputError
from hedgerow.options import COMBINED

# Quantile levels that agree this far are one level, in float32 too.
LEVEL_DECIMALS = 6

_NUMBER = r"\d+(?:\.\d+)?"
_FRACTION = r"0\.0*[1-9]\d*"
_SEPARATOR = r"[-_./:| ]"
# These endings mean a quantile whatever the other columns are.
_QUANTILE = re.compile(
    rf"(?P<expert>.+?)(?P<suffix>-median|-(?P<side>lo|hi|q)-(?P<percent>{_NUMBER})"
    rf"|(?:[-_]ql|_q(?={_FRACTION}_d))(?P<fraction>{_FRACTION})(?:_d{_NUMBER})?)",
    re.S,
)
# What neuralforecast's `return_params` and hierarchicalforecast's `num_samples` add to a model.
_PARAMETER = re.compile(
    r"(?P<expert>.+)-(?:loc|scale|df|logits|total_count|log_mu|beta_[lr]"
    r"|(?:spline_knot|spline_height|quantile_knot)_\d+"
    r"|(?:sample|mu|std|weight|total_count|probs|lambda)-\d+)",
    re.S,
)
_SAVED_INDEX = re.compile(r"\s*|Unnamed: \d+(\.\d+)?|_duplicated_\d+|__index_level_\d+__")


class Role(NamedTuple):
    """An expert's point forecast, or its quantile, which goes into "Combined" + `suffix`."""

    expert: str
    suffix: str = ""
    quantile: float | None = None


def roles(names: Iterable[str], models: Collection[str] = ()) -> dict[str, Role]:
    """The role of each name, leaving out those that are no forecasts. A level has one suffix.

    `models` are known to be models, from the user or from earlier runs: the names beside them
    cannot make them anything else.

    >>> found = roles(["h", "M", "M-scale", "M-q-90", "log-scale"])
    >>> list(found), found["M-q-90"]
    (['M', 'M-q-90', 'log-scale'], Role(expert='M', suffix='-q-90', quantile=0.9))
    """
    found = {name: _by_ending(name) for name in names}
    unsure = [name for name, role in found.items() if not role.suffix and name not in models]
    siblings = {*found, *models}
    found |= {name: _by_mean(name, siblings) for name in unsure}
    experts = {*models, *(role.expert for role in found.values())}
    extras = {name for name in unsure if _is_extra(name, experts)}
    by_preference = sorted(found.values(), key=lambda role: _preference(role.suffix), reverse=True)
    suffixes = {role.quantile: role.suffix for role in by_preference}
    return {
        name: role._replace(suffix=suffixes[role.quantile])
        for name, role in found.items()
        if name not in extras
    }


def bound_suffix(side: str, level: float) -> str:
    """The ending of a bound that `level=` asks for. `side` is "lo" or "hi"."""
    return f"-{side}-{level:g}"


def interval_pairs(names: Iterable[str]) -> dict[float, tuple[str, str]]:
    """The low and the high end of each central interval among one forecaster's columns.

    >>> interval_pairs(["Combined", "Combined-q-10", "Combined-q-90", "Combined-q-99"])
    {80.0: ('Combined-q-10', 'Combined-q-90')}
    """
    ends = {
        round(200 * role.quantile - 100, LEVEL_DECIMALS): name
        for name, role in roles(sorted(names)).items()
        if role.quantile is not None
    }
    return {p: (ends[-p], ends[p]) for p in sorted(ends) if p > 0 and -p in ends}


def split_suffix(name: str) -> tuple[str, str]:
    """A model's name and the ending of one of its quantiles, in capitals too."""
    match = re.fullmatch(_QUANTILE.pattern, name, re.I | re.S)
    return (match["expert"], match["suffix"]) if match else (name, "")


def _by_ending(name: str) -> Role:
    match = _QUANTILE.fullmatch(name)
    if match is None:
        return Role(name)
    quantile = float(match["fraction"] or 0.5)
    if side := match["side"]:
        if not 0 < (percent := float(match["percent"])) < 100:
            cause = "Column {column!r} needs a level between 0 and 100."
            raise InputError(cause, "rename it", "drop it", column=name)
        if side == "q":
            quantile = percent if percent < 1 else percent / 100
        else:
            quantile += percent / (200 if side == "hi" else -200)
    return Role(match["expert"], match["suffix"], round(quantile, LEVEL_DECIMALS))


def _by_mean(name: str, names: Collection[str]) -> Role:
    """AutoGluon's `0.1` beside its `mean`, with whatever a join has put around both.

    The expert is named as the mean's column, so it is the same on a day without quantiles.
    """
    for level in re.finditer(_FRACTION, name):
        before, after = name[: level.start()], name[level.end() :]
        is_output = not after and re.fullmatch(COMBINED + _SEPARATOR, before)
        expert = COMBINED if is_output else f"{before}mean{after}"
        if is_output or expert in names:
            separator = before[-1] if re.fullmatch(_SEPARATOR, before[-1:]) and not after else "_"
            return Role(expert, separator + level[0], round(float(level[0]), LEVEL_DECIMALS))
    return Role(name)


def _is_extra(name: str, experts: Collection[str]) -> bool:
    if name == "h":  # mlforecast's step ahead, unless the models are lettered
        return "g" not in experts
    match = _PARAMETER.fullmatch(name)
    if match is None or match["expert"] not in experts:
        return bool(_SAVED_INDEX.fullmatch(name))
    # A mixture numbers its rates from 1 on; `Ridge-lambda-1` and `Ridge-lambda-10` are models.
    stem = match["expert"] + "-lambda-"
    rates = {each for each in experts if each.startswith(stem)} if name.startswith(stem) else set()
    return rates == {f"{stem}{number + 1}" for number in range(len(rates))}


def _preference(suffix: str) -> tuple[bool, str, int, str]:
    """Bounds first, and one family before the next, so that an interval's ends are alike."""
    is_bound = suffix.startswith(("-lo-", "-hi-", "-median"))
    return not is_bound, re.sub(_NUMBER, "", suffix), len(suffix), suffix
