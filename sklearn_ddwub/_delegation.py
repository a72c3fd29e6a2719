"""Make a fitted search behave as the model that it selected."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._search.candidates import list_families
from ._search.rows import take_columns
from ._search.scoring import SINGLE
from ._selection.routing import route_score


def _check_model_is_kept(search: Any, name: str) -> None:
    if not search.refit:
        raise AttributeError(
            f"This {type(search).__name__} instance was initialized with `refit=False`. {name} is "
            "available only after refitting on the best parameters, which here means keeping "
            "the selected model: set refit=True."
        )


def _model_has(name: str) -> Callable[[Any], bool]:
    def check(search: Any) -> bool:
        _check_model_is_kept(search, name)
        kept = getattr(search, "best_estimator_", None)
        for model in search._templates() if kept is None else [kept]:
            getattr(model, name)
        return True

    return check


def _delegated(name: str) -> Any:
    def method(self: Any, X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)(self._model_input(X))

    method.__name__ = name
    method.__qualname__ = f"SelectedModelMixin.{name}"
    method.__doc__ = f"""Call ``{name}`` on the selected model, if it has that method.

    Parameters
    ----------
    X : array-like of length n_samples
        What the selected model accepts. A precomputed kernel has a column for every row that
        was given to `fit`.

    Returns
    -------
    array-like
        What the selected model returns.
    """
    return available_if(_model_has(name))(method)


class SelectedModelMixin(MetaEstimatorMixin, BaseEstimator):
    """The methods and tags that a search takes from its estimator."""

    estimator: Any
    refit: Any
    best_estimator_: Any
    scorer_: Any
    multimetric_: bool
    n_features_in_: int
    _kernel_columns: Any

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    @property
    def classes_(self) -> Any:
        """The class labels that the selected model knows."""
        _check_model_is_kept(self, "classes_")
        check_is_fitted(self)
        return self.best_estimator_.classes_

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the selected model with `scoring`, or else with its own ``score``.

        Parameters
        ----------
        X : array-like of length n_samples
            The rows to score on.
        y : array-like of length n_samples, optional
            Their targets.
        **params : dict
            ``sample_weight``, or with metadata routing whatever the scorer requests.

        Returns
        -------
        float
            The score; with several metrics, the one that `refit` names.
        """
        _check_model_is_kept(self, "score")
        check_is_fitted(self)
        if self.multimetric_ and callable(self.refit):
            raise ValueError("With several metrics, `score` needs `refit` to name one of them.")
        several = isinstance(self.scorer_, dict)
        scorer = self.scorer_[self.refit] if several else self.scorer_
        params = route_score(self, self.refit if several else SINGLE, params)
        score = scorer(self.best_estimator_, self._model_input(X), y, **params)
        return score[self.refit] if self.multimetric_ and not several else score

    def _templates(self) -> list[Any]:
        if hasattr(self.estimator, "__sklearn_tags__"):
            return [self.estimator]
        return [family.estimator for family in list_families(self.estimator, None)]

    def _model_input(self, X: Any) -> Any:
        """Drop a precomputed kernel's columns for the held-out rows, which the model never saw."""
        if self._kernel_columns is None:
            return X
        X = X if hasattr(X, "shape") else np.asarray(X)
        if len(X.shape) != 2:
            return X  # the model has the better message
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: a column for each row given to `fit`."
            )
        return take_columns(X, self._kernel_columns)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        first, *others = map(get_tags, self._templates())
        tags.estimator_type = first.estimator_type
        tags.classifier_tags = deepcopy(first.classifier_tags)
        tags.regressor_tags = deepcopy(first.regressor_tags)
        tags.target_tags.multi_output = first.target_tags.multi_output
        tags.input_tags.pairwise = first.input_tags.pairwise
        tags.input_tags.sparse = all(each.input_tags.sparse for each in (first, *others))
        tags.input_tags.allow_nan = all(each.input_tags.allow_nan for each in (first, *others))
        return tags
