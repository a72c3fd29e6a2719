"""Boosting and bagging in scikit-learn: a smaller ensemble is the start of a larger one."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..models import fit_on
from .rule import Predictions, Rule, Values, is_count, with_values
from .trees import canonical_for_trees

_ONE_PER_MEMBER = (
    "estimators_",
    "estimators_features_",
    "estimator_weights_",
    "estimator_errors_",
    "train_score_",
    "oob_improvement_",
    "oob_scores_",
)


class Ensemble(Rule):
    """An ensemble that lists its members in public attributes."""

    size = "n_estimators"

    def cut(self, model: Any, values: Values) -> Any:
        twin = with_values(model, values)
        for name in _ONE_PER_MEMBER:
            if hasattr(twin, name):
                setattr(twin, name, getattr(twin, name)[: twin.n_estimators].copy())
        if hasattr(twin, "n_estimators_"):  # boosting may have stopped early
            twin.n_estimators_ = len(twin.estimators_)
        if hasattr(twin, "oob_scores_"):
            twin.oob_score_ = twin.oob_scores_[-1]
        return twin

    def predictions(self, model: Any) -> Predictions:
        return lambda values, method: self.respond(Ensemble.cut(self, model, values), method)


class GradientBoosting(Ensemble):
    """Gradient boosting."""

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        canonical = canonical_for_trees(values, n_features)
        canonical.pop("criterion", None)  # it has criteria of its own
        return canonical

    def cut(self, model: Any, values: Values) -> Any:
        twin = super().cut(model, values)
        if names := [
            n for n in ("max_features", "min_samples_split") if values[n] != vars(model)[n]
        ]:
            own = {name: values[name] for name in names}
            twin.estimators_.flat = [with_values(tree, own) for tree in twin.estimators_.flat]
        return twin


class AdaBoostVotes(Ensemble):
    """AdaBoost for classes. With stumps, predicting costs a good part of a fit."""

    def predictions(self, model: Any) -> Predictions:
        separately, stages = super().predictions(model), self.respond(model, "staged_predict")
        n_done, labels = 0, None

        def respond(values: Values, method: str) -> Any:
            nonlocal n_done, labels
            n_members = min(values["n_estimators"], len(model))
            if method != "predict" or n_members < n_done:
                return separately(values, method)
            while n_done < n_members:
                n_done, labels = n_done + 1, next(stages)
            return labels

        return respond


class Bagging(Ensemble):
    """A seeded bag of trees."""

    @classmethod
    def nested(cls, values: Values, exact: bool) -> Sequence[str]:
        trees = (type(None), DecisionTreeClassifier, DecisionTreeRegressor)
        repeatable = (
            isinstance(values["random_state"], Integral) and type(values["estimator"]) in trees
        )
        return super().nested(values, exact) if repeatable and values["oob_score"] is False else ()

    def cut(self, model: Any, values: Values) -> Any:
        """Grow a smaller bag again: a cut one would misreport ``estimators_samples_``."""
        if values["n_estimators"] == model.n_estimators:
            return model
        return self.refit(clone(model).set_params(n_estimators=values["n_estimators"]))


@dataclass
class HistogramBoosting(Rule):
    """Histogram boosting, which is warm-started since no public attribute holds its trees."""

    _growing: Any = None
    _seconds: float = 0.0

    @classmethod
    def nested(cls, values: Values, exact: bool) -> Sequence[str]:
        plain_seed = isinstance(values["random_state"], Integral | None)
        growable = is_count(values["max_iter"]) and values["warm_start"] is False and plain_seed
        return ["max_iter"] if growable else []

    def order(self, values: Values) -> Any:
        return values["max_iter"]

    def fit(self, estimator: Any, values: Values) -> tuple[Any, float]:
        if len(self.group) == 1 or not self.nested(values, self.exact):
            return super().fit(estimator, values)
        if self._growing is None:
            self._growing = estimator.set_params(warm_start=True)
        self._growing.max_iter = values["max_iter"]
        self._seconds += fit_on(self._growing, self.sides.train)
        model = with_values(self._growing, values)
        # Growing extends lists in place, but never changes a finished tree.
        vars(model).update({name: copy(value) for name, value in vars(model).items()})
        return model, self._seconds

    def covers(self, model: Any, values: Values) -> bool:
        """Tell whether early stopping has fired, which ``n_iter_`` hides on the last iteration."""
        if not model.do_early_stopping_:
            return False
        scores = model.validation_score_ if len(model.validation_score_) else model.train_score_
        recent = scores[-model.n_iter_no_change - 1 :]
        return len(recent) > model.n_iter_no_change and not any(recent[1:] > recent[0] + model.tol)
