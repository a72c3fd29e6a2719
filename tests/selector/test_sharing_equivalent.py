"""Shared fits whose models are equivalent to separate ones, but not the same; and memory."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, ParameterGrid
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._search import Rows
from sklearn_ddwub._search.data import TrainTest

from .test_sharing_rules import counting, fit_separately, fit_shared

pytestmark = pytest.mark.filterwarnings("ignore")

LIMITS = {"max_depth": [1, 3, None], "min_samples_split": [2, 30]}


@pytest.fixture(autouse=True)
def _seed_the_unseeded():
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    yield
    np.random.set_state(state)  # noqa: NPY002


def make_sides(n_train=150, n_test=100, form="plain", weighted=False, n_classes=2):
    X, y = make_classification(
        n_train + n_test, 6, n_informative=4, n_classes=n_classes, flip_y=0.2, random_state=0
    )
    if form == "missing":
        X[::4, :3] = np.nan
    weights = {"sample_weight": np.linspace(0.5, 2, len(y))} if weighted else {}
    rows = Rows(sparse.csr_array(X) if form == "sparse" else X, y, weights)
    return TrainTest(*map(rows.take, np.split(np.arange(len(y)), [n_train])))


def trees_of(model):
    return getattr(model, "estimators_", [model])


@pytest.mark.parametrize("form", ["plain", "missing", "sparse"])
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_features=2),
        ensemble.RandomForestClassifier(5),
        ensemble.ExtraTreesRegressor(5, n_jobs=1),
    ],
    ids=repr,
)
def test_a_cut_back_model_stands_alone_and_is_the_one_that_was_scored(estimator, form):
    sides = make_sides(form=form, weighted=True, n_classes=3)
    with counting(type(estimator)) as calls:
        shared = list(fit_shared(estimator, LIMITS, sides))
    assert len(calls) == 1
    for candidate, fitted in shared:
        method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
        scored, kept = fitted.respond(method), pickle.loads(pickle.dumps(fitted.get_model()))
        assert not fitted.fallback
        np.testing.assert_array_equal(getattr(kept, method)(sides.test.X), scored)
        assert kept.get_params() == estimator.get_params() | candidate.params
        assert kept.feature_importances_.sum() == pytest.approx(1)
        for tree in trees_of(kept):
            nodes, splits = tree.tree_, tree.tree_.children_left >= 0
            assert tree.max_depth == candidate.params["max_depth"]
            assert (
                tree.get_depth() == nodes.compute_node_depths().max() - 1 <= (tree.max_depth or 99)
            )
            assert nodes.n_node_samples[splits].min() >= tree.min_samples_split
            assert nodes.node_count == 2 * splits.sum() + 1


def test_a_tree_that_needs_no_luck_is_cut_back_to_the_separate_one():
    X, y = np.random.default_rng(0).normal(size=(2, 300, 1))
    sides = TrainTest(Rows(X[:200], y[:200, 0]), Rows(X[200:], y[200:, 0]))
    for candidate, fitted in fit_shared(DecisionTreeRegressor(), LIMITS, sides):
        alone = fit_separately(DecisionTreeRegressor(), candidate.params, sides)
        np.testing.assert_allclose(fitted.respond("predict"), alone.predict(X[200:]))


@pytest.mark.simulation
def test_cut_back_scores_are_distributed_like_separate_ones():
    sides, forest = make_sides(), ensemble.RandomForestClassifier(4)
    grid = {"max_depth": [2, 3, None], "min_samples_split": [2, 30]}

    def brier(probabilities):
        return np.mean((probabilities[:, 1] - sides.test.y) ** 2)

    shared, separate = np.empty((2, 6, 200))
    for run in range(200):
        for candidate, fitted in fit_shared(forest, grid, sides):
            shared[candidate.index, run] = brier(fitted.respond("predict_proba"))
        for index, params in enumerate(ParameterGrid(grid)):
            alone = fit_separately(forest, params, sides)
            separate[index, run] = brier(alone.predict_proba(sides.test.X))
    assert stats.ks_2samp(shared, separate, axis=1).pvalue.min() > 0.05 / 6
    # The test can tell: forests that were not cut back would fail it.
    assert stats.ks_2samp(shared[[4] * 6], separate, axis=1).pvalue.min() < 1e-4


def test_only_the_folds_of_a_race_use_equivalent_models_and_the_cache_knows(tmp_path):
    X, y = make_classification(200, 6, flip_y=0.2, random_state=0)
    forest = ensemble.RandomForestRegressor(4, max_features=2, random_state=0)
    search = DDWUBSelector(forest, {"max_depth": [2, 3, None]}, cv=2, random_state=0)
    exact = clone(search).fit(X, y).cv_results_["split0_test_score"]
    race = clone(search).set_params(race=True, memory=tmp_path).fit(X, y)
    assert (race.cv_results_["split0_test_score"] != exact).tolist() == [True, True, False]

    rows = race.train_indices_
    alone = clone(forest).set_params(**race.best_params_).fit(X[rows], y[rows])
    np.testing.assert_array_equal(race.predict(X), alone.predict(X))
    cached = search.set_params(memory=tmp_path).fit(X, y)
    np.testing.assert_array_equal(cached.cv_results_["split0_test_score"], exact)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (FixedThresholdClassifier(LogisticRegression()), lambda n: {"threshold": np.arange(n) / n}),
        (ensemble.ExtraTreesClassifier(4), lambda n: {"max_depth": range(20, 20 + n)}),
        (
            ensemble.ExtraTreesClassifier(4, random_state=0),
            lambda n: {"min_samples_split": range(2, 2 + n)},
        ),
        (ensemble.ExtraTreesClassifier(max_depth=2), lambda n: {"n_estimators": range(1, n + 1)}),
        (KNeighborsClassifier(), lambda n: {"leaf_size": range(30, 30 + n)}),
    ],
    ids=["thresholds", "cut back", "reused trees", "sizes", "neighbours"],
)
def test_memory_does_not_grow_with_the_candidates(estimator, grid):
    sides = make_sides(n_train=500, n_test=10_000)

    def peak(n_candidates):
        gc.collect()
        tracemalloc.start()
        for _, fitted in fit_shared(estimator, grid(n_candidates), sides):
            fitted.respond("predict")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    one_response = 8 * len(sides.test)
    assert peak(40) - peak(10) < 6 * one_response
