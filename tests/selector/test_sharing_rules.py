"""Every declaration of a sharing rule against separate fits, bit for bit."""

import pickle
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, SelectPercentile
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils import get_tags
from xgboost import XGBClassifier, XGBRegressor

from sklearn_ddwub._search import Rows, list_candidates
from sklearn_ddwub._search.data import TrainTest
from sklearn_ddwub._search.models import describe
from sklearn_ddwub._search.sharing import fit_candidates, plan_sharing
from sklearn_ddwub._search.sharing.table import RULES, STEP_RULES

pytestmark = pytest.mark.filterwarnings("ignore")

METHODS = ("predict", "predict_proba", "decision_function")
N_TRAIN, N_ROWS = 70, 100


class Case(NamedTuple):
    """``grid`` takes ``fits`` calls of ``counted.fit`` on plain data. ``more`` may be drawn too."""

    estimator: Any
    grid: dict
    fits: int
    more: dict
    counted: Any = None


def cases(kinds, grid, fits, more, **params):
    return [Case(kind(**params), grid, fits, more) for kind in kinds]


def chain(step, model=None):
    return Pipeline(
        [("step", step), ("model", model or linear_model.SGDClassifier(random_state=0))]
    )


TREE_SETTINGS = {
    "max_depth": [1, 2, 3, 4, 5, 6, 8, 0],
    "min_samples_split": [3, 4, 5, 9, 0.1, 1],
    "min_samples_leaf": [1, 2, 3, 0.05],
    "max_features": ["sqrt", "log2", 2, 0.4, 1, 1.0, None, "all"],
    "max_leaf_nodes": [None, 1000],
    "ccp_alpha": [0.0, 0.01],
    "min_impurity_decrease": [0.0, 0.02],
}
CLASS_SETTINGS = {"criterion": ["gini", "entropy", "log_loss"], "class_weight": [None, "balanced"]}
FOREST_SETTINGS = TREE_SETTINGS | {
    "n_estimators": [1, 5, 7, 0],
    "bootstrap": [True, False],
    "oob_score": [False, True],
    "max_samples": [None, 0.7],
    "random_state": [1, np.random.RandomState(1)],
}
DEEP = {"max_depth": [None, 50, 60], "min_samples_split": [2, 4], "min_samples_leaf": [2]}
SIZES = {"n_estimators": [2, 4, 6]}
ITERATIONS = {"max_iter": [3000, 4000, 5000]}
FEW_ITERATIONS = {"max_iter": [1, 2, 3, 5, 8, 13, 21, -3]}
PENALTIES = (
    {"penalty": ["l1", "l2", None]}
    if "penalty" in linear_model.LogisticRegression().get_params()
    else {"l1_ratio": [0, 1]}
)
THRESHOLDS = [0.2, 0.5, "auto", 0.7]
THRESHOLD_SETTINGS = {
    "threshold": [0, 1.0, -0.3, np.nan, "high"],
    "pos_label": [None, 0, 1, 7],
    "response_method": ["auto", "predict_proba", "decision_function"],
}
TERMS = {"step__min_df": [1, 3], "step__max_df": [0.5, 1.0], "step__max_features": [None, 9]}
TERM_SETTINGS = {
    "step__min_df": [2, 0.1, 69, 0],
    "step__max_df": [4, 0.2, 1.5],
    "step__max_features": [1, 20, 0],
    "step__ngram_range": [(1, 1), (1, 2)],
    "step__binary": [False, True],
}

CASES = [
    *cases(
        [tree.DecisionTreeClassifier, tree.ExtraTreeClassifier],
        DEEP | {"criterion": ["entropy", "log_loss"], "max_features": ["sqrt", "log2", 2]},
        1,
        TREE_SETTINGS | CLASS_SETTINGS,
        random_state=0,
    ),
    *cases(
        [tree.DecisionTreeRegressor, tree.ExtraTreeRegressor],
        DEEP,
        1,
        TREE_SETTINGS,
        random_state=0,
    ),
    *cases(
        [ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier],
        DEEP | SIZES,
        1,
        FOREST_SETTINGS
        | CLASS_SETTINGS
        | {"class_weight": [None, "balanced", "balanced_subsample", {0: 2.5}]},
        random_state=0,
    ),
    *cases(
        [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor],
        DEEP | SIZES,
        1,
        FOREST_SETTINGS,
        random_state=0,
    ),
    *cases(
        [ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor],
        SIZES | {"max_features": ["sqrt", "log2"]},
        1,
        TREE_SETTINGS
        | {"n_estimators": [2.0], "subsample": [1, 0.7], "n_iter_no_change": [None, 1]},
        random_state=0,
    ),
    *cases(
        [ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor],
        SIZES,
        1,
        {"n_estimators": [1, 0], "learning_rate": [1, 3]},
        random_state=0,
    ),
    *cases(
        [ensemble.BaggingClassifier, ensemble.BaggingRegressor],
        SIZES,
        1,
        {"n_estimators": [0], "max_features": [1.0, 0.6], "oob_score": [False, True]},
        random_state=0,
    ),
    *cases(
        [ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor],
        {"max_iter": [2, 4, 6], "early_stopping": [True], "n_iter_no_change": [1], "tol": [9.0]},
        1,
        {"max_iter": [1, 0], "early_stopping": [False], "tol": [0.0], "max_features": [1.0, 0.8]},
        random_state=0,
        min_samples_leaf=5,
    ),
    *cases(
        [XGBClassifier, XGBRegressor],
        SIZES | {"max_depth": [2, 3]},
        2,
        {
            "n_estimators": [None, -1],
            "subsample": [1, 0.6],
            "colsample_bynode": [1, 0.5],
            "max_bin": [4, 256],
            "num_parallel_tree": [1, 2],
            "tree_method": ["hist", "approx", "exact"],
            "booster": ["gbtree", "dart", "gblinear"],
        },
        n_jobs=1,
    ),
    *cases(
        [LGBMClassifier, LGBMRegressor],
        SIZES | {"max_depth": [2], "num_leaves": [4, 31]},
        1,
        {
            "n_estimators": [9, 0],
            "num_leaves": [3, 1],
            "max_depth": [-1, 3],
            "colsample_bytree": [1, 0.2],
            "min_split_gain": [0, 4],
            "boosting_type": ["gbdt", "dart"],
            "num_iterations": [3],
        },
        n_jobs=1,
        verbose=-1,
        min_child_samples=3,
    ),
    *cases(
        [CatBoostClassifier, CatBoostRegressor],
        {"iterations": [2, 4, 200, 201], "learning_rate": [0.3]},
        2,
        {
            "iterations": [0],
            "learning_rate": [None],
            "leaf_estimation_iterations": [2],
            "model_shrink_rate": [0.1],
        },
        depth=2,
        border_count=8,
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    ),
    *cases(
        [linear_model.Lasso, linear_model.ElasticNet],
        ITERATIONS,
        1,
        FEW_ITERATIONS | {"selection": ["cyclic", "random"]},
        alpha=0.01,
        random_state=0,
    ),
    *cases(
        [svm.LinearSVC, svm.LinearSVR, linear_model.SGDClassifier, linear_model.SGDRegressor],
        ITERATIONS,
        1,
        FEW_ITERATIONS,
        random_state=0,
    ),
    Case(
        linear_model.LogisticRegression(random_state=0),
        ITERATIONS | {"C": [0.1, 1]},
        2,
        FEW_ITERATIONS
        | {"solver": ["lbfgs", "liblinear", "newton-cg", "newton-cholesky", "saga"], "C": [0]}
        | PENALTIES,
    ),
    *cases(
        [neural_network.MLPClassifier, neural_network.MLPRegressor],
        {"max_iter": [20, 30], "momentum": [0.1, 0.9], "learning_rate": ["constant", "adaptive"]},
        1,
        FEW_ITERATIONS | {"solver": ["adam", "sgd", "lbfgs"], "momentum": [2]},
        hidden_layer_sizes=3,
        tol=1.0,
        n_iter_no_change=2,
        random_state=0,
    ),
    *cases(
        [svm.SVC, svm.SVR, svm.NuSVC, svm.NuSVR],
        {"kernel": ["linear", "rbf"], "gamma": ["auto", 0.2], "degree": [2, 3], "coef0": [0, 1]},
        2,
        {"kernel": ["sigmoid", "poly"], "gamma": ["scale", -1, "large"], "degree": [-1]},
        max_iter=500,
    ),
    *cases(
        [neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor],
        {
            "n_neighbors": [1, 3, 9],
            "weights": ["uniform", "distance"],
            "metric": ["minkowski", "euclidean"],
            "leaf_size": [2, 30],
        },
        1,
        {
            "n_neighbors": [2, 12, 40, 500, 0],
            "weights": ["closest"],
            "metric": ["manhattan", "chebyshev", "cosine", "hamming", "nan_euclidean"],
            "p": [1, 2, 3, np.inf, 0.5, 0],
            "algorithm": ["auto", "brute", "ball_tree"],
            "leaf_size": [1, 0],
        },
    ),
    Case(
        FixedThresholdClassifier(chain(MaxAbsScaler(), linear_model.LogisticRegression())),
        {"threshold": THRESHOLDS, "estimator__model__C": [0.1, 1]},
        2,
        THRESHOLD_SETTINGS | {"estimator__model": [svm.LinearSVC(random_state=0)]},
    ),
    Case(
        chain(MaxAbsScaler(), FixedThresholdClassifier(neighbors.KNeighborsClassifier(4))),
        {"model__threshold": THRESHOLDS},
        1,
        {f"model__{name}": values for name, values in THRESHOLD_SETTINGS.items()},
        FixedThresholdClassifier,
    ),
    Case(
        chain(SelectKBest()), {"step__k": [1, 3, "all"]}, 1, {"step__k": [0, 99, -1]}, SelectKBest
    ),
    Case(
        chain(SelectPercentile()),
        {"step__percentile": [30, 50, 100]},
        1,
        {"step__percentile": [0, 101]},
        SelectPercentile,
    ),
    Case(chain(CountVectorizer()), TERMS, 1, TERM_SETTINGS, CountVectorizer),
    Case(
        chain(TfidfVectorizer()),
        TERMS,
        1,
        TERM_SETTINGS | {f"step__{name}": [True, False] for name in ("use_idf", "sublinear_tf")},
        TfidfVectorizer,
    ),
]


def kind_of(case):
    return case.counted or type(case.estimator)


each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: kind_of(case).__name__)


def make_sides(case, seed=0, form="plain", n_classes=2, n_features=5, weighted=False):
    rng, estimator = np.random.default_rng(seed), case.estimator
    X = rng.normal(size=(N_ROWS, n_features))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=N_ROWS)
    if kind_of(case) is FixedThresholdClassifier:
        n_classes = 2
    if is_classifier(estimator):
        y = y.argsort().argsort() * n_classes // N_ROWS
    if issubclass(kind_of(case), CountVectorizer):
        X = [" ".join(f"w{word}" for word in rng.geometric(0.1, 8) + label) for label in y]
    elif form == "frame":
        X = pd.DataFrame(X).add_prefix("x")
    elif form != "plain":
        X = X.round()
        if form == "missing" and get_tags(estimator).input_tags.allow_nan:
            X[rng.random(X.shape) < 0.15] = np.nan
        if form == "sparse":
            X = sparse.csr_matrix(X)
    name = "model__sample_weight" if isinstance(estimator, Pipeline) else "sample_weight"
    rows = Rows(X, y, {name: rng.uniform(0.2, 3, N_ROWS)} if weighted else {})
    return TrainTest(rows.take(np.arange(N_TRAIN)), rows.take(np.arange(N_TRAIN, N_ROWS)))


def fit_shared(estimator, grid, sides, exact=True):
    candidates = plan_sharing(list_candidates(estimator, grid), sides.train)
    return fit_candidates(candidates, sides, exact=exact)


def fit_separately(estimator, params, sides):
    train = sides.train.copy()
    alone = clone(estimator).set_params(**clone(params, safe=False))
    return alone.fit(train.X, train.y, **train.fit_params)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return type(error)


def public_state(value):
    """Reduce a fitted model to its parameters and fitted attributes, and those of its parts."""
    if isinstance(value, Pipeline):
        return public_state(value.steps)
    if hasattr(value, "get_params"):
        fitted = {name for name in vars(value) if name.endswith("_") and name[0] != "_"}
        derived = {
            "feature_importances_",
            "estimators_samples_",
            "idf_",
            "n_iter_",
            "n_estimators_",
        }
        state = {name: outcome(getattr, value, name) for name in fitted | derived}
        return public_state(value.get_params(deep=False) | state)
    if isinstance(value, dict):
        return {name: public_state(item) for name, item in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == "O":
        return [public_state(item) for item in value]
    if hasattr(value, "children_left"):
        return [value.children_left, value.feature, value.threshold, value.value, value.max_depth]
    if sparse.issparse(value):
        return value.toarray()
    return value if isinstance(value, np.ndarray | np.number | int | float | str) else type(value)


def assert_as_if_separate(estimator, grid, sides):
    X, seen = sides.test.X, []
    for candidate, fitted in fit_shared(estimator, grid, sides):
        seen.append(candidate.index)
        try:
            alone = fit_separately(estimator, candidate.params, sides)
        except Exception as error:
            assert isinstance(fitted, Exception), candidate.name
            assert describe(fitted)[:12] == describe(error)[:12]  # noqa: PT017
            continue
        assert not isinstance(fitted, Exception), f"{candidate.name}: {fitted}"
        methods = [method for method in METHODS if hasattr(alone, method)]
        scored = [outcome(fitted.respond, method) for method in methods]
        kept = pickle.loads(pickle.dumps(fitted.get_model()))
        for method, response in zip(methods, scored, strict=True):
            expected = outcome(getattr(alone, method), X)
            np.testing.assert_equal(response, expected, err_msg=candidate.name)
            np.testing.assert_equal(outcome(getattr(kept, method), X), expected)
        np.testing.assert_equal(public_state(kept), public_state(alone), err_msg=candidate.name)
        assert not fitted.fallback or any(isinstance(response, type) for response in scored)
    assert sorted(seen) == list(range(len(list_candidates(estimator, grid))))


@contextmanager
def counting(kind):
    """Count a class's fits."""
    if issubclass(kind, CountVectorizer):
        kind, name = CountVectorizer, "fit_transform"
    else:
        name = "fit"
    calls, original = [], getattr(kind, name)

    def counted(self, *args, **params):
        calls.append(self)
        return original(self, *args, **params)

    with patch.object(kind, name, counted):
        yield calls


def test_every_rule_has_a_case():
    tested = {f"{k.__module__.partition('.')[0]}.{k.__name__}" for k in map(kind_of, CASES)}
    assert tested == RULES.keys() | STEP_RULES.keys()


@each_case
def test_fits_are_saved(case):
    with counting(kind_of(case)) as calls:
        for _, fitted in fit_shared(case.estimator, case.grid, make_sides(case)):
            fitted.respond("predict")
            assert not fitted.fallback
    assert len(calls) == case.fits


@each_case
def test_the_grid_that_saves_them_on_tied_rows(case):
    assert_as_if_separate(case.estimator, case.grid, make_sides(case, form="tied", n_classes=3))


@st.composite
def grids(draw, case):
    """Draw up to 12 candidates: a few values on some axes, and one value on some others."""
    axes = {
        name: case.grid.get(name, []) + case.more.get(name, []) for name in case.grid | case.more
    }
    grid, room = {}, 12
    for name in [*draw(st.permutations(list(case.grid))), *sorted(axes.keys() - case.grid)]:
        if name in case.grid or draw(st.integers(0, 3)) == 3:
            size = min(room, draw(st.integers(2, 4) if name in case.grid else st.integers(1, 2)))
            grid[name] = draw(st.permutations(axes[name]))[:size]
            room //= len(grid[name])
    return grid


@each_case
@settings(max_examples=5)
@given(
    st.data(),
    st.integers(0, 1000),
    st.sampled_from(["plain", "tied", "missing", "sparse", "frame"]),
    st.integers(2, 4),
    st.sampled_from([5, 5, 17]),
    st.booleans(),
)
def test_as_if_fitted_separately(case, data, seed, form, n_classes, n_features, weighted):
    sides = make_sides(case, seed, form, n_classes, n_features, weighted)
    assert_as_if_separate(case.estimator, data.draw(grids(case)), sides)


@pytest.mark.parametrize("form", ["plain", "tied", "frame"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_support_vector_votes_by_matrix_products(monkeypatch, form, n_classes):
    monkeypatch.setattr("sklearn_ddwub._search.sharing.svm._FEWEST_CELLS_TO_MULTIPLY", 0)
    case = Case(svm.SVC(max_iter=2000), {"kernel": ["linear", "rbf", "poly", "sigmoid"]}, 4, {})
    sides = make_sides(case, 0, form, n_classes, n_features=3)
    assert_as_if_separate(
        case.estimator, case.grid | {"gamma": ["scale", 50], "C": [0.01, 9]}, sides
    )

    asked, predict = [], svm.SVC.predict
    monkeypatch.setattr(svm.SVC, "predict", lambda m, X: asked.append(len(X)) or predict(m, X))
    for _, fitted in fit_shared(case.estimator, case.grid, make_sides(case, n_classes=n_classes)):
        fitted.respond("predict")
    assert asked == [1] * 4


def test_rows_on_the_boundary_are_left_to_libsvm(monkeypatch):
    monkeypatch.setattr("sklearn_ddwub._search.sharing.svm._FEWEST_CELLS_TO_MULTIPLY", 0)
    rng = np.random.default_rng(0)
    middle = np.c_[np.full(200, 0.3), rng.normal(size=(200, 2))]
    train = Rows(np.array([[0.1, 0.7, 0.2], [0.5, 0.7, 0.2]]), np.array([0, 1]))
    sides = TrainTest(train, Rows(middle, rng.integers(2, size=200)))
    assert_as_if_separate(svm.SVC(), {"kernel": ["linear", "rbf"]}, sides)


def test_a_split_that_was_tried_in_vain_counts_as_reached():
    """Equal rows with different labels leave an impure leaf, after drawing random numbers."""
    estimator = tree.DecisionTreeClassifier(max_features=1, random_state=0)
    for seed in range(12):
        rng = np.random.default_rng(seed)
        rows = Rows(rng.integers(2, size=(40, 4)).astype(float), rng.integers(2, size=40))
        grid = {"max_depth": [None, 4], "min_samples_split": [2, 3]}
        assert_as_if_separate(estimator, grid, TrainTest(rows, rows))


def test_a_forest_grows_again_only_the_trees_that_a_limit_stopped():
    forest = ensemble.RandomForestClassifier(20, random_state=0)
    sides = make_sides(Case(forest, {}, 0, {}))
    depths = [each.get_depth() for each in fit_separately(forest, {}, sides)]
    limit = int(np.median(depths))
    stopped = sum(depth > limit for depth in depths[1:])
    assert 0 < stopped < 19
    assert_as_if_separate(forest, {"max_depth": [None, limit]}, sides)
    with counting(tree.DecisionTreeClassifier) as calls:
        list(fit_shared(forest, {"max_depth": [None, limit]}, sides))
    assert len(calls) == 20 + 1 + stopped  # each fit checks itself on its first tree


def test_lightgbm_rounds_that_add_no_tree():
    model = LGBMRegressor(colsample_bytree=0.2, min_split_gain=8, min_child_samples=3, verbose=-1)
    sides = make_sides(Case(model.set_params(n_jobs=1), {}, 0, {}))
    assert 3 < fit_separately(model, {"n_estimators": 20}, sides).n_estimators_ < 20
    assert_as_if_separate(model, {"n_estimators": [3, 6, 20]}, sides)
