"""The model that a user gets is the one that was scored, and the one that a separate fit gives."""

import inspect
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.metrics import brier_score_loss, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._search.sharing.rule import SharingRule
from sklearn_ddwub._search.sharing.table import RULES

from .models import Column, assert_same_results, noisy_copies
from .test_sharing_rules import (
    chain,
    counting,
    each_case,
    fit_separately,
    grids,
    make_sides,
    outcome,
    public_state,
)

pytestmark = pytest.mark.filterwarnings("ignore")

METHODS = (
    *("predict", "predict_proba", "predict_log_proba", "decision_function", "apply", "kneighbors"),
    *("staged_predict", "staged_predict_proba", "staged_decision_function"),
)
TAKES_CATEGORIES = {
    "xgboost": {"enable_categorical": True},
    "catboost": {"cat_features": ("x0",)},
}


def with_categories(sides):
    """Make the first column categorical, and add rows in which its codes mean other categories."""
    train, test = (rows.X.assign(x0=(rows.X.x0 * 2).clip(-2, 2).astype(int)) for rows in sides)
    train, test, unseen = (
        X.astype({"x0": "category"}) for X in (train, test, test[test.x0 > test.x0.min()])
    )
    return sides.with_features(train, test), unseen.assign(x1=-unseen.x1)


def all_that_shows(model, X):
    """Gather what a model's public attributes hold, and what its public methods say of rows."""
    shown = {"parameters and parts": public_state(model)}
    for name in dir(model):
        if name in METHODS:
            response = outcome(lambda name: getattr(model, name)(X), name)
            shown[name] = list(response) if inspect.isgenerator(response) else response
        elif not name.startswith("_"):
            shown[name] = outcome(getattr, model, name)
    return public_state(shown)


def repickled(model):
    return pickle.loads(pickle.dumps(model))


def trained_further(model, rows):
    """Go on training, by a warm start, as far as the model offers that."""
    params = model.get_params()
    can_go_on = "warm_start" in params and not params.get("oob_score")
    if can_go_on and isinstance(params["random_state"], int):
        size = "n_estimators" if "n_estimators" in params else "max_iter"
        model.set_params(warm_start=True, **{size: params[size] + 2}).fit(rows.X, rows.y)
    return model


@each_case
@settings(max_examples=4, phases=[Phase.generate])  # shrinking would take minutes
@given(st.data(), st.integers(0, 1000), st.sampled_from(["frame", "missing"]), st.integers(2, 3))
def test_kept_model_is_that_of_a_separate_fit(case, data, seed, form, n_classes):
    estimator, sides = clone(case.estimator), make_sides(case, seed, form, n_classes)
    if isinstance(sides.train.X, pd.DataFrame):
        sides, unseen = with_categories(sides)
        library = type(estimator).__module__.partition(".")[0]
        estimator.set_params(**TAKES_CATEGORIES.get(library, {}))
    else:
        unseen = make_sides(case, seed + 1, form, n_classes).test.X

    def any_sound_candidate(results):
        return data.draw(st.sampled_from(np.flatnonzero(~results["failed"]).tolist()))

    refit = data.draw(st.sampled_from([any_sound_candidate, True]))
    search = DDWUBSelector(estimator, data.draw(grids(case)), refit=refit)
    search.set_params(scoring="accuracy" if is_classifier(estimator) else "r2")
    train, test = sides
    try:
        search.fit(train.X, train.y, X_holdout=test.X, y_holdout=test.y)
    except ValueError as error:
        assume("there is none to select" not in str(error))
        raise
    kept, alone = search.best_estimator_, fit_separately(estimator, search.best_params_, sides)
    assert outcome(getattr, search, "n_features_in_") == outcome(getattr, alone, "n_features_in_")
    if callable(refit):  # all models but the latest have waited on disk
        kept, alone = repickled(kept), repickled(alone)
    for change in (
        lambda model: model,
        repickled,
        lambda model: trained_further(model, train),
    ):
        ours, theirs = (all_that_shows(change(model), unseen) for model in (kept, alone))
        np.testing.assert_equal(ours, theirs)


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    return X, ((X.a > 0) ^ (rng.random(400) < 0.25)).to_numpy(int)


def assert_like_grid_search(estimator, grid, X, y, **options):
    """Compare the scores, and the model that is kept when the first candidate wins."""
    options["refit"] = lambda results: 0
    ours = DDWUBSelector(estimator, grid, **options).fit(X, y)
    train, test = ours.train_indices_, ours.holdout_indices_
    theirs = GridSearchCV(estimator, grid, cv=[(train, test)], **options).fit(X, y)
    assert_same_results(ours.cv_results_, theirs.cv_results_)
    alone = clone(estimator).set_params(**ours.best_params_).fit(X.iloc[train], y[train])
    np.testing.assert_equal(all_that_shows(ours.best_estimator_, X), all_that_shows(alone, X))


@pytest.mark.parametrize("train_scores", [False, True])
@pytest.mark.parametrize(
    ("params", "n_outputs"),
    [
        ({"monotone_constraints": {"a": 1}}, 1),
        ({"interaction_constraints": [["a", "b"]]}, 1),
        ({"eval_metric": ["rmse", "mae"]}, 1),
        ({"base_score": 0.5}, 2),
        ({"base_score": [0.4, 0.6]}, 2),
    ],
    ids=str,
)
def test_xgboost_parameters_that_a_saved_model_spells_otherwise(
    noisy, params, n_outputs, train_scores
):
    X, y = noisy
    y = np.c_[y, 1 - y] + 0.0 if n_outputs == 2 else y + 0.0
    model, grid = XGBRegressor(n_jobs=1, **params), {"n_estimators": [3, 40]}
    assert_like_grid_search(model, grid, X, y, return_train_score=train_scores)


def test_histogram_boosting_that_stops_by_its_own_score(noisy):
    model = ensemble.HistGradientBoostingClassifier(
        early_stopping=True, scoring="accuracy", learning_rate=0.5, random_state=0
    )
    assert_like_grid_search(model, {"max_iter": [2, 9]}, *noisy, scoring="neg_brier_score")


def test_winner_comes_back_from_a_worker_as_a_separate_fit(noisy):
    model, grid = XGBClassifier(n_jobs=1), {"n_estimators": [2, 5, 9], "max_depth": [1, 2]}
    assert_like_grid_search(model, grid, *noisy, n_jobs=2)


def test_threshold_over_a_booster(noisy):
    model = FixedThresholdClassifier(XGBClassifier(n_jobs=1))
    grid = {"threshold": [0.3, 0.5], "estimator__n_estimators": [2, 20]}
    assert_like_grid_search(model, grid, *noisy)


UNSEEDED = {
    "gradient": ensemble.GradientBoostingClassifier(subsample=0.5, learning_rate=0.5),
    "ada": ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=3, splitter="random")),
    "histogram": ensemble.HistGradientBoostingClassifier(max_features=0.4, learning_rate=0.5),
    "from an estimator": ensemble.GradientBoostingClassifier(init=ensemble.ExtraTreesClassifier(2)),
}


@pytest.mark.parametrize("model", UNSEEDED.values(), ids=UNSEEDED)
def test_unseeded_booster_is_fitted_again_as_it_was_scored(noisy, model):
    (X, y), size = noisy, "max_iter" if hasattr(model, "max_iter") else "n_estimators"
    pipeline, scores = Pipeline([("scale", StandardScaler()), ("model", model)]), set()
    for _ in range(2):
        search = DDWUBSelector(pipeline, {f"model__{size}": [5, 9]})
        search.set_params(scoring="neg_brier_score", refit=lambda results: 0).fit(X, y)
        rows, score = search.holdout_indices_, search.cv_results_["mean_test_score"][0]
        assert score == -brier_score_loss(y[rows], search.predict_proba(X.iloc[rows])[:, 1])
        assert search.best_estimator_[-1].random_state is None
        scores.add(score)
    assert len(scores) == 2


@pytest.mark.parametrize(("refit", "winner", "n_fits"), [(True, 0, 2), (False, 0, 1), (True, 2, 1)])
def test_only_a_smaller_winner_that_is_kept_takes_another_fit(noisy, refit, winner, n_fits):
    def mean_confidence(y, probabilities):
        return np.abs(probabilities - 0.5).mean()

    scoring = make_scorer(
        mean_confidence, response_method="predict_proba", greater_is_better=bool(winner)
    )
    grid = {"n_estimators": [2, 3, 40]}
    search = DDWUBSelector(XGBClassifier(n_jobs=1), grid, scoring=scoring, refit=refit)
    with counting(XGBClassifier) as calls:
        search.fit(*noisy)
    assert (search.best_index_, len(calls)) == (winner, n_fits)


class KeepsTheWrongColumn(SharingRule):
    """Scores each candidate rightly, but gives all of them the model of the last column."""

    @classmethod
    def nested(cls, values):
        return ["column"]

    def order(self, values):
        return -values["column"]

    def predictions(self, model):
        return lambda values, method: self.respond(SharingRule.cut(self, model, values), method)

    def cut(self, model, values):
        return model


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": 3},
        {"n_jobs": 2},
        {"memory": True},
        {"refit": lambda results: results["rank_test_score"].argmin()},
        {"require": {"accuracy": 0.8}},
    ],
    ids=lambda options: next(iter(options), "default"),
)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_rule_that_keeps_a_wrong_model_is_caught(
    monkeypatch, fallbacks, tmp_path, options, in_pipeline
):
    model, grid = Column(), {"column": range(6)}
    if in_pipeline:
        model, grid = Pipeline([("no", None), ("model", model)]), {"model__column": range(6)}
    X, y = noisy_copies(np.random.default_rng(0), 400, [0.05, 0.06, 0.05, 0.06, 0.05, 0.4])
    separate = DDWUBSelector(model, grid, **options | {"memory": None}).fit(X, y)
    assert not separate.certificate_.approximate

    monkeypatch.setitem(RULES, f"{Column.__module__.partition('.')[0]}.Column", KeepsTheWrongColumn)
    search = clone(separate).set_params(memory=tmp_path if "memory" in options else None)
    with joblib.parallel_config(backend="threading"):
        search.fit(X, y)
    np.testing.assert_array_equal(search.predict(X), separate.predict(X))
    assert search.risk_upper_bound_ == separate.risk_upper_bound_
    assert ["used twice" in reason for reason in search.certificate_.approximate] == [True]
    assert "does not predict what was scored" in fallbacks.pop()
    if search.memory:  # it holds the wrong models
        np.testing.assert_array_equal(search.fit(X, y).predict(X), separate.predict(X))
        fallbacks.clear()


def test_model_that_answers_at_random_is_not_taken_for_a_wrong_one(noisy):
    model = chain(StandardScaler(), DummyClassifier())
    search = DDWUBSelector(model, {"model__strategy": ["uniform", "stratified"]}).fit(*noisy)
    assert not search.certificate_.approximate
