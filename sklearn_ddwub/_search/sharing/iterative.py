"""Iterative solvers: a fit that converged is the same under any ``max_iter`` it did not reach."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .rule import SharingRule, Values, is_among, is_count, is_within


class Iterative(SharingRule):
    """An estimator that reports its iterations as ``n_iter_``."""

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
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


class Logistic(Iterative):
    """Logistic regression."""

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        is_valid = is_within(values["C"], 0) and values["C"] > 0
        return {"C": ("unused",)} if is_valid and values.get("penalty", "l2") is None else {}

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        solver = values["solver"]
        if is_among(solver, "auto") and is_within(values["l1_ratio"], 0, 0):
            solver = "lbfgs"
        # The others can give way to another solver, and then do not count all of their iterations.
        counts_all = is_among(solver, "lbfgs", "newton-cg", "sag", "saga", "liblinear")
        return super().nested(values) if counts_all else ()
