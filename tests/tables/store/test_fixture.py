"""States that were stored in format 1 still open, and go on to the same numbers."""

import json
import shutil

import polars as pl
import pytest

import hedgerow as hr
from hedgerow.tables import store
from scripts.make_fixture import DAYS, FIXTURES, OPTIONS, STORED_DAYS, rounds, run_day

FOLDER = FIXTURES / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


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


def test_a_stored_mixture_goes_on():
    mixture, (advice, outcomes) = hr.Mixture.load(FOLDER / "mixture.npz"), rounds()
    for t, expected in enumerate(EXPECTED["mixture"], STORED_DAYS):
        mixture.update(outcomes[t - 1])
        assert mixture.predict(advice[t]) == pytest.approx(expected, rel=1e-9)
