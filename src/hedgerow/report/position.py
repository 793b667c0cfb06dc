"""The one position on whether combining helped, which the page and the terminal both state."""

import math
from typing import NamedTuple

from hedgerow._engine.threads import in_threads
from hedgerow.evaluation.significance import Comparison
from hedgerow.report.study import Rival, Study, improved
from hedgerow.report.wording import ROUNDING, change_from

SLIGHT, LARGE = 0.01, 0.25  # gains, as a share of the reference's loss
OUTDONE = 1.1  # the combination's loss over the best model's, from which the headline says so
FAR = 2  # a ratio of losses that needs no test
_FEWEST_TIMES = 12  # as the test needs


class Match(NamedTuple):
    """The combination against one rival.

    Attributes:
        total: Of the losses as they are, in which a large series counts for more.
        weighed: What decides. In a panel, half of it is `total`, and in the other half all series
            count alike.
        better, scored: In how many series the combination had the lower loss, and of how many.
    """

    rival: Rival
    total: Comparison
    weighed: Comparison
    better: int
    scored: int

    @property
    def is_ahead_in_total(self) -> bool:
        return self.total.ratio < 1 - ROUNDING

    @property
    def is_ahead_in_most(self) -> bool:
        return 2 * self.better > self.scored if self.scored > 1 else self.is_ahead_in_total

    @property
    def is_split(self) -> bool:
        """Whether the total says one thing, and most series another."""
        return self.is_ahead_in_total != self.is_ahead_in_most and 2 * self.better != self.scored

    @property
    def is_lost(self) -> bool:
        """Behind in total, and without a majority of series that makes up for it."""
        is_narrow = 3 * self.better <= 2 * self.scored and self.weighed.ratio > 1
        return not self.is_ahead_in_total and (is_narrow or not self.is_ahead_in_most)


class Position(NamedTuple):
    """`sizes` are the gains over the reference and any baseline; `tone` is good, unsure or bad."""

    finding: str
    sizes: str
    tone: str

    def __str__(self) -> str:
        return f"{self.finding}: {self.sizes}"


def matches(study: Study, baseline: Rival | None) -> dict[str, Match]:
    """By role. A reference that the user chose does not hide an average that did better."""
    rivals = {"reference": study.reference}
    if study.better_average is not study.reference:
        rivals["average"] = study.better_average
    if baseline is not None:
        rivals["baseline"] = baseline
    rivals["best"] = study.model(str(study.best))
    found = in_threads(lambda rival: _match(study, rival), rivals.values())
    return dict(zip(rivals, found, strict=True))


def _match(study: Study, rival: Rival) -> Match:
    by_series = study.by_series_against(rival.losses)
    if study.counted.is_nested:  # A sum of the losses would count each part several times.
        total = weighed = study.against(rival.losses, study.scales(by_series, alike=1))
    else:
        total = weighed = study.against(rival.losses)
        if study.is_panel:
            weighed = study.against(rival.losses, study.scales(by_series, alike=0.5))
    return Match(rival, total, weighed, *improved(by_series.ratios()))


def position(study: Study, found: dict[str, Match]) -> Position:
    main, baseline = found["reference"], found.get("baseline")
    sizes = f"loss {change_from(main.total.ratio, main.rival)}"
    if baseline is not None and baseline.total.rows and baseline.rival.label != main.rival.label:
        sizes += f", and {change_from(baseline.total.ratio, f'your baseline, {baseline.rival}')}"
    finding, tone = _finding(study, found)
    return Position(finding, sizes, tone)


def _finding(study: Study, found: dict[str, Match]) -> tuple[str, str]:
    main, best = found["reference"], found["best"]
    others = [found[role] for role in ("baseline", "average") if role in found]
    others = [each for each in others if each.total.rows]
    ratio = main.total.ratio
    is_flawless = ratio in (1, math.inf) and len(study.timeline) >= _FEWEST_TIMES
    if math.isnan(main.weighed.p_value) and not is_flawless:
        return "Too early to tell whether combining helps", "unsure"
    for each in (main, *others):
        if each.is_lost:
            is_sure = each.weighed.ratio > 1 and each.weighed.is_clear
            what = "help" if each is main else f"beat {each.rival}"
            tone = "bad" if is_sure or each.weighed.ratio >= FAR else "unsure"
            return f"Combining did not {what}", tone
    for each in (main, *others):
        if each.is_split:
            what = "helped" if each is main else f"beat {each.rival}"
            if each.is_ahead_in_most:
                return f"Combining {what} in most series, but not in total", "unsure"
            return f"Combining {what} in total, but not in most series", "unsure"
    if best.is_lost and best.total.ratio >= OUTDONE:
        far = "far " * (best.total.ratio >= FAR)
        helped = "helped" if _is_sure_gain(main) else "may have helped"
        return f"Combining {helped}, but {best.rival} alone did {far}better", "unsure"
    if not _is_sure_gain(main):
        return "Combining may have helped, but the gain could be chance", "unsure"
    for other in others:
        if not _is_sure_gain(other):
            return f"Combining helped, but its lead over {other.rival} could be chance", "unsure"
    if min(ratio, main.weighed.ratio) > 1 - SLIGHT:
        return "Combining made little difference", "unsure"
    return f"Combining helped{' a lot' * (max(ratio, main.weighed.ratio) <= 1 - LARGE)}", "good"


def _is_sure_gain(match: Match) -> bool:
    return match.weighed.is_clear and match.weighed.ratio < 1
