"""The answer at the top of the page: did combining help, and how sure is that?"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup

from hedgerow._engine.threads import in_threads
from hedgerow.errors import InputError
from hedgerow.evaluation.significance import Comparison
from hedgerow.report import wording
from hedgerow.report.drawing import short
from hedgerow.report.study import Study
from hedgerow.report.wording import ROUNDING, change, change_from, counted, tag


class Rival(NamedTuple):
    role: str  # "plain", "baseline" or "best"
    name: str
    comparison: Comparison


def baseline_forecasts(study: Study, name: str) -> pl.Series:
    """The column that the user named: an expert, or numbers that took no part in the run."""
    view = study.view
    if name in view.advice:
        return view.advice[name]
    is_spare = name in view.labels and name not in view.settings.key_columns
    if is_spare and view.labels[name].dtype.is_numeric() and not study.has_labels:
        return view.labels[name].cast(pl.Float64)
    some = ", ".join(map(repr, study.experts[:20])) + ", ..." * (len(study.experts) > 20)
    raise InputError(f"There is no model {name!r} to take as the baseline. Choose from {some}.")


def rivals(study: Study, baseline: str | None) -> list[Rival]:
    names = {"plain": study.plain_name, "baseline": baseline, "best": study.best}

    def compare(role: str) -> Rival:
        name = str(names[role])
        if role == "plain":
            return Rival(role, name, study.against(study.plain_losses))
        losses = study.losses_of(baseline_forecasts(study, name))
        return Rival(role, short(name), study.against(losses))

    return in_threads(compare, [role for role, name in names.items() if name is not None])


def improved(ratios: np.ndarray) -> tuple[int, int]:
    """How many series have a lower loss, by more than rounding, and how many were scored."""
    return int(np.count_nonzero(ratios < 1 - 1e-9)), int(np.count_nonzero(~np.isnan(ratios)))


def headline(study: Study, found: list[Rival]) -> tuple[str, str]:
    """The verdict, and its tone: "good", "unsure" or "bad"."""
    plain = found[0].comparison
    named = [each for each in found if each.role == "baseline" and each.comparison.rows]
    if not _is_lower(plain):
        return "Combining did not help", "bad"
    if named and not _is_lower(named[0].comparison):
        return f"Combining did not beat {named[0].name}", "bad"
    if math.isnan(plain.p_value):
        return "Too early to tell whether combining helps", "unsure"
    if not plain.is_clear:
        return "Combining may have helped, but the gain could be chance", "unsure"
    if named and not named[0].comparison.is_clear:
        return f"Combining helped, but its lead over {named[0].name} could be chance", "unsure"
    better, scored = improved(study.by_series.ratios())
    if 2 * better < scored:
        return "Combining helped in total, but not in most series", "unsure"
    return "Combining helped", "good"


def section(study: Study, baseline: str | None) -> Markup:
    if not study.is_scored:
        lead = "No row has both a forecast and an outcome, so there is nothing to score."
        return _opening("No outcomes yet", "unsure", lead)
    found = rivals(study, baseline)
    plain, best = found[0], found[-1]
    lead = (
        f"The combined forecast's {wording.loss_name(study)} was "
        f"{change_from(plain.comparison.ratio, f'that of a {plain.name}')} of the models."
    )
    if study.is_panel:
        better, scored = improved(study.by_series.ratios())
        lead += f" It was lower in {better:,} of {scored:,} series."
    if best.comparison.ratio > 1 + ROUNDING:
        where = " on the rows that it forecast" * _is_partial(study, best.comparison)
        lead += f" In hindsight, {best.name} alone did better{where}."
    cards = tag("div", *(_card(study, each) for each in found), class_="cards")
    return _opening(*headline(study, found), lead) + cards


def _is_lower(comparison: Comparison) -> bool:
    return comparison.ratio < 1 - ROUNDING


def _is_partial(study: Study, comparison: Comparison) -> bool:
    return comparison.rows < study.scores["rows"][0]


def _opening(title: str, tone: str, lead: str) -> Markup:
    return tag("h1", title, class_=tone) + tag("p", lead, class_="lead")


def evidence(comparison: Comparison) -> tuple[str, str]:
    """The interval and the test, in words."""
    if comparison.ratio == math.inf:
        return "", "The rival made no error"
    if comparison.ratio == 1:
        return "", "No difference"
    if math.isnan(comparison.p_value):
        return "", "Too few times to test"
    span = ""
    if comparison.high < math.inf:
        span = f"95% interval: {wording.between(comparison.low, comparison.high)}"
    finding = "Unlikely to be chance" if comparison.is_clear else "Could be chance"
    return span, f"{finding} ({wording.p_value(comparison.p_value)})"


def _card(study: Study, rival: Rival) -> Markup:
    comparison = rival.comparison
    heading = {
        "plain": f"Against the {rival.name}",
        "baseline": f"Against your baseline, {rival.name}",
        "best": f"Against the best model in hindsight, {rival.name}",
    }[rival.role]
    if not comparison.rows:
        return tag("div", tag("h3", heading), tag("p", "It has no scored rows."), id=rival.role)
    lines = [line for line in evidence(comparison) if line]
    if _is_partial(study, comparison):
        lines.append(f"On the {counted(comparison.rows, 'row')} that it forecast")
    if rival.role == "best":
        lines.append("Nobody could have picked it beforehand")
    tone = ("good" if comparison.ratio < 1 else "bad") if comparison.is_clear else "plain"
    number = tag("strong", change(comparison.ratio), class_=tone)
    body = tag("div", *(tag("p", line) for line in lines))
    return tag("div", tag("h3", heading), number, body, id=rival.role)
