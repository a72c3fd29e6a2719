"""Ensembles that differ only in size: a smaller one is the start of a larger one."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from numbers import Integral
from typing import Any

from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..candidates import Recipe
from ..fitted import Fitted, Ready, fit_alone, fit_on
from ..rows import Fold, copy_rows
from .rule import Rule, Settings, Shared, ascending, is_count, variant

_ONE_PER_MEMBER = (
    "estimators_",
    "estimators_features_",
    "estimator_weights_",
    "estimator_errors_",
    "train_score_",
    "oob_improvement_",
    "oob_scores_",
)


def _size(settings: Settings) -> list[str]:
    # An out-of-bag score belongs to the whole ensemble and cannot be cut down.
    cuttable = is_count(settings["n_estimators"]) and settings.get("oob_score", False) is False
    return ["n_estimators"] if cuttable else []


def _cut_down(largest: Any, recipe: Recipe) -> Any:
    model = variant(largest, recipe, ["n_estimators"])
    for name in _ONE_PER_MEMBER:
        if hasattr(model, name):
            setattr(model, name, getattr(model, name)[: model.n_estimators].copy())
    if hasattr(model, "n_estimators_"):  # boosting may have stopped early
        model.n_estimators_ = len(model.estimators_)
    if hasattr(model, "oob_scores_"):
        model.oob_score_ = model.oob_scores_[-1]
    return model


def _fit_largest(recipes: Sequence[Recipe], fold: Fold) -> Shared:
    sizes = ascending(recipes, "n_estimators")
    largest = fit_alone(recipes[sizes[-1][1]].build(), fold)
    n_members = len(largest.predictor.estimators_)
    for size, position in sizes:
        model = _cut_down(largest.predictor, recipes[position])
        yield (
            position,
            Fitted(model, fold, largest.fit_time * min(1, size / n_members), Ready(model)),
        )


def _fit_largest_adaboost(recipes: Sequence[Recipe], fold: Fold) -> Shared:
    """Predict for every size in one pass: with stumps, predicting costs a good part of a fit."""
    shared = list(_fit_largest(recipes, fold))
    sizes = {len(fitted.predictor) for _, fitted in shared}

    @cache
    def by_size() -> dict[int, Any]:
        stages = shared[-1][1].predictor.staged_predict(copy_rows(fold.test.X))
        return {size: labels for size, labels in enumerate(stages, 1) if size in sizes}

    def respond(model: Any, method: str) -> Any:
        if method == "predict":
            return by_size()[len(model)]
        return getattr(model, method)(copy_rows(fold.test.X))

    for position, fitted in shared:
        yield position, replace(fitted, shortcut=partial(respond, fitted.predictor))


def _size_of_seeded_trees(settings: Settings) -> list[str]:
    trees = (type(None), DecisionTreeClassifier, DecisionTreeRegressor)
    seeded = isinstance(settings["random_state"], Integral)
    return _size(settings) if seeded and type(settings["estimator"]) in trees else []


def _fit_largest_bag(recipes: Sequence[Recipe], fold: Fold) -> Shared:
    """Rebuild a smaller bag if it is wanted: a cut one would misreport ``estimators_samples_``."""

    def rebuild(recipe: Recipe) -> Any:
        return fit_alone(recipe.build(), fold).predictor

    most = max(recipe.settings["n_estimators"] for recipe in recipes)
    for position, fitted in _fit_largest(recipes, fold):
        if fitted.predictor.n_estimators < most:
            fitted.finish = cache(partial(rebuild, recipes[position]))
        yield position, fitted


def _iterations(settings: Settings) -> list[str]:
    plain_seed = isinstance(settings["random_state"], Integral | None)
    growable = is_count(settings["max_iter"]) and settings["warm_start"] is False and plain_seed
    return ["max_iter"] if growable else []


def _has_stopped(model: Any) -> bool:
    """Tell whether early stopping has fired, which ``n_iter_`` hides on the last iteration."""
    if not model.do_early_stopping_:
        return False
    scores = model.validation_score_ if len(model.validation_score_) else model.train_score_
    recent = scores[-model.n_iter_no_change - 1 :]
    return len(recent) > model.n_iter_no_change and not any(recent[1:] > recent[0] + model.tol)


def _grow(recipes: Sequence[Recipe], fold: Fold) -> Shared:
    """Warm-start histogram boosting, whose trees have no public attribute to cut down."""
    growing = recipes[0].build().set_params(warm_start=True)
    fit_time, grown_to = 0.0, 0
    for max_iter, position in ascending(recipes, "max_iter"):
        if grown_to < max_iter and not (grown_to and _has_stopped(growing)):
            fit_time += fit_on(growing.set_params(max_iter=max_iter), fold.train)
            grown_to = max_iter
        model = variant(growing, recipes[position], ["max_iter", "warm_start"])
        # Growing extends lists in place, but never changes a finished tree.
        vars(model).update({name: copy(value) for name, value in vars(model).items()})
        yield position, Fitted(model, fold, fit_time, Ready(model))


RULES: dict[type, Rule] = {
    ensemble.AdaBoostClassifier: Rule(_size, _fit_largest_adaboost),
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
        Rule(_size, _fit_largest),
    ),
    **dict.fromkeys(
        [ensemble.BaggingClassifier, ensemble.BaggingRegressor],
        Rule(_size_of_seeded_trees, _fit_largest_bag),
    ),
    **dict.fromkeys(
        [ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor],
        Rule(_iterations, _grow),
    ),
}
