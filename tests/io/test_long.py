import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr

LONG = pl.DataFrame(
    [
        ("01", 1, 10.0, "b", 12.0, 7),
        ("01", 1, None, "a", 11.0, 8),
        ("1", 1, None, "a", 21.0, 9),
        ("01", 2, 30.0, "a", 31.0, 10),
        ("01", 2, 30.0, "b", 32.0, 11),
    ],
    schema=["unique_id", "ds", "y", "model", "value", "job"],
    orient="row",
)
WIDE = pl.DataFrame(
    [("01", 1, 10.0, 11.0, 12.0), ("1", 1, None, 21.0, None), ("01", 2, 30.0, 31.0, 32.0)],
    schema=["unique_id", "ds", "y", "a", "b"],
    orient="row",
)


@pytest.mark.parametrize(
    "kind", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow]
)
def test_a_column_per_model_in_the_same_kind_of_table(kind):
    wide = hr.from_long(kind(LONG))
    assert type(wide) is type(kind(LONG))
    assert_frame_equal(pl.DataFrame(wide), WIDE)


def test_to_long_undoes_it():
    long = hr.to_long(WIDE, ["a", "b"])
    assert_frame_equal(long.drop("y"), LONG.drop("y", "job"), check_row_order=False)
    assert_frame_equal(hr.from_long(long), WIDE)


def test_levels_that_differ_by_rounding_share_a_row():
    long = LONG[:2].with_columns(quantile=pl.Series([0.15, 0.15000000000000002]))
    assert hr.from_long(long).select("quantile", "a", "b").rows() == [(0.15, 11.0, 12.0)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.concat([LONG, LONG[2]]), "forecast of 'a' is in row 2 and in row 5"),
        (LONG.with_columns(y="job"), "'y' is 7 in row 0 but 8 in row 1"),
        (LONG.rename({"model": "team"}), "'team'.*model_col="),
        (LONG.with_columns(pl.col("model").replace("a", None)), "empty in row 1"),
        (LONG.with_columns(pl.col("model").replace("a", "y")), "model is named 'y'"),
    ],
)
def test_faults_are_explained(table, message):
    with pytest.raises(hr.InputError, match=message):
        hr.from_long(table)


def test_bounds_beside_the_value_become_each_models():
    value = pl.col("value")
    long = LONG.with_columns(p10=value - 1, **{"0.9": value + 1}, value_lower=value - 2)
    ends = {"-q-10": -1, "-q-90": 1, "_lower": -2}
    wide = WIDE.with_columns((pl.col("a", "b") + by).name.suffix(end) for end, by in ends.items())
    assert_frame_equal(hr.from_long(long), wide, check_column_order=False)
