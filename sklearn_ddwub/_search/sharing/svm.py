"""Support vector machines: a kernel ignores some parameters, and votes are matrix products."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from ..data import take_rows
from .rule import SharingRule, Values, is_among, is_count, is_within

_FEWEST_CELLS_TO_MULTIPLY = 10_000
_MOST_CLASSES = 30
_KERNELS = ("linear", "rbf", "poly", "sigmoid")
_CELLS_PER_BLOCK = 2**16  # fits in a processor's cache
_LEAST_EXPONENT = -300.0  # further down, subnormal numbers make the arithmetic very slow


class SupportVectors(SharingRule):
    """libsvm's estimators."""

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
        X, X_test = self.prepare(
            "dense", lambda: [check_array(rows.X, dtype=float, order="C") for rows in self.sides]
        )
        votes, unsure = _vote(model, Kernel.of(vars(model), X), X_test)
        labels = model.classes_.take(votes.argmax(axis=1))
        unsure[0] = True  # so that scikit-learn checks the columns
        rows = np.flatnonzero(unsure)
        labels[rows] = model.predict(take_rows(test.X, rows))
        return labels


class Kernel(NamedTuple):
    """One of libsvm's kernels as products of matrices, which agree with it up to rounding."""

    name: str
    gamma: float
    degree: int
    coef0: float

    @classmethod
    def of(cls, values: Values, X: Any) -> "Kernel":
        """Give the kernel of an estimator that is trained on ``X``."""
        gamma = values["gamma"]
        if isinstance(gamma, str):
            variance = X.var() if gamma == "scale" else 1.0
            gamma = 1 / (X.shape[1] * variance) if variance else 1.0
        return cls(values["kernel"], float(gamma), values["degree"], float(values["coef0"]))

    def blocks(self, X: Any, Y: Any) -> Iterator[tuple[slice, Any]]:
        """Yield the kernel between ``X`` and ``Y``, for a few rows of ``X`` at a time."""
        norms, step = self.gamma * _squared_norms(Y), max(16, _CELLS_PER_BLOCK // len(Y))
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            block = X[rows] @ Y.T
            if self.name == "rbf":
                block *= 2 * self.gamma
                block -= norms
                block -= self.gamma * _squared_norms(X[rows])[:, None]
                np.exp(np.maximum(block, _LEAST_EXPONENT, out=block), out=block)
            elif self.name == "sigmoid":
                block = np.tanh(self.gamma * block + self.coef0)
            elif self.name == "poly":
                base, block = self.gamma * block + self.coef0, np.ones_like(block)
                for _ in range(self.degree):  # far quicker than a power
                    block *= base
            yield rows, block

    def rounding_error(self, X: Any, Y: Any) -> float:
        """Bound what rounding can add to a sum over ``Y``, for each unit of its weights."""
        product = max(_squared_norms(X).max(), _squared_norms(Y).max())
        largest = (
            product if self.name == "linear" else 1 + 4 * self.gamma * product + abs(self.coef0)
        )
        if self.name == "poly":
            largest = (1 + self.degree) * (self.gamma * product + abs(self.coef0)) ** self.degree
        n_terms = len(Y) + X.shape[1] + 64  # the rest is for gamma and the function itself
        return float(4 * np.finfo(float).eps * n_terms * largest)


def _squared_norms(X: Any) -> Any:
    return np.einsum("ij,ij->i", X, X)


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
