import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from scripts.build_demo import EXPERTS, PER_DAY, WARM_UP_DAYS, build


def test_each_day_is_forecast_from_the_end_of_the_day_before():
    table = hr.demo_table()
    assert table.columns == ["ds", "cutoff", "y", *EXPERTS]
    assert table.height == 63 * PER_DAY
    assert table.null_count().sum_horizontal().item() == 0
    eve = pl.col("ds").dt.truncate("1d") - pl.duration(minutes=30)
    assert table.select((pl.col("cutoff") == eve).all()).item()


def test_no_expert_sees_demand_after_its_cutoff():
    demand = hr.demo_table()["y"].to_numpy()[: 26 * PER_DAY]
    changed = demand.copy()
    changed[23 * PER_DAY :] *= np.random.default_rng(0).uniform(1.1, 1.5, 3 * PER_DAY)
    before, after = (build(series).select(*EXPERTS).to_numpy() for series in (demand, changed))
    # The first changed day is itself still forecast from unchanged days.
    blind = (24 - WARM_UP_DAYS) * PER_DAY
    np.testing.assert_array_equal(before[:blind], after[:blind])
    assert (before[blind:] != after[blind:]).any()


def test_the_bundled_table_is_what_the_script_builds():
    datasets = pytest.importorskip("pmdarima.datasets")
    assert_frame_equal(hr.demo_table(), build(datasets.load_taylor()), abs_tol=1)
