"""Rules by which one fit of an estimator gives several candidates, exactly as separate fits would.

There are three kinds. A smaller ensemble is the start of a larger one. Some parameters are switched
off by others. And one query for nearest neighbours answers for every ``n_neighbors``.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble, neural_network, svm
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .candidates import Configuration
from .data import TrainTest, copy_rows, take_rows
from .models import Fitted, fit_alone, fit_on

Values = dict[str, Any]
Shared = Iterator[tuple[int, Fitted]]
"""Fitted candidates in any order, each with the position of its configuration."""


class SharingRule(NamedTuple):
    """A way to get several candidates from one fit.

    ``varies`` names the parameters in which a candidate may differ from those it shares with. It
    must name none whose value is invalid, since scikit-learn will not get to refuse it.
    """

    varies: Callable[[Values], Sequence[str]]
    fit: Callable[[Sequence[Configuration], TrainTest], Shared]


def _is_count(value: Any) -> bool:
    """Tell whether a value is a positive integer."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def _variant(model: Any, configuration: Configuration, names: Sequence[str]) -> Any:
    """Copy a fitted model shallowly, with the named parameters taken from a configuration."""
    twin, values = copy(model), configuration.values
    for name in names:
        setattr(twin, name, values[name])
    return twin


def _ascending(configurations: Sequence[Configuration], name: str) -> list[tuple[int, int]]:
    """Sort configurations by a parameter, as (value, position) pairs."""
    return sorted(
        (configuration.values[name], position)
        for position, configuration in enumerate(configurations)
    )


_ONE_PER_MEMBER = (
    "estimators_",
    "estimators_features_",
    "estimator_weights_",
    "estimator_errors_",
    "train_score_",
    "oob_improvement_",
    "oob_scores_",
)


def _size(values: Values) -> list[str]:
    # An out-of-bag score belongs to the whole ensemble and cannot be cut down.
    cuttable = _is_count(values["n_estimators"]) and values.get("oob_score", False) is False
    return ["n_estimators"] if cuttable else []


def _cut_down(largest: Any, configuration: Configuration) -> Any:
    model = _variant(largest, configuration, ["n_estimators"])
    for name in _ONE_PER_MEMBER:
        if hasattr(model, name):
            setattr(model, name, getattr(model, name)[: model.n_estimators].copy())
    if hasattr(model, "n_estimators_"):  # boosting may have stopped early
        model.n_estimators_ = len(model.estimators_)
    if hasattr(model, "oob_scores_"):
        model.oob_score_ = model.oob_scores_[-1]
    return model


def _fit_largest(configurations: Sequence[Configuration], sides: TrainTest) -> Shared:
    sizes = _ascending(configurations, "n_estimators")
    largest = fit_alone(configurations[sizes[-1][1]].build(), sides)
    n_members = len(largest.predictor.estimators_)
    for size, position in sizes:
        model = _cut_down(largest.predictor, configurations[position])
        yield (
            position,
            Fitted.of(model, sides, largest.fit_time * min(1, size / n_members)),
        )


def _fit_largest_adaboost(configurations: Sequence[Configuration], sides: TrainTest) -> Shared:
    """Predict for every size in one pass: with stumps, predicting costs a good part of a fit."""
    shared = list(_fit_largest(configurations, sides))
    sizes = {len(fitted.predictor) for _, fitted in shared}

    @cache
    def by_size() -> dict[int, Any]:
        stages = shared[-1][1].predictor.staged_predict(copy_rows(sides.test.X))
        return {size: labels for size, labels in enumerate(stages, 1) if size in sizes}

    def respond(model: Any, method: str) -> Any:
        if method == "predict":
            return by_size()[len(model)]
        return getattr(model, method)(copy_rows(sides.test.X))

    for position, fitted in shared:
        yield position, replace(fitted, shortcut=partial(respond, fitted.predictor))


def _size_of_seeded_trees(values: Values) -> list[str]:
    trees = (type(None), DecisionTreeClassifier, DecisionTreeRegressor)
    seeded = isinstance(values["random_state"], Integral)
    return _size(values) if seeded and type(values["estimator"]) in trees else []


def _fit_largest_bag(configurations: Sequence[Configuration], sides: TrainTest) -> Shared:
    """Rebuild a smaller bag if it is wanted: a cut one would misreport ``estimators_samples_``."""

    def rebuild(configuration: Configuration) -> Any:
        return fit_alone(configuration.build(), sides).predictor

    most = max(configuration.values["n_estimators"] for configuration in configurations)
    for position, fitted in _fit_largest(configurations, sides):
        if fitted.predictor.n_estimators < most:
            fitted.get_model = cache(partial(rebuild, configurations[position]))
        yield position, fitted


def _iterations(values: Values) -> list[str]:
    plain_seed = isinstance(values["random_state"], Integral | None)
    growable = _is_count(values["max_iter"]) and values["warm_start"] is False and plain_seed
    return ["max_iter"] if growable else []


def _has_stopped(model: Any) -> bool:
    """Tell whether early stopping has fired, which ``n_iter_`` hides on the last iteration."""
    if not model.do_early_stopping_:
        return False
    scores = model.validation_score_ if len(model.validation_score_) else model.train_score_
    recent = scores[-model.n_iter_no_change - 1 :]
    return len(recent) > model.n_iter_no_change and not any(recent[1:] > recent[0] + model.tol)


def _grow(configurations: Sequence[Configuration], sides: TrainTest) -> Shared:
    """Warm-start histogram boosting, whose trees have no public attribute to cut down."""
    growing = configurations[0].build().set_params(warm_start=True)
    fit_time, grown_to = 0.0, 0
    for max_iter, position in _ascending(configurations, "max_iter"):
        if grown_to < max_iter and not (grown_to and _has_stopped(growing)):
            fit_time += fit_on(growing.set_params(max_iter=max_iter), sides.train)
            grown_to = max_iter
        model = _variant(growing, configurations[position], ["max_iter", "warm_start"])
        # Growing extends lists in place, but never changes a finished tree.
        vars(model).update({name: copy(value) for name, value in vars(model).items()})
        yield position, Fitted.of(model, sides, fit_time)


def _among(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options


def _within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high and abs(float(value)) < inf


def _unused_by_kernel(values: Values) -> list[str]:
    kernel, gamma = values["kernel"], values["gamma"]
    unused = {
        "gamma": _among(kernel, "linear")
        and (_among(gamma, "scale", "auto") or _within(gamma, 0, inf)),
        "degree": _among(kernel, "linear", "rbf", "sigmoid") and _is_count(values["degree"]),
        "coef0": _among(kernel, "linear", "rbf") and _within(values["coef0"], -inf, inf),
    }
    return [name for name, is_unused in unused.items() if is_unused]


def _unused_by_solver(values: Values) -> list[str]:
    valid = {
        "learning_rate": _among(values["learning_rate"], "constant", "invscaling", "adaptive"),
        "momentum": _within(values["momentum"], 0, 1),
    }
    only_for_sgd = [name for name, is_valid in valid.items() if is_valid]
    return only_for_sgd if _among(values["solver"], "adam", "lbfgs") else []


def _ignoring(unused: Callable[[Values], list[str]]) -> SharingRule:
    def fit_once(configurations: Sequence[Configuration], sides: TrainTest) -> Shared:
        fitted = fit_alone(configurations[0].build(), sides)
        for position, configuration in enumerate(configurations):
            model = _variant(fitted.predictor, configuration, unused(configuration.values))
            yield position, replace(fitted, predictor=model, get_model=partial(copy, model))

    return SharingRule(unused, fit_once)


_VARIED = ["n_neighbors", "weights"]
_BEYOND = 4  # neighbours to fetch past the last one needed, to see where a tie ends

# Other metrics can put NaN into the heap of a search, which then depends on its size. A precomputed
# graph has nothing left to search, and may hold no neighbour beyond the last one needed.
_METRICS = ("minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "hamming")
_METRICS_SORTED_IN_FULL = ("cosine", "nan_euclidean")


def _votes(values: Values) -> list[str]:
    plain = _among(values["weights"], "uniform", "distance") and _among(
        values["metric"], *_METRICS, *_METRICS_SORTED_IN_FULL
    )
    return _VARIED if plain and _is_count(values["n_neighbors"]) else []


def _fit_index(configurations: Sequence[Configuration], sides: TrainTest) -> Shared:
    # From half of the rows upwards, `algorithm="auto"` searches in another way.
    few = [
        pair
        for pair in _ascending(configurations, "n_neighbors")
        if pair[0] < len(sides.train) // 2
    ]
    if not few or np.ndim(sides.train.y) != 1:
        return
    most, position = few[-1]
    index = fit_alone(configurations[position].build(), sides)
    by_row = _answers_row_by_row(index.predictor, sides)
    n_found = min(most + _BEYOND, len(sides.train))

    @cache
    def query() -> tuple[Any, Any, Any]:
        distances, neighbors = index.predictor.kneighbors(sides.test.X, n_found)
        return distances, neighbors, pd.factorize(np.asarray(sides.train.y))[0][neighbors]

    for _, position in few:
        model = _variant(index.predictor, configurations[position], _VARIED)
        shortcut = partial(_respond, model, query, sides.test.X, by_row)
        yield position, replace(Fitted.of(model, sides, index.fit_time), shortcut=shortcut)


def _answers_row_by_row(model: Any, sides: TrainTest) -> bool:
    """Tell whether a tie falls the same way whichever other rows are queried along with it."""
    if hasattr(sides.train.X, "tocsr") or model.metric_params:
        return False
    if model.effective_metric_ not in ("euclidean", "manhattan"):
        return False
    if model.algorithm != "brute" and (model.algorithm != "auto" or model.n_features_in_ <= 15):
        return True  # a tree
    # Brute force divides a large query among threads in another way, and rounds Euclidean
    # distances by the batch unless they are exact.
    tables = (np.asarray(rows.X, dtype=float) for rows in sides)
    return len(sides.test) <= min(len(sides.train), 2048) and (
        model.effective_metric_ == "manhattan"
        or all(np.array_equal(X, X.round()) and np.abs(X).max() < 2**16 for X in tables)
    )


def _respond(model: Any, query: Callable[[], Any], X: Any, by_row: bool, method: str) -> Any:
    """Let scikit-learn count the votes of neighbours that are already known."""
    distances, neighbors, targets = query()
    k, classifies = model.n_neighbors, isinstance(model, KNeighborsClassifier)

    # How a tie falls depends on k. It matters between rows with different targets: at the k-th
    # place for a count, and at any place for a sum, whose rounding depends on the order.
    counts = classifies and model.weights == "uniform"
    last, tie = distances[:, [k - 1]], distances[:, 1:] == distances[:, :-1]
    in_play = (distances[:, 1:] == last) & tie[:, [k - 1]] if counts else distances[:, 1:] <= last
    mixed = tie & in_play & (targets[:, 1:] != targets[:, :-1])
    unsure = np.flatnonzero(mixed.any(axis=1) | ~(distances[:, -1] > last[:, 0]))  # or NaN
    if unsure.size and not by_row:
        return getattr(model, method)(X)

    def known_neighbors(X: Any, return_distance: bool = True) -> Any:
        return (distances[:, :k].copy(), neighbors[:, :k]) if return_distance else neighbors[:, :k]

    voter = copy(model)
    voter.kneighbors = known_neighbors
    if counts:
        voter.weights = np.ones_like  # or it may bypass `kneighbors`
    response = getattr(voter, method)(X)
    if unsure.size:
        response[unsure] = getattr(model, method)(take_rows(X, unsure))
    return response


SHARING_RULES: dict[type, SharingRule] = {
    ensemble.AdaBoostClassifier: SharingRule(_size, _fit_largest_adaboost),
    **dict.fromkeys(
        [
            ensemble.AdaBoostRegressor,
            ensemble.ExtraTreesClassifier,
            ensemble.ExtraTreesRegressor,
            ensemble.GradientBoostingClassifier,
            ensemble.GradientBoostingRegressor,
            ensemble.RandomForestClassifier,
            ensemble.RandomForestRegressor,
        ],
        SharingRule(_size, _fit_largest),
    ),
    **dict.fromkeys(
        [ensemble.BaggingClassifier, ensemble.BaggingRegressor],
        SharingRule(_size_of_seeded_trees, _fit_largest_bag),
    ),
    **dict.fromkeys(
        [ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor],
        SharingRule(_iterations, _grow),
    ),
    **dict.fromkeys([svm.SVC, svm.SVR, svm.NuSVC, svm.NuSVR], _ignoring(_unused_by_kernel)),
    **dict.fromkeys(
        [neural_network.MLPClassifier, neural_network.MLPRegressor], _ignoring(_unused_by_solver)
    ),
    **dict.fromkeys([KNeighborsClassifier, KNeighborsRegressor], SharingRule(_votes, _fit_index)),
}
