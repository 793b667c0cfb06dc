"""Edits, rebuilds and undos of a state that has a hierarchy, bounds and weights."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests.reference.days import combined
from tests.reference.hierarchy import PAIRS, PARTS, groups, largest_gap, nearest, shops
from tests.scale.panels import assert_same_rows

ID, CUTOFF, DS = pl.col("unique_id"), pl.col("cutoff"), pl.col("ds")
TABLE = shops().with_columns(w=1.0 + DS % 3, most=pl.when(unique_id="N").then(55.0))
PAST = TABLE.filter(CUTOFF < 6).with_columns(y=pl.when(DS < 6).then("y"))
REST = TABLE.filter(CUTOFF >= 6)
ACTUALS = TABLE.select("unique_id", "ds", "y").unique(maintain_order=True)
ALL = {"hierarchy": PAIRS, "bounds": (0, "most"), "weight_col": "w"}
NEW = {"all": "0", "Nx": "zz", "S": "south"}


def started(table=PAST, **options):
    combiner = hr.Combiner(**{"rule": "mlpoly", "experts": list("abc")} | options)
    combiner.run(table)
    return combiner


def later(combiner, table=REST, actuals=ACTUALS):
    """Leaves the combiner as it was."""
    return hr.Combiner.from_ledgers(combiner.ledgers).run(table, actuals)


def same_later(first, second, *tables):
    return combined(later(first, *tables)).equals(combined(later(second, *tables)))


def renamed(table, names=NEW):
    return table.with_columns(pl.col(pl.String).replace(names))


def test_a_hierarchy_follows_a_rename_and_its_undo(tmp_path):
    combiner, twin = started(**ALL), started(**ALL)
    combiner.edit(rename_series=NEW)
    combiner.save(tmp_path)
    combiner = hr.Combiner.load(tmp_path)
    assert list(combiner.settings.hierarchy) == renamed(PAIRS).rows()
    assert combined(later(combiner, renamed(REST))).equals(combined(later(twin)))
    combiner.rebuild()
    assert same_later(combiner, twin)
    for _ in range(2):
        combiner.undo()
    assert combiner.settings == twin.settings


def test_a_hierarchy_of_several_id_columns_follows_a_rename():
    def split(table):
        return table.with_columns(land=7.0)

    options = {
        "id_col": ["land", "unique_id"],
        "hierarchy": PAIRS.select(("7/" + pl.all()).name.keep()),
    }
    combiner = started(split(PAST), **options)
    combiner.edit(rename_series={(7, "Nx"): (8, "x")})
    found = later(combiner, split(REST), split(ACTUALS))
    np.testing.assert_allclose(combined(found), combined(later(started(hierarchy=PAIRS))))
    assert found.explain((7, "Nx"), 8).series == "8/x"


def test_names_that_have_another_job_are_refused():
    combiner = started(PAST.with_columns(promo=DS % 2), rule="auto", features="promo", **ALL)
    for name in ("w", "most", "promo"):
        with pytest.raises(hr.InputError, match="has another job"):
            combiner.edit(rename_models={"a": name})
    combiner.rebuild(hierarchy=PARTS | {"N": [*PARTS["N"], "soon"]}, accept=True)
    with pytest.raises(hr.InputError, match="names a series 'soon' already"):
        combiner.edit(rename_series={"Sx": "soon"})


def test_a_renamed_model_can_become_a_bound():
    combiner = started(PAST.drop("w", "most"), experts=None)
    combiner.edit(rename_models={"c": "z"})
    combiner.rebuild(bounds=(None, "c"))
    twin = started(experts=list("ab"), bounds=(None, "c"))
    assert same_later(combiner, twin, REST.drop("w", "most"))


def test_a_dropped_part_counts_as_nothing_until_it_is_back():
    combiner, is_closed = started(hierarchy=PAIRS), (ID == "Nx") & (CUTOFF < 8)
    combiner.edit(drop_series="Nx")
    table = REST.filter(~is_closed)
    found = later(combiner, table).forecasts
    assert largest_gap(found, PAIRS) < 1e-11
    days = [combiner.run(day, ACTUALS) for day in table.partition_by("cutoff")]
    assert combined(*days)["Combined"].equals(found["Combined"])


def test_a_drop_holds_for_a_redo_and_is_undone_after_it():
    combiner, day = started(hierarchy=PAIRS), REST.filter(ID != "Nx", cutoff=6)
    first, status = combiner.run(day, ACTUALS), combiner.status()
    assert largest_gap(first.forecasts, PAIRS) > 0.1
    combiner.edit(drop_series="Nx")
    again = combiner.run(day, redo=True)
    assert largest_gap(again.forecasts, PAIRS) < 1e-11 and again.summary.absent_series == ()
    assert [combiner.undo() for _ in range(2)][1] == "an edit (drop series)"
    assert combiner.status() == status


@pytest.mark.parametrize("dropped", [["N"], ["all", "x"], PARTS["N"], [*PARTS["N"], *PARTS["S"]]])
def test_dropped_totals_and_totals_without_parts_are_left_out(dropped):
    combiner, table = started(hierarchy=PAIRS), REST.filter(~ID.is_in(dropped))
    kept = PAIRS.filter(~pl.col("part").is_in([name for name in dropped if name not in PARTS]))
    if "Nx" in dropped:
        kept = kept.filter(~pl.col("part").is_in(["N", "S"] if "Sx" in dropped else ["N"]))
    twin = started()
    twin.rebuild(hierarchy=kept if len(kept) else None, accept=True)
    combiner.edit(drop_series=dropped)
    np.testing.assert_allclose(*(combined(later(c, table)) for c in (combiner, twin)), rtol=1e-9)


@pytest.mark.parametrize("name", ALL)
def test_a_rebuild_adds_and_removes_an_option_and_an_undo_takes_that_back(name):
    options = {other: value for other, value in ALL.items() if other != name}
    combiner, without, whole = started(**options), started(**options), started(**ALL)
    assert not same_later(without, whole)
    for value, twin in ((ALL[name], whole), (None, without)):
        combiner.rebuild(**{name: value})
        assert same_later(combiner, twin)
    for twin in (whole, without):
        combiner.undo()
        assert same_later(combiner, twin) and combiner.settings == twin.settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hierarchy": PARTS | {"N": ["Nx", "Ny", "Nq"]}}, "does not have: 'Nq'.*accept=True"),
        ({"hierarchy": PARTS | {"N": ["Nx", "Ny"]}}, "outcomes of 'N' are not the sums"),
        ({"bounds": (0, "capacity")}, "'capacity', which no run has had.*accept=True"),
    ],
)
def test_a_rebuild_checks_what_a_first_run_would(options, message):
    combiner = started()
    for day in REST.partition_by("cutoff"):
        combiner.run(day.drop("y"), ACTUALS.filter(day["cutoff"][0] >= DS))
    ledgers = combiner.ledgers
    with pytest.raises(hr.InputError, match=message):
        combiner.rebuild(**options)
    assert combiner.ledgers is ledgers
    combiner.rebuild(**options, accept=True)
    assert combiner.status().latest_run == "a rebuild"


def test_a_column_of_bounds_may_start_with_the_next_run():
    combiner = started(PAST.drop("most"))
    combiner.rebuild(bounds=(0, "most"), accept=True)
    assert same_later(combiner, started(bounds=(0, "most")))


def test_a_rebuild_takes_the_past_weights_from_its_actuals():
    combiner, weights = started(PAST.drop("w")), PAST.select("unique_id", "ds", "y", "w")
    with pytest.raises(hr.InputError, match="no weight in a column 'w'"):
        combiner.rebuild(weight_col="w")
    combiner.rebuild(weights, weight_col="w")
    actuals = TABLE.select(weights.columns)
    found, expected = (later(c, REST, actuals) for c in (combiner, started(weight_col="w")))
    assert combined(found).equals(combined(expected))
    combiner.undo()
    assert combiner.status() == started(PAST.drop("w")).status()


def test_weights_from_actuals_survive_a_withdrawal_and_not_a_change_of_column():
    def job(actuals, **options):
        combiner = hr.Combiner("mlpoly", experts=list("abc"), **options)
        combiner.run(PAST.drop("y").with_columns(v=2.0 - DS % 2), actuals)
        return combiner

    actuals, is_out = ACTUALS.filter(DS < 6).with_columns(w=DS**2), (ID == "Nx") & (DS == 3)
    combiner, table = job(actuals, weight_col="w"), REST.with_columns(v=1.0)
    combiner.rebuild(withdraw=actuals.filter(is_out).with_columns(w=-1))
    for column in "wv":
        combiner.rebuild(weight_col=column)
        twin = job(actuals.filter(~is_out), weight_col=column)
        assert same_later(combiner, twin, table, None)
        # The models' own, since the forecasts that were issued stand.
        scores, expected = (c.history().scores(oracles=False)[1:] for c in (combiner, twin))
        assert scores.equals(expected)


def test_a_pin_comes_before_bounds_and_totals():
    combiner, free = (
        started(hierarchy=PAIRS),
        hr.backtest(TABLE, rule="mlpoly", experts=list("abc")),
    )
    combiner.edit(pin="b")
    found = later(combiner).forecasts["Combined"].to_numpy()
    for rows in groups(free.forecasts):
        if rows["cutoff"][0] >= 6:
            expected = nearest(rows.with_columns(Combined="b"), 0)
            np.testing.assert_allclose(found[rows["index"] - len(PAST)], expected, rtol=1e-8)

    combiner, twin = (started(**ALL, level=80) for _ in range(2))
    combiner.edit(pin="b")
    found = combiner.run(first := REST.filter(CUTOFF < 8), ACTUALS).forecasts
    assert largest_gap(found, PAIRS) < 1e-11
    assert (found["Combined-hi-80"] <= found["most"]).all()
    assert found.select(
        pl.col("Combined").is_between("Combined-lo-80", "Combined-hi-80").all()
    ).item()
    combiner.edit(unpin=True)
    twin.run(first, ACTUALS)
    assert same_later(combiner, twin, REST.filter(CUTOFF >= 8))


def test_an_explanation_names_the_bans_and_the_pin_of_its_day(tmp_path):
    promo = {"promo": DS % 2}
    combiner = started(PAST.with_columns(**promo), rule="auto", features="promo", **ALL)
    combiner.edit(pin="b", ban="c")
    table = REST.with_columns(**promo, b=pl.when(ID != "Sx").then("b"))
    fresh = combiner.run(table, ACTUALS).explain("all", 9)
    combiner.edit(unpin=True, unban="c", rename_models={"b": "z"}, rename_series=NEW)
    combiner.save(tmp_path)
    history = hr.Combiner.load(tmp_path).history()
    assert history.explain("all", 9) == history.explain("0", 9)
    for found, name in ((fresh, "b"), (history.explain("all", 9), "z")):
        assert {p.name: p.note for p in found.parts if p.note} == {name: "pinned", "c": "banned"}
        amounts = {part.name: part.contribution for part in found.parts}
        assert amounts[name] == REST.filter(unique_id="all", ds=9, cutoff=8)["b"].item()
        assert amounts["bias"] == amounts["features"] == 0 != amounts["reconciliation"]
        assert sum(amounts.values()) == pytest.approx(found.forecast, rel=1e-12)
        assert f"{name!r} was pinned" in str(found) and "Banned at the time: 'c'" in str(found)
    assert "The pinned model 'z' gave no forecast" in str(history.explain("Sx", 9))
    assert not {part.note for part in history.explain("N", 4).parts} & {"pinned", "banned"}


def test_scores_and_the_report_know_former_names(tmp_path):
    combiner, final = started(**ALL), ACTUALS.with_columns(pl.col("y") + 1)
    asked = {"metrics": "mase", "actuals": final, "train": ACTUALS, "season": 1, "reference": "a"}
    expected = combiner.history().scores(oracles=False, **asked).drop("name")
    combiner.edit(rename_series=NEW, rename_models={"a": "a2"})
    assert combiner.history().scores(oracles=False, **asked).drop("name").equals(expected)
    page = combiner.history().report(tmp_path / "r.html", "a", "Nx", reference="a", actuals=final)
    assert f"outcome of {len(PAST)} of {len(PAST)} rows" in page.read_text()


def test_final_data_leave_out_what_is_withdrawn_and_need_weights():
    combiner = started()
    combiner.rebuild(withdraw=ACTUALS.filter(unique_id="Nx", ds=3))
    assert combiner.history().scores(None, False, actuals=ACTUALS)["rows"][0] == len(PAST) - 2
    history = started(PAST.with_columns(w=pl.when(DS < 6).then("w")), weight_col="w").history()
    with pytest.raises(hr.InputError, match="time 6, but no weight in a column 'w'"):
        history.scores(actuals=ACTUALS)
    found = history.scores(None, False, actuals=ACTUALS.with_columns(w=DS))["loss"][0]
    rows = history.forecasts.drop("y").join(ACTUALS, on=["unique_id", "ds"])
    assert found == pytest.approx(
        np.average((rows["y"] - rows["Combined"]) ** 2, weights=rows["ds"])
    )


@pytest.mark.parametrize("rule", ["mlpoly", "auto"])
def test_days_on_shards_equal_one_process(lazy, tmp_path, rule):
    def copies(table):
        return pl.concat(table.with_columns(pl.col(pl.String) + str(n)) for n in range(3))

    options = ALL | {"rule": rule, "hierarchy": copies(PAIRS)}
    one, many, actuals = hr.Combiner(**options), hr.Combiner(**options), copies(ACTUALS)
    steps = {
        6: ("edit", {"rename_series": {"all0": "a", "all1": "b", "Nx2": "c"}, "pin": "a"}),
        7: ("edit", {"drop_series": "Sx1", "unpin": True, "ban": "b"}),
        8: ("rebuild", {"withdraw": actuals.filter(unique_id="Ny0", ds=2), "bounds": (1, "most")}),
        9: ("undo", {}),
    }
    for day in range(5, 10):
        table = copies(TABLE.filter(cutoff=day) if day > 5 else PAST)
        table, known = table.filter((ID != "Sx1") | (day < 7)), actuals.filter(day >= DS)
        for combiner in (one, many) if day in steps else ():
            getattr(combiner, steps[day][0])(**steps[day][1])
        found = many.run(lazy(table), lazy(known), shards=4).forecasts.compute()
        expected = one.run(table, known).forecasts
        assert_same_rows(found, expected)
        assert largest_gap(expected, copies(PAIRS)) < 1e-11
        many.save(tmp_path)
    assert many.status() == one.status()
    assert many.history().explain("all0", 7) == one.history().explain("a", 7)

    with pytest.raises(hr.InputError, match=r"would move .* to another shard"):
        many.rebuild(hierarchy=None)
    many.rebuild(hierarchy=[*copies(PAIRS).rows(), ("N0", "soon")], accept=True)
