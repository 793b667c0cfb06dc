import io

import polars as pl


def test_robustness_prints_regret_and_growth(hedgerow):
    rules = ["--rule", "ftl", "--rule", "safe_hedge", "--rule", "hedge:eta=1"]
    done = hedgerow("lab", "robustness", *rules, "--data", "alternating", "--rounds", 100)
    assert [line.split() for line in done.out.splitlines()[-3:]] == [
        ["ftl", "25.0", "(1.0)"],
        ["safe_hedge", "2.9", "(0.5)"],
        ["hedge:eta=1", "11.6", "(1.0)"],
    ]


def test_rates_go_to_standard_output_as_data_alone(hedgerow):
    done = hedgerow("lab", "rates", "alternating", "--rounds", 100, "-o", "-")
    assert pl.read_csv(io.StringIO(done.out))["regret"][-1] == 25
    assert "Hedge on alternating" in done.err


def test_gap_shows_the_last_round_and_writes_them_all(hedgerow):
    done = hedgerow("lab", "gap", "alternating", "--rate", "inf", "--rounds", 102, "-o", "gap.csv")
    assert done.out.splitlines()[-1].split() == ["102", "25.50", "25.50", "25.50"]
    assert len(pl.read_csv("gap.csv")) == 102


def test_bounds(hedgerow):
    done = hedgerow("lab", "bounds", "--rule", "ftl", "--repeats", 5)
    assert done.out.splitlines()[-2].split()[:4] == ["halving_survivors", "ftl", "5.00", "5.00"]


def test_an_unknown_sequence_lists_the_known(hedgerow):
    done = hedgerow("lab", "rates", "weather")
    assert "no sequence 'weather'. Choose from: perfect_expert" in done.err


def test_a_bad_output_is_refused_before_any_play(hedgerow, monkeypatch):
    monkeypatch.setattr("hedgerow.lab.lower_bounds", None)
    assert "is a URL" in hedgerow("lab", "bounds", "-o", "nosuch://bucket/out.csv").err
