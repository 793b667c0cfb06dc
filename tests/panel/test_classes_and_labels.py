import math

import numpy as np
import polars as pl
import pytest

import hedgerow as hr

NAMES = ["away", "draw", "home"]


def matches(rounds=150, seed=0):
    """The table, each expert's probabilities (experts, rounds, classes), and the true classes."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([1, 1, 1], (3, rounds))
    truth = np.array([rng.choice(3, p=p) for p in chances[0]])
    table = pl.DataFrame(
        {
            "ds": np.repeat(np.arange(rounds), 3),
            "cutoff": np.repeat(np.arange(rounds), 3) - 1,
            "class": NAMES * rounds,
            "y": np.repeat(np.array(NAMES)[truth], 3),
            **{name: each.ravel() for name, each in zip("abc", chances, strict=True)},
        }
    )
    return table, chances, truth


def combined(result):
    return result.forecasts["Combined"].to_numpy().reshape(-1, 3)


def test_log_loss_is_bayes_rule_over_classes():
    table, chances, truth = matches()
    result = hr.backtest(table, rule="aggregating", loss="log")
    rounds = np.arange(len(truth))
    total = -np.log(combined(result)[rounds, truth]).sum()
    assert total == pytest.approx(-math.log(chances[:, rounds, truth].prod(axis=1).mean()))
    assert result.scores()[0, "loss"] == pytest.approx(total / len(truth))


def test_brier_forecast_never_loses_more_than_the_mix():
    table, chances, truth = matches()
    result = hr.backtest(table, rule="aggregating", loss="brier")
    forecasts, corners, totals = combined(result), np.eye(3), np.zeros(3)
    for t, true in enumerate(truth):
        weights = np.exp(-totals) / np.exp(-totals).sum()
        losses = ((chances[:, t, None] - corners) ** 2).sum(axis=2)
        own = ((forecasts[t] - corners) ** 2).sum(axis=1)
        assert (own <= -np.log(weights @ np.exp(-losses)) + 1e-12).all()
        totals += losses[:, true]
    explained = sum(result.weights[name] * table[name] for name in "abc") + result.weights["offset"]
    np.testing.assert_allclose(explained, forecasts.ravel(), atol=1e-12)


@pytest.mark.parametrize(("rule", "loss"), [("auto", "log"), ("median", "brier")])
def test_probabilities_are_valid_in_any_row_order(rule, loss):
    table = matches()[0]
    forecasts = combined(hr.backtest(table, rule=rule, loss=loss))
    assert forecasts.min() >= 0
    np.testing.assert_allclose(forecasts.sum(axis=1), 1)
    backwards = combined(hr.backtest(table.reverse(), rule=rule, loss=loss))
    np.testing.assert_array_equal(backwards[::-1, ::-1], forecasts)


def test_classes_day_by_day_equal_one_backtest():
    table = matches(12)[0]
    combiner, days = hr.Combiner(rule="aggregating", loss="log"), []
    for (cutoff,), day in table.group_by("cutoff", maintain_order=True):
        actuals = table.filter(pl.col("ds") <= cutoff).select("ds", "y").unique()
        days.append(combined(combiner.run(day.drop("y"), actuals)))
    expected = combined(hr.backtest(table, rule="aggregating", loss="log"))
    np.testing.assert_array_equal(np.vstack(days), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.with_columns(y=pl.lit("Home")), "none of the values"),
        (lambda t: t.with_columns(pl.col("a", "b", "c") / 2), "sum to 0.5"),
        (lambda t: t.with_columns(pl.col("a") * 100), "probability, from 0 to 1"),
        (lambda t: t.with_columns(y=1), "partly text and partly numbers"),
        (lambda t: pl.concat([t, t.head(1)]), "are the same in row"),
    ],
)
def test_bad_class_tables_are_refused(change, message):
    with pytest.raises(hr.InputError, match=message):
        hr.backtest(change(matches(5)[0]), rule="aggregating", loss="log")


@pytest.mark.parametrize("rule", ["weighted_majority", "auto"])
@pytest.mark.parametrize("labels", [["ham", "spam", "news"], [0, 1, 7], [True, False]])
def test_a_table_of_labels_equals_the_arrays(rule, labels):
    cells = np.random.default_rng(0).choice(labels, (60, 4))
    table = pl.DataFrame(dict(zip("abcy", cells.T, strict=True))).with_columns(
        ds=pl.arange(60, 120)
    )
    result = hr.backtest(table, rule=rule, loss="zero_one", horizon=1)
    expected = hr.combine(cells[:, :3], cells[:, 3], rule, "zero_one")
    assert result.forecasts["Combined"].to_list() == expected.predictions.tolist()
    assert result.forecasts["Combined"].dtype == table["a"].dtype
    assert not result.weights["offset"].abs().max()
    assert result.scores()[0, "loss"] == pytest.approx(expected.mistakes[-1] / 60)
