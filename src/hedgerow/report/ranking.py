"""Several runs on one table, ranked by their loss."""

from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.evaluation.significance import diebold_mariano
from hedgerow.panel.scoring.view import View
from hedgerow.report.study import Study, improved


class Ranking:
    """Takes one run at a time, and keeps only its losses."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []
        self._losses: dict[str, np.ndarray] = {}

    def add(self, rule: str, view: View) -> None:
        study = Study(view)
        if not study.is_scored:
            raise InputError("No forecast has an outcome, so there is nothing to rank.")
        if not self._rows:
            self.plain_name, self._timeline = study.plain.label, study.timeline
            self._weights = study.row_weights
        score = study.scores.row(0, named=True)
        row = {"rule": rule} | {key: score[key] for key in ("rows", "loss", "ratio")}
        if study.is_panel:
            better, scored = improved(study.by_series.ratios())
            row |= {"median_series_ratio": study.median_ratio, "series_improved": better / scored}
        self._rows.append(row)
        self._losses[rule] = study.combined_losses

    def table(self) -> pl.DataFrame:
        """A row per rule, best first. `p_value` tests each of the others against that one."""
        rows, timeline = sorted(self._rows, key=lambda row: row["loss"]), self._timeline
        first, *others = (self._losses[row["rule"]] for row in rows)
        alike = timeline.ranks, timeline.overlap, self._weights
        tests = [diebold_mariano(each, first, *alike) for each in others]
        p_values = np.array([np.nan, *(test.p_value for test in tests)])
        return pl.DataFrame(rows).with_columns(pl.Series("p_value", p_values, nan_to_null=True))
