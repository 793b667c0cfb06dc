"""States that were stored in any format still open, and go on to the same numbers."""

import json
import shutil
from functools import cache

import polars as pl
import pytest

import hedgerow as hr
from hedgerow import store
from hedgerow.places import FORMAT
from scripts import more_fixtures as more
from scripts.make_fixture import DAYS, FIXTURES, OPTIONS, STORED_DAYS, rounds, run_day, table
from scripts.renamed_fixtures import renamed


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request):
    return FIXTURES / f"format-{request.param}"


@pytest.fixture
def expected(stored):
    first, second = (json.loads((stored / n).read_text()) for n in ("expected.json", "more.json"))
    relearned = {"format-1": ("auto", "quantiles"), "format-2": ("auto", "quantiles", "sharded")}
    return first | second | {name: as_relearned(name) for name in relearned.get(stored.name, ())}


@cache
def as_relearned(name):
    """A state of an earlier version of `auto` relearns from its log."""
    make, options = (table, OPTIONS[name]) if name in OPTIONS else more.JOBS[name][:2]
    later = hr.backtest(make(), **options).forecasts.filter(pl.col("cutoff") >= STORED_DAYS)
    return later.select("^Combined.*$").to_dict(as_series=False)


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("rebuild", [False, True])
def test_a_stored_combiner_goes_on(stored, expected, name, rebuild, tmp_path):
    folder = shutil.copytree(stored / name, tmp_path / name)
    combiner = hr.Combiner.load(folder)
    assert run_day(combiner, STORED_DAYS - 1)["Combined"].equals(
        combiner.history().forecasts["Combined"].tail(4)
    )
    if rebuild:
        combiner.rebuild()
    forecasts = pl.concat(run_day(combiner, day) for day in range(STORED_DAYS, DAYS))
    for column, values in expected[name].items():
        assert forecasts[column].to_list() == pytest.approx(values, rel=1e-9)
    combiner.save(folder)
    store.check(folder)


@pytest.mark.parametrize("name", ["renamed", "renamed-from-1"])
@pytest.mark.parametrize("step", ["rebuild", "undo", "status"])
@pytest.mark.parametrize("format", range(2, FORMAT + 1))
def test_a_renamed_state_goes_on_under_old_names_and_new(name, step, format, tmp_path):
    folder = shutil.copytree(FIXTURES / f"format-{format}" / name, tmp_path / name)
    expected = json.loads((FIXTURES / "format-2" / "expected.json").read_text())["mlpoly"]
    getattr(combiner := hr.Combiner.load(folder), step)()
    if step == "undo":
        assert combiner.status().renamed_models == (("a", "a2"),)
        combiner.edit(rename_models={"a": "z"})
    run_day(combiner, STORED_DAYS + 1)
    combiner.save(folder)
    combiner = hr.Combiner.load(folder)
    rows = renamed(table())
    combiner.run(
        rows.filter(pl.col("cutoff") > STORED_DAYS + 1), rows.select("unique_id", "ds", "y")
    )
    history = combiner.history().forecasts
    assert history["Combined"].tail(16).to_list() == pytest.approx(expected["Combined"], rel=1e-9)
    assert history.select("unique_id", "z").equals(rows.select("unique_id", "z"))


@pytest.mark.parametrize("name", ["mixture", "mixture-auto"])
def test_a_stored_mixture_goes_on(stored, expected, name):
    mixture, (advice, outcomes) = hr.Mixture.load(stored / f"{name}.npz"), rounds()
    for t, value in enumerate(expected[name], STORED_DAYS):
        mixture.update(outcomes[t - 1])
        # An earlier version of `auto` is converted, and comes near.
        slack = 0.2 if name == "mixture-auto" and stored.name != f"format-{FORMAT}" else 0.0
        assert mixture.predict(advice[t]) == pytest.approx(value, rel=1e-9, abs=slack)


@pytest.mark.parametrize("name", more.JOBS)
def test_other_layouts_and_shards_go_on(stored, expected, name, tmp_path):
    make, _, shards = more.JOBS[name]
    if shards:
        pytest.importorskip("dask.dataframe")
    folder, days = shutil.copytree(stored / name, tmp_path / name), []
    for day in range(STORED_DAYS, DAYS):
        combiner, tables = hr.Combiner.load(folder), more.day_of(make(), day)
        forecasts = combiner.run(*(map(more.on_dask, tables) if shards else tables)).forecasts
        days.append(pl.DataFrame(forecasts.compute().sort_index()) if shards else forecasts)
        combiner.save(folder)
    for column, values in expected[name].items():
        if (stored.name, name) == ("format-1", "sharded"):  # It has no log to relearn from.
            assert pl.concat(days)[column].to_list() == pytest.approx(values, rel=0.05)
        else:
            assert pl.concat(days)[column].to_list() == pytest.approx(values, rel=1e-9)
    assert combiner.status().learned > 0


def test_a_stored_learner_goes_on(stored, expected):
    learner = hr.Learner.load(stored / "learner.npz")
    for losses, value in zip(more.losses()[STORED_DAYS:], expected["learner"], strict=True):
        assert learner.weights.tolist() == pytest.approx(value, rel=1e-9)
        learner.update(losses)


@pytest.mark.parametrize("name", more.BANDITS)
def test_a_stored_bandit_goes_on(stored, expected, name):
    bandit = getattr(hr.bandits, name).load(stored / f"{name}.npz")
    assert more.pull(bandit, range(STORED_DAYS, DAYS)) == pytest.approx(expected[name], rel=1e-9)


def test_a_compressed_file_opens(stored):
    assert hr.compression.decompress((stored / "text.packed").read_bytes()) == more.TEXT
