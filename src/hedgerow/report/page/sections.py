"""The page's tables and prose: the series, the scores, and the gaps in the data."""

from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from hedgerow.report import wording
from hedgerow.report.accuracy import label_of
from hedgerow.report.page import verdict
from hedgerow.report.study import Rival, Study, improved
from hedgerow.report.wording import change, change_from, counted, share, table, tag

WORST = 10
_WORTH_A_NOTE = 0.01  # as a share of the loss


def scope(study: Study, title: str | None) -> Markup:
    timeline = study.timeline
    # A forecast of quantiles or classes has several rows.
    noun = "forecast" if study.quantiles is None and not study.has_classes else "row"
    parts = [counted(len(study.outcomes), noun), counted(len(study.experts), "model")]
    if study.is_panel:
        parts.append(counted(len(study.series.names), "series"))
    parts.append(f"{timeline.text(0)} to {timeline.text(-1)}")
    line = tag("p", Markup(" · ").join(tag("span", part) for part in parts), id="scope")
    return tag("p", title, id="name") + line if title else line


def panel_summary(study: Study, baseline: Rival | None) -> Markup:
    ratios = study.by_series.ratios()[:, 0]
    better, scored = improved(ratios)
    lines = [
        f"Combining beat {study.reference} in {better:,} of {scored:,} series "
        f"({share(better, scored)}).",
        f"In the median series its loss was {change(study.median_ratio)}.",
    ]
    if baseline is not None:
        better, scored = improved(study.by_series_against(baseline.losses).ratios())
        if scored:
            lines.append(f"It beat {baseline} in {better:,} of {scored:,}.")
    equal = study.against(study.reference.losses, scaled=True)
    span, finding = verdict.evidence(equal)
    sizes = study.by_series.baseline[:, 0]
    weighed = (
        "With every series scaled to count alike, the loss was "
        f"{change_from(equal.ratio, f'that of {study.reference}')}"
        f"{f' ({span})' * bool(span)}. {finding}."
    )
    if sizes.max() > np.clip(3 / len(sizes), 0.25, 0.8) * sizes.sum():
        largest = study.series.names[int(sizes.argmax())]
        weighed = (
            f"One series, {largest}, makes up {sizes.max() / sizes.sum():.0%} of the loss of "
            f"{study.reference}, and so dominates the totals above. {weighed}"
        )
    return tag("p", " ".join(lines), id="improved") + tag("p", weighed)


def worst_series(study: Study) -> Markup:
    tally, worst = study.by_series, study.ranking[:WORST]
    rows = [
        [
            tag("a", name, href=f"#series={quote(name, safe='')}"),
            f"{count:,}",
            wording.ratio(ratio),
            change(ratio),
        ]
        for name, count, ratio in zip(
            study.series.names[worst], tally.rows[worst, 0], tally.ratios()[worst, 0], strict=True
        )
    ]
    title = "The ten worst" if len(study.ranking) > WORST else "From worst to best"
    heads = ["series", "rows", f"vs {study.reference.label}", "loss"]
    return tag("h3", title) + table("worst", heads, rows)


def scores(study: Study) -> Markup:
    """All but the models, which have their own table."""
    shown = [each for each in study.standings if each.kind != "expert"]
    rows = [
        [
            tag("span", label_of(study, each))
            + (tag("small", "oracle") if each.kind == "oracle" else ""),
            f"{each.rows:,}",
            wording.loss(each.loss),
            wording.ratio(each.ratio),
        ]
        for each in shown
    ]
    heads = ["forecast", "rows", wording.loss_name(study), f"vs {study.reference.label}"]
    note = "Oracles are chosen for each series apart." * study.is_panel
    if not study.oracles:
        note = "Oracles are left out of a run this large; scores() fits them."
    note = f"{note} {verdict.not_due(study, _WORTH_A_NOTE)}".strip()
    return tag("h3", "Scores") + tag("p", note, class_="note") + table("scores", heads, rows)


def gaps(study: Study) -> Markup:
    view, total = study.view, len(study.outcomes)
    facts = []
    for missing, what in (
        (view.outcome, "have no outcome" + " or a weight of 0" * (view.weight is not None)),
        (view.combined, "had no model at all"),
    ):
        if count := missing.null_count():
            facts.append(f"{count:,} of {total:,} rows ({share(count, total)}) {what}.")
    facts += _pauses(study) + _short_series(study)
    if absent := sum(each.has_nulls() for each in view.advice):
        facts.append(
            f"{absent:,} of {counted(len(study.experts), 'model')} missed some rows, as the table "
            "of models shows. Those rows were combined from the models that were present."
        )
    if not facts:
        return tag("p", "None: every row has an outcome and a forecast from every model.")
    return tag("ul", *(tag("li", fact) for fact in facts), id="gaps")


def _pauses(study: Study) -> list[str]:
    timeline = study.timeline
    steps = timeline.steps
    pauses = np.count_nonzero(steps > 1.5 * timeline.step)
    if not pauses:
        return []
    longest = int(steps.argmax())
    found = f"have {counted(int(pauses), 'pause')}" if 4 * pauses < len(steps) else "are irregular"
    before, after = (timeline.text(rank, exact=True) for rank in (longest, longest + 1))
    return [f"The times {found}. The longest pause lies between {before} and {after}."]


def _short_series(study: Study) -> list[str]:
    lengths = np.bincount(study.series.of_row)
    if not (count := np.count_nonzero(lengths < lengths.max())):
        return []
    return [
        f"{count:,} of {len(lengths):,} series have fewer rows than the fullest, which has "
        f"{lengths.max():,}. The shortest has {lengths.min():,}."
    ]


def method(study: Study) -> Markup:
    settings = study.view.settings
    options = [
        f"It was told the features {', '.join(settings.features)}." * bool(settings.features),
        "Its forecasts were kept within bounds." * bool(settings.bounds),
        "They were made to add up over a hierarchy." * bool(settings.hierarchy),
        "The models and their averages are scored as they came."
        * bool(settings.bounds or settings.hierarchy),
    ]
    lines = [
        f"The models were combined by hedgerow's rule {settings.rule}. "
        + "".join(f"{each} " for each in options if each)
        + "Each combined forecast used only the outcomes that were known by its cutoff. The first "
        "forecasts, made before anything was learned, are scored too.",
        "Intervals and p-values come from a two-sided Diebold-Mariano test. It sums the rows of "
        "each time and allows for errors that persist, so that neither many series nor "
        "overlapping forecasts pass for more evidence than they are. It speaks of this period: "
        "it cannot promise that the future will be alike.",
    ]
    if study.row_weights is not None:
        lines.append("Each row's loss counts by its weight, in every figure and test.")
    return wording.joined(tag("p", line) for line in lines)
