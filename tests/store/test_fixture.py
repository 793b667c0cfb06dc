"""States that were stored in format 1 still open, and go on to the same numbers."""

import json
import shutil

import polars as pl
import pytest

import hedgerow as hr
from hedgerow import store
from scripts import more_fixtures as more
from scripts.make_fixture import DAYS, FIXTURES, OPTIONS, STORED_DAYS, rounds, run_day

FOLDER = FIXTURES / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
MORE = json.loads((FOLDER / "more.json").read_text())


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("rebuild", [False, True])
def test_a_stored_combiner_goes_on(name, rebuild, tmp_path):
    folder = shutil.copytree(FOLDER / name, tmp_path / name)
    combiner = hr.Combiner.load(folder)
    assert run_day(combiner, STORED_DAYS - 1)["Combined"].equals(
        combiner.history().forecasts["Combined"].tail(4)
    )
    if rebuild:
        combiner.rebuild()
    forecasts = pl.concat(run_day(combiner, day) for day in range(STORED_DAYS, DAYS))
    for column, values in EXPECTED[name].items():
        assert forecasts[column].to_list() == pytest.approx(values, rel=1e-9)
    combiner.save(folder)
    store.check(folder)


@pytest.mark.parametrize("name", ["mixture", "mixture-auto"])
def test_a_stored_mixture_goes_on(name):
    mixture, (advice, outcomes) = hr.Mixture.load(FOLDER / f"{name}.npz"), rounds()
    for t, expected in enumerate((EXPECTED | MORE)[name], STORED_DAYS):
        mixture.update(outcomes[t - 1])
        assert mixture.predict(advice[t]) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", more.JOBS)
def test_other_layouts_and_shards_go_on(name, tmp_path):
    make, _, shards = more.JOBS[name]
    if shards:
        pytest.importorskip("dask.dataframe")
    folder, days = shutil.copytree(FOLDER / name, tmp_path / name), []
    for day in range(STORED_DAYS, DAYS):
        combiner, tables = hr.Combiner.load(folder), more.day_of(make(), day)
        forecasts = combiner.run(*(map(more.on_dask, tables) if shards else tables)).forecasts
        days.append(pl.DataFrame(forecasts.compute().sort_index()) if shards else forecasts)
        combiner.save(folder)
    for column, values in MORE[name].items():
        assert pl.concat(days)[column].to_list() == pytest.approx(values, rel=1e-9)


def test_a_stored_learner_goes_on():
    learner = hr.Learner.load(FOLDER / "learner.npz")
    for losses, expected in zip(more.losses()[STORED_DAYS:], MORE["learner"], strict=True):
        assert learner.weights.tolist() == pytest.approx(expected, rel=1e-9)
        learner.update(losses)


@pytest.mark.parametrize("name", more.BANDITS)
def test_a_stored_bandit_goes_on(name):
    bandit = getattr(hr.bandits, name).load(FOLDER / f"{name}.npz")
    assert more.pull(bandit, range(STORED_DAYS, DAYS)) == pytest.approx(MORE[name], rel=1e-9)


def test_a_compressed_file_opens():
    assert hr.compression.decompress((FOLDER / "text.packed").read_bytes()) == more.TEXT
