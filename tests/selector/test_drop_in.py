"""The selector against GridSearchCV, and among the tools that surround it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import accuracy_score, fbeta_score, make_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier

from sklearn_ddwub import DDWUBSelector, NotCertifiedWarning
from sklearn_ddwub.losses import ZeroOneLoss

from .models import Column, assert_same_results
from .splitting import seed_that_holds_out

TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 4]}


def depth_and_accuracy(model, X, y):
    return {"depth": model.get_depth(), "accuracy": model.score(X, y)}


def compare(estimator, grid, X, y, params=None, random_state=0, **settings):
    """Fit both searches, GridSearchCV on the training rows, and compare their tables."""
    params = params or {}
    ours = DDWUBSelector(estimator, grid, random_state=random_state, **settings)
    ours.fit(X, y, **params)
    rows = ours.train_indices_
    theirs = ms.GridSearchCV(estimator, grid, **settings)
    theirs.fit(X[rows], None if y is None else y[rows], **{k: v[rows] for k, v in params.items()})
    assert_same_results(ours.cv_results_, theirs.cv_results_)
    own = {"holdout_risk", "failed", "failure"} if len(ours.holdout_indices_) else set()
    assert ours.cv_results_.keys() - theirs.cv_results_ == own
    assert (ours.n_splits_, ours.multimetric_) == (theirs.n_splits_, theirs.multimetric_)
    assert all(hasattr(ours, name) for name in vars(theirs) if name.endswith("_"))
    return ours, theirs


@pytest.mark.parametrize(
    "cv",
    [5, ms.KFold(3, shuffle=True, random_state=1), ms.StratifiedShuffleSplit(3, random_state=1)],
)
@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        (None, True),
        ("accuracy", False),
        ("f1", True),
        ("roc_auc", True),
        ("neg_log_loss", True),
        (make_scorer(fbeta_score, beta=2, pos_label=0), True),
        (lambda model, X, y: -model.get_n_leaves(), True),
        (["accuracy", "neg_brier_score"], "neg_brier_score"),
        ({"own": None, "f1": "f1"}, lambda results: 1),
        (depth_and_accuracy, "accuracy"),
    ],
)
def test_cross_validation_columns_equal_grid_search(classification, cv, scoring, refit):
    grid = [DEPTHS, {"criterion": ["entropy"], "ccp_alpha": [0, 0.01], "class_weight": [{0: 2}]}]
    ours, _ = compare(
        TREE, grid, *classification, cv=cv, scoring=scoring, refit=refit, return_train_score=True
    )
    assert ours.empirical_risk_ <= ours.risk_upper_bound_


@pytest.mark.parametrize("scoring", [None, "r2", "neg_mean_absolute_error"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_regression_equals_grid_search(regression, scoring, n_outputs):
    X, y = regression
    y = y if n_outputs == 1 else np.c_[y, -y]
    ours, _ = compare(Ridge(), {"alpha": [0.1, 100]}, X, y, cv=5, scoring=scoring)
    assert ours.best_params_ == {"alpha": 0.1}
    assert ours.empirical_risk_ < ours.risk_upper_bound_


def test_score_that_is_not_certified_picks_what_grid_search_picks(classification):
    ours, theirs = compare(TREE, DEPTHS, *classification, cv=5, scoring="precision_weighted")
    assert (ours.best_index_, ours.best_score_) == (theirs.best_index_, theirs.best_score_)
    assert not hasattr(ours, "score_lower_bound_")


def test_clustering_selects_without_a_certificate(classification):
    with pytest.warns(NotCertifiedWarning, match="no bounded loss") as caught:
        ours, theirs = compare(
            KMeans(random_state=0), {"n_clusters": [2, 3]}, classification[0], None, cv=3
        )
    assert len(caught) == 1
    assert ours.best_params_ == theirs.best_params_
    assert not hasattr(ours, "risk_upper_bound_")


@pytest.mark.parametrize("routing", [False, True])
def test_weights_and_groups_equal_grid_search(classification, routing):
    X, y = classification
    params = {"sample_weight": np.linspace(0.1, 2, 200), "groups": np.arange(200) % 40}
    with config_context(enable_metadata_routing=routing):
        tree, scorer = clone(TREE), make_scorer(accuracy_score)
        if routing:
            tree.set_fit_request(sample_weight=True)
            scorer.set_score_request(sample_weight=True)
        ours, theirs = compare(tree, DEPTHS, X, y, params, cv=ms.GroupKFold(3), scoring=scorer)
    assert ours.best_index_ == theirs.best_index_
    assert ours.certificate_.n_samples == 10
    assert "ignoring sample weights" in str(ours.certificate_)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [None, "precision_weighted"])
def test_whole_groups_are_held_out_and_count_once_each(classification, routing, scoring):
    X, y = classification
    groups = np.random.default_rng(0).choice(list("abcdefghijklmnopqrst"), len(y))
    with config_context(enable_metadata_routing=routing):
        search = DDWUBSelector(TREE, DEPTHS, scoring=scoring).fit(X, y, groups=groups)
    rows = search.holdout_indices_
    assert not set(groups[rows]) & set(groups[search.train_indices_])
    by_group = pd.Series(search.predict(X[rows]) != y[rows]).groupby(groups[rows]).mean()
    assert search.empirical_risk_ == pytest.approx(by_group.mean())
    assert search.certificate_.n_samples == len(by_group) == 5
    assert "group" in str(search.certificate_).splitlines()[0]


def test_groups_are_routed_through_an_outer_cross_validation(classification):
    with config_context(enable_metadata_routing=True):
        outer = ms.cross_validate(
            DDWUBSelector(TREE, DEPTHS),
            *classification,
            cv=ms.GroupKFold(2),
            params={"groups": np.arange(200) % 40},
            return_estimator=True,
        )
    assert [search.certificate_.n_samples for search in outer["estimator"]] == [5, 5]


def test_splitter_that_needs_every_group_still_runs(classification):
    search = DDWUBSelector(TREE, DEPTHS, cv=ms.GroupKFold(5))
    assert search.fit(*classification, groups=np.arange(200) % 5).n_splits_ == 3


def test_class_that_the_hold_out_lacks_does_not_stop_cross_validation(classification):
    X, y = classification
    y[:6] = 2
    seed = seed_that_holds_out(X, y, none_of=range(6))
    compare(TREE, DEPTHS, X, y, random_state=seed, cv=5, scoring="neg_log_loss")
    search = DDWUBSelector(TREE, DEPTHS, scoring="top_k_accuracy", loss=ZeroOneLoss())
    with pytest.raises(ValueError, match="held-out rows lack a class"):
        search.set_params(random_state=seed).fit(X, y)


@pytest.mark.parametrize(
    "metric",
    [lambda y, said: np.mean(y == said), lambda y, said, **more: accuracy_score(y, said, **more)],
)
def test_scorer_without_weights_is_warned_of_and_still_selects(classification, metric):
    scorer = make_scorer(metric)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        compare(
            TREE, DEPTHS, *classification, {"sample_weight": np.arange(200)}, cv=3, scoring=scorer
        )


def test_fit_parameters_are_sliced_only_if_they_have_a_value_per_row(columns):
    search = DDWUBSelector(Column()).fit(*columns, ids=list(range(400)), option=[1, 2])
    assert search.best_estimator_.params_ == {"ids": list(search.train_indices_), "option": [1, 2]}


def test_one_split_is_the_hold_out(classification):
    cv = ms.ShuffleSplit(1, test_size=0.3, random_state=4)
    forest = RandomForestClassifier(5, random_state=0)
    ours = DDWUBSelector(forest, DEPTHS, cv=cv).fit(*classification)
    theirs = ms.GridSearchCV(forest, DEPTHS, cv=cv).fit(*classification)
    assert_same_results(ours.cv_results_, theirs.cv_results_)
    assert ours.holdout_indices_.tolist() == sorted(next(cv.split(classification[0]))[1])


class OwnFolds:
    def split(self, X, y=None, groups=None):
        return ms.PredefinedSplit(np.arange(200) % 4).split()

    def get_n_splits(self, X=None, y=None, groups=None):
        return 4


@pytest.mark.parametrize("form", ["predefined", "indices", "masks", "generator", "own class"])
def test_explicit_folds_refer_to_the_full_data(classification, form):
    X, y = classification
    fold = np.arange(200) % 4
    cv = {
        "predefined": ms.PredefinedSplit(fold),
        "indices": list(OwnFolds().split(X)),
        "masks": [(fold != k, fold == k) for k in range(4)],
        "generator": OwnFolds().split(X),
        "own class": OwnFolds(),
    }[form]
    ours = DDWUBSelector(TREE, DEPTHS, cv=cv).fit(X, y)
    rows = ours.train_indices_
    theirs = ms.GridSearchCV(TREE, DEPTHS, cv=ms.PredefinedSplit(fold[rows])).fit(X[rows], y[rows])
    assert_same_results(ours.cv_results_, theirs.cv_results_)


@pytest.mark.parametrize("cv", [None, 3, ms.ShuffleSplit(1, random_state=0)])
def test_precomputed_kernel_equals_the_kernel_it_stands_for(classification, cv):
    X, y = classification
    grid = {"C": [0.01, 0.1], "tol": [1e-10]}
    options = {"cv": cv, "scoring": lambda m, X, y: m.score(X, y), "return_train_score": True}
    linear = DDWUBSelector(SVC(kernel="linear"), grid, **options).fit(X, y)
    precomputed = DDWUBSelector(SVC(kernel="precomputed"), grid, **options).fit(X @ X.T, y)
    assert_same_results(precomputed.cv_results_, linear.cv_results_)
    assert precomputed.bounds_ == linear.bounds_
    np.testing.assert_allclose(
        precomputed.decision_function(X[:9] @ X.T), linear.decision_function(X[:9]), atol=1e-4
    )
    accuracy = precomputed.best_estimator_.score(X @ X[precomputed.train_indices_].T, y)
    assert accuracy == precomputed.score(X @ X.T, y) == linear.score(X, y)


def test_methods_follow_the_selected_model_through_pickle_and_html(classification):
    X, y = classification
    search = DDWUBSelector([Column(), LinearDiscriminantAnalysis()])
    assert not hasattr(search, "predict_proba")
    assert "DDWUBSelector" in search._repr_html_()
    restored = pickle.loads(pickle.dumps(clone(search).fit(X, y)))
    for method in ["predict", "predict_proba", "decision_function", "transform"]:
        expected = getattr(restored.best_estimator_, method)(X)
        np.testing.assert_array_equal(getattr(restored, method)(X), expected)
    assert restored.classes_.tolist() == [0, 1]
    assert restored.bounds_ == search.fit(X, y).bounds_
    assert "LinearDiscriminantAnalysis" in restored._repr_html_()
    assert "95%" in restored._repr_mimebundle_()["text/html"]


def test_works_inside_other_tools(classification, regression):
    X, y = classification
    search = DDWUBSelector(LinearDiscriminantAnalysis(solver="eigen"), {"shrinkage": [0.1, 0.9]})
    assert make_pipeline(StandardScaler(), clone(search), SVC()).fit(X, y).score(X, y) > 0.7
    assert ms.cross_val_score(search, X, y, cv=2, scoring="roc_auc").min() > 0.7
    assert CalibratedClassifierCV(search, cv=2).fit(X, y).score(X, y) > 0.7
    assert permutation_importance(search.fit(X, y), X, y, random_state=0).importances.max() > 0.05
    inner = DDWUBSelector(Ridge(), {"alpha": [0.1, 100]})
    wrapped = TransformedTargetRegressor(inner, transformer=StandardScaler()).fit(*regression)
    assert wrapped.score(*regression) > 0.9


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (XGBClassifier(n_estimators=5, n_jobs=1), {"max_depth": [1, 3]}),
        (LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1), {"num_leaves": [2, 5]}),
        (make_sampling_pipeline(SMOTE(random_state=0), SVC()), {"smote__k_neighbors": [2, 5]}),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_works_around_other_libraries(classification, estimator, grid):
    ours, _ = compare(estimator, grid, *classification, cv=3)
    assert ours.score_lower_bound_ == pytest.approx(1 - ours.risk_upper_bound_)


def test_mixed_table_with_only_the_name_changed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": pd.Series(rng.normal(40, 10, 300)).mask(rng.random(300) < 0.1),
            "town": pd.Categorical(rng.choice(["north", "south", "east"], 300)),
            "plan": rng.choice(["basic", "plus"], 300),
        }
    ).set_axis(rng.permutation(300) + 1000)
    y = np.where((table["plan"] == "plus") ^ (rng.random(300) < 0.1), "stays", "leaves")
    prepare = make_column_transformer(
        (SimpleImputer(), ["age"]), (OneHotEncoder(), ["town", "plan"])
    )
    pipeline = Pipeline([("prepare", prepare), ("model", TREE)])
    grid = {"prepare__simpleimputer__strategy": ["mean", "median"], "model__max_depth": [1, 5]}
    ours = DDWUBSelector(pipeline, grid, cv=5, scoring="f1_macro", n_jobs=2).fit(table, y)
    rows = ours.train_indices_
    theirs = ms.GridSearchCV(pipeline, grid, cv=5, scoring="f1_macro").fit(
        table.iloc[rows], y[rows]
    )
    assert_same_results(ours.cv_results_, theirs.cv_results_)
    assert ours.feature_names_in_.tolist() == ["age", "town", "plan"]
    assert 0.5 < ours.score_lower_bound_ < 0.9


@parametrize_with_checks(
    [
        DDWUBSelector(RidgeClassifier(), {"alpha": [0.1, 1]}, error_score="raise"),
        DDWUBSelector(
            DecisionTreeRegressor(random_state=0), {"max_depth": [5, 9]}, error_score="raise"
        ),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)
