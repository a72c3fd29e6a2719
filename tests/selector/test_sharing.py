"""Searches with shared fits against ``GridSearchCV``, and what happens when sharing fails."""

import functools
import inspect
import subprocess
import sys

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, KNeighborsTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._search import Rows, list_candidates
from sklearn_ddwub._search.sharing import plan_sharing
from sklearn_ddwub._search.sharing.rule import SharingRule
from sklearn_ddwub._search.sharing.table import RULES
from sklearn_ddwub._search.sharing.trees import Forest
from sklearn_ddwub._search.tasks import Task, balance

from .models import Column, assert_same_results

pytestmark = pytest.mark.filterwarnings("ignore")

SEEDS = st.integers(0, 1000)


def axis(values, invalid):
    """Draw values in any order, sometimes with an invalid one in the middle."""
    return st.tuples(
        st.lists(values, min_size=2, max_size=4), st.sampled_from([None, *invalid])
    ).map(lambda drawn: drawn[0] if drawn[1] is None else [drawn[0][0], drawn[1], *drawn[0][1:]])


def data(seed, n_features=5, discrete=False):
    X, y = make_classification(120, n_features, n_informative=3, flip_y=0.2, random_state=seed)
    return (np.round(X) if discrete else X), y


def count_calls(monkeypatch, *methods):
    """Give a list that gets the name of the class at each call of one of these methods."""
    calls = []
    for kind, method in methods:
        original = getattr(kind, method)

        @functools.wraps(original)
        def counted(self, *args, original=original, **params):
            calls.append(type(self).__name__)
            return original(self, *args, **params)

        monkeypatch.setattr(kind, method, counted)
    return calls


def assert_as_if_separate(estimator, grid, X, y, n_jobs=None, train_scores=True, **params):
    """Compare every score, and return the winner beside the same candidate fitted alone."""
    scoring = ["neg_mean_squared_error"]
    if is_classifier(estimator):
        scoring = ["accuracy", "neg_log_loss" if hasattr(estimator, "predict_proba") else "roc_auc"]
    options = {"scoring": scoring, "refit": scoring[0], "return_train_score": train_scores}
    ours = DDWUBSelector(estimator, grid, n_jobs=n_jobs, **options).fit(X, y, **params)
    train, test = ours.train_indices_, ours.holdout_indices_
    theirs = GridSearchCV(estimator, grid, cv=[(train, test)], **options).fit(X, y, **params)
    assert_same_results(ours.cv_results_, theirs.cv_results_)

    alone = clone(estimator).set_params(**clone(ours.best_params_, safe=False))
    alone.fit(X[train], y[train], **{name: value[train] for name, value in params.items()})
    assert repr(ours.best_estimator_) == repr(alone)
    np.testing.assert_array_equal(ours.predict(X), alone.predict(X))
    return ours.best_estimator_, alone


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestClassifier(),
        ensemble.RandomForestRegressor(oob_score=True),
        ensemble.ExtraTreesRegressor(),
        ensemble.BaggingClassifier(max_features=0.6),
        ensemble.AdaBoostClassifier(),
        ensemble.AdaBoostRegressor(),
        ensemble.GradientBoostingClassifier(subsample=0.7),
        ensemble.GradientBoostingRegressor(n_iter_no_change=1, learning_rate=0.6),
    ],
    ids=repr,
)
@settings(max_examples=5)
@given(SEEDS, axis(st.integers(1, 8), [0, 2.0]), st.booleans(), st.booleans())
def test_ensemble_sizes(estimator, seed, sizes, as_instance, weighted):
    estimator = clone(estimator).set_params(
        random_state=np.random.RandomState(seed) if as_instance else seed
    )
    params = {"sample_weight": np.linspace(1, 2, 120)} if weighted else {}
    X, y = data(seed)
    search = DDWUBSelector(estimator, {"n_estimators": sizes}, cv=[np.split(np.arange(120), [80])])
    search.set_params(scoring="neg_mean_squared_error").fit(X, y, **params)
    theirs = GridSearchCV(estimator, search.param_grid, cv=search.cv, scoring=search.scoring)
    assert_same_results(search.cv_results_, theirs.fit(X, y, **params).cv_results_)

    winner, alone = search.best_estimator_, clone(estimator).set_params(**search.best_params_)
    alone.fit(X[:80], y[:80], **{name: value[:80] for name, value in params.items()})
    assert (winner.n_estimators, len(winner.estimators_)) == (alone.n_estimators, len(alone))
    np.testing.assert_array_equal(winner.predict(X), alone.predict(X))
    for name in dir(alone):
        if name.endswith("_") and not name.startswith(("_", "estimator_", "estimators_", "init")):
            np.testing.assert_equal(getattr(winner, name), getattr(alone, name), err_msg=name)
    for name in ("estimators_samples_", "estimator_weights_", "estimators_features_"):
        np.testing.assert_equal(getattr(winner, name, None), getattr(alone, name, None))


@pytest.mark.parametrize(
    "estimator", [ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor]
)
@settings(max_examples=10)
@given(
    SEEDS, axis(st.integers(1, 9), [0]), st.sampled_from([False, True, "auto"]), st.integers(1, 3)
)
def test_histogram_boosting_iterations(estimator, seed, iterations, early_stopping, patience):
    model = estimator(
        learning_rate=0.7,
        min_samples_leaf=5,
        max_features=0.8,
        early_stopping=early_stopping,
        n_iter_no_change=patience,
        random_state=seed,
    )
    winner, alone = assert_as_if_separate(model, {"max_iter": iterations}, *data(seed))
    assert winner.n_iter_ == alone.n_iter_


@pytest.mark.parametrize("random_state", [0, np.random.RandomState(0)])
def test_automatic_early_stopping_that_fires_on_every_possible_iteration(random_state):
    X, y = make_classification(14_000, 4, flip_y=0.8, random_state=0)
    model = ensemble.HistGradientBoostingClassifier(
        learning_rate=0.5, n_iter_no_change=2, random_state=random_state
    )
    search = DDWUBSelector(model, {"max_iter": range(1, 9)}, scoring=lambda m, X, y: m.n_iter_)
    iterations = search.fit(X, y).cv_results_["mean_test_score"]
    rows = search.train_indices_
    stop = clone(model).fit(X[rows], y[rows]).n_iter_
    assert stop < 8
    np.testing.assert_array_equal(iterations, np.minimum(range(1, 9), stop))


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), KNeighborsRegressor()], ids=repr)
@settings(max_examples=15)
@given(
    SEEDS,
    axis(st.integers(1, 12) | st.just(60), [0, 500]),
    st.sampled_from([5, 20]),
    st.sampled_from(["continuous", "tied", "tied and sparse"]),
)
def test_neighbours(estimator, seed, counts, n_features, kind):
    X, y = data(seed, n_features, discrete=kind != "continuous")
    grid = {"n_neighbors": counts, "weights": ["uniform", "closest", "distance"], "p": [1, 2]}
    assert_as_if_separate(estimator, grid, sparse.csr_array(X) if "sparse" in kind else X, y)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_neighbours_whose_ties_are_blurred_by_rounding(metric):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.integers(3, size=(300, 20)) * 0.1 + 0.7
        y = X[:, 0] + rng.normal(scale=0.1, size=300) > 0.8
        model, grid = KNeighborsClassifier(metric=metric), {"n_neighbors": [1, 2, 3, 5, 8]}
        ours = DDWUBSelector(model, grid, scoring="neg_brier_score").fit(X, y)
        cv = [(ours.train_indices_, ours.holdout_indices_)]
        theirs = GridSearchCV(model, grid, scoring="neg_brier_score", cv=cv).fit(X, y)
        assert_same_results(ours.cv_results_, theirs.cv_results_)


def test_a_precomputed_graph_needs_no_spare_neighbours():
    graph, model = KNeighborsTransformer(n_neighbors=5), KNeighborsClassifier(metric="precomputed")
    pipeline = Pipeline([("graph", graph), ("model", model)])
    assert_as_if_separate(pipeline, {"model__n_neighbors": [1, 2, 5, 6, 7]}, *data(0))


@pytest.mark.parametrize("metric", ["nan_euclidean", "correlation"])
@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
def test_neighbours_at_undefined_distances(estimator, metric):
    for seed in range(3):
        X, y = data(seed)
        rng = np.random.default_rng(seed)
        if metric == "correlation":
            X[rng.random(len(X)) < 0.3] = 1
        else:
            X[rng.random(X.shape) < 0.8] = np.nan
        # SciPy puts a row at distance 0 from itself only if both arrays are one object.
        grid = {"n_neighbors": [1, 3, 9, 25]}
        assert_as_if_separate(estimator(metric=metric), grid, X, y, train_scores=False)


def test_shared_query_that_fails_late_is_replaced_and_recorded(monkeypatch, fallbacks):
    original = KNeighborsRegressor.kneighbors

    def only_its_own_count(self, X, n_neighbors=None, **options):
        if n_neighbors:
            raise MemoryError("too many neighbours")
        return original(self, X, **options)

    monkeypatch.setattr(KNeighborsRegressor, "kneighbors", only_its_own_count)
    assert_as_if_separate(KNeighborsRegressor(), {"n_neighbors": [1, 2, 3]}, *data(0))
    assert ["too many neighbours" in message for message in fallbacks] == [True] * 3
    fallbacks.clear()


@settings(max_examples=8)
@given(SEEDS, axis(st.integers(1, 4), [99]), st.booleans(), st.sampled_from([1, 1, 2]))
def test_pipeline_prefixes_with_steps_that_write_into_their_input(seed, sizes, copy, n_jobs):
    pipeline = Pipeline(
        [("first", StandardScaler()), ("second", None), ("pca", PCA(copy=copy)), ("model", SVR())]
    )
    grid = {
        "second": [
            "passthrough",
            MinMaxScaler(copy=copy),
            StandardScaler(with_std=False, copy=copy),
        ],
        "pca__n_components": sizes,
        "model": [Ridge(copy_X=copy), SVR()],
    }
    assert_as_if_separate(pipeline, grid, *data(seed), n_jobs=n_jobs)


def test_prefix_is_applied_by_fit_transform():
    pipeline = Pipeline([("encode", TargetEncoder(target_type="continuous")), ("model", Ridge())])
    X, y = data(0, discrete=True)
    if "random_state" in pipeline[0].get_params():
        pipeline.set_params(encode__shuffle=False)
    assert_as_if_separate(pipeline, {"model__alpha": [1, 10]}, X, y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_shared_fit_that_fails_is_replaced_by_separate_fits_and_recorded(fallbacks, n_jobs):
    pipeline = Pipeline([("step", NeedsPipeline()), ("model", SVC())])
    with joblib.parallel_config(backend="threading"):
        assert_as_if_separate(pipeline, {"model__C": [1, 2, 3, 4]}, *data(0), n_jobs=n_jobs)
    assert len(fallbacks) == 4
    assert all("not inside a pipeline" in message for message in fallbacks)
    fallbacks.clear()


class NeedsPipeline(StandardScaler):
    def fit_transform(self, X, y=None):
        if not any(frame.filename.endswith("pipeline.py") for frame in inspect.stack(0)):
            raise RuntimeError("not inside a pipeline")
        return super().fit_transform(X, y)


class AnyColumn(SharingRule):
    """`Column` learns nothing, so any fit covers every column."""

    @classmethod
    def nested(cls, values):
        return ["column"]

    def predictions(self, model):
        return lambda values, method: None


def broken(*args):
    raise RuntimeError("broken rule")


@pytest.mark.parametrize("part", [None, "fit", "covers", "predictions", "cut"])
def test_a_new_rule_is_one_table_entry_and_a_broken_one_shows(
    monkeypatch, fallbacks, columns, part
):
    search = DDWUBSelector(Column(), {"column": range(6)})
    separate = search.fit(*columns).cv_results_
    monkeypatch.setitem(RULES, f"{Column.__module__.partition('.')[0]}.Column", AnyColumn)
    if part:
        monkeypatch.setattr(AnyColumn, part, broken)
    assert_same_results(search.fit(*columns).cv_results_, separate)
    assert search.best_estimator_.column == search.best_params_["column"]
    assert ["broken rule" in message for message in fallbacks] == [True] * (6 if part else 0)
    fallbacks.clear()


def test_a_model_that_was_scored_is_never_replaced_by_another(monkeypatch, fallbacks):
    monkeypatch.setattr(Forest, "cut", broken)
    X, y = data(0)
    search = DDWUBSelector(ensemble.ExtraTreesRegressor(5), {"max_depth": [2, 3]}).fit(X, y)
    rows = search.holdout_indices_
    assert search.score(X[rows], y[rows]) == search.best_score_
    assert ["broken rule" in message for message in fallbacks] == [True, False]
    fallbacks.clear()


@pytest.mark.parametrize("frozen", [False, True])
def test_all_thresholds_take_one_fit_and_one_prediction(monkeypatch, frozen):
    X, y = data(0)
    model = FrozenEstimator(GaussianNB().fit(*data(1))) if frozen else GaussianNB()
    estimator, grid = FixedThresholdClassifier(model), {"threshold": np.linspace(0.01, 0.99, 9)}
    assert_as_if_separate(estimator, grid, X, y)
    calls = count_calls(monkeypatch, (GaussianNB, "fit"), (GaussianNB, "predict_proba"))
    DDWUBSelector(estimator, grid, scoring="recall").fit(X, y)
    assert len(calls) == (2 if frozen else 3)  # the winner predicts again, as a check


def test_each_step_of_a_pipeline_gets_its_own_weights_and_is_still_shared(monkeypatch):
    pipeline = Pipeline([("first", StandardScaler()), ("second", MinMaxScaler()), ("model", SVR())])
    weights = np.linspace(0.1, 3, 120)
    params = {"first__sample_weight": weights, "model__sample_weight": 1 / weights}
    grid = {"second": [MinMaxScaler(), "passthrough"], "model__C": [1, 2]}
    assert_as_if_separate(pipeline, grid, *data(0), **params)
    calls = count_calls(monkeypatch, (StandardScaler, "fit"))
    DDWUBSelector(pipeline, grid).fit(*data(0), **params)
    assert len(calls) == 1


def test_optional_libraries_are_not_imported():
    program = (
        "import sys; from sklearn.svm import SVC; from sklearn_ddwub import DDWUBSelector;"
        "DDWUBSelector(SVC(), {'C': [1, 2]}).fit([[i] for i in range(40)], [0, 1] * 20);"
        "assert not {'xgboost', 'lightgbm', 'catboost'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


class SizeAwareForest(ensemble.RandomForestClassifier):
    def fit(self, X, y):
        return super().fit(X[:: self.n_estimators], y[:: self.n_estimators])


class NegatingPipeline(Pipeline):
    def fit(self, X, y):
        return super().fit(-X, y)


def test_subclasses_are_fitted_separately():
    assert_as_if_separate(SizeAwareForest(random_state=0), {"n_estimators": [1, 2, 3]}, *data(0))
    pipeline = NegatingPipeline([("scale", MinMaxScaler()), ("model", SVC())])
    assert_as_if_separate(pipeline, {"model__C": [1, 2]}, *data(0))


def test_equal_values_of_different_types_are_not_confused():
    grid = {"max_features": [1, 1.0], "n_estimators": [2, 3]}
    assert_as_if_separate(ensemble.RandomForestClassifier(random_state=0), grid, *data(0))


def test_shared_work_is_done_once(monkeypatch):
    forest = ensemble.RandomForestClassifier
    calls = count_calls(monkeypatch, (PCA, "fit_transform"), (forest, "fit"), (SVC, "fit"))
    grid = [
        {"model": [ensemble.RandomForestClassifier()], "model__n_estimators": [1, 2, 3]},
        {"model__kernel": ["linear"], "model__gamma": [0.1, 1]},
    ]
    DDWUBSelector(Pipeline([("pca", PCA()), ("model", SVC())]), grid).fit(*data(0))
    assert calls == ["PCA", "RandomForestClassifier", "SVC"]


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 4), st.integers(1, 12), st.booleans())
def test_tasks_cover_each_candidate_once_and_leave_no_worker_idle(
    prefixes, sizes, splits, workers, finely
):
    pipeline = Pipeline([("pca", PCA()), ("forest", ensemble.RandomForestClassifier())])
    grid = {"pca__n_components": range(prefixes), "forest__n_estimators": range(1, sizes + 1)}
    candidates = plan_sharing(list_candidates(pipeline, grid), Rows([[0]], [0]))
    tasks = balance([Task(split, candidates) for split in range(splits)], workers, finely=finely)
    planned = sorted((split, each.index) for split, some in tasks for each in some)
    assert planned == [(split, i) for split in range(splits) for i in range(len(candidates))]
    assert len(tasks) >= min(workers, len(planned))
