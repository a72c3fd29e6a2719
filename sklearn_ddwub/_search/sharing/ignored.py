"""Candidates that differ only in parameters which their other settings switch off."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from numbers import Real
from typing import Any

from sklearn import neural_network, svm

from ..candidates import Recipe
from ..fitted import Ready, fit_alone
from ..rows import Fold
from .rule import Rule, Settings, Shared, is_count, variant


def _among(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options


def _within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high and abs(float(value)) < inf


def _unused_by_kernel(settings: Settings) -> list[str]:
    kernel, gamma = settings["kernel"], settings["gamma"]
    unused = {
        "gamma": _among(kernel, "linear")
        and (_among(gamma, "scale", "auto") or _within(gamma, 0, inf)),
        "degree": _among(kernel, "linear", "rbf", "sigmoid") and is_count(settings["degree"]),
        "coef0": _among(kernel, "linear", "rbf") and _within(settings["coef0"], -inf, inf),
    }
    return [name for name, is_unused in unused.items() if is_unused]


def _unused_by_solver(settings: Settings) -> list[str]:
    valid = {
        "learning_rate": _among(settings["learning_rate"], "constant", "invscaling", "adaptive"),
        "momentum": _within(settings["momentum"], 0, 1),
    }
    only_for_sgd = [name for name, is_valid in valid.items() if is_valid]
    return only_for_sgd if _among(settings["solver"], "adam", "lbfgs") else []


def _fit_once(
    unused: Callable[[Settings], list[str]], recipes: Sequence[Recipe], fold: Fold
) -> Shared:
    fitted = fit_alone(recipes[0].build(), fold)
    for position, recipe in enumerate(recipes):
        model = variant(fitted.predictor, recipe, unused(recipe.settings))
        yield position, replace(fitted, predictor=model, finish=Ready(model))


RULES: dict[type, Rule] = {
    estimator: Rule(unused, partial(_fit_once, unused))
    for unused, estimators in [
        (_unused_by_kernel, [svm.SVC, svm.SVR, svm.NuSVC, svm.NuSVR]),
        (_unused_by_solver, [neural_network.MLPClassifier, neural_network.MLPRegressor]),
    ]
    for estimator in estimators
}
