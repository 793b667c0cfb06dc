"""A state that an earlier version of its rule has learned."""

import shutil

import numpy as np
import polars as pl

import hedgerow as hr
from hedgerow.store.learned import to_tree
from scripts import more_fixtures as more
from scripts.make_fixture import FIXTURES, STORED_DAYS
from tests.reference.days import ACTUALS, TABLE, combined, files_in, play

SHORT = TABLE.filter(pl.col("cutoff") < 8)


def test_with_a_log_it_is_replayed_once_and_issued_forecasts_stand(tmp_path, monkeypatch, caplog):
    """The old version is another rule, which stands in for one with other arrays."""
    with monkeypatch.context() as old:
        old.setattr(hr.rules.MLPoly, "start", lambda _, setting: hr.rules.BOA().start(setting))
        old.setattr(hr.rules.MLPoly, "state_version", 0)
        issued = play(combiner := hr.Combiner("mlpoly", level=80), range(5))
        combiner.save(tmp_path)
    expected = combined(hr.backtest(SHORT, rule="mlpoly", level=80))
    assert not combined(*issued).equals(expected[:45])

    files, combiner = files_in(tmp_path), hr.Combiner.load(tmp_path)
    later = play(combiner, [5])
    assert files_in(tmp_path) == files
    combiner.save(tmp_path)
    later += play(combiner := hr.Combiner.load(tmp_path), [6, 7])
    assert combined(*later).equals(expected[45:])
    assert combined(combiner.history()).equals(combined(*issued, *later))
    assert combined(*play(combiner, [2])).equals(combined(issued[2]))
    assert caplog.text.count("relearns from the log") == 1


def test_the_last_day_of_the_old_version_can_be_redone(monkeypatch):
    with monkeypatch.context() as old:
        old.setattr(hr.rules.MLPoly, "start", lambda _, setting: hr.rules.BOA().start(setting))
        old.setattr(hr.rules.MLPoly, "state_version", 0)
        play(combiner := hr.Combiner("mlpoly"), range(5))
    result = combiner.run(SHORT.filter(cutoff=4), ACTUALS.filter(ds=4), redo=True)
    assert combined(result).equals(combined(hr.backtest(SHORT, rule="mlpoly"))[36:45])


def test_without_a_log_the_pending_forecasts_are_kept(tmp_path, monkeypatch, caplog):
    folder = shutil.copytree(FIXTURES / "format-1" / "sharded-pools", tmp_path / "state")
    today = more.day_of(more.shops(), STORED_DAYS)
    unchanged = hr.Combiner.load(folder).run(*today)
    monkeypatch.setattr(hr.rules.Ridge, "state_version", 2)
    combiner = hr.Combiner.load(folder)
    result = combiner.run(*today)
    assert "starts afresh" in caplog.text
    assert result.summary == unchanged.summary and result.summary.learned == 12
    assert not combined(result).equals(combined(unchanged))
    assert np.isfinite(combined(result).to_numpy()).all()
    combiner.save(folder)
    caplog.clear()
    hr.Combiner.load(folder).run(*more.day_of(more.shops(), STORED_DAYS + 1))
    assert not caplog.text


def test_the_stored_names():
    """To rename one of these is to change the format, which needs a migration."""
    combiner = hr.Combiner("mlpoly", expire=5)
    combiner.run(SHORT.join(pl.DataFrame({"quantile": [0.2, 0.8]}), how="cross"))
    tree = to_tree(combiner.ledgers[0].state)
    track = tree["tracks"]["quantiles"]
    assert set(tree) == {"time_kind", "ignored", "tracks", "edits"}
    assert set(track) == {
        *("experts", "seen", "bank", "versions", "pending", "series", "pools", "splits", "lanes"),
        *("seats", "horizons", "last_cutoff", "clock", "recent", "sizes", "watched", "misfits"),
        *("commons", "dropped", "errors", "usual_weights", "pool_weights"),
    }
    assert set(track["pending"]) == {
        *("time", "known", "outcome", "kind", "cutoff", "deadline", "quantile", "series"),
        *("group", "lane", "seat", "forecast", "advice", "memo"),
    }
