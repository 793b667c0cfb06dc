"""The answer at the top of the page: did combining help, by how much, and how sure is that?"""

import math
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from hedgerow._engine.threads import in_threads
from hedgerow.evaluation.significance import Comparison
from hedgerow.report import wording
from hedgerow.report.promises import held
from hedgerow.report.study import Rival, Study, improved
from hedgerow.report.wording import ROUNDING, change, change_from, counted, tag

SLIGHT, LARGE = 0.01, 0.25  # gains, as a share of the reference's loss
OUTDONE = 1.1  # the combination's loss over the best model's, from which the headline says so
TELLING = 0.25  # the share of the loss from which the verdict names outcomes that were not yet due
FAR = 2  # a ratio of losses that needs no test
_FEWEST_TIMES = 12  # as the test needs


class Match(NamedTuple):
    rival: Rival
    comparison: Comparison

    @property
    def is_won(self) -> bool:
        return self.comparison.ratio < 1 - ROUNDING


def matches(study: Study, baseline: Rival | None) -> dict[str, Match]:
    """By role. A reference that the user chose does not hide an average that did better."""
    rivals = {"reference": study.reference}
    if study.better_average is not study.reference:
        rivals["average"] = study.better_average
    if baseline is not None:
        rivals["baseline"] = baseline
    rivals["best"] = study.model(str(study.best))
    found = in_threads(lambda rival: Match(rival, study.against(rival.losses)), rivals.values())
    return dict(zip(rivals, found, strict=True))


def headline(study: Study, found: dict[str, Match]) -> tuple[str, str]:
    """The verdict, and its tone: "good", "unsure" or "bad"."""
    main, best = found["reference"], found["best"]
    ratio, size = main.comparison.ratio, f"loss {change(main.comparison.ratio)}"
    others = [found[role] for role in ("baseline", "average") if role in found]
    others = [each for each in others if each.comparison.rows]
    is_flawless = ratio in (1, math.inf) and len(study.timeline) >= _FEWEST_TIMES
    if math.isnan(main.comparison.p_value) and not is_flawless:
        return "Too early to tell whether combining helps", "unsure"
    if not main.is_won:
        is_sure = main.comparison.is_clear or ratio >= FAR
        return f"Combining did not help: {size}", "bad" if is_sure else "unsure"
    for other in others:
        if not other.is_won:
            is_sure = other.comparison.is_clear or other.comparison.ratio >= FAR
            return f"Combining did not beat {other.rival}", "bad" if is_sure else "unsure"
    if best.comparison.ratio >= OUTDONE:
        far = "far " * (best.comparison.ratio >= FAR)
        beat = "beat" if main.comparison.is_clear else "may have beaten"
        return f"Combining {beat} {main.rival}, but {best.rival} alone did {far}better", "unsure"
    if not main.comparison.is_clear:
        return "Combining may have helped, but the gain could be chance", "unsure"
    for other in others:
        if not other.comparison.is_clear:
            return f"Combining helped, but its lead over {other.rival} could be chance", "unsure"
    better, scored = improved(study.by_series.ratios())
    if 2 * better < scored:
        return "Combining helped in total, but not in most series", "unsure"
    if ratio > 1 - SLIGHT:
        return f"Combining made little difference: {size}", "unsure"
    return f"Combining helped{' a lot' * (ratio <= 1 - LARGE)}: {size}", "good"


def section(study: Study, baseline: Rival | None, outcomes: str) -> Markup:
    if not study.is_scored:
        why = "No row has both a forecast and an outcome, so there is nothing to score."
        return tag("h1", "No outcomes yet", class_="unsure") + tag("p", why, class_="lead")
    found = matches(study, baseline)
    main, best = found["reference"], found["best"]
    rival = f"that of {main.rival}" + " of the models" * (not main.rival.is_model)
    lead = [
        f"The combined forecast's {wording.loss_name(study)} was "
        f"{change_from(main.comparison.ratio, rival)}{_where(study, main)}."
    ]
    if study.is_panel:
        better, scored = improved(study.by_series.ratios())
        lead.append(f"It was lower in {better:,} of {scored:,} series.")
    lead.append(_miss(study, main))
    if best.comparison.ratio > 1 + SLIGHT and best.rival.label != main.rival.label:
        lead.append(f"In hindsight, {best.rival} alone did better{_where(study, best)}.")
    lead += _intervals(study)
    lead.append(not_due(study, TELLING))
    title, tone = headline(study, found)
    cards = (_card(study, role, each) for role, each in found.items())
    return (
        tag("h1", title, class_=tone)
        + tag("p", " ".join(filter(None, lead)), class_="lead")
        + (tag("p", outcomes, class_="note", id="outcomes") if outcomes else "")
        + tag("div", *cards, class_="cards")
    )


def _miss(study: Study, main: Match) -> str:
    """The mean absolute error, in the data's units. Of quantiles, that of the median."""
    if study.has_events:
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
    if mine != theirs and (misses[0] < misses[1]) != main.is_won:
        text += f" The two measures disagree; the verdict follows the {wording.loss_name(study)}."
    return text


def not_due(study: Study, least_share: float) -> str:
    """On the outcomes that may be placeholders, if they hold so much of the loss."""
    if study.view.early is None or not (rows := study.scores["not_due"][0]):
        return ""
    own = study.combined_losses
    is_early = study.view.early.to_numpy().astype(np.int64)
    rest, early = study.totals(own, own, is_early, 2).total[:, 0]
    if (share := early / (early + rest) if early else 0.0) < least_share:
        return ""
    return (
        f"The outcomes of {counted(rows, 'row')} were not yet due at the latest cutoff, and make "
        f"up {share:.0%} of the combination's loss. Check that they are final."
    )


def _intervals(study: Study) -> list[str]:
    shares = {
        level: held(study, low.to_numpy(), high.to_numpy())
        for level, (low, high) in sorted(study.view.intervals.items())[-2:]
    }
    return [
        f"The {level:g}% interval held {share:.1%} of the outcomes."
        for level, share in shares.items()
        if share is not None
    ]


def _where(study: Study, match: Match) -> str:
    is_partial = match.comparison.rows < study.scores["rows"][0]
    return f", on the {counted(match.comparison.rows, 'row')} that it forecast" * is_partial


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
    rival, comparison = match
    who = {"baseline": "your baseline, ", "best": "the best model in hindsight, "}.get(role, "")
    heading = tag("h3", f"Against {who}{rival}")
    if not comparison.rows:
        return tag("div", heading, tag("p", "It has no scored rows."), id=role)
    lines = [*evidence(comparison), _where(study, match).removeprefix(", ").capitalize()]
    if role == "best":
        lines.append("Nobody could have picked it beforehand")
    elif rival is study.better_average and len(study.averages) > 1:
        lines.append("The better of the plain mean and the median")
    tone = ("good" if comparison.ratio < 1 else "bad") if comparison.is_clear else "plain"
    number = tag("strong", change(comparison.ratio), class_=tone)
    size = tag("div", number, " ", tag("span", wording.loss_name(study)))
    body = tag("div", *(tag("p", line) for line in lines if line))
    return tag("div", heading, size, body, id=role)
