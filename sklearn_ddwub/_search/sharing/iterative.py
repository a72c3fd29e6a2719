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


def _is_positive(value: Any) -> bool:
    return is_within(value, 0, inf) and value > 0


def _name_of_penalty(values: Values) -> str:
    """From scikit-learn 1.10, ``alpha`` sets the penalty unless ``C`` is given."""
    return "alpha" if is_among(values["C"], "deprecated") and "alpha" in values else "C"


@dataclass
class Logistic(Iterative):
    """Logistic regression. If an equivalent model will do, each penalty starts from the last."""

    _previous: Any = None

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        unused = not _is_penalised(values) and _is_positive(values["C"])
        return {"C": ("unused",)} if unused else {}

    @classmethod
    def nested(cls, values: Values, exact: bool) -> Sequence[str]:
        solver = values["solver"]
        if is_among(solver, "auto") and is_within(values["l1_ratio"], 0, 0):
            solver = "lbfgs"
        can_start_warm = is_among(solver, "lbfgs", "newton-cg", "sag", "saga")
        # The others can give way to another solver, and then do not count all of their iterations.
        if not (can_start_warm or is_among(solver, "liblinear")):
            return ()
        nested, name = super().nested(values, exact), _name_of_penalty(values)
        is_on_path = can_start_warm and _is_penalised(values) and _is_positive(values[name])
        return (name, *nested) if nested and is_on_path and not exact else nested

    def _place_on_path(self, values: Values) -> float | None:
        """Give a number that grows as the penalty falls, if the group follows such a path."""
        name = _name_of_penalty(values)
        if name not in self.nested(self.group[0], self.exact):
            return None
        return values["C"] if name == "C" else -values["alpha"]

    def order(self, values: Values) -> Any:
        return self._place_on_path(values) or 0, super().order(values)

    def fit(self, estimator: Any, values: Values) -> tuple[Any, float]:
        place = self._place_on_path(values)
        if (start := self._previous) and place != self._place_on_path(vars(start)):
            estimator.warm_start = True
            estimator.coef_, estimator.intercept_ = start.coef_.copy(), start.intercept_.copy()
        fitted = super().fit(estimator, values)
        # Only a fit that converged is a start: else the iterations would add up along the path.
        self._previous = estimator if place and super().covers(estimator, values) else None
        return fitted

    def covers(self, model: Any, values: Values) -> bool:
        same_penalty = self._place_on_path(values) == self._place_on_path(vars(model))
        return same_penalty and super().covers(model, values)
