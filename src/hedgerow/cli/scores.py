"""The short score table that commands print."""

from typing import Any

from hedgerow.cli.console import aligned

MOST_EXPERTS = 20


def score_table(result: Any) -> str:
    """The combination, the plain mean and the experts, best first."""
    scores = result.scores(oracles=False).to_dicts()
    combined, baselines, experts = (
        [score for score in scores if score["kind"] == kind]
        for kind in ("combined", "baseline", "expert")
    )
    if not combined or not combined[0]["rows"]:
        return "No forecast has an outcome, so there are no scores."
    experts.sort(key=lambda score: (not score["best"], score["ratio"] is None, score["ratio"] or 0))
    shown = [combined[0], baselines[0], *experts[:MOST_EXPERTS]]
    rows = [["", "rows", "loss", f"vs {baselines[0]['name']}", ""]]
    rows += [
        [
            score["name"],
            f"{score['rows']:,}",
            _loss(score["loss"]),
            "-" if score["ratio"] is None else f"{score['ratio']:.3f}",
            "best expert, in hindsight" if score["best"] else "",
        ]
        for score in shown
    ]
    lines = [aligned(rows, right=(1, 2, 3))]
    if len(experts) > MOST_EXPERTS:
        lines.append(f"... and {len(experts) - MOST_EXPERTS:,} more experts")
    return "\n".join(lines)


def _loss(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e4 <= value < 1e12 else f"{value:#.5g}"
