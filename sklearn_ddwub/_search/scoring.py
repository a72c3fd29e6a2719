"""Compute the scores that ``scoring`` asks for, reusing predictions where that is safe."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, check_scoring, log_loss, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._internals import ScorerCall, package_of, unwrapped
from .data import Rows, copy_rows
from .models import Fitted

SINGLE = "score"
"""The name of the metric when there is only one."""

_RESPONSE_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
# By package and name, so that no optional library is imported.
_METRIC_OF_SCORE_METHOD: dict[tuple[str, str], Callable[..., Any]] = {
    ("sklearn", "ClassifierMixin.score"): accuracy_score,
    ("sklearn", "DummyClassifier.score"): accuracy_score,
    ("sklearn", "KNeighborsClassifier.score"): accuracy_score,
    ("sklearn", "RadiusNeighborsClassifier.score"): accuracy_score,
    ("catboost", "CatBoostClassifier.score"): accuracy_score,
    ("skorch", "NeuralNetClassifier.score"): accuracy_score,
    ("sklearn", "RegressorMixin.score"): r2_score,
    ("sklearn", "DummyRegressor.score"): r2_score,
}


def usual_metric(estimator: Any) -> Callable[..., Any] | None:
    """Give the metric behind an estimator's ``score`` method, if it is accuracy or R²."""
    if isinstance(estimator, FrozenEstimator):
        return usual_metric(estimator.estimator)
    method = unwrapped(getattr(type(estimator), "score", None))
    package = package_of(method)
    if isinstance(estimator, Pipeline) and package in ("sklearn", "imblearn"):
        return usual_metric(estimator.steps[-1][1])
    return _METRIC_OF_SCORE_METHOD.get((package, getattr(method, "__qualname__", "")))


@dataclass(frozen=True)
class Scoring:
    """The metrics to compute: for each name a scorer, or None for the model's own ``score``."""

    scorers: dict[str, Any]
    several: bool
    accuracy_names: frozenset[str]
    # Whether to compute the log loss on rows whose classes are not exactly the model's.
    any_classes: bool = False

    @classmethod
    def checked(cls, scoring: Any, *estimators: Any) -> "Scoring":
        """Read the ``scoring`` parameter."""
        for estimator in estimators if scoring is None else estimators[:1]:
            check_scoring(estimator, scoring)
        several = isinstance(scoring, list | tuple | set | dict)
        if isinstance(scoring, dict):
            asked = scoring
        else:
            asked = {name: name for name in scoring} if several else {SINGLE: scoring}
        return cls(
            {name: None if s is None else check_scoring(estimator, s) for name, s in asked.items()},
            several,
            frozenset(name for name, s in asked.items() if s == "accuracy"),
        )

    def key_of(self, metric: str | None) -> str:
        """Name the scorer that computes a metric; a lone callable may compute several."""
        return metric if self.several and metric else SINGLE

    def public(self, estimator: Any) -> dict[str, Any]:
        """Give each metric as a scorer that a user can call."""
        return {name: check_scoring(estimator, s) for name, s in self.scorers.items()}

    def compute(self, name: str, fitted: Fitted, rows: Rows) -> Any:
        """Call one scorer. ``rows`` has the features as they were before any pipeline step."""
        scorer, params = self.scorers[name], rows.score_params.get(name, {})
        metric = None
        if not params and rows.y is not None:
            if scorer is None:
                metric = usual_metric(fitted.predictor)
            elif name in self.accuracy_names:
                metric = accuracy_score
        if metric:
            return _apply(metric, rows, fitted.respond("predict"))
        y = () if rows.y is None else (copy_rows(rows.y),)
        if call := ScorerCall.of(scorer):  # it only applies a metric to predictions
            if self.any_classes and _is_log_loss_of_other_classes(call, fitted, rows):
                return call.sign * _log_loss_of_all_classes(fitted, rows, call.options | params)
            return scorer(_Recording(fitted), rows.X, *y, **params)
        if scorer is None:
            return fitted.get_model().score(copy_rows(rows.X), *y, **params)
        return scorer(fitted.get_model(), copy_rows(rows.X), *y, **params)


def _is_log_loss_of_other_classes(call: ScorerCall, fitted: Fitted, rows: Rows) -> bool:
    plain = call.methods == ("predict_proba",) and "labels" not in call.options
    if call.metric != "log_loss" or not plain or rows.labels is None:
        return False
    return set(pd.unique(rows.labels).tolist()) != set(fitted.predictor.classes_.tolist())


def _log_loss_of_all_classes(fitted: Fitted, rows: Rows, options: dict[str, Any]) -> float:
    """Give a class that the model never saw a probability of 0."""
    assert rows.labels is not None
    known = fitted.predictor.classes_
    classes = np.union1d(known, pd.unique(rows.labels))
    probabilities = pd.DataFrame(fitted.respond("predict_proba"), columns=known)
    filled_in = probabilities.reindex(columns=classes, fill_value=0).to_numpy(float)
    return float(log_loss(rows.labels, filled_in, labels=classes, **options))


def _apply(metric: Callable[..., Any], rows: Rows, predicted: Any) -> Any:
    # Validating the labels again for every candidate can cost more than a small fit.
    if metric is accuracy_score and isinstance(predicted, np.ndarray):
        labels = rows.labels
        if labels is not None and predicted.shape == labels.shape and _alike(labels, predicted):
            return np.count_nonzero(labels == predicted) / len(labels)
    return metric(rows.y, predicted)


def _alike(labels: np.ndarray, predicted: np.ndarray) -> bool:
    """Tell whether both hold whole numbers, or both text."""
    kinds = {labels.dtype.kind, predicted.dtype.kind}
    return kinds <= set("biu") or (kinds <= set("OU") and isinstance(predicted[0], str))


def checked_scores(name: str, result: Any) -> dict[str, float]:
    """Check what a scorer returned: a number, or a mapping of names to numbers."""
    scores = dict(result) if isinstance(result, Mapping) and name == SINGLE else {name: result}
    for key, score in scores.items():
        scores[key] = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
        if not isinstance(scores[key], Real):
            raise ValueError(f"scoring must return a number, got {score!r} for {key!r} instead.")
    return {key: float(score) for key, score in scores.items()}


class _Recording:
    """Stands in for a model before a scorer, playing back its predictions."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._fitted.predictor)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._fitted.predictor, name)
        if name not in _RESPONSE_METHODS:
            return attribute

        def play_back(X: Any) -> Any:
            return copy_rows(self._fitted.respond(name))

        play_back.__name__ = name  # scorers look at it to pick the positive class's column
        return play_back
