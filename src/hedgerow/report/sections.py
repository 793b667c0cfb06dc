"""The page's tables and prose: the series, the scores, and the gaps in the data."""

import numpy as np
from markupsafe import Markup

from hedgerow.report import verdict, wording
from hedgerow.report.accuracy import score_name
from hedgerow.report.drawing import short
from hedgerow.report.study import Study
from hedgerow.report.wording import change, change_from, counted, share, table, tag

WORST = 10
MOST_LISTED = 300
_OPEN_ROWS = 20  # longer tables start folded


def scope(study: Study) -> Markup:
    timeline = study.timeline
    parts = [counted(len(study.outcomes), "forecast"), counted(len(study.experts), "model")]
    if study.is_panel:
        parts.append(counted(len(study.series.names), "series"))
    parts.append(f"{timeline.text(0)} to {timeline.text(-1)}")
    return tag("p", Markup(" · ").join(tag("span", part) for part in parts), id="scope")


def panel_summary(study: Study, baseline: str | None) -> Markup:
    ratios = study.by_series.ratios()[:, 0]
    better, scored = verdict.improved(ratios)
    lines = [
        f"Combining beat the {study.plain_name} in {better:,} of {scored:,} series "
        f"({share(better, scored)}).",
        f"In the median series its loss was {change(study.median_ratio)}.",
    ]
    if baseline is not None:
        rival = study.losses_of(verdict.baseline_forecasts(study, baseline))
        better, scored = verdict.improved(study.by_series_against(rival).ratios())
        if scored:
            lines.append(f"It beat {short(baseline)} in {better:,} of {scored:,}.")
    equal = study.against(study.plain_losses, scaled=True)
    span, finding = verdict.evidence(equal)
    sizes = study.by_series.baseline[:, 0]
    weighed = (
        "With every series scaled to count alike, the loss was "
        f"{change_from(equal.ratio, f'that of the {study.plain_name}')}"
        f"{f' ({span})' * bool(span)}. {finding}."
    )
    if sizes.max() > np.clip(3 / len(sizes), 0.25, 0.8) * sizes.sum():
        largest = short(study.series.names[int(sizes.argmax())])
        weighed = (
            f"One series, {largest}, makes up {sizes.max() / sizes.sum():.0%} of the "
            f"{study.plain_name}'s loss, and so dominates the totals above. {weighed}"
        )
    return tag("p", " ".join(lines), id="improved") + tag("p", weighed)


def worst_series(study: Study, chosen: np.ndarray) -> Markup:
    tally, worst = study.by_series, study.ranking[:WORST]
    ratios = tally.ratios()[worst, 0]
    rows = [
        [
            tag("a", short(study.series.names[series]), href="#one", data_series=place),
            f"{tally.rows[series, 0]:,}",
            wording.ratio(ratio),
            change(ratio),
        ]
        for series, place, ratio in zip(
            worst.tolist(), np.searchsorted(chosen, worst), ratios, strict=True
        )
    ]
    title = "The ten worst" if len(study.ranking) > WORST else "From worst to best"
    heads = ["series", "rows", f"vs {study.plain_name}", "loss"]
    return tag("h3", title) + table("worst", heads, rows)


def picker(study: Study, chosen: np.ndarray) -> Markup:
    """A list of the chosen series, which starts at the median one."""
    ratios = study.by_series.ratios()[chosen, 0]
    start = study.ranking[len(study.ranking) // 2] if len(study.ranking) else chosen[0]
    options = [
        tag(
            "option",
            short(name) + ("" if np.isnan(ratio) else f" (loss {change(ratio)})"),
            value=place,
            **({"selected": ""} if series == start else {}),
        )
        for place, (series, name, ratio) in enumerate(
            zip(chosen, study.series.names[chosen], ratios, strict=True)
        )
    ]
    control = tag("label", "Series ", tag("select", *options, id="picker"))
    if len(chosen) == len(study.series.names):
        return control
    note = (
        f"To stay small, this page holds {len(chosen):,} of the {len(study.series.names):,} "
        "series: the worst, the best, and an even spread between. All count in its figures. "
        "To add others, name them when making the report."
    )
    return control + tag("p", note, class_="note")


def scores(study: Study) -> Markup:
    listed = study.scores.to_dicts()
    experts = [row for row in listed if row["kind"] == "expert"]
    experts.sort(key=lambda row: (not row["best"], row["ratio"] is None, row["ratio"] or 0))
    oracles = [row for row in listed if row["kind"] == "oracle" and row["rows"]]
    shown = [row for row in listed if row["kind"] in ("combined", "baseline")]
    shown += experts[:MOST_LISTED] + oracles

    def name(row: dict[str, str]) -> Markup:
        remark = "oracle" if row["kind"] == "oracle" else "best in hindsight" * bool(row["best"])
        return tag("span", score_name(study, row)) + (tag("small", remark) if remark else "")

    rows = [
        [name(row), f"{row['rows']:,}", wording.loss(row["loss"]), wording.ratio(row["ratio"])]
        for row in shown
    ]
    heads = ["forecast", "rows", wording.loss_name(study), f"vs {study.plain_name}"]
    notes = []
    if len(experts) > MOST_LISTED:
        notes.append(f"The best {MOST_LISTED} of {len(experts):,} models are listed.")
    if oracles and study.is_panel:
        notes.append("Oracles are chosen for each series apart.")
    if not study.oracles:
        notes.append("Oracles are left out of a run this large; scores() fits them.")
    body = table("scores", heads, rows) + tag("p", " ".join(notes), class_="note")
    return _folded("All scores", body, len(rows))


def gaps(study: Study) -> Markup:
    view, total = study.view, len(study.outcomes)
    facts = []
    for missing, what in (
        (view.outcome, "have no outcome"),
        (view.combined, "had no model at all"),
    ):
        if count := missing.null_count():
            facts.append(f"{count:,} of {total:,} rows ({share(count, total)}) {what}.")
    facts += _pauses(study) + _short_series(study)
    absent = sorted(
        (each for each in view.advice if each.has_nulls()), key=lambda each: each.count()
    )
    if absent:
        facts.append(
            f"{len(absent):,} of {counted(len(study.experts), 'model')} missed some rows. "
            "Those rows were combined from the models that were present."
        )
    if not facts:
        return tag("p", "None: every row has an outcome and a forecast from every model.")
    listing = tag("ul", *(tag("li", fact) for fact in facts), id="gaps")
    if not absent:
        return listing
    rows = []
    for expert in absent[:MOST_LISTED]:
        ranks = study.timeline.ranks[expert.is_not_null().to_numpy()]
        ends = [study.timeline.text(end(ranks)) if len(ranks) else "-" for end in (np.min, np.max)]
        rows.append([short(expert.name), share(expert.null_count(), total), *ends])
    heads = ["model", "rows missed", "first", "last"]
    return listing + _folded("Models with gaps", table("absent", heads, rows), len(rows))


def _pauses(study: Study) -> list[str]:
    timeline = study.timeline
    steps = timeline.steps
    pauses = np.count_nonzero(steps > 1.5 * timeline.step)
    if not pauses:
        return []
    longest = int(steps.argmax())
    found = f"have {counted(int(pauses), 'pause')}" if 4 * pauses < len(steps) else "are irregular"
    return [
        f"The times {found}. The longest pause lies between {timeline.text(longest)} and "
        f"{timeline.text(longest + 1)}."
    ]


def _short_series(study: Study) -> list[str]:
    lengths = np.bincount(study.series.of_row)
    if not (count := np.count_nonzero(lengths < lengths.max())):
        return []
    return [
        f"{count:,} of {len(lengths):,} series have fewer rows than the fullest, which has "
        f"{lengths.max():,}. The shortest has {lengths.min():,}."
    ]


def method(study: Study) -> Markup:
    rule = study.view.settings.rule
    lines = [
        f"The models were combined by hedgerow's rule {short(str(rule))}. Each combined forecast "
        "used only the outcomes that were known by its cutoff. Every row counts, the first too.",
        "Intervals and p-values come from a two-sided Diebold-Mariano test. It sums the rows of "
        "each time and allows for errors that persist, so that neither many series nor "
        "overlapping forecasts pass for more evidence than they are. It speaks of this period: "
        "it cannot promise that the future will be alike.",
    ]
    return wording.joined(tag("p", line) for line in lines)


def _folded(summary: str, body: Markup, rows: int) -> Markup:
    state = {"open": ""} if rows <= _OPEN_ROWS else {}
    return tag("details", tag("summary", summary), body, **state)
