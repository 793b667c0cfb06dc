"""The common bins of a numeric feature are the same by days, on shards and in one backtest."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.forecasters.sharing import bins
from hedgerow.panel.learn.sharing import notices
from tests.forecasters.sharing.test_time import NUMBER, answers, day
from tests.reference.demand import demand, with_features
from tests.scale.panels import assert_same_rows

DAYS, OPTIONS = 9, {"features": ["heat", "store"]}
# One series begins alone, and the others join it in two waves.
TABLE = with_features(demand(80, DAYS, (1, 3))).filter(
    pl.col("cutoff") >= NUMBER.sign() + NUMBER % 2
)


@pytest.fixture(autouse=True)
def _a_small_sample(monkeypatch):
    monkeypatch.setattr(bins, "_SERIES", 40)
    for module in (bins, notices):
        monkeypatch.setattr(module, "YOUTH", 7)


def test_days_equal_a_backtest(tmp_path, monkeypatch):
    combiner, days = hr.Combiner(**OPTIONS), []
    for cutoff in range(DAYS):
        days.append(answers(combiner.run(*day(TABLE, OPTIONS, cutoff), accept=True)))
        if cutoff in (0, 4):
            combiner.save(tmp_path / "state")
            combiner = hr.Combiner.load(tmp_path / "state")
    expected = answers(hr.backtest(TABLE, **OPTIONS))
    assert_same_rows(pl.concat(days), expected)
    monkeypatch.setattr(bins, "_FEWEST_PAIRS", np.inf)
    assert not answers(hr.backtest(TABLE, **OPTIONS)).equals(expected)


def test_shards_equal_one_process(lazy):
    found = hr.backtest(lazy(TABLE), shards=3, **OPTIONS)
    assert_same_rows(answers(found), answers(hr.backtest(TABLE, **OPTIONS)))


def test_a_circle_that_began_without_a_sample_goes_on_with_own_bins(monkeypatch):
    combiner, is_early = hr.Combiner(**OPTIONS), pl.col("cutoff") < 3
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(notices, "_sample", lambda *_: bins.NO_SAMPLE)
        expected = answers(hr.backtest(TABLE, **OPTIONS)).filter(~is_early)
        combiner.run(TABLE.filter(is_early))
    assert_same_rows(answers(combiner.run(TABLE.filter(~is_early))), expected)
