"""A daily file continues the model that it is named after."""

import pytest

from hedgerow.cli.gathering import by_model


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ("lgbm_0104.csv ETS_0104.parquet", "lgbm_cv ets_cv"),
        ("ets_cv.csv tft_cv.csv", "ets_cv tft_cv"),
        ("ets_cv.csv ets_damped.csv", "ets_cv ets_damped"),
        ("ets_a.csv ets_b.csv", "ets_a ets_b"),
        ("ets_lgbm.csv tft.csv", "ets_lgbm tft"),
        ("ets_new=a.csv lgbm.csv", "ets_new lgbm_cv"),
    ],
)
def test_a_file_continues_a_model_only_where_that_is_clear(sources, expected):
    assert list(by_model(sources.split(), {"ets_cv", "lgbm_cv"})) == expected.split()
