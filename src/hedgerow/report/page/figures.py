"""Plots and bars in the page. Bars are plain HTML; a plot is data for `chart.js`."""

import base64
import json
from typing import Any

import numpy as np
from markupsafe import Markup

from hedgerow.report.plots import WHITE, Bars, Plot
from hedgerow.report.wording import tag


def figure(shown: Plot | Bars) -> Markup:
    caption = tag("figcaption", tag("h3", shown.title), tag("p", shown.note, class_="note"))
    return tag("figure", caption, _bars(shown) if isinstance(shown, Bars) else _plot(shown))


def packed(values: np.ndarray) -> list[str]:
    """The name and the bytes of a JavaScript typed array."""
    raw = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    return [f"{values.dtype.name.title()}Array", base64.b64encode(raw).decode()]


def data(content: Any, **attributes: str) -> Markup:
    """JSON for the page's script. With no "<" in it, no name can end the element."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return tag("script", Markup(text), type="application/json", **attributes)


def _plot(plot: Plot) -> Markup:
    content = {
        "x": plot.x._asdict(),
        "y": plot.y._asdict(),
        "height": plot.height,
        "lines": {key: pen._asdict() for key, pen in plot.lines.items()},
        "stack": {key: pen._asdict() for key, pen in plot.stack.items()},
        "told": dict(plot.told),
        "columns": {each.name: packed(each.to_numpy().astype(np.float64)) for each in plot.data},
    }
    return tag("div", class_="chart") + data(content, class_="plot")


def _bars(bars: Bars) -> Markup:
    ends = [max(bar.length, bar.mark or 0) for bar in bars.rows]
    longest = 1 if bars.x.kind == "share" else max(*ends, bars.guide or 0) or 1

    def at(value: float | None, name: str) -> Markup | str:
        return (
            "" if value is None else tag("span", class_=name, style=f"left:{value / longest:.2%}")
        )

    rows = []
    for bar in bars.rows:
        style = f"width:{max(bar.length, 0) / longest:.2%};background:{bar.colour}"
        drawn = tag("span", class_="bar" + " hollow" * (bar.colour == WHITE), style=style)
        track = tag("div", drawn, at(bars.guide, "guide"), at(bar.mark, "mark"), class_="track")
        rows.append(tag("li", tag("span", bar.label), track, tag("span", bar.text)))
    return tag("ul", *rows, class_="bars")
