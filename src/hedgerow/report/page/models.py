"""The one table of all models: loss, weight and absences, each with a strip of its history."""

import math

import numpy as np
from markupsafe import Markup

from hedgerow.panel.scoring.importance import Importance
from hedgerow.report import remarks, wording
from hedgerow.report.page.figures import data, packed
from hedgerow.report.standings import Standing, shared_rows
from hedgerow.report.study import Study
from hedgerow.report.weights import PERIODS, Shares, shares_of
from hedgerow.report.wording import counted, tag

MOST_LISTED = 2000
_MOST_CELLS = 40_000  # of all strips together
_LONGEST_NAME = 200

Cell = tuple[float | None, str]  # what it sorts by, and what it says


def table(study: Study, shares: Shares, importance: Importance) -> Markup:
    experts = [each for each in study.standings if each.kind == "expert"]
    heavy = set(study.by_weight[: MOST_LISTED // 2])
    kept = sorted(experts, key=lambda each: each.name not in heavy)[:MOST_LISTED]
    listed = sorted(kept, key={each: place for place, each in enumerate(experts)}.__getitem__)
    if len(listed) * PERIODS > _MOST_CELLS:
        shares = shares_of(study, _MOST_CELLS // len(listed))
    index = {name: place for place, name in enumerate(study.experts)}
    places = [index[each.name] for each in listed]
    total, answered = len(study.outcomes), max(shares.answered.sum(), 1)
    absences = [total - int(count) for count in shares.awake[places].sum(axis=1)]

    columns: dict[str, list[Cell]] = {
        "loss": [(each.loss, wording.loss(each.loss)) for each in listed],
        "Combined, on its rows": [(e.combined_loss, wording.loss(e.combined_loss)) for e in listed],
        f"vs {study.reference.label}": [(each.ratio, wording.ratio(each.ratio)) for each in listed],
        "loss on common rows": [(e.shared_loss, wording.loss(e.shared_loss)) for e in listed],
        "weight": [(mean, f"{mean:z.1%}") for mean in shares.sums[places].sum(axis=1) / answered],
        "absent": [(count, wording.share(count, total)) for count in absences],
        "loss without it": [_without(importance.ratios.get(each.name)) for each in listed],
    }
    if len({each.rows for each in listed} | {study.standings[0].rows}) == 1:
        del columns["Combined, on its rows"]
    columns = {head: cells for head, cells in columns.items() if any(c[1] != "-" for c in cells)}

    heads = [tag("th", tag("button", head), scope="col") for head in ("model", *columns)]
    heads.append(tag("th", "weight over time", scope="col"))
    rows = (
        _row(study, each, place, {head: cells[place] for head, cells in columns.items()})
        for place, each in enumerate(listed)
    )
    strips = {
        "start": packed(shares.bins.start),
        "end": packed(shares.bins.end),
        "last": packed(shares.bins.last),
        "weights": packed(np.where(shares.awake > 0, shares.means, np.nan)[places].astype("f4")),
        "awake": packed((shares.awake / shares.rows)[places].astype("f4")),
    }
    body = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows), id="models")
    note = tag("p", _note(study, experts, "loss on common rows" in columns), class_="note")
    note += tag("p", _importance_note(study, importance), class_="note", id="importance")
    note += tag("p", " ".join(remarks.lopsided(study)), id="lopsided")
    more = tag("button", f"Show all {len(listed):,} models", id="more", hidden="")
    return tag("h3", "All models") + note + body + more + data(strips, id="strips")


def _without(ratio: float | None) -> Cell:
    return ratio, "-" if ratio is None else wording.change(ratio)


def _importance_note(study: Study, importance: Importance) -> str:
    if not importance.ratios:
        return importance.note
    notes = [
        "The loss without it is that of a backtest without the model, beside one with it: higher "
        "means that the model earns its place.",
        importance.note or "It counts all series, totals too." * bool(study.counted.note),
    ]
    return " ".join(notes).strip()


def _row(study: Study, standing: Standing, place: int, cells: dict[str, Cell]) -> Markup:
    name = standing.name if len(standing.name) <= _LONGEST_NAME else study.labels[standing.name]
    remark = "best in hindsight" if standing.is_best else "few rows" * standing.is_rare
    parts = [tag("td", tag("span", name), tag("small", remark) if remark else "", data_key=name)]
    for key, text in cells.values():
        # JavaScript reads "Infinity", and an empty key sorts last.
        number = "" if key is None else "Infinity" if key == math.inf else f"{key:.6g}"
        parts.append(tag("td", text, data_key=number))
    advice, span = study.view.advice[standing.name], ""
    if advice.has_nulls():
        ranks = study.timeline.ranks[advice.is_not_null().to_numpy()]
        span = "never present"
        if len(ranks):
            first, last = map(study.timeline.text, (ranks.min(), ranks.max()))
            span = f"present from {first} to {last}"
    parts.append(tag("td", tag("small", span) if span else ""))
    return tag("tr", *parts, data_place=place)


def _note(study: Study, experts: list[Standing], has_shared: bool) -> str:
    notes = ["A heading sorts the table."]
    if study.is_scored and any(each.rows < study.standings[0].rows for each in experts):
        notes.append(
            "A model's own loss depends on which rows it forecast, so it stands beside the "
            f"combination's on those same rows, and its ratio to {study.reference} is on the rows "
            "that both forecast."
        )
        shared = counted(int(shared_rows(study.view, study.combined_losses).sum()), "row")
        notes.append(
            f"Every model forecast the same {shared}: those are the common rows."
            if has_shared
            else "No row is common to all models."
        )
    if any(each.is_rare for each in experts):
        notes.append(
            "The best model has the lowest ratio, leaving out those with few rows (under half as "
            "many as the most regular model), where a low ratio could be luck."
        )
    notes.append(
        "Weight is the mean over all rows, in which being absent counts as 0. The strips "
        f"run from {study.timeline.text(0)} to {study.timeline.text(-1)}: "
        "darker blue is more weight, orange is below zero, and beige is none. A strip is as high "
        "as the share of rows that the model forecast, so blank is absent. A dotted line is a "
        "pause in the data."
    )
    if len(experts) > MOST_LISTED:
        notes.append(f"Of {len(experts):,} models, the best and heaviest {MOST_LISTED:,} are here.")
    return " ".join(notes)
