from datetime import datetime

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.report.timeline import Timeline, thin


@given(st.integers(1, 400), st.integers(6, 60))
def test_thinning_keeps_the_ends_and_extremes(length, most):
    curves = np.random.default_rng(0).standard_cauchy((2, length))
    curves[1, 1::3] = np.nan
    kept = thin(list(curves), most)
    assert set(kept) >= {0, length - 1, curves[0].argmin(), curves[0].argmax()}
    assert len(kept) == length if length <= most else len(kept) <= most


def test_overlap_is_how_many_times_a_forecast_reaches_ahead():
    times = np.arange(100) * 7
    assert Timeline(pl.DataFrame({"ds": times, "cutoff": times - 7})).overlap == 1
    assert Timeline(pl.DataFrame({"ds": times, "cutoff": times - 28})).overlap == 4


def test_bins_leave_a_pause_blank():
    times = np.concatenate([np.arange(500), np.arange(1500, 2000)])
    bins = Timeline(pl.DataFrame({"ds": times, "cutoff": times - 1})).bins(20)
    assert ((bins.start[bins.of_row] <= times) & (times < bins.end[bins.of_row])).all()
    assert not ((bins.start < 1400) & (bins.end > 600)).any()


def test_times_are_drawn_on_their_own_wall_clock():
    times = pl.Series([datetime(1970, 1, 2, 6)]).dt.replace_time_zone("Asia/Tokyo")
    timeline = Timeline(pl.DataFrame({"ds": times, "cutoff": times.dt.offset_by("-1d")}))
    assert timeline.positions.tolist() == [30 * 3_600_000]
