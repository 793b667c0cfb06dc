"""Plots and bars as Altair charts, and the one chart that only Altair draws."""

from typing import Any

import numpy as np
import polars as pl

from hedgerow.report import drawing
from hedgerow.report.drawing import Figure, Spec
from hedgerow.report.plots import GREY, INK, WHITE, Axis, Bars, Plot
from hedgerow.report.study import Study, frame
from hedgerow.report.weights import shares_of

MOST_ROWS = 24
_DOTTED_POINTS = 120
_LABEL_ROOM = {"range": [0, {"expr": "width - 52"}], "nice": False}


def figure_of(shown: Plot | Bars | Figure) -> Figure:
    if isinstance(shown, Figure):
        return shown
    return _bars(shown) if isinstance(shown, Bars) else _plot(shown)


def _axis(axis: Axis, field: str, **scale: Any) -> Spec:
    if axis.kind == "log":
        ticks = {"values": axis.ticks, "format": ".3~f", "grid": False}
        return drawing.value_axis(field, axis.title, type="log", nice=False) | {"axis": ticks}
    if field == "x" and axis.kind in ("dates", "whole"):
        return drawing.time_axis(axis.kind == "dates", field, axis.title)
    if axis.floor is not None:
        scale["domainMin"] = axis.floor
    if not axis.has_zero:
        scale |= {"zero": False, "nice": False, "padding": 8}
    spec = drawing.value_axis(field, axis.title, **scale)
    if axis.kind == "share":
        spec["axis"] = {"format": "%", "tickCount": 5}
    elif axis.kind == "whole":
        spec["axis"]["labelExpr"] = "datum.value % 1 ? '' : format(datum.value, ',')"
    return spec


def _plot(plot: Plot) -> Figure:
    x, y, data = _axis(plot.x, "x"), _axis(plot.y, "value"), plot.data
    labels = {key: pen.label for key, pen in plot.lines.items()} | dict(plot.told)
    piece: Spec = {}
    if plot.x.is_time and plot.lines:
        data = data.with_columns(piece=_pieces(data["x"].to_numpy()))
        piece = {"detail": {"field": "piece", "type": "nominal"}}
    layers = [_stack(plot, x, y)] if plot.stack else []
    for n, name in enumerate(plot.bands):
        labels |= {f"low{n}": f"{name} from", f"high{n}": f"{name} to"}
        ends = {"y": y | {"field": f"low{n}"}, "y2": {"field": f"high{n}"}}
        mark = {"type": "area", "color": INK, "opacity": 0.12}
        layers.append({"mark": mark, "encoding": {"x": x} | ends | piece})
    if plot.y.has_zero:
        layers.append(drawing.guide_line("y", 0))
    if plot.x.kind == "log":
        layers.append(drawing.guide_line("x", 1))
    if plot.lines:
        curves = drawing.lines(plot.lines, x, y)
        curves["encoding"] |= piece
        dots = [drawing.dots(plot.lines, x, y)] * (len(data) <= _DOTTED_POINTS)
        layers += [curves, *dots, drawing.readout(labels, x)]
    return Figure(plot.title, plot.note, data, layers, plot.height)


def _pieces(times: np.ndarray) -> np.ndarray:
    """A number that changes at each long pause, so that no line is drawn across it."""
    longest = (times[-1] - times[0]) * max(1 / 25, 4 / len(times))
    return np.cumsum(np.diff(times, prepend=times[0]) > longest)


def _stack(plot: Plot, x: Spec, y: Spec) -> Spec:
    labels = {key: pen.label for key, pen in plot.stack.items()}
    stacking: list[Spec] = [
        {"fold": list(labels)},
        {"filter": "abs(datum.value) > 0"},  # or its edge would show
        {"calculate": f"indexof({list(labels)}, datum.key)", "as": "place"},
        {"calculate": drawing.look_up(labels, "datum.key"), "as": "name"},
        {"stack": "value", "groupby": ["x"], "sort": [{"field": "place"}], "as": ["a", "b"]},
    ]
    fill = drawing.keyed(plot.stack, "colour", symbolType="square", symbolStrokeWidth=0)
    return _tiles(stacking, x, plot.y.title, y=y | {"field": "a"}, y2={"field": "b"}, fill=fill)


def _tiles(transform: list[Spec], x: Spec, what: str | None, **encoding: Spec) -> Spec:
    """A rectangle for each "name" and period. An edge of its own colour closes the seams."""
    edge = {"expr": f"scale('fill', datum.{encoding['fill']['field']})"}
    value = {"field": "value", "type": "quantitative", "title": what, "format": ".3~r"}
    tooltip = [{"field": "name"}, drawing.time_tip(x), value]
    return {
        "transform": transform,
        "mark": {"type": "rect", "stroke": edge, "strokeWidth": 0.8, "aria": False},
        "encoding": {"x": x, "x2": {"field": "end"}, **encoding, "tooltip": tooltip},
    }


def _bars(bars: Bars) -> Figure:
    data = pl.DataFrame(
        {
            "row": range(len(bars.rows)),
            "length": [float(bar.length) for bar in bars.rows],
            "mark": pl.Series([bar.mark for bar in bars.rows], dtype=pl.Float64),
            "reach": [float(max(bar.length, bar.mark or 0)) for bar in bars.rows],
            "text": [bar.text for bar in bars.rows],
            "fill": [bar.colour for bar in bars.rows],
            "edge": [GREY if bar.colour == WHITE else "transparent" for bar in bars.rows],
        }
    )
    domain = {"domain": [0, 1]} if bars.x.kind == "share" else {}
    x = _axis(bars.x, "length", **_LABEL_ROOM, **domain)
    y = drawing.row_axis([bar.label for bar in bars.rows])
    fill, edge = ({"field": name, "type": "nominal", "scale": None} for name in ("fill", "edge"))
    text = {"type": "text", "align": "left", "dx": 5, "fontSize": 12, "color": INK}
    halo = text | {"stroke": "white", "strokeWidth": 5, "strokeJoin": "round", "aria": False}
    written = {"x": x | {"field": "reach"}, "y": y, "text": {"field": "text"}}
    layers: list[Spec] = [
        {
            "mark": {"type": "bar", "height": {"band": 0.75}},
            "encoding": {"x": x, "y": y, "fill": fill, "stroke": edge},
        },
        *([] if bars.guide is None else [drawing.guide_line("x", bars.guide)]),
        {
            "mark": {"type": "tick", "color": INK, "thickness": 2, "size": 22, "opacity": 1},
            "encoding": {"x": x | {"field": "mark"}, "y": y},
        },
        *({"mark": each, "encoding": written} for each in (halo, text)),
    ]
    return Figure(bars.title, bars.note, data, layers, 24 * len(bars.rows))


def contributions(study: Study) -> Figure:
    """A row per expert and a cell per period, which is blank where the expert was absent."""
    shares, ranked = shares_of(study), list(dict.fromkeys([*study.majors, *study.by_weight]))
    shown = ranked if len(ranked) <= MOST_ROWS else ranked[: MOST_ROWS - 1]
    teams, labels = [[name] for name in shown], [study.labels[name] for name in shown]
    if minors := ranked[len(shown) :]:
        teams.append(minors)
        labels.append(f"{len(minors):,} others together")
    is_in_team = np.array([np.isin(study.experts, team) for team in teams])
    row, period = np.nonzero(is_in_team @ shares.awake)
    values, bins = (is_in_team @ shares.means)[row, period], shares.bins
    data = frame({"row": row, "x": bins.start[period], "end": bins.end[period], "value": values})

    top = float(np.abs(values).max(initial=0)) or 1.0
    domain, colours = [0, top / 3, top], ["#E9E4D4", "#5FA8C9", "#0B2F5E"]
    if values.min(initial=0) < -0.005:
        domain, colours = [-top, -top / 3, *domain], ["#7A2E00", "#E8954A", *colours]
    colour = {
        "field": "value",
        "type": "quantitative",
        "scale": {"domain": domain, "range": colours, "clamp": True, "interpolate": "lab"},
    }
    legend = {"title": "weight", "titleFontWeight": "normal", "gradientLength": 150, "tickCount": 3}
    y = drawing.row_axis(labels)
    y["scale"]["paddingInner"] = 0.2
    naming = {"calculate": drawing.look_up(labels, "datum.row"), "as": "name"}
    x = _axis(study.time_axis, "x")
    cells = _tiles([naming], x, "weight", y=y, fill=colour | {"legend": legend})
    note = "Its mean weight in each period. Beige: present, with no weight. Blank: absent."
    if (bins.end[:-1] < bins.start[1:]).any():
        note += " Where all rows are blank, the data pause."
    return Figure("What each model contributes", note, data, [cells], 22 * len(labels))
