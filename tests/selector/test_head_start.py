"""A search of scikit-learn's estimators starts in the calling process, and changes no result."""

import os
import threading
import time

import pytest
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._search import parallel

from .models import Column, assert_same_results

GRID = {"svc__C": [0.1, 1, 10, 100], "pca__n_components": [2, 4]}


class OwnSVC(SVC):
    pass


@pytest.fixture
def fits_here(monkeypatch):
    """List the SVMs fitted in this process. Workers do not see the patch."""
    fitted, fit = [], SVC.fit

    def noted(self, X, y):
        fitted.append(self)
        return fit(self, X, y)

    monkeypatch.setattr(SVC, "fit", noted)
    return fitted


def head_start(monkeypatch, seconds):
    for name in ("_HEAD_START_IF_COLD", "_HEAD_START_IF_WARM"):
        monkeypatch.setattr(parallel, name, seconds)


def test_short_search_calls_in_no_worker(classification, monkeypatch, fits_here):
    head_start(monkeypatch, 600)
    monkeypatch.setattr(parallel, "_run_in_worker", None)
    DDWUBSelector(make_pipeline(PCA(), SVC()), GRID, n_jobs=2).fit(*classification)
    assert len(fits_here) == 8


@pytest.mark.parametrize(
    "arguments",
    [
        {"estimator": OwnSVC()},
        {"estimator": [SVC(), Column()]},
        {"estimator": make_pipeline(FunctionTransformer(lambda X: X), SVC())},
        {"estimator": SVC(), "param_grid": {"kernel": ["rbf", lambda X, Y: X @ Y.T]}},
        {"estimator": SVC(), "scoring": lambda model, X, y: os.getpid()},
    ],
)
def test_other_code_never_runs_here(classification, monkeypatch, fits_here, arguments):
    head_start(monkeypatch, 600)
    DDWUBSelector(**arguments, n_jobs=2).fit(*classification)
    assert not fits_here


@pytest.fixture
def slow_first_fit(monkeypatch, fits_here):
    """Keep this process in its first fit until the workers have been handed the rest."""
    loops, start, fit = [], parallel._Loop.start, SVC.fit
    monkeypatch.setattr(parallel._Loop, "start", lambda self: loops.append(self) or start(self))

    def waiting(self, X, y):
        deadline = time.monotonic() + 120
        while not loops and time.monotonic() < deadline:
            time.sleep(0.01)
        if self.C < 0:  # joblib's own thread trips if it is stopped just as tasks arrive
            time.sleep(0.5)
        return fit(self, X, y)

    monkeypatch.setattr(SVC, "fit", waiting)
    head_start(monkeypatch, 0.01)
    return loops


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("options", [{}, {"refit": lambda results: 5}, {"cv": 2, "holdout": None}])
def test_workers_take_over_during_a_long_fit(
    classification, monkeypatch, fits_here, slow_first_fit, options, running
):
    monkeypatch.setattr(parallel.Workers, "last_used", time.monotonic() - 1e6 * (not running))
    X, y = classification
    search = DDWUBSelector(make_pipeline(PCA(), SVC()), GRID, n_jobs=2, **options)
    with config_context(transform_output="pandas"):
        results, predicted = search.fit(X, y).cv_results_, search.decision_function(X)
        assert len(fits_here) == 1 + ("holdout" in options)  # and the refit
        assert hasattr(search.best_estimator_[-1], "feature_names_in_")
        assert_same_results(results, search.set_params(n_jobs=1).fit(X, y).cv_results_)
        assert predicted == pytest.approx(search.decision_function(X))


@pytest.mark.filterwarnings("error:A generator produced by joblib")
def test_error_here_stops_the_workers_too(classification, slow_first_fit):
    search = DDWUBSelector(SVC(), {"C": [-1, 1, 2, 3]}, n_jobs=2, error_score="raise")
    with pytest.raises(ValueError, match="'C' parameter"):
        search.fit(*classification)
    assert slow_first_fit[0]._finished.gi_frame is None


@pytest.mark.parametrize("seconds", [0, 0.003, 0.01, 0.03])
def test_every_candidate_is_evaluated_once_whenever_the_workers_join(
    classification, monkeypatch, seconds
):
    forest = RandomForestClassifier(random_state=0)
    candidates = [
        (make_pipeline(StandardScaler(), PCA(), SVC()), GRID),
        (forest, {"n_estimators": [2, 4], "criterion": ["gini", "entropy"]}),
    ]
    expected = DDWUBSelector(candidates, cv=2).fit(*classification)
    head_start(monkeypatch, seconds)
    search = DDWUBSelector(candidates, cv=2, n_jobs=2).fit(*classification)
    assert_same_results(search.cv_results_, expected.cv_results_)
    assert search.bounds_ == expected.bounds_


@pytest.mark.parametrize(("random_state", "is_divided"), [(0, True), (None, False)])
def test_running_workers_divide_a_group_that_takes_several_fits(
    classification, monkeypatch, random_state, is_divided
):
    head_start(monkeypatch, 600)
    monkeypatch.setattr(parallel.Workers, "last_used", time.monotonic())
    loops, start = [], parallel._Loop.start
    monkeypatch.setattr(parallel._Loop, "start", lambda self: loops.append(self) or start(self))
    forest = RandomForestClassifier(5, random_state=random_state)
    DDWUBSelector(forest, {"max_depth": [1, 2, 3]}, n_jobs=2).fit(*classification)
    assert bool(loops) == is_divided


def test_models_never_get_the_polars_frame_that_is_pickled_for_workers(classification):
    pl = pytest.importorskip("polars")
    X, y = pl.DataFrame(classification[0]), classification[1]
    held_out, seen = X[150:], []

    def scorer(model, X, y):
        seen.append(X)
        return model.score(X, y)

    DDWUBSelector(SVC(), scoring=scorer).fit(
        X[:150], y[:150], X_holdout=held_out, y_holdout=y[150:]
    )
    assert seen
    assert all(frame is not held_out and frame.equals(held_out) for frame in seen)


def test_workers_are_not_started_for_the_last_of_the_work(classification, monkeypatch):
    head_start(monkeypatch, 0)
    monkeypatch.setattr(parallel.Workers, "last_used", -float("inf"))
    monkeypatch.setattr(parallel, "_SECONDS_TO_START", 600)
    monkeypatch.setattr(parallel, "_LONGEST_HEAD_START", 600)
    started, timers, fit = [], [], SVC.fit
    monkeypatch.setattr(parallel._Loop, "start_workers", lambda self: started.append(self))
    start_timer = threading.Timer.start
    monkeypatch.setattr(threading.Timer, "start", lambda self: timers.append(self))

    def deadline_passes_in_the_last_fit(self, X, y):
        if self.C == 3:
            start_timer(timers[0])
            time.sleep(0.2)
        return fit(self, X, y)

    monkeypatch.setattr(SVC, "fit", deadline_passes_in_the_last_fit)
    DDWUBSelector(SVC(), {"C": [1, 2, 3]}, n_jobs=2).fit(*classification)
    timers[0].join()
    assert not started
