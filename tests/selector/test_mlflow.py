"""Under autologging, a search is one MLflow run, and that run is about the winner."""

import subprocess
import sys
from io import StringIO

import mlflow
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from lightgbm import LGBMClassifier
from sklearn import metrics, model_selection  # autologging replaces their functions
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.semi_supervised import SelfTrainingClassifier
from xgboost import XGBClassifier

from sklearn_ddwub import Certificate, DDWUBSelector, NotCertifiedWarning

GRID = {"C": [1e-9, 1]}
QUICK = {"log_models": False, "log_datasets": False, "silent": True}


def selector(**options):
    return DDWUBSelector(LogisticRegression(), GRID, **options)


@pytest.fixture(autouse=True)
def store(tmp_path):
    mlflow.set_tracking_uri((tmp_path / "runs").as_uri())
    mlflow.sklearn.autolog(**QUICK)
    yield
    for flavor in (mlflow.sklearn, mlflow.xgboost, mlflow.lightgbm):
        flavor.autolog(disable=True)
    assert mlflow.active_run() is None


def runs():
    return mlflow.search_runs(output_format="list")


def artifact(run, name):
    return mlflow.artifacts.load_text(f"{run.info.artifact_uri}/{name}")


def assert_records(run, search):
    best = {name: value for name, value in run.data.params.items() if name.startswith("best_")}
    assert best == {f"best_{name}": str(value) for name, value in search.best_params_.items()}
    assert not search.best_params_.keys() & run.data.params.keys()
    assert run.data.metrics["best_cv_score"] == search.best_score_
    assert run.data.metrics["risk_upper_bound"] == search.risk_upper_bound_
    stored = Certificate.from_json(artifact(run, "certificate.json"))
    assert stored.verify().risk_upper_bound == search.risk_upper_bound_
    table = pd.read_csv(StringIO(artifact(run, "cv_results.csv")))
    np.testing.assert_allclose(table["mean_test_score"], search.cv_results_["mean_test_score"])
    assert run.info.status == "FINISHED"


@pytest.mark.parametrize(
    ("backend", "n_jobs"), [("loky", None), ("loky", 2), ("threading", 2)], ids=str
)
def test_search_is_one_run_with_the_winner(classification, backend, n_jobs):
    with parallel_config(backend):
        search = selector(scoring="f1", cv=3, n_jobs=n_jobs).fit(*classification)
    (run,) = runs()
    assert_records(run, search)
    assert run.data.metrics["score_lower_bound"] == search.score_lower_bound_
    assert (run.data.tags["estimator_name"], run.data.params["cv"]) == ("DDWUBSelector", "3")
    mlflow.sklearn.autolog(disable=True)
    assert search.certificate_ == selector(scoring="f1", cv=3).fit(*classification).certificate_


def test_active_run_is_used_and_left_open_for_later_scores(classification):
    X_new, y_new = classification
    with mlflow.start_run():
        search = selector().fit(*classification)
        later = metrics.accuracy_score(y_new, search.predict(X_new))
        assert mlflow.active_run()
    (run,) = runs()
    assert_records(run, search)
    assert [v for k, v in run.data.metrics.items() if k.startswith("accuracy_score")] == [later]


@pytest.mark.parametrize("model", [XGBClassifier(), LGBMClassifier(verbose=-1)], ids=["xgb", "lgb"])
def test_boosting_candidates_start_no_runs(classification, model):
    mlflow.xgboost.autolog(**QUICK)
    mlflow.lightgbm.autolog(**QUICK)
    search = DDWUBSelector(model, {"n_estimators": [1, 5]}).fit(*classification)
    (run,) = runs()
    assert_records(run, search)
    assert run.data.metrics.keys() == {"best_cv_score", "risk_upper_bound", "score_lower_bound"}


@pytest.mark.parametrize(
    ("flavor", "model"),
    [(mlflow.xgboost, XGBClassifier()), (mlflow.lightgbm, LGBMClassifier(verbose=-1))],
    ids=["xgb", "lgb"],
)
def test_a_boosters_own_autologging_gets_the_winner(classification, monkeypatch, flavor, model):
    monkeypatch.setattr(mlflow.models, "infer_pip_requirements", lambda *_, **__: ["scikit-learn"])
    mlflow.sklearn.autolog(disable=True)
    flavor.autolog(silent=True)
    X, y = classification
    selector().fit(X, y)
    assert not runs()
    search = DDWUBSelector(model, {"n_estimators": [5, 1, 9]}, refit=lambda results: 0).fit(X, y)
    (run,) = runs()
    assert run.data.params["best_n_estimators"] == "5"
    assert run.data.metrics["risk_upper_bound"] == search.risk_upper_bound_
    logged = {m.name: m.model_uri for m in mlflow.search_logged_models(output_format="list")}
    best = mlflow.sklearn.load_model(logged["best_estimator"])
    np.testing.assert_array_equal(best.predict_proba(X), search.predict_proba(X))


def test_models_and_data_set_are_logged_if_asked_for(classification, monkeypatch):
    # Finding the requirements takes a new process for each model.
    monkeypatch.setattr(mlflow.models, "infer_pip_requirements", lambda *_, **__: ["scikit-learn"])
    mlflow.sklearn.autolog(silent=True, extra_tags={"team": "risk"})
    X, y = classification
    search = selector().fit(X, y)
    (run,) = runs()
    assert (run.data.tags["team"], len(run.inputs.dataset_inputs)) == ("risk", 1)
    logged = {m.name: m.model_uri for m in mlflow.search_logged_models(output_format="list")}
    assert mlflow.sklearn.load_model(logged["model"]).certificate_ == search.certificate_
    best = mlflow.sklearn.load_model(logged["best_estimator"])
    np.testing.assert_array_equal(best.coef_, search.best_estimator_.coef_)
    assert mlflow.models.get_model_info(logged["model"]).signature


def test_last_step_of_a_pipeline_logs_to_the_pipelines_run(classification):
    pipeline = make_pipeline(Normalizer(), selector()).fit(*classification)
    (run,) = runs()
    assert run.data.tags["estimator_name"] == "Pipeline"
    assert_records(run, pipeline[-1])


@pytest.mark.parametrize(
    ("wrapped", "cause"),
    [
        (make_pipeline(SelectKBest(k=3), selector()), "SelectKBest"),
        (SelfTrainingClassifier(selector()), "SelfTrainingClassifier"),
    ],
)
@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
def test_leaks_further_up_the_call_stack_are_still_seen(classification, wrapped, cause):
    with pytest.warns(NotCertifiedWarning, match=cause):
        wrapped.fit(*classification)
    (run,) = runs()
    assert "risk_upper_bound" not in run.data.metrics


def test_bound_is_not_logged_for_a_model_that_it_is_not_about(classification):
    model_selection.cross_val_score(selector(), *classification, cv=2)
    assert not runs()
    GridSearchCV(selector(), {"delta": [0.1]}, cv=2).fit(*classification)
    assert not any("risk_upper_bound" in run.data.metrics for run in runs())


def test_selector_inside_a_selector_is_not_logged(classification):
    search = DDWUBSelector(selector(), {"estimator__tol": [0.1, 0.2]}).fit(*classification)
    (run,) = runs()
    assert_records(run, search)


def test_run_without_a_certificate_says_why(classification):
    selector(holdout=None).fit(*classification)
    (run,) = runs()
    assert (run.data.params["best_C"], set(run.data.metrics)) == ("1", {"best_cv_score"})
    assert "holdout=None" in run.data.tags["certificate"]


def test_exclusive_autologging_leaves_the_users_run_alone(classification):
    mlflow.sklearn.autolog(exclusive=True, **QUICK)
    with mlflow.start_run():
        selector().fit(*classification)
    (run,) = runs()
    assert not run.data.params


def test_failed_search_ends_its_run_and_autologging_goes_on(classification):
    with pytest.raises(ValueError, match="holdout"):
        selector(holdout=-1).fit(*classification)
    LogisticRegression().fit(*classification)
    assert sorted(run.info.status for run in runs()) == ["FAILED", "FINISHED"]


def test_run_never_pairs_one_searchs_winner_with_anothers_bound(classification, fallbacks):
    with mlflow.start_run():
        first = selector().fit(*classification)
        second = DDWUBSelector(LogisticRegression(), {"C": [1e-9]}).fit(*classification)
    assert second.risk_upper_bound_ != first.risk_upper_bound_
    assert_records(*runs(), first)
    assert any("Could not log the results" in message for message in fallbacks)
    fallbacks.clear()


@pytest.mark.parametrize("broken", ["start_run", "log_text"])
def test_logging_failure_does_not_lose_the_search(classification, monkeypatch, fallbacks, broken):
    def fail(*args, **kwargs):
        raise OSError("the disk is full")

    monkeypatch.setattr(mlflow, broken, fail)
    assert selector().fit(*classification).best_params_ == {"C": 1}
    assert "the disk is full" in fallbacks.pop()


def test_mlflow_is_not_imported():
    program = (
        "import sys, sklearn_ddwub, sklearn.dummy as d;"
        "sklearn_ddwub.DDWUBSelector(d.DummyClassifier()).fit([[i] for i in range(8)], [0, 1] * 4);"
        "assert 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
