import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests.reference.days import combined
from tests.reference.tables import EXPERTS, panel

TABLE = panel(empty=0.2).with_columns(
    most=pl.when(pl.col("ds") % 3 > 0).then(10 + pl.col("ds") % 2)
)
LEVELS = TABLE.join(pl.DataFrame({"quantile": [0.1, 0.5, 0.9]}), how="cross")
TABLES = {
    "points": (TABLE, {"level": [50, 95]}),
    "quantiles": (LEVELS.with_columns(pl.col(EXPERTS) + pl.col("quantile")), {}),
    "intervals": (
        TABLE.with_columns(**{"a-lo-80": pl.col("a") - 1, "a-hi-80": pl.col("a") + 1}),
        {"level": 95},
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_all_that_is_issued_is_cut(name):
    table, options = TABLES[name]
    free = hr.backtest(table, rule="mlpoly", ignore="most", **options)
    cut = hr.backtest(table, rule="mlpoly", bounds=(9.5, "most"), **options)
    expected = combined(free).select(pl.all().clip(9.5, table["most"].fill_null(99)))
    assert combined(cut).equals(expected)
    assert not combined(cut).equals(combined(free))
    moved = cut.view.combined - free.view.combined
    np.testing.assert_allclose(cut.view.offset, free.view.offset + moved, atol=1e-12)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ((2, 1), "lower bound that is not above"),
        ((np.nan, 1), "lower bound that is not above"),
        (5, "a lower and an upper"),
        ((0, 1, 2), "a lower and an upper"),
        ((0, "y"), "is a key or the outcome"),
        ((0, "capacity"), "no column 'capacity'"),
        ((10.5, "most"), "cross in row 1: the lower is 10.5 and the upper 10"),
    ],
)
def test_bad_bounds_are_refused(bounds, message):
    with pytest.raises(hr.InputError, match=message):
        hr.backtest(TABLE, rule="mlpoly", bounds=bounds)


def test_infinity_is_no_bound_and_labels_have_none():
    assert hr.Combiner(bounds=(0, np.inf)).settings.bounds == (0.0, None)
    assert hr.Combiner(bounds=[-np.inf, None]).settings.bounds == ()
    with pytest.raises(hr.InputError, match="have no bounds"):
        hr.backtest(TABLE, loss="zero_one", bounds=(0, 1))
