"""Numbers as people read them, and the little HTML that the page is built from.

`Markup.format` and `Markup.join` escape whatever is not itself `Markup`.
"""

import math
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from hedgerow import losses
from hedgerow.report.study import Study

ROUNDING = 5e-5  # ratios this close to 1 are a tie
_LOSS_NAMES = {
    losses.Square: "mean squared error",
    losses.Absolute: "mean absolute error",
    losses.Percentage: "mean absolute percentage error",
    losses.Log: "log loss",
    losses.ClassLog: "log loss",
    losses.Brier: "Brier score",
    losses.ClassBrier: "Brier score",
    losses.ZeroOne: "error rate",
    losses.Pinball: "pinball loss",
}


def loss_name(study: Study) -> str:
    kind = type(study.view.loss) if study.quantiles is None else losses.Pinball
    return _LOSS_NAMES.get(kind, "loss")


def change(ratio: float) -> str:
    """A ratio of losses, as in "12.5% lower"."""
    if ratio == math.inf:
        return "higher"
    if abs(ratio - 1) < ROUNDING:
        return "the same"
    if ratio >= 10:
        return f"{ratio:,.0f} times as high" if ratio < 1e6 else "over a million times as high"
    if ratio < 0.001:
        return "over 99.9% lower" if ratio else "100% lower"
    digits = 2 if abs(ratio - 1) < 0.001 else 1
    return f"{abs(ratio - 1):.{digits}%} {'lower' if ratio < 1 else 'higher'}"


def change_from(ratio: float, rival: object) -> str:
    text = change(ratio)
    return f"{text} {'than' if text.endswith('er') else 'as'} {rival}"


def between(low: float, high: float) -> str:
    """Two ratios, as in "4.0% to 12.5% lower" or "from 4.0% lower to 1.5% higher"."""
    if change(high).endswith("lower"):
        return f"{change(high).removesuffix(' lower')} to {change(low)}"
    if change(low).endswith("higher") and change(high).endswith("higher"):
        return f"{change(low).removesuffix(' higher')} to {change(high)}"
    return f"from {change(low)} to {change(high)}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def share(part: int, whole: int) -> str:
    """A percentage that is 0% or 100% only if it is exactly so."""
    text = f"{part / whole:.0%}"
    if 0 < part < whole:
        return {"0%": "<1%", "100%": ">99%"}.get(text, text)
    return text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1 and not noun.endswith('s'))}"


def loss(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e4 <= value < 1e12 else f"{value:#.5g}"


def amounts(*values: float) -> list[str]:
    """Sizes in the data's units, with as few digits as tell them apart, from three to six."""
    for digits in range(3, 7):
        texts = [
            f"{v:,.0f}" if 10 ** (digits - 1) <= v < 1e12 else f"{v:#.{digits}g}" for v in values
        ]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def ratio(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if value < 1000 else f"{value:.3g}".replace("inf", "∞")


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. `class_` stands for `class`, and `data_x` for `data-x`."""
    pairs = joined(
        Markup(' {}="{}"').format(key.rstrip("_").replace("_", "-"), value)
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, pairs, joined(children))


def joined(parts: Iterable[object]) -> Markup:
    return Markup().join(parts)  # type: ignore[arg-type]


def table(name: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    head = tag("tr", *(tag("th", each, scope="col") for each in heads))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("thead", head), tag("tbody", *body), id=name)
