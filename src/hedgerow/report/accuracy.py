"""How good the forecasts were: in total, over time, by horizon and by series."""

from typing import Any

import numpy as np

from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError
from hedgerow.report import wording
from hedgerow.report.plots import (
    BLUE,
    COMBINED_PEN,
    GREY,
    INK,
    ORANGE,
    WHITE,
    Axis,
    Bar,
    Bars,
    Pen,
    Plot,
)
from hedgerow.report.standings import Standing
from hedgerow.report.study import Study, frame

MOST_EXPERTS = 16
REGRET_PERIODS = 400
LOSS_PERIODS = 40
MOST_HORIZONS = 200
_LONGEST_BAR = 2.5
_WIDE_TICKS = [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 20, 50]
_SCALED = " Each series counts in units of its own typical loss."


def losses(study: Study, oracles: bool = True) -> Bars:
    """Each forecast's loss over the reference's. Only those that have all rows are ranked."""
    require_outcomes(study)
    rated = [each for each in study.standings if each.ratio is not None]
    rated = [each for each in rated if oracles or each.kind != "oracle"]
    experts = [each for each in rated if each.kind == "expert"]
    regulars = [each for each in experts if not each.is_rare]
    kept = sorted(regulars, key=lambda each: each.name not in study.majors)[:MOST_EXPERTS]
    shown = [each for each in rated if each.kind != "expert"] + kept
    shown.sort(key=_place_of_bar)
    rows = study.standings[0].rows
    colours = {"combined": INK, "baseline": GREY, "oracle": WHITE}

    def bar(each: Standing) -> Bar:
        ratio, mark = each.ratio or 0, each.combined_ratio if each.is_partial else None
        return Bar(
            label_of(study, each)
            + f", on {wording.share(each.rows, rows)} of the rows" * each.is_partial
            + " (best model)" * each.is_best,
            min(ratio, _LONGEST_BAR),
            wording.ratio(ratio) + " ►" * (ratio > _LONGEST_BAR),
            colours.get(each.kind) or study.pen(each.name).colour,
            None if mark is None else min(mark, _LONGEST_BAR),
        )

    notes = [f"Loss relative to that of {study.reference}, on the same rows. Shorter is better."]
    if any(each.is_partial for each in shown):
        notes.append(
            "Models that skipped rows are not ranked: they come last, from the most regular. "
            "Compare each with its black mark, which is Combined on that model's rows."
        )
    if any(each.kind == "oracle" for each in shown):
        notes.append("Hollow bars are oracles: chosen in hindsight, so nobody could issue them.")
    if rare := len(experts) - len(regulars):
        notes.append(
            f"Left out: {wording.counted(rare, 'model')} with under half the rows of the most "
            "regular one, whose rank could be luck."
        )
    if minor := len(regulars) - len(kept):
        notes.append(f"Left out for room: {wording.counted(minor, 'minor model')}.")
    return Bars("Loss by model", " ".join(notes), list(map(bar, shown)), _relative(study), 1)


def _place_of_bar(each: Standing) -> tuple[Any, ...]:
    if each.is_partial:
        return False, True, -each.rows, each.name
    return each.kind == "oracle", False, each.ratio, not each.is_best


def label_of(study: Study, standing: Standing) -> str:
    if standing.kind == "baseline":
        return study.averages[standing.name].label
    if standing.kind == "oracle" and standing.name == "best expert":
        if study.is_panel:
            return "each series' best model"
        has_gaps = any(each.is_best and each.is_partial for each in study.standings)
        return "best model, gaps filled by the mean" if has_gaps else "best single model"
    return study.labels[standing.name] if standing.kind == "expert" else standing.name


def periods(study: Study) -> Plot:
    """The loss in use, beside the reference's. The bars add up to the difference of the totals."""
    require_outcomes(study)
    bins, reference = study.timeline.bins(LOSS_PERIODS), study.reference
    tally = study.totals(study.combined_losses, reference.losses, bins.of_row, len(bins.start))
    used = np.flatnonzero(tally.rows)
    _, weight, own, other = (each[used, 0] for each in tally.parts)
    is_ahead = own < other * (1 - 1e-9)
    data = {
        "x": bins.start[used],
        "end": bins.end[used],
        "last": bins.last[used],
        "ahead": np.where(is_ahead, own - other, np.nan),
        "behind": np.where(is_ahead, np.nan, own - other),
        "combined": own / weight * study.view.rows_per_forecast,
        "reference": other / weight * study.view.rows_per_forecast,
    }
    note = (
        f"Combined minus {reference}. The combination's {wording.loss_name(study)} was "
        f"lower in {np.count_nonzero(is_ahead)} of {wording.counted(len(used), 'period')}."
    )
    return Plot(
        "Loss by period",
        note,
        frame(data),
        study.time_axis,
        Axis(title="difference in total loss"),
        stack={"ahead": Pen("ahead", BLUE), "behind": Pen("behind", ORANGE)},
        told={"combined": "Combined, mean loss", "reference": f"{reference.label}, mean loss"},
        height=190,
    )


def regret(study: Study, alike: bool = True) -> Plot:
    """The combination's total loss so far minus each rival's, on the rows that both forecast.

    `alike` makes all series of a panel count alike. Without it, each line ends at the totals.
    """
    require_outcomes(study)
    bins, own = study.timeline.bins(REGRET_PERIODS), study.combined_losses
    names = list(dict.fromkeys([*study.majors, str(study.best)]))
    pens = {f"e{k}": study.pen(name) for k, name in enumerate(names)}
    pens["reference"] = study.reference.pen

    def path(name: str | None) -> np.ndarray:
        gaps = own - (study.reference if name is None else study.model(name)).losses
        tally = study.totals(
            study.scaled(gaps) if alike else gaps, own, bins.of_row, len(bins.last)
        )
        has_begun = np.cumsum(tally.rows[:, 0]) > 0
        return np.where(has_begun, np.cumsum(tally.total[:, 0]), np.nan)

    paths = dict(zip(pens, in_threads(path, [*names, None]), strict=True))
    note = "The combination's total loss so far, minus each rival's. Below zero, it is ahead."
    if any(each.is_partial for each in study.standings if each.name in names):
        note += (
            " A model adds nothing while it is absent, so these lines do not rank the models, "
            "and the best need not be the highest."
        )
    close = [paths["reference"], paths[f"e{names.index(str(study.best))}"]]
    floor, y = -4 * float(np.nanmax(np.abs(close))), Axis(title="regret")
    if np.nanmin(list(paths.values())) < floor < 0:
        y = y._replace(floor=floor)
        note += " Rivals that fall far behind leave the chart."
    note += _SCALED * (study.is_panel and alike)
    data = frame({"x": bins.last} | paths)
    return Plot("Cumulative regret", note, data, study.time_axis, y, pens, height=260)


def horizons(study: Study, alike: bool = True) -> Plot:
    require_outcomes(study)
    steps = study.view.keys["horizon"].to_numpy()
    width = int(steps.max() - 1) // MOST_HORIZONS + 1
    groups = (steps.astype(np.int64) - 1) // width
    compared = study.combined_losses, study.model(str(study.best)).losses, study.reference.losses
    combined, best, other = map(study.scaled, compared) if alike else compared
    count = int(groups.max()) + 1
    own, rival = (study.totals(each, other, groups, count) for each in (combined, best))
    used = _common(own.rows[:, 0])
    reference = own.baseline[used, 0] / own.weight[used, 0]
    data = {"x": used * width + 1, "combined": own.means()[used, 0], "reference": reference}
    note = "The mean loss by steps ahead, beside that of the best model in hindsight."
    if len(used) < np.count_nonzero(own.rows):
        note += " Rare horizons are left out."
    if (rival.rows == own.rows).all():
        data["best"] = rival.means()[used, 0]
    else:
        data["best"] = rival.ratios()[used, 0] * reference
        note += " That model skipped rows, so its loss is adjusted for how hard they were."
    note += _SCALED * (study.is_panel and alike)
    pens = {
        "combined": COMBINED_PEN,
        "reference": study.reference.pen,
        "best": study.pen(str(study.best)),
    }
    x, y = Axis("whole", "steps ahead"), Axis(title="mean loss", has_zero=False)
    return Plot("Error by horizon", note, frame(data), x, y, pens)


def has_horizons(study: Study) -> bool:
    return len(_common(np.bincount(study.view.keys["horizon"].to_numpy()))) > 1


def _common(counts: np.ndarray) -> np.ndarray:
    """The groups with a tenth as many rows as the fullest. Rarer ones mostly show their dates."""
    return np.flatnonzero(10 * counts >= counts.max())


def spread(study: Study) -> Plot:
    """A histogram of the series, by their loss over the reference's."""
    require_outcomes(study)
    ratios = study.by_series.ratios()[study.ranking, 0]
    logs = np.log2(np.clip(ratios, 1 / 64, 64)).round(9)
    # Bars end at 1, so that none mixes gains with losses. The outermost take all beyond them.
    reach = np.sort(np.abs(logs))[int(0.99 * len(logs))]
    width = max(float(reach), 0.02) / 20
    bars = np.clip(np.floor(logs / width), -20, 19).astype(np.int64)
    counts = np.bincount(bars + 20)
    used = np.flatnonzero(counts) - 20
    data = {
        "x": 2 ** (used * width),
        "end": 2 ** ((used + 1) * width),
        "first": np.array([ratios[bars == bar].min() for bar in used]),
        "last": np.array([ratios[bars == bar].max() for bar in used]),
        "better": np.where(used < 0, counts[used + 20], np.nan),
        "worse": np.where(used < 0, np.nan, counts[used + 20]),
    }
    pens = {"better": Pen("improved", BLUE), "worse": Pen("not improved", ORANGE)}
    unit = next(unit for unit in (0.1, 0.05, 0.02, 0.01, 0.005) if unit < 7 * width)
    ticks = _WIDE_TICKS if width > 0.04 else [1 + unit * step for step in range(-12, 13)]
    x = _relative(study)._replace(kind="log", ticks=[tick for tick in ticks if tick > 0])
    note = "Each series is compared with itself, so its size does not matter."
    if ratios.min() < data["x"][0] * (1 - 1e-6):
        note += f" The first bar holds all series down to {wording.ratio(ratios.min())}."
    if ratios.max() > data["end"][-1] * (1 + 1e-6):
        note += f" The last bar holds all series up to {wording.ratio(ratios.max())}."
    y = Axis("whole", "series")
    return Plot("Gain by series", note, frame(data), x, y, stack=pens, height=200)


def require_outcomes(study: Study) -> None:
    if not study.is_scored:
        raise InputError("No forecast has an outcome yet, so there is no loss to draw.")


def _relative(study: Study) -> Axis:
    return Axis(title=f"loss relative to {study.reference}")
