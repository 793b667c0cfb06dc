"""The parts of a chart for Altair, which is a Vega-Lite specification beside its data.

Names from a user's table never become field names: lines have keys of ours, and labels are looked
up from those.
"""

import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from hedgerow.report.plots import GREY, PALE, Pen

Spec = dict[str, Any]

NUMBER = ",.6~r"

_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "labelColor": "#444A55",
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": "#444A55",
        "gridColor": "#ECEEF1",
        "domainColor": PALE,
        "tickColor": PALE,
        "labelLimit": 420,
    },
    "legend": {
        "orient": "bottom",
        "direction": "horizontal",
        "columns": 3,
        "labelFontSize": 12,
        "labelLimit": 360,
        "columnPadding": 16,
        "offset": 10,
        "symbolOpacity": 1,
    },
    "title": {"anchor": "start", "fontSize": 15, "subtitleColor": GREY, "offset": 12},
}


@dataclass(frozen=True, eq=False)
class Figure:
    """A chart, ready for Altair."""

    title: str
    note: str
    data: pl.DataFrame
    layers: list[Spec]
    height: int = 260
    panels: Sequence[str] = ()  # the titles of small charts, which the field "panel" numbers
    own_scales: str = ""  # those of "x" and "y" that the panels do not share

    def chart(self) -> Any:
        from hedgerow.report.saving import Layers, Panels

        title = {"text": self.title, "subtitle": textwrap.wrap(self.note, 115)}
        spec: Spec = {"width": 640, "height": self.height, "layer": self.layers}
        if self.panels:
            columns = 2 if len(self.panels) == 4 else min(len(self.panels), 3)
            header = {"labelExpr": look_up(self.panels, "datum.value"), "labelFontSize": 13}
            spec = {
                "facet": {"field": "panel", "type": "ordinal", "title": None, "header": header},
                "columns": columns,
                "spec": spec | {"width": 660 // columns},
                "resolve": {"scale": dict.fromkeys(self.own_scales, "independent")},
            }
        spec |= {"title": title, "config": _CONFIG, "data": {"name": "rows"}}
        chart = (Panels if self.panels else Layers).from_json(json.dumps(spec), validate=False)
        # Set apart, as Altair would otherwise wrap each row in a class of its schema.
        chart.datasets = {"rows": self.data.fill_nan(None).to_dicts()}
        return chart


def look_up(labels: Mapping[str, str] | Sequence[str], key: str) -> str:
    """The Vega expression for the label of `key`."""
    # Vega takes the bare strings "if" and "constructor" for code, so each gets a space to cut off.
    pairs = labels.items() if isinstance(labels, Mapping) else enumerate(labels)
    return f"slice({json.dumps({name: f' {label}' for name, label in pairs})}[{key}], 1)"


def time_axis(is_dated: bool, field: str = "time", title: str | None = None) -> Spec:
    axis = {"grid": False, "tickCount": {"expr": "max(5, ceil(width / 90))"}, "labelSeparation": 8}
    x = {"field": field, "title": title, "axis": axis}
    if not is_dated:
        axis["labelExpr"] = "datum.value % 1 ? '' : format(datum.value, 'd')"
        return x | {"type": "quantitative", "scale": {"zero": False, "nice": False}}
    formats = {
        "%b %Y": ("quarter", "month"),
        "%b %-d": ("week", "date"),
        "%H:%M": ("hours", "minutes"),
    }
    axis["format"] = {unit: form for form, units in formats.items() for unit in units}
    return x | {"type": "temporal", "scale": {"type": "utc"}}


def time_tip(x: Spec) -> Spec:
    """The tooltip's line for a `time_axis`."""
    tip = {"field": x["field"], "title": "time"}
    if x["type"] != "temporal":
        return tip | {"type": "quantitative", "format": "d"}
    unit = "utcyearmonthdatehoursminutes"
    return tip | {"type": "temporal", "timeUnit": unit, "format": "%Y-%m-%d %H:%M"}


def value_axis(field: str, title: str | None, **scale: Any) -> Spec:
    large = "inrange(max(-domain('y')[0], domain('y')[1]), [1e5, 1e15])"
    label = f"format(datum.value, {large} ? '.10~s' : ',.10~g')"
    axis = {"tickCount": 5, "labelExpr": f"replace({label}, 'G', 'B')", "domain": False}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def keyed(pens: Mapping[str, Pen], trait: str, **legend: Any) -> Spec:
    """The channel, with its legend, that gives each value of "key" its pen's `trait`."""
    scale = {"domain": list(pens), "range": [getattr(pen, trait) for pen in pens.values()]}
    labels = look_up({key: pen.label for key, pen in pens.items()}, "datum.value")
    legend |= {"title": None, "labelExpr": labels}
    return {"field": "key", "type": "nominal", "scale": scale, "legend": legend}


def by_key(pens: Mapping[str, Pen], trait: str) -> Spec:
    """The same as a property of a mark, which has no legend."""
    values = {key: getattr(pen, trait) for key, pen in pens.items()}
    return {"expr": f"{json.dumps(values)}[datum.key]"}


def lines(pens: Mapping[str, Pen], x: Spec, y: Spec) -> Spec:
    """A line for each column in `pens`. `y` reads the field "value"."""
    legend = {"symbolType": "stroke", "symbolStrokeWidth": 2.5, "symbolSize": 300}
    width = by_key(pens, "width")
    return {
        "transform": [{"fold": list(pens)}],
        "mark": {"type": "line", "clip": True, "strokeJoin": "round", "strokeWidth": width},
        "encoding": {
            "x": x,
            "y": y,
            "color": keyed(pens, "colour", **legend),
            "strokeDash": keyed(pens, "dash", **legend),
        },
    }


def readout(labels: Mapping[str, str], x: Spec) -> Spec:
    """Unseen upright rules, each of which shows its row's values under the pointer."""
    tips = [
        {"field": key, "type": "quantitative", "title": _tip_title(label), "format": NUMBER}
        for key, label in labels.items()
    ]
    mark = {"type": "rule", "strokeWidth": 8, "opacity": 0, "aria": False}
    return {"mark": mark, "encoding": {"x": x, "tooltip": [time_tip(x), *tips]}}


def _tip_title(label: str) -> str:
    """Vega-Lite pastes titles into code and gives some a meaning, so only plain ones pass."""
    return "".join(each if each.isalnum() or each in "_-%.,()" else " " for each in label) + " "


def guide_line(channel: str, value: float) -> Spec:
    return {
        "data": {"values": [{}]},
        "mark": {"type": "rule", "color": GREY, "aria": False},
        "encoding": {channel: {"datum": value, "type": "quantitative"}},
    }


def row_axis(labels: Sequence[str]) -> Spec:
    """A row for each label, in order. The data's field "row" numbers them."""
    axis = {"labelExpr": look_up(labels, "datum.value"), "ticks": False, "domain": False}
    return {
        "field": "row",
        "type": "ordinal",
        "title": None,
        "scale": {"domain": list(range(len(labels)))},
        "axis": axis | {"labelPadding": 6},
    }


def dots(pens: Mapping[str, Pen], x: Spec, y: Spec) -> Spec:
    """A dot on each value of `lines`, without which a lone value would not show."""
    return {
        "transform": [{"fold": list(pens)}],
        "mark": {
            "type": "point",
            "size": 16,
            "opacity": 1,
            "strokeWidth": 0,
            "fill": by_key(pens, "colour"),
        },
        "encoding": {"x": x, "y": y},
    }
