"""A column per expert, each giving a label, under zero_one loss."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from hedgerow.arrays.labels import Labels
from hedgerow.errors import InputError
from hedgerow.io.conventions import Role
from hedgerow.options import COMBINED, POINTS, QUANTILE, Settings
from hedgerow.panel.answers import Played, column
from hedgerow.panel.ordering import Order
from hedgerow.panel.read.columns import TEXT_TYPES, as_array
from hedgerow.panel.read.layouts.points import Layout


class Coded(Layout):
    """A layout whose outcomes are labels."""

    has_sizes = False

    def __init__(self, frame: pl.DataFrame, roles: Mapping[str, Role], settings: Settings) -> None:
        super().__init__(frame, roles, settings)
        if QUANTILE in frame:
            raise InputError(
                "Labels and classes have no quantiles.", "drop column {column!r}", column=QUANTILE
            )
        self._labels = Labels()

    @property
    def label_texts(self) -> list[str]:
        return self._labels.known

    def decode(self, values: pl.Series) -> np.ndarray:
        name = f"column {values.name!r}"
        if values.dtype not in TEXT_TYPES:
            return self._labels.encode(as_array(values), name)
        texts = values.cast(pl.String)
        distinct = texts.drop_nulls().unique()
        codes = pl.Series(self._labels.encode(distinct.to_list(), name))
        return texts.replace_strict(distinct, codes, default=None).cast(pl.Float64).to_numpy()


class Votes(Coded):
    def __init__(self, frame: pl.DataFrame, roles: Mapping[str, Role], settings: Settings) -> None:
        super().__init__(frame, roles, settings)
        self._codes = {name: pl.Series(name, self.decode(frame[name])) for name in roles}

    def advice(self, kind: str, expert: str) -> pl.Series:
        return self._codes[expert]

    def settle(self, played: Mapping[str, Played], orders: Mapping[str, Order]) -> None:
        played[POINTS].answers.offsets[:] = 0.0  # A label is chosen, not summed.

    def columns(self, played: Mapping[str, Played]) -> list[pl.Series]:
        codes = column(COMBINED, played[POINTS].answers.forecasts)
        if self.label_texts:
            return [as_labels(codes, self.label_texts)]
        kinds = {self.frame[name].dtype for name in self.roles} - {pl.Null}
        return [codes.cast(kinds.pop()) if len(kinds) == 1 else codes]


def as_labels(codes: pl.Series, texts: list[str]) -> pl.Series:
    known = Labels().encode(texts, "labels")
    return codes.replace_strict(known, texts, default=None, return_dtype=pl.String)
