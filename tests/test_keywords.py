"""What a user meets at the keyboard: signatures, wrong keywords, names of losses, reprs."""

import inspect
from dataclasses import fields

import pytest

import hedgerow as hr
from hedgerow.keywords import Options
from hedgerow.options import Settings
from tests.reference.tables import panel

TABLE = panel()
NAMES = {option.name for option in fields(Settings)}


@pytest.mark.parametrize("door", [hr.backtest, hr.Combiner])
def test_help_shows_every_option(door):
    assert set(inspect.signature(door).parameters) >= NAMES
    assert all(f"\n    {name}: " in door.__doc__ for name in NAMES)


def test_editors_see_every_option():
    assert {"rule", "loss", *Options.__annotations__} == NAMES


@pytest.mark.parametrize(
    ("wrong", "hint"),
    [
        ("levels", "mean level="),
        ("models", "mean experts="),
        ("h", "mean horizon="),
        ("id_column", "mean id_col="),
        ("actual", "mean actuals="),
        ("xyz", "There are: rule, loss"),
    ],
)
def test_a_wrong_keyword_gets_the_nearest(wrong, hint):
    with pytest.raises(hr.InputError, match=f"no option '{wrong}'.*{hint}"):
        hr.backtest(TABLE, **{wrong: 1})
    with pytest.raises(TypeError, match="no option"):
        hr.Combiner(**{wrong: 1})


@pytest.mark.parametrize(("alias", "name"), [("mae", "absolute"), ("MSE", "square")])
def test_losses_by_the_names_of_metrics(alias, name, tmp_path):
    combiner = hr.Combiner("mlpoly", alias)
    expected = hr.backtest(TABLE, rule="mlpoly", loss=name).forecasts
    assert combiner.run(TABLE).forecasts.equals(expected)
    combiner.save(tmp_path / "state")
    assert hr.Combiner.load(tmp_path / "state").settings.loss == alias


def test_reprs():
    combiner = hr.Combiner("mlpoly", delay=1)
    assert repr(combiner) == "Combiner(rule='mlpoly', delay=1)\nNothing has been run."
    result = combiner.run(TABLE)
    assert repr(combiner).endswith("\n3 series, 27 forecasts pending\nModels: a, b, c")
    assert repr(result).startswith("Result of 108 rows (rule='mlpoly', delay=1)\nForecasts: 108")
