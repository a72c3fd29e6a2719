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

from .rule import Predictions, Rule, Values, is_among, is_count, is_within, with_values

_MOST_CELLS = 2**25  # 256 MB
_CELLS_PER_BLOCK = 2**16  # fits in a processor's cache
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
            is_among(values["kernel"], "linear", "rbf", "poly", "sigmoid")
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
        X, X_test = (check_array(rows.X, dtype=float, order="C") for rows in self.sides)
        kernels = _kernel(X, X, values), _kernel(X_test, X, values)
        return *kernels, perf_counter() - start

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


def _kernel(rows: Any, X: Any, values: Values) -> Any:
    """Compute the kernel between some rows and the training rows, in blocks."""
    name, gamma = values["kernel"], values["gamma"]
    if isinstance(gamma, str):
        variance = X.var() if gamma == "scale" else 1.0
        gamma = 1 / (X.shape[1] * variance) if variance else 1.0
    kernel, norms = np.empty((len(rows), len(X))), np.einsum("ij,ij->i", X, X)
    step = max(16, _CELLS_PER_BLOCK // len(X))
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        block = np.matmul(some, X.T, out=kernel[start : start + step])
        if name == "rbf":
            block *= 2 * gamma
            block -= gamma * norms
            block -= gamma * np.einsum("ij,ij->i", some, some)[:, None]
            np.exp(block, out=block)
        elif name != "linear":
            block *= gamma
            block += values["coef0"]
            if name == "sigmoid":
                np.tanh(block, out=block)
            else:
                base = block.copy()
                for _ in range(values["degree"] - 1):  # far quicker than a power
                    block *= base
    return kernel
