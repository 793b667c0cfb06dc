"""How good the forecasts were: in total, over time, by horizon, by series, and their intervals."""

import numpy as np
import polars as pl

from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError
from hedgerow.report import drawing, wording
from hedgerow.report.drawing import COMBINED_PEN, GREY, INK, ORANGE, PALE, Figure, Pen, Spec
from hedgerow.report.study import Study, frame, totals

MOST_EXPERTS = 16
REGRET_PERIODS = 400
MOST_HORIZONS = 200
MOST_LEVELS = 25
_LONGEST_BAR = 2.5
_WIDE_TICKS = [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 20, 50]
_LABEL_ROOM = {"range": [0, {"expr": "width - 52"}], "nice": False}
_SCALED = " Each series counts in units of its own typical loss."


def losses(study: Study) -> Figure:
    """Each forecast's loss over the plain mean's, as in the score table."""
    require_outcomes(study)
    scores = [row for row in study.scores.to_dicts() if row["ratio"] is not None]
    experts = sorted((row for row in scores if row["kind"] == "expert"), key=lambda r: r["ratio"])
    # Models that forecast few rows rank by luck, so they are the first to be left out.
    most = max(row["rows"] for row in experts)
    experts.sort(key=lambda row: (row["name"] not in study.majors, 2 * row["rows"] < most))
    hidden = {row["name"] for row in experts[MOST_EXPERTS:]}
    shown = [row for row in scores if row["kind"] != "expert" or row["name"] not in hidden]
    shown.sort(key=lambda row: (row["kind"] == "oracle", row["ratio"]))
    colours = {"combined": INK, "baseline": GREY, "oracle": "#FFFFFF"}
    data = {
        "row": range(len(shown)),
        "length": [min(row["ratio"], _LONGEST_BAR) for row in shown],
        "text": [
            wording.ratio(row["ratio"]) + " ►" * (row["ratio"] > _LONGEST_BAR) for row in shown
        ],
        "fill": [
            colours.get(row["kind"]) or drawing.expert_pen(row["name"], study.majors).colour
            for row in shown
        ],
        "edge": [GREY if row["kind"] == "oracle" else "transparent" for row in shown],
    }
    x = drawing.value_axis("length", f"loss relative to the {study.plain_name}", **_LABEL_ROOM)
    y = drawing.row_axis([score_name(study, row) for row in shown])
    paint = {name: {"field": name, "type": "nominal", "scale": None} for name in ("fill", "edge")}
    bars = {
        "mark": {"type": "bar", "height": {"band": 0.8}},
        "encoding": {"x": x, "y": y, "fill": paint["fill"], "stroke": paint["edge"]},
    }
    note = "Shorter is better. Each is compared on the rows that it forecast."
    if any(row["kind"] == "oracle" for row in shown):
        note += " Hollow bars are oracles: chosen in hindsight, so nobody could have issued them."
    if hidden:
        note += f" Left out: {len(hidden):,} minor models."
    layers = [bars, drawing.level_line("x", 1), *_bar_labels(x, y)]
    return Figure("Loss by model", note, frame(data), layers, 23 * len(shown))


def score_name(study: Study, row: dict[str, str]) -> str:
    if row["kind"] == "baseline" and row["name"] == "mean":
        return study.plain_name
    return drawing.short(row["name"])


def regret(study: Study) -> Figure:
    """The combination's total loss so far minus each rival's, on the rows that both forecast."""
    require_outcomes(study)
    bins, own = study.timeline.bins(REGRET_PERIODS), study.combined_losses
    names = list(dict.fromkeys([*study.majors, str(study.best)]))
    pens = {f"e{k}": drawing.expert_pen(name, study.majors) for k, name in enumerate(names)}
    pens["plain"] = drawing.plain_pen(study.plain_name)

    def path(name: str | None) -> np.ndarray:
        rival = study.plain_losses if name is None else study.losses_of(study.view.advice[name])
        tally = totals(study.scaled(own - rival), own, bins.of_row, len(bins.last))
        has_begun = np.cumsum(tally.rows[:, 0]) > 0
        return np.where(has_begun, np.cumsum(tally.total[:, 0]), np.nan)

    paths = dict(zip(pens, in_threads(path, [*names, None]), strict=True))
    note = "The combination's total loss so far, minus each rival's. Below zero, it is ahead."
    close = [paths["plain"], paths[f"e{names.index(str(study.best))}"]]
    floor, scale = -4 * float(np.nanmax(np.abs(close))), {}
    if np.nanmin(list(paths.values())) < floor < 0:
        scale = {"domainMin": floor}
        note += " Rivals that fall far behind leave the chart."
    x = drawing.time_axis(study.timeline.is_dated)
    layers = [
        drawing.level_line("y", 0),
        drawing.lines(pens, x, drawing.value_axis("value", "regret", **scale)),
        drawing.readout({k: pen.label for k, pen in pens.items()}, x),
    ]
    data = frame({"time": bins.last} | paths)
    return Figure("Cumulative regret", note + _SCALED * study.is_panel, data, layers)


def horizons(study: Study) -> Figure:
    require_outcomes(study)
    steps = study.view.keys["horizon"].to_numpy()
    width = int(steps.max() - 1) // MOST_HORIZONS + 1
    groups = (steps.astype(np.int64) - 1) // width
    count, plain = int(groups.max()) + 1, study.scaled(study.plain_losses)
    best = str(study.best)
    own = totals(study.scaled(study.combined_losses), plain, groups, count)
    rival = totals(study.scaled(study.losses_of(study.view.advice[best])), plain, groups, count)
    used = common(own.rows[:, 0])
    reference = own.baseline[used, 0] / own.rows[used, 0]
    data = {"horizon": used * width + 1, "combined": own.means()[used, 0], "plain": reference}
    note = "The mean loss by steps ahead, beside that of the best model in hindsight."
    if len(used) < np.count_nonzero(own.rows):
        note += " Rare horizons are left out."
    if (rival.rows == own.rows).all():
        data["best"] = rival.means()[used, 0]
    else:
        data["best"] = rival.ratios()[used, 0] * reference
        note += " That model skipped rows, so its loss is adjusted for how hard they were."
    pens = {
        "combined": COMBINED_PEN,
        "plain": drawing.plain_pen(study.plain_name),
        "best": drawing.expert_pen(best, study.majors),
    }
    x = drawing.time_axis(False, "horizon", "steps ahead")
    y = drawing.value_axis("value", "mean loss")
    layers = [drawing.lines(pens, x, y), drawing.dots(pens, x, y)]
    return Figure("Error by horizon", note + _SCALED * study.is_panel, frame(data), layers, 220)


def common(counts: np.ndarray) -> np.ndarray:
    """The groups with a tenth as many rows as the fullest. Rarer ones mostly show their dates."""
    return np.flatnonzero(10 * counts >= counts.max())


def coverage(study: Study) -> Figure:
    """The share of outcomes inside each interval, or up to each quantile, beside the promise."""
    require_outcomes(study)
    view = study.view
    if study.levels is not None:
        below = pl.DataFrame({"level": study.levels, "hit": view.outcome <= view.combined})
        shares = below.group_by("level").mean().sort("level").drop_nulls()
        found = shares.gather_every(len(shares) // (MOST_LEVELS + 1) + 1).rows()
        labels = [f"{level:g} quantile" for level, _ in found]
        note = "The share of outcomes at or below each quantile."
    elif view.intervals:
        hits = {
            level / 100: ((view.outcome - low >= 0) & (high - view.outcome >= 0))
            .filter(low.is_not_null() & high.is_not_null())
            .mean()
            for level, (low, high) in view.intervals.items()
        }
        found = [(level, share) for level, share in hits.items() if share is not None]
        labels = [f"{100 * level:g}% interval" for level, _ in found]
        note = "The share of outcomes inside each interval."
    else:
        raise InputError("This run has no intervals or quantiles.", "make it with {level:80}, say")
    data = {
        "row": range(len(found)),
        "promised": [level for level, _ in found],
        "length": [share for _, share in found],
        "reach": [max(pair) for pair in found],
        "text": [f"{share:.1%}" for _, share in found],
    }
    x = drawing.value_axis("length", None, domain=[0, 1], **_LABEL_ROOM) | {
        "axis": {"format": "%", "tickCount": 5}
    }
    y = drawing.row_axis(labels)
    layers: list[Spec] = [
        {"mark": {"type": "bar", "color": PALE, "height": 16}, "encoding": {"x": x, "y": y}},
        {
            "mark": {"type": "tick", "color": INK, "thickness": 2, "size": 22, "opacity": 1},
            "encoding": {"x": x | {"field": "promised"}, "y": y},
        },
        *_bar_labels(x | {"field": "reach"}, y),
    ]
    note += " The black mark is what was promised."
    return Figure("Coverage", note, frame(data), layers, 30 * len(found))


def spread(study: Study) -> Figure:
    """A histogram of the series, by their loss over the plain mean's."""
    require_outcomes(study)
    ratios = study.by_series.ratios()[study.ranking, 0]
    logs = np.log2(np.clip(ratios, 1 / 64, 64)).round(9)
    # Bars end at 1, so that none mixes gains with losses. The outermost take all beyond them.
    reach = np.sort(np.abs(logs))[int(0.99 * len(logs))]
    width = max(float(reach), 0.02) / 20
    places = np.clip(np.floor(logs / width), -20, 19).astype(np.int64)
    counts = np.bincount(places + 20)
    used = np.flatnonzero(counts) - 20
    data = {
        "low": 2 ** (used * width),
        "high": 2 ** ((used + 1) * width),
        "count": counts[used + 20],
        "key": np.where(used < 0, "better", "worse"),
    }
    pens = {"better": Pen("improved", "#0B5C8E"), "worse": Pen("not improved", ORANGE)}
    x = drawing.value_axis(
        "low", f"loss relative to the {study.plain_name}", type="log", nice=False
    )
    unit = next(unit for unit in (0.1, 0.05, 0.02, 0.01, 0.005) if unit < 7 * width)
    ticks = _WIDE_TICKS if width > 0.04 else [1 + unit * step for step in range(-12, 13)]
    x["axis"] = {"values": [tick for tick in ticks if tick > 0], "format": ".3~f", "grid": False}
    y = drawing.value_axis("count", "series")
    y["axis"]["labelExpr"] = "datum.value % 1 ? '' : format(datum.value, ',')"
    bars = {
        "mark": {"type": "rect", "stroke": "white", "strokeWidth": 1},
        "encoding": {
            "x": x,
            "x2": {"field": "high"},
            "y": y,
            "y2": {"datum": 0},
            "fill": drawing.keyed(pens, "colour", symbolType="square"),
            "tooltip": [{"field": "count", "type": "quantitative", "title": "series"}],
        },
    }
    note = "Each series is compared with itself, so its size does not matter."
    return Figure("Gain by series", note, frame(data), [bars, drawing.level_line("x", 1)], 180)


def require_outcomes(study: Study) -> None:
    if not study.is_scored:
        raise InputError("No forecast has an outcome yet, so there is no loss to draw.")


def _bar_labels(x: Spec, y: Spec) -> list[Spec]:
    """The field "text" at the end of each bar, on a white edge that hides any line behind it."""
    mark = {"type": "text", "align": "left", "dx": 5, "fontSize": 12, "color": INK}
    halo = mark | {"stroke": "white", "strokeWidth": 5, "strokeJoin": "round", "aria": False}
    encoding = {"x": x, "y": y, "text": {"field": "text"}}
    return [{"mark": each, "encoding": encoding} for each in (halo, mark)]
