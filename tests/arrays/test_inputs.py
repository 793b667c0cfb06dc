"""Frames and series in place of arrays."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hedgerow as hr

ADVICE = {"a": [1.0, None, 3.0], "b": [2.0, 3.0, 5.5]}
OUTCOMES = [1, 2, 3]
DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(ADVICE).convert_dtypes(),
        pd.DataFrame(ADVICE).convert_dtypes(dtype_backend="pyarrow"),
        pl.DataFrame(ADVICE),
        pa.table(ADVICE),
    ],
)
def test_a_null_is_a_sleeping_expert(frame):
    expected = hr.combine([[1, 2], [np.nan, 3], [3, 5.5]], OUTCOMES).predictions
    np.testing.assert_array_equal(hr.combine(frame, OUTCOMES).predictions, expected)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_dates_are_no_expert(kind):
    with pytest.raises(hr.InputError, match="advice must hold numbers only"):
        hr.combine(kind(ADVICE | {"ds": DAYS}), OUTCOMES)


@pytest.mark.parametrize("outcomes", [pd.to_datetime(DAYS), pl.Series(DAYS), [10**400, 1, 1]])
def test_outcomes_must_be_floats(outcomes):
    with pytest.raises(hr.InputError, match="outcomes must hold numbers only"):
        hr.combine(pd.DataFrame(ADVICE), outcomes)
