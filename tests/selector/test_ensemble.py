"""``ensemble=True``: which blend is chosen, and that it is the model that is certified."""

import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta, norm
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.datasets import make_classification, make_friedman1
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, RidgeClassifier
from sklearn.metrics import f1_score, make_scorer, roc_auc_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_ddwub import Certificate, DDWUBSelector, SealedHoldout
from sklearn_ddwub._fit import ensemble
from sklearn_ddwub.exceptions import NotCertifiedWarning
from sklearn_ddwub.losses import AbsoluteError

from .test_kept_model import all_that_shows

CLASSIFIERS = [
    (LogisticRegression(), {"C": [0.1, 1]}),
    (DecisionTreeClassifier(random_state=0), {"max_depth": [2, 4, 6]}),
    GaussianNB(),
]
REGRESSORS = [
    Ridge(),
    (DecisionTreeRegressor(random_state=0), {"max_depth": [3, 6]}),
    KNeighborsRegressor(),
]
X, y = make_classification(400, n_features=8, n_informative=5, flip_y=0.05, random_state=1)
X_reg, y_reg = make_friedman1(300, n_features=6, noise=1, random_state=0)


def blend(candidates=CLASSIFIERS, **options):
    defaults = {"cv": 3, "ensemble": True, "scoring": "neg_brier_score"}
    return DDWUBSelector(candidates, **defaults | options)


def built(params):
    own = {name: value for name, value in params.items() if name != "estimator"}
    return clone(params["estimator"]).set_params(**own)


def members(search):
    results = search.cv_results_
    order = [int(name.split("_")[1]) for name, _ in search.best_estimator_.estimators]
    assert sorted(order) == np.flatnonzero(results["weight"]).tolist()
    return [built(results["params"][index]) for index in order], results["weight"][order]


class Reader(ClassifierMixin, BaseEstimator):
    """Reads its probability off one feature. It fails on more rows than it `can_take`."""

    def __init__(self, column=0, slope=1.0, can_take=np.inf, can_predict=np.inf):
        self.column = column
        self.slope = slope
        self.can_take = can_take
        self.can_predict = can_predict

    def fit(self, X, y):
        if len(X) > self.can_take:
            raise RuntimeError("too many rows to fit")
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        if len(X) > self.can_predict:
            raise RuntimeError("too many rows to predict")
        positive = np.clip(0.5 + 0.2 * self.slope * X[:, self.column], 0, 1)
        return np.c_[1 - positive, positive]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def signals(seed, n_rows, n_columns=4, strength=0.5):
    """Each feature is plus or minus `strength` by the class, with noise of its own."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n_rows)
    return strength * (2 * labels[:, None] - 1) + rng.normal(size=(n_rows, n_columns)), labels


def by_brute_force(predictions, truth):
    chosen = []
    for _ in range(20):
        errors = [((np.mean([*chosen, each], axis=0) - truth) ** 2).sum() for each in predictions]
        chosen.append(predictions[np.argmin(errors)])
    return [sum(each is one for one in chosen) for each in predictions]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 6))
def test_selection_on_the_gram_matrix_is_the_greedy_one(seed, n_candidates):
    residuals = np.random.default_rng(seed).normal(0.3, size=(n_candidates, 12))
    counts = ensemble.forward_selection(residuals @ residuals.T)
    assert counts.tolist() == by_brute_force(list(residuals), 0)


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_weights_are_those_of_scikit_learns_out_of_fold_predictions(task):
    if task == "classes":
        features, target = make_classification(400, n_informative=6, n_classes=3, random_state=0)
        search, method = blend(scoring="neg_log_loss"), "predict_proba"
    else:
        features, target, search, method = X_reg, y_reg, blend(REGRESSORS, scoring="r2"), "predict"
    search.set_params(cv=KFold(3, shuffle=True, random_state=0)).fit(features, target)
    features, target = features[search.train_indices_], target[search.train_indices_]
    predictions = [
        cross_val_predict(built(params), features, target, cv=search.cv, method=method)
        for params in search.cv_results_["params"]
    ]
    counts = by_brute_force(predictions, np.eye(3)[target] if task == "classes" else target)
    assert (search.cv_results_["weight"] * 20).round().tolist() == counts
    assert np.count_nonzero(counts) > 1
    assert counts[search.best_index_] == max(counts)
    assert search.best_score_ == search.cv_results_["mean_test_score"][search.best_index_]
    assert search.best_params_ == search.cv_results_["params"][search.best_index_]


@pytest.mark.parametrize("holdout", [0.25, None])
@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_kept_model_is_the_voting_estimator_that_a_separate_fit_gives(task, holdout):
    if task == "classes":
        forests = RandomForestClassifier(random_state=0), {"n_estimators": [3, 6]}
        search, features, target = blend([*CLASSIFIERS, forests]), X, y
    else:
        boosters = GradientBoostingRegressor(learning_rate=0.5, random_state=0)
        search = blend([*REGRESSORS, (boosters, {"n_estimators": [5, 9]})], scoring=None)
        features, target = X_reg, y_reg
    features = pd.DataFrame(features).add_prefix("x")
    kept = search.set_params(holdout=holdout).fit(features, target).best_estimator_
    assert type(kept) is (VotingClassifier if task == "classes" else VotingRegressor)
    models, weights = members(search)
    named = [(name, model) for (name, _), model in zip(kept.estimators, models, strict=True)]
    options = {"voting": "soft"} if is_classifier(kept) else {}
    train = search.train_indices_
    assert len(train) == len(target) * (0.75 if holdout else 1)
    alone = type(kept)(named, weights=weights.tolist(), **options)
    expected = all_that_shows(alone.fit(features.iloc[train], target[train]), features)
    np.testing.assert_equal(all_that_shows(kept, features), expected)
    again = clone(kept).fit(features.iloc[train], target[train])
    for model in (again, pickle.loads(pickle.dumps(search)).best_estimator_):
        np.testing.assert_array_equal(model.predict(features), alone.predict(features))
    other = clone(kept).fit(features[:50], target[:50])
    assert (other.predict(features) != kept.predict(features)).any()
    assert list(search.feature_names_in_) == list(features)


def test_blend_is_certified_with_all_of_delta_and_its_members_are_named():
    features, target = signals(0, 800)
    search = blend(Reader(), param_grid={"column": range(4)}, scoring=None).fit(features, target)
    rows, certificate = search.holdout_indices_, search.certificate_
    wrong = np.count_nonzero(search.predict(features[rows]) != target[rows])
    assert search.empirical_risk_ == wrong / 200
    assert search.risk_upper_bound_ <= beta.ppf(0.95, wrong + 1, 200 - wrong) + 1e-9
    assert certificate.evidence.n_finalists == 1
    assert (certificate.best_name, certificate.n_candidates) == ("a blend of 4 models", 4)
    loaded = Certificate.from_json(certificate.to_json())
    loaded.verify(model=search.best_estimator_, X=features[rows], y=target[rows])
    for column, weight in enumerate(search.cv_results_["weight"]):
        assert f"{weight:.0%} Reader(column={column})" in " ".join(str(loaded).split())


def test_unseeded_members_are_kept_as_they_were_measured():
    trees = DecisionTreeClassifier(splitter="random"), {"max_depth": [3, 4, 5, 6]}
    search = blend([trees], scoring="roc_auc").fit(X, y)
    rows = search.holdout_indices_
    auc = roc_auc_score(y[rows], search.predict_proba(X[rows])[:, 1])
    assert 1 - search.empirical_risk_ == pytest.approx(auc, abs=1e-12)


def test_string_labels_with_class_weights_by_name_and_weights_into_a_pipeline():
    labels, weights = np.array(["no", "yes"])[y], np.random.default_rng(0).uniform(0.2, 2, len(y))
    models = [LogisticRegression(), DecisionTreeClassifier(max_depth=4, random_state=0)]
    pipelines = [
        Pipeline([("scale", StandardScaler()), ("model", m.set_params(class_weight={"yes": 2}))])
        for m in models
    ]
    search = blend(pipelines, scoring="roc_auc").fit(X, labels, model__sample_weight=weights)
    train, (models, shares) = search.train_indices_, members(search)
    expected = sum(
        share * m.fit(X[train], labels[train], model__sample_weight=weights[train]).predict_proba(X)
        for m, share in zip(models, shares, strict=True)
    )
    np.testing.assert_allclose(search.predict_proba(X), expected)
    np.testing.assert_array_equal(search.predict(X), np.array(["no", "yes"])[expected.argmax(1)])


def test_rows_without_weight_have_no_say_in_the_blend():
    weights, spoilt = np.arange(len(y_reg)) % 2, y_reg.copy()
    spoilt[weights == 0] = -100 * X_reg[weights == 0, 5]
    search = blend(REGRESSORS[:2], scoring="r2", holdout=None)
    first, second = (
        clone(search).fit(X_reg, target, sample_weight=weights).cv_results_["weight"]
        for target in (y_reg, spoilt)
    )
    assert first.max() < 1
    np.testing.assert_array_equal(first, second)


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("form", ["column", "frame", "nullable", "categorical"])
def test_targets_as_users_have_them(form):
    search, features, clean = blend(REGRESSORS, scoring="r2"), X_reg, y_reg
    if form in ("nullable", "categorical"):
        search, features, clean = blend(), X, y
    target = {
        "column": clean[:, None],
        "frame": pd.DataFrame({"y": clean}),
        "nullable": pd.Series(y, dtype="Int64"),
        "categorical": pd.Series(y, dtype="category"),
    }[form]
    ours, theirs = (clone(search).fit(features, each) for each in (target, clean))
    assert ours.cv_results_["weight"].max() < 1
    np.testing.assert_array_equal(ours.predict(features), theirs.predict(features))


def test_models_that_a_grid_puts_into_an_empty_step():
    grid = {"model": [GaussianNB(), LogisticRegression()]}
    search = blend(Pipeline([("model", None)]), param_grid=grid).fit(X, y)
    assert type(search.best_estimator_) is VotingClassifier


def test_class_that_a_fold_is_not_trained_on():
    labels = np.where(np.arange(len(y)) == 3, -5, y)
    search = blend(scoring="accuracy", cv=KFold(3), holdout=None).fit(X, labels)
    assert search.cv_results_["weight"].max() < 1
    assert search.classes_.tolist() == [-5, 0, 1]


def test_groups_subgroups_a_baseline_and_several_metrics():
    features, target = signals(0, 1200)
    search = blend(Reader(), param_grid={"column": range(4)}, scoring=None)
    search.fit(features, target, groups=np.arange(1200) % 300)
    assert (search.certificate_.n_samples, len(search.best_estimator_.estimators_)) == (75, 4)

    search.set_params(scoring=["accuracy", "roc_auc"], refit="accuracy", baseline=DummyClassifier())
    search.fit(features, target, subgroups=features[:, 0] > 0).certificate_.verify()
    rows, claims = search.holdout_indices_, search.certificate_.claims
    auc = roc_auc_score(target[rows], search.predict_proba(features[rows])[:, 1])
    assert len(search.best_estimator_.estimators_) == 4
    assert len(claims) == 7
    assert np.isclose(claims.observed, auc).any()

    kept = search.certificate_
    search.set_params(scoring="accuracy", refit=False, baseline=None).fit(features, target)
    assert search.empirical_risk_ == kept.empirical_risk
    assert not hasattr(search, "best_estimator_")


def test_candidate_without_probabilities_can_win_alone_or_lose_to_a_blend():
    weak = [GaussianNB(), DecisionTreeClassifier(max_depth=1)]
    search = blend([*weak, SVC()], scoring="accuracy").fit(X, y)
    assert type(search.best_estimator_) is SVC
    assert search.cv_results_["weight"].tolist() == [0, 0, 1]
    assert search.certificate_.best_name == "SVC()"
    search = blend([SVC(C=1e-6), Reader(0), Reader(1)], scoring="accuracy").fit(*signals(0, 800))
    assert (search.cv_results_["weight"] > 0).tolist() == [False, True, True]


def test_best_candidate_stands_alone_where_the_blend_scores_lower():
    eager = FixedThresholdClassifier(LogisticRegression(), threshold=0.05)
    search = blend([*CLASSIFIERS, eager], scoring="recall").fit(X, y)
    assert type(search.best_estimator_) is FixedThresholdClassifier


def test_scores_that_are_callables_or_a_loss():
    def both(model, X, y):
        return {"f1": f1_score(y, model.predict(X)), "other": 0.0}

    search = blend(Reader(), param_grid={"column": range(4)}, scoring=both, refit="f1")
    assert len(search.fit(*signals(0, 800)).best_estimator_.estimators_) == 4
    search = blend(REGRESSORS, scoring=None, loss=AbsoluteError(cap=10)).fit(X_reg, y_reg)
    assert type(search.best_estimator_) is VotingRegressor


def test_score_that_a_blend_cannot_give_is_reported():
    scoring = make_scorer(roc_auc_score, response_method="decision_function")
    models = [LogisticRegression(), GradientBoostingClassifier(n_estimators=3, learning_rate=1)]
    with pytest.warns(UserWarning, match="the blend could not be scored"):
        search = blend(models, scoring=scoring).fit(X, y)
    assert search.cv_results_["weight"].max() == 1


@pytest.mark.parametrize("can_take", [0, 500], ids=["on the folds", "on all training rows"])
def test_failed_candidate_is_left_out(can_take):
    data, sound = signals(0, 800), [Reader(0), Reader(1), Reader(2)]
    with pytest.warns(FitFailedWarning, match="too many rows"):
        search = blend([*sound, Reader(3, can_take=can_take)], scoring=None).fit(*data)
    without = blend(sound, scoring=None).fit(*data)
    assert search.cv_results_["weight"].tolist() == [*without.cv_results_["weight"], 0]
    assert search.cv_results_["failed"].tolist() == [False, False, False, True]
    assert search.empirical_risk_ == without.empirical_risk_


def test_no_other_blend_is_tried_after_a_failure_on_the_held_out_rows():
    search = blend([Reader(0), Reader(1), Reader(2, can_predict=300)], holdout=0.5, scoring=None)
    with pytest.raises(ValueError, match=r"(?s)The blend failed.*too many rows to predict"):
        search.fit(*signals(0, 800))


@pytest.mark.usefixtures("seeded_seal")
def test_sealed_rows_are_spent_on_a_blend(tmp_path):
    search = blend(holdout=SealedHoldout(tmp_path / "rows.holdout"), scoring="roc_auc")
    bound = search.fit(X, y).risk_upper_bound_
    assert search.fit(X, y).risk_upper_bound_ == bound
    with pytest.warns(NotCertifiedWarning, match="spent"):
        search.set_params(estimator=CLASSIFIERS[:2]).fit(X, y)


def test_race_blends_its_survivors():
    features, target = signals(1, 600)
    search = blend(Reader(), param_grid={"column": range(4), "slope": [1, -1]}, scoring=None)
    results = search.set_params(cv=5, race=True).fit(features, target).cv_results_
    dropped = np.isnan(results["split4_test_score"])
    assert dropped.any()
    assert not results["weight"][dropped].any()
    assert np.count_nonzero(results["weight"]) > 1


def test_race_on_large_data_blends_on_its_one_fold():
    grid = {"column": range(4), "slope": [1, 0.5, -1]}
    search = blend(Reader(), param_grid=grid, scoring=None, cv=5, race=True, assume_iid=True)
    results = search.fit(*signals(0, 20_000)).cv_results_
    assert np.isnan(results["split1_test_score"]).all()
    np.testing.assert_allclose(results["weight"][::3], 0.25, atol=0.11)


@pytest.mark.parametrize("how", ["threads", "memory", "refetched"])
def test_speed_and_saving_memory_change_nothing(how, tmp_path, monkeypatch):
    monkeypatch.setattr(ensemble, "_N_LEADERS", 4)
    plain, search = blend().fit(X, y), blend(memory=tmp_path if how == "memory" else None)
    if how == "refetched":
        monkeypatch.setattr(ensemble, "_KEPT_PER_FOLD", 1)
    with joblib.parallel_config(backend="threading"):
        search.set_params(n_jobs=2 if how == "threads" else None).fit(X, y)
    if how == "memory":
        monkeypatch.setattr(DecisionTreeClassifier, "_fit", None)  # any fit would now fail
        search.fit(X, y)
    np.testing.assert_array_equal(search.predict_proba(X), plain.predict_proba(X))
    assert search.risk_upper_bound_ == plain.risk_upper_bound_


@pytest.mark.processes
def test_worker_processes_change_nothing():
    ours, theirs = (blend(n_jobs=n_jobs).fit(X, y) for n_jobs in (2, None))
    assert type(ours.best_estimator_) is VotingClassifier
    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))


def test_blend_is_chosen_on_a_sample_of_large_folds(monkeypatch):
    monkeypatch.setattr(ensemble, "_MOST_VALUES", 1500)
    features, target = signals(0, 4000)
    scaled = Pipeline([("scale", StandardScaler()), ("model", Reader())])
    search = blend(scaled, param_grid={"model__column": range(4)}, scoring="roc_auc")
    np.testing.assert_allclose(search.fit(features, target).cv_results_["weight"], 0.25, atol=0.16)
    search = blend([Reader(0), Reader(1), RidgeClassifier()], scoring="f1").fit(features, target)
    assert type(search.best_estimator_) is RidgeClassifier


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_memory_does_not_grow_with_the_number_of_candidates(monkeypatch, n_jobs):
    monkeypatch.setattr(ensemble, "_N_LEADERS", 2)
    monkeypatch.setattr(ensemble, "_KEPT_PER_FOLD", 2)
    data, peaks = signals(0, 20_000, n_columns=2), []
    for n_candidates in (10, 110):
        grid = {"slope": np.linspace(1, 2, n_candidates)}
        search = blend(Reader(), param_grid=grid, scoring=None, holdout=None, cv=2, n_jobs=n_jobs)
        tracemalloc.start()
        with joblib.parallel_config(backend="threading"):
            search.fit(*data)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    all_predictions = 100 * 20_000 * 2 * 8
    assert peaks[1] - peaks[0] < all_predictions / 10


@pytest.mark.parametrize(
    ("search", "target", "message"),
    [
        (blend(cv=None), y, "several splits"),
        (blend(cv=ShuffleSplit(1, random_state=0)), y, "several splits"),
        (blend(require={"recall": 0.5}), y, "cannot be used with `require`"),
        (blend(prior=[1] * 6), y, "cannot be used with `require`, `prior`"),
        (blend(refit=lambda results: 0), y, "callable `refit`"),
        (blend(ensemble="yes"), y, "True or False"),
        (blend(KNeighborsClassifier()), np.c_[y, y], "one label for each row"),
        (blend(PoissonRegressor(), scoring=None), y, "Name the score"),
        (blend([SVC(), SVC(kernel="precomputed")]), y, "precomputed"),
    ],
)
def test_refusals(search, target, message):
    with pytest.raises(ValueError, match=message):
        search.fit(X, target)


@pytest.mark.simulation
def test_coverage_of_a_blend_of_many_weak_candidates():
    """Any blend of `Reader`s has a known risk. The held-out error itself is too small a bound."""
    n_runs, strength, misses, n_blends = 100, 0.05, [], 0
    for seed in range(n_runs):
        search = blend(Reader(slope=0.25), param_grid={"column": range(10)}, scoring=None, cv=2)
        search.set_params(delta=0.3, holdout=0.5, assume_iid=True, random_state=seed)
        weights = search.fit(*signals(seed, 120, 10, strength)).cv_results_["weight"]
        risk = norm.cdf(-strength / np.linalg.norm(weights))
        misses.append([search.risk_upper_bound_ < risk, search.empirical_risk_ < risk])
        n_blends += weights.max() < 1
    of_bound, of_estimate = np.mean(misses, axis=0)
    assert n_blends > n_runs / 4
    assert of_bound <= 0.3 + 2 * np.sqrt(0.3 * 0.7 / n_runs) < of_estimate
