"""The forms that candidates, data and settings come in."""

import gc
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import randint
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import ParameterSampler, ShuffleSplit
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import DDWUBSelector, NotCertifiedError

from .models import Column, Troubled, logged_fits

TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 4]}


@pytest.mark.parametrize(
    "arguments",
    [
        (Column(), [{"column": [1]}, {"column": [2, 0]}]),
        (Column(), ParameterSampler({"column": [0, 1, 2]}, 3, random_state=0)),
        ([Column(1), Column(2), Column(0)],),
        ({"a": Column(1), "b": Column(2), "c": Column(0)},),
        ([("a", Column(1)), ("b", Column(2)), ("c", Column(0))],),
        ([Column(1), (Column(), {"column": [2, 0]})],),
        ({"a": Column(1), "b": (Column(), {"column": [2, 0]})},),
    ],
)
def test_forms_of_candidates_agree_with_a_plain_grid(columns, arguments):
    expected = DDWUBSelector(Column(), {"column": [1, 2, 0]}).fit(*columns)
    search = DDWUBSelector(*arguments).fit(*columns)
    assert search.best_estimator_.column == 0
    assert search.bounds_["ub"] == expected.bounds_["ub"]


def test_names_reach_the_certificate_and_estimators_reach_params(columns):
    good = Column(0)
    search = DDWUBSelector({"poor": Column(1), "the good one": good}).fit(*columns)
    assert "the good one" in str(search.certificate_)
    assert search.best_params_ == {"estimator": good}
    assert len(pd.DataFrame(search.cv_results_)) == 2


def test_a_meta_estimators_own_estimator_does_not_hide_its_family(classification):
    bag = BaggingClassifier(n_estimators=2)
    search = DDWUBSelector([(bag, {"estimator": [TREE]})]).fit(*classification)
    assert search.best_params_ == {"estimator": bag, "estimator__estimator": TREE}


def test_frozen_models_are_scored_on_every_row_and_kept_as_they_are(columns):
    frozen = [FrozenEstimator(Column(j).fit("trained", None)) for j in (1, 0)]
    search = DDWUBSelector(frozen, n_jobs=2).fit(*columns)
    assert search.best_estimator_ is frozen[1]
    assert frozen[1].X_ == "trained"
    assert (len(search.train_indices_), search.certificate_.n_samples) == (0, 400)
    assert "frozen" in str(search.certificate_)


def test_with_x_holdout_all_of_x_trains(columns):
    X, y = columns
    candidates = [FrozenEstimator(Column(1).fit(None, None)), Column(0)]
    search = DDWUBSelector(candidates).fit(X[:250], y[:250], X_holdout=X[250:], y_holdout=y[250:])
    np.testing.assert_array_equal(search.best_estimator_.X_, X[:250])
    assert search.empirical_risk_ == np.mean((X[250:, 0] > 0) != y[250:])
    assert any("chosen by the user" in assumption for assumption in search.certificate_.assumptions)


def test_grid_values_and_the_users_data_are_left_alone(classification):
    X, y = classification
    steps, before = [StandardScaler(copy=False), MinMaxScaler(copy=False)], X.copy()
    pipeline = Pipeline([("scale", "passthrough"), ("model", SVC())])
    search = DDWUBSelector(pipeline, {"scale": steps, "model__C": [1, 2]})
    search.fit(X[:150], y[:150], X_holdout=X[150:], y_holdout=y[150:])
    assert not any(hasattr(step, "n_features_in_") for step in [*steps, pipeline[-1]])
    np.testing.assert_array_equal(X, before)


def odd_index(data):
    return data.set_axis(np.arange(len(data))[::-1] // 2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(
    ("as_X", "as_y"),
    [
        (np.ndarray.tolist, np.ndarray.tolist),
        (np.asfortranarray, lambda y: y[:, None]),
        (sparse.coo_matrix, lambda y: np.array(["no", "yes"])[y]),
        (sparse.csc_array, lambda y: y.astype(bool)),
        (lambda X: odd_index(pd.DataFrame(X)), lambda y: odd_index(pd.Series(y))),
        (lambda X: pd.DataFrame(X).astype("Float64"), lambda y: pd.Series(y, dtype="Int64")),
        (pd.DataFrame, lambda y: pd.Series(np.array(["no", "yes"])[y], dtype="category")),
        (pd.DataFrame, lambda y: pd.DataFrame({"label": np.array(["no", "yes"])[y]})),
        (pl.DataFrame, lambda y: pl.Series(np.array(["no", "yes"])[y])),
    ],
)
def test_untidy_data_gives_the_result_of_clean_data(classification, as_X, as_y, cv):
    X, y = classification
    clean = DDWUBSelector(TREE, DEPTHS, cv=cv).fit(X, y)
    search = DDWUBSelector(TREE, DEPTHS, cv=cv).fit(as_X(X), as_y(y))
    assert (search.bounds_, search.best_score_) == (clean.bounds_, clean.best_score_)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_features_reach_the_estimator_in_their_own_container(columns, container):
    X = container(columns[0])
    assert type(DDWUBSelector(Column()).fit(X, columns[1]).best_estimator_.X_) is type(X)


def test_list_of_text():
    text = [f"{word} item{i}" for i, word in enumerate(["good", "bad \ud83d"] * 40)]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    search = DDWUBSelector(pipeline, {"multinomialnb__alpha": [0.1, 1]}).fit(text, [1, 0] * 40)
    assert search.predict(["so good"]).tolist() == [1]
    assert search.empirical_risk_ == 0


FROZEN = FrozenEstimator(Column().fit(None, None))


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"delta": 95}, {}, "delta"),
        ({"bound": "best"}, {}, "bound"),
        ({"bound": "ddwub-counts", "cv": 3}, {}, "ddwub-counts"),
        ({"holdout": 1.0}, {}, "`holdout` must be"),
        ({"holdout": 400}, {}, "leaving none to train on"),
        ({"param_grid": []}, {}, "grid is empty"),
        ({"param_grid": {"column": []}}, {}, "non-empty"),
        ({"param_grid": [{"column": [0]}, {"colour": [0]}]}, {}, "Invalid parameter 'colour'"),
        ({"param_grid": {str(name): range(100) for name in range(20)}}, {}, "limit is 1,000,000"),
        ({"param_grid": ParameterSampler({"column": randint(0, 2)}, 10**9)}, {}, "the limit is"),
        ({"estimator": []}, {}, "`estimator` is empty"),
        ({"estimator": [SVC]}, {}, "estimator instance"),
        ({"estimator": [SVC(), Ridge()]}, {}, "mix classifiers and regressors"),
        ({"estimator": [FROZEN], "cv": 3}, {}, "`cv` has no use"),
        ({"estimator": [FROZEN, SVC()]}, {}, "X_holdout"),
        ({"scoring": "acuracy"}, {}, "scoring"),
        ({"scoring": ["accuracy", "f1"]}, {}, "refit must be set"),
        ({"loss": "squared"}, {}, "loss must be"),
        ({"prior": [1, 2]}, {}, "prior"),
        ({"prior": [1], "cv": 3}, {}, "`prior` cannot be used"),
        ({"race": True}, {}, "several splits"),
        ({"timeout": 0}, {}, "`timeout` must be"),
        ({"error_score": "ignore"}, {}, "`error_score` must be"),
        ({"random_state": -1}, {}, "`random_state` must be"),
        ({}, {"y": [0, 1]}, "inconsistent numbers of samples"),
        ({}, {"y": None}, "requires y"),
        ({}, {"sample_weight": [1]}, "`sample_weight` has 1 values"),
        ({}, {"groups": [None] * 400}, "none missing"),
        ({}, {"X_holdout": np.ones((2, 6))}, "together"),
        ({}, {"X_holdout": np.ones((2, 5)), "y_holdout": [0, 1]}, "same columns"),
        ({}, {"X_holdout": np.ones((1, 6)), "y_holdout": [0], "groups": range(400)}, "`groups`"),
        ({"cv": ShuffleSplit(1)}, {"X_holdout": np.ones((1, 6)), "y_holdout": [0]}, "Give one"),
    ],
)
def test_bad_input_is_refused_before_any_fit(columns, tmp_path, settings, arguments, message):
    search = DDWUBSelector(**{"estimator": Troubled(log=tmp_path / "log"), **settings})
    with pytest.raises((ValueError, TypeError), match=message):
        search.fit(**{"X": columns[0], "y": columns[1], **arguments})
    assert not logged_fits(tmp_path / "log")


@pytest.mark.parametrize("cv", [None, 3])
def test_failed_candidate_never_wins_whatever_its_error_score(regression, cv):
    search = DDWUBSelector(Ridge(), {"alpha": [-1, 1]}, scoring="neg_mean_squared_error", cv=cv)
    with pytest.warns(FitFailedWarning, match="'alpha' parameter"):
        results = search.set_params(error_score=0).fit(*regression).cv_results_
    assert search.best_params_ == {"alpha": 1}
    assert results["mean_test_score"][0] == 0
    assert results["rank_test_score"].tolist() == [2, 1]
    assert results["failed"].tolist() == [True, False]
    assert "'alpha' parameter" in results["failure"][0]
    with pytest.raises(ValueError, match="chose candidate 0, which failed"):
        search.set_params(refit=lambda results: results["mean_test_score"].argmax()).fit(
            *regression
        )


def test_errors_are_grouped_when_all_fail_and_raised_on_request(columns):
    grid = {"trouble": ["raise in fit", "raise in predict"], "column": [0, 1, 2]}
    with pytest.raises(ValueError, match=r"All the 6 fits failed.*(\n- 3 fits .*trouble in.*){2}"):
        DDWUBSelector(Troubled(), grid).fit(*columns)
    with pytest.raises(RuntimeError, match="trouble in fit"):
        DDWUBSelector(Troubled(), grid, error_score="raise").fit(*columns)


@pytest.mark.parametrize("race", [False, True])
def test_fold_on_which_every_fit_fails_rules_nobody_out(classification, race):
    X, y = classification
    folds = [(np.flatnonzero(y), np.flatnonzero(y == 0)), (np.arange(100), np.arange(100, 200))]
    search = DDWUBSelector(SVC(), {"C": [1e-6, 1]}, cv=folds, race=race)
    with pytest.warns(FitFailedWarning, match="2 fits failed"):
        search.fit(X, y, groups=np.arange(200))
    assert search.best_params_ == {"C": 1}


def test_no_attribute_outlives_the_fit_that_set_it(classification):
    search = DDWUBSelector([LogisticRegression(), RidgeClassifier()])
    with pytest.raises(NotFittedError):
        _ = search.risk_upper_bound_
    bound = search.fit(*classification).risk_upper_bound_
    search.set_params(refit=False).fit(*classification)
    assert not hasattr(search, "best_estimator_")
    assert search.risk_upper_bound_ == bound
    with pytest.warns(match="No certificate"):
        search.set_params(scoring=["accuracy", "f1"]).fit(*classification)
    assert not hasattr(search, "best_index_")
    with pytest.raises(NotCertifiedError, match="no candidate is selected"):
        _ = search.bounds_


ALIVE = weakref.WeakSet()


class Counted(Column):
    most = 0

    def fit(self, X, y):
        ALIVE.add(self)
        Counted.most = max(Counted.most, len(ALIVE))
        return super().fit(X, y)


@pytest.mark.parametrize("options", [{}, {"cv": 2}, {"refit": lambda results: 3}])
def test_only_the_leader_stays_in_memory_during_a_fit(columns, options):
    gc.collect()
    Counted.most = 0
    DDWUBSelector(Counted(), {"column": [3, 5, 1, 4, 2, 0] * 4}, **options).fit(*columns)
    assert 1 <= Counted.most <= 2
