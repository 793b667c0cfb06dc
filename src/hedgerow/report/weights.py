"""Who was listened to, and when."""

from collections.abc import Sequence

import numpy as np

from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError
from hedgerow.report import drawing
from hedgerow.report.drawing import PALE, Figure, Pen, Spec
from hedgerow.report.forecasts import places_among
from hedgerow.report.study import Study, frame, totals

PERIODS = 100
MOST_ROWS = 24
_WEIGHT_TIP = {"field": "value", "type": "quantitative", "title": "weight", "format": ".3f"}


def _tiles(study: Study, transform: list[Spec], **encoding: Spec) -> Spec:
    """A rectangle for each "model" and period. An edge of its own colour closes the seams."""
    edge = {"expr": f"scale('fill', datum.{encoding['fill']['field']})"}
    x = drawing.time_axis(study.timeline.is_dated, "start")
    tooltip = [{"field": "model"}, drawing.time_tip(x), _WEIGHT_TIP]
    return {
        "transform": transform,
        "mark": {"type": "rect", "stroke": edge, "strokeWidth": 0.8, "aria": False},
        "encoding": {"x": x, "x2": {"field": "end"}, **encoding, "tooltip": tooltip},
    }


def weights(study: Study, chosen: np.ndarray | None = None, periods: int = PERIODS) -> Figure:
    """The mean weights of all rows, or those of each series in `chosen`, as in `forecast`."""
    _require_weights(study)
    bins, majors = study.timeline.bins(periods), study.majors
    size, rows, groups = len(bins.start), None, bins.of_row
    count = size
    if chosen is not None:
        places = places_among(study, chosen)
        rows = np.flatnonzero(places >= 0)
        groups, count = places[rows] * size + groups[rows], len(chosen) * size
    teams = [[name] for name in majors]
    pens = {f"w{k}": drawing.expert_pen(name, majors) for k, name in enumerate(majors)}
    if minors := [name for name in study.experts if name not in majors]:
        teams.append(minors)
        label = f"{len(minors):,} others" if len(minors) > 1 else drawing.short(minors[0])
        pens["others"] = Pen(label, PALE)
    _, sums = _weights_by_group(study, teams, groups, count, rows)
    answered = _answered(study, groups, count, rows)
    cells = np.flatnonzero(answered)
    means = (sums[:, cells] / answered[cells]).astype(np.float32)
    data = {"start": bins.start[cells % size], "end": bins.end[cells % size]}
    data |= dict(zip(pens, means, strict=True))
    if chosen is not None:
        data["series"] = (cells // size).astype(np.uint16)

    notes = []
    if chosen is None and study.is_panel:
        notes.append("The mean over all series.")
    if size < len(study.timeline):
        notes.append("Each bar is the mean of its period.")
    if means.min(initial=0) < -0.005:
        notes.append("Weights below zero subtract a model, to cancel an error that it shares.")
    if _has_offset(study):
        notes.append("An offset, not drawn, is added to the weighted sum.")
    labels = {key: pen.label for key, pen in pens.items()}
    stacking: list[Spec] = [
        {"fold": list(pens)},
        {"filter": "abs(datum.value) > 1e-4"},  # or its edge would show a weight of 0
        {"calculate": f"indexof({list(pens)}, datum.key)", "as": "place"},
        {"calculate": drawing.look_up(labels, "datum.key"), "as": "model"},
        {"stack": "value", "groupby": ["start"], "sort": [{"field": "place"}], "as": ["a", "b"]},
    ]
    y = drawing.value_axis("a", "weight", nice=False)
    fill = drawing.keyed(pens, "colour", symbolType="square", symbolStrokeWidth=0)
    bars = _tiles(study, stacking, y=y, y2={"field": "b"}, fill=fill)
    layers = [bars, drawing.level_line("y", 0)]
    return Figure("Weights over time", " ".join(notes), frame(data), layers, 240)


def contributions(study: Study) -> Figure:
    """A row per expert and a cell per period, which is blank where the expert was absent."""
    _require_weights(study)
    ranked = list(dict.fromkeys([*study.majors, *study.by_weight]))
    shown = ranked if len(ranked) <= MOST_ROWS else ranked[: MOST_ROWS - 1]
    teams, labels = [[name] for name in shown], [drawing.short(name) for name in shown]
    if minors := ranked[len(shown) :]:
        teams.append(minors)
        labels.append(f"mean of {len(minors):,} others")
    bins = study.timeline.bins(PERIODS)
    size = len(bins.start)
    awake, sums = _weights_by_group(study, teams, bins.of_row, size)
    answered = _answered(study, bins.of_row, size)
    row, period = np.nonzero(awake)
    values = sums[row, period] / np.maximum(answered[period], 1)
    values /= np.array([len(team) for team in teams])[row]
    data = frame(
        {"row": row, "start": bins.start[period], "end": bins.end[period], "value": values}
    )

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
    naming = {"calculate": drawing.look_up(labels, "datum.row"), "as": "model"}
    cells = _tiles(study, [naming], y=y, fill=colour | {"legend": legend})
    note = "Its mean weight in each period. Beige: present, with no weight. Blank: absent."
    return Figure("What each model contributes", note, data, [cells], 22 * len(labels))


def _require_weights(study: Study) -> None:
    weights, answered = study.view.weights.to_series(), study.view.combined.count()
    if answered and not weights.count():
        raise InputError("This run kept no weights. Make it with keep_weights=True.")


def _has_offset(study: Study) -> bool:
    """Whether the offsets are more than rounding."""
    if study.has_labels or not study.view.offset.count():
        return False
    offsets, forecasts = study.view.offset.abs().sum(), study.view.combined.abs().sum()
    return float(offsets) > 1e-9 * float(forecasts)


def _answered(
    study: Study, groups: np.ndarray, count: int, rows: np.ndarray | None = None
) -> np.ndarray:
    combined = (study.view.combined if rows is None else study.view.combined[rows]).to_numpy()
    return totals(combined, combined, groups, count).rows[:, 0]


def _weights_by_group(
    study: Study,
    teams: Sequence[Sequence[str]],
    groups: np.ndarray,
    count: int,
    rows: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """For each team and group: how often a member was awake, and the sum of their weights."""
    subset = slice(None) if rows is None or len(rows) == len(study.outcomes) else rows

    def add_up(name: str) -> np.ndarray:
        weight, advice = study.view.weights[name][subset], study.view.advice[name][subset]
        tally = totals(weight.to_numpy(), advice.to_numpy(), groups, count)
        return np.array([tally.rows[:, 0], tally.total[:, 0]])

    def add_up_once(name: str) -> np.ndarray:
        if (name, count) not in study.weight_sums:
            study.weight_sums[name, count] = add_up(name)
        return study.weight_sums[name, count]

    def add_up_team(team: Sequence[str]) -> np.ndarray:
        return sum(map(add_up_once if rows is None else add_up, team), np.zeros((2, count)))

    awake, sums = np.stack(in_threads(add_up_team, teams), axis=1)
    return awake, sums
