"""What a chart shows, apart from who draws it: the page's own script, or Altair (`vega.py`)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

# Paul Tol's muted scheme, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#332288", "#44AA99", "#CC6677", "#DDCC77", "#88CCEE", "#882255", "#117733", "#AA4499")
INK, GREY, PALE, WHITE = "#16181D", "#6B7280", "#C9CDD4", "#FFFFFF"
ORANGE, BLUE = "#E8710A", "#0B5C8E"
SOLID, DASHED = (1, 0), (5, 3)
LONGEST_LABEL = 40


class Pen(NamedTuple):
    """How one column of a chart's data is drawn and named."""

    label: str
    colour: str
    dash: tuple[int, int] = SOLID
    width: float = 1.6


COMBINED_PEN = Pen("Combined", INK, width=2)
OUTCOME_PEN = Pen("outcome", ORANGE)


class Axis(NamedTuple):
    kind: str = "number"  # or "dates" (in milliseconds), "whole", "share" or "log"
    title: str | None = None
    is_time: bool = False  # whether it is the run's time, dated or not
    has_zero: bool = True
    floor: float | None = None  # whatever lies below it leaves the chart
    ticks: list[float] | None = None


@dataclass(frozen=True, eq=False)
class Plot:
    """Columns of `data` over its column "x". What is stacked reaches from there to "end"."""

    title: str
    note: str
    data: pl.DataFrame
    x: Axis
    y: Axis
    lines: Mapping[str, Pen] = field(default_factory=dict)
    stack: Mapping[str, Pen] = field(default_factory=dict)
    bands: Sequence[str] = ()  # the name of each pair of columns "low0" and "high0", and so on
    told: Mapping[str, str] = field(default_factory=dict)  # columns that only the pointer shows
    height: int = 240


class Bar(NamedTuple):
    label: str
    length: float
    text: str
    colour: str = PALE  # a white bar is hollow
    mark: float | None = None  # what this bar alone is to be compared with


@dataclass(frozen=True, eq=False)
class Bars:
    """A labelled bar in each row. `guide` is what all are to be compared with."""

    title: str
    note: str
    rows: Sequence[Bar]
    x: Axis
    guide: float | None = None


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Each name within `LONGEST_LABEL` letters, keeping the part in which it is like no other.

    >>> names = [f"forecasts/production/retail/daily/gradient_boosting_{n}" for n in (100, 200)]
    >>> list(short_names(names).values())
    ['forecasts/pro…aily/gradient_boosting_100', 'forecasts/pro…aily/gradient_boosting_200']
    """
    ordered, labels, head = sorted(names), {}, LONGEST_LABEL // 3
    room = LONGEST_LABEL - head - 1
    for place, name in enumerate(ordered):
        if len(name) <= LONGEST_LABEL:
            labels[name] = name
            continue
        neighbours = ordered[max(place - 1, 0) : place] + ordered[place + 1 : place + 2]
        shared = max((_alike(name, each) for each in neighbours), default=0)
        start = shared - room // 2
        if start + room >= len(name):
            labels[name] = f"{name[:head]}…{name[-room:]}"
        elif start <= head:
            labels[name] = f"{name[: LONGEST_LABEL - 1]}…"
        else:
            labels[name] = f"{name[:head]}…{name[start : start + room - 1]}…"
    counts = Counter(labels.values())
    return {
        name: label if counts[label] == 1 or label == name else f"{label} #{place}"
        for place, (name, label) in enumerate(labels.items(), 1)
    }


def _alike(one: str, other: str) -> int:
    """How many letters two names share at their start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))
