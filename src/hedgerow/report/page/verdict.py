"""The answer at the top of the page: did combining help, by how much, and how sure is that?"""

import math

import numpy as np
from markupsafe import Markup

from hedgerow.evaluation.significance import Comparison
from hedgerow.report import promises, remarks, wording
from hedgerow.report.position import SLIGHT, Match, position
from hedgerow.report.study import Study
from hedgerow.report.wording import change, change_from, counted, tag

ROLES = {"baseline": "your baseline, ", "best": "the best model in hindsight, "}


def section(study: Study, found: dict[str, Match], outcomes: str) -> Markup:
    if not study.is_scored:
        why = "No row has both a forecast and an outcome, so there is nothing to score."
        return tag("h1", "No outcomes yet", class_="unsure") + tag("p", why, class_="lead")
    main, best = found["reference"], found["best"]
    rival = f"that of {main.rival}" + " of the models" * (not main.rival.is_model)
    lead = [
        f"The combined forecast's {wording.loss_name(study)} was "
        f"{change_from(main.total.ratio, rival)}{_where(study, main)}."
    ]
    if study.is_panel:
        lead.append(f"It was lower in {main.better:,} of {main.scored:,} series.")
    lead.append(_miss(study, main))
    if best.is_lost and best.total.ratio > 1 + SLIGHT and best.rival.label != main.rival.label:
        lead.append(f"In hindsight, {best.rival} alone did better{_where(study, best)}.")
    lead.append(remarks.placeholders(study))
    finding, sizes, tone = position(study, found)
    cards = (_card(study, role, each) for role, each in found.items())
    notes = {"counted": study.counted.note, "outcomes": outcomes}
    return (
        tag("h1", f"{finding}: ", tag("span", sizes), class_=tone)
        + tag("p", " ".join(filter(None, lead)), class_="lead")
        + tag("p", promises.in_words(study), class_="lead", id="intervals")
        + wording.joined(tag("p", text, class_="note", id=n) for n, text in notes.items() if text)
        + tag("div", *cards, class_="cards")
    )


def _miss(study: Study, main: Match) -> str:
    """The mean absolute error, in the data's units. Of quantiles, that of the median."""
    if study.has_events or study.counted.is_nested:
        return ""
    middle = (
        np.ones(len(study.outcomes), np.int64)
        if study.quantiles is None
        else study.quantiles == 0.5
    )
    forecasts = study.view.combined.to_numpy(), main.rival.forecasts
    own, other = (np.abs(each - study.outcomes) for each in forecasts)
    tally = study.totals(own, other, middle.astype(np.int64, copy=False), 2)
    if not (weight := tally.weight[1, 0]):
        return ""
    misses = tally.total[1, 0] / weight, tally.baseline[1, 0] / weight
    mine, theirs = wording.amounts(*misses)
    who = "it" if study.quantiles is None else "its 0.5 quantile"
    text = f"On average {who} missed by {mine} in the data's units, and {main.rival} by {theirs}."
    if mine != theirs and (misses[0] < misses[1]) != main.is_ahead_in_total:
        text += f" The two measures disagree; the verdict follows the {wording.loss_name(study)}."
    return text


def _where(study: Study, match: Match) -> str:
    is_partial = match.total.rows < study.scores["rows"][0]
    return f", on the {counted(match.total.rows, 'row')} that it forecast" * is_partial


def evidence(comparison: Comparison) -> tuple[str, str]:
    """The interval and the test, in words."""
    if comparison.ratio == math.inf:
        return "", "The rival made no error"
    if comparison.ratio == 1:
        return "", "No difference"
    if math.isnan(comparison.p_value):
        return "", "Too few times to test"
    span = f"95% interval: {wording.between(comparison.low, comparison.high)}"
    if comparison.high == math.inf or (comparison.low < 0.001 and comparison.high > 0.5):
        span = "No interval: a few times decide the totals"
    elif comparison.low < 0.001:
        span = f"95% interval: {change(comparison.high).removeprefix('over ')}, or more"
    finding = "Unlikely to be chance" if comparison.is_clear else "Could be chance"
    return span, f"{finding} ({wording.p_value(comparison.p_value)})"


def _card(study: Study, role: str, match: Match) -> Markup:
    """A panel's cards give sizes only: its one word on chance is the headline's."""
    rival, comparison = match.rival, match.total
    heading = tag("h3", f"Against {ROLES.get(role, '')}{rival}")
    if not comparison.rows:
        return tag("div", heading, tag("p", "It has no scored rows."), id=role)
    lines = list(evidence(comparison))
    if study.is_panel:
        lines = [f"Lower in {match.better:,} of {match.scored:,} series"]
    lines.append(_where(study, match).removeprefix(", ").capitalize())
    if role == "best":
        lines.append("Nobody could have picked it beforehand")
    elif rival is study.better_average and len(study.averages) > 1:
        lines.append("The better of the plain mean and the median")
    is_clear = match.weighed.is_clear and not match.is_split
    tone = ("good" if comparison.ratio < 1 else "bad") if is_clear else "plain"
    number = tag("strong", change(comparison.ratio), class_=tone)
    size = tag("div", number, " ", tag("span", wording.loss_name(study)))
    body = tag("div", *(tag("p", line) for line in lines if line))
    return tag("div", heading, size, body, id=role)
