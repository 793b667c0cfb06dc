"""A rule or a loss as text, such as "hedge:eta=0.5", for Python and the command line alike."""

import inspect
import json
import re
from collections.abc import Callable
from typing import Any

from hedgerow.errors import InputError

_COMMA = r",(?![^(\[]*[)\]])"  # outside brackets


def name_of(spec: Any) -> str | None:
    """What stands before the colon; None for anything but text."""
    return spec.partition(":")[0].strip() if isinstance(spec, str) else None


def split(specs: str) -> list[str]:
    """The specs of a list. A comma before `name=` only parts the parameters of one.

    >>> split("boa, hedge:eta=1,loss_range=(0,2)")
    ['boa', 'hedge:eta=1,loss_range=(0,2)']
    """
    return [spec.strip() for spec in re.split(_COMMA + r"(?!\s*\w+\s*=)", specs)]


def build(spec: str, factory: Callable[..., Any]) -> Any:
    """Call `factory` with the parameters after the colon.

    >>> build("any:eta=inf,loss_range=(-1,1),predictive=true", dict)
    {'eta': inf, 'loss_range': (-1, 1), 'predictive': True}
    """
    items = [item for item in re.split(_COMMA, spec.partition(":")[2]) if item.strip()]
    placed, named = [], {}
    for key, _, text in (item.rpartition("=") for item in items):
        if not (key := key.strip()):
            placed.append(_value(text, spec))
        elif key in named:
            raise InputError(f"{spec!r} gives {key} twice.")
        else:
            named[key] = _value(text, spec)
    try:
        return factory(*placed, **named)
    except TypeError:
        known = ", ".join(inspect.signature(factory).parameters) or "none"
        raise InputError(f"{spec!r} does not fit {name_of(spec)}'s parameters: {known}.") from None


def _value(text: str, spec: str) -> Any:
    text = text.strip()
    if text[:1] + text[-1:] in ("()", "[]"):
        return tuple(_value(part, spec) for part in text[1:-1].split(","))
    if text.lower() in ("true", "false", "null", "none"):
        return json.loads(text.lower().replace("none", "null"))
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        raise InputError(f"{spec!r} needs a number where it has {text!r}.") from None
