"""Boosting and bagging in scikit-learn: a smaller ensemble is the start of a larger one."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import check_random_state

from .rule import Predictions, SharingRule, Values, is_among, with_values
from .trees import canonical_for_trees

_ONE_PER_MEMBER = ("estimators_", "estimators_features_", "estimator_weights_")


class Ensemble(SharingRule):
    """An ensemble that lists its members in public attributes."""

    size = "n_estimators"
    can_cut = False

    @cached_property
    def _drawn_seed(self) -> int:
        return int(check_random_state(None).randint(np.iinfo(np.int32).max))

    def fit(self, estimator: Any, values: Values) -> tuple[Any, float]:
        """Lend an unseeded ensemble the group's seed, so that a second fit repeats the first."""
        if estimator.random_state is not None or len(self.group) == 1:
            return super().fit(estimator, values)
        model, seconds = super().fit(estimator.set_params(random_state=self._drawn_seed), values)
        return model.set_params(random_state=None), seconds

    def predictions(self, model: Any) -> Predictions:
        return lambda values, method: self.respond(_first_members(model, values), method)


def _first_members(model: Any, values: Values) -> Any:
    """Give a copy that predicts as a smaller ensemble does, and is good for nothing else."""
    twin = with_values(model, values)
    for name in _ONE_PER_MEMBER:
        if hasattr(twin, name):
            setattr(twin, name, getattr(twin, name)[: twin.n_estimators])
    return twin


class _Stages:
    """Steps through the responses of a method such as ``staged_predict``."""

    def __init__(self, responses: Iterator[Any]) -> None:
        self._responses, self._n_done, self._latest = responses, 0, None

    def after(self, n_stages: int) -> Any:
        """Give the response after so many stages; None if they have been passed."""
        while self._n_done < n_stages:
            self._n_done, self._latest = self._n_done + 1, next(self._responses)
        return self._latest if self._n_done == n_stages else None


class GradientBoosting(Ensemble):
    """Gradient boosting, unless it starts from an estimator, which its seed does not reach."""

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        if not is_among(values["init"], None, "zero"):
            return {}
        canonical = canonical_for_trees(values, n_features)
        canonical.pop("criterion", None)  # it has criteria of its own
        return canonical

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        return super().nested(values) if is_among(values["init"], None, "zero") else ()


class AdaBoostVotes(Ensemble):
    """AdaBoost for classes. With stumps, predicting costs a good part of a fit."""

    def predictions(self, model: Any) -> Predictions:
        separately = super().predictions(model)
        labels = _Stages(self.respond(model, "staged_predict"))

        def respond(values: Values, method: str) -> Any:
            if method != "predict":
                return separately(values, method)
            return labels.after(min(values["n_estimators"], len(model)))

        return respond


class Bagging(Ensemble):
    """A seeded bag of trees."""

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        trees = (type(None), DecisionTreeClassifier, DecisionTreeRegressor)
        repeatable = (
            isinstance(values["random_state"], Integral) and type(values["estimator"]) in trees
        )
        return super().nested(values) if repeatable and values["oob_score"] is False else ()


class HistogramBoosting(Ensemble):
    """Histogram boosting, which answers by stages since no public attribute holds its trees."""

    size = "max_iter"

    def predictions(self, model: Any) -> Predictions:
        stages = cache(lambda method: _Stages(self.respond(model, f"staged_{method}")))

        def respond(values: Values, method: str) -> Any:
            if values["max_iter"] >= model.n_iter_:  # it may have stopped early
                return self.respond(model, method)
            return stages(method).after(values["max_iter"])

        return respond
