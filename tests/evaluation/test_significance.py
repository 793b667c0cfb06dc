import math

import numpy as np
import pytest
from scipy import fft, signal, stats

from hedgerow.evaluation.significance import diebold_mariano, student_tails


@pytest.mark.parametrize("freedom", [1, 2, 3, 8, 39, 40])
def test_tails_equal_scipys(freedom):
    for t in (0, 0.3, 2, 7):
        assert student_tails(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), abs=1e-12)


def test_the_test_and_the_interval_follow_their_formulas():
    rng = np.random.default_rng(0)
    own, rival = rng.normal(size=(2, 300)) ** 2 * [[1], [1.3]]

    def p_value(differences):
        cosines = int(0.4 * 300 ** (2 / 3))
        variance = np.mean(fft.dct(differences, norm="ortho")[1 : cosines + 1] ** 2)
        return 2 * stats.t.sf(abs(differences.mean()) / math.sqrt(variance / 300), cosines)

    found = diebold_mariano(own, rival, np.arange(300))
    assert found.ratio == pytest.approx(own.sum() / rival.sum())
    assert found.p_value == pytest.approx(p_value(own - rival))
    assert found.low < found.ratio < found.high
    for end in (found.low, found.high):
        assert p_value(own - end * rival) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("length", "overlap", "memory"), [(200, 1, 0), (200, 7, 0), (3000, 1, 0.9)]
)
def test_equally_good_forecasts_differ_about_one_time_in_twenty(length, overlap, memory):
    rng = np.random.default_rng(1)
    errors = signal.lfilter(np.ones(overlap), [1, -memory], rng.normal(size=(500, 2, length)))
    losses = errors**2
    found = [diebold_mariano(*pair, np.arange(length), overlap).is_clear for pair in losses]
    assert 0.02 < np.mean(found) < 0.085
    if overlap > 1 or memory:
        naive = stats.ttest_rel(losses[:, 0], losses[:, 1], axis=1).pvalue < 0.05
        assert naive.mean() > 0.25


def test_copies_of_a_series_are_no_more_evidence():
    own, rival = np.random.default_rng(2).normal(size=(2, 100)) ** 2
    once = diebold_mariano(own, rival, np.arange(100))
    many = diebold_mariano(*(np.tile(each, 50) for each in (own, rival, np.arange(100))))
    assert many[1:] == pytest.approx(once[1:])


def test_rows_without_both_losses_do_not_count():
    own, rival = np.random.default_rng(3).normal(size=(2, 200)) ** 2
    expected = diebold_mariano(own[50:150], rival[50:150], np.arange(100))
    own[:50], rival[150:] = np.nan, np.nan
    assert diebold_mariano(own, rival, np.arange(200)) == pytest.approx(expected)


def test_records_that_show_nothing():
    ones, times = np.ones(50), np.arange(50)
    assert diebold_mariano(ones, ones, times).p_value == 1
    assert diebold_mariano(0 * ones, 0 * ones, times).ratio == 1
    assert diebold_mariano(ones, 0 * ones, times).ratio == math.inf
    assert diebold_mariano(ones, np.nan * ones, times).rows == 0
    assert math.isnan(diebold_mariano(ones, 2 * ones, times // 10).p_value)
    assert math.isnan(diebold_mariano(ones, 2 * ones, times, overlap=20).p_value)
