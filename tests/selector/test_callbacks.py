"""scikit-learn's callbacks see every fit, no held-out row, and cannot change what is certified."""

from collections import Counter

import numpy as np
import pytest
import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_ddwub import DDWUBSelector, NotCertifiedWarning

callback = pytest.importorskip("sklearn.callback")
# Protocols in 1.9, and base classes from 1.10.
HAS_BASES = hasattr(callback, "AutoPropagatedCallbackMixin")
BASES = (callback.FitCallback,) if HAS_BASES else ()
PROPAGATED = (callback.AutoPropagatedCallbackMixin,) if HAS_BASES else ()


class Recorder(*BASES):
    def __init__(self):
        self.events, self.rows, self.estimators = [], set(), []

    def setup(self, estimator, context):
        self.events.append(("setup", context.task_name))

    def teardown(self, estimator, context):
        self.events.append(("teardown", context.task_name))

    def on_fit_task_begin(self, estimator, context, *, X=None):
        self.events.append(("begin", context.task_name, context.task_id))
        self.rows.update(() if X is None else X[:, 0])
        self.estimators.append(estimator)

    def on_fit_task_end(self, estimator, context, *, X=None):
        self.events.append(("end", context.task_name, context.task_id))
        self.rows.update(() if X is None else X[:, 0])


class PropagatedRecorder(*PROPAGATED, Recorder):
    max_propagation_depth = None


class Meddler(PropagatedRecorder):
    """Spoils every model that it can reach, and the rows that it is shown."""

    def on_fit_task_begin(self, estimator, context, *, X=None):
        self.estimators.append(estimator)
        if X is not None and isinstance(estimator, DDWUBSelector):
            X[:] = 0

    def teardown(self, estimator, context):
        for model in [*self.estimators, estimator.best_estimator_]:
            if hasattr(model, "coef_"):
                model.coef_ *= -1
        estimator.best_params_ = None


def selector(**options):
    return DDWUBSelector(LogisticRegression(), {"C": [1e-3, 1]}, **options)


def test_without_a_holdout_the_tasks_are_grid_searchs(classification):
    ours, peers = Recorder(), Recorder()
    selector(holdout=None, cv=3).set_callbacks(ours).fit(*classification)
    peer = GridSearchCV(LogisticRegression(), {"C": [1e-3, 1]}, cv=3)
    peer.set_callbacks(peers).fit(*classification)
    assert Counter(ours.events) == Counter(peers.events)


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"cv": 3, "race": True}], ids=str)
def test_hooks_see_only_training_rows_and_change_no_number(classification, options):
    X, y = classification
    recorder = PropagatedRecorder()
    search = selector(**options).set_callbacks(recorder).fit(X, y)
    assert recorder.rows == set(X[search.train_indices_, 0])
    assert any(isinstance(each, LogisticRegression) for each in recorder.estimators)
    assert search.risk_upper_bound_ == selector(**options).fit(X, y).risk_upper_bound_
    assert "PropagatedRecorder" in search.certificate_.to_markdown()


def test_callback_on_a_step_sees_fits_that_would_be_shared(classification):
    recorder = Recorder()
    pipeline = make_pipeline(StandardScaler().set_callbacks(recorder), LogisticRegression())
    search = DDWUBSelector(pipeline, {"logisticregression__C": [0.1, 1, 10]}).fit(*classification)
    assert recorder.events.count(("setup", "fit")) == 3
    assert "Recorder" in search.certificate_.to_markdown()


def test_callback_cannot_change_the_certified_model(classification):
    X, y = classification
    plain, search = selector().fit(X, y), selector().set_callbacks(Meddler()).fit(X.copy(), y)
    np.testing.assert_array_equal(search.best_estimator_.coef_, plain.best_estimator_.coef_)
    assert search.best_params_ == plain.best_params_


@pytest.mark.parametrize("owner", ["selector", "estimator", "baseline"])
def test_callback_that_holds_held_out_rows_gets_no_certificate(classification, owner):
    X, y = classification
    stopper = Recorder()
    search = selector(baseline=LogisticRegression() if owner == "baseline" else None)
    getattr(search, owner, search).set_callbacks(stopper)
    stopper.validation = X[150:], y[150:]
    assert search.fit(X[:150], y[:150]).certificate_
    with pytest.warns(NotCertifiedWarning, match=r"A callback \(Recorder\) holds"):
        search.fit(X[:150], y[:150], X_holdout=X[150:], y_holdout=y[150:])


@pytest.mark.skipif(not HAS_BASES, reason="callbacks request metadata from scikit-learn 1.10")
def test_held_out_rows_routed_to_a_callback_get_no_certificate(classification):
    class Stopper(Recorder):
        def on_fit_task_end(self, estimator, context, *, X_val=None):
            self.events.append(X_val is not None)

    X, y = classification
    with sklearn.config_context(enable_metadata_routing=True):
        stopper = Stopper().set_on_fit_task_end_request(X_val=True)
        with pytest.warns(NotCertifiedWarning, match="A callback"):
            selector().set_callbacks(stopper).fit(X, y, X_val=X[:100])
    assert True in stopper.events


def test_scikit_learns_monitor_works_in_workers_and_needs_no_remark(classification):
    monitor = callback.ScoringMonitor(**{"scoring_train" if HAS_BASES else "scoring": "accuracy"})
    model = LogisticRegression().set_callbacks(monitor)
    search = DDWUBSelector(model, {"C": [1e-3, 1]}, n_jobs=2).fit(*classification)
    assert monitor.get_logs()
    assert search.certificate_ == selector().fit(*classification).certificate_


def test_cache_is_not_used_when_a_callback_may_change_a_fit(classification, tmp_path):
    selector(memory=tmp_path).fit(*classification)
    recorder = Recorder()
    with pytest.warns(UserWarning, match="`memory` is not used"):
        selector(memory=tmp_path).set_callbacks(recorder).fit(*classification)
    assert ("end", "candidate-split-evaluation", 1) in recorder.events


def test_frozen_candidates_are_tasks_too(classification):
    X, y = classification
    recorder, model = Recorder(), LogisticRegression().fit(X[:100], y[:100])
    search = DDWUBSelector([FrozenEstimator(model)]).set_callbacks(recorder).fit(X[100:], y[100:])
    assert search.best_estimator_.estimator is model
    assert ("end", "candidate-split-evaluation", 0) in recorder.events
    assert not recorder.rows


def test_callbacks_are_torn_down_once_when_the_search_fails(classification):
    recorder = Recorder()
    with pytest.raises(ValueError, match="fail"):
        DDWUBSelector(LogisticRegression(), {"C": [-1]}).set_callbacks(recorder).fit(
            *classification
        )
    assert recorder.events.count(("teardown", "fit")) == 1
