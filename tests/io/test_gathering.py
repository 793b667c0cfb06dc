"""Each tool's layout, as it comes and as people save it, gives the numbers of the wide table."""

from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr


def cross_validation(times, horizon=3, step=3):
    rng = np.random.default_rng(0)
    outcomes = rng.normal(100, 5, (2, len(times)))
    rows = [
        (name, times[start], times[start + ahead], outcomes[k, start + ahead], fold)
        for k, name in enumerate(["north", "south"])
        for fold, start in enumerate(range(0, len(times) - horizon, step))
        for ahead in range(1, horizon + 1)
    ]
    table = pd.DataFrame(rows, columns=["unique_id", "cutoff", "ds", "y", "fold"])
    point = rng.normal(100, 3, len(table))
    return table.assign(ets=rng.normal(100, 3, len(table)), m=point, lo=point - 6, hi=point + 6)


CV = cross_validation(pd.date_range("2024-01-01", periods=13))
KEYS = ["unique_id", "cutoff", "ds", "y"]
NORTH = CV[CV["unique_id"] == "north"]
POINT, BOUNDS = {"m": "m"}, {"m": "m", "lo": "m-lo-80", "hi": "m-hi-80"}
QUANTILES = {"m": "m", "lo": "m-q-10", "hi": "m-q-90"}
UNKNOWN = {"m": "m", "lo": "m_lower", "hi": "m_upper"}


def named(cv, **names):
    return cv[list(names)].rename(columns=names)


def nixtla(cv):
    return cv[KEYS].assign(AutoETS=cv["ets"]).astype({"y": "float32"})


def windows(table, cv):
    return [window for _, window in table.groupby(cv["fold"].to_numpy())]


def autogluon(cv):
    table = named(cv, unique_id="item_id", ds="timestamp", m="mean", lo="0.1", hi="0.9")
    return table.set_index(["item_id", "timestamp"])


def chronos(cv):
    table = named(cv, unique_id="id", ds="timestamp", m="predictions", lo="0.1", hi="0.9")
    return table.assign(target_name="target")


def prophet(cv):
    return named(cv, ds="ds", m="yhat", lo="yhat_lower", hi="yhat_upper", y="y", cutoff="cutoff")


def skforecast(cv):
    names = {"unique_id": "level", "fold": "fold", "lo": "lower_bound", "hi": "upper_bound"}
    return named(cv, m="pred", **names).set_axis(cv["ds"].to_numpy())


def darts(cv):
    return named(cv, m="y", lo="y_q0.100", hi="y_q0.900").set_axis(cv["ds"].to_numpy())


def sktime(cv, *names):
    index = pd.MultiIndex.from_arrays([cv["unique_id"], cv["ds"].dt.to_period("D")])
    table = cv[["lo", "hi"]].set_axis(pd.MultiIndex.from_tuples(names), axis=1)
    return table.set_axis(index.set_names(["shop", "time"]))


def sktime_folds(cv):
    def cells(column):
        return windows(cv[column].set_axis(pd.PeriodIndex(cv["ds"], freq="D")).rename("y"), cv)

    cutoffs = cv["cutoff"].drop_duplicates().dt.to_period("D")
    rows = zip(cutoffs, cells("y"), cells("m"), strict=True)
    return pd.DataFrame(
        [{"fit_time": 0.1, "cutoff": c, "y_test": y, "y_pred": m} for c, y, m in rows]
    )


def etna(cv):
    keys = {"unique_id": "segment", "ds": "timestamp", "fold": "fold_number", "ets": "lag_7"}
    return named(cv, m="target", lo="target_0.1", hi="target_0.9", **keys)


def etna_wide(cv):
    wide = etna(cv).pivot(index="timestamp", columns="segment").swaplevel(axis=1)
    return wide.rename_axis(columns=["segment", "feature"]).sort_index(axis=1)


def fable(cv):
    table = named(cv, fold=".id", unique_id="State", ds="Day", m=".mean")
    return table.assign(**{".model": "m"}, y=[f"N({m:.0f}, 9)" for m in cv["m"]])


def bigquery(cv):
    ends = {"lo": "prediction_interval_lower_bound", "hi": "prediction_interval_upper_bound"}
    table = named(cv, unique_id="store", m="forecast_value", **ends)
    extras = {"confidence_interval_lower_bound": 1.0, "confidence_interval_upper_bound": 2.0}
    times = cv["ds"].dt.tz_localize("UTC")
    return table.assign(
        forecast_timestamp=times, standard_error=4.7, confidence_level=0.8, **extras
    )


def gluonts(cv):
    return [
        SimpleNamespace(
            item_id=name,
            start_date=(index := pd.PeriodIndex(rows["ds"], freq="D"))[0],
            index=index,
            forecast_keys=["mean", "0.1", "0.9"],
            mean=rows["m"].to_numpy(),
            quantile={0.1: rows["lo"].to_numpy(), 0.9: rows["hi"].to_numpy()}.get,
        )
        for (name, _), rows in cv.groupby(["unique_id", "fold"])
    ]


TIMESFM = named(CV, unique_id="unique_id", ds="ds", m="fm", lo="fm-q-0.1", hi="fm-q-0.9")
HILO = [f"[{lo!r}, {hi!r}]80" for lo, hi in zip(CV["lo"], CV["hi"], strict=True)]
ENDS = {"lo": "m-lo-80", "hi": "m-hi-80"}
LAYOUTS = {
    "nixtla": (CV, CV[KEYS].assign(**named(CV, **BOUNDS)).set_index("unique_id"), BOUNDS),
    "autogluon": (CV, autogluon(CV), QUANTILES),
    "chronos": (CV, chronos(CV), QUANTILES),
    "timesfm": (CV, TIMESFM, {"m": "m", "lo": "m-q-0.1", "hi": "m-q-0.9"}),
    "prophet": (NORTH, prophet(NORTH), UNKNOWN),
    "skforecast": (CV, skforecast(CV), UNKNOWN),
    "gluonts": (
        CV,
        named(CV, unique_id="item_id", ds="date", m="mean", lo="p10", hi="p90"),
        QUANTILES,
    ),
    "darts": (NORTH, darts(NORTH), QUANTILES),
    "a series": (NORTH, NORTH.set_index("ds")["m"].rename("sales").rename_axis(None), POINT),
    "a column for each series": (CV, CV.pivot(index="ds", columns="unique_id", values="m"), POINT),
    "sktime": (CV, sktime(CV, ("y", 0.8, "lower"), ("y", 0.8, "upper")), ENDS),
    "sktime quantiles": (CV, sktime(CV, ("y", 0.1), ("y", 0.9)), {"lo": "m-q-10", "hi": "m-q-90"}),
    "etna": (CV, etna(CV), QUANTILES),
    "etna wide": (CV, etna_wide(CV), QUANTILES),
    "fable": (CV, fable(CV).assign(**{"80%_lower": CV["lo"], "80%_upper": CV["hi"]}), BOUNDS),
    "fable hilo": (CV, fable(CV).assign(**{"80%": HILO}), BOUNDS),
    "bigquery": (CV, bigquery(CV).assign(ai_forecast_status=""), BOUNDS),
    "by hand": (CV, CV[KEYS].assign(y_pred=CV["m"], y_lower=CV["lo"], y_upper=CV["hi"]), UNKNOWN),
    "one named model": (CV, CV[KEYS].assign(lgbm=CV["m"], p10=CV["lo"], p90=CV["hi"]), QUANTILES),
}
CONTAINERS = {
    "a list of windows": (CV, windows(autogluon(CV), CV), QUANTILES),
    "windows by model": (CV, {"m": windows(autogluon(CV), CV)}, QUANTILES),
    "windows one below the other": (
        CV,
        pd.concat(windows(chronos(CV), CV), keys=range(4)),
        QUANTILES,
    ),
    "models one below the other": (CV, pd.concat({"m": autogluon(CV)}), QUANTILES),
    "windows by cutoff": (CV, {c: chronos(rows) for c, rows in CV.groupby("cutoff")}, QUANTILES),
    "tables by series": (CV, {s: prophet(rows) for s, rows in CV.groupby("unique_id")}, UNKNOWN),
    "gluonts objects": (CV, gluonts(CV), QUANTILES),
    "sktime folds": (NORTH, sktime_folds(NORTH), POINT),
    "sktime update_predict": (NORTH, NORTH.pivot(index="ds", columns="cutoff", values="m"), POINT),
}


def assert_gives(gathered, cv, names, **tolerance):
    wide = cv[[*KEYS, "ets"]].assign(**named(cv, **names))
    found, wide = (pl.DataFrame(each) for each in (gathered, wide))
    found, wide = (t.with_columns(pl.col("ds", "cutoff").dt.epoch()) for t in (found, wide))
    assert_frame_equal(found, wide, check_column_order=False, **tolerance)


@pytest.mark.parametrize(
    ("cv", "table", "names"), (LAYOUTS | CONTAINERS).values(), ids=LAYOUTS | CONTAINERS
)
def test_each_tool_as_it_returns_its_forecasts(cv, table, names):
    gathered = hr.gather({"ets": nixtla(cv), "m": table}, cv[["unique_id", "ds", "y"]])
    assert isinstance(gathered, pd.DataFrame)
    assert_gives(gathered, cv, names, check_exact=True)


@pytest.mark.parametrize("way", ["csv", "flat csv", "parquet"])
@pytest.mark.parametrize(("cv", "table", "names"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_tool_as_people_save_it(cv, table, names, way, tmp_path):
    table, paths = pd.DataFrame(table), [tmp_path / "ets.csv", tmp_path / f"m.{way.split()[-1]}"]
    nixtla(cv).to_csv(paths[0], index=False)
    if way == "parquet":
        table.to_parquet(paths[1])
    else:
        (table if way == "csv" else table.reset_index()).to_csv(paths[1], index=way == "csv")
    assert_gives(hr.gather(paths), cv, names, rel_tol=1e-6)


@pytest.mark.parametrize("kind", [pl.DataFrame.lazy, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas])
def test_the_first_table_gives_its_kind_and_rows_may_come_in_any_order(kind):
    first = kind(pl.DataFrame(CV[[*KEYS, "ets"]]).sample(fraction=1, shuffle=True, seed=0))
    gathered = hr.gather({"ets": first, "m": pl.DataFrame(chronos(CV)).reverse()})
    assert type(gathered) is (pl.DataFrame if isinstance(first, pl.LazyFrame) else type(first))
    assert_gives(gathered, CV, QUANTILES)


@pytest.mark.parametrize(
    "times",
    [
        *(pd.date_range("2024-01-01", periods=13, freq=f) for f in ("B", "W", "MS", "QE", "h")),
        pd.date_range("2024-03-28", periods=13, tz="Europe/Berlin"),
        range(10, 75, 5),
    ],
)
@pytest.mark.parametrize("step", [1, 4])
def test_windows_without_cutoffs_start_one_step_after_them(times, step):
    cv = cross_validation(times, step=step)
    tables = {"ets": windows(autogluon(cv.assign(m=cv["ets"]))[["mean"]], cv), "m": skforecast(cv)}
    tables["m"].index = pd.Index(cv["ds"].array)
    gathered = hr.gather(tables, named(cv, unique_id="item_id", ds="timestamp", y="target"))
    pd.testing.assert_frame_equal(gathered[KEYS], cv[KEYS], check_dtype=False)


def test_a_window_takes_the_other_tables_cutoff_even_after_a_gap():
    cv = CV.assign(cutoff=CV["cutoff"] - pd.Timedelta(days=2))
    assert_gives(hr.gather({"ets": nixtla(cv), "m": skforecast(cv)}), cv, UNKNOWN)


def test_cutoffs_in_one_step_are_one_but_others_stay_apart():
    cv = cross_validation(pd.date_range("2024-01-01", periods=13, freq="MS"))[:12]
    later = prophet(cv).assign(cutoff=cv["cutoff"] + pd.Timedelta(days=2))
    assert_gives(hr.gather({"ets": nixtla(cv), "m": later}), cv, UNKNOWN)
    later.loc[:2, "cutoff"] = pd.Timestamp("2023-11-01")
    assert len(hr.gather({"ets": nixtla(cv), "m": later})) == len(cv) + 3


def test_a_model_sleeps_where_it_lacks_rows():
    gathered = hr.gather({"ets": nixtla(NORTH), "m": chronos(CV[3:])})
    assert gathered["ets"].isna().tolist() == [False] * 12 + [True] * 12
    assert gathered["m"].isna().tolist() == [True] * 3 + [False] * 21
    assert gathered["cutoff"].tolist() == CV["cutoff"].tolist()


def test_from_two_tools_to_the_next_window():
    past, future = NORTH[:9], NORTH[9:]
    options = {"coverage": {"m": 80}}
    result = hr.backtest(
        hr.gather({"ets": nixtla(past), "m": prophet(past)}, **options), rule="ftl"
    )
    parts = dict.fromkeys(["trend", "weekly", "weekly_lower", "additive_terms"], 1.0)
    fitted = prophet(NORTH).drop(columns=["y", "cutoff"]).assign(**parts)
    window = hr.gather(
        {"ets": nixtla(future)[["unique_id", "ds", "AutoETS"]], "m": fitted}, **options
    )
    wide = NORTH[[*KEYS, "ets"]].assign(**named(NORTH, **BOUNDS))
    expected = hr.backtest(wide, rule="ftl").forecasts[9:].filter(like="Combined")
    np.testing.assert_allclose(result.predict(window).filter(like="Combined"), expected, rtol=1e-6)


def test_models_keep_their_names_unless_two_tables_have_them():
    both = CV[KEYS].assign(naive=CV["ets"], mean=CV["m"])
    gathered = hr.gather({"a": both, "b": both.rename(columns={"mean": "drift"})})
    assert list(gathered)[4:] == ["mean", "a_naive", "drift", "b_naive"]


def test_long_tables_with_a_row_for_each_model_and_level():
    long = CV.melt(KEYS, ["lo", "hi"], "quantile").assign(model="m")
    long["quantile"] = long["quantile"].map({"lo": 0.1, "hi": 0.9})
    gathered = hr.gather({"ets": nixtla(CV), "all": long})
    assert_gives(gathered, CV, {"lo": "m-q-10", "hi": "m-q-90"})


def test_samples_give_their_mean_and_quantiles():
    samples = NORTH.set_index("ds")[["lo", "hi"]].set_axis(["sales_s0", "sales_s1"], axis=1)
    gathered = hr.gather({"ets": nixtla(NORTH), "m": samples})
    np.testing.assert_allclose(gathered["m"], NORTH["m"])
    np.testing.assert_allclose(gathered["m-q-90"], NORTH["m"] + 4.8)


def test_ids_and_dates_of_different_types_match():
    numbers = CV.assign(unique_id=(CV["unique_id"] == "south") + 9)
    other = pl.DataFrame(bigquery(numbers)).with_columns(pl.col("forecast_timestamp").dt.date())
    for table in (other, other.with_columns(pl.col("store").cast(str))):
        assert_gives(hr.gather({"ets": nixtla(numbers), "m": table}), numbers, BOUNDS)


def test_names_that_are_given_are_those_of_the_result():
    keys = {"shop": "a/b", "item": [1, 2], "made": date(2024, 1, 1), "due": date(2024, 1, 2)}
    one = pl.DataFrame(keys | {"sold": 3.5, "promo": 1, "note": 0.5, "yhat": [4.0, 5.0]})
    options = {"time_col": "due", "cutoff_col": "made", "target_col": "sold", "ignore": ["note"]}
    found = hr.gather({"a": one, "b": one}, id_col=["shop", "item"], keep=["promo"], **options)
    assert_frame_equal(found, one.drop("note").rename({"yhat": "a"}).with_columns(b="a"))


@pytest.mark.parametrize(
    "actuals",
    [
        named(CV, unique_id="item_id", ds="timestamp", y="target").assign(price=1.5),
        named(CV, unique_id="shop", ds="day", y="sales"),
        CV.pivot(index="ds", columns="unique_id", values="y"),
    ],
)
def test_actuals_in_their_own_layout(actuals):
    gathered = hr.gather({"ets": nixtla(CV).drop(columns="y"), "m": chronos(CV)}, actuals)
    assert_gives(gathered, CV, QUANTILES, check_exact=True)


def test_ids_that_one_table_tells_apart_are_two_series():
    cv = CV.replace({"unique_id": {"north": "01", "south": "1"}})
    assert_gives(hr.gather({"ets": nixtla(cv), "m": chronos(cv)}), cv, QUANTILES)


def test_a_row_of_units_is_no_row_of_names(tmp_path):
    (path := tmp_path / "m.csv").write_text("ds,fold,pred\n,-,kWh\n2024-01-02,0,5.5\n")
    with pytest.raises(hr.InputError, match="row 2"):
        hr.gather([path])


def test_actuals_that_match_nothing():
    actuals = CV[["ds", "y"]].assign(unique_id=CV["unique_id"] + "ern")
    with pytest.raises(hr.InputError, match=r"No actual.*'northern'"):
        hr.gather({"m": chronos(CV)}, actuals)


OVERLAPPING = cross_validation(pd.date_range("2024-01-01", periods=13), step=1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            chronos(CV).assign(y=CV["y"] + 1),
            "outcome of series 'north', time 2024-01-02.*'ets'.*'m'",
        ),
        (chronos(CV).assign(sales=CV["y"]), "'sales' could be the outcome.*target_col="),
        (chronos(CV).assign(y=CV["y"], actual=CV["y"]), "could both be the outcome"),
        (chronos(CV).assign(made=CV["cutoff"]), "'made' could be the cutoff.*cutoff_col="),
        (CV["m"].to_numpy(), "no table"),
        (etna(CV)[["segment", "timestamp", "target", "lag_7"]], "'target' could be the outcome"),
        (chronos(CV).drop(columns="timestamp"), "which column holds the times.*time_col="),
        (
            chronos(CV).assign(predictions=CV["m"].astype(str)),
            "'predictions' holds numbers as text",
        ),
        (chronos(OVERLAPPING), "several rows for series 'north', time 2024-01-03"),
        (chronos(CV).assign(id=CV["unique_id"] + "ern"), "shares no row.*'northern'"),
        (chronos(CV).replace({"id": {"north": "North"}}), "'north', but 'm' has 'North'"),
        (chronos(CV).assign(timestamp=CV["ds"] + pd.Timedelta(days=1)), "no cutoffs.*2024-01-14"),
        (chronos(CV).assign(timestamp=CV["ds"].dt.tz_localize("CET")), "times with a zone"),
        (prophet(NORTH), "no column of series, but the others have 2"),
        (prophet(CV).drop(columns=["yhat", "y"]), "no column of forecasts"),
        (prophet(CV)[:0], "Table 'm': It has no rows"),
    ],
)
def test_what_is_unclear_gets_an_error(table, message):
    with pytest.raises(hr.InputError, match=message):
        hr.gather({"ets": nixtla(CV), "m": table})


def test_a_table_without_cutoffs_cannot_choose_among_overlapping_windows():
    with pytest.raises(hr.InputError, match="none or several for its time 2024-01-03"):
        hr.gather({"ets": nixtla(OVERLAPPING), "m": chronos(CV)})
