"""river ensembles, in which each model is an expert."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from river import base

from hedgerow.arrays.inputs import prior_weights
from hedgerow.arrays.stream import Stream
from hedgerow.forecasters.bank import Bank, Recipe
from hedgerow.losses import Linear
from hedgerow.options import DEFAULT_RULE


class _Learner:
    """A learner with a column for each model that has been in the ensemble, which is a list.

    Issuing a forecast may change a rule's state, which river forbids: so a twin issues them.
    """

    def __init__(self, recipe: Recipe, prior: Any, models: list[Any]) -> None:
        self._given = prior
        self._models, self._columns = list(models), list(range(len(models)))
        self._start(Bank(recipe, prior_weights(prior, len(models))))

    def prior(self, models: list[Any]) -> Any:
        """The prior of the present models, which a clone needs."""
        self._follow(models)
        return self._given

    def predict(self, models: list[Any], advice: Any) -> tuple[float, np.ndarray]:
        row, live = self._row(models, advice), self._live.bank.arrays()
        for name, array in self._twin.bank.arrays().items():
            array[...] = live[name]
        return self._twin.issue(0, row, None), self._twin.buffers["weights"][0, self._columns]

    def learn(self, models: list[Any], advice: Any, outcome: float) -> None:
        row = self._row(models, advice)
        self._live.issue(0, row, None)
        self._live.learn(0, outcome)

    def _start(self, bank: Bank) -> None:
        self._live = Stream.fresh(bank)
        self._twin = self._live.copy()

    def _row(self, models: list[Any], advice: Any) -> np.ndarray:
        self._follow(models)
        row = np.full(len(self._live.bank.prior), np.nan)
        row[self._columns] = advice
        return row

    def _follow(self, models: list[Any]) -> None:
        """A model keeps its column wherever it moves. A new one joins, and one that left sleeps."""
        if len(models) == len(self._models) and all(map(operator.is_, models, self._models)):
            return
        bank, known = self._live.bank, defaultdict(list)
        for model, column in zip(self._models, self._columns, strict=True):
            known[id(model)].append(column)
        new = itertools.count(len(bank.prior))
        columns = [known[id(each)].pop(0) if known[id(each)] else next(new) for each in models]
        prior = np.append(bank.prior, [bank.prior.mean()] * (next(new) - len(bank.prior)))
        self._start(bank.with_experts(np.arange(len(bank.prior)), prior))
        self._models, self._columns = list(models), columns
        self._given = None if self._given is None else prior[columns].tolist()


class _Ensemble(base.Ensemble):
    _learner: _Learner

    @property
    def prior(self) -> Any:
        return self._learner.prior(self.models)


class ExpertRegressor(_Ensemble, base.Regressor):
    """Trains river regressors side by side, and combines their forecasts.

    Parameters
    ----------
    models
        Two or more regressors. One that predicts None or NaN sleeps for that sample.
    rule, loss, gradient, prior
        As for `hedgerow.combine`.
    """

    def __init__(
        self,
        models: list[Any],
        rule: Any = DEFAULT_RULE,
        loss: Any = "square",
        gradient: bool = True,
        prior: Any = None,
    ) -> None:
        super().__init__(cast(Any, models))
        self.rule, self.loss, self.gradient = rule, loss, gradient
        self._learner = _Learner(Recipe(rule, loss, gradient), prior, self.models)

    def predict_one(self, x: Any, **context: Any) -> float:
        return self._learner.predict(self.models, self._advice(x, context))[0]

    def learn_one(self, x: Any, y: Any, **context: Any) -> None:
        self._learner.learn(self.models, self._advice(x, {}), y)
        for model in self:
            model.learn_one(x, y, **context)

    def _advice(self, x: Any, context: dict[str, Any]) -> np.ndarray:
        return np.array([model.predict_one(x, **context) for model in self], np.float64)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import dummy, linear_model, preprocessing, stats

        linear = preprocessing.StandardScaler() | linear_model.LinearRegression()
        yield {"models": [linear, dummy.StatisticRegressor(stats.Mean())]}


class ExpertClassifier(_Ensemble, base.Classifier):
    """Trains river classifiers side by side, and blends their probabilities under Brier loss.

    Parameters
    ----------
    models
        Two or more classifiers. One that gives only labels is sure of them, and one that has no
        answer yet sleeps.
    rule, prior
        As for `hedgerow.play`.
    """

    def __init__(self, models: list[Any], rule: Any = "mlpoly", prior: Any = None) -> None:
        super().__init__(cast(Any, models))
        self.rule = rule
        self._learner = _Learner(Recipe(rule, Linear()), prior, self.models)

    @property
    def _multiclass(self) -> bool:
        return all(model._multiclass for model in self)

    def predict_proba_one(self, x: Any, **context: Any) -> dict[Any, float]:
        return self._blend([_chances(model, x, context) for model in self])

    def learn_one(self, x: Any, y: Any, **context: Any) -> None:
        advice = [_chances(model, x, {}) for model in self]
        blend = self._blend(advice)
        # The gradient trick: the Brier loss's slope in each model's weight.
        losses = [2 * (_dot(each, blend) - each.get(y, 0.0)) for each in advice]
        self._learner.learn(self.models, np.where(list(map(bool, advice)), losses, np.nan), 0.0)
        for model in self:
            model.learn_one(x, y, **context)

    def _blend(self, advice: list[dict[Any, float]]) -> dict[Any, float]:
        awake = [0.0 if each else np.nan for each in advice]
        _, weights = self._learner.predict(self.models, awake)
        blend: dict[Any, float] = {}
        for weight, chances in zip(weights.tolist(), advice, strict=True):
            for label, chance in chances.items():
                blend[label] = blend.get(label, 0.0) + weight * chance
        total = sum(blend.values())  # Rounding must not take a probability past 1.
        return {label: chance / total for label, chance in blend.items()}

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import dummy, naive_bayes

        yield {"models": [naive_bayes.GaussianNB(), dummy.PriorClassifier()]}


def _chances(model: Any, x: Any, context: dict[str, Any]) -> dict[Any, float]:
    """A model's probabilities by label; empty if it has no answer."""
    try:
        chances = model.predict_proba_one(x, **context)
    except NotImplementedError:
        label = model.predict_one(x, **context)
        chances = {} if label is None else {label: 1.0}
    return chances if sum(chances.values()) > 0 else {}


def _dot(first: dict[Any, float], second: dict[Any, float]) -> float:
    return sum(chance * second.get(label, 0.0) for label, chance in first.items())
