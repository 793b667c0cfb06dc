"""The shared layer against its plain twin, which does not round the sums."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.forecasters.sharing import commons
from tests.reference import auto, sharing
from tests.reference.demand import (
    MODELS,
    combined,
    demand,
    spoiled,
    with_features,
    with_gaps,
    with_levels,
    with_promotions,
    with_surprises,
)

NUMBER = pl.col("unique_id").str.slice(1).cast(int)
PANEL = demand(4, 24, (1, 2), noise=(2, 4, 6, 9), bias=3)
SIZES = PANEL.with_columns(pl.col(*MODELS, "y") * 10.0**NUMBER)
STAGGERED = PANEL.filter(pl.col("cutoff") >= 4 * NUMBER, (pl.col("cutoff") + NUMBER) % 3 > 0)
TABLES = {
    "gaps and sizes": with_gaps(SIZES),
    "staggered": with_gaps(spoiled(STAGGERED, "d", 0, 14, None)),
    "accidents": with_gaps(spoiled(spoiled(PANEL, "y", 8, 9, -999.0), "a", 14, 15, 1e9, ["s1"])),
    "a shock": with_gaps(spoiled(PANEL, "y", 12, 12, lambda y: y + 30)),
    "promotions": with_gaps(with_promotions(demand(4, 40, (1, 2)), delay=2 * NUMBER)),
    "surprises": with_gaps(with_surprises(demand(3, 60))),
    "a fall": with_gaps(spoiled(PANEL, [*MODELS, "y"], 12, 99, lambda x: x / 9)),
    "rare sales": with_gaps(
        PANEL.with_columns((pl.col(MODELS) / 60 - 1.3).clip(0), y=(pl.col("y") - 112).clip(0) // 4)
    ),
    "features": with_features(with_gaps(demand(6, 30))),
    "weights": with_features(with_gaps(demand(4, 24, (1, 2)))).with_columns(
        weight=(pl.col("ds") * 7 + pl.col("cutoff") + NUMBER) % 5 * 10.0**NUMBER
    ),
    "levels": with_levels(with_gaps(demand(2, 20, (1, 2), bias=3)), width=40.0),
    "a wild level": with_levels(with_gaps(demand(2, 20)), (0.05, 0.3, 0.7, 0.95)).with_columns(
        pl.col("a") + 900 * ((pl.col("quantile") > 0.9) & (pl.col("ds") % 6 == 0))
    ),
}
# What some row of each of these tables must show, lest the comparison miss the point of it.
EVENTS = {
    "promotions": lambda row: row.followed > row.followed_alone + 0.1,
    "rare sales": lambda row: row.lowest == 0 < row.peak < row.ordinary,
    "levels": lambda row: row.shared > row.proposals.max(),
    "a wild level": lambda row: row.advice[0] > 900 and np.isnan(row.rest[0]),
}


@pytest.mark.parametrize(
    ("name", "rule", "every"),
    [
        *((name, "auto", 128) for name in TABLES),
        ("gaps and sizes", "convex", 128),
        ("staggered", "auto", 3),
    ],
)
def test_forecasts(name, rule, every, monkeypatch):
    monkeypatch.setattr(commons, "_EVERY_CUTOFF", every)
    table = TABLES[name]
    features = {"heat", "store"} & {*table.columns}
    rows = auto.read(table, MODELS, features, "known")
    sharing.play_together(rows, rule == "convex")
    weights = "weight" if "weight" in table else None
    found = combined(table, rule=rule, features=features, known_col="known", weight_col=weights)
    expected = np.array([row.forecast for row in rows])
    if "quantile" in table:
        expected = np.sort(expected.reshape(-1, table["quantile"].n_unique())).ravel()
    # Next to 0, the rounding of the sums is large beside the forecast itself.
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=5e-6 * (name == "rare sales"))
    assert max(abs(row.forecast / row.own - 1) for row in rows if row.forecast > 0) > 1e-2
    if name in EVENTS:
        assert any(EVENTS[name](row) for row in rows if hasattr(row, "shared"))


def test_what_the_features_add_to_the_offset():
    table = with_features(demand(6, 40)).with_columns(
        pl.col("y") + 15 * (pl.col("store") == "x").fill_null(False)
    )
    sharing.play_together(rows := auto.read(table, MODELS, ["heat", "store"]))
    result = hr.backtest(table, features=["heat", "store"])
    found = [result.explain(row.series, row.ds).parts[-1].contribution for row in rows]
    np.testing.assert_allclose(found, [row.of_features for row in rows], atol=1e-3)
    assert max(found) > 3


@pytest.mark.parametrize("every", [1, 3, 128])
def test_periods_do_not_depend_on_how_the_cutoffs_come(every, monkeypatch):
    monkeypatch.setattr(commons, "_EVERY_CUTOFF", every)
    rng = np.random.default_rng(0)
    cutoffs, dial, starts, lengths = rng.integers(1, 4, 700).cumsum(), commons.Dial(), [], []
    for part in np.split(cutoffs, np.sort(rng.integers(0, 700, 200))):
        dial, refits, ended = dial.turned(part, part.max(initial=dial.reached))
        starts, lengths = [*starts, *refits], [*lengths, *ended]
    places = sharing.period_starts(cutoffs)
    assert starts == list(cutoffs[places])
    assert lengths == list(np.diff(places, prepend=-1))
