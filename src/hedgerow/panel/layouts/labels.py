"""A column per expert, each giving a label, under zero_one loss."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from hedgerow.arrays.labels import Labels
from hedgerow.errors import InputError
from hedgerow.options import COMBINED, POINTS, QUANTILE, Settings
from hedgerow.panel.columns import as_array
from hedgerow.panel.layouts.base import Layout, Part, Played


def label_codes(labels: Labels, column: pl.Series) -> np.ndarray:
    """The code of each label, with NaN for none. Each distinct text is coded once."""
    name = f"column {column.name!r}"
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return labels.encode(as_array(column), name)
    texts = column.cast(pl.String)
    distinct = texts.drop_nulls().unique()
    codes = pl.Series(labels.encode(distinct.to_list(), name))
    return texts.replace_strict(distinct, codes, default=None, return_dtype=pl.Float64).to_numpy()


class Votes(Layout):
    def __init__(self, frame: pl.DataFrame, advice: Sequence[str], settings: Settings) -> None:
        super().__init__(frame, advice, settings)
        if QUANTILE in frame:
            raise InputError(f"Labels have no quantiles. Drop column {QUANTILE!r}, or the loss.")
        self._labels = Labels()
        self._codes = {name: pl.Series(name, self.decode(frame[name])) for name in advice}

    def parts(self) -> dict[str, Part]:
        return {POINTS: Part(self.advice, self._codes.__getitem__, has_offset=False)}

    @property
    def label_texts(self) -> list[str]:
        return self._labels.known

    def decode(self, outcomes: pl.Series) -> np.ndarray:
        return label_codes(self._labels, outcomes)

    def columns(self, played: Mapping[str, Played]) -> list[pl.Series]:
        codes = pl.Series(COMBINED, played[POINTS].answers.forecasts, nan_to_null=True)
        if texts := self._labels.known:
            known = self._labels.encode(texts, "labels")
            return [codes.replace_strict(known, texts, default=None, return_dtype=pl.String)]
        kinds = {self.frame[name].dtype for name in self.advice} - {pl.Null}
        return [codes.cast(kinds.pop()) if len(kinds) == 1 else codes]
