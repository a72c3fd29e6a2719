"""Iterative solvers: a fit that converged is the same under any ``max_iter`` it did not reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from .rule import Rule, Values, is_among, is_count, is_within


class Iterative(Rule):
    """An estimator that reports its iterations as ``n_iter_``."""

    @classmethod
    def nested(cls, values: Values, exact: bool) -> Sequence[str]:
        return ["max_iter"] if is_count(values["max_iter"]) else []

    def order(self, values: Values) -> Any:
        return -values["max_iter"]

    def covers(self, model: Any, values: Values) -> bool:
        return bool(np.max(model.n_iter_) < values["max_iter"])


class Perceptrons(Iterative):
    """A multi-layer perceptron."""

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        only_for_sgd = {
            "learning_rate": is_among(
                values["learning_rate"], "constant", "invscaling", "adaptive"
            ),
            "momentum": is_within(values["momentum"], 0, 1),
        }
        unused = is_among(values["solver"], "adam", "lbfgs")
        return {name: ("unused",) for name, valid in only_for_sgd.items() if valid and unused}


def _is_penalised(values: Values) -> bool:
    return values.get("penalty", "l2") is not None


def _is_valid_C(value: Any) -> bool:
    return is_within(value, 0, inf) and value > 0


@dataclass
class Logistic(Iterative):
    """Logistic regression. If an equivalent model will do, each ``C`` starts from the last."""

    _previous: Any = None

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        unused = not _is_penalised(values) and _is_valid_C(values["C"])
        return {"C": ("unused",)} if unused else {}

    @classmethod
    def nested(cls, values: Values, exact: bool) -> Sequence[str]:
        # When it gives way to another solver, it does not count all of its iterations.
        if is_among(values["solver"], "newton-cholesky") or not super().nested(values, exact):
            return ()
        can_start_warm = is_among(values["solver"], "lbfgs", "newton-cg", "sag", "saga")
        if not exact and can_start_warm and _is_penalised(values) and _is_valid_C(values["C"]):
            return "C", "max_iter"
        return ("max_iter",)

    def _follows_path(self) -> bool:
        return "C" in self.nested(self.group[0], self.exact)

    def order(self, values: Values) -> Any:
        return values["C"] if self._follows_path() else 0, super().order(values)

    def fit(self, estimator: Any, values: Values) -> tuple[Any, float]:
        # Only a fit that converged is a start: else the iterations would add up along the path.
        if (start := self._previous) and start.C < estimator.C:
            estimator.warm_start = True
            estimator.coef_, estimator.intercept_ = start.coef_.copy(), start.intercept_.copy()
        fitted = super().fit(estimator, values)
        if self._follows_path():
            self._previous = estimator if super().covers(estimator, values) else None
        return fitted

    def covers(self, model: Any, values: Values) -> bool:
        same_penalty = not self._follows_path() or values["C"] == model.C
        return same_penalty and super().covers(model, values)
