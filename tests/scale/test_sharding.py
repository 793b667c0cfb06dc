"""Sharded runs against the one-process run, on Dask's scheduler that needs no cluster."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.history.day import Day
from hedgerow.scale.routing import key_hashes
from hedgerow.store import manifest
from tests.scale.panels import actuals_until, assert_same_rows, panel

TABLE = panel()


def plain_hash(*texts):
    bits = 0xCBF29CE484222325
    for byte in b"".join(text.encode() + b"\0" for text in texts):
        bits = (bits ^ byte) * 0x100000001B3 % 2**64
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits = (bits ^ bits >> 33) * factor % 2**64
    return (bits ^ bits >> 33) >> 32


def test_the_hash_is_that_of_the_keys_as_text():
    texts = ["shop 1", "", "żółw", "07"]
    assert key_hashes(pl.DataFrame({"id": texts})).tolist() == list(map(plain_hash, texts))
    assert key_hashes(pl.DataFrame({"b": ["x"], "a": [3]})).tolist() == [plain_hash("3", "x")]
    for dtype in (pl.Int8, pl.UInt64, pl.Float32, pl.String):
        assert key_hashes(pl.DataFrame({"id": [7]}).cast(dtype)).tolist() == [plain_hash("7")]


def with_bounds(table):
    return table.with_columns(
        (pl.col("arima", "naive") - 2).name.suffix("-lo-80"),
        (pl.col("arima", "naive") + 2).name.suffix("-hi-80"),
    )


def as_labels(table):
    high = pl.col("y", "arima", "ets.v2", "naive") % 10 > 5
    return table.drop("region").with_columns(high.replace_strict({True: "hi", False: "lo"}))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (TABLE, {}),
        (TABLE, {"pool": "region", "by": "horizon"}),
        (TABLE, {"level": [80], "delay": 1, "prior": {"arima": 2}}),
        (TABLE.filter(ds=pl.col("cutoff") + 2).drop("cutoff"), {"horizon": 2}),
        (TABLE, {"id_col": ["region", "unique_id"]}),
        (with_bounds(TABLE), {}),
        (TABLE.join(pl.DataFrame({"quantile": [0.1, 0.9]}), how="cross"), {}),
        (as_labels(TABLE), {"loss": "zero_one", "rule": "adahedge"}),
    ],
)
def test_a_backtest_has_the_same_bits(lazy, table, options):
    expected = hr.backtest(table, **options)
    result = hr.backtest(lazy(table), shards=7, **options)
    assert_same_rows(result.forecasts.compute(), expected.forecasts)
    assert_same_rows(result.weights.compute(), expected.weights)
    assert list(result.forecasts.columns) == expected.forecasts.columns
    assert (result.summary, result.experts) == (expected.summary, expected.experts)
    assert_frame_equal(pl.DataFrame(result.scores()), expected.scores(oracles=False), rel_tol=1e-12)


@pytest.mark.parametrize("by", [None, ["region", "horizon"]])
def test_all_scores_are_those_of_one_process(lazy, by):
    table, past = with_bounds(TABLE), actuals_until(TABLE, 6)
    final = past.filter(unique_id=past["unique_id"][0]).with_columns(pl.col("y") + 1)
    metrics = ["mae", "rmse", "wape", "bias", "mase", "rmsse", "wis", "coverage"]
    asked = {"metrics": metrics, "reference": "naive", "train": past, "season": 2}
    expected = hr.backtest(table, rule="mlpoly").scores(by, True, actuals=final, **asked)
    result = hr.backtest(lazy(table), shards=4, rule="mlpoly")
    found = result.scores(by, True, actuals=lazy(final), **asked)
    assert_frame_equal(pl.DataFrame(found), expected, rel_tol=1e-9)
    with pytest.raises(hr.InputError, match="No outcome in the final data"):
        result.scores(actuals=final.with_columns(unique_id=pl.lit("other")))


def test_the_index_and_the_types_stay(lazy):
    table = TABLE.with_columns(pl.col("ds", "cutoff").cast(pl.Date), pl.col("y").cast(pl.Float32))
    forecasts = hr.backtest(lazy(table)).forecasts
    found = forecasts.compute().sort_index()
    assert found.dtypes.equals(forecasts.dtypes)
    assert found.drop(columns="Combined").equals(lazy(table).compute())


def test_rows_are_checked_at_once_and_played_when_asked_for(lazy, monkeypatch):
    played, play = [], Day.play
    monkeypatch.setattr(Day, "play", lambda day, *more: played.append(day) or play(day, *more))
    forecasts = hr.backtest(lazy(TABLE), shards=2, pool=False).forecasts
    assert played == []
    forecasts.compute()
    assert len(played) == 2


def test_experts_are_chosen_on_the_whole_table(lazy):
    is_first = pl.col("unique_id") == "shop 0"
    table = TABLE.with_columns(
        step=pl.col("ds") - 1,
        serial=pl.int_range(pl.len()),
        # Within the shard of one series, this model looks like a counter.
        units=pl.when(is_first).then("ds").otherwise(pl.col("arima").cast(pl.Int64)),
        # It has the range and the length of a row counter, but repeats a value.
        almost=pl.int_range(pl.len()).replace(5, 6),
    )
    for each, shards in ((table, None), (lazy(table), 40)):
        with pytest.raises(hr.InputError) as caught:
            hr.backtest(each, shards=shards)
        assert caught.value.facts["columns"] == ["almost"]
    table = table.drop("almost")
    expected, result = hr.backtest(table), hr.backtest(lazy(table), shards=40)
    assert result.experts == expected.experts == ("arima", "ets.v2", "naive", "units")
    assert_same_rows(result.forecasts.compute(), expected.forecasts)


def day(cutoff):
    return TABLE.filter(cutoff=cutoff).drop("y", "cutoff")


def started(lazy, state, **options):
    combiner = hr.Combiner(**options)
    combiner.run(lazy(TABLE.filter(pl.col("cutoff") < 8)), shards=4)
    combiner.save(state)
    return hr.Combiner.load(state)


def run_day(lazy, combiner, cutoff, forecasts=None, **options):
    forecasts = day(cutoff) if forecasts is None else forecasts
    return combiner.run(lazy(forecasts), lazy(actuals_until(TABLE, cutoff)), cutoff, **options)


@pytest.mark.parametrize("timing", ["argument", "column", "horizon"])
def test_days_with_series_and_models_that_come_and_go(lazy, tmp_path, timing):
    table = TABLE.filter(ds=pl.col("cutoff") + 2) if timing == "horizon" else TABLE
    options = {"expire": 3, "horizon": 2 if timing == "horizon" else None}
    one, number = hr.Combiner(**options), pl.col("unique_id").str.slice(5).cast(int)
    state = tmp_path / "state"
    days = {  # cutoff: the series, and the model without a column
        0: (number < 4, "arima"),
        1: (number < 4, "arima"),
        2: (number < 6, "naive"),
        3: (number == 1, "naive"),
        4: (None, None),
        5: (number == 2, "naive"),
        6: (number >= 0, "naive"),
        7: (number >= 0, "naive"),
    }
    for cutoff, (series, absent) in days.items():
        forecasts, actuals = None, actuals_until(table.filter(number < 4), cutoff - cutoff % 3)
        if series is not None:
            forecasts = table.filter(series, cutoff=cutoff).drop("y", absent)
            forecasts = forecasts if timing == "column" else forecasts.drop("cutoff")
        given = cutoff if timing == "argument" or (series is None and timing == "column") else None
        many = hr.Combiner.load(state) if cutoff else hr.Combiner(**options)
        result = many.run(lazy(forecasts), lazy(actuals), given, shards=6)
        many.save(state)
        expected = one.run(forecasts, actuals, given)
        if series is not None:
            assert_same_rows(result.weights.compute(), expected.weights)
            assert result.summary == expected.summary


def test_a_day_is_learned_once_however_often_it_runs(lazy, tmp_path):
    expected = hr.backtest(TABLE).forecasts.drop("y")
    started(lazy, tmp_path)
    for cutoff in (8, 8, 8, 9):
        combiner = hr.Combiner.load(tmp_path)
        result = run_day(lazy, combiner, cutoff)
        before = result.forecasts.compute().sort_index()
        combiner.save(tmp_path)
        assert result.forecasts.compute().sort_index().equals(before)
        assert_same_rows(before, expected.filter(cutoff=cutoff).drop("cutoff"))
    assert combiner.status().runs == 3


def test_other_forecasts_for_the_latest_day_need_redo(lazy, tmp_path):
    combiner = started(lazy, tmp_path)
    run_day(lazy, combiner, 8, day(8).with_columns(pl.col("arima") + 5))
    combiner.save(tmp_path)
    with pytest.raises(hr.InputError, match=r"(?s)'arima' has .* and had.*redo=True.*In shard"):
        run_day(lazy, combiner, 8)
    run_day(lazy, combiner, 8, redo=True)
    combiner.save(tmp_path)
    expected = hr.backtest(TABLE).weights.filter(cutoff=9).drop("cutoff")
    assert_same_rows(run_day(lazy, combiner, 9).weights.compute(), expected)


def contents(state):
    return {path: path.read_bytes() for path in state.rglob("*") if path.is_file()}


def test_a_failed_day_leaves_the_state_as_it_was(lazy, tmp_path, monkeypatch):
    combiner = started(lazy, tmp_path)
    before = contents(tmp_path)
    broken = pl.when(unique_id="shop 7").then(np.inf).otherwise("arima").alias("arima")
    with pytest.raises(hr.InputError, match=r"(?s)'arima' has inf.*In shard"):
        run_day(lazy, combiner, 8, day(8).with_columns(broken))
        combiner.save(tmp_path)
    assert contents(tmp_path) == before

    def full(*arguments):
        raise OSError(28, "No space left on device")

    combiner = hr.Combiner.load(tmp_path)
    run_day(lazy, combiner, 8)
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "commit", full)
        with pytest.raises(OSError, match="No space"):
            combiner.save(tmp_path)
    assert contents(tmp_path) == before
    combiner.save(tmp_path)
    assert contents(tmp_path) != before


def test_saving_never_loses_a_run(lazy, tmp_path):
    state, copy = tmp_path / "state", tmp_path / "copy"
    first, second = started(lazy, state), hr.Combiner.load(state)
    run_day(lazy, first, 8)
    run_day(lazy, second, 8)
    with pytest.raises(hr.InputError, match="Save it first"):
        run_day(lazy, first, 9)
    first.save(state)
    with pytest.raises(hr.InputError, match="runs that this combiner does not have"):
        second.save(state)
    with pytest.raises(hr.InputError, match="is not a hedgerow state"):
        first.save(tmp_path)
    first.save(copy)
    results = [run_day(lazy, hr.Combiner.load(each), 9).forecasts for each in (state, copy)]
    assert results[0].compute().sort_index().equals(results[1].compute().sort_index())


def test_a_damaged_shard_is_refused(lazy, tmp_path):
    combiner = started(lazy, tmp_path)
    max(tmp_path.glob("learned/*.bin"), key=lambda path: path.stat().st_size).write_bytes(b"x")
    with pytest.raises(hr.InputError, match="damaged"):
        run_day(lazy, combiner, 8).forecasts.compute()


def test_what_cannot_be_sharded_is_refused(lazy, tmp_path):
    with pytest.raises(hr.InputError, match="all series learn together"):
        hr.backtest(lazy(TABLE), pool=True)
    with pytest.raises(hr.InputError, match="actuals need that column"):
        hr.backtest(lazy(TABLE), actuals=lazy(TABLE.drop("region")), pool="region")
    with pytest.raises(hr.InputError, match="no column 'unique_id'"):
        hr.backtest(lazy(TABLE.drop("unique_id")))
    with pytest.raises(hr.InputError, match="numbers as text"):
        hr.backtest(lazy(TABLE.cast({"arima": pl.String}))).forecasts.compute()
    combiner = started(lazy, tmp_path)
    with pytest.raises(hr.InputError, match="4 shards"):
        run_day(lazy, combiner, 8, shards=5)
    with pytest.raises(hr.InputError, match="as Dask DataFrames"):
        combiner.run(day(8), lazy(actuals_until(TABLE, 8)), cutoff=8)


def test_any_state_takes_any_frame(lazy, tmp_path):
    expected = hr.backtest(TABLE).forecasts.filter(cutoff=8).drop("y", "cutoff")
    in_memory = run_day(lambda table: table, started(lazy, tmp_path), 8)
    assert in_memory.forecasts.equals(expected)
    one = hr.Combiner()
    one.run(TABLE.filter(pl.col("cutoff") < 8))
    assert_same_rows(run_day(lazy, one, 8).forecasts.compute(), expected)


def test_actuals_sent_alone_outlive_a_redo(lazy, tmp_path):
    table = TABLE.with_columns(y=pl.when(pl.col("ds") <= 8).then("y"))
    combiner = hr.Combiner()
    for forecasts, actuals, options in [
        (table.filter(pl.col("cutoff") < 8), None, {"shards": 4}),
        (day(8).with_columns(pl.col("arima") + 5), None, {"cutoff": 8}),
        (None, actuals_until(TABLE, 9), {}),
        (day(8), None, {"cutoff": 8, "redo": True}),
        (day(9), None, {"cutoff": 9}),
    ]:
        combiner.run(lazy(forecasts), lazy(actuals), **options)
        combiner.save(tmp_path)
    expected = hr.backtest(TABLE.filter(pl.col("cutoff") < 10))
    assert_same_rows(combiner.history().weights, expected.weights)


@pytest.mark.parametrize("shards", [1, 30])
def test_series_in_the_index_and_labels_in_the_actuals(lazy, shards):
    table, options = as_labels(TABLE), {"loss": "zero_one", "rule": "adahedge"}
    actuals = table.select("unique_id", "ds", "y").unique()
    expected = hr.backtest(table.drop("y"), actuals=actuals, **options).forecasts
    frame = lazy(table.drop("y")).set_index("unique_id")
    result = hr.backtest(frame, actuals=lazy(actuals), shards=shards, **options)
    assert_same_rows(result.forecasts.compute().reset_index(), expected)


def test_probabilities_of_classes(lazy):
    sides = pl.DataFrame({"class": ["hi", "lo"], "shift": [0, 1]})
    chances = (pl.col("arima", "ets.v2") % 1 - pl.col("shift")).abs()
    table = TABLE.join(sides, how="cross").with_columns(chances).drop("naive", "shift")
    table = table.with_columns(y=(pl.col("y") % 10 > 5).replace_strict({True: "hi", False: "lo"}))
    expected, result = hr.backtest(table), hr.backtest(lazy(table), shards=20)
    assert_same_rows(result.forecasts.compute(), expected.forecasts)
    assert_frame_equal(pl.DataFrame(result.scores()), expected.scores(oracles=False), rel_tol=1e-12)


def test_a_series_that_pools_would_split_is_refused(lazy, tmp_path):
    def moved(table):
        regions = pl.when(unique_id="shop 3").then(pl.lit("r1")).otherwise("region")
        return table.with_columns(region=regions)

    options, message = {"pool": "region", "rule": "mlpoly"}, "'shop 3' has several values of"
    past, today = TABLE.filter(pl.col("cutoff") < 8), TABLE.filter(cutoff=8)
    with pytest.raises(hr.InputError, match=message):
        hr.backtest(lazy(pl.concat([past, moved(today)])), shards=16, **options)
    with pytest.raises(hr.InputError, match=message):
        actuals = lazy(moved(actuals_until(TABLE, 8)))
        hr.backtest(lazy(past.drop("y")), actuals=actuals, shards=16, **options)
    combiner = hr.Combiner(**options)
    combiner.run(lazy(past), shards=16)
    combiner.save(tmp_path)
    with pytest.raises(hr.InputError, match=message):
        combiner.run(lazy(moved(today)))
    assert len(combiner.run(lazy(today)).forecasts.compute()) == len(today)
