"""Support vector machines: a kernel ignores some parameters, and does not depend on ``C``."""

from collections.abc import Sequence
from functools import cache, cached_property
from math import inf
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import check_array

from ..data import take_rows
from .kernels import Kernel
from .rule import Predictions, Rule, Values, is_among, is_count, is_within, with_values

_MOST_CELLS = 2**25  # 256 MB
_FEWEST_CELLS_TO_MULTIPLY = 10_000
_MOST_CLASSES = 30
_KERNELS = ("linear", "rbf", "poly", "sigmoid")
_FEWEST_FITS = 3


class SupportVectors(Rule):
    """libsvm's estimators. If an equivalent model will do, all ``C`` share a kernel matrix."""

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        kernel, gamma = values["kernel"], values["gamma"]
        unused = {
            "gamma": is_among(kernel, "linear")
            and (is_among(gamma, "scale", "auto") or is_within(gamma, 0)),
            "degree": is_among(kernel, "linear", "rbf", "sigmoid") and is_count(values["degree"]),
            "coef0": is_among(kernel, "linear", "rbf") and is_within(values["coef0"]),
        }
        canonical: Values = (
            {"gamma": 1 / n_features} if n_features and is_among(gamma, "auto") else {}
        )
        return canonical | {name: ("unused",) for name, is_unused in unused.items() if is_unused}

    @classmethod
    def nested(cls, values: Values, exact: bool) -> Sequence[str]:
        gamma = values["gamma"]
        valid = (
            is_among(values["kernel"], *_KERNELS)
            and (is_among(gamma, "scale", "auto") or is_within(gamma, 0))
            and is_count(values["degree"])
            and is_within(values["coef0"])
            and is_within(values["C"], 0, inf)
        )
        return ["C"] if valid and not exact else []

    def order(self, values: Values) -> Any:
        return values["C"]

    def covers(self, model: Any, values: Values) -> bool:
        return False

    @cached_property
    def _kernels(self) -> tuple[Any, Any, float] | None:
        """Give the kernel of the training and of the test rows, and its seconds, if that pays."""
        (train, test), values = self.sides, self.group[0]
        if (
            not self.nested(values, self.exact)
            or len({each["C"] for each in self.group}) < _FEWEST_FITS
            or len(train) * (len(train) + len(test)) > _MOST_CELLS
            or hasattr(train.X, "tocsr")
        ):
            return None
        start = perf_counter()
        X, X_test = self._features
        kernel = Kernel.of(values, X)
        return kernel.matrix(X, X), kernel.matrix(X_test, X), perf_counter() - start

    @property
    def _features(self) -> list[Any]:
        return self.prepare(
            "dense", lambda: [check_array(rows.X, dtype=float, order="C") for rows in self.sides]
        )

    def fit(self, estimator: Any, values: Values) -> tuple[Any, float]:
        if not self._kernels:
            return super().fit(estimator, values)
        (kernel, _, seconds), train, start = self._kernels, self.sides.train, perf_counter()
        estimator.kernel = "precomputed"
        with config_context(assume_finite=True):
            estimator.fit(kernel, train.y, **train.fit_params)
        return estimator, seconds + perf_counter() - start

    def cut(self, model: Any, values: Values) -> Any:
        if not self._kernels:
            return with_values(model, values)
        return self.refit(with_values(clone(model), values))  # one that takes features

    def predictions(self, model: Any) -> Predictions:
        if not (kernels := self._kernels):
            return super().predictions(model)
        respond = cache(lambda method: getattr(model, method)(kernels[1]))
        return lambda values, method: respond(method)


class SupportVectorVotes(SupportVectors):
    """libsvm's classifiers, which predict far more slowly than a product of matrices does."""

    def respond(self, model: Any, method: str, **options: Any) -> Any:
        """Vote by matrix products, and leave to libsvm the rows that rounding could change."""
        train, test = self.sides
        if (
            method != "predict"
            or len(test) * len(model.support_) < _FEWEST_CELLS_TO_MULTIPLY
            or not is_among(model.kernel, *_KERNELS)
            or model.break_ties
            or len(model.classes_) > _MOST_CLASSES
            or train.fit_params  # a weight of zero can remove a class
            or not is_among(model.class_weight, None, "balanced")
            or any(hasattr(rows.X, "tocsr") for rows in self.sides)
        ):
            return super().respond(model, method, **options)
        X, X_test = self._features
        votes, unsure = _vote(model, Kernel.of(vars(model), X), X_test)
        labels = model.classes_.take(votes.argmax(axis=1))
        unsure[0] = True  # so that scikit-learn checks the columns
        rows = np.flatnonzero(unsure)
        labels[rows] = model.predict(take_rows(test.X, rows))
        return labels


def _vote(model: Any, kernel: Kernel, X: Any) -> tuple[Any, Any]:
    """Count each row's wins among the pairs of classes, and mark the rows with a close call."""
    vectors, n_classes = model.support_vectors_, len(model.classes_)
    sign = -1 if n_classes == 2 else 1  # scikit-learn turns libsvm's sign round for two classes
    weights, intercepts = sign * model.dual_coef_, sign * model.intercept_
    ends = np.cumsum(model.n_support_)
    parts = [slice(end - size, end) for size, end in zip(model.n_support_, ends, strict=True)]
    first, second = np.triu_indices(n_classes, 1)
    ballots = np.eye(n_classes)
    close = kernel.rounding_error(X, vectors) * np.abs(weights).sum() + 1e-12 * np.abs(intercepts)
    votes, unsure = np.empty((len(X), n_classes)), np.empty(len(X), dtype=bool)
    for rows, block in kernel.blocks(X, vectors):
        sums = np.stack([block[:, part] @ weights[:, part].T for part in parts], axis=1)
        margins = sums[:, first, second - 1] + sums[:, second, first] + intercepts
        votes[rows] = (margins > 0) @ ballots[first] + (margins <= 0) @ ballots[second]
        unsure[rows] = ~(np.abs(margins) > close).all(axis=1)
    return votes, unsure
