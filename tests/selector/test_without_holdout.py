"""Without a hold-out, and with drawn candidates, the selector is scikit-learn's search."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import loguniform, randint
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from sklearn_ddwub import (
    DDWUBSelector,
    NotCertifiedError,
    NotCertifiedWarning,
    make_certified_pipeline,
)
from sklearn_ddwub.losses import CostMatrix

from .models import Column, Troubled, assert_same_results, logged_fits
from .splitting import seed_that_holds_out

TREE = DecisionTreeClassifier(random_state=0)
SPACE = {"C": loguniform(0.01, 100), "degree": randint(1, 4), "kernel": ["rbf", "poly"]}


def assert_same_search(ours, theirs, X):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert_same_results(ours.cv_results_, theirs.cv_results_)
    for name in ("best_index_", "best_params_", "best_score_", "n_splits_", "multimetric_"):
        np.testing.assert_equal(getattr(ours, name, None), getattr(theirs, name, None), name)
    assert hasattr(ours, "best_estimator_") == bool(theirs.refit)
    if theirs.refit:
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert not len(ours.holdout_indices_)


@pytest.mark.filterwarnings("ignore", "error::sklearn_ddwub.NotCertifiedWarning")
@settings(max_examples=25)
@given(
    st.integers(0, 100),
    st.sampled_from([None, 3, ms.ShuffleSplit(1, random_state=0), ms.TimeSeriesSplit(2)]),
    st.sampled_from(
        [
            (None, True),
            ("roc_auc", False),
            (["accuracy", "f1"], "f1"),
            (["accuracy", "f1"], False),
            ("neg_log_loss", lambda results: 1),
            (lambda model, X, y: 1 / (model.n_estimators - 3), True),
        ]
    ),
    st.sampled_from([np.nan, -1]),
    st.booleans(),
)
def test_no_holdout_gives_grid_searchs_result(seed, cv, scoring, error_score, weighted):
    X, y = make_classification(60, 5, flip_y=0.2, random_state=seed)
    arguments = RandomForestClassifier(random_state=seed), {"n_estimators": [2, 3, 0, 4]}
    options = {"cv": cv, "scoring": scoring[0], "refit": scoring[1], "error_score": error_score}
    params = {"sample_weight": np.linspace(1, 2, 60)} if weighted else {}
    ours = DDWUBSelector(*arguments, holdout=None, **options)
    try:
        theirs = ms.GridSearchCV(*arguments, **options).fit(X, y, **params)
    except ValueError:  # the invalid candidate won by its error score
        with pytest.raises(ValueError, match="n_estimators"):
            ours.fit(X, y, **params)
        return
    assert_same_search(ours.fit(X, y, **params), theirs, X)
    with pytest.raises(NotCertifiedError, match="holdout=None"):
        _ = ours.risk_upper_bound_


class AnswersOnce:
    def __init__(self):
        self.folds = ms.KFold(3).split(range(200))

    def split(self, X, y=None, groups=None):
        yield from self.folds

    def get_n_splits(self, X=None, y=None, groups=None):
        return 3


@pytest.mark.parametrize(
    "cv", [lambda: ms.TimeSeriesSplit(3), lambda: ms.KFold(3).split(range(200)), AnswersOnce]
)
def test_search_that_can_have_no_certificate_wastes_no_rows(regression, cv):
    X, y = regression
    with pytest.warns(NotCertifiedWarning) as caught:
        ours = DDWUBSelector(Ridge(), {"alpha": [100, 1]}, cv=cv()).fit(X, y)
    assert len(caught) == 1
    assert_same_search(ours, ms.GridSearchCV(Ridge(), {"alpha": [100, 1]}, cv=cv()).fit(X, y), X)


def test_precomputed_kernel_needs_no_holdout(classification):
    X, y = classification
    arguments = SVC(kernel="precomputed"), {"C": [0.01, 0.1]}
    ours = DDWUBSelector(*arguments, holdout=None).fit(X @ X.T, y)
    assert_same_search(ours, ms.GridSearchCV(*arguments).fit(X @ X.T, y), X[:9] @ X.T)


def test_a_given_loss_still_selects(classification):
    grid = {"class_weight": [None, {0: 1, 1: 50}]}
    search = DDWUBSelector(LogisticRegression(), grid, holdout=None)
    assert search.fit(*classification).best_index_ == 0
    assert search.set_params(loss=CostMatrix([[0, 1], [50, 0]])).fit(*classification).best_index_


def test_racing_and_the_cache_work_without_a_holdout(columns, tmp_path):
    log = tmp_path / "log"
    search = DDWUBSelector(Troubled(log=log), {"column": [3, 1, 0, 2]}, holdout=None, race=True)
    assert search.set_params(memory=tmp_path).fit(*columns).best_params_ == {"column": 0}
    assert len(logged_fits(log)) < 15
    log.unlink()
    search.fit(*columns)
    assert len(logged_fits(log)) == 1  # the refit


@pytest.mark.parametrize(
    ("options", "arguments"),
    [({"prior": [1]}, {}), ({}, {"X_holdout": np.ones((1, 6)), "y_holdout": [0]})],
)
def test_what_needs_a_holdout_is_refused_without_one(columns, options, arguments):
    with pytest.raises(ValueError, match="holdout=None holds out no rows"):
        DDWUBSelector(Column(), holdout=None, **options).fit(*columns, **arguments)


@pytest.mark.parametrize("seed", [lambda: 3, lambda: np.random.RandomState(3)])
@pytest.mark.parametrize(
    ("space", "n_iter", "by_keyword"),
    [(SPACE, None, False), (SPACE, 4, True), ({"C": range(1, 30)}, 3, False), ([SPACE], 2, False)],
)
def test_same_seed_draws_randomized_searchs_candidates(
    classification, seed, space, n_iter, by_keyword
):
    theirs = ms.RandomizedSearchCV(SVC(), space, n_iter=n_iter or 10, cv=2, random_state=seed())
    given = {"param_distributions" if by_keyword else "param_grid": space}
    ours = DDWUBSelector(SVC(), **given, n_iter=n_iter, cv=2, random_state=seed(), holdout=None)
    assert_same_search(ours.fit(*classification), theirs.fit(*classification), classification[0])
    ours.set_params(holdout=0.25, random_state=seed()).fit(*classification)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert ours.certificate_.n_candidates == (n_iter or 10)


@pytest.mark.parametrize("estimator", [SVC(), [SVC()]])
def test_certified_pipeline_draws_too(classification, estimator):
    search = DDWUBSelector(estimator, param_distributions={"C": range(1, 30)})
    results = make_certified_pipeline(StandardScaler(), search).fit(*classification).cv_results_
    assert len(set(results["param_svc__C"])) == 10


def test_two_grids_are_refused(classification):
    with pytest.raises(ValueError, match="not both"):
        DDWUBSelector(SVC(), SPACE, param_distributions=SPACE).fit(*classification)


def test_prior_with_labels_is_matched_by_name(columns):
    prior = pd.Series({"poor": 1.0, "good": 0.0})
    search = DDWUBSelector({"good": Column(0), "poor": Column(1)}, prior=prior)
    assert search.fit(*columns).certificate_.best_name == "poor"


@pytest.fixture
def held_out(classification):
    return DDWUBSelector(GaussianNB()).fit(*classification).holdout_indices_


@pytest.mark.parametrize("only_in", ["held-out rows", "training rows"])
def test_log_loss_is_computed_whichever_classes_the_split_leaves(classification, only_in):
    X, y = classification
    rare, side = ([0], "all_of") if only_in == "held-out rows" else (range(9), "none_of")
    y[rare] = 2
    seed = seed_that_holds_out(X, y, **{side: rare})
    search = DDWUBSelector(GaussianNB(), scoring="neg_log_loss", random_state=seed).fit(X, y)
    held_out = search.holdout_indices_
    probabilities = np.c_[search.predict_proba(X[held_out]), np.zeros(len(held_out))][:, :3]
    expected = log_loss(y[held_out], probabilities, labels=[0, 1, 2])
    assert search.best_score_ == pytest.approx(-expected)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_log_loss_is_computed_on_folds_that_lack_a_class(classification):
    X, y = classification
    y[0] = 2
    search = DDWUBSelector(GaussianNB(), {"var_smoothing": [1e3, 1]}, scoring="neg_log_loss", cv=3)
    search.set_params(random_state=seed_that_holds_out(X, y, none_of=[0]))
    assert np.isfinite(search.fit(X, y).cv_results_["mean_test_score"]).all()
    assert search.best_index_ == 1


@pytest.mark.parametrize("error_score", [np.nan, "raise"])
def test_class_that_only_held_out_rows_have_is_named(classification, error_score):
    X, y = classification[0], 2 * classification[1]
    y[:2] = 1
    search = DDWUBSelector(XGBClassifier(n_estimators=2, n_jobs=1), error_score=error_score)
    search.set_params(random_state=seed_that_holds_out(X, y, all_of=[0, 1]))
    with pytest.raises(ValueError, match=r"Only the held-out rows have the class 1.*holdout=None"):
        search.fit(X, y)


def test_hints_are_given_only_where_they_apply(classification, held_out):
    X, y = classification
    table = pd.DataFrame(X).add_prefix("x").assign(town=np.resize(["north", "south"], 200))
    table.loc[held_out[0], "town"] = "east"
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    with pytest.raises(ValueError, match="a category is in the held-out rows") as caught:
        DDWUBSelector(make_pipeline(encoder, TREE)).fit(table, y)
    assert "a class" not in str(caught.value)
    with pytest.raises(ValueError, match="trouble in predict") as caught:
        DDWUBSelector(Troubled(trouble="raise in predict")).fit(X, y)
    assert "held-out" not in str(caught.value)


class BasesReversed(BaseEstimator, ClassifierMixin):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


def test_order_of_the_bases_is_named(classification):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        DDWUBSelector(BasesReversed()).fit(*classification)
    assert ["BasesReversed(ClassifierMixin, BaseEstimator)" in str(w.message) for w in caught] == [
        1
    ]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("with_text", [False, True])
def test_scores_on_a_frame_agree_to_the_last_digit_in_either_memory_order(order, with_text):
    rng = np.random.default_rng(0)
    values = np.array(rng.normal(size=(300, 9)), order=order)
    X, y = pd.DataFrame(values, columns=list("abcdefghi"), copy=False), values @ rng.normal(size=9)
    scaler = StandardScaler()
    if with_text:
        X["text"], scaler = "word", make_column_transformer((scaler, list("abcdefghi")))
    arguments = make_pipeline(scaler, Ridge()), {"ridge__alpha": [50, 500]}
    ours = DDWUBSelector(*arguments, holdout=None).fit(X, y)
    theirs = ms.GridSearchCV(*arguments).fit(X, y)
    for key in (f"split{fold}_test_score" for fold in range(5)):
        assert ours.cv_results_[key].tolist() == theirs.cv_results_[key].tolist()
    assert ours.predict(X).tolist() == theirs.predict(X).tolist()
